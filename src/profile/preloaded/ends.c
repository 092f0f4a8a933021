// Gives the watcher a last flush at the ends that skip atexit: _exit, exec and an unhandled
// SIGTERM. It is loaded into every process of a profile, and only passes calls on in one that has
// not started CUDA. All of it may run in a signal handler, or in the child of a vfork.
#include "profile/preloaded/ends.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Each stands in for the C library's function of that name.
void ends_exit(int status) __asm__("_exit");
void ends_iso_exit(int status) __asm__("_Exit");
int ends_execve(const char *path, char *const *words, char *const *variables) __asm__("execve");
int ends_execvpe(const char *name, char *const *words, char *const *variables) __asm__("execvpe");
int ends_fexecve(int file, char *const *words, char *const *variables) __asm__("fexecve");
int ends_execveat(int folder, const char *path, char *const *words, char *const *variables,
                  int flags) __asm__("execveat");
int ends_execv(const char *path, char *const *words) __asm__("execv");
int ends_execvp(const char *name, char *const *words) __asm__("execvp");
int ends_execl(const char *path, char *first, ...) __asm__("execl");
int ends_execlp(const char *name, char *first, ...) __asm__("execlp");
int ends_execle(const char *path, char *first, ...) __asm__("execle");
int ends_sigaction(int number, const struct sigaction *wanted,
                   struct sigaction *before) __asm__("sigaction");
sighandler_t ends_signal(int number, sighandler_t handler) __asm__("signal");

typedef struct {
    __typeof__(ends_exit) *exit;
    __typeof__(ends_execve) *execve;
    __typeof__(ends_execvpe) *execvpe;
    __typeof__(ends_fexecve) *fexecve;
    __typeof__(ends_signal) *signal;
    __typeof__(ends_sigaction) *sigaction;
} Originals;

static Originals originals;
static EndHooks hooks;
static _Atomic pid_t watched;
static _Atomic pid_t terminated;

static void find(const char *name, void *function) {
    void *symbol = dlsym(RTLD_NEXT, name);
    memcpy(function, (const void *)&symbol, sizeof symbol);
}

// Early, as dlsym is not safe in a signal handler.
__attribute__((constructor)) static void find_originals(void) {
    find("_exit", (void *)&originals.exit);
    find("execve", (void *)&originals.execve);
    find("execvpe", (void *)&originals.execvpe);
    find("fexecve", (void *)&originals.fexecve);
    find("signal", (void *)&originals.signal);
    find("sigaction", (void *)&originals.sigaction);
}

// Another library's constructor may come before ours.
static const Originals *original(void) {
    if (!originals.sigaction) {
        find_originals();
    }
    return &originals;
}

static bool is_watched(void) {
    return watched != 0 && watched == getpid();
}

// Not by signal(), which in a sanitizer's library comes back to our sigaction.
static void die(void) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGTERM);
    original()->sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(SIGTERM);
}

// Other threads run on during the last flush, and must not end the process in another way.
static void die_if_terminated(void) {
    if (terminated == getpid()) {
        die();
    }
}

static void terminate(int number) {
    struct sigaction now;
    original()->sigaction(number, NULL, &now);
    if (now.sa_handler != terminate && now.sa_handler != SIG_DFL) {
        return; // The program's own handler is calling the one that it replaced.
    }
    if (is_watched()) { // A child of vfork shares our variables, so it sets none.
        terminated = watched;
        hooks.before_exit();
    }
    die();
}

static const struct sigaction termination = {.sa_handler = terminate,
                                             .sa_flags = SA_ONSTACK | SA_NODEFER | SA_RESTART};

void memstrat_hook_ends(const EndHooks *wanted) {
    hooks = *wanted;
    watched = getpid();
    struct sigaction now;
    if (original()->sigaction(SIGTERM, NULL, &now) == 0 && now.sa_handler == SIG_DFL) {
        original()->sigaction(SIGTERM, &termination, NULL);
    }
    (void)atexit(die_if_terminated);
}

// To the program, our handler is the default action: it sets and sees the one for the other.
int ends_sigaction(int number, const struct sigaction *wanted, struct sigaction *before) {
    bool is_ours = number == SIGTERM && wanted && wanted->sa_handler == SIG_DFL && is_watched();
    int result = original()->sigaction(number, is_ours ? &termination : wanted, before);
    if (result == 0 && before && before->sa_handler == terminate) {
        *before = (struct sigaction){.sa_handler = SIG_DFL};
    }
    return result;
}

sighandler_t ends_signal(int number, sighandler_t handler) {
    bool is_ours = number == SIGTERM && handler == SIG_DFL && is_watched();
    sighandler_t before = original()->signal(number, is_ours ? terminate : handler);
    return before == terminate ? SIG_DFL : before;
}

void ends_exit(int status) {
    if (is_watched()) {
        hooks.before_exit();
        die_if_terminated();
    }
    original()->exit(status);
}

void ends_iso_exit(int status) {
    ends_exit(status);
}

static bool begin_exec(void) {
    bool is_hooked = is_watched();
    if (is_hooked) {
        hooks.before_exec();
        die_if_terminated();
    }
    return is_hooked;
}

static int fail_exec(bool is_hooked, int result) {
    if (is_hooked) {
        hooks.after_failed_exec();
    }
    return result;
}

int ends_execve(const char *path, char *const *words, char *const *variables) {
    bool is_hooked = begin_exec();
    return fail_exec(is_hooked, original()->execve(path, words, variables));
}

int ends_execvpe(const char *name, char *const *words, char *const *variables) {
    bool is_hooked = begin_exec();
    return fail_exec(is_hooked, original()->execvpe(name, words, variables));
}

int ends_fexecve(int file, char *const *words, char *const *variables) {
    bool is_hooked = begin_exec();
    return fail_exec(is_hooked, original()->fexecve(file, words, variables));
}

// The C library has it only from version 2.34.
int ends_execveat(int folder, const char *path, char *const *words, char *const *variables,
                  int flags) {
    bool is_hooked = begin_exec();
    return fail_exec(is_hooked, (int)syscall(SYS_execveat, folder, path, words, variables, flags));
}

// The C library's own forms of these would go past our execve.
int ends_execv(const char *path, char *const *words) {
    return ends_execve(path, words, environ);
}

int ends_execvp(const char *name, char *const *words) {
    return ends_execvpe(name, words, environ);
}

static int exec_list(__typeof__(ends_execve) *exec, const char *path, char *first, va_list rest,
                     bool has_variables) {
    va_list again;
    va_copy(again, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(again, char *)) {
        count++;
    }
    va_end(again);
    char **words = (char **)alloca(count * sizeof *words); // malloc is not safe here.
    words[0] = first;
    for (size_t i = 1; i < count; i++) {
        words[i] = va_arg(rest, char *);
    }
    return exec(path, words, has_variables ? va_arg(rest, char **) : environ);
}

int ends_execl(const char *path, char *first, ...) {
    va_list rest;
    va_start(rest, first);
    int result = exec_list(ends_execve, path, first, rest, false);
    va_end(rest);
    return result;
}

int ends_execlp(const char *name, char *first, ...) {
    va_list rest;
    va_start(rest, first);
    int result = exec_list(ends_execvpe, name, first, rest, false);
    va_end(rest);
    return result;
}

int ends_execle(const char *path, char *first, ...) {
    va_list rest;
    va_start(rest, first);
    int result = exec_list(ends_execve, path, first, rest, true);
    va_end(rest);
    return result;
}
