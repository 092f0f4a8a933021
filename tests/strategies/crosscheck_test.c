// Every strategy against the CPU reference and against each other. Linked with the real runtime
// and with the stand-in.
#include "support/measuring.h"
#include "support/random.h"
#include "support/text_checks.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

TestSuite(crosscheck, .init = require_gpu);

Test(crosscheck, edge_lengths) {
    static const size_t lengths[] = {1,    2,    3,     4,     5,     255,    256,    257,
                                     1021, 4099, 16383, 16385, 65537, 524287, 1000003};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        Request request = quick_request(&vector_add_pipeline, lengths[i]);
        assert_all_agree(&request, "tuned");
    }
}

Test(crosscheck, chunk_boundaries_and_fewer_elements_than_chunks) {
    static const Plan plans[] = {
        {ROUND_ROBIN, EQUAL_SIZES, 4, 4}, {ROUND_ROBIN, TAPERED_SIZES, 16, 3},
        {ROUND_ROBIN, EQUAL_SIZES, 7, 1}, {ROUND_ROBIN, EQUAL_SIZES, 2, MAX_STREAMS},
        {PER_ENGINE, EQUAL_SIZES, 16, 3}, {PER_ENGINE, TAPERED_SIZES, 9, 3},
        {PER_ENGINE, EQUAL_SIZES, 1, 3},  {PER_ENGINE, EQUAL_SIZES, 6, 3, 4096},
    };
    static const size_t chunk_lengths[] = {1, 1024, 4096, 5120};
    for (size_t p = 0; p < COUNT_OF(plans); p++) {
        for (size_t l = 0; l < COUNT_OF(chunk_lengths); l++) {
            size_t exact = plans[p].chunks * chunk_lengths[l];
            for (size_t elements = max_size(1, exact - 1); elements <= exact + 1; elements++) {
                Request request = quick_request(&vector_add_pipeline, elements);
                choose(&request, "streams,cpu");
                set_plan(&request, plans[p]);
                assert_all_agree(&request, "boundaries");
            }
        }
    }
}

// Every pair of special values, at a position that moves with the seed.
static void fill_special(const memstrat_range *range) {
    const float values[] = {NAN,     -NAN,     INFINITY,     -INFINITY,     0.0F,    -0.0F,  1.0F,
                            FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -FLT_TRUE_MIN, FLT_MIN, -1e-39F};
    for (size_t i = 0; i < range->count; i++) {
        size_t pair = range->first + i + range->seed % 101;
        ((float *)range->inputs[0])[i] = values[pair % COUNT_OF(values)];
        ((float *)range->inputs[1])[i] = values[pair / COUNT_OF(values) % COUNT_OF(values)];
    }
}

Test(crosscheck, special_values) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.fill = fill_special;
    for (size_t work = 0; work <= 3; work += 3) {
        Request request = quick_request(&pipeline, 70001);
        request.axes[AXIS_WORK] = list_of_one(work);
        assert_all_agree(&request, "special values");
    }
}

Test(crosscheck, workload_shapes) {
    static const size_t shapes[][3] = {
        {100, 1, TOUCH_WHOLE}, {0, 3, TOUCH_WHOLE},        {0, 1, 50000},
        {17, 2, 400000},       {WORK_BALANCED, 1, 999999}, {0, 1, 1},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        Request request = quick_request(&vector_add_pipeline, 300007);
        request.axes[AXIS_WORK] = list_of_one(shapes[i][0]);
        request.axes[AXIS_PASSES] = list_of_one(shapes[i][1]);
        request.axes[AXIS_TOUCH] = list_of_one(shapes[i][2]);
        assert_all_agree(&request, "shapes");
    }
}

Test(crosscheck, rings_carry_more_data_than_the_device_may_hold) {
    Request request = quick_request(&vector_add_pipeline, 1000003);
    request.settings.device_memory = 256 * KIB;
    Record record = must_measure(&request);
    cr_assert_eq(result_named(&record, "streams")->status, STATUS_OK);
    cr_assert_eq(result_named(&record, "streams-staged")->status, STATUS_OK);
    cr_assert_eq(result_named(&record, "zero-copy")->status, STATUS_OK);
    cr_assert_eq(result_named(&record, "explicit")->status, STATUS_SKIPPED);
    assert_contains(result_named(&record, "explicit")->reason, "12000036 bytes");
    assert_contains(result_named(&record, "explicit")->reason, "262144 bytes");
    record_free(&record);
}

// Eight arrays each way, of 4 to 32 bytes an element: output k is input k doubled.
static memstrat_range doubling(const memstrat_range *range, size_t k) {
    return (memstrat_range){.first = range->first * (k + 1),
                            .count = range->count * (k + 1),
                            .inputs = {range->inputs[k], range->inputs[k]},
                            .outputs = {range->outputs[k]},
                            .seed = range->seed + 2 * k,
                            .touch = 1};
}

static void fill_eight(const memstrat_range *range) {
    for (size_t k = 0; k < MEMSTRAT_MAX_ARRAYS; k++) {
        memstrat_range part = doubling(range, k);
        vector_add_fill(&part);
    }
}

static void expect_eight(const memstrat_range *range) {
    for (size_t k = 0; k < MEMSTRAT_MAX_ARRAYS; k++) {
        memstrat_range part = doubling(range, k);
        vector_add_expect(&part);
    }
}

