// The library as a guest of a program that forks, exits, records graphs, and changes its host.
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 200000 };

// Each test is a process of its own.
static Guarded data;
static memstrat_plan *plan;

static void finish(void) {
    memstrat_plan_destroy(plan);
    guarded_close(&data);
    cr_assert_eq(sim_counters().violations + sim_counters().live_objects, 0, "%s",
                 sim_counters().first_violation);
}

TestSuite(guest, .fini = finish, .timeout = 120);

static memstrat_code create(const memstrat_pipeline *pipeline, memstrat_plan_options options,
                            memstrat_plan **made) {
    options.struct_size = sizeof options;
    options.elements = COUNT;
    return memstrat_plan_create(pipeline, &options, made);
}

static void assert_in_a_child(bool (*holds)(void)) {
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(!holds() || sim_counters().violations > 0);
    }
    int status = 1;
    cr_assert(waitpid(child, &status, 0) == child && status == 0, "status %d", status);
}

static memstrat_plan *on_cpu;
static void *pinned;

static bool names_fork(bool failed) {
    return failed && strstr(memstrat_last_error(), "fork");
}

static bool only_the_cpu_works(void) {
    memstrat_plan *made = NULL;
    bool holds =
        guarded_run(&data, on_cpu, COUNT) &&
        names_fork(memstrat_plan_execute(plan, data.inputs, data.outputs, COUNT) ==
                   MEMSTRAT_UNAVAILABLE) &&
        names_fork(memstrat_plan_wait(plan, 1) == MEMSTRAT_UNAVAILABLE) &&
        names_fork(create(&vector_add_pipeline, (memstrat_plan_options){.strategy = "streams"},
                          &made) == MEMSTRAT_UNAVAILABLE) &&
        names_fork(!memstrat_alloc(NULL, 100)) &&
        names_fork(memstrat_pin(data.outputs[0], 100) == MEMSTRAT_UNAVAILABLE) &&
        create(&vector_add_pipeline, (memstrat_plan_options){0}, &made) == MEMSTRAT_SUCCESS &&
        guarded_run(&data, made, COUNT);
    memstrat_plan_destroy(made);
    memstrat_plan_destroy(on_cpu);
    memstrat_plan_destroy(plan);
    memstrat_free(pinned);
    return holds;
}

Test(guest, a_child_of_a_process_that_used_cuda_is_told_so_and_keeps_the_cpu) {
    uint64_t ticket = 0;
    guarded_open(&data, &vector_add_pipeline, COUNT, PAGEABLE_MEMORY, 0);
    pinned = memstrat_alloc(NULL, 100);
    cr_assert(
        create(&data.pipeline, (memstrat_plan_options){.strategy = "cpu", .quick = 1, .threads = 3},
               &on_cpu) == MEMSTRAT_SUCCESS &&
        create(&data.pipeline,
               (memstrat_plan_options){.strategy = "streams-staged", .quick = 1, .in_flight = 2},
               &plan) == MEMSTRAT_SUCCESS &&
        guarded_run(&data, on_cpu, COUNT) &&
        memstrat_plan_submit(plan, data.inputs, data.outputs, COUNT, &ticket) == MEMSTRAT_SUCCESS);
    assert_in_a_child(only_the_cpu_works);
    cr_assert(memstrat_plan_wait(plan, ticket) == MEMSTRAT_SUCCESS && guarded_check(&data, COUNT));
    memstrat_plan_destroy(on_cpu);
    memstrat_free(pinned);
}

static bool the_gpu_works(void) {
    guarded_open(&data, &vector_add_pipeline, COUNT, PAGEABLE_MEMORY, 0);
    return create(&data.pipeline, (memstrat_plan_options){.strategy = "streams-staged", .quick = 1},
                  &plan) == MEMSTRAT_SUCCESS &&
           guarded_run(&data, plan, COUNT);
}

Test(guest, a_cpu_plan_leaves_the_gpu_to_forked_children) {
    cr_assert_eq(create(&vector_add_pipeline, (memstrat_plan_options){.strategy = "cpu"}, &plan),
                 MEMSTRAT_SUCCESS);
    assert_in_a_child(the_gpu_works);
}

static atomic_int launches_begun;
static atomic_int launches_ended;

