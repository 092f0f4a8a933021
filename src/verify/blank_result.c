#include "verify/reference.h"

#include "verify/findings.h"

#include <math.h>
#include <string.h>

enum { MAX_VALUE = 8 };

typedef struct {
    char first[MAX_VALUE];
    size_t values;
    bool same; // Every value is the first.
    bool nan;
} Sameness;

static Sameness look_through(const Reference *reference, size_t index) {
    const Array *array = &reference->job.shape->arrays[index];
    size_t size = value_size(array->type);
    size = array->type == MEMSTRAT_BYTES && array->size <= MAX_VALUE ? array->size : size;
    size_t elements = array->role == ROLE_REDUCTION ? 1 : reference->job.workload.elements;
    Sameness found = {.same = true, .nan = is_floating(array->type)};
    for (size_t first = 0; (found.same || found.nan) && first < elements;
         first += reference->block) {
        Arrays block = reference_block(reference, 0, first, 0);
        const char *end = block.data[index] + array_bytes(array, block.count);
        for (const char *at = block.data[index]; (found.same || found.nan) && at < end;
             at += size) {
            if (found.values++ == 0) {
                memcpy(found.first, at, size);
            }
            found.same &= memcmp(found.first, at, size) == 0;
            found.nan = found.nan && isnan(number_at(array->type, at));
        }
    }
    if (found.values == 1) { // One value cannot vary, but a reduction can fail to move.
        static const char zeros[MAX_VALUE];
        found.same = array->role == ROLE_REDUCTION &&
                     memcmp(found.first, array->identity ? array->identity : zeros, size) == 0;
    }
    return found;
}

static const char *fix_for(const Reference *reference) {
    if (is_python_function(&reference->job)) {
        return "give inputs on which it varies";
    }
    return speaks_in_pragmas(&reference->job)
               ? "give real data with --input or inputs=, say where values lie with #pragma "
                 "memstrat range, or set __constant__ data with #pragma memstrat constant"
               : "make `fill` give inputs on which it varies";
}

const char *warn_of_blank_result(const Reference *reference, Arena *memory) {
    const Shape *shape = reference->job.shape;
    for (size_t i = shape->inputs; i < shape->count; i++) {
        Sameness found = look_through(reference, i);
        if (!found.same && !found.nan) {
            continue;
        }
        memstrat_type type = shape->arrays[i].type;
        Label value = type == MEMSTRAT_BYTES ? label_of("the same")
                                             : describe_value(&shape->arrays[i], found.first);
        Text words = {0};
        text_add(&words, "every value of %s is %s, so the check proved nothing about it; %s",
                 array_label(shape, i).text, found.nan ? "NaN" : value.text, fix_for(reference));
        const char *warning = arena_string(memory, text_string(&words));
        text_free(&words);
        return warning;
    }
    return NULL;
}
