// A simulated libcuda.so.1 with two GPUs. Queued work runs as late as is legal and device memory
// cannot be touched by the host, so a missing wait gives wrong bytes.
#pragma once

#include "boost/calls.h"

#include <stdint.h>

enum { GPUS = 2 };

// A copy of rows, a host function, or only a place in a stream.
typedef struct Work {
    struct Work *next;
    uint64_t id, awaited;
    CUstream stream;
    char *to, *from, *snapshot;
    size_t to_pitch, from_pitch, width, height;
    CUhostFn function;
    void *data;
    int polls;
    bool running;
} Work;

struct CUstream_st {
    CUcontext context;
    unsigned flags;
    CUgraph capture;
};

struct CUctx_st {
    CUdevice device;
    uint64_t resets;
    int users;
    struct CUstream_st legacy;
};

extern _Thread_local CUcontext current;

CUstream find_stream(CUstream handle);
// Refuses, and spoils the capture, if one forbids a call that may wait.
CUresult check_unsafe_call(void);
// Refuses the legacy stream while a blocking one is captured.
CUresult check_stream(CUstream stream);
// Returns an id for finish(), which is 0 if the work was captured.
uint64_t enqueue(CUstream stream, Work work);
void finish(uint64_t id);
void finish_context(CUcontext context);
void free_memory_of(CUcontext context);

typedef void Function(void);
typedef enum { NOTHING, A_START, A_CONTEXT } Need;
void offer(const char *name, int version, Function *legacy, Function *per_thread);
CUresult enter(Need need, bool per_thread);
CUresult leave(CUresult result);
void unlock(void);
void lock(void);
bool null_is_per_thread(void);

#define EXPORT(function, symbol, need, per_thread, body, parameters, arguments)                    \
    __attribute__((visibility("default"))) CUresult function parameters __asm__(symbol);           \
    CUresult function parameters {                                                                 \
        CUresult refusal = enter(need, per_thread);                                                \
        return leave(refusal ? refusal : body arguments);                                          \
    }

// Each begins the definition of cuNAME, which runs under the lock and is offered from `version` on.
#define CALL(name, suffix, version, need, parameters, arguments)                                   \
    static CUresult name##suffix parameters;                                                       \
    EXPORT(legacy_##name##suffix, "cu" #name #suffix, need, false, name##suffix, parameters,       \
           arguments)                                                                              \
    __attribute__((constructor)) static void offer_##name##suffix(void) {                          \
        offer("cu" #name, version, (Function *)legacy_##name##suffix, NULL);                       \
    }                                                                                              \
    static CUresult name##suffix parameters

#define STREAM_CALL(name, suffix, thread_suffix, version, parameters, arguments)                   \
    static CUresult name##suffix parameters;                                                       \
    EXPORT(legacy_##name##suffix, "cu" #name #suffix, A_CONTEXT, false, name##suffix, parameters,  \
           arguments)                                                                              \
    EXPORT(thread_##name##suffix, "cu" #name #suffix #thread_suffix, A_CONTEXT, true,              \
           name##suffix, parameters, arguments)                                                    \
    __attribute__((constructor)) static void offer_##name##suffix(void) {                          \
        offer("cu" #name, version, (Function *)legacy_##name##suffix,                              \
              (Function *)thread_##name##suffix);                                                  \
    }                                                                                              \
    static CUresult name##suffix parameters
