// Kernel files that break the contract, or only seem to, under a plan's checks and in measurements.
#include "cli/document.h"
#include "compiler/kernel.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#include <math.h>
#include <string.h>

enum { COUNT = 60001, UNTOUCHED = -7 };

#define SMALL_CHUNKS "memstrat-1 strategy=streams-staged slot=4000 threads=2"
#define KERNEL(parameters, body)                                                                   \
    "__global__ void k(const float *x, " parameters ", int n) {\n"                                 \
    "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n  if (i < n) { " body " }\n}\n"
#define DIFFERENCES KERNEL("float *y", "y[i] = i ? x[i] - x[i - 1] : 0;")
#define LARGEST "__device__ void element(const float &x, float &y) { y = fmaxf(y, x); }\n"

static float x[COUNT];
static float y[COUNT];
static Kernel *kernel;
static memstrat_plan *plan;

static void set_up(void) {
    require_gpu();
    for (size_t i = 0; i < COUNT; i++) {
        x[i] = (float)(1 + mix64(i + 1) % 100);
        y[i] = UNTOUCHED;
    }
}

static void tear_down(void) {
    memstrat_plan_destroy(plan);
    kernel_close(kernel);
    plan = NULL;
    kernel = NULL;
}

TestSuite(checks, .init = set_up, .fini = tear_down);

static void compile(const char *source) {
    Error error = {0};
    tear_down();
    kernel = kernel_open(&(KernelSource){{"test.cu", source}}, &error);
    cr_assert_not_null(kernel, "%s", error.text);
}

static void plan_with(memstrat_plan_options options) {
    memstrat_plan_destroy(plan);
    options.struct_size = sizeof options;
    options.elements = COUNT;
    cr_assert_eq(memstrat_plan_create(&kernel->pipeline, &options, &plan), MEMSTRAT_SUCCESS, "%s",
                 memstrat_last_error());
}

static void plan_in_chunks(const char *source) {
    compile(source);
    plan_with((memstrat_plan_options){.tuning = SMALL_CHUNKS});
}

static memstrat_code execute(size_t count) {
    return memstrat_plan_execute(plan, (const void *[]){x}, (void *[]){y}, count);
}

static void must_execute(size_t count) {
    cr_assert_eq(execute(count), MEMSTRAT_SUCCESS, "%s", memstrat_last_error());
}

static void assert_runs_whole(void) {
    cr_assert_not_null(memstrat_plan_warning(plan));
    assert_contains(memstrat_plan_warning(plan), "#pragma memstrat uncut");
}

static void assert_differences(void) {
    for (size_t i = 0; i < COUNT; i++) {
        cr_assert_eq(y[i], i ? x[i] - x[i - 1] : 0, "element %zu", i);
    }
}

static void assert_refused(const char *fix) {
    for (int call = 0; call < 2; call++) {
        cr_assert_eq(execute(COUNT), MEMSTRAT_BAD_ARGUMENT, "%s", fix);
        assert_contains(memstrat_last_error(), fix);
    }
    for (size_t i = 0; i < COUNT; i++) {
        cr_assert_eq(y[i], UNTOUCHED);
    }
}

Test(checks, differences_run_whole_and_so_does_a_plan_from_the_tuning_line) {
    plan_in_chunks(DIFFERENCES);
    const char *before = memstrat_plan_tuning(plan);
    must_execute(1);
    cr_assert_null(memstrat_plan_warning(plan));
    must_execute(COUNT);
    assert_differences();
    assert_runs_whole();
    assert_contains(before, "strategy=streams-staged");
    cr_assert_str_eq(memstrat_plan_strategy(plan), "streams-staged");

    Label line = label_of("%s", memstrat_plan_tuning(plan));
    kernel->pipeline.check = MEMSTRAT_CHECK_NEVER;
    plan_with((memstrat_plan_options){.tuning = line.text});
    memset(y, 0, sizeof y);
    must_execute(COUNT);
    assert_differences();
}

