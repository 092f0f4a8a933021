#include "engine/spots.h"

#include "engine/filling.h"

#include <stdatomic.h>
#include <string.h>

// Inputs have no types. But the last byte of most numbers holds the sign and the leading bits of
// the exponent, and so does the fourth of a struct that starts with a float or an int.
enum { SIGN_KINDS = 8, KINDS = SIGN_KINDS + 64 };
enum { BLANK_LOOKS = 16, BLANK_BYTES = 64 };

typedef struct {
    const Array *array;
    const unsigned char *data;
    size_t count;
    atomic_size_t first[KINDS]; // 0 for none: the first element has no neighbour to miss.
} Survey;

static void survey_share(void *context, size_t worker, size_t workers) {
    Survey *survey = context;
    size_t size = survey->array->size;
    Share share = share_of(survey->count, 1, worker, workers);
    size_t first[KINDS] = {0};
    for (size_t i = share.first; i < share.first + share.count; i++) {
        const unsigned char *value = survey->data + i * size;
        unsigned last = value[size - 1];
        unsigned signs =
            (last >> 7) + (size > 4 && value[3] > 127 ? 2U : 0U) + (last || value[0] ? 0U : 4U);
        if (first[signs] == 0) {
            first[signs] = i;
        }
        if (first[SIGN_KINDS + last / 4] == 0) {
            first[SIGN_KINDS + last / 4] = i;
        }
    }
    for (size_t kind = 0; kind < KINDS; kind++) {
        size_t seen = survey->first[kind];
        while (first[kind] && (seen == 0 || first[kind] < seen) &&
               !atomic_compare_exchange_weak(&survey->first[kind], &seen, first[kind])) {
        }
    }
}

static void add(Spots *spots, size_t element, size_t multiple) {
    size_t at = element - element % multiple;
    size_t place = 0;
    while (place < spots->count && spots->at[place] < at) {
        place++;
    }
    if (place == spots->count || spots->at[place] != at) {
        memmove(&spots->at[place + 1], &spots->at[place], (spots->count++ - place) * sizeof at);
        spots->at[place] = at;
    }
}

Spots spots_in(const Job *job, const Arrays *given, size_t most) {
    const Shape *shape = job->shape;
    Spots spots = {0};
    Survey surveys[MAX_ARRAYS] = {0};
    size_t spread = divide_up(most, 4);
    for (size_t i = 0; most > spread && i < shape->count; i++) {
        surveys[i].array = &shape->arrays[i];
        surveys[i].data = (const unsigned char *)given->data[i];
        surveys[i].count = given->count;
        if (shape->arrays[i].role & UPLOADED) {
            workers_run(workers_for_elements(job, given->count), survey_share, &surveys[i]);
        }
    }
    for (size_t kind = 0; kind < KINDS; kind++) {
        for (size_t i = 0; i < shape->count && spots.count < most - spread; i++) {
            if (surveys[i].first[kind]) {
                add(&spots, surveys[i].first[kind], shape->multiple);
            }
        }
    }
    for (size_t i = 0; i < spread; i++) {
        // Not evenly, as that could agree with the kernel's blocks or the data's period.
        size_t stretch = max_size(1, given->count / spread);
        size_t first = min_size(given->count - stretch, i * stretch);
        add(&spots, first + stretch / 4 + mix64(i + 1) % divide_up(stretch, 2), shape->multiple);
    }
    return spots;
}

bool inputs_look_blank(const Arrays *given) {
    bool blank = true;
    for (size_t i = 0; i < given->shape->count; i++) {
        const Array *array = &given->shape->arrays[i];
        size_t count = array->role & UPLOADED ? array_bytes(array, given->count) / array->size : 0;
        for (size_t look = 1; blank && count > 0 && look <= BLANK_LOOKS; look++) {
            blank = memcmp(given->data[i], given->data[i] + mix64(look) % count * array->size,
                           min_size(array->size, BLANK_BYTES)) == 0;
        }
    }
    return blank;
}
