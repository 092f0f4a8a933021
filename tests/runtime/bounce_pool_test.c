// What the drop-in copies keep, and how they fail.
#include "sim/sim.h"
#include "staging/bounce_pool.h"
#include "support/measuring.h"

#include <stdlib.h>

#define BYTES (3 * MIB)

// Each test is a process of its own.
static char host[BYTES];
static char back[BYTES];
static void *device;

static void finish(void) {
    memstrat_release_staging();
    cr_assert_eq(cudaDeviceSynchronize(), cudaSuccess);
    cudaFree(device);
    cr_assert_eq(sim_counters().violations + sim_counters().live_objects, 0, "%s",
                 sim_counters().first_violation);
}

TestSuite(bounce_pool, .fini = finish);

static bool trip_is_right(char value) {
    memset(host, value, BYTES);
    bool ok = memstrat_upload(device, host, BYTES, NULL) == MEMSTRAT_SUCCESS &&
              memstrat_download(back, device, BYTES, NULL) == MEMSTRAT_SUCCESS;
    cr_assert(!ok || memcmp(host, back, BYTES) == 0);
    return ok;
}

Test(bounce_pool, one_serves_streams_in_turn_and_no_more_than_the_limit_serve_them_at_once) {
    cudaStream_t streams[2 * MAX_BOUNCE_SETS];
    cr_assert(cudaMalloc(&device, BYTES) == cudaSuccess && trip_is_right(1));
    size_t each = sim_counters().live_objects - 1;
    for (size_t turn = 0; turn < 2; turn++) {
        for (size_t i = 0; i < COUNT_OF(streams); i++) {
            cr_assert(turn > 0 ||
                      cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking) == cudaSuccess);
            cr_assert(memstrat_upload(device, host, BYTES, streams[i]) == MEMSTRAT_SUCCESS &&
                      (turn > 0 || cudaStreamSynchronize(streams[i]) == cudaSuccess));
        }
        size_t sets = (sim_counters().live_objects - 1 - COUNT_OF(streams)) / each;
        cr_assert(turn == 0 ? sets == 1 : sets > 1 && sets <= MAX_BOUNCE_SETS, "%zu", sets);
    }
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        cr_assert(cudaStreamSynchronize(streams[i]) == cudaSuccess &&
                  cudaStreamDestroy(streams[i]) == cudaSuccess);
    }
}

// A suite of its own, as the simulator goes on counting the events that a reset took.
Test(bounce_pool_reset, a_pinned_address_that_the_program_gets_is_left_to_it) {
    sim_configure((SimConfig){.device = "no-register"});
    cr_assert(cudaMalloc(&device, BYTES) == cudaSuccess && trip_is_right(1));
    size_t bytes = bounce_bytes_for(GIB);
    char *pinned = NULL;
    cr_assert(cudaDeviceReset() == cudaSuccess && cudaMalloc(&device, BYTES) == cudaSuccess &&
              cudaHostAlloc((void **)&pinned, bytes, 0) == cudaSuccess);
    memset(pinned, 0, bytes);
    cr_assert(trip_is_right(2));
    cr_assert_null(memchr(pinned, 2, bytes));
    cr_assert_eq(cudaFreeHost(pinned), cudaSuccess);
}

Test(bounce_pool, copies_work_where_little_can_be_pinned) {
    sim_configure((SimConfig){.pinned = 4 * MIB});
    cr_assert(cudaMalloc(&device, BYTES) == cudaSuccess && trip_is_right(1));
    cr_assert(memstrat_pin(host, BYTES / 2) == MEMSTRAT_SUCCESS && trip_is_right(2) &&
              memstrat_unpin(host) == MEMSTRAT_SUCCESS);
}

Test(bounce_pool, a_copy_works_after_any_call_of_the_last_has_failed) {
    size_t failures = 0;
    cr_assert(cudaMalloc(&device, BYTES) == cudaSuccess && trip_is_right(0));
    for (size_t call = 1; call == 1 || failures < 30; call++) {
        cr_assert_lt(call, 100);
        sim_configure((SimConfig){.fail_call = call, .seed = call});
        failures += !trip_is_right((char)call);
        sim_configure((SimConfig){0});
        cr_assert(trip_is_right((char)-call), "%s", memstrat_last_error());
    }
}
