#include "cli/outputs.h"

#include "cli/document.h"
#include "cli/terminal.h"
#include "report/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const form_options[FORM_COUNT] = {"json", "csv",   "markdown",
                                                     "html", "trace", "junit"};

bool outputs_protect(Outputs *outputs, const struct stat *input, Error *error) {
    size_t count = outputs->input_count;
    if ((count & (count + 1)) == 0) { // The room doubles.
        struct stat *more = realloc(outputs->inputs, (2 * count + 1) * sizeof *more);
        if (!more) {
            return FAIL_NO_MEMORY(error);
        }
        outputs->inputs = more;
    }
    outputs->inputs[outputs->input_count++] = *input;
    return true;
}

bool outputs_include(const Outputs *outputs, const struct stat *file) {
    bool included = false;
    for (Form form = 0; form < FORM_COUNT; form++) {
        struct stat output;
        included |= outputs->options->paths[form] &&
                    stat(outputs->options->paths[form], &output) == 0 && same_file(&output, file);
    }
    return included;
}

void outputs_free(Outputs *outputs) {
    for (Form form = 0; form < FORM_COUNT; form++) {
        text_free(&outputs->names[form]);
    }
    text_free(&outputs->svg_folder);
    free(outputs->inputs);
}

// Only a measurement has a host, a rank and a device to fill in.
static bool fill_in(const Outputs *outputs, const char *name, size_t device, Text *out,
                    Error *error) {
    text_clear(out);
    if (outputs->devices.count > 0) {
        expand_placeholders(name, &outputs->launcher, device, out);
    } else {
        text_put(out, name);
    }
    return !out->failed || FAIL_NO_MEMORY(error);
}

static FileKind kind_of(const Outputs *outputs, Form form) {
    static const FileKind kinds[FORM_COUNT] = {MEASUREMENT_FILE, RESULTS_CSV_FILE, MARKDOWN_FILE,
                                               HTML_FILE,        TRACE_FILE,       JUNIT_FILE};
    static const FileKind own_kinds[COMMAND_COUNT][FORM_COUNT] = {
        [COMPARE] = {[JSON_FORM] = COMPARISON_FILE},
        [DEVICES] = {[JSON_FORM] = DEVICES_FILE},
        [FLEET] = {[JSON_FORM] = FLEET_FILE, [CSV_FORM] = FLEET_CSV_FILE}};
    FileKind own = own_kinds[outputs->options->command][form];
    FileKind usual = form == JSON_FORM && outputs->record_kind ? outputs->record_kind : kinds[form];
    return own ? own : usual;
}

static bool aim(Outputs *outputs, Form form, size_t device, bool beside, Error *error) {
    Text *name = &outputs->names[form];
    Error why = {0};
    if (!fill_in(outputs, outputs->options->paths[form], device, name, error)) {
        return false;
    }
    text_put(name, beside ? PARTIAL_SUFFIX : "");
    return (!name->failed || FAIL_NO_MEMORY(error)) &&
           (destination_check(&outputs->files[form], name->data, kind_of(outputs, form),
                              outputs->inputs, outputs->input_count, &why) ||
            FAIL(error, why.kind, "--%s: %s", form_options[form], why.text));
}

bool outputs_aim(Outputs *outputs, Form form, size_t device, Error *error) {
    bool had_old = false;
    for (size_t i = 0; i < outputs->devices.count; i++) {
        had_old |= outputs->devices.values[i] == device && outputs->had_old[form][i];
    }
    return aim(outputs, form, device, outputs->unfinished && had_old, error);
}

static bool check_for_device(Outputs *outputs, size_t place, Error *error) {
    for (Form form = 0; form < FORM_COUNT; form++) {
        const Destination *file = &outputs->files[form];
        if (outputs->options->paths[form] &&
            !aim(outputs, form, outputs->devices.values[place], false, error)) {
            return false;
        }
        outputs->had_old[form][place] =
            file->holds_old || (file->delivery == BY_REPLACING && is_outdated(file->path));
        for (Form earlier = 0; earlier < form; earlier++) {
            if (destinations_clash(file, &outputs->files[earlier])) {
                return FAIL(error, ERROR_USAGE, "--%s and --%s both go to %.400s",
                            form_options[earlier], form_options[form], file->path);
            }
        }
        outputs->stdout_taken |= file->delivery == TO_STDOUT;
    }
    return true;
}

