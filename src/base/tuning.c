#include "base/tuning.h"

#include "base/workload.h"

const char *const schedule_names[] = {NULL, "round-robin", "per-engine", "two-way"};
const char *const chunk_sizes_names[] = {NULL, "equal", "tapered"};
const char *const copies_names[] = {NULL, "engine", "kernel"};
const char *const graph_names[] = {NULL, "off", "on"};
const char *const direct_names[] = {NULL, "none", "outputs", "all"};

#define NAMED(member) offsetof(Tuning, member), member##_names, 1, COUNT_OF(member##_names) - 1
#define NUMBER(member, least, most) offsetof(Tuning, member), NULL, least, most

const PartInfo tuning_parts[] = {
    {"schedule", NAMED(schedule)},
    {"chunk-sizes", NAMED(chunk_sizes)},
    {"chunks", NUMBER(chunks, 1, MAX_CHUNKS)},
    {"streams", NUMBER(streams, 1, MAX_STREAMS)},
    {"download-piece", NUMBER(download_piece, 4 * KIB, MAX_ELEMENTS)},
    {"copies", NAMED(copies)},
    {"direct", NAMED(direct)},
    {"graph", NAMED(graph)},
    {"slot", NUMBER(slot, 1, MAX_ELEMENTS)},
    {"threads", NUMBER(threads, 1, MAX_THREADS)},
    {"gpu-share", NUMBER(gpu_share, 1, WHOLE_SHARE)},
};

size_t tuning_get(const Tuning *tuning, TuningPart part) {
    const void *member = (const char *)tuning + tuning_parts[part].offset;
    return tuning_parts[part].names ? *(const unsigned *)member : *(const size_t *)member;
}

void tuning_set(Tuning *tuning, TuningPart part, size_t value) {
    void *member = (char *)tuning + tuning_parts[part].offset;
    if (tuning_parts[part].names) {
        *(unsigned *)member = (unsigned)value;
    } else {
        *(size_t *)member = value;
    }
}

Tuning tuning_only(Tuning tuning, unsigned parts) {
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        if (!(parts & 1U << part)) {
            tuning_set(&tuning, part, 0);
        }
    }
    return tuning;
}

Tuning tuning_overlaid(Tuning tuning, const Tuning *asked) {
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        if (tuning_get(asked, part)) {
            tuning_set(&tuning, part, tuning_get(asked, part));
        }
    }
    return tuning;
}

int compare_tunings(const Tuning *a, const Tuning *b) {
    int order = 0;
    for (TuningPart part = 0; order == 0 && part < PART_COUNT; part++) {
        order = compare_sizes(tuning_get(a, part), tuning_get(b, part));
    }
    return order;
}