Test(checks, a_call_on_zeros_does_not_vouch_for_real_data) {
    static float zeros[COUNT];
    plan_in_chunks(DIFFERENCES);
    cr_assert_eq(memstrat_plan_execute(plan, (const void *[]){zeros}, (void *[]){y}, COUNT), 0);
    cr_assert_null(memstrat_plan_warning(plan));
    must_execute(COUNT);
    assert_differences();
}

static float reversed(size_t i) {
    return x[COUNT - 1 - i];
}

static float shares(size_t i) {
    return x[i] / COUNT;
}

static float ramp(size_t i) {
    return x[i] + (float)i;
}

static float gathered(size_t i) {
    return x[(size_t)x[i] * 600];
}

static float block_leaders(size_t i) {
    return x[i - i % 256];
}

Test(checks, kernels_that_need_whole_arrays_survive_trials_and_are_right) {
    static const struct {
        const char *source;
        float (*expected)(size_t i);
    } cases[] = {
        {KERNEL("float *y", "y[i] = x[n - 1 - i];"), reversed},
        {KERNEL("float *y", "y[i] = x[i] / n;"), shares},
        {KERNEL("float *y", "y[i] = x[i] + i;"), ramp},
        {KERNEL("float *y", "y[i] = x[int(x[i]) * 600];"), gathered},
        {KERNEL("float *y", "y[i] = x[blockIdx.x * blockDim.x];"), block_leaders},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        compile(cases[c].source);
        plan_with((memstrat_plan_options){0});
        must_execute(COUNT);
        assert_runs_whole();
        for (size_t i = 0; i < COUNT; i++) {
            cr_assert_eq(y[i], cases[c].expected(i), "kernel %zu, element %zu", c, i);
        }
    }
}

Test(checks, broken_roles_are_refused_with_their_fix_and_nothing_is_written) {
    static const char *const cases[][2] = {
        {KERNEL("float *y", "y[i] += x[i];"), "#pragma memstrat in_place y"},
        {KERNEL("float *y", "if (i < n / 2) y[i] = x[i];"), "index 30000 of y is never written"},
        {KERNEL("float *y", "y[threadIdx.x] = 1;"), "grid"},
        {KERNEL("float *y", "y[i] = x[i]; const_cast<float *>(x)[i] = 0;"), "changes x"},
        {"#pragma memstrat sum y\n" KERNEL("int *y", "atomicMax(y, int(x[i]));"), "max y"},
        {"#pragma memstrat sum y\n" KERNEL("int *y", "atomicMin(y, int(x[i]));"), "min y"},
        {"#pragma memstrat sum y\n" LARGEST, "max y"},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        plan_in_chunks(cases[c][0]);
        assert_refused(cases[c][1]);
    }
}

Test(checks, a_maximum_that_is_declared_so_passes) {
    plan_in_chunks("#pragma memstrat max y\n" LARGEST);
    must_execute(COUNT);
    cr_assert(y[0] == 100 && !memstrat_plan_warning(plan));
}

// The simulator's threads take turns, so there it is right.
Test(checks, a_histogram_without_atomics_is_right_or_refused) {
    plan_in_chunks("#pragma memstrat sum y 4\n" KERNEL("float *y", "y[int(x[i]) % 4] += 1;"));
    if (execute(COUNT) == MEMSTRAT_SUCCESS) {
        cr_assert_eq(y[0] + y[1] + y[2] + y[3], COUNT);
    } else {
        assert_refused("atomicAdd");
    }
}

Test(checks, a_mean_that_divides_by_the_count_runs_whole) {
    plan_in_chunks("#pragma memstrat sum y\n" KERNEL("float *y", "atomicAdd(y, x[i] / n);"));
    must_execute(COUNT);
    assert_runs_whole();
    cr_assert_float_eq(y[0], 50.5, 0.5);
}

