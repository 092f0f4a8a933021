#include "profile/injected/flusher.h"

#include "base/loader.h"
#include "base/own_thread.h"
#include "profile/injected/journal.h"
#include "profile/injected/records.h"
#include "profile/preloaded/ends.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SECOND_NS = 1000000000,
    FLUSH_EVERY_NS = SECOND_NS / 10, // A crash loses about this much of the trace.
    LOOK_EVERY_NS = 100000,
    MAX_WAIT_S = 5,
};

// Global because exit handlers take no context.
static struct {
    pid_t process;
    sem_t wake;
    atomic_uint asked; // For a last flush.
    atomic_uint answered;
    atomic_uint execs; // Under way.
    atomic_bool is_exiting;
} flusher;

static void rest(void) {
    uint64_t until = journal_now() + FLUSH_EVERY_NS;
    sem_clockwait(&flusher.wake, CLOCK_MONOTONIC,
                  &(struct timespec){(time_t)(until / SECOND_NS), (long)(until % SECOND_NS)});
}

static void *flush_often(void *nothing) {
    for (rest(); journal_is_open(); rest()) {
        unsigned asked = flusher.asked;
        if (asked != flusher.answered) {
            bool is_exiting = flusher.is_exiting;
            journal_flush(); // First, in case CUPTI never returns.
            records_flush(true);
            (is_exiting ? journal_close : journal_mark_whole)();
            flusher.answered = asked;
        } else if (flusher.execs == 0) {
            journal_unmark();
            records_flush(false);
            journal_flush();
        }
    }
    return nothing;
}

// The caller may be a signal handler whose thread holds a lock that the flush needs. So it leaves
// the work to the flusher, and gives up in the end, which leaves the trace partial.
static void wait_for_last_flush(void) {
    int programs_errno = errno;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    unsigned ticket = ++flusher.asked;
    sem_post(&flusher.wake);
    uint64_t limit = journal_now() + (uint64_t)MAX_WAIT_S * SECOND_NS;
    while (flusher.answered < ticket && journal_is_open() && journal_now() < limit) {
        // The C library's nanosleep would let the thread be cancelled.
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = LOOK_EVERY_NS}, NULL);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = programs_errno;
}

static void before_exit(void) {
    if (getpid() == flusher.process) {
        flusher.is_exiting = true;
        wait_for_last_flush();
    }
}

static void before_exec(void) {
    flusher.execs++;
    wait_for_last_flush();
}

static void after_failed_exec(void) {
    flusher.execs--;
    sem_post(&flusher.wake);
}

// An end that cannot be hooked leaves the trace partial, and the report says so.
static void hook_ends(void) {
    __typeof__(memstrat_hook_ends) *hook = NULL;
    if (library_import(RTLD_DEFAULT, &(Import){"memstrat_hook_ends", (void *)&hook}, 1)) {
        hook(&(EndHooks){before_exit, before_exec, after_failed_exec});
    }
    (void)dlerror();
    (void)atexit(before_exit);
    (void)at_quick_exit(before_exit);
}

bool flusher_start(Error *why) {
    flusher.process = getpid();
    sem_init(&flusher.wake, 0, 0);
    pthread_t thread;
    int failure = own_thread_start(&thread, flush_often, NULL);
    if (failure) {
        return FAIL(why, ERROR_FAILED, "the watcher could not start a thread: %s; raise ulimit -u",
                    strerror(failure));
    }
    pthread_detach(thread);
    hook_ends();
    return true;
}
