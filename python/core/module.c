// The module itself, its exceptions, and its end.
#include "core.h"

#include "platform/device.h"
#include "platform/process.h"

PyObject *raise_named(const char *name, const char *text) {
    if (process_is_closed()) {
        PyErr_SetNone(PyExc_SystemExit);
        return NULL;
    }
    PyObject *errors = PyImport_ImportModule("memstrat.errors");
    PyObject *type = errors ? PyObject_GetAttrString(errors, name) : NULL;
    PyObject *message =
        type ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace") : NULL;
    if (message) {
        PyErr_SetObject(type, message);
    }
    Py_XDECREF(message);
    Py_XDECREF(type);
    Py_XDECREF(errors);
    return NULL;
}

PyObject *raise_error(const Error *error) {
    const char *name = error->kind == ERROR_USAGE ? "UsageError" : "RunError";
    return raise_named(error->kind == ERROR_UNAVAILABLE ? "UnavailableError" : name, error->text);
}

bool code_ok(Error *error, memstrat_code code) {
    ErrorKind kind = code == MEMSTRAT_BAD_ARGUMENT ? ERROR_USAGE : ERROR_FAILED;
    return code == MEMSTRAT_SUCCESS ||
           FAIL(error, code == MEMSTRAT_UNAVAILABLE ? ERROR_UNAVAILABLE : kind, "%s",
                memstrat_last_error());
}

bool warn_user(const char *text) {
    PyObject *module = PyImport_ImportModule("memstrat._warn");
    PyObject *result =
        module
            ? PyObject_CallMethod(module, "warn", "N",
                                  PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"))
            : NULL;
    Py_XDECREF(module);
    Py_XDECREF(result);
    return result != NULL;
}

static PyObject *core_close_process(PyObject *module, PyObject *nothing) {
    (void)module;
    (void)nothing;
    PyThreadState *thread = PyEval_SaveThread();
    process_close();
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyObject *core_check_fork(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    Error error = {0};
    return gpu_check_fork(&error) ? Py_NewRef(Py_None) : raise_error(&error);
}

static PyMethodDef functions[] = {
    {"compile", core_compile, METH_VARARGS},
    {"describe", core_describe, METH_O},
    {"sizes", core_sizes, METH_VARARGS},
    {"check_type", core_check_type, METH_VARARGS},
    {"check_shapes", core_check_shapes, METH_O},
    {"pack_number", core_pack_number, METH_VARARGS},
    {"open", core_open, METH_VARARGS},
    {"run", core_run, METH_VARARGS},
    {"submit", core_submit, METH_VARARGS},
    {"wait", core_wait, METH_VARARGS},
    {"bind", core_bind, METH_VARARGS},
    {"unbind", core_unbind, METH_O},
    {"settle", core_settle, METH_O},
    {"finish", core_finish, METH_O},
    {"refresh", core_refresh, METH_O},
    {"state", core_state, METH_O},
    {"close", core_close, METH_O},
    {"measure", core_measure, METH_VARARGS},
    {"measure_function", core_measure_function, METH_VARARGS},
    {"view", core_view, METH_VARARGS},
    {"render", core_render, METH_VARARGS},
    {"save", core_save, METH_VARARGS},
    {"main", core_main, METH_O},
    {"allocate", core_allocate, METH_O},
    {"pin", core_pin, METH_O},
    {"unpin", core_unpin, METH_O},
    {"copy", core_copy, METH_VARARGS},
    {"release_staging", core_release_staging, METH_NOARGS},
    {"feed_open", core_feed_open, METH_VARARGS},
    {"feed_start", core_feed_start, METH_VARARGS},
    {"feed_finish", core_feed_finish, METH_VARARGS},
    {"feed_close", core_feed_close, METH_O},
    {"check_fork", core_check_fork, METH_NOARGS},
    {"close_process", core_close_process, METH_NOARGS},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "memstrat._core", .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void); // NOLINT(readability-identifier-naming): Python's name.
PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", memstrat_version()) != 0) {
        Py_CLEAR(module);
    }
    return module;
}
