#include "cli/commands.h"

#include "cli/array_files.h"
#include "cli/invocation.h"
#include "cli/kernel_data.h"
#include "cli/saved.h"
#include "cli/seen.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "compiler/kernel.h"
#include "measure/measure.h"
#include "report/json.h"
#include "report/report.h"
#include "results/metrics.h"

#include <string.h>

static int advise_command(Invocation *call) {
    if (!call->options.from) {
        return measure_command(call);
    }
    if (!ask_the_record(call)) {
        return status_for(&call->error);
    }
    call->outputs.advice_only = true;
    outputs_deliver(&call->outputs, call->records.items, 1);
    return MEMSTRAT_EXIT_OK;
}

// `report --json *.json` would put the second record in place of the first.
static bool loses_no_record(Invocation *call) {
    const Destination *file = &call->outputs.files[JSON_FORM];
    if (!call->options.json_comes_first || !file->holds_old) {
        return true;
    }
    Records old = {0};
    Text texts[2] = {0};
    bool same = load_records(file->path, &old, &(struct stat){0}, &(Error){0}) &&
                old.count == call->records.count;
    for (size_t i = 0; same && i < old.count; i++) {
        bare_record_to_json(&old.items[i], &texts[0]);
        bare_record_to_json(&call->records.items[i], &texts[1]);
    }
    same = same && same_text(texts[0].data, texts[1].data);
    text_free(&texts[0]);
    text_free(&texts[1]);
    records_free(&old);
    return same || FAIL(&call->error, ERROR_USAGE,
                        "--json: %.400s holds another record, and will not be overwritten; choose "
                        "another name, or remove it",
                        file->path);
}

static int report_command(Invocation *call) {
    const Options *options = &call->options;
    if (!open_files(call, options->inputs, options->input_count, false) || !loses_no_record(call)) {
        return status_for(&call->error);
    }
    Seen seen = {0};
    bool ok = seen_drop_repeats(&seen, &call->records, &call->error);
    seen_close(&seen, call->outputs.program);
    if (!ok) {
        return status_for(&call->error);
    }
    size_t traced = 0;
    for (size_t i = 0; i < call->records.count; i++) {
        const Record *record = &call->records.items[i];
        traced += record_tally(record).traced + record->timeline.span_count;
        if (record_kind(record) != MEASUREMENT_FILE &&
            (options->paths[CSV_FORM] || options->paths[JUNIT_FORM])) {
            error_set(&call->error, ERROR_USAGE,
                      "--%s lists the results of strategies, and %s has none; use --json",
                      options->paths[CSV_FORM] ? "csv" : "junit",
                      file_kind_name(record_kind(record)));
            return MEMSTRAT_EXIT_USAGE;
        }
    }
    if (options->paths[TRACE_FORM] && traced == 0) {
        error_set(&call->error, ERROR_USAGE, "--trace: no record has spans; timeline makes them");
        return MEMSTRAT_EXIT_USAGE;
    }
    outputs_deliver(&call->outputs, call->records.items, call->records.count);
    return MEMSTRAT_EXIT_OK;
}

static int compare_command(Invocation *call) {
    if (!open_files(call, call->options.inputs, 2, true)) {
        return status_for(&call->error);
    }
    const Record *records = call->records.items;
    return records[0].profile.command || records[1].profile.command ? compare_profiles(call)
                                                                    : compare_measurements(call);
}

static int devices_command(Invocation *call) {
    Arena memory = {0};
    Device *devices = NULL;
    size_t count = 0;
    bool simulated = false;
    if (!open_files(call, NULL, 0, false)) {
        return status_for(&call->error);
    }
    int status = MEMSTRAT_EXIT_OK;
    if (list_devices(&memory, &devices, &count, &simulated, &call->error)) {
        Text json = {0};
        Page page = terminal_page();
        devices_to_json(devices, count, simulated, &json);
        outputs_save(&call->outputs, JSON_FORM, &json);
        report_devices(&page, devices, count, simulated);
        outputs_print(&call->outputs, &page.out);
    } else {
        status = memory.failed ? MEMSTRAT_EXIT_FAILED : MEMSTRAT_EXIT_NO_GPU;
    }
    arena_free(&memory);
    return status;
}

