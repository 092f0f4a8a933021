// Measuring a Python function of GPU arrays, as a pipeline whose elements are rows.
#include "records.h"

#include "base/description.h"
#include "platform/handles.h"
#include "platform/process.h"

#include <locale.h>

typedef struct {
    OwnData own;
    PyObject *call;      // Takes a range's count, before, after, inputs and outputs.
    cudaStream_t stream; // The library's own, on which `call` queues its work.
    cudaEvent_t joint;
    PyThreadState *thread;
    locale_t locale;
    PyObject *raised[3]; // As PyErr_Fetch gives it.
    volatile sig_atomic_t stop;
} Measured;

// A measured pipeline must have one, but every input is the caller's own.
static void generate_nothing(const memstrat_range *range) {
    (void)range;
}

// An exception stops the measurement, and is raised again when that has cleaned up.
static void call_python(Measured *measured, const memstrat_range *range) {
    locale_t ours = uselocale(measured->locale);
    PyEval_RestoreThread(measured->thread);
    PyObject *inputs = PyBytes_FromStringAndSize((const char *)range->inputs, sizeof range->inputs);
    PyObject *outputs =
        inputs ? PyBytes_FromStringAndSize((const char *)range->outputs, sizeof range->outputs)
               : NULL;
    PyObject *result =
        outputs ? PyObject_CallFunction(measured->call, "nnnOO", (Py_ssize_t)range->count,
                                        (Py_ssize_t)range->before, (Py_ssize_t)range->after, inputs,
                                        outputs)
                : NULL;
    if (!result) {
        PyErr_Fetch(&measured->raised[0], &measured->raised[1], &measured->raised[2]);
        measured->stop = 1;
    }
    Py_XDECREF(result);
    Py_XDECREF(outputs);
    Py_XDECREF(inputs);
    measured->thread = PyEval_SaveThread();
    uselocale(ours);
}

static cudaError_t follow(cudaStream_t follower, cudaStream_t leader, cudaEvent_t joint) {
    cudaError_t code = cudaEventRecord(joint, leader);
    return code != cudaSuccess ? code : cudaStreamWaitEvent(follower, joint, 0);
}

// The libraries keep memory and work areas for each stream, so they never see a strategy's, which
// is soon destroyed.
static int launch(const memstrat_range *range, struct CUstream_st *stream) {
    Measured *measured = range->user;
    if (process_is_closed()) {
        measured->stop = 1;
        return cudaErrorCudartUnloading;
    }
    cudaError_t code = follow(measured->stream, stream, measured->joint);
    if (code == cudaSuccess) {
        call_python(measured, range);
        // Even after an exception, as the arrays must outlive what was queued before it.
        code = follow(stream, measured->stream, measured->joint);
    }
    return (int)(measured->stop ? cudaErrorUnknown : code);
}

static int open_device(int device, void *user) {
    (void)device;
    return (int)cudaEventCreateWithFlags(&((Measured *)user)->joint, cudaEventDisableTiming);
}

static void close_device(int device, void *user) {
    (void)device;
    event_destroy(((Measured *)user)->joint, &(Error){0}); // The hook has no way to fail.
}

static memstrat_type type_named(const char *name) {
    static const char *const names[] = {
        [MEMSTRAT_FLOAT] = "float32", [MEMSTRAT_DOUBLE] = "float64",
        [MEMSTRAT_INT32] = "int32",   [MEMSTRAT_INT64] = "int64",
        [MEMSTRAT_HALF] = "float16",  [MEMSTRAT_BFLOAT16] = "bfloat16"};
    for (size_t type = MEMSTRAT_FLOAT; type < COUNT_OF(names); type++) {
        if (strcmp(name, names[type]) == 0) {
            return (memstrat_type)type;
        }
    }
    return MEMSTRAT_BYTES;
}

// False after raising.
static bool read_arrays(PyObject *inputs, PyObject *outputs, size_t halo,
                        memstrat_pipeline *pipeline, OwnData *own) {
    if (PyList_Size(inputs) > MEMSTRAT_MAX_ARRAYS || PyList_Size(outputs) > MEMSTRAT_MAX_ARRAYS) {
        Error error = {0};
        error_set(&error, ERROR_USAGE, "compare takes at most %d inputs, and as many results",
                  MEMSTRAT_MAX_ARRAYS);
        raise_error(&error);
        return false;
    }
    Py_ssize_t size = 0;
    for (Py_ssize_t i = 0; i < PyList_Size(inputs); i++) {
        PyObject *address = NULL;
        if (!PyArg_ParseTuple(PyList_GetItem(inputs, i), "nO!", &size, &PyLong_Type, &address)) {
            return false;
        }
        pipeline->input_sizes[i] = (size_t)size;
        pipeline->input_roles[i] = (memstrat_role){halo ? MEMSTRAT_HALO : MEMSTRAT_PLAIN, halo};
        own->inputs[i] = (OwnArray){PyLong_AsVoidPtr(address), own->elements * (size_t)size};
    }
    for (Py_ssize_t i = 0; i < PyList_Size(outputs); i++) {
        const char *type = NULL;
        if (!PyArg_ParseTuple(PyList_GetItem(outputs, i), "nsd", &size, &type,
                              &own->tolerances[i])) {
            return false;
        }
        pipeline->output_sizes[i] = (size_t)size;
        pipeline->output_types[i] = type_named(type);
        pipeline->output_is_signed[i] = strncmp(type, "int", strlen("int")) == 0;
    }
    return !PyErr_Occurred();
}

// On the caller's thread, for which the libraries keep their modes. So nothing is bound to cores.
PyObject *core_measure_function(PyObject *module, PyObject *arguments) {
    (void)module;
    Measured measured = {.locale = uselocale((locale_t)0)};
    memstrat_pipeline described = {.struct_size = sizeof described,
                                   .fill = generate_nothing,
                                   .launch = launch,
                                   .user = &measured,
                                   .open_device = open_device,
                                   .close_device = close_device,
                                   .launches_from_caller = 1};
    Request request = request_for(&measured.own.pipeline);
    Py_ssize_t rows = 0;
    Py_ssize_t halo = 0;
    PyObject *inputs = NULL;
    PyObject *outputs = NULL;
    PyObject *fields = NULL;
    PyObject *stream = NULL;
    if (!PyArg_ParseTuple(arguments, "sOnnO!O!O!O!", &described.name, &measured.call, &rows, &halo,
                          &PyList_Type, &inputs, &PyList_Type, &outputs, &PyList_Type, &fields,
                          &PyLong_Type, &stream) ||
        !read_fields(fields, &request)) {
        return NULL;
    }
    measured.stream = PyLong_AsVoidPtr(stream);
    measured.own = (OwnData){.is_function = true, .elements = (size_t)rows, .seed = request.seed};
    if (!read_arrays(inputs, outputs, (size_t)halo, &described, &measured.own)) {
        return NULL;
    }
    request.own = &measured.own;
    request.stop = &measured.stop;
    request.no_bind = true;

    Text json = {0};
    Error error = {0};
    measured.thread = PyEval_SaveThread();
    if (pipeline_adopt(&measured.own.pipeline, &described, &error) && process_enter(&error)) {
        measured.own.shape = shape_of(&measured.own.pipeline);
        measure_to_json(&request, &json, &error);
        process_leave();
    }
    PyEval_RestoreThread(measured.thread);
    if (!measured.raised[0]) {
        return text_or_error(&json, &error);
    }
    text_free(&json);
    PyErr_Restore(measured.raised[0], measured.raised[1], measured.raised[2]);
    return NULL;
}
