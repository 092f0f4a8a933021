// run, sweep, timeline, and advise without --from.
#include "base/format.h"
#include "cli/invocation.h"
#include "cli/journal.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "compiler/toolchain.h"
#include "measure/measure.h"
#include "results/metrics.h"

#include <stdlib.h>

typedef struct {
    ProgressLine progress;
    Journal journal;
} Watcher;

static void on_progress(void *context, const Progress *progress) {
    progress_show(&((Watcher *)context)->progress, progress);
}

static void on_case(void *context, const Record *record) {
    journal_add(&((Watcher *)context)->journal, record);
}

// Under a launcher, each rank takes the GPU of its place on the host.
static bool choose_devices(Invocation *call) {
    Outputs *outputs = &call->outputs;
    const Options *options = &call->options;
    size_t count = 1;
    outputs->devices = options->devices;
    bool by_rank = !options->all_devices && options->devices.count == 0;
    if (options->all_devices && !gpu_count(&count, &call->error)) {
        return false;
    }
    if (options->all_devices && count > MAX_LIST) {
        return FAIL(&call->error, ERROR_USAGE,
                    "--device all: this machine has %zu GPUs; the limit is %d", count, MAX_LIST);
    }
    for (size_t i = 0; options->all_devices && i < count; i++) {
        outputs->devices.values[outputs->devices.count++] = i;
    }
    // Without a GPU, measuring says so, or does without.
    bool counted =
        (outputs->devices.count > 1 || (by_rank && outputs->launcher.max_on_a_host > 1)) &&
        gpu_count(&count, &(Error){0});
    for (size_t i = 0; counted && i < options->devices.count; i++) {
        if (options->devices.values[i] >= count) {
            return FAIL(&call->error, ERROR_USAGE,
                        "there is no device %zu: this machine has %s, numbered from 0",
                        options->devices.values[i], format_count(count, "GPU").text);
        }
    }
    if (by_rank) {
        outputs->devices = list_of_one(counted ? outputs->launcher.local_rank % count : 0);
    }
    return outputs_check_ranks(
        outputs, by_rank && counted && count >= outputs->launcher.max_on_a_host, &call->error);
}

// A file that is not there yet is a sweep that has not begun.
static bool load_earlier(Invocation *call, Records *earlier) {
    const Destination *file = &call->outputs.files[JSON_FORM];
    if (call->outputs.devices.count > 1 || call->options.together) {
        return FAIL(&call->error, ERROR_USAGE, "--resume goes on with one GPU at a time");
    }
    if (file->delivery != BY_REPLACING) {
        return FAIL(&call->error, ERROR_USAGE, "--resume needs --json with the file to go on from");
    }
    // What is resumed loses nothing by being replaced.
    call->outputs.unfinished = true;
    call->outputs.had_old[JSON_FORM][0] = is_outdated(file->path);
    if (!outputs_aim(&call->outputs, JSON_FORM, call->outputs.devices.values[0], &call->error) ||
        !journal_load(file->target, earlier, &call->error)) {
        return false;
    }
    call->options.request.earlier = earlier->items;
    return earlier->count <= 1 ||
           FAIL(&call->error, ERROR_USAGE, "--resume: %.400s holds several records", file->path);
}

static bool prepare(Invocation *call, Records *earlier) {
    Options *options = &call->options;
    options->request.rank =
        call->outputs.launcher.ranks ? (double)call->outputs.launcher.rank : options->request.rank;
    if (!request_fit_sizes(&options->request, &call->error) || !choose_devices(call) ||
        !outputs_check(&call->outputs, &call->error) ||
        (options->resume && !load_earlier(call, earlier)) ||
        (options->kernel && !nvrtc_suits_the_driver(&call->error))) {
        return false;
    }
    for (size_t i = 0; i < call->outputs.devices.count; i++) {
        if (!records_add(&call->records)) {
            return FAIL_NO_MEMORY(&call->error);
        }
    }
    return true;
}

static bool has_required(const Options *options, const Record *record, Error *error) {
    for (size_t id = 0; id < STRATEGY_COUNT; id++) {
        const char *name = strategy_list[id].name;
        for (size_t c = 0; options->required[id] && c < max_size(1, record->case_count); c++) {
            const Result *result = record->case_count ? case_result(&record->cases[c], name) : NULL;
            const char *reason = result ? result->reason : "it was left out";
            if (result && options->together && !reason) {
                reason = result->together_reason;
            }
            if (reason) {
                Error cause = *error;
                *error = (Error){0};
                return FAIL(error, ERROR_FAILED, "--require: %s did not run: %s", name,
                            record->case_count ? reason : cause.text);
            }
        }
    }
    return true;
}

