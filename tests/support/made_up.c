#include "support/made_up.h"

#include "report/json.h"
#include "results/summary.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>

enum { MAX_MADE_UP_CASES = 16, SAMPLES = 7 };

Record made_up_record(void) {
    Record record = {
        .format = RECORD_FORMAT,
        .device = {.name = "made-up GPU", .copy_engines = 2, .peak_bytes_per_s = NAN},
        .host = {.rank = NAN},
        .conditions = {.other_processes = NAN},
    };
    record.cases = arena_allocate(&record.memory, MAX_MADE_UP_CASES, sizeof(Case));
    return record;
}

static Result made_up_result(Arena *memory, const MadeUp *made_up) {
    if (made_up->median_s == 0) {
        return result_unmeasured(made_up->strategy, STATUS_SKIPPED, "a made-up reason");
    }
    Result result = result_unmeasured(made_up->strategy, STATUS_OK, NULL);
    result.setup_s = made_up->setup_s;
    result.samples_s = arena_allocate(memory, SAMPLES, sizeof(double));
    for (int step = -3; step <= 3; step++) {
        result.samples_s[result.sample_count++] =
            made_up->median_s * (1 + made_up->spread * step / 3);
    }
    return result;
}

Case *add_made_up_case(Record *record, size_t size, const MadeUp *results) {
    cr_assert_lt(record->case_count, MAX_MADE_UP_CASES);
    Case *one = &record->cases[record->case_count++];
    *one = (Case){
        .workload = {size / 4, 0, false, 1, 1, 4, 8, 4, .steps = 1},
        .link = {1e-3, 0.5e-3, 0.1e-3, 1.1e-3, 20e-6, NAN, NAN, NAN, 5e-6},
        .results = arena_allocate(&record->memory, MAX_RESULTS, sizeof(Result)),
    };
    for (; results->strategy; results++) {
        one->results[one->result_count++] = made_up_result(&record->memory, results);
    }
    cr_assert(record_summarise(record));
    return one;
}

void save_record(const Record *record, const char *path) {
    Text json = {0};
    records_to_json(record, 1, NULL, &json);
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text_string(&json), file) >= 0 && fclose(file) == 0);
    text_free(&json);
}
