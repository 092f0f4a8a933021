// Every strategy against the CPU reference and against each other. Linked with the real runtime
// and with the simulator.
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
    static const Tuning plans[] = {
        {ROUND_ROBIN, EQUAL_SIZES, .chunks = 4, 4},
        {ROUND_ROBIN, TAPERED_SIZES, BY_KERNEL, .chunks = 16, 3},
        {ROUND_ROBIN, EQUAL_SIZES, .chunks = 7, 1},
        {ROUND_ROBIN, EQUAL_SIZES, .chunks = 2, MAX_STREAMS},
        {PER_ENGINE, EQUAL_SIZES, .chunks = 16, 3},
        {PER_ENGINE, TAPERED_SIZES, .graph = GRAPH_ON, .chunks = 9, 3},
        {TWO_WAY, EQUAL_SIZES, .chunks = 5, 1},
        {PER_ENGINE, EQUAL_SIZES, .chunks = 6, 3, 4096},
    };
    static const size_t chunk_lengths[] = {1, 1024, 4096, 5120};
    for (size_t p = 0; p < COUNT_OF(plans); p++) {
        for (size_t l = 0; l < COUNT_OF(chunk_lengths); l++) {
            size_t exact = plans[p].chunks * chunk_lengths[l];
            for (size_t elements = max_size(1, exact - 1); elements <= exact + 1; elements++) {
                Request request = quick_request(&vector_add_pipeline, elements);
                choose(&request, "streams,cpu");
                set_tuning(&request, plans[p]);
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
        {100, 1, WHOLE_SHARE}, {0, 3, WHOLE_SHARE},        {0, 1, 50000},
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

Test(crosscheck, every_pipeline_with_passes_frames_and_no_host_function) {
    for (size_t i = 0; i < (size_t)EVERY_PIPELINE * 3; i++) {
        memstrat_pipeline pipeline = pipeline_number(i / 3);
        pipeline.expect = i % 3 == 2 ? NULL : pipeline.expect;
        Request request = quick_request(&pipeline, pipeline.input_sizes[0] > KIB ? 37 : 20011);
        set_tuning(
            &request,
            (Tuning){.chunks = 5, .streams = 2, .slot = 64 * KIB, .gpu_share = WHOLE_SHARE / 3});
        request.axes[AXIS_PASSES] = list_of_one(i % 3 == 0 ? 3 : 1);
        request.in_flight = i % 3 == 1 ? 2 : 0;
        request.sampling.repeats = i % 3 == 1 ? 1 : 2;
        assert_all_agree(&request, pipeline.name);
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
        vector_add_pipeline.fill(&part);
    }
}

static void expect_eight(const memstrat_range *range) {
    for (size_t k = 0; k < MEMSTRAT_MAX_ARRAYS; k++) {
        memstrat_range part = doubling(range, k);
        vector_add_pipeline.expect(&part);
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
    set_tuning(&request, (Tuning){PER_ENGINE, TAPERED_SIZES, .chunks = 11, 3});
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
    set_tuning(&request, (Tuning){ROUND_ROBIN, EQUAL_SIZES, .chunks = 4, 4});
    Record record = must_measure(&request);
    const Result *streams = result_named(&record, "streams");
    cr_assert_eq(streams->status, STATUS_WRONG);
    cr_assert_eq(streams->sample_count, 0);
    assert_contains(streams->reason, "changes when the arrays are cut");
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
    Tuning plan = {(Schedule)random_between(&random, 0, 2),
                   (ChunkSizes)random_between(&random, 0, 2),
                   .chunks = seed % 8 ? random_magnitude(&random, 7) : 0,
                   seed % 3 ? random_magnitude(&random, 4) : 0};
    plan.download_piece = seed % 7 < 3 ? 4 * KIB + random_magnitude(&random, 18) : 0;
    plan.streams = plan.schedule == PER_ENGINE ? 0 : plan.streams;
    plan.slot = seed % 10 ? 4 * KIB + random_magnitude(&random, 20) : 0;
    plan.gpu_share = seed % 10 ? random_between(&random, 1, WHOLE_SHARE) : 0;
    plan.copies = (CopyRoute)random_between(&random, 0, 2);
    plan.direct = (Direct)random_between(&random, seed % 10 ? 1 : 0, 3);
    set_tuning(&request, plan);
    request.seed = seed;
    request.axes[AXIS_WORK] = list_of_one(random_magnitude(&random, 5) - 1);
    request.axes[AXIS_PASSES] = list_of_one(random_magnitude(&random, 2));
    request.axes[AXIS_TOUCH] =
        list_of_one(seed % 2 ? WHOLE_SHARE : random_between(&random, 1, WHOLE_SHARE));
    request.axes[AXIS_BLOCK] = list_of_one(seed % 4 ? random_magnitude(&random, 10) : 0);
    request.settings.tuning.threads = random_between(&random, 0, 5);
    if (seed % 5 == 0) {
        request.settings.device_memory =
            8 * KIB + random_between(&random, elements / 4, 16 * elements);
    }
    return request;
}

// MEMSTRAT_RANDOM_CASES sets how many. Other users of the GPU would upset the memory check.
Test(crosscheck, random_settings_agree_and_give_all_device_memory_back) {
    const char *asked = getenv("MEMSTRAT_RANDOM_CASES");
    size_t cases = asked ? strtoul(asked, NULL, 10) : 40;

    // The driver keeps what it first needs for kernels and streams.
    Request widest = quick_request(&vector_add_pipeline, 1 << 21);
    set_tuning(&widest, (Tuning){ROUND_ROBIN, EQUAL_SIZES, BY_KERNEL, GRAPH_ON,
                                 .chunks = MAX_STREAMS, MAX_STREAMS});
    widest.axes[AXIS_WORK] = list_of_one(1);
    assert_all_agree(&widest, "warm-up");

    Error error = {0};
    size_t before = 0;
    size_t after = 0;
    cr_assert(gpu_free_memory(&(Gpu){0}, &before, &error));
    for (uint64_t seed = 0; seed < cases; seed++) {
        Request request = random_request(seed);
        assert_all_agree(&request, label_of("seed %zu", (size_t)seed).text);
    }
    cr_assert(gpu_free_memory(&(Gpu){0}, &after, &error));
    cr_log_info("%zu settings; free device memory %zu before, %zu after", cases, before, after);
    cr_assert_eq(before, after, "free device memory: %zu before, %zu after", before, after);
}
