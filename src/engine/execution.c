#include "engine/execution.h"

#include "base/format.h"
#include "platform/pins.h"

#include <string.h>

static Label name_of(const Shape *shape, size_t index) {
    bool input = index < shape->inputs;
    return label_of("%s[%zu]", input ? "inputs" : "outputs", input ? index : index - shape->inputs);
}

static bool overlap(const Arrays *a, size_t i, const Arrays *b, size_t k) {
    uintptr_t distance = (uintptr_t)a->data[i] - (uintptr_t)b->data[k];
    return distance < array_bytes(&b->shape->arrays[k], b->count) ||
           -distance < array_bytes(&a->shape->arrays[i], a->count);
}

bool arrays_check(const Arrays *host, Error *error) {
    const Shape *shape = host->shape;
    for (size_t i = 0; i < shape->count; i++) {
        if (!host->data[i]) {
            return FAIL(error, ERROR_USAGE, "%s is NULL", name_of(shape, i).text);
        }
        for (size_t other = 0; i >= shape->inputs && other < i; other++) {
            if (overlap(host, i, host, other)) {
                return FAIL(error, ERROR_USAGE,
                            "%s overlaps %s; to change an array in place, pass it once, as an "
                            "output with the role MEMSTRAT_IN_PLACE",
                            name_of(shape, i).text, name_of(shape, other).text);
            }
        }
    }
    return true;
}

bool arrays_conflict(const Arrays *a, const Arrays *b) {
    const Shape *shape = a->shape;
    bool conflict = false;
    for (size_t written = shape->inputs; written < shape->count; written++) {
        for (size_t i = 0; i < shape->count; i++) {
            conflict |= overlap(a, written, b, i) || overlap(b, written, a, i);
        }
    }
    return conflict;
}

static bool classify(Execution *execution, size_t index, Error *error) {
    const Shape *shape = execution->host.shape;
    const Array *array = &shape->arrays[index];
    Whereabouts found;
    if (!memory_locate(execution->host.data[index], array_bytes(array, execution->host.count),
                       &found, error)) {
        return false;
    }
    if (found.on_device) {
        return FAIL(error, ERROR_USAGE,
                    "%s is device memory; a plan takes host buffers, and moves them itself",
                    name_of(shape, index).text);
    }
    execution->kind[index] = found.kind;
    execution->mapped.data[index] = found.mapped;
    execution->partly_pinned |= found.partly_pinned ? array->role : 0;
    return true;
}

bool execution_classify(const Job *job, const Arrays *host, Execution *execution, Error *error) {
    *execution = (Execution){.host = *host, .mapped = *host};
    memset(execution->mapped.data, 0, sizeof execution->mapped.data);
    for (size_t i = 0; i < host->shape->count; i++) {
        if (job->gpu && !classify(execution, i, error)) {
            return false;
        }
        if (host->shape->arrays[i].role & CUT) {
            // Pinned memory that this GPU cannot address would fault the strategies that map it.
            bool unmapped = execution->kind[i] == PINNED_MEMORY && job->gpu &&
                            job->gpu->facts.maps_host_memory && !execution->mapped.data[i];
            execution->kinds |= 1U << (unmapped ? PAGEABLE_MEMORY : execution->kind[i]);
        }
    }
    return true;
}

MemoryKind execution_memory(const Execution *execution) {
    if (execution->kinds == 1U << PINNED_MEMORY) {
        return PINNED_MEMORY;
    }
    return execution->kinds == 1U << MANAGED_MEMORY ? MANAGED_MEMORY : PAGEABLE_MEMORY;
}

bool same_arrays(const Arrays *a, const Arrays *b, Role roles) {
    bool same = a->shape && b->shape;
    for (size_t i = 0; same && i < a->shape->count; i++) {
        same = a->data[i] == b->data[i] || !(a->shape->arrays[i].role & roles);
    }
    return same;
}
