// A program as it was written for release 1.0, built against that release's header, which lies
// beside it and never changes. tests/package_check.sh runs it with today's library.
#include "memstrat.h"

#include <stdio.h>
#include <string.h>

static void fill(const memstrat_range *range) {
    for (size_t i = 0; i < range->count; i++) {
        ((int *)range->inputs[0])[i] = (int)((range->first + i + range->seed) % 1000);
    }
}

static void expect(const memstrat_range *range) {
    for (size_t i = 0; i < range->count; i++) {
        ((int *)range->outputs[0])[i] =
            ((const int *)range->inputs[0])[i] + *(const int *)range->user;
    }
}

static int launch(const memstrat_range *range, struct CUstream_st *stream) {
    (void)range, (void)stream;
    return 1; // Only the CPU is measured.
}

int main(int argc, char **argv) {
    int step = 3;
    // What follows the struct must not be read as its later fields.
    struct {
        memstrat_pipeline pipeline;
        char after[1024];
    } old = {MEMSTRAT_PIPELINE_INIT, {0}};
    memset(old.after, 0xFF, sizeof old.after);
    old.pipeline.input_sizes[0] = old.pipeline.output_sizes[0] = sizeof(int);
    old.pipeline.fill = fill;
    old.pipeline.launch = launch;
    old.pipeline.expect = expect;
    old.pipeline.user = &step;
    if (argc > 1) {
        return memstrat_main(&old.pipeline, argc, argv);
    }
    memstrat_options options = MEMSTRAT_OPTIONS_INIT;
    options.elements = 100001;
    options.strategies = "cpu";
    memstrat_results *results = NULL;
    memstrat_exit status = memstrat_measure(&old.pipeline, &options, &results);
    const memstrat_result *result = memstrat_results_get(results, 0);
    int right = status == MEMSTRAT_EXIT_OK && memstrat_results_count(results) == 1 &&
                !memstrat_results_error(results) && result->status == MEMSTRAT_OK &&
                result->median_s > 0 && strstr(memstrat_results_json(results), "\"format\": 1");
    printf("%s with memstrat %s\n", right ? "verified" : "WRONG", memstrat_version());
    memstrat_results_free(results);
    return !right;
}
