#include "cli/child.h"

#include "base/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

static const int child_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGCHLD};
_Static_assert(COUNT_OF(child_signals) <= COUNT_OF(((SavedSignals *)0)->before), "no room");

// Global because a signal handler has no other way to learn it.
static _Atomic pid_t running;
static _Atomic unsigned came; // A bit for each signal.

static void pass_on(int number) {
    came |= 1U << (unsigned)number;
    int before = errno;
    pid_t child = running;
    if (child > 0 && number != SIGINT && number != SIGQUIT) {
        kill(child, number);
    }
    errno = before;
}

void catch_child_signals(SavedSignals *saved) {
    came = 0;
    for (size_t i = 0; i < COUNT_OF(child_signals); i++) {
        // An ignored SIGCHLD would lose the child's status.
        struct sigaction action = {.sa_handler = child_signals[i] == SIGCHLD ? SIG_DFL : pass_on,
                                   .sa_flags = SA_RESTART};
        sigaction(child_signals[i], &action, &saved->before[i]);
    }
}

void release_child_signals(const SavedSignals *saved) {
    for (size_t i = 0; i < COUNT_OF(child_signals); i++) {
        sigaction(child_signals[i], &saved->before[i], NULL);
    }
}

int child_stop_signal(const SavedSignals *saved) {
    for (size_t i = 0; child_signals[i] != SIGUSR1; i++) { // Those before it end a job.
        if ((came & 1U << (unsigned)child_signals[i]) && saved->before[i].sa_handler != SIG_IGN) {
            return child_signals[i];
        }
    }
    return 0;
}

// By way of copies, as either may itself be 0 or 1 if memstrat was started without those.
static bool redirect(const int files[2]) {
    int input = fcntl(files[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int output = fcntl(files[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return input >= 0 && output >= 0 && dup2(input, STDIN_FILENO) >= 0 &&
           dup2(output, STDOUT_FILENO) >= 0;
}

const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && folder[0] ? folder : "/tmp";
}

// Returns 0, or the errno of the failure. posix_spawn cannot hand on a signal as ignored while we
// catch it.
static int start(const Child *child, const char **environment) {
    int failure[2]; // Closed by a successful exec.
    if (pipe2(failure, O_CLOEXEC) != 0) {
        return errno;
    }
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t id = fork();
    int cause = id < 0 ? errno : 0;
    if (id == 0) {
        release_write_signals(child->write_signals);
        release_child_signals(child->child_signals);
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
        if (!child->input_and_output || redirect(child->input_and_output)) {
            execvpe(child->words[0], (char *const *)child->words, (char *const *)environment);
        }
        cause = errno;
        _exit(write(failure[1], &cause, sizeof cause) > 0 ? NOT_FOUND : NOT_EXECUTABLE);
    }
    running = id;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    close(failure[1]);
    if (TEMP_FAILURE_RETRY(read(failure[0], &cause, sizeof cause)) < 0) {
        cause = errno;
    }
    close(failure[0]);
    return cause;
}

// Its number is given up only once no signal can be passed on to it.
static int wait_for_end(void) {
    id_t id = (id_t)running;
    siginfo_t end = {0};
    (void)TEMP_FAILURE_RETRY(waitid(P_PID, id, &end, WEXITED | WNOWAIT));
    running = 0;
    waitid(P_PID, id, &end, WEXITED);
    return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

bool child_run(const Child *child, int *status, Error *error) {
    const char **environment = environment_with(child->settings);
    int cause = environment ? start(child, environment) : ENOMEM;
    free(environment);
    if (running > 0) {
        *status = wait_for_end();
    }
    if (cause == 0) {
        return true;
    }
    *status = cause == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
    int name = (int)strcspn(child->words[0], "=/");
    if (cause == ENOENT && child->words[0][name] == '=') { // Its value may be secret.
        return FAIL(error, ERROR_USAGE, "%.*s=... is not a program; put env before it", name,
                    child->words[0]);
    }
    if (cause == ENOENT && !strchr(child->words[0], '/')) {
        return FAIL(error, ERROR_USAGE, "cannot run %.400s: it is not on the PATH",
                    child->words[0]);
    }
    return FAIL(error, ERROR_USAGE, "cannot run %.400s: %s", child->words[0], strerror(cause));
}
