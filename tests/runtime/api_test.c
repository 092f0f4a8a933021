// The public API, as a user's own test would call it.
#include "memstrat/memstrat.h"

#include "base/common.h"
#include "platform/process.h"
#include "sim/sim.h"
#include "support/text_checks.h"

#include <criterion/redirect.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

// Three bytes in and a double out. The "GPU" is off by `*user`.
static void fill(const memstrat_range *range) {
    for (size_t i = 0; i < 3 * range->count; i++) {
        ((unsigned char *)range->inputs[0])[i] =
            (unsigned char)mix64(range->seed + 3 * range->first + i);
    }
}

static void average(const unsigned char *in, double *out, size_t count, double error) {
    for (size_t i = 0; i < count; i++) {
        out[i] = (in[3 * i] + in[3 * i + 1] + in[3 * i + 2]) / 3.0 + error;
    }
}

static void expect(const memstrat_range *range) {
    average(range->inputs[0], range->outputs[0], range->count, 0);
}

static void kernel(const memstrat_range *range) {
    average(sim_reach(range->inputs[0], 3 * range->count, false),
            sim_reach(range->outputs[0], sizeof(double) * range->count, true), range->count,
            *(const double *)range->user);
}

static int launch(const memstrat_range *range, struct CUstream_st *stream) {
    return sim_launch(kernel, range, stream);
}

static memstrat_pipeline averaging(const double *error) {
    memstrat_pipeline pipeline = MEMSTRAT_PIPELINE_INIT;
    pipeline.name = "averaging";
    pipeline.input_sizes[0] = 3;
    pipeline.output_sizes[0] = sizeof(double);
    pipeline.output_types[0] = MEMSTRAT_DOUBLE;
    pipeline.fill = fill;
    pipeline.launch = launch;
    pipeline.expect = expect;
    pipeline.user = (void *)error;
    return pipeline;
}

static const double no_error = 0;
static const memstrat_options small = {
    .struct_size = sizeof small, .elements = 5003, .repeats = 2, .chunks = 7, .streams = 2};

static void redirect(void) {
    cr_redirect_stdout();
    cr_redirect_stderr();
}

TestSuite(api, .init = redirect);

// Reading what was redirected needs the writing ends closed.
static void close_outputs(void) {
    fclose(stdout);
    fclose(stderr);
}

static const char *printed(FILE *stream, char *buffer, size_t size) {
    buffer[fread(buffer, 1, size - 1, stream)] = '\0';
    return buffer;
}

// Asserts the status, and that the error has `words` in it.
static void assert_measures(const void *pipeline, const memstrat_options *options,
                            memstrat_exit status, const char *words) {
    memstrat_results *results = NULL;
    cr_assert_eq(memstrat_measure(pipeline, options, &results), status, "%s",
                 memstrat_results_error(results));
    if (words) {
        assert_contains(memstrat_results_error(results), words);
    }
    memstrat_results_free(results);
}

Test(api, measures_without_printing) {
    memstrat_pipeline pipeline = averaging(&no_error);
    memstrat_results *results = NULL;
    cr_assert_eq(memstrat_measure(&pipeline, &small, &results), MEMSTRAT_EXIT_OK);
    cr_assert(memstrat_results_count(results) == 12 && !memstrat_results_get(results, 12));
    static const char *const order[] = {
        "explicit",       "explicit-pinned", "managed", "managed-on-demand",  "streams",
        "streams-staged", "zero-copy",       "cpu",     "streams-registered", "managed-streams",
        "system",         "hybrid"};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        cr_assert_str_eq(memstrat_results_get(results, i)->strategy, order[i]);
    }
    const memstrat_result *first = memstrat_results_get(results, 0);
    cr_assert_str_eq(first->strategy, "explicit");
    cr_assert(first->status == MEMSTRAT_OK && !first->reason && !memstrat_results_error(results));
    cr_assert(first->low_s > 0 && first->low_s <= first->median_s &&
              first->median_s <= first->high_s);
    assert_contains(memstrat_results_json(results), "\"input_bytes\": 3");
    memstrat_results_free(results);
    close_outputs();
    char buffer[16];
    cr_assert_str_empty(printed(cr_get_redirected_stdout(), buffer, sizeof buffer));
    cr_assert_eq(fgetc(cr_get_redirected_stderr()), EOF);
}

Test(api, a_tolerance_admits_small_errors_but_never_nan_or_infinity) {
    const double errors[] = {1e-7, 1e-5, NAN, INFINITY};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        memstrat_pipeline pipeline = averaging(&errors[i]);
        assert_measures(&pipeline, &small, MEMSTRAT_EXIT_FAILED, "first bad index 0 ");
        pipeline.absolute_tolerance = 1e-6;
        assert_measures(&pipeline, &small, i == 0 ? MEMSTRAT_EXIT_OK : MEMSTRAT_EXIT_FAILED, NULL);
    }
}

