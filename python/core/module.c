// The module itself, its exceptions, and pinned memory.
#include "core.h"

#include "base/c_locale.h"
#include "compiler/nvrtc.h"

static PyObject *raise_named(const char *name, const char *text) {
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

PyObject *raise_code(memstrat_code code) {
    const char *name = code == MEMSTRAT_BAD_ARGUMENT ? "UsageError" : "RunError";
    return raise_named(code == MEMSTRAT_UNAVAILABLE ? "UnavailableError" : name,
                       memstrat_last_error());
}

Kernel *compile_kernel(const char *path, const char *text, const char *scalars) {
    Error error = {0};
    PyThreadState *thread = PyEval_SaveThread();
    locale_t before = enter_c_locale();
    Kernel *kernel = kernel_open(path, text, scalars, &error);
    if (kernel && !nvrtc_suits_the_driver(&error)) {
        kernel_close(kernel);
        kernel = NULL;
    }
    leave_c_locale(before);
    PyEval_RestoreThread(thread);
    if (!kernel && error.kind == ERROR_USAGE) {
        raise_named("KernelError", error.text);
    } else if (!kernel) {
        raise_error(&error);
    }
    return kernel;
}

static PyObject *core_allocate(PyObject *module, PyObject *size) {
    (void)module;
    size_t bytes = PyLong_AsSize_t(size);
    if (PyErr_Occurred()) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    void *memory = memstrat_alloc(NULL, bytes);
    PyEval_RestoreThread(thread);
    return memory ? PyLong_FromVoidPtr(memory) : raise_code(MEMSTRAT_UNAVAILABLE);
}

static PyObject *core_free(PyObject *module, PyObject *address) {
    (void)module;
    void *memory = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred()) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    memstrat_free(memory);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyObject *core_set_pinned(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer view;
    int pinned = 0;
    if (!PyArg_ParseTuple(arguments, "y*p", &view, &pinned)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    memstrat_code code =
        pinned ? memstrat_pin(view.buf, (size_t)view.len) : memstrat_unpin(view.buf);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    return code ? raise_code(code) : Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"create", core_create, METH_VARARGS},
    {"arrays", core_arrays, METH_O},
    {"run", core_run, METH_VARARGS},
    {"wait", core_wait, METH_VARARGS},
    {"refresh", core_refresh, METH_O},
    {"state", core_state, METH_O},
    {"destroy", core_destroy, METH_O},
    {"measure", core_measure, METH_VARARGS},
    {"render", core_render, METH_VARARGS},
    {"main", core_main, METH_O},
    {"allocate", core_allocate, METH_O},
    {"free", core_free, METH_O},
    {"set_pinned", core_set_pinned, METH_VARARGS},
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
