#include "compiler/missing.h"

#include "compiler/expression.h"
#include "compiler/flow.h"
#include "compiler/geometry.h"
#include "compiler/launch.h"
#include "compiler/ptx.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const Kernel *kernel;
    const char *name;
    Symbols symbols;
    Text code; // That the kernel can reach.
    Text said;
} Search;

static Text *next_sentence(Search *search) {
    text_put(&search->said, search->said.length > 0 ? ". Also, " : "");
    return &search->said;
}

// A bit for each parameter.
static uint64_t those_that_get(const Kernel *kernel, Gets gets) {
    uint64_t bits = 0;
    for (size_t i = 0; i < kernel->declarations.function.count; i++) {
        bits |= (uint64_t)(kernel->parameters[i].gets == gets) << i;
    }
    return bits;
}

static bool has_count(const Kernel *kernel) {
    return geometry_users_of_count(kernel) > 0;
}

// Code that only flattens an index, or strides over the grid, is right in one dimension too.
static bool needs_grid(const Search *search) {
    const Declarations *declarations = &search->kernel->declarations;
    const char *code = text_string(&search->code);
    return declarations->function.is_global && !declarations->block[0] &&
           ((ptx_mentions(code, "%ctaid.y") && !ptx_mentions(code, "%nctaid.y")) ||
            (ptx_mentions(code, "%tid.y") && !ptx_mentions(code, "%tid.z")));
}

static void look_for_values(Search *search) {
    const Kernel *kernel = search->kernel;
    const Parameter *lacking[MAX_NAMED];
    size_t count = 0;
    for (size_t i = 0; i < kernel->count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        if (parameter->gets == GETS_SCALAR && !parameter->declaration->declared) {
            lacking[count++] = parameter;
        }
    }
    if (count == 0) {
        return;
    }
    Text *out = next_sentence(search);
    text_put(out, count > 1 ? "the scalars " : "the scalar ");
    for (size_t i = 0; i < count; i++) {
        text_add(out, "%s%s", list_separator(i, count), lacking[i]->name);
    }
    text_add(out, " %s one, as with #pragma memstrat scalar %s %s",
             count > 1 ? "have no value; give each" : "has no value; give it", lacking[0]->name,
             is_one_number(&lacking[0]->type) ? "2" : "{1, 2}");
}

static void look_for_launch(Search *search) {
    const Kernel *kernel = search->kernel;
    const Declarations *declarations = &kernel->declarations;
    if (needs_grid(search)) {
        text_add(next_sentence(search),
                 "%s reads blockIdx.y or threadIdx.y, so it needs #pragma memstrat grid X, Y and "
                 "#pragma memstrat block X, Y (or only block X, if one dimension is right)",
                 search->name);
    } else if (declarations->function.is_global && !declarations->grid[0] && !has_count(kernel)) {
        text_add(next_sentence(search),
                 "%s needs the number of elements, in an integer called n or in one that #pragma "
                 "memstrat scalar NAME n names; or else #pragma memstrat grid and block",
                 search->name);
    }
}

static void look_for_ends(Search *search) {
    const Kernel *kernel = search->kernel;
    bool gets_whole_arrays = kernel->declarations.function.is_global && kernel->declarations.uncut;
    if (gets_whole_arrays ||
        (those_that_get(kernel, GETS_BEFORE) && those_that_get(kernel, GETS_AFTER))) {
        return;
    }
    for (size_t i = 0; i < kernel->count; i++) {
        if (kernel->parameters[i].declaration->declared == DECLARED_HALO) {
            text_add(next_sentence(search),
                     "%s has a halo, but %s cannot tell where the array ends; give it the "
                     "parameters size_t before and size_t after, and read no further than those",
                     kernel->parameters[i].name, search->name);
            return;
        }
    }
}

// As in `scalar rows n / C`, which shows that the count is one of values.
static bool divides_the_count(const Kernel *kernel, const Parameter *scalar) {
    bool divides = false;
    for (size_t i = 0; i < kernel->count; i++) {
        const char *value = kernel->parameters[i].declaration->value;
        divides |= expression_mentions(value, scalar->name) && strchr(value, '/');
    }
    return divides;
}

