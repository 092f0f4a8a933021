// Plans of compiled kernels, as Python sees them. The Python side checks the arrays' types.
#include "handle.h"

#include "platform/process.h"

#define HANDLE "memstrat.plan"
#define SUBMISSION "memstrat.submission"

// A thread that the exiting process turns away frees nothing, as work may still be running.
static void free_handle(PyObject *capsule) {
    Handle *handle = PyCapsule_GetPointer(capsule, HANDLE);
    Turn turn;
    if (turn_begin(&turn, handle)) {
        handle_close(&turn);
    }
    bool told = turn_end(&turn);
    if (!turn.entered) {
        return;
    }
    if (!told) {
        PyObject *under_way[3];
        PyErr_Fetch(&under_way[0], &under_way[1], &under_way[2]);
        raise_error(&turn.error);
        PyErr_WriteUnraisable(NULL);
        PyErr_Restore(under_way[0], under_way[1], under_way[2]);
    }
    kernel_close(handle->kernel);
    text_free(&handle->warning);
    free(handle);
}

static void free_submission(PyObject *capsule) {
    free(PyCapsule_GetPointer(capsule, SUBMISSION));
}

static PyObject *conclude(Turn *turn) {
    if (!turn_end(turn)) {
        return raise_error(&turn->error);
    }
    return !turn->warning || warn_user(turn->warning) ? Py_NewRef(Py_None) : NULL;
}

static int to_handle(PyObject *capsule, void *handle) {
    return (*(Handle **)handle = PyCapsule_GetPointer(capsule, HANDLE)) != NULL;
}

static int to_size(PyObject *number, void *size) {
    *(size_t *)size = PyLong_AsSize_t(number);
    return !PyErr_Occurred();
}

PyObject *core_compile(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *source = NULL;
    size_t device = 0;
    Kernel *kernel = PyArg_ParseTuple(arguments, "OO&", &source, to_size, &device)
                         ? compile_kernel(source, device)
                         : NULL;
    if (!kernel) {
        return NULL;
    }
    Handle *handle = malloc(sizeof *handle);
    PyObject *capsule = handle ? PyCapsule_New(handle, HANDLE, free_handle) : PyErr_NoMemory();
    if (!handle || !capsule) {
        kernel_close(kernel);
        free(handle);
        return NULL;
    }
    *handle = (Handle){.kernel = kernel,
                       .shape = shape_of(&kernel->pipeline),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .generation = process_generation()};
    for (size_t i = 0; i < handle->shape.count; i++) {
        size_t size = kernel_array(kernel, i)->type.size;
        handle->alignments[i] = min_size(16, size & -size);
    }
    return capsule;
}

PyObject *core_describe(PyObject *module, PyObject *capsule) {
    (void)module;
    Handle *handle = NULL;
    return to_handle(capsule, (void *)&handle) ? describe_kernel(handle->kernel) : NULL;
}

PyObject *core_sizes(PyObject *module, PyObject *arguments) {
    (void)module;
    Handle *handle = NULL;
    size_t count = 0;
    Error error = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&", to_handle, &handle, to_size, &count)) {
        return NULL;
    }
    const Shape *shape = &handle->shape;
    if (count > 0 && !shape_takes(shape, count, "the count", &error)) {
        return raise_error(&error);
    }
    PyObject *sizes = PyList_New((Py_ssize_t)shape->count);
    for (size_t i = 0; sizes && i < shape->count; i++) {
        PyObject *size = PyLong_FromSize_t(array_bytes(&shape->arrays[i], count));
        if (!size || PyList_SetItem(sizes, (Py_ssize_t)i, size) != 0) {
            Py_CLEAR(sizes);
        }
    }
    return sizes;
}

PyObject *core_open(PyObject *module, PyObject *arguments) {
    (void)module;
    Handle *handle = NULL;
    int pinned = 0;
    int checks = 0;
    memstrat_plan_options options = MEMSTRAT_PLAN_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "O&szppp(O&O&O&O&O&)", to_handle, &handle, &options.strategy,
                          &options.tuning, &pinned, &options.quick, &checks, to_size,
                          &options.elements, to_size, &options.runs, to_size, &options.device,
                          to_size, &options.threads, to_size, &options.in_flight)) {
        return NULL;
    }
    options.check = checks ? MEMSTRAT_CHECK_ALWAYS : MEMSTRAT_CHECK_DEFAULT;
    options.memory = pinned ? MEMSTRAT_PINNED_MEMORY : MEMSTRAT_ANY_MEMORY;
    Turn turn;
    if (turn_begin(&turn, handle)) {
        handle_open(&turn, &options);
    }
    return conclude(&turn);
}