bool outputs_check(Outputs *outputs, Error *error) {
    const char *svg_folder = outputs->options->svg_folder;
    Error why = {0};
    if (svg_folder &&
        !(fill_in(outputs, svg_folder, outputs->devices.values[0], &outputs->svg_folder, &why) &&
          folder_check(outputs->svg_folder.data, &why))) {
        return FAIL(error, why.kind, "--svg: %s", why.text);
    }
    for (size_t i = max_size(1, outputs->devices.count); i-- > 0;) {
        if (!check_for_device(outputs, i, error)) {
            return false;
        }
    }
    Destination standard;
    return destination_check(&standard, "-", FOREIGN_FILE, outputs->inputs, outputs->input_count,
                             error);
}

bool outputs_check_ranks(const Outputs *outputs, bool own_gpus, Error *error) {
    for (size_t form = 0; form <= FORM_COUNT; form++) {
        const char *name =
            form < FORM_COUNT ? outputs->options->paths[form] : outputs->options->svg_folder;
        struct stat kind;
        bool stream = name && (strcmp(name, "-") == 0 ||
                               (strncmp(name, "/dev/", 5) == 0 && stat(name, &kind) == 0 &&
                                !S_ISREG(kind.st_mode) && !S_ISDIR(kind.st_mode)));
        if (name && !stream && !tells_ranks_apart(name, &outputs->launcher, own_gpus)) {
            return FAIL(error, ERROR_USAGE,
                        "--%s: several ranks would write %.400s; put {rank} in its name",
                        form < FORM_COUNT ? form_options[form] : "svg", name);
        }
    }
    return true;
}

static void note_failure(Outputs *outputs, const Error *error) {
    if (error->kind != ERROR_NONE) {
        complain(outputs->program, "%s", error->text);
        outputs->failed = true;
    }
}

static void deliver(Outputs *outputs, const Destination *destination, Text *text) {
    Error error = {0};
    if (destination->delivery != NOT_WANTED) {
        destination_write(destination, text, &error);
    }
    note_failure(outputs, &error);
    text_free(text);
}

void outputs_save(Outputs *outputs, Form form, Text *text) {
    deliver(outputs, &outputs->files[form], text);
}

void outputs_print(Outputs *outputs, Text *text) {
    if (outputs->to_stderr) {
        fputs(text_string(text), stderr);
        text_free(text);
        return;
    }
    deliver(outputs, &(Destination){.delivery = outputs->stdout_taken ? NOT_WANTED : TO_STDOUT},
            text);
}

static void save_chart(void *context, const char *name, const Text *svg) {
    Outputs *outputs = context;
    Text path = {0};
    Destination file;
    Error error = {0};
    text_add(&path, "%s/%s.svg", outputs->svg_folder.data, name);
    if (path.failed) {
        error_set(&error, ERROR_FAILED, "out of host memory");
    } else if (destination_check(&file, path.data, CHART_FILE, outputs->inputs,
                                 outputs->input_count, &error)) {
        for (Form form = 0; form < FORM_COUNT; form++) {
            if (destinations_clash(&file, &outputs->files[form])) {
                error_set(&error, ERROR_FAILED, "the chart %s would overwrite --%s", name,
                          form_options[form]);
            }
        }
        if (error.kind == ERROR_NONE && !(outputs->unfinished && file.holds_old)) {
            destination_write(&file, svg, &error);
        }
    }
    note_failure(outputs, &error);
    text_free(&path);
}

bool outputs_want(const Outputs *outputs, Form form) {
    return outputs->files[form].delivery != NOT_WANTED ||
           (form == HTML_FORM && outputs->options->svg_folder);
}

// Where the advice can tell the reader to find the record.
static const char *record_path(const Outputs *outputs) {
    const Options *options = outputs->options;
    const char *read_from = options->command == REPORT && options->input_count == 1
                                ? options->inputs[0]
                                : options->from;
    if (read_from) {
        return strcmp(read_from, "-") == 0 ? NULL : read_from;
    }
    return outputs->devices.count == 1 && outputs->files[JSON_FORM].delivery == BY_REPLACING
               ? outputs->files[JSON_FORM].path
               : NULL;
}

