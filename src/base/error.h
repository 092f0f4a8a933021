// Functions that can fail return false and describe the cause in an Error.
#pragma once

#include "base/common.h"

typedef enum {
    ERROR_NONE,
    ERROR_FAILED,
    ERROR_UNAVAILABLE, // Nothing is broken: this machine cannot do it, or has no room for it.
    ERROR_USAGE,       // The user asked for something impossible, or gave an unreadable file.
    ERROR_WRONG,       // The output differs from the reference.
    ERROR_STICKY,      // The CUDA context is lost until the process ends.
    ERROR_STOPPED,     // A signal asked to stop.
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char text[1024];
} Error;

// The first error is the cause, so it outlives those that clean-up adds, unless a later one is a
// sticky error or a real failure after a mere ERROR_UNAVAILABLE.
PRINTF_LIKE(3) void error_set(Error *error, ErrorKind kind, const char *format, ...);

// For `return FAIL(...)`. A macro, so that static analysis sees the false.
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_NO_MEMORY(error) FAIL(error, ERROR_FAILED, "out of host memory")

// Hands on an error that was gathered apart, and tells whether there was none.
static inline bool error_pass_on(Error *error, const Error *cause) {
    return cause->kind == ERROR_NONE || FAIL(error, cause->kind, "%s", cause->text);
}

// For hot paths, which `= {0}` would make clear the whole text.
static inline void error_clear(Error *error) {
    error->kind = ERROR_NONE;
    error->text[0] = '\0';
}
