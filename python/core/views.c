// Device memory as a DLPack capsule, from which a library makes an array of its own.
#include "core.h"

typedef struct {
    DLManagedTensor managed;
    int64_t lengths_and_strides[];
} View;

// A library may drop its array on any thread, and after the interpreter has ended.
static void delete_view(DLManagedTensor *managed) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(managed->manager_ctx);
        PyGILState_Release(state);
    }
    free(managed);
}

// A library that takes the capsule renames it.
static void delete_unless_taken(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, DLPACK_CAPSULE)) {
        delete_view(PyCapsule_GetPointer(capsule, DLPACK_CAPSULE));
    }
}

PyObject *core_view(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *pattern = NULL;
    Py_ssize_t rows = 0;
    PyObject *address = NULL;
    PyObject *owner = NULL;
    if (!PyArg_ParseTuple(arguments, "OnOO", &pattern, &rows, &address, &owner)) {
        return NULL;
    }
    const DLManagedTensor *like = PyCapsule_GetPointer(pattern, DLPACK_CAPSULE);
    void *data = like && address != Py_None ? PyLong_AsVoidPtr(address) : NULL;
    if (!like || PyErr_Occurred()) {
        return NULL;
    }
    size_t axes = (size_t)like->dl_tensor.ndim;
    View *view = malloc(sizeof *view + 2 * axes * sizeof(int64_t));
    if (!view) {
        return PyErr_NoMemory();
    }
    view->managed = (DLManagedTensor){like->dl_tensor, Py_NewRef(owner), delete_view};
    DLTensor *tensor = &view->managed.dl_tensor;
    tensor->data = data ? data : (char *)tensor->data + tensor->byte_offset;
    tensor->byte_offset = 0;
    tensor->device.device_type = kDLCUDA; // Even for managed memory, whose type PyTorch refuses.
    tensor->shape = view->lengths_and_strides;
    tensor->strides = view->lengths_and_strides + axes;
    int64_t stride = 1;
    for (size_t axis = axes; axis-- > 0;) {
        tensor->shape[axis] = axis ? like->dl_tensor.shape[axis] : rows;
        tensor->strides[axis] = stride;
        stride *= tensor->shape[axis];
    }
    PyObject *capsule = PyCapsule_New(view, DLPACK_CAPSULE, delete_unless_taken);
    if (!capsule) {
        delete_view(&view->managed);
    }
    return capsule;
}
