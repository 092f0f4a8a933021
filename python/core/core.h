// The functions of memstrat._core. python/memstrat/_core.pyi gives their types.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/shape.h"
#include "compiler/kernel.h"

#include <dlpack/dlpack.h>
#include <stdlib.h>
#include <string.h>

#define DLPACK_CAPSULE "dltensor"

// Raises a class of memstrat.errors, and returns NULL. A thread that the exiting process has
// turned away gets SystemExit, which ends it silently.
PyObject *raise_error(const Error *error);
PyObject *raise_named(const char *name, const char *text);
// Gives a KernelWarning. False if the user's filters have raised it.
bool warn_user(const char *text);
// Takes over the failure of a public function, and tells whether there was none.
bool code_ok(Error *error, memstrat_code code);

// Compiles a Source of _source.py without the GIL, sets its scalars, and gives its warning. NULL
// after raising.
Kernel *compile_kernel(PyObject *source, size_t device);
// What _core.describe returns.
PyObject *describe_kernel(const Kernel *kernel);
// The kind of values that a letter in that stands for.
ValueKind kind_of_letter(char letter);

typedef PyObject *CoreFunction(PyObject *module, PyObject *arguments);
CoreFunction core_compile, core_describe, core_sizes, core_open, core_run, core_submit, core_wait,
    core_bind;
CoreFunction core_unbind, core_settle, core_finish, core_refresh, core_state, core_close;
CoreFunction core_check_type, core_check_shapes, core_pack_number;
CoreFunction core_allocate, core_pin, core_unpin;
CoreFunction core_copy, core_release_staging;
CoreFunction core_feed_open, core_feed_start, core_feed_finish, core_feed_close;
CoreFunction core_measure, core_render, core_save, core_main;
CoreFunction core_measure_function, core_view;