Test(api, a_bad_description_is_named) {
    memstrat_pipeline bad[8];
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        bad[i] = averaging(&no_error);
    }
    bad[0].struct_size = 0;
    bad[1].launch = NULL;
    bad[2].input_sizes[0] = 0;
    bad[3].input_sizes[2] = 4;
    bad[4].output_sizes[0] = 12;
    bad[5].relative_tolerance = NAN;
    bad[6].input_sizes[0] = MEMSTRAT_MAX_ELEMENT_SIZE + 1;
    bad[7].output_tolerances[0] = -1;
    const char *const words[] = {"struct_size",    "launch",          "input_sizes[0]",
                                 "input_sizes[2]", "output_types[0]", "tolerances",
                                 "limit",          "tolerances"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_measures(&bad[i], &small, MEMSTRAT_EXIT_USAGE, words[i]);
    }
    assert_measures(NULL, NULL, MEMSTRAT_EXIT_USAGE, "missing");
}

Test(api, bad_options_and_a_missing_gpu_are_named) {
    memstrat_pipeline pipeline = averaging(&no_error);
    memstrat_options options = small;
    options.strategies = "stream";
    assert_measures(&pipeline, &options, MEMSTRAT_EXIT_USAGE, "did you mean 'streams'");
    options.streams = 1000;
    assert_measures(&pipeline, &options, MEMSTRAT_EXIT_USAGE,
                    "memstrat_options.streams is above the limit of 64");
    sim_configure((SimConfig){.device = "none"});
    assert_measures(&pipeline, &small, MEMSTRAT_EXIT_NO_GPU, "no CUDA device");
}

static atomic_size_t launches;

static int counted_launch(const memstrat_range *range, struct CUstream_st *stream) {
    launches++;
    return launch(range, stream);
}

static void *measure_at_length(void *results) {
    memstrat_pipeline pipeline = averaging(&no_error);
    pipeline.launch = counted_launch;
    memstrat_options options = small;
    options.repeats = 10000;
    memstrat_measure(&pipeline, &options, results);
    return NULL;
}

Test(api, an_exit_stops_a_measurement_and_waits_for_it, .timeout = 120) {
    memstrat_results *results = NULL;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, measure_at_length, &results), 0);
    while (launches < 100) {
        sched_yield();
    }
    process_close();
    size_t at_exit = launches;
    pthread_join(thread, NULL);
    assert_contains(memstrat_results_error(results), "the process is exiting");
    memstrat_results_free(results);

    cr_assert_eq(pthread_create(&thread, NULL, measure_at_length, &results), 0);
    pthread_join(thread, NULL);
    assert_contains(memstrat_results_error(results), "the process is exiting");
    memstrat_results_free(results);
    cr_assert_eq(launches, at_exit);
}

Test(api, a_struct_from_a_later_header_works_until_it_uses_what_is_new) {
    struct {
        memstrat_pipeline known;
        size_t later;
    } grown = {averaging(&no_error), 0};
    grown.known.struct_size = sizeof grown;
    assert_measures(&grown, &small, MEMSTRAT_EXIT_OK, NULL);
    grown.later = 1;
    assert_measures(&grown, &small, MEMSTRAT_EXIT_USAGE, "newer libmemstrat");
}

// Programs built against the first release have these numbers compiled in.
Test(api, the_layout_of_the_first_release_stands) {
    cr_assert(offsetof(memstrat_range, outputs) == 88 && offsetof(memstrat_range, block) == 180);
    cr_assert(offsetof(memstrat_pipeline, fill) == 176 && offsetof(memstrat_pipeline, uses) == 224);
    cr_assert(offsetof(memstrat_options, seed) == 64 && offsetof(memstrat_result, setup_s) == 56);
}

Test(api, the_command_line_refuses_what_only_vector_add_has) {
    memstrat_pipeline pipeline = averaging(&no_error);
    char *refused[] = {"--work=3", "--touch=5%", "--block=64"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        cr_assert_eq(memstrat_main(&pipeline, 2, (char *[]){"mine", refused[i]}),
                     MEMSTRAT_EXIT_USAGE);
    }
    cr_assert_eq(memstrat_main(&pipeline, 2, (char *[]){"mine", "--help"}), 0);
    cr_assert_eq(
        memstrat_main(&pipeline, 4, (char *[]){"mine", "timeline", "--size=8K", "--repeats=1"}), 0);
    close_outputs();
    char buffer[32768];
    assert_lacks(printed(cr_get_redirected_stdout(), buffer, sizeof buffer), "--work");
    assert_contains(buffer, "averaging on simulator (discrete): 8 KiB\n");
    assert_contains(printed(cr_get_redirected_stderr(), buffer, sizeof buffer),
                    "mine: --touch belongs");
}

Test(api, numbers_in_files_ignore_the_callers_locale) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        cr_skip_test("the de_DE.UTF-8 locale is not installed");
    }
    memstrat_pipeline pipeline = averaging(&no_error);
    char *argv[] = {"mine", "--size=0.5KiB", "--repeats=1", "--strategy=cpu", "--csv=-"};
    cr_assert_eq(memstrat_main(&pipeline, COUNT_OF(argv), argv), 0);
    cr_assert_str_eq(localeconv()->decimal_point, ",", "the caller's locale must come back");
    close_outputs();
    char buffer[4096];
    long commas = 0; // The header's, less the one row's.
    long sign = 1;
    for (const char *at = printed(cr_get_redirected_stdout(), buffer, sizeof buffer); *at; at++) {
        commas += *at == ',' ? sign : 0;
        sign = *at == '\n' ? -1 : sign;
    }
    cr_assert(commas == 0 && strchr(buffer, '.'), "%s", buffer);
}
