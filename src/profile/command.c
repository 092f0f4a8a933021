// profile: runs a program with the watcher in it, and reports on the traces that this leaves.
#include "base/clock.h"
#include "base/format.h"
#include "base/loader.h"
#include "cli/child.h"
#include "cli/invocation.h"
#include "cli/preload.h"
#include "cli/saved.h"
#include "platform/device.h"
#include "profile/digest.h"
#include "profile/fixes.h"
#include "profile/routes.h"
#include "profile/write_failures.h"
#include "results/command_line.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WATCHER_NAME "libmemstrat-watch.so"
#define ENDS_NAME "libmemstrat-ends.so"

static bool is_alone(Error *error) {
    const char *other = getenv(INJECTION_VARIABLE);
    return !other || !other[0] ||
           FAIL(error, ERROR_USAGE,
                "another profiler has set " INJECTION_VARIABLE
                " to %.400s, and CUDA takes only one; run without it",
                other);
}

// The path is absolute, as the program may change its folder.
static bool make_folder(Text *folder, Error *error) {
    const char *parent = temporary_folder();
    char absolute[PATH_MAX];
    if (realpath(parent, absolute)) {
        text_add(folder, "%s/memstrat-XXXXXX", absolute);
    }
    return (folder->data && !folder->failed && mkdtemp(folder->data)) ||
           FAIL(error, ERROR_FAILED,
                "cannot keep traces in %.400s: %s; set TMPDIR to another folder", parent,
                strerror(errno));
}

static void remove_folder(const char *path) {
    DIR *folder = opendir(path);
    if (folder) {
        for (const struct dirent *file = readdir(folder); file; file = readdir(folder)) {
            unlinkat(dirfd(folder), file->d_name, 0);
        }
        closedir(folder);
    }
    rmdir(path);
}

// Without it, a trace that was not written goes unexplained. It is gone once nobody is attached.
static WriteFailures *share_failures(const char *folder, Label *setting) {
    int segment = shmget(IPC_PRIVATE, sizeof(WriteFailures), DEFFILEMODE);
    WriteFailures *failures = attach_write_failures(segment);
    shmctl(segment, IPC_RMID, NULL);
    if (failures) {
        failures->key = write_failures_key(folder);
    }
    *setting = label_of(WRITE_FAILURES_VARIABLE "=%d", segment);
    return failures;
}

static const char *fix_for(int cause) {
    switch (cause) {
    case EACCES:
    case EPERM:
        return "it ran as another user, so run memstrat as that user";
    case EMFILE:
    case ENFILE:
        return "raise ulimit -n";
    case EFBIG:
        return "raise ulimit -f";
    case ENOSPC:
    case EDQUOT:
        return "set TMPDIR to a folder with free space and free inodes";
    default:
        return "set TMPDIR to another folder";
    }
}

static void explain_failures(const WriteFailures *failures, Record *record) {
    if (failures && failures->processes > 0) {
        int cause = failures->cause;
        Label sentence = label_of("a process could not write its trace (%s); %s", strerror(cause),
                                  fix_for(cause));
        record->profile.refusal = arena_string(&record->memory, sentence.text);
        record->partial = true;
    }
}

// `status` is left alone unless the program was tried.
static bool watch(Invocation *call, const char *watcher, Record *record, unsigned char gpu[16],
                  int *status) {
    SavedSignals saved;
    catch_child_signals(&saved); // Until the folder is gone.
    Text folder = {0};
    Text injection = {0};
    Text traces = {0};
    Text cupti = {0};
    Preload ends; // Last, as boost's library and a sanitizer's must be first.
    bool ok = preload_make(&ends, ENDS_NAME, "profile", PRELOAD_LAST, &call->error) &&
              make_folder(&folder, &call->error);
    if (ok) {
        text_add(&injection, INJECTION_VARIABLE "=%s", watcher);
        text_add(&traces, TRACE_FOLDER_VARIABLE "=%s", folder.data);
        char absolute[PATH_MAX]; // The program may change its folder.
        const char *chosen = getenv("MEMSTRAT_CUPTI");
        if (chosen && strchr(chosen, '/') && realpath(chosen, absolute)) {
            text_add(&cupti, "MEMSTRAT_CUPTI=%s", absolute);
        }
        Label shared;
        WriteFailures *failures = share_failures(folder.data, &shared);
        Child child = {call->options.inputs,
                       (const char *const[]){injection.data, traces.data, shared.text,
                                             ends.with.data, ends.sanitizer.data, cupti.data, NULL},
                       &call->write_signals, &saved};
        uint64_t start = (uint64_t)clock_now();
        ok = ((!injection.failed && !traces.failed) || FAIL_NO_MEMORY(&call->error)) &&
             child_run(&child, status, &call->error) &&
             digest_traces(folder.data, start, (uint64_t)clock_now(), record, gpu, &call->error);
        explain_failures(failures, record);
        shmdt(failures);
        remove_folder(folder.data);
    }
    release_child_signals(&saved);
    preload_free(&ends);
    text_free(&folder);
    text_free(&injection);
    text_free(&traces);
    text_free(&cupti);
    return ok;
}

// A saving is a traced time less a measured one, so both must be real, or both simulated.
static void add_fixes(Record *record, const unsigned char gpu[16]) {
    bool mixed = record->profile.site_count > 0 && record->simulated != gpu_is_simulated;
    profile_add_fixes(record, gpu);
    if (mixed) {
        record->profile.routes = routes_unmeasured();
        record->profile.routes.error = "only one of the program and memstrat ran on the simulator";
        fixes_choose(&record->profile);
    }
}

// A boosted program is still that program, and its sites show what was staged.
static const char *const *without_boost(const char *const *words) {
    if (!matches_pattern(words[0], "?(*/)memstrat?(-sim)") || !same_text(words[1], "boost")) {
        return words;
    }
    const char *const *rest = words + 2;
    rest += same_text(*rest, "--quiet");
    rest += same_text(*rest, "--");
    return *rest && **rest != '-' ? rest : words;
}

int profile_command(Invocation *call) {
    char watcher[PATH_MAX];
    if (!is_alone(&call->error) || !check_program_outputs(call, PROFILE_FILE) ||
        !find_own_file(WATCHER_NAME, "profile", watcher, &call->error)) {
        return status_for(&call->error);
    }
    Record *record = records_add(&call->records);
    if (!record) {
        error_set(&call->error, ERROR_FAILED, "out of host memory");
        return MEMSTRAT_EXIT_FAILED;
    }
    int status = MEMSTRAT_EXIT_OK;
    unsigned char gpu[16] = {0};
    bool ok = watch(call, watcher, record, gpu, &status);
    if (ok) {
        record_set_command(record, without_boost(call->options.inputs), &record->profile.command,
                           &record->profile.command_hash);
        ok = !record->memory.failed || FAIL_NO_MEMORY(&call->error);
    }
    if (ok) {
        record->profile.exit_status = (size_t)status;
        add_fixes(record, gpu);
        outputs_deliver(&call->outputs, record, 1);
    }
    return ok || status != MEMSTRAT_EXIT_OK ? status : MEMSTRAT_EXIT_FAILED;
}
