#include "results/record.h"

#include <math.h>
#include <stdlib.h>

const char *const trace_source_names[] = {NULL, "cupti", "events", "simulated"};
const char *const site_kind_names[] = {"upload", "download", "allocate", "pin", "managed"};
const char *const host_kind_names[] = {NULL, "pageable", "pinned", "managed", "staged"};
const char *const fix_names[] = {NULL,       "pin",         "drop-in",
                                 "join",     "hoist",       "overlap",
                                 "prefetch", "read-mostly", "preferred-location",
                                 "boost",    "keep"};
const char *const status_names[] = {"ok", "skipped", "wrong", "failed"};

Result result_unmeasured(const char *strategy, Status status, const char *reason) {
    return (Result){
        .strategy = strategy,
        .status = status,
        .reason = reason,
        .setup_s = NAN,
        .first_touch_s = NAN,
        .tuning_s = NAN,
        .phase_s = {NAN, NAN, NAN},
        .host_write_s = NAN,
        .host_read_s = NAN,
        .frame_median_s = NAN,
        .frame_p99_s = NAN,
        .together_s = NAN,
        .trace = {.run_s = NAN, .migration = {NAN, NAN, NAN, NAN}},
        .time = {NAN, NAN, NAN},
    };
}

LinkTimes link_times_unmeasured(void) {
    return (LinkTimes){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, false, NULL};
}

const char *pipeline_name(const Record *record) {
    return record->pipeline ? record->pipeline : "vector add";
}

void record_free(Record *record) {
    arena_free(&record->memory);
    *record = (Record){0};
}

Record *records_add(Records *records) {
    if (records->count == records->capacity) {
        size_t capacity = 2 * records->capacity + 1;
        Record *items = realloc(records->items, capacity * sizeof *items);
        if (!items) {
            return NULL;
        }
        records->items = items;
        records->capacity = capacity;
    }
    records->items[records->count] = (Record){0};
    return &records->items[records->count++];
}

void records_truncate(Records *records, size_t count) {
    while (records->count > count) {
        record_free(&records->items[--records->count]);
    }
}

void records_free(Records *records) {
    records_truncate(records, 0);
    free(records->items);
    *records = (Records){0};
}
