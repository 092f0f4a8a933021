// Use is sampled, since a resource limit holds for only one process, and one on address space
// breaks AddressSanitizer and makes the compilers fail in ways that look like mistakes.
#include "compiler/child/supervisor.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/format.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SAMPLE_NS = 50000000, CLOCK_TIME_FACTOR = 5, OPEN_FOLDERS = 16 };
// Fields of /proc/PID/stat, as proc(5) numbers them.
enum { STAT_STATE = 3, STAT_UTIME = 14, STAT_CSTIME = 17, STAT_RSS = 24 };

static double bytes_in_files; // nftw passes no context.

static int count_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)path, (void)place;
    bytes_in_files += kind == FTW_F ? (double)status->st_size : 0;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

// Its times include those of the children that it has waited for.
static void add_process(pid_t process, Limits *used) {
    Text line = {0};
    read_file(label_of("/proc/%d/stat", process).text, KIB, &line);
    const char *at = strrchr(text_string(&line), ')');
    for (int field = STAT_STATE; at && field <= STAT_RSS && (at = strchr(at + 1, ' ')); field++) {
        if (field >= STAT_UTIME && field <= STAT_CSTIME) {
            used->seconds += strtod(at, NULL) / (double)sysconf(_SC_CLK_TCK);
        } else if (field == STAT_RSS) {
            used->bytes += strtod(at, NULL) * (double)sysconf(_SC_PAGESIZE);
        }
    }
    text_free(&line);
}

static Limits measure_use(pid_t group, const char *folder) {
    bytes_in_files = 0;
    nftw(folder, count_entry, OPEN_FOLDERS, FTW_PHYS);
    Limits used = {.bytes = bytes_in_files};
    DIR *processes = opendir("/proc");
    if (processes) {
        for (const struct dirent *entry = readdir(processes); entry; entry = readdir(processes)) {
            pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
            if (process > 0 && getpgid(process) == group) {
                add_process(process, &used);
            }
        }
        closedir(processes);
    }
    return used;
}

// The worker is left a zombie, so that no other group can get its number.
static WorkOutcome watch(pid_t worker, const char *folder, Limits limits) {
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGCHLD);
    sigaddset(&news, SIGTERM);
    int64_t start = clock_now();
    while (sigtimedwait(&news, NULL, &(struct timespec){.tv_nsec = SAMPLE_NS}) != SIGTERM) {
        siginfo_t end = {0};
        if (waitid(P_PID, (id_t)worker, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid) {
            return end.si_code == CLD_EXITED && end.si_status == 0 ? FINISHED : CRASHED;
        }
        Limits used = measure_use(worker, folder);
        if (used.bytes > limits.bytes) {
            return OUT_OF_MEMORY;
        }
        if (used.seconds > limits.seconds ||
            seconds_since(start) > CLOCK_TIME_FACTOR * limits.seconds) {
            return OUT_OF_TIME;
        }
    }
    return STOPPED;
}

// nvcc does not quote every path.
static bool make_folder(char folder[PATH_MAX], Error *error) {
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        if (parents[i] && parents[i][0] && !strpbrk(parents[i], " \t\n,\"'`$\\;&|<>()*?[{#") &&
            snprintf(folder, PATH_MAX, "%s/memstrat-XXXXXX", parents[i]) < PATH_MAX &&
            mkdtemp(folder)) {
            return true;
        }
    }
    return FAIL(error, ERROR_UNAVAILABLE,
                "compiling needs a temporary folder (%s); set TMPDIR to a writable place",
                strerror(errno));
}

bool supervise(Work *work, const void *context, Limits limits, pid_t caller, WorkOutcome *outcome,
               Error *error) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1); // So that nvcc's children can be waited for.
    char folder[PATH_MAX];
    if (!(getppid() == caller || FAIL(error, ERROR_STOPPED, "the caller has ended")) ||
        !make_folder(folder, error)) {
        return false;
    }
    pid_t worker = fork();
    if (worker == 0) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &before, NULL);
        _exit(!work(context, folder));
    }
    bool ok =
        worker > 0 || FAIL(error, ERROR_FAILED, "the compiler did not start: %s", strerror(errno));
    if (ok) {
        setpgid(worker, worker);
        *outcome = watch(worker, folder, limits);
        kill(-worker, SIGKILL);
        while (waitpid(-worker, NULL, 0) > 0) {
        }
    }
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return ok;
}
