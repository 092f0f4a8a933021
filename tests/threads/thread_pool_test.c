// What the workers promise to the program around them.
#include "platform/numa.h"
#include "platform/ranks.h"
#include "platform/tasks.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

TestSuite(workers, .timeout = 60);

static void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

typedef struct {
    atomic_bool arrived;
    pthread_t thread;
    sigset_t blocked;
    cpu_set_t cores;
} Visit;

// Part 0 holds the caller, so that part 1 falls to a worker.
static void describe_worker(void *context, size_t part, size_t parts) {
    (void)parts;
    Visit *visit = context;
    while (part == 0 && !visit->arrived) {
        nap();
    }
    if (part == 1) {
        visit->thread = pthread_self();
        pthread_sigmask(SIG_BLOCK, NULL, &visit->blocked);
        sched_getaffinity(0, sizeof visit->cores, &visit->cores);
        visit->arrived = true;
    }
}

static void meet_a_worker(Visit *visit) {
    visit->arrived = false;
    pool_run(2, describe_worker, visit);
}

Test(workers, block_the_programs_signals_but_not_their_own_faults) {
    Visit visit;
    sigset_t ours;
    meet_a_worker(&visit);
    pthread_sigmask(SIG_BLOCK, NULL, &ours);
    cr_assert(sigismember(&visit.blocked, SIGINT) && sigismember(&visit.blocked, SIGUSR1));
    cr_assert(!sigismember(&visit.blocked, SIGSEGV) && !sigismember(&ours, SIGINT));
}

Test(workers, sleep_when_idle_and_wake_for_the_next_task) {
    Visit visit;
    for (size_t round = 0; round < 20; round++) {
        meet_a_worker(&visit);
        while (!pool_of_caller()->asleep[0]) {
            nap();
        }
    }
    cr_assert_eq(pool_of_caller()->size, 1);
}

static atomic_int frozen;

static void freeze(int signal) {
    (void)signal;
    for (frozen = 1; frozen;) {
        nap();
    }
}

static void count_part(void *count, size_t part, size_t parts) {
    (void)part, (void)parts;
    ++*(atomic_size_t *)count;
}

static void count_help(void *count) {
    ++*(atomic_size_t *)count;
}

// A worker that is stuck in a handler is like one that has lost its core.
Test(workers, a_call_does_not_wait_for_one_that_holds_no_work) {
    Visit visit;
    atomic_size_t count = 0;
    Task task;
    meet_a_worker(&visit);
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = freeze}, NULL);
    pthread_kill(visit.thread, SIGTRAP);
    while (!frozen) {
        nap();
    }
    pool_run(2, count_part, &count);
    task_start(&task, count_part, &count);
    task_finish(&task);
    task_ask_for_help(&task, 1, count_help, &count);
    task_finish(&task);
    cr_assert_eq(count, 3);
    frozen = 0;
    meet_a_worker(&visit);
}

Test(workers, help_comes_after_each_announcement_and_never_after_the_end) {
    atomic_size_t count = 0;
    Task task;
    task_ask_for_help(&task, 9, count_help, &count);
    for (size_t round = 0; round < 50; round++) {
        size_t before = count;
        task_announce(&task);
        while (count < before + 9) {
            nap();
        }
    }
    task_finish(&task);
    size_t at_the_end = count;
    pool_run(10, count_part, &count);
    cr_assert_eq(count, at_the_end + 10);
}

Test(workers, a_forked_child_gets_its_own) {
    Visit visit;
    meet_a_worker(&visit);
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        meet_a_worker(&visit);
        _exit(0);
    }
    int status = 1;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    meet_a_worker(&visit);
}

Test(workers, follow_the_callers_affinity_when_it_changes) {
    Visit visit;
    cpu_set_t one;
    meet_a_worker(&visit);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    while (pool_threads_allowed() > 1) {
        nap();
    }
    meet_a_worker(&visit);
    cr_assert(CPU_EQUAL(&visit.cores, &one));
}

Test(workers, are_limited_by_one_variable) {
    static const char *const nonsense[] = {"", "0", "-1", "none", "1x", "1.5"};
    size_t all = pool_survey();
    setenv("OMP_NUM_THREADS", "1", 1);
    setenv("OMP_THREAD_LIMIT", "1", 1);
    for (size_t i = 0; i < COUNT_OF(nonsense); i++) {
        setenv("MEMSTRAT_THREADS", nonsense[i], 1);
        cr_assert_eq(pool_survey(), all, "%s", nonsense[i]);
    }
    setenv("MEMSTRAT_THREADS", " 1 ", 1);
    cr_assert(pool_survey() == 1 && pool_cores_allowed() == 1);
    setenv("MEMSTRAT_THREADS", "3", 1);
    pool_survey();
    atomic_size_t count = 0;
    pool_run(8, count_part, &count);
    cr_assert(count == 8 && pool_of_caller()->size == 2);
}

Test(workers, ranks_on_a_host_share_its_cores) {
    size_t all = pool_survey();
    setenv("LOCAL_RANK", "0", 1);
    setenv("RANK", "0", 1);
    setenv("WORLD_SIZE", "64", 1);
    cr_assert_eq(pool_survey(), all); // They may all be on other hosts.
    setenv("LOCAL_WORLD_SIZE", "2", 1);
    cr_assert_eq(pool_survey(), max_size(1, all / 2));
    cr_assert_eq(ranks_sharing(64, 64, 8), 8);
    cr_assert_eq(ranks_sharing(32, 64, 8), 4); // Bound to a socket.
    cr_assert_eq(ranks_sharing(8, 64, 8), 1);
    cr_assert_eq(ranks_sharing(12, 16, 2), 1);
}

// It binds the thread that loads it.
static void load_openmp(const char *variable, const char *value) {
    setenv(variable, value, 1);
    cr_assert(dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL), "%s", dlerror());
    cpu_set_t held = affinity_of(0);
    cr_assert_eq(CPU_COUNT(&held), 1);
}

Test(workers, get_the_jobs_cores_when_openmp_holds_the_caller_to_one) {
    cpu_set_t job = affinity_of(0);
    size_t all = pool_survey();
    load_openmp("OMP_PLACES", "threads");
    cr_assert_eq(pool_survey(), all);
    Visit visit;
    meet_a_worker(&visit);
    cr_assert(CPU_EQUAL(&visit.cores, &job));
    NumaBinding binding;
    numa_binding_begin(&binding, (NumaWish){"", -1, true, 1, 2});
    cr_assert(CPU_COUNT(&job) == 1 || !binding.moved_threads);
    cpu_set_t after = affinity_of(0);
    cr_assert_eq(CPU_COUNT(&after), 1);
}

Test(workers, keep_to_the_one_core_of_a_job_that_uses_openmp) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    load_openmp("GOMP_CPU_AFFINITY", label_of("%d 0-63", sched_getcpu()).text);
    cr_assert(pool_survey() == 1 && CPU_EQUAL(&pool_of_caller()->cores, &one));
}
