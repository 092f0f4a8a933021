// A program to profile, which uploads 40 times and ends, or runs short of something, as its
// argument says.
#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS = 5, NOBODY = 65534, SHORTAGE_US = 300000 };

static const char *what;

static bool is(const char *name) {
    return strcmp(what, name) == 0;
}

static void upload(size_t count) {
    static char input[64];
    for (size_t i = 0; i < count; i++) {
        driver_upload(GIB, input, sizeof input);
    }
}

static void leave(int number) {
    _exit(number == SIGTERM ? STATUS : 1);
}

// As a worker of PyTorch's DataLoader does.
static void raise_again(int number) {
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
}

static void *terminate_and_leave(void *nothing) {
    kill(getpid(), SIGTERM);
    usleep(10000);
    exit(1);
    return nothing;
}

static void end_by_signal(void) {
    struct sigaction now;
    sigaction(SIGTERM, NULL, &now);
    if (now.sa_handler != SIG_DFL || signal(SIGTERM, SIG_IGN) != SIG_DFL) {
        exit(1);
    }
    raise(SIGTERM);
    signal(SIGTERM, is("term-handled") ? leave : is("term-again") ? raise_again : SIG_DFL);
    pthread_t thread;
    if (is("term-racing")) {
        driver_allocate_managed(MIB); // It makes the last flush slow.
        pthread_create(&thread, NULL, terminate_and_leave, NULL);
        pthread_join(thread, NULL);
    }
    raise(SIGTERM);
}

int cuptiActivityRegisterCallbacks(AbiProvideBuffer, AbiReturnBuffer); // NOLINT(readability-*)

// NOLINTNEXTLINE(readability-non-const-parameter): CUPTI's type.
static void terminate_for_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    (void)buffer, (void)size, (void)most_records;
    kill(getpid(), SIGTERM);
    pause();
}

// The signal comes while CUPTI holds the lock that a flush needs.
static void get_stuck(void) {
    cuptiActivityRegisterCallbacks(terminate_for_buffer, NULL);
    upload(1000);
}

static void end_by_exec(void) {
    char *words[] = {"sh", "-c", "exit $STATUS", NULL};
    char *variables[] = {"STATUS=5", NULL};
    setenv("STATUS", "6", 1);
    if (is("execl")) {
        execl("/bin/sh", words[0], words[1], words[2], NULL);
    } else if (is("execlp")) {
        execlp("sh", words[0], words[1], words[2], NULL);
    } else if (is("execle")) {
        execle("/bin/sh", words[0], words[1], words[2], NULL, variables);
    } else if (is("execv")) {
        execv("/bin/sh", words);
    } else if (is("execvp")) {
        execvp("sh", words);
    } else if (is("execve")) {
        execve("/bin/sh", words, variables);
    } else if (is("execvpe")) {
        execvpe("sh", words, variables);
    } else if (is("exec-file")) {
        fexecve(open("/bin/sh", O_RDONLY), words, variables);
    }
}

// None of their ends is the end of our trace.
static bool end_children(void) {
    int status = 0;
    pid_t child = vfork(); // NOLINT(*vfork*)
    if (child == 0) {
        _exit(STATUS);
    }
    bool ok = waitpid(child, &status, 0) == child && WEXITSTATUS(status) == STATUS;
    if (fork() == 0) {
        raise(SIGTERM);
        _exit(1);
    }
    return ok && wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM;
}

static void run_short(__rlimit_resource_t resource, size_t uploads) {
    struct rlimit before;
    getrlimit(resource, &before);
    setrlimit(resource, &(struct rlimit){resource == RLIMIT_FSIZE ? KIB : 0, before.rlim_max});
    upload(uploads);
    usleep(SHORTAGE_US);
    if (!is("files-for-good")) {
        setrlimit(resource, &before);
    }
}

static bool interrupt_work(void) {
    if (is("children")) {
        return end_children();
    }
    if (strncmp(what, "missing", strlen("missing")) == 0) {
        return execlp("no-such-program", "", NULL) == -1 && errno == ENOENT;
    }
    if (is("files") || is("files-for-good") || is("size")) {
        run_short(is("size") ? RLIMIT_FSIZE : RLIMIT_NOFILE, 20000);
    } else if (is("flood")) {
        run_short(RLIMIT_NOFILE, 600000);
    }
    return !is("user") || setuid(NOBODY) == 0;
}

int main(int argc, char **argv) {
    what = argc > 1 ? argv[1] : "";
    driver_start();
    upload(20);
    if (!interrupt_work()) {
        return 1;
    }
    upload(20);
    if (is("_exit")) {
        _exit(STATUS);
    } else if (is("_Exit")) {
        _Exit(STATUS);
    } else if (is("quick_exit")) {
        quick_exit(STATUS);
    } else if (is("default-term")) {
        raise(SIGTERM);
    } else if (is("missing-then-crash")) {
        usleep(SHORTAGE_US);
        raise(SIGKILL);
    } else if (is("stuck")) {
        get_stuck();
    } else if (strncmp(what, "term", strlen("term")) == 0) {
        end_by_signal();
    }
    end_by_exec();
    return 0;
}
