// The functions of memstrat._core. python/memstrat/_core.pyi gives their types.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "compiler/kernel.h"

#include <stdlib.h>
#include <string.h>

// These raise a class of memstrat.errors, and return NULL.
PyObject *raise_error(const Error *error);
PyObject *raise_code(memstrat_code code);

// Compiles without the GIL. NULL after raising.
Kernel *compile_kernel(const char *path, const char *text, const char *scalars);

typedef PyObject *Function(PyObject *module, PyObject *arguments);
Function core_create, core_arrays, core_run, core_wait, core_refresh, core_state, core_destroy;
Function core_measure, core_render, core_main;
