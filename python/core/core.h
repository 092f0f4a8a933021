// The functions of memstrat._core. python/memstrat/_core.pyi gives their types.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "compiler/kernel.h"

#include <stdlib.h>
#include <string.h>

// Raises a class of memstrat.errors, and returns NULL. A thread that the exiting process has
// turned away gets SystemExit, which ends it silently.
PyObject *raise_error(const Error *error);
// Takes over the failure of a public function, and tells whether there was none.
bool code_ok(Error *error, memstrat_code code);

// Compiles without the GIL. NULL after raising.
Kernel *compile_kernel(const char *path, const char *text, const char *scalars);

typedef PyObject *Function(PyObject *module, PyObject *arguments);
Function core_compile, core_describe, core_open, core_run, core_submit, core_wait, core_bind;
Function core_unbind, core_finish, core_refresh, core_state, core_close;
Function core_allocate, core_pin, core_unpin;
Function core_copy, core_release_staging;
Function core_feed_open, core_feed_start, core_feed_finish, core_feed_close;
Function core_measure, core_render, core_main;
Function core_measure_function, core_view;
