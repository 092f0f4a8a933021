// The caller's own arrays for a kernel file.
#pragma once

#include "compiler/kernel.h"
#include "measure/request.h"

// With no array given yet. The kernel must outlive it.
OwnData own_data_for(const Kernel *kernel);
// Has the request measure the arrays that were put in since.
bool request_take_own_data(Request *request, OwnData *own, Error *error);