static int launch_eight(const memstrat_range *range, struct CUstream_st *stream) {
    int code = 0;
    for (size_t k = 0; k < MEMSTRAT_MAX_ARRAYS && code == 0; k++) {
        memstrat_range part = doubling(range, k);
        code = vector_add_launch(&part, stream);
    }
    return code;
}

Test(crosscheck, eight_arrays_each_way_with_and_without_a_host_function) {
    memstrat_pipeline pipeline = {.name = "eight", .fill = fill_eight, .launch = launch_eight};
    for (size_t k = 0; k < MEMSTRAT_MAX_ARRAYS; k++) {
        pipeline.input_sizes[k] = pipeline.output_sizes[k] = (k + 1) * sizeof(float);
        pipeline.output_types[k] = MEMSTRAT_FLOAT;
    }
    Request request = quick_request(&pipeline, 10007);
    set_plan(&request, (Plan){PER_ENGINE, TAPERED_SIZES, 11, 3});
    assert_all_agree(&request, "against explicit");
    pipeline.expect = expect_eight;
    assert_all_agree(&request, "against the host");
}

// c[i] = a[i] + b[i + 1], and the last of a range takes its own b.
static int launch_stencil(const memstrat_range *range, struct CUstream_st *stream) {
    memstrat_range shifted = *range;
    shifted.inputs[1] = (float *)range->inputs[1] + 1;
    shifted.count--;
    int code = vector_add_launch(range, stream);
    return code || shifted.count == 0 ? code : vector_add_launch(&shifted, stream);
}

Test(crosscheck, a_kernel_that_reads_its_neighbour_is_wrong_with_a_hint) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = launch_stencil;
    pipeline.expect = NULL;
    Request request = quick_request(&pipeline, 4000);
    set_plan(&request, (Plan){ROUND_ROBIN, EQUAL_SIZES, 4, 4});
    Record record = must_measure(&request);
    const Result *streams = result_named(&record, "streams");
    cr_assert_eq(streams->status, STATUS_WRONG);
    cr_assert_eq(streams->sample_count, 0);
    assert_contains(streams->reason, "first bad index 999 ");
    assert_contains(streams->reason, "depends only on input i");
    cr_assert_eq(result_named(&record, "zero-copy")->status, STATUS_OK);
    cr_assert_eq(result_named(&record, "cpu")->status, STATUS_SKIPPED);
    cr_assert_eq(measure_outcome(&record, &(Error){0}), MEMSTRAT_EXIT_FAILED);
    record_free(&record);
}

static Request random_request(uint64_t seed) {
    Random random = {seed};
    size_t elements = random_magnitude(&random, gpu_is_simulated ? 18 : 21);
    Request request = quick_request(&vector_add_pipeline, elements);
    Plan plan = {(Schedule)random_between(&random, 0, 2), (ChunkSizes)random_between(&random, 0, 2),
                 seed % 8 ? random_magnitude(&random, 7) : 0,
                 seed % 3 ? random_magnitude(&random, 4) : 0};
    plan.download_piece = seed % 7 < 3 ? 4 * KIB + random_magnitude(&random, 18) : 0;
    plan.streams = plan.schedule == PER_ENGINE ? 0 : plan.streams;
    set_plan(&request, plan);
    request.seed = seed;
    request.axes[AXIS_WORK] = list_of_one(random_magnitude(&random, 5) - 1);
    request.axes[AXIS_PASSES] = list_of_one(random_magnitude(&random, 2));
    request.axes[AXIS_TOUCH] =
        list_of_one(seed % 2 ? TOUCH_WHOLE : random_between(&random, 1, TOUCH_WHOLE));
    request.axes[AXIS_BLOCK] = list_of_one(seed % 4 ? random_magnitude(&random, 10) : 0);
    request.settings.threads = random_between(&random, 0, 5);
    if (seed % 5 == 0) {
        request.settings.device_memory =
            8 * KIB + random_between(&random, elements / 4, 16 * elements);
    }
    return request;
}

// MEMSTRAT_RANDOM_CASES sets how many. Other users of the GPU would upset the memory check.
Test(crosscheck, random_settings_agree_and_give_all_device_memory_back) {
    const char *asked = getenv("MEMSTRAT_RANDOM_CASES");
    size_t cases = asked ? strtoul(asked, NULL, 10) : 100;

    // The driver keeps what it first needs for kernels and streams.
    Request widest = quick_request(&vector_add_pipeline, 1 << 21);
    set_plan(&widest, (Plan){ROUND_ROBIN, EQUAL_SIZES, MAX_STREAMS, MAX_STREAMS});
    widest.axes[AXIS_WORK] = list_of_one(1);
    assert_all_agree(&widest, "warm-up");

    Error error = {0};
    size_t before = 0;
    size_t after = 0;
    cr_assert(gpu_free_memory(&before, &error));
    for (uint64_t seed = 0; seed < cases; seed++) {
        Request request = random_request(seed);
        assert_all_agree(&request, label_of("seed %zu", (size_t)seed).text);
    }
    cr_assert(gpu_free_memory(&after, &error));
    cr_log_info("%zu settings; free device memory %zu before, %zu after", cases, before, after);
    cr_assert_eq(before, after, "free device memory: %zu before, %zu after", before, after);
}