static bool find_addresses(const Handle *handle, PyObject *views, Operands *operands) {
    for (size_t i = 0; i < handle->shape.count; i++) {
        const Array *array = &handle->shape.arrays[i];
        PyObject *item = PyList_GetItem(views, (Py_ssize_t)i);
        Py_buffer view;
        if (!item || PyObject_GetBuffer(
                         item, &view, array->role & WRITTEN ? PyBUF_WRITABLE : PyBUF_SIMPLE) != 0) {
            return false;
        }
        operands->addresses[i] = view.buf;
        bool fits = (size_t)view.len == array_bytes(array, operands->count);
        PyBuffer_Release(&view);
        if (!fits || (operands->count > 0 &&
                      (uintptr_t)operands->addresses[i] % handle->alignments[i] != 0)) {
            Error error = {0};
            error_set(&error, ERROR_USAGE, "%s %s", kernel_array(handle->kernel, i)->name,
                      fits ? "is not aligned as its type requires" : "has the wrong length");
            raise_error(&error);
            return false;
        }
    }
    operands->views = Py_NewRef(views);
    return true;
}

// The library refuses these too, but in the words of C.
static bool check_apart(const Handle *handle, const Operands *operands) {
    const Shape *shape = &handle->shape;
    for (size_t i = shape->inputs; operands->count > 0 && i < shape->count; i++) {
        for (size_t other = 0; other < i; other++) {
            uintptr_t distance =
                (uintptr_t)operands->addresses[i] - (uintptr_t)operands->addresses[other];
            if (distance < array_bytes(&shape->arrays[other], operands->count) ||
                -distance < array_bytes(&shape->arrays[i], operands->count)) {
                const char *name = kernel_array(handle->kernel, i)->name;
                Error error = {0};
                error_set(&error, ERROR_USAGE,
                          "%s overlaps %s; give it an array of its own. To change an array in "
                          "place, let the kernel read and write one parameter, and pass the array "
                          "only in out=",
                          name, kernel_array(handle->kernel, other)->name);
                raise_error(&error);
                return false;
            }
        }
    }
    return true;
}

static bool find_frozen(const Shape *shape, PyObject *views, PyObject **frozen) {
    bool ok = true;
    for (size_t i = 0; ok && i < shape->inputs; i++) {
        if (shape->arrays[i].frozen) {
            *frozen = *frozen ? *frozen : PyList_New(0);
            ok = *frozen && PyList_Append(*frozen, PyList_GetItem(views, (Py_ssize_t)i)) == 0;
        }
    }
    return ok;
}

// `arrays` is what Signature.check returns. Call release_operands, also after a failure.
static bool read_arrays(const Handle *handle, PyObject *arrays, Operands *operands) {
    PyObject *objects = NULL;
    PyObject *views = NULL;
    int out_is_given = 0;
    bool ok = PyArg_ParseTuple(arrays, "OOO&p", &objects, &views, to_size, &operands->count,
                               &out_is_given) &&
              find_addresses(handle, views, operands) && check_apart(handle, operands) &&
              find_frozen(&handle->shape, views, &operands->frozen);
    operands->may_be_bound = out_is_given;
    return ok;
}

static bool read_call(PyObject *arguments, Handle **handle, Operands *operands) {
    PyObject *arrays = NULL;
    const char *scalars = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "O&Oz#", to_handle, handle, &arrays, &scalars, &size)) {
        return false;
    }
    if (scalars && (size_t)size != (*handle)->kernel->pipeline.argument_size) {
        PyErr_BadArgument();
        return false;
    }
    operands->scalars = scalars;
    return read_arrays(*handle, arrays, operands);
}

static void release_operands(Operands *operands) {
    Py_XDECREF(operands->views);
    Py_XDECREF(operands->frozen);
}