static Words words_of(const WordList *list) {
    return (Words){list->items, list->count};
}

// Returns an exit status. Close the kernel whatever that is.
static int open_kernel(Invocation *call, Kernel **opened) {
    const Options *options = &call->options;
    KernelSource source = {.file = {options->kernel, NULL, words_of(&options->include_folders),
                                    words_of(&options->macros), stop_signal_came},
                           .declarations = words_of(&options->declarations),
                           .settings = options->scalars,
                           .device = options->devices.count > 0 ? options->devices.values[0] : 0};
    SavedSignals saved;
    const volatile sig_atomic_t *stop = catch_stop_signals(&saved);
    Kernel *kernel = *opened = kernel_open(&source, &call->error);
    release_stop_signals(&saved);
    pass_on_stop_signal();
    if (*stop) {
        return 128 + *stop;
    }
    return kernel ? MEMSTRAT_EXIT_OK : status_for(&call->error);
}

static int dispatch(Invocation *call) {
    static int (*const commands[COMMAND_COUNT])(Invocation *) = {
        [RUN] = measure_command,      [SWEEP] = measure_command, [ADVISE] = advise_command,
        [TIMELINE] = measure_command, [REPORT] = report_command, [COMPARE] = compare_command,
        [DEVICES] = devices_command,  [FLEET] = fleet_command,   [CODE] = code_command,
        [PROFILE] = profile_command,  [BOOST] = boost_command,
    };
    Options *options = &call->options;
    if (options->help || options->version) {
        Text text = {0};
        if (options->help) {
            write_help(call->outputs.program, options, &text);
        } else {
            text_put(&text, "memstrat " MEMSTRAT_VERSION "\n");
        }
        outputs_print(&call->outputs, &text);
        return MEMSTRAT_EXIT_OK;
    }
    Kernel *kernel = NULL;
    struct stat identity;
    if (options->kernel) {
        int opening = open_kernel(call, &kernel);
        if (opening ||
            (stat(options->kernel, &identity) == 0 &&
             !outputs_protect(&call->outputs, &identity, &call->error)) ||
            (!options->from &&
             !request_settle_host_turns(&options->request, kernel, &call->error))) {
            kernel_close(kernel);
            return opening ? opening : status_for(&call->error);
        }
        request_take_kernel(&options->request, kernel);
    }
    ArrayFiles files = {0};
    int status = array_files_open(&files, kernel, call) ? commands[options->command](call)
                                                        : status_for(&call->error);
    array_files_close(&files);
    kernel_close(kernel);
    return status;
}

int run_command_line(const memstrat_pipeline *pipeline, const memstrat_pipeline *const *builtins,
                     int argc, char **argv) {
    const char *program = argc > 0 ? basename(argv[0]) : "memstrat";
    Invocation call = {.outputs = {.program = program,
                                   .options = &call.options,
                                   .launcher = launcher_from_environment()}};
    int status = MEMSTRAT_EXIT_USAGE;
    if (parse_options(pipeline, builtins, argc, argv, &call.options, &call.error)) {
        ignore_write_signals(&call.write_signals);
        status = dispatch(&call);
        if (call.error.kind != ERROR_NONE) {
            complain(program, "%s", call.error.text);
        }
        release_write_signals(&call.write_signals);
    } else {
        status = status_for(&call.error);
        bool named = call.options.command_named;
        complain(program, "%s (see %s %s%s--help)", call.error.text, program,
                 named ? command_table[call.options.command].name : "", named ? " " : "");
    }
    bool programs_failure = runs_a_program(call.options.command) && status != MEMSTRAT_EXIT_OK;
    records_free(&call.records);
    outputs_free(&call.outputs);
    options_free(&call.options);
    return call.outputs.failed && !programs_failure ? MEMSTRAT_EXIT_FAILED : status;
}
