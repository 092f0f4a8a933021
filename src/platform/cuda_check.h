// Turns CUDA's return codes into Errors.
#pragma once

#include "base/error.h"

#include <cuda_runtime_api.h>

// True if the call succeeded; otherwise the error names the function and CUDA's code.
#define CUDA_OK(error, call) cuda_ok(error, call, #call)

// Only the part of `call` before its first parenthesis is shown.
void cuda_report(Error *error, cudaError_t code, const char *call);

static inline bool cuda_ok(Error *error, cudaError_t code, const char *call) {
    if (code != cudaSuccess) {
        cuda_report(error, code, call);
    }
    return code == cudaSuccess;
}

// For a callback of our own, which can return only a code. When this thread next reports the code
// that this returns, the error is `why`.
int cuda_code_for(const Error *why);

// For the first calls of a process, where every code gets a cause and a fix.
bool cuda_started(Error *error, cudaError_t code, const char *call);