static int launch_slowly(const memstrat_range *range, struct CUstream_st *stream) {
    launches_begun++;
    usleep(50000);
    launches_ended++;
    return vector_add_launch(range, stream);
}

static void *execute_for_ever(void *unused) {
    while (memstrat_plan_execute(plan, data.inputs, data.outputs, COUNT) == MEMSTRAT_SUCCESS) {
    }
    pause();
    return unused;
}

// It stands for CUDA's own clean-up, which was registered earlier and so runs later.
static void end_as_cuda_would(void) {
    _exit(launches_begun != launches_ended);
}

static bool exits_under_a_call(void) {
    pthread_t thread;
    atexit(end_as_cuda_would);
    guarded_open(&data, &vector_add_pipeline, COUNT, PAGEABLE_MEMORY, 0);
    data.pipeline.launch = launch_slowly;
    if (create(&data.pipeline, (memstrat_plan_options){.strategy = "explicit"}, &plan) ==
            MEMSTRAT_SUCCESS &&
        pthread_create(&thread, NULL, execute_for_ever, NULL) == 0) {
        while (launches_begun == 0) {
            usleep(100);
        }
        exit(2);
    }
    return false;
}

Test(guest, exit_waits_for_another_threads_call) {
    assert_in_a_child(exits_under_a_call);
}

Test(guest, freeing_does_not_spoil_the_programs_own_graph) {
    cudaStream_t stream = NULL;
    cudaGraph_t graph = NULL;
    static char buffer[100];
    pinned = memstrat_alloc(NULL, 100);
    cr_assert(create(&vector_add_pipeline, (memstrat_plan_options){.strategy = "explicit"},
                     &plan) == MEMSTRAT_SUCCESS &&
              memstrat_pin(buffer, sizeof buffer) == MEMSTRAT_SUCCESS);
    cr_assert(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess &&
              cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal) == cudaSuccess);
    memstrat_free(pinned);
    memstrat_unpin(buffer);
    memstrat_plan_destroy(plan);
    plan = NULL;
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    cr_assert(cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess &&
              mode == cudaStreamCaptureModeGlobal);
    cr_assert(cudaStreamEndCapture(stream, &graph) == cudaSuccess &&
              cudaGraphDestroy(graph) == cudaSuccess && cudaStreamDestroy(stream) == cudaSuccess);
}

static void *copy_and_execute(void *stream) {
    enum { BYTES = 40 << 20 };
    static char host[BYTES];
    void *device = NULL;
    bool ok = cudaMalloc(&device, BYTES) == cudaSuccess &&
              memstrat_upload(device, host, BYTES, stream) == MEMSTRAT_SUCCESS &&
              memstrat_download(host, device, BYTES, stream) == MEMSTRAT_SUCCESS &&
              guarded_run(&data, plan, COUNT) && cudaFree(device) == cudaSuccess;
    return ok ? stream : NULL;
}

Test(guest, copies_and_plans_work_while_another_thread_records_globally) {
    sim_configure((SimConfig){.records_globally = true});
    guarded_open(&data, &vector_add_pipeline, COUNT, PAGEABLE_MEMORY, 0);
    cudaStream_t streams[2];
    cudaGraph_t graph = NULL;
    memstrat_plan_options options = {.tuning = "memstrat-1 strategy=streams-staged slot=50000",
                                     .threads = 3};
    cr_assert(create(&vector_add_pipeline, options, &plan) == MEMSTRAT_SUCCESS &&
              cudaStreamCreateWithFlags(&streams[0], cudaStreamNonBlocking) == cudaSuccess &&
              cudaStreamCreateWithFlags(&streams[1], cudaStreamNonBlocking) == cudaSuccess &&
              copy_and_execute(streams[1]) &&
              cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal) == cudaSuccess);
    pthread_t thread;
    void *worked = NULL;
    cr_assert(pthread_create(&thread, NULL, copy_and_execute, streams[1]) == 0 &&
              pthread_join(thread, &worked) == 0 && worked);
    cr_assert_eq(cudaStreamEndCapture(streams[0], &graph), cudaSuccess);
    memstrat_release_staging();
    cr_assert(cudaGraphDestroy(graph) == cudaSuccess &&
              cudaStreamDestroy(streams[0]) == cudaSuccess &&
              cudaStreamDestroy(streams[1]) == cudaSuccess);
}

