#include "verify/own_data.h"

#include "verify/inputs.h"

#include <inttypes.h>
#include <string.h>

static bool follows_the_count(const OwnData *own, size_t index) {
    return (own->shape.arrays[index].role & CUT) && !own->has_own_length[index];
}

Label own_data_name(const OwnData *own, const OwnArray *arrays, size_t index) {
    const char *origin = arrays[index].origin;
    return origin ? label_of("%.60s (%.130s)", own->names[index], origin)
                  : label_of("%s", own->names[index]);
}

static size_t count_given(const OwnArray *arrays) {
    size_t count = 0;
    for (size_t i = 0; i < MAX_ARRAYS; i++) {
        count += arrays[i].data != NULL;
    }
    return count;
}

static bool check_roles(const OwnData *own, bool several_passes, Error *error) {
    for (size_t i = 0; i < own->shape.count; i++) {
        Role role = own->shape.arrays[i].role;
        bool is_read = role & (UPLOADED | ROLE_CONSTANT);
        const char *problem = NULL;
        if (own->inputs[i].data && !is_read) {
            problem = "is only written, so it takes no input; declare it in_place if the kernel "
                      "also reads it";
        } else if (own->expected[i].data && !(role & WRITTEN)) {
            problem = "is only read, so no result can be expected of it";
        } else if (count_given(own->expected) > 0 && is_read && !own->inputs[i].data) {
            problem = "must be given as an input too, as generated values cannot lead to the "
                      "expected result";
        } else if (own->expected[i].data && several_passes &&
                   (role == ROLE_REDUCTION || (own->shape.roles & ROLE_IN_PLACE))) {
            return FAIL(error, ERROR_USAGE,
                        "%spasses changes what %s comes to, so it cannot go with %sexpect",
                        own->prefix, own->names[i], own->prefix);
        }
        if (problem) {
            return FAIL(error, ERROR_USAGE, "%s %s", own->names[i], problem);
        }
    }
    return true;
}

// From the first array that has one element for each of the count's.
static bool find_elements(OwnData *own, const OwnArray *arrays, Label *leader, Error *error) {
    for (size_t i = 0; i < own->shape.count; i++) {
        size_t size = own->shape.arrays[i].size;
        if (arrays[i].data && arrays[i].bytes == 0) {
            return FAIL(error, ERROR_USAGE, "%s is empty", own_data_name(own, arrays, i).text);
        }
        if (arrays[i].bytes % size != 0) {
            return FAIL(error, ERROR_USAGE,
                        "%s has %zu bytes, which is not a whole number of elements of %zu bytes",
                        own_data_name(own, arrays, i).text, arrays[i].bytes, size);
        }
        if (arrays[i].data && !own->elements && follows_the_count(own, i)) {
            own->elements = arrays[i].bytes / size;
            *leader = own_data_name(own, arrays, i);
        }
    }
    return true;
}

// `count` is 0 if it is still open, and `why` says where it comes from.
static bool check_lengths(const OwnData *own, const OwnArray *arrays, size_t count, const char *why,
                          Error *error) {
    for (size_t i = 0; i < own->shape.count; i++) {
        const Array *array = &own->shape.arrays[i];
        if (!arrays[i].data) {
            continue;
        }
        if (count == 0 && (array->role & CUT)) {
            return FAIL(error, ERROR_USAGE,
                        "%s has a length of its own, from which the count does not follow; give "
                        "%selements",
                        own_data_name(own, arrays, i).text, own->prefix);
        }
        size_t has = arrays[i].bytes / array->size;
        if (has != array_elements(array, count)) {
            return FAIL(error, ERROR_USAGE, "%s has %s, but must have %zu, %s",
                        own_data_name(own, arrays, i).text, format_count(has, "element").text,
                        array_elements(array, count),
                        follows_the_count(own, i) ? why : "as declared");
        }
    }
    return true;
}

static bool suits(const OwnData *own, size_t count, const char *why, Error *error) {
    return check_lengths(own, own->inputs, count, why, error) &&
           check_lengths(own, own->expected, count, why, error);
}

static uint64_t hash_of(const OwnArray *arrays) {
    uint64_t hash = 0;
    for (size_t i = 0; i < MAX_ARRAYS; i++) {
        hash = mix64(hash + arrays[i].bytes + 1);
        for (size_t at = 0; at < arrays[i].bytes; at += sizeof hash) {
            uint64_t word = 0;
            memcpy(&word, arrays[i].data + at, min_size(sizeof word, arrays[i].bytes - at));
            hash = mix64(hash + word + 1);
        }
    }
    return hash;
}

bool own_data_settle(OwnData *own, const size_t *counts, size_t count_count, bool several_passes,
                     Error *error) {
    own->shape = shape_of(&own->pipeline);
    Label leader = {""};
    if (!check_roles(own, several_passes, error) ||
        !find_elements(own, own->inputs, &leader, error) ||
        !find_elements(own, own->expected, &leader, error)) {
        return false;
    }
    if ((own->elements || count_count == 0) &&
        !suits(own, own->elements, label_of("like %s", leader.text).text, error)) {
        return false;
    }
    bool takes_a_part = own->is_unordered && count_given(own->expected) == 0;
    for (size_t i = 0; i < count_count; i++) {
        if (!(takes_a_part && counts[i] <= own->elements) &&
            !suits(own, counts[i], "which is the count that was asked for", error)) {
            return false;
        }
    }
    own->source_hash = label_of("%s+%016" PRIx64, own->pipeline.source_hash, hash_of(own->inputs));
    own->pipeline.source_hash = own->source_hash.text;
    own->expected_hash = hash_of(own->expected);
    return true;
}

// Wraps around at the end of the array.
static void copy_from(const OwnArray *array, size_t offset, char *to, size_t bytes) {
    for (size_t done = 0, part = 0; done < bytes; done += part) {
        size_t from = (offset + done) % array->bytes;
        part = min_size(bytes - done, array->bytes - from);
        memcpy(to + done, array->data + from, part);
    }
}

size_t own_data_rotation(const OwnData *own, size_t input_set) {
    size_t turn = own->elements * 3 / 8 + 1; // Not a half, after which data might repeat itself.
    if (own->is_function) {
        return (input_set + 1) * turn;
    }
    return own->is_unordered && input_set == 1 ? turn : 0;
}

void own_data_fill(const void *own_data, const memstrat_range *range) {
    const OwnData *own = own_data;
    size_t set = 0;
    while (set < SETUP_INPUTS && filling_for(own->seed, set).seed != range->seed) {
        set++;
    }
    size_t first = range->first + own_data_rotation(own, set);
    memstrat_range rest = *range;
    for (size_t i = 0; i < own->shape.count; i++) {
        const Array *array = &own->shape.arrays[i];
        void **place =
            i < own->shape.inputs ? &rest.inputs[i] : &rest.outputs[i - own->shape.inputs];
        if (*place && own->inputs[i].data) {
            copy_from(&own->inputs[i], follows_the_count(own, i) ? first * array->size : 0, *place,
                      array_bytes(array, range->count));
            *place = NULL;
        }
    }
    own->pipeline.fill(&rest);
}

const char *own_data_describe(const OwnData *own, const OwnArray *arrays, Arena *memory) {
    Text names = {0};
    for (size_t i = 0, done = 0; i < own->shape.count; i++) {
        if (arrays[i].data) {
            text_add(&names, "%s%s", list_separator(done++, count_given(arrays)),
                     own_data_name(own, arrays, i).text);
        }
    }
    const char *kept = names.length ? arena_string(memory, text_string(&names)) : NULL;
    memory->failed |= names.failed;
    text_free(&names);
    return kept;
}
