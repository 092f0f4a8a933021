#include "cli/outputs.h"

#include "cli/terminal.h"
#include "record/json.h"
#include "report/report.h"

static const char *const form_options[FORM_COUNT] = {"json", "csv", "markdown", "html", "trace"};

bool outputs_check(Outputs *outputs, Error *error) {
    const Options *options = outputs->options;
    Error why = {0};
    if (options->svg_folder && !folder_check(options->svg_folder, &why)) {
        return FAIL(error, why.kind, "--svg: %s", why.text);
    }
    for (Form form = 0; form < FORM_COUNT; form++) {
        Destination *file = &outputs->files[form];
        if (options->paths[form] && !destination_check(file, options->paths[form], outputs->inputs,
                                                       outputs->input_count, &why)) {
            return FAIL(error, why.kind, "--%s: %s", form_options[form], why.text);
        }
        for (Form earlier = 0; earlier < form; earlier++) {
            if (destinations_clash(file, &outputs->files[earlier])) {
                return FAIL(error, ERROR_USAGE, "--%s and --%s both go to %.400s",
                            form_options[earlier], form_options[form], file->path);
            }
        }
        outputs->stdout_taken |= file->delivery == TO_STDOUT;
    }
    Destination standard;
    return destination_check(&standard, "-", outputs->inputs, outputs->input_count, error);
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
    deliver(outputs, &(Destination){.delivery = outputs->stdout_taken ? NOT_WANTED : TO_STDOUT},
            text);
}

static void save_chart(void *context, const char *name, const Text *svg) {
    Outputs *outputs = context;
    Text path = {0};
    Destination file;
    Error error = {0};
    text_add(&path, "%s/%s.svg", outputs->options->svg_folder, name);
    if (path.failed) {
        error_set(&error, ERROR_FAILED, "out of host memory");
    } else if (destination_check(&file, path.data, outputs->inputs, outputs->input_count, &error)) {
        for (Form form = 0; form < FORM_COUNT; form++) {
            if (destinations_clash(&file, &outputs->files[form])) {
                error_set(&error, ERROR_FAILED, "the chart %s would overwrite --%s", name,
                          form_options[form]);
            }
        }
        if (error.kind == ERROR_NONE) {
            destination_write(&file, svg, &error);
        }
    }
    note_failure(outputs, &error);
    text_free(&path);
}

static Text render(Outputs *outputs, Form form, const Record *records, size_t count) {
    Page page = {.kind = form == HTML_FORM ? HTML_PAGE : MARKDOWN_PAGE};
    if (form == HTML_FORM && outputs->options->svg_folder) {
        page.on_chart = save_chart;
        page.chart_context = outputs;
    }
    if (form == JSON_FORM) {
        record_to_json(records, &page.out);
    } else if (form == CSV_FORM) {
        report_csv(&page.out, records, count);
    } else if (form == TRACE_FORM) {
        report_trace(&page.out, records, count);
    } else {
        report_records(&page, records, count);
    }
    return page.out;
}

void outputs_deliver(Outputs *outputs, const Record *records, size_t count) {
    for (Form form = 0; form < FORM_COUNT; form++) {
        if (outputs->files[form].delivery == NOT_WANTED &&
            !(form == HTML_FORM && outputs->options->svg_folder)) {
            continue;
        }
        Text text = render(outputs, form, records, count);
        if (text.failed) {
            note_failure(outputs, &(Error){ERROR_FAILED, "out of host memory for a report"});
            text_free(&text);
            continue;
        }
        if (form == JSON_FORM && text.length > MAX_RECORD_BYTES) {
            complain(outputs->program, "warning: the record is larger than memstrat reads back");
        }
        outputs_save(outputs, form, &text);
    }
    Page page = terminal_page();
    if (outputs->advice_only) {
        report_advice(&page, records);
    } else {
        report_records(&page, records, count);
    }
    outputs_print(outputs, &page.out);
}