Test(checks, odd_values_and_sums_that_cancel_raise_no_alarm) {
    static const char *const sources[] = {
        KERNEL("float *y", "y[i] = i >= 0 && x[i] > 50 ? sqrtf(-x[i]) : 1 / (x[i] - x[i]);"),
        KERNEL("unsigned *y", "y[i] = x[i] > 50 ? 0x7B7B7B7B : 0;"),
        "#pragma memstrat sum y\n" KERNEL("float *y", "atomicAdd(y, (x[i] - 50.5f) * 1234.567f);"),
        "#pragma memstrat sum y 128\n" KERNEL("int *y", "atomicAdd(&y[int(x[i])], 1);"),
    };
    for (size_t c = 0; c < COUNT_OF(sources); c++) {
        compile(sources[c]);
        plan_with((memstrat_plan_options){.tuning = SMALL_CHUNKS, .check = MEMSTRAT_CHECK_ALWAYS});
        must_execute(COUNT);
        cr_assert_null(memstrat_plan_warning(plan), "%s", memstrat_plan_warning(plan));
    }
}

Test(checks, every_sound_pipeline_passes_the_strictest_check) {
    for (size_t i = 0; i < EVERY_PIPELINE; i++) {
        memstrat_pipeline pipeline = pipeline_number(i);
        pipeline.check = MEMSTRAT_CHECK_ALWAYS;
        Guarded data;
        guarded_open(&data, &pipeline, 5000, PAGEABLE_MEMORY, 0);
        memstrat_plan_options options = {sizeof options, 5000, "explicit"};
        memstrat_plan *own = NULL;
        cr_assert_eq(memstrat_plan_create(&pipeline, &options, &own), MEMSTRAT_SUCCESS);
        cr_assert(guarded_run(&data, own, 5000), "%s: %s", pipeline.name, data.error.text);
        cr_assert_null(memstrat_plan_warning(own), "%s", memstrat_plan_warning(own));
        memstrat_plan_destroy(own);
        guarded_close(&data);
    }
}

Test(checks, tickets_and_the_binding_outlast_a_change_to_whole_arrays) {
    compile(DIFFERENCES);
    plan_with((memstrat_plan_options){.strategy = "streams-staged",
                                      .inputs = (const void *[]){x},
                                      .outputs = (void *[]){y},
                                      .in_flight = 2});
    float one = 1;
    uint64_t tickets[2];
    cr_assert_eq(memstrat_plan_submit(plan, (const void *[]){x}, (void *[]){&one}, 1, tickets), 0);
    cr_assert_eq(memstrat_plan_submit(plan, (const void *[]){x}, (void *[]){y}, COUNT, tickets + 1),
                 0, "%s", memstrat_last_error());
    cr_assert(tickets[1] == tickets[0] + 1 && !memstrat_plan_wait(plan, tickets[0]) &&
              !memstrat_plan_wait(plan, tickets[1]) && !memstrat_plan_refresh(plan));
    cr_assert_eq(one, 0);
    assert_differences();
    assert_runs_whole();
}

Test(checks, data_that_cannot_be_whole_is_checked_in_parts_and_refused) {
    compile(DIFFERENCES);
    plan_with((memstrat_plan_options){.tuning = SMALL_CHUNKS, .device_memory = 200 * KIB});
    cr_assert_eq(execute(COUNT), MEMSTRAT_UNAVAILABLE);
    assert_contains(memstrat_last_error(), "must run on whole arrays");
    cr_assert_eq(y[0], UNTOUCHED);
    compile(KERNEL("float *y", "y[i] = 2 * x[i];"));
    plan_with((memstrat_plan_options){.tuning = SMALL_CHUNKS, .device_memory = 200 * KIB});
    must_execute(COUNT);
    cr_assert_eq(y[COUNT - 1], 2 * x[COUNT - 1]);
}

Test(checks, always_catches_what_the_first_data_did_not_show_also_in_place_and_submitted) {
    compile("#pragma memstrat in_place y\n" KERNEL("float *y",
                                                   "y[i] += x[i] < 0 && i ? x[i - 1] : 1;"));
    plan_with((memstrat_plan_options){
        .tuning = SMALL_CHUNKS, .in_flight = 2, .check = MEMSTRAT_CHECK_ALWAYS});
    must_execute(COUNT);
    cr_assert(y[5] == UNTOUCHED + 1 && !memstrat_plan_warning(plan));
    for (size_t i = 0; i < COUNT; i++) {
        x[i] = -x[i];
    }
    cr_assert_eq(execute(COUNT), MEMSTRAT_CALL_FAILED);
    assert_contains(memstrat_last_error(), " of y is ");
    uint64_t ticket = 0;
    cr_assert_eq(memstrat_plan_submit(plan, (const void *[]){x}, (void *[]){y}, COUNT, &ticket),
                 MEMSTRAT_CALL_FAILED);
}

