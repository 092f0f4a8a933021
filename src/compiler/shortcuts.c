#include "compiler/shortcuts.h"

static bool may_cut(const Kernel *kernel) {
    const Declarations *declarations = &kernel->declarations;
    bool has_halo = false;
    bool reaches_further = declarations->function.is_global;
    for (size_t i = 0; i < kernel->count; i++) {
        Declared declared = kernel->parameters[i].declaration->declared;
        has_halo |= declared == DECLARED_HALO;
        reaches_further |= kernel->parameters[i].type.passing == BY_POINTER &&
                           declared != DECLARED_CONSTANT && !is_reduction(declared);
    }
    return declarations->elementwise || has_halo || !reaches_further;
}

void shortcuts_choose(Kernel *kernel) {
    memstrat_pipeline *safe = &kernel->for_plans;
    *safe = kernel->pipeline;
    if (!may_cut(kernel)) {
        safe->range_multiple = MEMSTRAT_UNCUT;
        safe->checks_in_parts = !kernel->declarations.uncut;
    }
    for (size_t i = 0; i < kernel->count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        if (parameter->gets == GETS_OUTPUT && !parameter->declaration->declared) {
            safe->output_roles[parameter->array].kind = MEMSTRAT_IN_PLACE;
        }
    }
}
