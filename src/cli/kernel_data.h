// A kernel file in a request, and the caller's own arrays for it.
#pragma once

#include "compiler/kernel.h"
#include "measure/request.h"

// Has the request measure the kernel, which must outlive it.
void request_take_kernel(Request *request, const Kernel *kernel);
// Gives the kernel the host's turns, if the request asks for any.
bool request_settle_host_turns(const Request *request, Kernel *kernel, Error *error);
// With no array given yet, and once the turns are settled. The kernel must outlive it.
OwnData own_data_for(const Kernel *kernel);
// Has the request measure the arrays that were put in since.
bool request_take_own_data(Request *request, OwnData *own, Error *error);
