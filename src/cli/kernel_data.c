#include "cli/kernel_data.h"

// Indices, offsets and tables tie elements to their places, and a kernel that follows them out of
// place may leave its arrays. An element function can reach only its own element.
static bool is_unordered(const Kernel *kernel, const Shape *shape) {
    bool unordered = !shape->uncut && !(shape->roles & ROLE_CONSTANT);
    for (size_t i = 0; i < shape->count; i++) {
        const ParameterType *type = &kernel_array(kernel, i)->type;
        bool may_point = type->kind != FLOAT_VALUES && type->kind != BFLOAT_VALUES &&
                         (shape->arrays[i].role & UPLOADED);
        unordered &=
            shape->arrays[i].halo == 0 && !(may_point && kernel->declarations.function.is_global);
    }
    for (size_t i = 0; i < kernel->count; i++) {
        Gets gets = kernel->parameters[i].gets;
        unordered &= gets != GETS_FIRST && gets != GETS_BEFORE && gets != GETS_AFTER;
    }
    return unordered;
}

OwnData own_data_for(const Kernel *kernel) {
    Shape shape = shape_of(&kernel->pipeline);
    OwnData own = {.pipeline = kernel->pipeline, .is_unordered = is_unordered(kernel, &shape)};
    for (size_t i = 0; i < shape.count; i++) {
        const Parameter *parameter = kernel_array(kernel, i);
        own.names[i] = parameter->name;
        own.holds_floats[i] =
            parameter->type.kind == FLOAT_VALUES || parameter->type.kind == BFLOAT_VALUES;
        own.has_own_length[i] = parameter->has_own_length;
        if (is_integer_kind(parameter->type.kind) &&
            parameter->type.value_size <= sizeof(uint64_t)) {
            own.integers[i] =
                (Integers){parameter->type.value_size, parameter->type.kind == SIGNED_VALUES};
        }
    }
    return own;
}

void request_take_kernel(Request *request, const Kernel *kernel) {
    request->pipeline = &kernel->pipeline;
    request->lacks_elementwise = kernel->lacks_elementwise;
    request->lacks_out = kernel->lacks_out.data;
}

bool request_take_own_data(Request *request, OwnData *own, Error *error) {
    request->pipeline = &own->pipeline;
    request->own = own;
    own->seed = request->seed;
    own->prefix = request->prefix;
    const List *passes = &request->axes[AXIS_PASSES];
    bool several_passes = false;
    for (size_t i = 0; i < passes->count; i++) {
        several_passes |= passes->values[i] > 1;
    }
    List *counts = &request->axes[AXIS_ELEMENTS];
    if (!request_fit_sizes(request, error) ||
        !own_data_settle(own, counts->values, counts->count, several_passes, error)) {
        return false;
    }
    if (counts->count == 0 && own->elements) {
        *counts = list_of_one(own->elements);
    }
    return true;
}
