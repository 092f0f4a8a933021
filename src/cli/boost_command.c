// boost: runs a program with its large pageable copies staged, or both ways to compare them.
#include "base/clock.h"
#include "base/format.h"
#include "cli/boosted.h"
#include "cli/invocation.h"
#include "cli/saved.h"
#include "cli/terminal.h"
#include "platform/device.h"
#include "results/command_line.h"
#include "results/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_RUNS = 5 };

static int run_once(Invocation *call, const Booster *booster, Child child) {
    int status = MEMSTRAT_EXIT_FAILED;
    if (booster_run(booster, true, child, &status, &call->error) && !call->options.quiet) {
        Text line = {0};
        booster_say_tally(booster, &line);
        complain(call->outputs.program, "boost %s", text_string(&line));
        text_free(&line);
    }
    return status;
}

typedef struct {
    const Booster *booster;
    Child child;
    off_t input_start; // Negative unless standard input is a file, which can be read again.
    uint64_t *outputs; // The hash of each different one.
    size_t output_count;
    int status; // To exit with, if a run cannot be made.
    Error *error;
} Trial;

// A file, as a pipe would time our reading too. It has no name, so nothing is left behind.
static int open_output(void) {
    Text path = {0};
    text_add(&path, "%s/memstrat-XXXXXX", temporary_folder());
    int file = path.failed ? -1 : mkostemp(path.data, O_CLOEXEC);
    if (file >= 0) {
        unlink(path.data);
    }
    text_free(&path);
    return file;
}

static bool number_output(Trial *trial, int file, size_t *number) {
    char block[64 * KIB];
    uint64_t hash = 1;
    ssize_t length = 0;
    for (off_t at = 0; (length = pread(file, block, sizeof block, at)) > 0; at += length) {
        hash = hash_add(hash, block, (size_t)length);
    }
    trial->outputs[trial->output_count] = hash;
    for (*number = 0; trial->outputs[*number] != hash;) {
        ++*number;
    }
    trial->output_count += *number == trial->output_count;
    return length == 0 || FAIL(trial->error, ERROR_FAILED, "cannot read the program's output: %s",
                               strerror(errno));
}

static bool is_stopped(Trial *trial) {
    int number = child_stop_signal(trial->child.child_signals);
    if (number) {
        trial->status = 128 + number;
        error_set(trial->error, ERROR_FAILED, "the comparison was stopped, and nothing is saved");
    }
    return number != 0;
}

// `run` is NULL for one that only warms the caches.
static bool run_timed(Trial *trial, bool boosted, ProgramRun *run) {
    if (is_stopped(trial)) {
        return false;
    }
    bool rereads =
        trial->input_start >= 0 && lseek(STDIN_FILENO, trial->input_start, SEEK_SET) >= 0;
    int files[2] = {rereads ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                            : open("/dev/null", O_RDONLY | O_CLOEXEC),
                    open_output()};
    bool ok = (files[0] >= 0 && files[1] >= 0) ||
              FAIL(trial->error, ERROR_FAILED,
                   "cannot keep the program's output in %.400s: %s; set TMPDIR to another folder",
                   temporary_folder(), strerror(errno));
    Child child = trial->child;
    child.input_and_output = files;
    int status = MEMSTRAT_EXIT_FAILED;
    int64_t start = clock_now();
    if (ok && !booster_run(trial->booster, boosted, child, &status, trial->error)) {
        trial->status = status;
        ok = false;
    }
    if (ok && run) {
        *run = (ProgramRun){seconds_since(start), (size_t)status};
        ok = number_output(trial, files[1], &run->output);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i] >= 0) {
            close(files[i]);
        }
    }
    return ok && !is_stopped(trial);
}

static bool run_in_turns(Trial *trial, size_t warmup, BoostRuns *runs) {
    bool ok = true;
    for (size_t i = 0; ok && i < warmup; i++) {
        ok = run_timed(trial, false, NULL);
    }
    for (size_t i = 0; ok && i < runs->plain.count; i++) {
        ok = run_timed(trial, false, &runs->plain.runs[i]) &&
             run_timed(trial, true, &runs->boosted.runs[i]);
    }
    return ok;
}

