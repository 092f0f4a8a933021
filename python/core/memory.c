// Pinned memory. A capsule owns each allocation and each pin, so that Ctrl-C cannot lose one.
#include "core.h"

#include "platform/process.h"

#define ALLOCATION "memstrat.allocation"
#define PIN "memstrat.pin"

typedef struct {
    Py_buffer view;
    bool is_pinned;
    unsigned generation; // The child of a fork has no pins to undo.
} PinnedView;

static void free_allocation(PyObject *capsule) {
    void *memory = PyCapsule_GetPointer(capsule, ALLOCATION);
    PyThreadState *thread = PyEval_SaveThread();
    memstrat_free(memory);
    PyEval_RestoreThread(thread);
}

PyObject *core_allocate(PyObject *module, PyObject *size) {
    (void)module;
    size_t bytes = PyLong_AsSize_t(size);
    if (PyErr_Occurred()) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    void *memory = memstrat_alloc(NULL, bytes);
    PyEval_RestoreThread(thread);
    if (!memory) {
        Error error = {0};
        code_ok(&error, MEMSTRAT_UNAVAILABLE);
        return raise_error(&error);
    }
    PyObject *capsule = PyCapsule_New(memory, ALLOCATION, free_allocation);
    if (!capsule) {
        memstrat_free(memory);
        return NULL;
    }
    return Py_BuildValue("NN", capsule, PyLong_FromVoidPtr(memory));
}

static bool unpin(PinnedView *pin, Error *error) {
    if (pin->is_pinned && pin->generation == process_generation()) {
        pin->is_pinned = false;
        PyThreadState *thread = PyEval_SaveThread();
        code_ok(error, memstrat_unpin(pin->view.buf));
        PyEval_RestoreThread(thread);
    }
    PyBuffer_Release(&pin->view);
    return error->kind == ERROR_NONE;
}

static void free_pin(PyObject *capsule) {
    PinnedView *pin = PyCapsule_GetPointer(capsule, PIN);
    unpin(pin, &(Error){0});
    free(pin);
}

PyObject *core_pin(PyObject *module, PyObject *view) {
    (void)module;
    PinnedView *pin = calloc(1, sizeof *pin);
    PyObject *capsule = pin ? PyCapsule_New(pin, PIN, free_pin) : PyErr_NoMemory();
    if (!pin || !capsule) {
        free(pin);
        return NULL;
    }
    Error error = {0};
    if (PyObject_GetBuffer(view, &pin->view, PyBUF_SIMPLE) == 0) {
        pin->generation = process_generation();
        PyThreadState *thread = PyEval_SaveThread();
        pin->is_pinned = code_ok(&error, memstrat_pin(pin->view.buf, (size_t)pin->view.len));
        PyEval_RestoreThread(thread);
    }
    if (!pin->is_pinned) {
        Py_CLEAR(capsule);
    }
    return error.kind == ERROR_NONE ? capsule : raise_error(&error);
}

PyObject *core_unpin(PyObject *module, PyObject *capsule) {
    (void)module;
    PinnedView *pin = PyCapsule_GetPointer(capsule, PIN);
    if (!pin) {
        return NULL;
    }
    Error error = {0};
    return unpin(pin, &error) ? Py_NewRef(Py_None) : raise_error(&error);
}
