#include "cli/commands.h"

#include "cli/outputs.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "record/json.h"
#include "record/metrics.h"
#include "report/report.h"

#include <math.h>
#include <string.h>

// What one invocation has in hand.
typedef struct {
    Options options;
    Outputs outputs;
    Record records[MAX_INPUTS];
    Error error; // Complained of at the end.
} Invocation;

static int status_for(const Error *error) {
    return error->kind == ERROR_USAGE ? MEMSTRAT_EXIT_USAGE : MEMSTRAT_EXIT_FAILED;
}

static bool open_files(Invocation *call, const char *const *paths, size_t count) {
    Outputs *outputs = &call->outputs;
    for (; outputs->input_count < count; outputs->input_count++) {
        size_t i = outputs->input_count;
        if (!load_record(paths[i], &call->records[i], &outputs->inputs[i], &call->error)) {
            return false;
        }
    }
    return outputs_check(outputs, &call->error);
}

static Situation situation_for(const Options *options, Workload workload) {
    return (Situation){workload, options->runs, options->host_data != 0,
                       options->request.settings.device_memory};
}

static int conclude_measurement(Invocation *call, int signal_number) {
    Record *record = &call->records[0];
    if (record->case_count > 0) {
        if (call->options.command == ADVISE) {
            record->situation = situation_for(&call->options, record->cases[0].workload);
        }
        outputs_deliver(&call->outputs, record, 1);
    }
    if (call->error.kind != ERROR_STOPPED) {
        return (int)measure_outcome(record, &call->error);
    }
    call->error = (Error){0};
    complain(call->outputs.program, "interrupted; %s",
             record->case_count > 0 ? "the finished cases are kept, marked as partial"
                                    : "no case had finished, so nothing was written");
    return 128 + signal_number;
}

static int measure_command(Invocation *call) {
    Request *request = &call->options.request;
    if (!resolve_sizes(&call->options, request_element_bytes(request), &call->error) ||
        !open_files(call, NULL, 0)) {
        return status_for(&call->error);
    }
    SavedSignals saved;
    ProgressLine progress = progress_begin();
    request->stop = catch_stop_signals(&saved);
    request->on_progress = progress_show;
    request->progress_context = &progress;
    measure(request, &call->records[0], &call->error);
    request->progress_context = NULL;
    progress_end(&progress);
    int status = conclude_measurement(call, *request->stop);
    release_stop_signals(&saved);
    return status;
}

// What the options leave open comes from a record of one case, and otherwise has its default.
static bool workload_asked(Invocation *call, Workload *workload) {
    const Record *record = &call->records[0];
    const List *axes = call->options.request.axes;
    if (record->case_count == 0) {
        return FAIL(&call->error, ERROR_USAGE, "%.400s: the record has no cases",
                    call->options.from);
    }
    *workload = record->cases[0].workload;
    if (record->case_count > 1) {
        workload->elements = DEFAULT_SIZE / workload->element_bytes;
        workload->work = 0;
        workload->balanced = false;
        workload->passes = 1;
        workload->touch = 1;
    }
    if (!resolve_sizes(&call->options, workload->element_bytes, &call->error)) {
        return false;
    }
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        if (axes[axis].count > 0) {
            workload_set(workload, axis, axes[axis].values[0]);
        }
    }
    return true;
}

static int advise_command(Invocation *call) {
    if (!call->options.from) {
        return measure_command(call);
    }
    Workload workload;
    if (!open_files(call, &call->options.from, 1) || !workload_asked(call, &workload)) {
        return status_for(&call->error);
    }
    call->records[0].situation = situation_for(&call->options, workload);
    call->outputs.advice_only = true;
    outputs_deliver(&call->outputs, call->records, 1);
    return MEMSTRAT_EXIT_OK;
}

static int report_command(Invocation *call) {
    const Options *options = &call->options;
    if (!open_files(call, options->inputs, options->input_count)) {
        return status_for(&call->error);
    }
    size_t traced = 0;
    for (size_t i = 0; i < options->input_count; i++) {
        traced += record_tally(&call->records[i]).traced;
    }
    if (options->paths[TRACE_FORM] && traced == 0) {
        error_set(&call->error, ERROR_USAGE, "--trace: no record has spans; timeline makes them");
        return MEMSTRAT_EXIT_USAGE;
    }
    outputs_deliver(&call->outputs, call->records, options->input_count);
    return MEMSTRAT_EXIT_OK;
}

