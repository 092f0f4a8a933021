// Plans on more threads than there are cores, on the simulator.
#include "sim/sim.h"
#include "staging/ring.h"
#include "support/measuring.h"
#include "support/on_threads.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

static void finish(void) {
    cr_assert_eq(sim_counters().violations + sim_counters().live_objects, 0, "%s",
                 sim_counters().first_violation);
}

TestSuite(staging, .fini = finish, .timeout = 240);

static memstrat_plan *plan_on_threads(Guarded *data, const char *tuning, size_t threads,
                                      size_t in_flight) {
    memstrat_plan_options options = guarded_options(data, NULL);
    options.tuning = tuning;
    options.threads = threads;
    options.in_flight = in_flight;
    memstrat_plan *plan = NULL;
    cr_assert_eq(memstrat_plan_create(&data->pipeline, &options, &plan), MEMSTRAT_SUCCESS, "%s",
                 memstrat_last_error());
    return plan;
}

static void *run_own_plan(void *number) {
    size_t index = *(size_t *)number;
    memstrat_pipeline pipeline = pipeline_number(index);
    size_t count = pipeline.input_sizes[0] > KIB ? 60 : 20000;
    Guarded data;
    guarded_open(&data, &pipeline, count, PAGEABLE_MEMORY, 1);
    memstrat_plan *plan = plan_on_threads(
        &data,
        index == 0 ? "memstrat-1 strategy=cpu" : "memstrat-1 strategy=streams-staged slot=16384", 6,
        index % 3);
    for (size_t run = 0; run < 4; run++) {
        uint64_t ticket = 0;
        guarded_fill(&data, count);
        cr_assert(memstrat_plan_submit(plan, data.inputs, data.outputs, count, &ticket) ==
                          MEMSTRAT_SUCCESS &&
                      memstrat_plan_wait(plan, ticket) == MEMSTRAT_SUCCESS &&
                      guarded_check(&data, count),
                  "%s: %s", pipeline.name, data.error.text);
    }
    memstrat_plan_destroy(plan);
    guarded_close(&data);
    return NULL;
}

Test(staging, plans_on_several_threads_share_the_workers) {
    run_on_threads(EVERY_PIPELINE, run_own_plan);
}

enum { CHUNKS = 200, SLOTS = 4, BYTES = 4096 };

// Passes bytes through the slots and back, with no work for the GPU.
static struct {
    StagingRing ring;
    char in[CHUNKS][BYTES];
    char slots[SLOTS][BYTES];
    char out[CHUNKS][BYTES];
    size_t sent;
    pthread_t caller;
    atomic_bool holds_up_a_slot;
    atomic_size_t unloaded;
    bool sent_from_elsewhere;
} belt;

static Copies loads(void *context, size_t chunk, size_t slot) {
    (void)context;
    return (Copies){{belt.slots[slot]}, {belt.in[chunk]}, {BYTES}, 1};
}

static Copies unloads(void *context, size_t chunk, size_t slot) {
    (void)context;
    belt.unloaded++;
    if (!pthread_equal(pthread_self(), belt.caller) &&
        atomic_exchange(&belt.holds_up_a_slot, false)) {
        while (belt.unloaded < CHUNKS / 2) {
            sched_yield();
        }
    }
    return (Copies){{belt.out[chunk]}, {belt.slots[slot]}, {BYTES}, 1};
}

static bool send(void *context, size_t chunk, size_t slot, cudaStream_t *stream, Error *error) {
    (void)context, (void)chunk, (void)slot, (void)error;
    *stream = NULL;
    belt.sent++;
    belt.sent_from_elsewhere |= !pthread_equal(pthread_self(), belt.caller);
    return true;
}

static void pass_all(Transfer transfer) {
    Error error = {0};
    Gpu gpu = {0};
    transfer.loads = loads;
    transfer.unloads = unloads;
    transfer.send = send;
    transfer.chunks = CHUNKS;
    transfer.slots = SLOTS;
    transfer.piece_bytes = 512;
    belt.caller = pthread_self();
    for (size_t i = 0; i < sizeof belt.in; i++) {
        belt.in[i / BYTES][i % BYTES] = (char)mix64(i);
    }
    cr_assert(staging_ring_create(&belt.ring, &gpu, SLOTS, &error) &&
                  staging_ring_run(&belt.ring, &transfer, &error),
              "%s", error.text);
    staging_ring_destroy(&belt.ring, &error);
    cr_assert(belt.sent == CHUNKS && memcmp(belt.in, belt.out, sizeof belt.in) == 0);
}

Test(staging, only_the_caller_sends_if_that_is_asked) {
    pass_all((Transfer){.threads = 7, .cuda_only_on_caller = true});
    cr_assert_not(belt.sent_from_elsewhere);
}

// The first worker that gets a chunk back stands still until half of them have come back.
Test(staging, a_thread_that_stands_still_holds_up_only_its_own_slot) {
    belt.holds_up_a_slot = true;
    pass_all((Transfer){.threads = 7});
}

static struct {
    char *start;
    atomic_size_t launches;
} crowd;

enum { TRAPS = 8, TRAP_DISTANCE = 256 * 1024 };

static void stall_and_go_on(int signal, siginfo_t *fault, void *context) {
    (void)signal, (void)context;
    nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    mprotect((char *)fault->si_addr - (uintptr_t)fault->si_addr % SIM_PAGE, SIM_PAGE,
             PROT_READ | PROT_WRITE);
}

static int count_launches(const memstrat_range *range, struct CUstream_st *stream) {
    crowd.launches++;
    return vector_add_launch(range, stream);
}

Test(staging, threads_that_stall_get_small_slots_in_the_middle_of_a_run) {
    const size_t count = 2 * MIB + 77;
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = count_launches;
    Guarded data;
    guarded_open(&data, &pipeline, count, PAGEABLE_MEMORY, 1);
    memstrat_plan *plan = plan_on_threads(
        &data, "memstrat-1 strategy=streams-staged copies=engine slot=2097152", 5, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = stall_and_go_on, .sa_flags = SA_SIGINFO},
              NULL);
    crowd.start = data.arrays.data[0] + -(uintptr_t)data.arrays.data[0] % SIM_PAGE;
    for (size_t i = 0; i < TRAPS; i++) {
        cr_assert_eq(mprotect(crowd.start + i * TRAP_DISTANCE, SIM_PAGE, PROT_NONE), 0);
    }
    cr_assert(memstrat_plan_execute(plan, data.inputs, data.outputs, count) == MEMSTRAT_SUCCESS &&
                  guarded_check(&data, count),
              "%s", data.error.text);
    cr_assert_gt(crowd.launches, 20, "large slots alone make at most 14 launches");
    cr_assert(guarded_run(&data, plan, count - 1000), "%s", data.error.text);
    memstrat_plan_destroy(plan);
    guarded_close(&data);
}
