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

// As the caller's users write it: --host-every or host_every.
static Label host_option(const Request *request, const char *word) {
    return label_of("%shost%c%s", request->prefix, request->prefix[0] == '-' ? '-' : '_', word);
}

bool request_settle_host_turns(const Request *request, Kernel *kernel, Error *error) {
    Label every = host_option(request, "every");
    size_t steps = request->steps ? request->steps : kernel->pipeline.steps;
    if (!request->host_every) {
        return !request->host_share ||
               FAIL(error, ERROR_USAGE, "%s is for the host's turns; say how often with %s",
                    host_option(request, "share").text, every.text);
    }
    if (!(shape_of(&kernel->pipeline).roles & ROLE_IN_PLACE)) {
        return FAIL(error, ERROR_USAGE,
                    "%s: %s has no in-place array for the host to change; declare the one that it "
                    "reads and writes with #pragma memstrat in_place NAME",
                    every.text, kernel->name.text);
    }
    if (steps <= 1) {
        return FAIL(error, ERROR_USAGE,
                    "%s: the host's turns come between steps, and %s has only one; give more with "
                    "%ssteps or #pragma memstrat steps",
                    every.text, kernel->name.text, request->prefix);
    }
    if (request->host_every >= steps) {
        return FAIL(error, ERROR_USAGE,
                    "%s: the host would get no turn in %zu steps; make it less than that, or "
                    "raise %ssteps",
                    every.text, steps, request->prefix);
    }
    kernel_add_host_turns(kernel, request->host_every);
    return true;
}

// A turn moves elements, which generated values allow, as they are drawn alike for every place.
static bool suits_host_turns(const Request *request, const OwnData *own, Error *error) {
    Shape shape = shape_of(&own->pipeline);
    for (size_t i = shape.inputs; own->pipeline.host_step && i < shape.count; i++) {
        if (own->expected[i].data) {
            return FAIL(error, ERROR_USAGE,
                        "%s changes what %s comes to, so it cannot go with %sexpect; check the "
                        "expected values in a run without it",
                        host_option(request, "every").text, own->names[i], request->prefix);
        }
        if (own->inputs[i].data && shape.arrays[i].role == ROLE_IN_PLACE && !own->is_unordered &&
            !own->holds_floats[i]) {
            return FAIL(error, ERROR_USAGE,
                        "%s: the host's turn moves the elements of %s, and yours may hold indices "
                        "that are right only in their places; leave %s to be generated",
                        host_option(request, "every").text, own->names[i], own->names[i]);
        }
    }
    return true;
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
    if (!suits_host_turns(request, own, error) || !request_fit_sizes(request, error) ||
        !own_data_settle(own, counts->values, counts->count, several_passes, error)) {
        return false;
    }
    if (counts->count == 0 && own->elements) {
        *counts = list_of_one(own->elements);
    }
    return true;
}
