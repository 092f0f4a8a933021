// What a plan does to the memory and the threads beside it.
#include "sim/sim.h"
#include "support/measuring.h"

#include <pthread.h>

#if MEMSTRAT_MANAGED && CUDART_VERSION >= 13000
Test(neighbours, the_simulator_discards_all_that_shares_a_page) {
    char *arrays[2];
    cudaStream_t stream = NULL;
    for (size_t i = 0; i < 2; i++) {
        cr_assert_eq(cudaMallocManaged((void **)&arrays[i], 400, cudaMemAttachGlobal), cudaSuccess);
        *arrays[i] = 1;
    }
    struct cudaMemLocation gpu = {.type = cudaMemLocationTypeDevice};
    cr_assert(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) &&
              !cudaMemDiscardAndPrefetchBatchAsync((void **)&arrays[1], &(size_t){400}, 1, &gpu,
                                                   &(size_t){0}, 1, 0, stream) &&
              !cudaStreamSynchronize(stream) && !cudaFree(arrays[1]));
    cr_assert_neq(*(volatile char *)arrays[0], 1);
    cr_assert(!cudaFree(arrays[0]) && !cudaStreamDestroy(stream));
}
#endif

Test(neighbours, inputs_that_share_a_page_with_the_output_survive, .disabled = !MEMSTRAT_MANAGED) {
    Request request = quick_request(&vector_add_pipeline, 100);
    choose(&request, "managed,managed-streams");
    Record record = must_measure(&request);
    cr_assert(result_named(&record, "managed")->status == STATUS_OK &&
              result_named(&record, "managed-streams")->status == STATUS_OK);
    cr_assert_eq(sim_counters().discarded, 0);
    record_free(&record);
}

static cudaError_t answer_while_recording;

static void *wait_for_the_device(void *answer) {
    *(cudaError_t *)answer = cudaDeviceSynchronize();
    return NULL;
}

static int launch_beside_a_waiter(const memstrat_range *range, struct CUstream_st *stream) {
    enum cudaStreamCaptureStatus recording = cudaStreamCaptureStatusNone;
    pthread_t waiter;
    cr_assert_eq(cudaStreamIsCapturing(stream, &recording), cudaSuccess);
    if (recording) {
        cr_assert(pthread_create(&waiter, NULL, wait_for_the_device, &answer_while_recording) ==
                      0 &&
                  pthread_join(waiter, NULL) == 0);
    }
    return vector_add_launch(range, stream);
}

Test(neighbours, a_wait_for_the_device_fails_during_a_recording_and_the_plan_does_without_it) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = launch_beside_a_waiter;
    Guarded data;
    guarded_open(&data, &pipeline, 9000, PINNED_MEMORY, 0);
    memstrat_plan *plan = guarded_plan(
        &data, (Choice){strategy_table[STRATEGY_STREAMS], {.graph = GRAPH_ON, .chunks = 3}}, true);
    cr_assert_eq(answer_while_recording, cudaErrorStreamCaptureUnsupported);
    cr_assert(guarded_run(&data, plan, 9000) && sim_counters().graph_launches == 0);
    cr_assert_eq(cudaDeviceSynchronize(), cudaSuccess);
    memstrat_plan_destroy(plan);
    guarded_close(&data);
}