static bool ran_together(const Record *record, Error *error) {
    const char *reason = NULL;
    for (size_t c = 0; c < record->case_count; c++) {
        for (const Result *result = record->cases[c].results;
             result < record->cases[c].results + record->cases[c].result_count; result++) {
            if (result->together_s > 0) {
                return true;
            }
            reason = reason ? reason : result->together_reason;
        }
    }
    return !reason ||
           FAIL(error, ERROR_UNAVAILABLE, "nothing could run on all the GPUs together: %s", reason);
}

static int status_of(const Options *options, const Record *record, Error *error) {
    int status = (int)measure_outcome(record, error);
    if (status == MEMSTRAT_EXIT_OK && !ran_together(record, error)) {
        status = MEMSTRAT_EXIT_NO_GPU;
    }
    bool excused = status == MEMSTRAT_EXIT_USAGE || status == MEMSTRAT_EXIT_FAILED;
    return excused || has_required(options, record, error) ? status : MEMSTRAT_EXIT_FAILED;
}

// Among several GPUs, one that could not be used is a failure. Each is complained of in turn.
static int overall_status(Invocation *call, Error *errors) {
    size_t count = call->records.count;
    int overall = MEMSTRAT_EXIT_OK;
    for (size_t i = 0; i < count; i++) {
        int status = status_of(&call->options, &call->records.items[i], &errors[i]);
        if (count == 1 || status == MEMSTRAT_EXIT_USAGE) {
            call->error = errors[i];
            return status;
        }
        if (status != MEMSTRAT_EXIT_OK) {
            complain(call->outputs.program, "GPU %zu: %s", call->outputs.devices.values[i],
                     errors[i].text);
        }
        overall = i == 0 || status == overall ? status : MEMSTRAT_EXIT_FAILED;
    }
    return overall;
}

static int conclude(Invocation *call, Error *errors, int signal_number) {
    size_t cases = 0;
    size_t begun = 0;
    bool stopped = false;
    for (Record *record = call->records.items; record < call->records.items + call->records.count;
         record++) {
        if (call->options.command == ADVISE && record->case_count > 0) {
            call->options.names_pipeline = false;
            record->situation = situation_for(&call->options, record->cases[0].workload);
        }
        size_t ranks = call->outputs.launcher.ranks;
        record->host.ranks = ranks == UNKNOWN_RANKS ? 0 : ranks;
        cases += record->case_count;
        record->partial |= record->case_count == 0;
        begun += record->format != 0;
        stopped |= errors[record - call->records.items].kind == ERROR_STOPPED;
    }
    if (cases > 0) {
        outputs_deliver_measured(&call->outputs, call->records.items, begun);
    }
    if (!stopped) {
        return overall_status(call, errors);
    }
    complain(call->outputs.program, "interrupted; %s",
             cases > 0 ? "the finished cases are kept, marked as partial"
                       : "no case had finished, so nothing was written");
    return 128 + signal_number;
}

int measure_command(Invocation *call) {
    Records earlier = {0};
    Error *errors = prepare(call, &earlier) ? calloc(call->records.count, sizeof *errors) : NULL;
    if (!errors) {
        error_set(&call->error, call->error.kind ? call->error.kind : ERROR_FAILED,
                  "out of host memory");
        records_free(&earlier);
        return status_for(&call->error);
    }
    Request request = call->options.request;
    SavedSignals saved;
    Watcher watcher = {progress_begin(), journal_begin(&call->outputs)};
    request.stop = catch_stop_signals(&saved);
    request.on_progress = on_progress;
    request.on_case = call->options.command == SWEEP ? on_case : NULL;
    request.context = &watcher;
    measure_devices(&request, &call->outputs.devices, call->options.together, call->records.items,
                    errors);
    progress_end(&watcher.progress);
    journal_end(&watcher.journal);
    int status = conclude(call, errors, *request.stop);
    release_stop_signals(&saved);
    records_free(&call->records); // They point into the earlier ones.
    records_free(&earlier);
    free(errors);
    return status;
}
