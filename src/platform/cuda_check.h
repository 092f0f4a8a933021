// Turns CUDA's return codes into Errors.
#pragma once

#include "base/error.h"

#include <cuda_runtime_api.h>

#define QUOTED(text) #text
#define LINE_AS_TEXT(line) QUOTED(line)
#define HERE __FILE__ ":" LINE_AS_TEXT(__LINE__)

// True if the call succeeded; otherwise the error names the function, CUDA's code and this line.
#define CUDA_OK(error, call) cuda_ok(error, call, #call, HERE)
// For a code that is at hand. Only the part of `call` before its first parenthesis is shown.
#define CUDA_OK_AS(error, code, call) cuda_ok(error, code, call, HERE)

void cuda_report(Error *error, cudaError_t code, const char *call, const char *place);

static inline bool cuda_ok(Error *error, cudaError_t code, const char *call, const char *place) {
    if (code != cudaSuccess) {
        cuda_report(error, code, call, place);
    }
    return code == cudaSuccess;
}

// For a callback of our own, which can return only a code. When this thread next reports the code
// that this returns, the error is `why`.
int cuda_code_for(const Error *why);

// For the first calls of a process, where every code gets a cause and a fix.
bool cuda_started(Error *error, cudaError_t code, const char *call);
