// Plans of compiled kernels. The Python side checks the arrays' types and lengths, and lets one
// call at a time reach a plan.
#include "core.h"

#include "model/shape.h"

#define CAPSULE "memstrat.plan"

typedef struct {
    Kernel *kernel;
    memstrat_plan *plan;
    Shape shape;
    size_t alignments[MAX_ARRAYS];
} Handle;

static void close_handle(Handle *handle) {
    PyThreadState *thread = PyEval_SaveThread();
    memstrat_plan_destroy(handle->plan);
    kernel_close(handle->kernel);
    *handle = (Handle){0};
    PyEval_RestoreThread(thread);
}

static void free_capsule(PyObject *capsule) {
    Handle *handle = PyCapsule_GetPointer(capsule, CAPSULE);
    close_handle(handle);
    free(handle);
}

static Handle *open_handle(PyObject *capsule) {
    Handle *handle = PyCapsule_GetPointer(capsule, CAPSULE);
    if (handle && !handle->plan) {
        raise_error(&(Error){ERROR_USAGE, "the plan is closed"});
        return NULL;
    }
    return handle;
}

// A parameter's place among the inputs and then the outputs, or MAX_ARRAYS if it is no array.
static size_t place_of(const Handle *handle, size_t parameter) {
    const Kernel *kernel = handle->kernel;
    Gets gets = kernel->gets[parameter];
    return gets > GETS_OUTPUT
               ? MAX_ARRAYS
               : kernel->array[parameter] + (gets == GETS_OUTPUT ? handle->shape.inputs : 0);
}

static int to_size(PyObject *number, void *size) {
    *(size_t *)size = PyLong_AsSize_t(number);
    return !PyErr_Occurred();
}

PyObject *core_create(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path = NULL;
    const char *text = NULL;
    const char *scalars = NULL;
    int pinned = 0;
    memstrat_plan_options options = MEMSTRAT_PLAN_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "(yzs)szpp(O&O&O&O&O&)", &path, &text, &scalars,
                          &options.strategy, &options.tuning, &pinned, &options.quick, to_size,
                          &options.elements, to_size, &options.runs, to_size, &options.device,
                          to_size, &options.threads, to_size, &options.in_flight)) {
        return NULL;
    }
    options.memory = pinned ? MEMSTRAT_PINNED_MEMORY : MEMSTRAT_ANY_MEMORY;
    Handle *handle = calloc(1, sizeof *handle);
    if (!handle) {
        return PyErr_NoMemory();
    }
    PyObject *capsule = PyCapsule_New(handle, CAPSULE, free_capsule);
    if (!capsule) {
        free(handle);
        return NULL;
    }
    handle->kernel = compile_kernel(path, text, scalars);
    if (!handle->kernel) {
        Py_DECREF(capsule);
        return NULL;
    }
    handle->shape = shape_of(&handle->kernel->pipeline);
    for (size_t i = 0; i < handle->kernel->declarations.count; i++) {
        size_t size = handle->kernel->types[i].size;
        if (place_of(handle, i) < MAX_ARRAYS) {
            handle->alignments[place_of(handle, i)] = min_size(16, size & -size);
        }
    }
    PyThreadState *thread = PyEval_SaveThread();
    memstrat_code code = memstrat_plan_create(&handle->kernel->pipeline, &options, &handle->plan);
    PyEval_RestoreThread(thread);
    if (code) {
        raise_code(code);
        Py_CLEAR(capsule);
    }
    return capsule;
}