static void describe_trial(Record *record, const Trial *trial) {
    const BoostTally *tally = trial->booster->tally;
    Text words = {0};
    booster_say_tally(trial->booster, &words);
    record->format = RECORD_FORMAT;
    record->simulated = gpu_is_simulated;
    record->version = MEMSTRAT_VERSION;
    record->created = arena_string(&record->memory, format_now().text);
    record->boost.staging = arena_string(&record->memory, text_string(&words));
    record->boost.staged_copies = tally->copies[BOOST_STAGED];
    record->boost.staged_bytes = tally->bytes[BOOST_STAGED];
    record->memory.failed |= words.failed;
    text_free(&words);
}

// From a record that says nothing, so that what was not measured is marked as the reader marks it.
static Record *add_blank_record(Invocation *call) {
    static const char blank[] = "{\"format\": 1, \"cases\": []}";
    return records_from_json(blank, strlen(blank), &call->records, &call->error)
               ? call->records.items
               : NULL;
}

static int compare_both_ways(Invocation *call, const Booster *booster, Child child) {
    const Sampling *sampling = &call->options.request.sampling;
    size_t count = sampling->repeats ? sampling->repeats : DEFAULT_RUNS;
    if (!booster->tally) {
        error_set(&call->error, ERROR_FAILED,
                  "cannot keep files in %.400s: %s; set TMPDIR to another folder",
                  temporary_folder(), strerror(booster->tally_failure));
        return MEMSTRAT_EXIT_FAILED;
    }
    Record *record = check_program_outputs(call, BOOST_FILE) ? add_blank_record(call) : NULL;
    if (!record) {
        return status_for(&call->error);
    }
    struct stat input;
    bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    Trial trial = {.booster = booster,
                   .child = child,
                   .input_start = is_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1,
                   .outputs = arena_allocate(&record->memory, 2 * count, sizeof(uint64_t)),
                   .status = MEMSTRAT_EXIT_FAILED,
                   .error = &call->error};
    BoostRuns *runs = &record->boost;
    runs->plain = (ProgramRuns){arena_allocate(&record->memory, count, sizeof(ProgramRun)), count};
    runs->boosted =
        (ProgramRuns){arena_allocate(&record->memory, count, sizeof(ProgramRun)), count};
    record->warmup = sampling->warmup;
    record_set_command(record, child.words, &runs->command, &runs->command_hash);
    complain(call->outputs.program,
             "the program will be run %zu times: %zu to warm up, then %zu each way in turns. Each "
             "run gets %s, and its output is compared but not shown",
             sampling->warmup + 2 * count, sampling->warmup, count,
             is_file ? "the same input" : "no input (give it a file with <)");
    bool ok = !record->memory.failed && run_in_turns(&trial, sampling->warmup, runs);
    describe_trial(record, &trial);
    if (record->memory.failed) {
        ok = FAIL_NO_MEMORY(&call->error);
    }
    if (!ok) {
        return trial.status;
    }
    outputs_deliver(&call->outputs, record, 1);
    BoostGain gain = boost_gain(runs);
    return boost_disagrees(&gain) ? MEMSTRAT_EXIT_FAILED : (int)runs->plain.runs->exit_status;
}

int boost_command(Invocation *call) {
    const Options *options = &call->options;
    SavedSignals saved;
    catch_child_signals(&saved); // Until the tally's file is gone.
    Child child = {
        .words = options->inputs, .write_signals = &call->write_signals, .child_signals = &saved};
    Booster booster;
    int status = booster_open(&booster, !options->quiet, &call->error)
                     ? (options->compare ? compare_both_ways : run_once)(call, &booster, child)
                     : status_for(&call->error);
    booster_close(&booster);
    release_child_signals(&saved);
    return status;
}
