#include "profile/addr2line.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static bool run(const char *path, int input, int output) {
    const char *const arguments[] = {"addr2line", "-a", "-f", "-i", "-C", "-e", path, NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    pid_t child = 0;
    bool started =
        !posix_spawn_file_actions_adddup2(&files, input, 0) &&
        !posix_spawn_file_actions_adddup2(&files, output, 1) &&
        !posix_spawn_file_actions_addopen(&files, 2, "/dev/null", O_WRONLY, 0) &&
        !posix_spawnp(&child, arguments[0], &files, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    while (started && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return started;
}

// Files in memory, unlike pipes, never fill up.
void addr2line_ask(const char *path, const Text *addresses, Text *answer) {
    int input = memfd_create("addresses", MFD_CLOEXEC);
    int output = memfd_create("lines", MFD_CLOEXEC);
    if (input >= 0 && output >= 0 &&
        pwrite(input, text_string(addresses), addresses->length, 0) == (ssize_t)addresses->length &&
        run(path, input, output) && lseek(output, 0, SEEK_SET) == 0) {
        (void)read_all(output, GIB, answer);
    }
    if (input >= 0) {
        close(input);
    }
    if (output >= 0) {
        close(output);
    }
}
