#include "base/tool.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { POLL_NS = 2000000 };

static size_t count_words(const char *const *words) {
    size_t count = 0;
    while (words && words[count]) {
        count++;
    }
    return count;
}

static bool is_replaced(const char *variable, const char *const *settings) {
    while (*settings && strncmp(variable, *settings, strcspn(*settings, "=") + 1) != 0) {
        settings++;
    }
    return *settings != NULL;
}

const char **environment_with(const char *const *settings) {
    size_t count = count_words(settings);
    const char **all = calloc(count + count_words((const char *const *)environ) + 1, sizeof *all);
    if (all) {
        memcpy(all, settings, count * sizeof *all);
        for (char **variable = environ; variable && *variable; variable++) {
            if (!is_replaced(*variable, settings)) {
                all[count++] = *variable;
            }
        }
    }
    return all;
}

// The child has the usual signals whatever the program blocks or ignores.
static int start(const Tool *tool, int input, int output, pid_t *child) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t usual;
    sigemptyset(&none);
    sigemptyset(&usual);
    sigaddset(&usual, SIGCHLD);
    sigaddset(&usual, SIGPIPE);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &usual);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (tool->has_own_group ? POSIX_SPAWN_SETPGROUP : 0));
    bool ready = !posix_spawn_file_actions_adddup2(&files, input, 0) &&
                 !posix_spawn_file_actions_adddup2(&files, output, 1) &&
                 !(tool->keeps_errors
                       ? posix_spawn_file_actions_adddup2(&files, 1, 2)
                       : posix_spawn_file_actions_addopen(&files, 2, "/dev/null", O_WRONLY, 0));
    int result = ready
                     ? posix_spawnp(child, tool->arguments[0], &files, &attributes,
                                    (char *const *)tool->arguments,
                                    tool->environment ? (char *const *)tool->environment : environ)
                     : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return result;
}

// False if it was stopped.
static bool wait_for(const Tool *tool, pid_t child, int *status) {
    bool stops = false;
    while (TEMP_FAILURE_RETRY(waitpid(child, status, tool->should_stop ? WNOHANG : 0)) == 0) {
        stops = stops || (tool->should_stop && tool->should_stop());
        if (stops) {
            kill(child, SIGTERM);
        }
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    return !stops;
}

static int run(const Tool *tool, int input, int output, Text *printed, int *status) {
    const Text *given = tool->input ? tool->input : &(Text){0};
    if (pwrite(input, text_string(given), given->length, 0) != (ssize_t)given->length) {
        return ENOMEM;
    }
    pid_t child = 0;
    int result = start(tool, input, output, &child);
    if (result != 0) {
        return result;
    }
    if (!wait_for(tool, child, status)) {
        return ECANCELED;
    }
    if (lseek(output, 0, SEEK_SET) != 0 || !read_all(output, tool->limit, printed)) {
        return errno;
    }
    return printed->failed ? ENOMEM : 0;
}

// Files in memory, unlike pipes, never fill up.
int tool_run(const Tool *tool, Text *output, int *status) {
    *status = 0;
    int in = memfd_create("input", MFD_CLOEXEC);
    if (in < 0) {
        return errno;
    }
    int out = memfd_create("output", MFD_CLOEXEC);
    int result = out < 0 ? errno : run(tool, in, out, output, status);
    if (out >= 0) {
        close(out);
    }
    close(in);
    return result;
}