PyObject *core_run(PyObject *module, PyObject *arguments) {
    (void)module;
    Handle *handle = NULL;
    Operands operands = {0};
    PyObject *result = NULL;
    if (read_call(arguments, &handle, &operands)) {
        Turn turn;
        if (turn_begin(&turn, handle)) {
            handle_execute(&turn, &operands);
        }
        result = conclude(&turn);
    }
    release_operands(&operands);
    return result;
}

static PyObject *submit(Handle *handle, Operands *operands) {
    Submission *submission = calloc(1, sizeof *submission);
    PyObject *capsule =
        submission ? PyCapsule_New(submission, SUBMISSION, free_submission) : PyErr_NoMemory();
    if (!submission || !capsule) {
        free(submission);
        return NULL;
    }
    submission->capsule = Py_NewRef(capsule);
    Turn turn;
    bool is_pending = turn_begin(&turn, handle) && handle_submit(&turn, operands, submission);
    PyObject *none = conclude(&turn);
    if (!is_pending) {
        Py_DECREF(capsule);
    }
    if (!none) {
        Py_CLEAR(capsule);
    }
    Py_XDECREF(none);
    return capsule;
}

PyObject *core_submit(PyObject *module, PyObject *arguments) {
    (void)module;
    Handle *handle = NULL;
    Operands operands = {0};
    PyObject *submission =
        read_call(arguments, &handle, &operands) ? submit(handle, &operands) : NULL;
    release_operands(&operands);
    return submission;
}

PyObject *core_wait(PyObject *module, PyObject *arguments) {
    (void)module;
    Handle *handle = NULL;
    PyObject *capsule = NULL;
    Submission *submission = PyArg_ParseTuple(arguments, "O&O", to_handle, &handle, &capsule)
                                 ? PyCapsule_GetPointer(capsule, SUBMISSION)
                                 : NULL;
    if (!submission) {
        return NULL;
    }
    Turn turn;
    if (turn_begin(&turn, handle)) {
        handle_wait(&turn, submission);
    }
    return conclude(&turn);
}

PyObject *core_bind(PyObject *module, PyObject *arguments) {
    (void)module;
    Handle *handle = NULL;
    PyObject *arrays = NULL;
    int plans_anew = 0;
    Operands operands = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(arguments, "O&Op", to_handle, &handle, &arrays, &plans_anew) &&
        read_arrays(handle, arrays, &operands)) {
        Turn turn;
        if (turn_begin(&turn, handle)) {
            handle_bind(&turn, &operands, plans_anew);
        }
        result = conclude(&turn);
    }
    release_operands(&operands);
    return result;
}

static PyObject *take_turn(PyObject *capsule, void (*operation)(Turn *turn)) {
    Handle *handle = NULL;
    if (!to_handle(capsule, (void *)&handle)) {
        return NULL;
    }
    Turn turn;
    if (turn_begin(&turn, handle)) {
        operation(&turn);
    }
    return conclude(&turn);
}

PyObject *core_unbind(PyObject *module, PyObject *capsule) {
    (void)module;
    return take_turn(capsule, handle_unbind);
}

PyObject *core_settle(PyObject *module, PyObject *capsule) {
    (void)module;
    return take_turn(capsule, handle_settle);
}

PyObject *core_finish(PyObject *module, PyObject *capsule) {
    (void)module;
    return take_turn(capsule, handle_finish);
}

PyObject *core_refresh(PyObject *module, PyObject *capsule) {
    (void)module;
    return take_turn(capsule, handle_refresh);
}

PyObject *core_close(PyObject *module, PyObject *capsule) {
    (void)module;
    return take_turn(capsule, handle_close);
}

PyObject *core_state(PyObject *module, PyObject *capsule) {
    (void)module;
    Handle *handle = NULL;
    if (!to_handle(capsule, (void *)&handle)) {
        return NULL;
    }
    Label strategy = {0};
    Text tuning = {0}; // A copy, as another thread may plan anew once this turn is over.
    Turn turn;
    if (turn_begin(&turn, handle) && handle_is_open(&turn)) {
        strategy = label_of("%s", memstrat_plan_strategy(handle->plan));
        text_put(&tuning, memstrat_plan_tuning(handle->plan));
    }
    PyObject *result = turn_end(&turn) && (!tuning.failed || FAIL_NO_MEMORY(&turn.error))
                           ? Py_BuildValue("ss", strategy.text, text_string(&tuning))
                           : raise_error(&turn.error);
    text_free(&tuning);
    return result;
}