PyObject *core_arrays(PyObject *module, PyObject *capsule) {
    static const char kinds[] = {[OPAQUE_VALUES] = 'V',
                                 [FLOAT_VALUES] = 'f',
                                 [SIGNED_VALUES] = 'i',
                                 [UNSIGNED_VALUES] = 'u'};
    (void)module;
    const Handle *handle = open_handle(capsule);
    PyObject *list = handle ? PyList_New((Py_ssize_t)handle->shape.count) : NULL;
    for (size_t i = 0; list && i < handle->kernel->declarations.count; i++) {
        if (place_of(handle, i) == MAX_ARRAYS) {
            continue;
        }
        const Array *array = &handle->shape.arrays[place_of(handle, i)];
        const ParameterType *type = &handle->kernel->types[i];
        PyObject *item = Py_BuildValue(
            "sCnnnNN", handle->kernel->declarations.parameters[i].name, kinds[type->kind],
            (Py_ssize_t)type->value_size, (Py_ssize_t)array->size,
            (Py_ssize_t)(array->role & CUT ? 0 : array->length),
            PyBool_FromLong(array->role & WRITTEN), PyBool_FromLong(array->role & ROLE_IN_PLACE));
        if (!item || PyList_SetItem(list, (Py_ssize_t)place_of(handle, i), item) != 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

// The caller's memoryviews keep the addresses valid.
static bool find_addresses(const Handle *handle, PyObject *views, size_t count, void **addresses) {
    for (size_t i = 0; i < handle->shape.count; i++) {
        const Array *array = &handle->shape.arrays[i];
        PyObject *item = PyList_GetItem(views, (Py_ssize_t)i);
        Py_buffer view;
        if (!item || PyObject_GetBuffer(
                         item, &view, array->role & WRITTEN ? PyBUF_WRITABLE : PyBUF_SIMPLE) != 0) {
            return false;
        }
        addresses[i] = view.buf;
        bool fits = (size_t)view.len == array_bytes(array, count);
        PyBuffer_Release(&view);
        if (!fits || (count > 0 && (uintptr_t)addresses[i] % handle->alignments[i] != 0)) {
            Error error = {0};
            error_set(&error, ERROR_USAGE, "array %zu %s", i + 1,
                      fits ? "is not aligned as its type requires" : "has the wrong length");
            raise_error(&error);
            return false;
        }
    }
    return true;
}

PyObject *core_run(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = NULL;
    PyObject *views = NULL;
    size_t count = 0;
    int waits = 0;
    void *addresses[MAX_ARRAYS];
    const Handle *handle =
        PyArg_ParseTuple(arguments, "OOO&p", &capsule, &views, to_size, &count, &waits)
            ? open_handle(capsule)
            : NULL;
    if (!handle || !find_addresses(handle, views, count, addresses)) {
        return NULL;
    }
    const void *const *inputs = (const void *const *)addresses;
    void *const *outputs = addresses + handle->shape.inputs;
    uint64_t ticket = 0;
    PyThreadState *thread = PyEval_SaveThread();
    memstrat_code code = waits
                             ? memstrat_plan_execute(handle->plan, inputs, outputs, count)
                             : memstrat_plan_submit(handle->plan, inputs, outputs, count, &ticket);
    PyEval_RestoreThread(thread);
    return code ? raise_code(code) : PyLong_FromUnsignedLongLong(ticket);
}

PyObject *core_wait(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = NULL;
    unsigned long long ticket = 0;
    const Handle *handle =
        PyArg_ParseTuple(arguments, "OK", &capsule, &ticket) ? open_handle(capsule) : NULL;
    if (!handle) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    memstrat_code code = memstrat_plan_wait(handle->plan, ticket);
    PyEval_RestoreThread(thread);
    return code ? raise_code(code) : Py_NewRef(Py_None);
}

PyObject *core_refresh(PyObject *module, PyObject *capsule) {
    (void)module;
    const Handle *handle = open_handle(capsule);
    if (!handle) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    memstrat_code code = memstrat_plan_refresh(handle->plan);
    PyEval_RestoreThread(thread);
    return code ? raise_code(code) : Py_NewRef(Py_None);
}

PyObject *core_state(PyObject *module, PyObject *capsule) {
    (void)module;
    const Handle *handle = open_handle(capsule);
    return handle ? Py_BuildValue("ss", memstrat_plan_strategy(handle->plan),
                                  memstrat_plan_tuning(handle->plan))
                  : NULL;
}

PyObject *core_destroy(PyObject *module, PyObject *capsule) {
    (void)module;
    Handle *handle = PyCapsule_GetPointer(capsule, CAPSULE);
    if (!handle) {
        return NULL;
    }
    close_handle(handle);
    Py_RETURN_NONE;
}