static int conclude_comparison(Invocation *call, const Comparison *comparison) {
    Page markdown = {.kind = MARKDOWN_PAGE};
    Page terminal = terminal_page();
    if (call->options.paths[MARKDOWN_FORM]) {
        report_comparison(&markdown, comparison, call->options.inputs);
        outputs_save(&call->outputs, MARKDOWN_FORM, &markdown.out);
    }
    report_comparison(&terminal, comparison, call->options.inputs);
    outputs_print(&call->outputs, &terminal.out);
    if (!isnan(comparison->threshold) && comparison_matches(comparison) == 0) {
        error_set(&call->error, ERROR_USAGE, "--fail-above: the records have no result in common");
        return MEMSTRAT_EXIT_USAGE;
    }
    return comparison->regressions > 0 ? MEMSTRAT_EXIT_REGRESSION : MEMSTRAT_EXIT_OK;
}

static int compare_command(Invocation *call) {
    size_t millionths = call->options.fail_above;
    double threshold = millionths == SIZE_MAX ? NAN : (double)millionths / 1e6;
    Comparison comparison = {0};
    bool ok =
        open_files(call, call->options.inputs, 2) &&
        compare_records(&call->records[0], &call->records[1], threshold, &comparison, &call->error);
    int status = ok ? conclude_comparison(call, &comparison) : status_for(&call->error);
    comparison_free(&comparison);
    return status;
}

static int devices_command(Invocation *call) {
    Arena *memory = &call->records[0].memory;
    Device *devices = NULL;
    size_t count = 0;
    bool simulated = false;
    if (!open_files(call, NULL, 0)) {
        return status_for(&call->error);
    }
    if (!list_devices(memory, &devices, &count, &simulated, &call->error)) {
        return memory->failed ? MEMSTRAT_EXIT_FAILED : MEMSTRAT_EXIT_NO_GPU;
    }
    Text json = {0};
    Page page = terminal_page();
    devices_to_json(devices, count, simulated, &json);
    outputs_save(&call->outputs, JSON_FORM, &json);
    report_devices(&page, devices, count, simulated);
    outputs_print(&call->outputs, &page.out);
    return MEMSTRAT_EXIT_OK;
}

static int dispatch(Invocation *call) {
    static int (*const commands[COMMAND_COUNT])(Invocation *) = {
        [RUN] = measure_command,      [SWEEP] = measure_command, [ADVISE] = advise_command,
        [TIMELINE] = measure_command, [REPORT] = report_command, [COMPARE] = compare_command,
        [DEVICES] = devices_command,
    };
    if (!call->options.help && !call->options.version) {
        return commands[call->options.command](call);
    }
    Text text = {0};
    if (call->options.help) {
        write_help(call->outputs.program, &call->options, &text);
    } else {
        text_put(&text, "memstrat " MEMSTRAT_VERSION "\n");
    }
    outputs_print(&call->outputs, &text);
    return MEMSTRAT_EXIT_OK;
}

int run_command_line(const memstrat_pipeline *pipeline, int argc, char **argv) {
    const char *program = argc > 0 ? basename(argv[0]) : "memstrat";
    Invocation call = {.outputs = {.program = program, .options = &call.options}};
    if (!parse_options(pipeline, argc, argv, &call.options, &call.error)) {
        bool named = call.options.command_named;
        complain(program, "%s (see %s %s%s--help)", call.error.text, program,
                 named ? command_table[call.options.command].name : "", named ? " " : "");
        return MEMSTRAT_EXIT_USAGE;
    }
    SavedSignals saved;
    ignore_write_signals(&saved);
    int status = dispatch(&call);
    if (call.error.kind != ERROR_NONE) {
        complain(program, "%s", call.error.text);
    }
    release_write_signals(&saved);
    for (size_t i = 0; i < MAX_INPUTS; i++) {
        record_free(&call.records[i]);
    }
    return call.outputs.failed ? MEMSTRAT_EXIT_FAILED : status;
}
