#include "cli/saved.h"

#include "results/metrics.h"

bool open_files(Invocation *call, const char *const *paths, size_t count, bool one_each) {
    for (size_t i = 0; i < count; i++) {
        struct stat identity;
        if (!load_records(paths[i], &call->records, &identity, &call->error) ||
            !outputs_protect(&call->outputs, &identity, &call->error)) {
            return false;
        }
        if (one_each && call->records.count > i + 1) {
            return FAIL(&call->error, ERROR_USAGE,
                        "%.400s holds %zu records, and %s takes one; report and fleet take "
                        "several, and {device} in a name saves each GPU's apart",
                        paths[i], call->records.count - i,
                        command_table[call->options.command].name);
        }
        if (one_each && call->records.items[i].boost.command) {
            return FAIL(&call->error, ERROR_USAGE,
                        "%.400s is %s, which measures no strategies; report shows it", paths[i],
                        file_kind_name(BOOST_FILE));
        }
    }
    call->outputs.record_kind =
        call->records.count > 0 ? record_kind(call->records.items) : MEASUREMENT_FILE;
    return outputs_check(&call->outputs, &call->error);
}

bool check_program_outputs(Invocation *call, FileKind kind) {
    Outputs *outputs = &call->outputs;
    const Options *options = &call->options;
    const char *what = kind == PROFILE_FILE ? "profile" : "comparison";
    for (size_t form = 0; form <= FORM_COUNT; form++) {
        if (has_placeholder(form < FORM_COUNT ? options->paths[form] : options->svg_folder,
                            "device")) {
            return FAIL(&call->error, ERROR_USAGE,
                        "one %s covers all of a program's GPUs, so leave {device} out", what);
        }
    }
    outputs->devices = list_of_one(0); // So that {host} and {rank} are filled in.
    outputs->to_stderr = true;
    outputs->record_kind = kind;
    for (size_t i = 0; i < options->input_count; i++) {
        struct stat input;
        if (stat(options->inputs[i], &input) == 0 &&
            !outputs_protect(outputs, &input, &call->error)) {
            return false;
        }
    }
    return outputs_check_ranks(outputs, false, &call->error) &&
           outputs_check(outputs, &call->error) &&
           (!outputs->stdout_taken ||
            FAIL(&call->error, ERROR_USAGE,
                 "standard output belongs to the program, so save the %s in a file", what));
}

// A record gives the bytes of arrays with their own lengths only for the counts that it measured.
static bool pick_measured(const Record *record, Request *request, Workload *workload,
                          Error *error) {
    const List *counts = &request->axes[AXIS_ELEMENTS];
    for (size_t c = record->case_count; c-- > 0;) {
        const Workload *measured = &record->cases[c].workload;
        if ((counts->count == 0 || counts->values[0] == measured->elements) &&
            (request->sizes.count == 0 || request->sizes.values[0] == workload_size(measured))) {
            *workload = *measured;
            request->sizes.count = 0;
            return true;
        }
    }
    return FAIL(
        error, ERROR_USAGE,
        "the record's arrays have their own lengths, so it answers only for a count that it "
        "measured; give one, such as --elements %zu",
        workload->elements);
}

bool ask_the_record(Invocation *call) {
    if (!open_files(call, &call->options.from, 1, true)) {
        return false;
    }
    Record *record = call->records.items;
    Request *request = &call->options.request;
    if (record->profile.command) {
        return FAIL(&call->error, ERROR_USAGE,
                    "%.400s is a profile, which measures no strategies; report shows its fixes",
                    call->options.from);
    }
    if (record->case_count == 0) {
        return FAIL(&call->error, ERROR_USAGE, "%.400s: the record has no cases",
                    call->options.from);
    }
    Workload workload = record->cases[0].workload;
    if (has_own_lengths(&workload) && !pick_measured(record, request, &workload, &call->error)) {
        return false;
    }
    if (record->case_count > 1) {
        if (!has_own_lengths(&workload)) {
            workload.elements = max_size(1, DEFAULT_SIZE / workload.element_bytes);
        }
        workload.work = 0;
        workload.balanced = false;
        workload.passes = 1;
        workload.touch = 1;
    }
    if (!request_resolve_sizes(request, workload.element_bytes, 1, &call->error)) {
        return false;
    }
    record->situation = situation_for(&call->options, request_workload(request, 0, workload));
    record->situation.pipeline = record->situation.pipeline
                                     ? arena_string(&record->memory, record->situation.pipeline)
                                     : NULL;
    return !record->memory.failed || FAIL_NO_MEMORY(&call->error);
}
