// libmemstrat-boost.so, which is preloaded into a program and stands between it and the driver.
//
// lookup.c hands out the hooks, and hooks.c describes each copy that they see. rules.c stages it or
// leaves it to the driver, and driver.c lets the staging ring run on the driver's own functions.
#pragma once

#include "boost/tally.h"

#include <cuda.h>
#include <stdbool.h>

// Never NULL.
BoostTally *boost_tally(void);

// hooks.c and lookup.c

// How a caller came by a function. Another preloaded library may stand behind each in its own way.
typedef enum { BY_LINKING, BY_DLSYM, BY_PROC_ADDRESS, WAY_COUNT } Way;
typedef void (*AnyFunction)(void);

typedef struct {
    const char *symbol;
    const char *name; // For cuGetProcAddress, with the next two.
    int version;
    bool per_thread;
    AnyFunction ours[WAY_COUNT];
    _Atomic(AnyFunction) next[WAY_COUNT]; // What each of ours stands for. It is set once.
} Hook;

// Ends in NULL. Of one name, the older versions come first.
extern Hook *const boost_hooks[];

// NULL if nothing behind us has the function.
AnyFunction hook_next(Hook *hook, Way way);
// One of the driver's own, or NULL, also while no driver is loaded.
AnyFunction driver_function(const char *symbol);

// Puts a hook in place of the function that cuGetProcAddress has found, if it is one that we know.
typedef CUresult (*AskDriver)(void *context, const char *name, void **found, int version,
                              cuuint64_t flags);
void hook_what_was_found(const char *name, void **found, AskDriver ask, void *context);

// rules.c

typedef enum { SYNCHRONOUS, ASYNCHRONOUS, IN_A_BATCH } CallKind;

// One side of a call's copies.
typedef struct {
    const CUdeviceptr *addresses;
    CUmemorytype said_to_be; // CU_MEMORYTYPE_UNIFIED if the caller has left that to the driver.
    size_t pitch;            // 0 unless it has rows with gaps between them.
    size_t offset; // From the pointer that a 2-D copy was given, by which the driver judges it.
} CopySide;

typedef struct {
    CopySide to;
    CopySide from;
    const size_t *bytes;
    size_t count;
    size_t row_bytes; // If a side has a pitch.
    CUstream stream;  // Never NULL, whose meaning depends on the caller.
    CallKind kind;
} CopyCall;

// True if it has made the copies. If not, the driver's function must be called, as if for the first
// time.
bool boost_stage(const CopyCall *call);
