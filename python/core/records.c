// Measuring, reports and the command line.
#include "records.h"

#include "base/c_locale.h"
#include "cli/commands.h"
#include "cli/document.h"
#include "cli/files.h"
#include "cli/kernel_data.h"
#include "measure/measure.h"
#include "platform/process.h"
#include "report/json.h"
#include "results/json.h"
#include "results/summary.h"
#include "workloads/workloads.h"

#include <errno.h>

// The words stay the list's. Free the result, which is NULL after raising.
static char **words_of(PyObject *list, int *count) {
    Py_ssize_t size = PyList_Size(list);
    char **words = size >= 0 ? calloc((size_t)size + 1, sizeof *words) : NULL;
    for (*count = 0; words && *count < size && !PyErr_Occurred(); ++*count) {
        words[*count] = PyBytes_AsString(PyList_GetItem(list, *count));
    }
    if (!words || PyErr_Occurred()) {
        free(words);
        return PyErr_Occurred() ? NULL : (char **)PyErr_NoMemory();
    }
    return words;
}

PyObject *text_or_error(Text *text, const Error *error) {
    PyObject *result = NULL;
    if (error->kind != ERROR_NONE) {
        raise_error(error);
    } else {
        result = text->failed
                     ? PyErr_NoMemory()
                     : PyUnicode_DecodeUTF8(text_string(text), (Py_ssize_t)text->length, "replace");
    }
    text_free(text);
    return result;
}

static bool fill_in(Request *request, const char *name, const char *value, Error *error) {
    if (strcmp(name, "strategies") == 0) {
        Error why = {0};
        return flag_strategies(value, request->strategies, &why) ||
               FAIL(error, ERROR_USAGE, "%s: %s", name, why.text);
    }
    for (FieldId id = 0; id < FIELD_COUNT; id++) {
        if (strcmp(name, request_fields[id].name) == 0) {
            return request_parse(request, id, value, error);
        }
    }
    return FAIL(error, ERROR_USAGE, "a request has no field named %s", name);
}

bool read_fields(PyObject *fields, Request *request) {
    memset(request->strategies, 0, sizeof request->strategies);
    for (Py_ssize_t i = 0; i < PyList_Size(fields); i++) {
        const char *name = NULL;
        const char *value = NULL;
        Error error = {0};
        if (!PyArg_ParseTuple(PyList_GetItem(fields, i), "ss", &name, &value)) {
            return false;
        }
        if (!fill_in(request, name, value, &error)) {
            raise_error(&error);
            return false;
        }
    }
    return true;
}

void measure_to_json(const Request *request, Text *json, Error *error) {
    Record record = {0};
    Error outcome = {0};
    locale_t before = enter_c_locale();
    measure(request, &record, &outcome);
    if (measure_outcome(&record, &outcome) != MEMSTRAT_EXIT_OK &&
        (record.case_count == 0 || outcome.kind == ERROR_UNAVAILABLE)) {
        *error = outcome;
    } else {
        records_to_json(&record, 1, NULL, json);
    }
    leave_c_locale(before);
    record_free(&record);
}

// The memory stays the views'.
static bool read_views(PyObject *views, OwnArray *arrays) {
    for (Py_ssize_t i = 0; i < PyList_Size(views) && i < MAX_ARRAYS; i++) {
        PyObject *view = PyList_GetItem(views, i);
        Py_buffer buffer;
        if (view == Py_None) {
            continue;
        }
        if (PyObject_GetBuffer(view, &buffer, PyBUF_SIMPLE) != 0) {
            return false;
        }
        arrays[i] = (OwnArray){buffer.buf ? buffer.buf : "", (size_t)buffer.len};
        PyBuffer_Release(&buffer);
    }
    return true;
}

// Returns what holds the arrays, or NULL after raising.
static PyObject *ask_for_arrays(PyObject *asked, const Kernel *kernel, OwnData *own) {
    enum { ARRAYS_AT = 2 };
    PyObject *description = describe_kernel(kernel);
    PyObject *views =
        description
            ? PyObject_CallFunctionObjArgs(asked, PyTuple_GetItem(description, ARRAYS_AT), NULL)
            : NULL;
    Py_XDECREF(description);
    PyObject *inputs = NULL;
    PyObject *expected = NULL;
    *own = own_data_for(kernel);
    if (views &&
        !(PyArg_ParseTuple(views, "O!O!", &PyList_Type, &inputs, &PyList_Type, &expected) &&
          read_views(inputs, own->inputs) && read_views(expected, own->expected))) {
        Py_CLEAR(views);
    }
    return views;
}