Page outputs_page(Outputs *outputs, Form form) {
    Page page = {.kind = form == HTML_FORM ? HTML_PAGE : MARKDOWN_PAGE,
                 .record_path = record_path(outputs)};
    if (form == HTML_FORM && outputs->options->svg_folder) {
        page.on_chart = save_chart;
        page.chart_context = outputs;
    }
    return page;
}

static void save_form(Outputs *outputs, Form form, const Record *records, size_t count,
                      size_t number) {
    Page page = outputs_page(outputs, form);
    page.record_number = number;
    if (form == JSON_FORM) {
        records_to_json(records, count, page.record_path, &page.out);
    } else if (form == CSV_FORM) {
        report_csv(&page.out, records, count);
    } else if (form == TRACE_FORM) {
        report_trace(&page.out, records, count);
    } else if (form == JUNIT_FORM) {
        report_junit(&page.out, records, count, outputs->options->required,
                     has_placeholder(outputs->options->paths[form], "host"));
    } else {
        report_records(&page, records, count);
    }
    if (page.out.failed) {
        note_failure(outputs, &(Error){ERROR_FAILED, "out of host memory for a report"});
        text_free(&page.out);
        return;
    }
    if (form == JSON_FORM && page.out.length > MAX_RECORD_BYTES) {
        complain(outputs->program, "warning: the record is larger than memstrat reads back");
    }
    outputs_save(outputs, form, &page.out);
}

void outputs_deliver(Outputs *outputs, const Record *records, size_t count) {
    bool unfinished = outputs->unfinished;
    for (Form form = 0; form < FORM_COUNT; form++) {
        bool apart =
            outputs->devices.count > 1 && has_placeholder(outputs->options->paths[form], "device");
        for (size_t i = 0; outputs_want(outputs, form) && i < (apart ? count : 1); i++) {
            Error error = {0};
            outputs->unfinished = unfinished && (!apart || records[i].partial);
            if (!apart || outputs_aim(outputs, form, outputs->devices.values[i], &error)) {
                save_form(outputs, form, records + i, apart ? 1 : count, apart ? i + 1 : 0);
            }
            note_failure(outputs, &error);
        }
    }
    outputs->unfinished = unfinished;
    Page page = terminal_page_for(outputs->to_stderr ? STDERR_FILENO : STDOUT_FILENO);
    page.record_path = record_path(outputs);
    if (outputs->advice_only) {
        report_advice(&page, records);
    } else {
        report_records(&page, records, count);
    }
    outputs_print(outputs, &page.out);
}

// Once the whole is saved, an earlier part of it is of no more use.
static void settle_parts(Outputs *outputs, Form form, const Record *records, size_t count) {
    bool apart = has_placeholder(outputs->options->paths[form], "device");
    for (size_t i = 0; i < (apart ? count : 1); i++) {
        const Destination *part = &outputs->files[form];
        if (!aim(outputs, form, outputs->devices.values[i], true, &(Error){0}) ||
            !part->holds_old) {
            continue;
        }
        if (!(apart ? records[i].partial : outputs->unfinished)) {
            unlink(part->path);
        } else if (outputs->had_old[form][i]) {
            complain(
                outputs->program,
                "the finished cases are in %s, as only a whole measurement replaces an older one",
                part->path);
        }
    }
}

void outputs_deliver_measured(Outputs *outputs, const Record *records, size_t count) {
    outputs->unfinished = count < outputs->devices.count;
    for (size_t i = 0; i < count; i++) {
        outputs->unfinished |= records[i].partial;
    }
    for (Form form = 0; form < FORM_COUNT; form++) {
        Error error = {0};
        if (outputs->files[form].delivery == BY_REPLACING &&
            !outputs_aim(outputs, form, outputs->devices.values[0], &error)) {
            outputs->files[form].delivery = NOT_WANTED;
        }
        note_failure(outputs, &error);
    }
    outputs_deliver(outputs, records, count);
    for (Form form = 0; form < FORM_COUNT; form++) {
        if (outputs->files[form].delivery == BY_REPLACING && !outputs->failed) {
            settle_parts(outputs, form, records, count);
        }
    }
}