static void look_for_width(Search *search) {
    const Kernel *kernel = search->kernel;
    const Declarations *declarations = &kernel->declarations;
    if (!declarations->function.is_global || width_is_given(declarations->width) ||
        declarations->grid[1] || needs_grid(search) ||
        (declarations->grid[0] && !has_count(kernel))) {
        return;
    }
    RowParameters rows = {.count = those_that_get(kernel, GETS_COUNT) |
                                   those_that_get(kernel, GETS_EXPRESSION)};
    for (size_t i = 0; i < declarations->function.count; i++) {
        const Declaration *named = &declarations->named[i];
        rows.arrays |= (uint64_t)(follows_the_elements(&kernel->parameters[i]) && !named->length &&
                                  !width_is_given(named->width))
                       << i;
    }
    for (size_t i = 0; i < declarations->function.count; i++) {
        const Parameter *scalar = &kernel->parameters[i];
        rows.scalar = (uint64_t)1 << i;
        if (scalar->gets == GETS_SCALAR && is_one_integer(&scalar->type) &&
            !divides_the_count(kernel, scalar) &&
            flow_steps_by_rows(text_string(&search->code), search->symbols.kernel.data, rows)) {
            text_add(next_sentence(search),
                     "%s steps through an array by %s values for each element, so it would leave "
                     "that array; say how many values an element has, with #pragma memstrat width "
                     "%s, or width ARRAY %s for one array (width 1 if it really has one)",
                     search->name, scalar->name, scalar->name, scalar->name);
            return;
        }
    }
}

// The source's own name for a symbol, where the mangled one holds it after its length.
static Label plain_name(const char *symbol) {
    Label name = label_of("%s", symbol);
    for (char *at = (char *)symbol + strcspn(symbol, "0123456789");
         strncmp(symbol, "_Z", 2) == 0 && *at >= '1' && *at <= '9';) {
        size_t length = strtoul(at, &at, 10);
        length = strnlen(at, length);
        name = label_of("%.*s", (int)min_size(length, 100), at);
        at += length;
    }
    return name;
}

static bool is_an_input(const Search *search, const char *symbol) {
    const Kernel *kernel = search->kernel;
    bool found = false;
    for (size_t i = 0; i < kernel->count - kernel->declarations.function.count; i++) {
        found |= strcmp(text_string(&search->symbols.variables[i]), symbol) == 0;
    }
    return found;
}

// PTX leaves out an initial value of zeros, so only the source shows whether there is one.
static void look_for_unset_memory(Search *search) {
    const Kernel *kernel = search->kernel;
    const char *code = text_string(&search->code);
    const char *source = text_string(&kernel->preprocessed.text);
    bool needs_shared = false;
    Text names = {0};
    Label first = {""};
    PtxVariable variable = {.rest = text_string(&kernel->compiled.ptx)};
    while (ptx_next_variable(&variable)) {
        const char *symbol = text_string(&variable.symbol);
        Label name = plain_name(symbol);
        if (variable.space == DYNAMIC_SHARED_SPACE) {
            needs_shared |= !kernel->declarations.shared && ptx_mentions(code, symbol);
            continue;
        }
        VariableUse use =
            is_an_input(search, symbol) ? (VariableUse){0} : flow_use_of_variable(code, symbol);
        if (use.is_read && use.is_written && source_has_variable(source, name.text)) {
            // Trials and checks launch the kernel too, so nobody could say what it would hold.
            text_add(next_sentence(search),
                     "%s reads and changes %s, so each launch would start from what the last one "
                     "left; have it set before each, with #pragma memstrat constant %s",
                     search->name, name.text, name.text);
        } else if ((use.is_read || use.escapes) && !variable.has_value &&
                   source_leaves_unset(source, name.text)) {
            text_add(&names, "%s%s", first.text[0] ? ", " : "", name.text);
            first = first.text[0] ? first : name;
        }
    }
    if (needs_shared) {
        text_add(next_sentence(search),
                 "%s has shared memory whose size the launch sets; give it with #pragma memstrat "
                 "shared BYTES",
                 search->name);
    }
    if (first.text[0]) {
        text_add(next_sentence(search),
                 "%s reads %s, which nothing sets; make each such variable an input, as with "
                 "#pragma memstrat constant %s, or give it an initial value",
                 search->name, text_string(&names), first.text);
    }
    search->said.failed |= variable.symbol.failed;
    text_free(&variable.symbol);
    text_free(&names);
}

bool missing_check(const Kernel *kernel, Error *error) {
    const char *ptx = text_string(&kernel->compiled.ptx);
    const Function *function = &kernel->declarations.function;
    Search search = {kernel, function->name.text};
    bool ok = (launch_find_symbols(kernel, ptx, &search.symbols) &&
               ptx_reach(ptx, search.symbols.kernel.data, &search.code)) ||
              FAIL(error, ERROR_FAILED, "the compiler did not say what it calls %s", search.name);
    if (ok) {
        look_for_values(&search);
        look_for_launch(&search);
        look_for_width(&search);
        look_for_ends(&search);
        look_for_unset_memory(&search);
    }
    ok = ok && (!search.said.failed || FAIL_NO_MEMORY(error)) &&
         (search.said.length == 0 ||
          FAIL(error, ERROR_USAGE, "%s: %s", place_label(function->place).text, search.said.data));
    symbols_free(&search.symbols);
    text_free(&search.code);
    text_free(&search.said);
    return ok;
}