static Record measured(const char *source) {
    compile(source);
    Request request = quick_request(&kernel->pipeline, 5000);
    choose(&request, "explicit,streams,streams-staged,managed-streams");
    return must_measure(&request);
}

static void assert_reported(const Record *record, const char *words) {
    Page page = {MARKDOWN_PAGE};
    report_records(&page, record, 1);
    assert_contains(text_string(&page.out), words);
    text_free(&page.out);
}

Test(checks, a_kernel_that_needs_whole_arrays_is_measured_so) {
    Record record = measured(DIFFERENCES);
    cr_assert_eq(result_named(&record, "explicit")->status, STATUS_OK);
    cr_assert_eq(result_named(&record, "streams-staged")->status, STATUS_OK);
    cr_assert_eq(result_named(&record, "streams")->status, STATUS_OK);
    cr_assert_eq(result_named(&record, "managed-streams")->status, STATUS_SKIPPED);
    cr_assert_null(record.cases[0].warning);
    assert_reported(&record, "measured on whole arrays, because y changes");
    record_free(&record);
}

Test(checks, a_blank_result_is_not_verified_without_a_warning) {
    static const char *const cases[][2] = {
        {KERNEL("float *y", "y[i] = sqrtf(x[i] - 273.15f);"), "every value of y is NaN"},
        {KERNEL("float *y", "y[i] = x[i] > 1000;"), "every value of y is 0"},
        {"#pragma memstrat sum y\n" KERNEL("int *y", "atomicAdd(y, int(x[i] > 1000));"),
         "every value of y is 0"},
        {"#pragma memstrat sum y\n" KERNEL("int *y", "atomicAdd(y, 1);"), NULL},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        Record record = measured(cases[c][0]);
        cr_assert_eq(result_named(&record, "streams")->status, STATUS_OK);
        cr_assert_eq(!record.cases[0].warning, !cases[c][1], "kernel %zu", c);
        if (cases[c][1]) {
            Text files = {0};
            assert_reported(&record, cases[c][1]);
            report_csv(&files, &record, 1);
            assert_contains(text_string(&files), "--input");
            report_junit(&files, &record, 1, NULL, false);
            assert_contains(text_string(&files), "<system-out>Warning: every value");
            text_free(&files);
        }
        record_free(&record);
    }
}

Test(checks, a_structs_padding_may_stay_unwritten_but_not_its_fields) {
    static struct {
        float value;
        char sign;
    } pairs[COUNT];
    plan_in_chunks("struct P { float value; char sign; };\n" KERNEL(
        "P *y", "y[i].value = x[i]; y[i].sign = 1;"));
    plan_with((memstrat_plan_options){.tuning = SMALL_CHUNKS, .check = MEMSTRAT_CHECK_ALWAYS});
    cr_assert_eq(memstrat_plan_execute(plan, (const void *[]){x}, (void *[]){pairs}, COUNT),
                 MEMSTRAT_SUCCESS, "%s", memstrat_last_error());
    cr_assert(pairs[COUNT - 1].value == x[COUNT - 1] && pairs[COUNT - 1].sign == 1);
    cr_assert_null(memstrat_plan_warning(plan));
    Request request = quick_request(&kernel->pipeline, 5000);
    choose(&request, "explicit,streams-staged");
    Record record = must_measure(&request);
    cr_assert_eq(result_named(&record, "explicit")->status, STATUS_OK);
    cr_assert_eq(result_named(&record, "streams-staged")->status, STATUS_OK);
    record_free(&record);
    plan_in_chunks("struct P { float value; char sign; };\n" KERNEL("P *y", "y[i].value = x[i];"));
    cr_assert_eq(memstrat_plan_execute(plan, (const void *[]){x}, (void *[]){pairs}, COUNT),
                 MEMSTRAT_BAD_ARGUMENT);
}
