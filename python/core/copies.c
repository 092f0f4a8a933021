// Copies between host buffers and DLPack tensors: at once, and in the background through a feed.
#include "core.h"

#include "platform/call.h"
#include "staging/copy_queue.h"
#include "staging/drop_in.h"

#define FEED "memstrat.feed"

// Between two looks for Ctrl-C.
#define WAIT_S 0.05

typedef struct {
    void *device;
    int gpu;
    Strided host;
    enum cudaMemcpyKind kind;
    cudaStream_t stream;
} Copy;

// The feed holds both sides of each move, so that no interrupt can free them under it.
typedef struct {
    Feed *feed; // NULL once it is closed.
    int gpu;
    PyObject *held; // By the address of the move.
} FeedHandle;

static int to_pointer(PyObject *number, void *pointer) {
    *(void **)pointer = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static bool is_packed(const DLTensor *tensor, size_t bytes) {
    int64_t items = 1;
    bool packed = true;
    for (int32_t axis = tensor->ndim; axis-- > 0; items *= tensor->shape[axis]) {
        packed &= !tensor->strides || tensor->shape[axis] == 1 || tensor->strides[axis] == items;
    }
    return (packed || items == 0) &&
           (size_t)items * tensor->dtype.bits / 8 * tensor->dtype.lanes == bytes;
}

// `view` is a memoryview, which keeps the host's side in place. False after raising.
static bool describe(PyObject *capsule, PyObject *view, int up, Copy *copy) {
    const DLManagedTensor *managed = PyCapsule_GetPointer(capsule, DLPACK_CAPSULE);
    Py_buffer buffer;
    if (!managed || PyObject_GetBuffer(view, &buffer, up ? PyBUF_STRIDED_RO : PyBUF_STRIDED) != 0) {
        return false;
    }
    strided_begin(&copy->host, buffer.buf, (size_t)buffer.itemsize);
    for (int axis = buffer.ndim; axis-- > 0;) {
        strided_add_outer_axis(&copy->host, (size_t)buffer.shape[axis], buffer.strides[axis]);
    }
    PyBuffer_Release(&buffer);
    const DLTensor *tensor = &managed->dl_tensor;
    copy->device = (char *)tensor->data + tensor->byte_offset;
    copy->gpu = tensor->device.device_id;
    copy->kind = up ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    if ((tensor->device.device_type != kDLCUDA && tensor->device.device_type != kDLCUDAManaged) ||
        !is_packed(tensor, copy->host.bytes)) {
        raise_error(&(Error){
            ERROR_USAGE, "the GPU's array is not contiguous CUDA memory of the host array's size"});
        return false;
    }
    return true;
}

static PyObject *none_or_raise(const Error *error) {
    return error->kind == ERROR_NONE ? Py_NewRef(Py_None) : raise_error(error);
}

PyObject *core_copy(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = NULL;
    PyObject *view = NULL;
    int up = 0;
    Copy copy;
    if (!PyArg_ParseTuple(arguments, "OOpO&", &capsule, &view, &up, to_pointer, &copy.stream) ||
        !describe(capsule, view, up, &copy)) {
        return NULL;
    }
    Call call;
    Gpu gpu = {.facts.index = (size_t)copy.gpu};
    PyThreadState *thread = PyEval_SaveThread();
    (void)(call_begin(&call) && call_use_gpu(&call, &gpu) &&
           transfer(copy.device, &copy.host, copy.kind, copy.stream, 1, &call.error));
    call_end(&call);
    PyEval_RestoreThread(thread);
    return none_or_raise(&call.error);
}

PyObject *core_release_staging(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    PyThreadState *thread = PyEval_SaveThread();
    memstrat_release_staging();
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

// A thread that the exiting process turns away leaves the arrays to the moves that may use them.
static void close_feed(FeedHandle *handle, Call *call) {
    Feed *feed = handle->feed;
    handle->feed = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    bool entered = call_begin(call);
    if (entered && feed && gpu_check_fork(&(Error){0})) {
        call_relax_capture(call);
        feed_close(feed, &call->error);
    }
    call_end(call);
    PyEval_RestoreThread(thread);
    if (entered) {
        Py_CLEAR(handle->held);
    }
}

static void free_feed(PyObject *capsule) {
    Call call;
    FeedHandle *handle = PyCapsule_GetPointer(capsule, FEED);
    close_feed(handle, &call);
    free(handle);
}

PyObject *core_feed_open(PyObject *module, PyObject *arguments) {
    (void)module;
    int gpu = 0;
    if (!PyArg_ParseTuple(arguments, "i", &gpu)) {
        return NULL;
    }
    FeedHandle *handle = calloc(1, sizeof *handle);
    PyObject *capsule = handle ? PyCapsule_New(handle, FEED, free_feed) : PyErr_NoMemory();
    if (!handle || !capsule) {
        free(handle);
        return NULL;
    }
    Call call;
    handle->gpu = gpu;
    PyThreadState *thread = PyEval_SaveThread();
    handle->feed = call_begin(&call) ? feed_open(gpu, &call.error) : NULL;
    call_end(&call);
    PyEval_RestoreThread(thread);
    handle->held = handle->feed ? PyDict_New() : raise_error(&call.error);
    if (!handle->held) {
        Py_CLEAR(capsule);
    }
    return capsule;
}

static int to_open_feed(PyObject *capsule, void *result) {
    FeedHandle *handle = *(FeedHandle **)result = PyCapsule_GetPointer(capsule, FEED);
    if (handle && !handle->feed) {
        raise_error(&(Error){ERROR_USAGE, "the feed is closed"});
    }
    return handle && handle->feed;
}

PyObject *core_feed_start(PyObject *module, PyObject *arguments) {
    (void)module;
    FeedHandle *handle = NULL;
    PyObject *capsule = NULL;
    PyObject *view = NULL;
    int up = 0;
    Copy copy;
    if (!PyArg_ParseTuple(arguments, "O&OOpO&", to_open_feed, &handle, &capsule, &view, &up,
                          to_pointer, &copy.stream) ||
        !describe(capsule, view, up, &copy)) {
        return NULL;
    }
    if (copy.gpu != handle->gpu) {
        return raise_error(&(Error){
            ERROR_USAGE, "an array is on another GPU than the one that was current at the start"});
    }
    Call call;
    PyThreadState *thread = PyEval_SaveThread();
    Move *move = call_begin(&call) ? feed_start(handle->feed, copy.device, &copy.host, copy.kind,
                                                copy.stream, &call.error)
                                   : NULL;
    call_end(&call);
    PyEval_RestoreThread(thread);
    if (!move) {
        return raise_error(&call.error);
    }
    PyObject *ticket = PyLong_FromVoidPtr(move);
    PyObject *sides = PyTuple_Pack(2, capsule, view);
    if (!ticket || !sides || PyDict_SetItem(handle->held, ticket, sides) != 0) {
        Py_CLEAR(ticket);
        close_feed(handle, &call);
    }
    Py_XDECREF(sides);
    return ticket;
}

PyObject *core_feed_finish(PyObject *module, PyObject *arguments) {
    (void)module;
    FeedHandle *handle = NULL;
    PyObject *ticket = NULL;
    cudaStream_t stream = NULL;
    if (!PyArg_ParseTuple(arguments, "O&OO&", to_open_feed, &handle, &ticket, to_pointer,
                          &stream)) {
        return NULL;
    }
    if (!PyDict_GetItem(handle->held, ticket)) {
        return raise_error(&(Error){ERROR_USAGE, "the feed has no such move"});
    }
    Move *move = PyLong_AsVoidPtr(ticket);
    Call call;
    for (bool done = false; !done;) {
        if (PyErr_CheckSignals() != 0) {
            return NULL;
        }
        PyThreadState *thread = PyEval_SaveThread();
        done = !call_begin(&call) || feed_await(handle->feed, move, WAIT_S);
        if (done && call.entered) {
            feed_finish(move, stream, &call.error);
        }
        call_end(&call);
        PyEval_RestoreThread(thread);
    }
    if (call.error.kind != ERROR_NONE) { // Only closing waits for what a failed move has queued.
        Call closing;
        close_feed(handle, &closing);
        return raise_error(&call.error);
    }
    return PyDict_DelItem(handle->held, ticket) == 0 ? Py_NewRef(Py_None) : NULL;
}

PyObject *core_feed_close(PyObject *module, PyObject *capsule) {
    (void)module;
    FeedHandle *handle = PyCapsule_GetPointer(capsule, FEED);
    if (!handle) {
        return NULL;
    }
    Call call;
    close_feed(handle, &call);
    return none_or_raise(&call.error);
}
