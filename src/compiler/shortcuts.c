#include "compiler/steps.h"

#include "compiler/entry.h"
#include "compiler/ptx.h"

#include <string.h>

// The strings of printf and assert are variables too, whose addresses are passed on.
static bool writes_a_variable(const char *ptx, const char *code) {
    bool writes = false;
    PtxVariable variable = {.rest = ptx};
    while (!writes && ptx_next_variable(&variable)) {
        const char *symbol = text_string(&variable.symbol);
        VariableUse use = flow_use_of_variable(code, symbol);
        writes = variable.space == GLOBAL_SPACE && symbol[0] != '$' &&
                 !strstr(symbol, "__unnamed_") && (use.is_written || use.escapes);
    }
    writes |= variable.symbol.failed;
    text_free(&variable.symbol);
    return writes;
}

// Whether an element's result may depend on its place in a launch, or on other threads.
static bool looks_around(const char *ptx, const char *probe) {
    static const char *const registers[] = {"%tid",  "%ntid",   "%ctaid",   "%nctaid",   "%lane",
                                            "%warp", "%gridid", "%cluster", "%ncluster", ".shared"};
    static const char *const opcodes[] = {"shfl",       "vote",  "match",    "redux",
                                          "activemask", "elect", "bar",      "barrier",
                                          "mma",        "wmma",  "movmatrix"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(registers); i++) {
        found |= strstr(probe, registers[i]) != NULL;
    }
    for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
        found |= ptx_mentions(probe, opcodes[i]);
    }
    return found || writes_a_variable(ptx, probe);
}

// `probe` is NULL for a __global__ kernel.
static bool may_cut(const Kernel *kernel, const char *probe) {
    bool has_halo = false;
    bool reaches_out = false; // Only a function that looks at its neighbours asks for the ends.
    for (size_t i = 0; i < kernel->count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        has_halo |= parameter->declaration->declared == DECLARED_HALO;
        reaches_out |= (follows_the_elements(parameter) && parameter->type.passing == BY_POINTER) ||
                       parameter->gets == GETS_BEFORE || parameter->gets == GETS_AFTER;
    }
    if (kernel->declarations.elementwise) {
        return true;
    }
    if (kernel->declarations.function.is_global) {
        return has_halo;
    }
    return (has_halo || !reaches_out) && probe &&
           !looks_around(text_string(&kernel->compiled.ptx), probe);
}

// With a width, a reference reaches only the first of an element's values.
static bool is_always_stored(const Kernel *kernel, size_t index, const char *probe) {
    const Parameter *output = &kernel->parameters[index];
    Width width = width_of(&kernel->declarations, output->declaration);
    return probe && !width.scalar && width.values <= 1 &&
           entry_probe_overwrites(probe, index, &output->type);
}

void shortcuts_choose(Kernel *kernel) {
    Text code = {0};
    const char *probe =
        entry_read_probe(text_string(&kernel->compiled.ptx), &code) ? code.data : NULL;
    memstrat_pipeline *safe = &kernel->for_plans;
    *safe = kernel->pipeline;
    if (safe->range_multiple != MEMSTRAT_UNCUT && !may_cut(kernel, probe)) {
        safe->range_multiple = MEMSTRAT_UNCUT;
        safe->checks_in_parts = true;
        kernel->lacks_elementwise = true;
    }
    for (size_t i = 0; i < kernel->count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        if (parameter->gets == GETS_OUTPUT && !parameter->declaration->declared &&
            safe->output_roles[parameter->array].kind == MEMSTRAT_PLAIN &&
            !is_always_stored(kernel, i, probe)) {
            safe->output_roles[parameter->array].kind = MEMSTRAT_IN_PLACE;
            text_add(&kernel->lacks_out, "%s%s", kernel->lacks_out.length ? " " : "",
                     parameter->name);
        }
    }
    text_free(&code);
}
