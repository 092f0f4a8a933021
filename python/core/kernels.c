// Opens a kernel as Python gives it, and describes its parameters to Python.
#include "core.h"

#include "base/c_locale.h"
#include "compiler/array_rules.h"
#include "compiler/fields.h"
#include "compiler/toolchain.h"
#include "platform/device.h"
#include "platform/process.h"

// As NumPy names them, and ml_dtypes bfloat16.
static const char kinds[] = {
    [OPAQUE_VALUES] = 'V', [FLOAT_VALUES] = 'f',  [SIGNED_VALUES] = 'i', [UNSIGNED_VALUES] = 'u',
    [BOOL_VALUES] = 'b',   [BFLOAT_VALUES] = 'E', [POINTER_VALUES] = 'V'};

ValueKind kind_of_letter(char letter) {
    const char *found = memchr(kinds, letter, sizeof kinds);
    return found ? (ValueKind)(found - kinds) : OPAQUE_VALUES;
}

// The words stay the tuple's. Free the items, also after a failure.
static int to_words(PyObject *tuple, void *address) {
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0) {
        return false;
    }
    char **items = calloc((size_t)count + 1, sizeof *items);
    *(Words *)address = (Words){(const char *const *)items, (size_t)count};
    bool ok = items || PyErr_NoMemory();
    for (Py_ssize_t i = 0; ok && i < count; i++) {
        ok = PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &items[i], NULL) == 0;
    }
    return ok;
}

static bool read_source(PyObject *object, KernelSource *source) {
    SourceFile *file = &source->file;
    Py_ssize_t length = 0;
    PyObject *values = NULL;
    if (!PyArg_ParseTuple(object, "yz#O&O&O&O&O", &file->path, &file->text, &length, to_words,
                          &source->declarations, to_words, &file->folders, to_words, &file->macros,
                          to_words, &source->scalars, &values)) {
        return false;
    }
    return !file->text || strlen(file->text) == (size_t)length ||
           raise_error(&(Error){ERROR_USAGE, "the kernel's text has a null character"});
}

// Runs Python's signal handlers. An exception that one raises stays set.
static bool should_stop(void) {
    if (process_is_closed()) {
        return true;
    }
    PyGILState_STATE state = PyGILState_Ensure();
    bool raised = PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return raised;
}

static Kernel *open_without_the_gil(KernelSource *source) {
    source->file.should_stop = should_stop;
    Error error = {0};
    PyThreadState *thread = PyEval_SaveThread();
    Kernel *kernel = NULL;
    if (process_enter(&error)) {
        locale_t before = enter_c_locale();
        kernel = kernel_open(source, &error);
        if (kernel && !(gpu_check_fork(&error) && nvrtc_suits_the_driver(&error))) {
            kernel_close(kernel);
            kernel = NULL;
        }
        leave_c_locale(before);
        process_leave();
    }
    PyEval_RestoreThread(thread);
    if (!kernel && error.kind == ERROR_USAGE) {
        raise_named("KernelError", error.text);
    } else if (!kernel && !PyErr_Occurred()) {
        raise_error(&error);
    }
    return kernel;
}

// Takes the reference to `item`, and clears the list after a failure.
static void append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) != 0) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(item);
}

static PyObject *dtype_of(const Kernel *kernel, const Parameter *parameter) {
    Text text = {0};
    fields_say_dtype(kernel, parameter, &text);
    PyObject *dtype = text.failed ? PyErr_NoMemory() : PyUnicode_FromString(text_string(&text));
    text_free(&text);
    return dtype;
}

static PyObject *describe_arrays(const Kernel *kernel) {
    Shape shape = shape_of(&kernel->pipeline);
    Shape planned = shape_of(&kernel->for_plans);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < shape.count; i++) {
        const Array *array = &shape.arrays[i];
        const Parameter *parameter = kernel_array(kernel, i);
        const ParameterType *type = &parameter->type;
        append(&list,
               Py_BuildValue("sCnnnNNNNNNi", parameter->name, kinds[type->kind],
                             (Py_ssize_t)type->value_size, (Py_ssize_t)type->size,
                             (Py_ssize_t)array->size, PyBool_FromLong(type->is_vector),
                             PyBool_FromLong(array->role & CUT && !parameter->has_own_length),
                             PyBool_FromLong(array->role & WRITTEN),
                             PyBool_FromLong(array->role & ROLE_IN_PLACE),
                             PyBool_FromLong(planned.arrays[i].role & UPLOADED),
                             dtype_of(kernel, parameter), (int)kernel_shape_rule(kernel, i)));
    }
    return list;
}

static PyObject *describe_scalars(const Kernel *kernel) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < kernel->count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        const ParameterType *type = &parameter->type;
        if (parameter->gets == GETS_SCALAR) {
            append(&list, Py_BuildValue("sCnnnNN", parameter->name, kinds[type->kind],
                                        (Py_ssize_t)type->value_size, (Py_ssize_t)type->size,
                                        (Py_ssize_t)parameter->offset,
                                        PyBool_FromLong(parameter->sets_a_length),
                                        dtype_of(kernel, parameter)));
        }
    }
    return list;
}

static PyObject *usual_arguments(const Kernel *kernel) {
    return PyBytes_FromStringAndSize(kernel->pipeline.arguments,
                                     (Py_ssize_t)kernel->pipeline.argument_size);
}

PyObject *describe_kernel(const Kernel *kernel) {
    PyObject *arrays = describe_arrays(kernel);
    PyObject *scalars = arrays ? describe_scalars(kernel) : NULL;
    if (!scalars) {
        Py_XDECREF(arrays);
        return NULL;
    }
    return Py_BuildValue("ysNNN", text_string(&kernel->text), kernel->hash.text, arrays, scalars,
                         usual_arguments(kernel));
}

static bool set_scalars(Kernel *kernel, PyObject *source) {
    PyObject *scalars = describe_scalars(kernel);
    PyObject *packed =
        scalars ? PyObject_CallMethod(source, "arguments", "NN", scalars, usual_arguments(kernel))
                : NULL;
    const char *arguments = packed ? PyBytes_AsString(packed) : NULL;
    Error error = {0};
    bool ok = arguments && (kernel_set_arguments(kernel, arguments, &error) || raise_error(&error));
    Py_XDECREF(packed);
    return ok;
}

Kernel *compile_kernel(PyObject *source, size_t device) {
    KernelSource given = {.device = device};
    Kernel *kernel = read_source(source, &given) ? open_without_the_gil(&given) : NULL;
    if (kernel && given.scalars.count > 0 && !set_scalars(kernel, source)) {
        kernel_close(kernel);
        kernel = NULL;
    }
    free((void *)given.declarations.items);
    free((void *)given.file.folders.items);
    free((void *)given.file.macros.items);
    free((void *)given.scalars.items);
    return kernel;
}