static atomic_bool host_is_busy;

static void expect_on_a_changing_host(const memstrat_range *range) {
    sim_spend_ns(host_is_busy ? 100 * range->count : 0);
    vector_add_pipeline.expect(range);
}

static size_t runs_until(const char *strategy) {
    size_t runs = 0;
    do {
        cr_assert(guarded_run(&data, plan, COUNT), "%s", data.error.text);
    } while (++runs < 100 && strcmp(memstrat_plan_strategy(plan), strategy) != 0);
    return runs;
}

Test(guest, a_plan_leaves_the_cpu_while_the_host_is_busy) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.expect = expect_on_a_changing_host;
    guarded_open(&data, &vector_add_pipeline, COUNT, PAGEABLE_MEMORY, 0);
    cr_assert_eq(create(&pipeline, (memstrat_plan_options){.threads = 2}, &plan), MEMSTRAT_SUCCESS);
    cr_assert(runs_until("cpu") == 1 && runs_until("streams-staged") == 100);
    host_is_busy = true;
    cr_assert_eq(runs_until("streams-staged"), 4);
    host_is_busy = false;
    cr_assert(runs_until("cpu") == 50 && runs_until("streams-staged") == 100);
}

Test(guest, an_execution_first_waits_for_the_frames_in_flight) {
    Guarded other;
    uint64_t ticket = 0;
    guarded_open(&data, &dot_pipeline, COUNT, PINNED_MEMORY, 0);
    guarded_open(&other, &dot_pipeline, COUNT, PINNED_MEMORY, 0);
    guarded_fill(&other, COUNT);
    cr_assert_eq(create(&dot_pipeline,
                        (memstrat_plan_options){.strategy = "streams", .quick = 1, .in_flight = 2},
                        &plan),
                 MEMSTRAT_SUCCESS);
    cr_assert(memstrat_plan_submit(plan, other.inputs, other.outputs, COUNT, &ticket) ==
                  MEMSTRAT_SUCCESS &&
              guarded_run(&data, plan, COUNT / 2));
    cr_assert(memstrat_plan_wait(plan, ticket) == MEMSTRAT_SUCCESS && guarded_check(&other, COUNT),
              "%s", other.error.text);
    guarded_close(&other);
}

Test(guest, frames_share_the_free_device_memory) {
    sim_configure((SimConfig){.memory = 4 * MIB});
    guarded_open(&data, &vector_add_pipeline, COUNT, PINNED_MEMORY, 0);
    cr_assert(create(&data.pipeline,
                     (memstrat_plan_options){.tuning = "memstrat-1 strategy=streams direct=none",
                                             .in_flight = 4},
                     &plan) == MEMSTRAT_SUCCESS &&
                  guarded_run(&data, plan, COUNT),
              "%s", memstrat_last_error());
}

// Its context is device memory, which the simulator will not free under queued work.
static int open_scratch(size_t count, struct CUstream_st *stream, void *user, void **context) {
    (void)count, (void)stream, (void)user;
    return (int)cudaMalloc(context, 256);
}

static void close_scratch(void *context, void *user) {
    (void)user;
    cudaFree(context);
}

static void touch_nothing(const memstrat_range *range) {
    (void)range;
}

static int launch_with_scratch(const memstrat_range *range, struct CUstream_st *stream) {
    memstrat_range scratch = {.count = 1, .outputs = {range->context}};
    int code = sim_launch(touch_nothing, &scratch, stream);
    return code ? code : vector_add_launch(range, stream);
}

Test(guest, a_context_is_not_closed_under_queued_work) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.open_range = open_scratch;
    pipeline.close_range = close_scratch;
    pipeline.launch = launch_with_scratch;
    guarded_open(&data, &pipeline, COUNT, PINNED_MEMORY, 0);
    Queues queues = {0};
    cr_assert(queues_create(&queues, &data.job, 1, 1, false, &data.error));
    for (size_t count = 1; count <= 100; count++) { // More counts than are kept.
        Arrays part = arrays_part(&data.arrays, 0, count);
        cr_assert(launch_chunk(&queues, 0, &part, &data.error) && sim_counters().violations == 0,
                  "%s", data.error.text);
    }
    queues_destroy(&queues, &data.error);
}
