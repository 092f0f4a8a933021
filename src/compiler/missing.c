#include "compiler/steps.h"

#include "compiler/expression.h"
#include "compiler/ptx.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const Kernel *kernel;
    const char *name;
    Symbols symbols;
    Text code; // That the kernel can reach.
    Text said;
} Inspection;

static Text *next_sentence(Inspection *inspection) {
    text_put(&inspection->said, inspection->said.length > 0 ? ". Also, " : "");
    return &inspection->said;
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
static bool needs_grid(const Inspection *inspection) {
    const Declarations *declarations = &inspection->kernel->declarations;
    const char *code = text_string(&inspection->code);
    return declarations->function.is_global && !declarations->block[0] &&
           ((ptx_mentions(code, "%ctaid.y") && !ptx_mentions(code, "%nctaid.y")) ||
            (ptx_mentions(code, "%tid.y") && !ptx_mentions(code, "%tid.z")));
}

static void look_for_values(Inspection *inspection) {
    const Kernel *kernel = inspection->kernel;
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
    Text *out = next_sentence(inspection);
    text_put(out, count > 1 ? "the scalars " : "the scalar ");
    for (size_t i = 0; i < count; i++) {
        text_add(out, "%s%s", list_separator(i, count), lacking[i]->name);
    }
    text_add(out, " %s one, as with #pragma memstrat scalar %s %s",
             count > 1 ? "have no value; give each" : "has no value; give it", lacking[0]->name,
             is_one_number(&lacking[0]->type) ? "2" : "{1, 2}");
}

static void look_for_launch(Inspection *inspection) {
    const Kernel *kernel = inspection->kernel;
    const Declarations *declarations = &kernel->declarations;
    if (needs_grid(inspection)) {
        text_add(next_sentence(inspection),
                 "%s reads blockIdx.y or threadIdx.y, so it needs #pragma memstrat grid X, Y and "
                 "#pragma memstrat block X, Y (or only block X, if one dimension is right)",
                 inspection->name);
    } else if (declarations->function.is_global && !declarations->grid[0] && !has_count(kernel)) {
        text_add(next_sentence(inspection),
                 "%s needs the number of elements, in an integer called n or in one that #pragma "
                 "memstrat scalar NAME n names; or else #pragma memstrat grid and block",
                 inspection->name);
    }
}

static void look_for_ends(Inspection *inspection) {
    const Kernel *kernel = inspection->kernel;
    bool gets_whole_arrays = kernel->declarations.function.is_global && kernel->declarations.uncut;
    if (gets_whole_arrays ||
        (those_that_get(kernel, GETS_BEFORE) && those_that_get(kernel, GETS_AFTER))) {
        return;
    }
    for (size_t i = 0; i < kernel->count; i++) {
        if (kernel->parameters[i].declaration->declared == DECLARED_HALO) {
            text_add(next_sentence(inspection),
                     "%s has a halo, but %s cannot tell where the array ends; give it the "
                     "parameters size_t before and size_t after, and read no further than those",
                     kernel->parameters[i].name, inspection->name);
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

static void look_for_width(Inspection *inspection) {
    const Kernel *kernel = inspection->kernel;
    const Declarations *declarations = &kernel->declarations;
    if (!declarations->function.is_global || width_is_given(declarations->width) ||
        declarations->grid[1] || needs_grid(inspection) ||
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
            flow_steps_by_rows(text_string(&inspection->code), inspection->symbols.kernel.data,
                               rows)) {
            text_add(next_sentence(inspection),
                     "%s steps through an array by %s values for each element, so it would leave "
                     "that array; say how many values an element has, with #pragma memstrat width "
                     "%s, or width ARRAY %s for one array (width 1 if it really has one)",
                     inspection->name, scalar->name, scalar->name, scalar->name);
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

static bool is_an_input(const Inspection *inspection, const char *symbol) {
    const Kernel *kernel = inspection->kernel;
    bool found = false;
    for (size_t i = 0; i < kernel->count - kernel->declarations.function.count; i++) {
        found |= strcmp(text_string(&inspection->symbols.variables[i]), symbol) == 0;
    }
    return found;
}

// PTX leaves out an initial value of zeros, so only the source shows whether there is one.
static void look_for_unset_memory(Inspection *inspection) {
    const Kernel *kernel = inspection->kernel;
    const char *code = text_string(&inspection->code);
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
            is_an_input(inspection, symbol) ? (VariableUse){0} : flow_use_of_variable(code, symbol);
        if (use.is_read && use.is_written && source_has_variable(source, name.text)) {
            // Trials and checks launch the kernel too, so nobody could say what it would hold.
            text_add(next_sentence(inspection),
                     "%s reads and changes %s, so each launch would start from what the last one "
                     "left; have it set before each, with #pragma memstrat constant %s",
                     inspection->name, name.text, name.text);
        } else if ((use.is_read || use.escapes) && !variable.has_value &&
                   source_leaves_unset(source, name.text)) {
            text_add(&names, "%s%s", first.text[0] ? ", " : "", name.text);
            first = first.text[0] ? first : name;
        }
    }
    if (needs_shared) {
        text_add(next_sentence(inspection),
                 "%s has shared memory whose size the launch sets; give it with #pragma memstrat "
                 "shared BYTES",
                 inspection->name);
    }
    if (first.text[0]) {
        text_add(next_sentence(inspection),
                 "%s reads %s, which nothing sets; make each such variable an input, as with "
                 "#pragma memstrat constant %s, or give it an initial value",
                 inspection->name, text_string(&names), first.text);
    }
    inspection->said.failed |= variable.symbol.failed;
    text_free(&variable.symbol);
    text_free(&names);
}

bool missing_check(const Kernel *kernel, Error *error) {
    const char *ptx = text_string(&kernel->compiled.ptx);
    const Function *function = &kernel->declarations.function;
    Inspection inspection = {kernel, function->name.text};
    bool ok =
        (launch_find_symbols(kernel, ptx, &inspection.symbols) &&
         ptx_reach(ptx, inspection.symbols.kernel.data, &inspection.code)) ||
        FAIL(error, ERROR_FAILED, "the compiler did not say what it calls %s", inspection.name);
    if (ok) {
        look_for_values(&inspection);
        look_for_launch(&inspection);
        look_for_width(&inspection);
        look_for_ends(&inspection);
        look_for_unset_memory(&inspection);
    }
    ok = ok && (!inspection.said.failed || FAIL_NO_MEMORY(error)) &&
         (inspection.said.length == 0 ||
          FAIL(error, ERROR_USAGE, "%s: %s", place_label(function->place).text,
               inspection.said.data));
    symbols_free(&inspection.symbols);
    text_free(&inspection.code);
    text_free(&inspection.said);
    return ok;
}