// Closes the kernel, unless the process is exiting. The GIL is taken back only after leaving,
// because an interpreter that is ending never returns from that.
static PyObject *measure_kernel(Kernel *kernel, PyObject *asked, Request *request) {
    Text json = {0};
    Error error = {0};
    OwnData own;
    if (!request_settle_host_turns(request, kernel, &error)) {
        kernel_close(kernel);
        return text_or_error(&json, &error);
    }
    PyObject *views = asked == Py_None ? NULL : ask_for_arrays(asked, kernel, &own);
    if (asked != Py_None && !views) {
        kernel_close(kernel);
        return NULL;
    }
    request_take_kernel(request, kernel);
    PyThreadState *thread = PyEval_SaveThread();
    if (process_enter(&error)) {
        if (!views || request_take_own_data(request, &own, &error)) {
            measure_to_json(request, &json, &error);
        }
        kernel_close(kernel);
        process_leave();
    }
    PyEval_RestoreThread(thread);
    request->pipeline = NULL;
    request->own = NULL;
    Py_XDECREF(views);
    return text_or_error(&json, &error);
}

PyObject *core_measure(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *source = NULL;
    PyObject *fields = NULL;
    PyObject *asked = NULL;
    int sweeps = 0;
    Py_buffer stop;
    if (!PyArg_ParseTuple(arguments, "OO!pw*O", &source, &PyList_Type, &fields, &sweeps, &stop,
                          &asked)) {
        return NULL;
    }
    Request request = request_for(NULL);
    request.sweep_sizes = sweeps;
    request.stop = stop.buf;
    Kernel *kernel = read_fields(fields, &request) ? compile_kernel(source, request.device) : NULL;
    PyObject *result = kernel ? measure_kernel(kernel, asked, &request) : NULL;
    PyBuffer_Release(&stop);
    return result;
}

static void render(const Records *records, const char *form, Page *page) {
    if (strcmp(form, "json") == 0) {
        records_to_json(records->items, records->count, NULL, &page->out);
    } else if (strcmp(form, "csv") == 0) {
        report_csv(&page->out, records->items, records->count);
    } else {
        PageKind plain = strcmp(form, "markdown") == 0 ? MARKDOWN_PAGE : TERMINAL_PAGE;
        page->kind = strcmp(form, "html") == 0 ? HTML_PAGE : plain;
        report_records(page, records->items, records->count);
    }
}

PyObject *core_render(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *bytes = NULL;
    Py_ssize_t length = 0;
    const char *form = NULL;
    if (!PyArg_ParseTuple(arguments, "y#s", &bytes, &length, &form)) {
        return NULL;
    }
    Records records = {0};
    Error error = {0};
    Page page = {.columns = 100};
    locale_t before = enter_c_locale();
    bool ok = records_from_json(bytes, (size_t)length, &records, &error);
    for (size_t i = 0; ok && i < records.count; i++) {
        ok = record_summarise(&records.items[i]) || FAIL_NO_MEMORY(&error);
        FileKind kind = record_kind(&records.items[i]);
        if (ok && kind != MEASUREMENT_FILE && strcmp(form, "csv") == 0) {
            ok = FAIL(&error, ERROR_USAGE, "%s has no rows for a CSV file; save it as .json",
                      file_kind_name(kind));
        }
    }
    if (ok) {
        render(&records, form, &page);
    }
    leave_c_locale(before);
    records_free(&records);
    return text_or_error(&page.out, &error);
}

PyObject *core_save(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path = NULL;
    char *bytes = NULL;
    Py_ssize_t length = 0;
    int is_markdown = 0;
    if (!PyArg_ParseTuple(arguments, "yy#p", &path, &bytes, &length, &is_markdown)) {
        return NULL;
    }
    Text text = {bytes, (size_t)length};
    Destination file;
    Error error = {0};
    FileKind kind = is_markdown ? MARKDOWN_FILE : file_kind(text.data, text.length);
    PyThreadState *thread = PyEval_SaveThread(); // A pipe may wait for another thread to read it.
    bool saved = destination_check(&file, path, kind, NULL, 0, &error) &&
                 destination_write(&file, &text, &error);
    PyEval_RestoreThread(thread);
    if (saved) {
        Py_RETURN_NONE;
    }
    if (errno != 0) {
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    }
    raise_error(&error);
    return NULL;
}

PyObject *core_main(PyObject *module, PyObject *list) {
    (void)module;
    int count = 0;
    char **words = words_of(list, &count);
    if (!words) {
        return NULL;
    }
    int status = run_command_line(builtin_pipelines[0], builtin_pipelines, count, words);
    free(words);
    return PyLong_FromLong(status);
}
