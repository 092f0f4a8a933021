// What the watcher writes for each process, and the profiler reads once the program has ended. Both
// come from one build, so the form is private and has no versions.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The driver loads the library that this names when a process starts CUDA.
#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
// Names the folder in which each process makes a file that ends in TRACE_SUFFIX.
#define TRACE_FOLDER_VARIABLE "MEMSTRAT_PROFILE_FOLDER"
#define TRACE_SUFFIX ".trace"
#define TRACE_MAGIC 0x31657461636D656DU

enum { MAX_FRAMES = 32, MAX_CALLEE_FRAMES = 5, MAX_EVENT_TEXT = 8192 };

// The host's side of a smaller copy is not looked at, as that would show in its time.
enum { SMALLEST_SAMPLED_COPY = 256 * 1024 };

// A file is a row of events. Texts precede the events that refer to them, calls are in the order in
// which they ended, and the GPU's work is in no order.
// After a crash it may end anywhere. Times are nanoseconds of CLOCK_MONOTONIC.
typedef enum {
    EVENT_START = 1, // The first. `address` is TRACE_MAGIC, `id` the process, and `bytes` is 1 on
                     // the simulator.
    EVENT_END,       // Everything has been flushed. Without one the file is partial, as it is if
                     // the last has the `id` 1, for an exec that failed.
    EVENT_DROPPED,   // `bytes` records were lost.

    // `bytes` of text follow these, padded with zeros to a multiple of an event's size.
    EVENT_REFUSAL, // A sentence on why this process was not watched.
    EVENT_DEVICE,  // The UUID of the process's `device`, as 16 bytes.
    // The stack `stack`, innermost first, in lines of one of two forms:
    //     N<tab>ADDRESS<tab>PATH            a call's address in hex, as the file at PATH numbers it
    //     P<tab>LINE,LENGTH<tab>FUNCTION<tab>PATH  a frame of Python, with its function's lines
    // Frames inside libraries may be left out. An N with no PATH has that of the line before, and
    // a P with none gives the reason for having no lines as its FUNCTION.
    // A tab, a line end or a backslash in a name is written as \t, \n or \\.
    EVENT_STACK,

    // Calls on the host, with `stack` (0 if unknown), `id` (the correlation) and `lane` (the
    // thread). `end` - `start` leaves out the watcher's own time, which is `overhead`.
    // `address` is the host's side of its first piece, and `fingerprint` a hash of samples of the
    // data. Either is 0 where it is not known.
    CALL_COPY,
    CALL_GRAPH,    // A launch of one, whose copies and kernels have its `id`.
    CALL_WAIT,     // For a stream, an event or the device.
    CALL_ALLOCATE, // Device memory, with `bytes` and `address`.
    CALL_FREE,
    CALL_PIN, // Allocating or registering pinned memory, with `bytes` and `address`.
    CALL_UNPIN,
    CALL_ALLOCATE_MANAGED,
    CALL_PREFETCH,
    CALL_SET_UP, // Making or ending a context, or loading code. It has no stack.

    // Work on the GPU, with `device`, `lane` (the stream) and the `id` of its call. A batch has
    // several.
    GPU_UPLOAD, // With `bytes` and `memory`.
    GPU_DOWNLOAD,
    GPU_KERNEL,
    GPU_OTHER, // A memset, or a copy within or between GPUs.

    // Unified memory, with `device` and `address`.
    MIGRATION_TO_GPU, // With `bytes`.
    MIGRATION_TO_HOST,
    FAULTS_ON_GPU, // `bytes` is their number.
    FAULTS_ON_HOST,
    EVENT_KIND_END
} EventKind;

typedef enum {
    HOST_UNKNOWN,
    HOST_PAGEABLE,
    HOST_PINNED,
    HOST_MANAGED,
    HOST_STAGED, // Pageable, and copied by boost or by a drop-in copy.
    HOST_KIND_COUNT
} HostKind;

typedef enum {
    COPY_ASYNCHRONOUS = 1,
    COPY_BEYOND_BOOST = 2, // Boost would leave it to the driver, or has.
    // These two are not calls of the program's. A chunk belongs to the staged copy whose `id` is
    // its `address`, and an arrival has the `fingerprint` of the earlier download `id`.
    COPY_CHUNK = 4,
    COPY_ARRIVAL = 8,
    PIN_IN_PLACE = 16,
    // A CALL_ALLOCATE that gives `address` to what was allocated with the handle in `bytes`, or
    // with no handle changes the access to it.
    ALLOCATE_BY_MAPPING = 32,
} CallFlag;

typedef struct {
    uint8_t kind;
    uint8_t memory; // A HostKind.
    union {
        uint16_t device;
        uint16_t flags; // Of a call.
    };
    uint32_t id;
    uint32_t lane;
    uint32_t stack;
    uint64_t start;
    uint64_t end;
    union {
        uint64_t bytes;
        uint64_t fingerprint;
    };
    uint64_t address;
    uint64_t overhead;
} Event;

// The watcher's side of staging/marks.h. The two may come from different releases, so it must keep
// these parameters.
void memstrat_watch_mark(bool begins, const void *host, size_t bytes);
