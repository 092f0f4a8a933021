// The inside of the stand-in. It is one global under one lock, as the runtime that it replaces is.
#pragma once

#include "base/common.h"
#include "gpu/activity.h"
#include "sim/sim.h"

#include <cuda_runtime_api.h>

typedef struct {
    const char *name;
    cudaError_t startup_error;
    cudaError_t launch_error;
    int driver;
    int copy_engines;
    bool managed;
    bool concurrent_managed;
    bool coherent; // The host reaches managed pages on the GPU without moving them.
    bool integrated;
    bool registers;
} DeviceKind;

typedef enum { ON_DEVICE, HOST_ALLOCATED, HOST_REGISTERED, MANAGED } BlockKind;
typedef enum { PAGE_UNTOUCHED, PAGE_ON_HOST, PAGE_ON_DEVICE } Residence;

typedef struct Block {
    struct Block *next;
    BlockKind kind;
    char *address; // What the caller holds. For device memory, touching it crashes.
    char *bytes;   // Where the stand-in reaches the contents.
    size_t size;
    bool mapped;
    bool uploaded_to;
    unsigned char *pages; // A Residence for each managed page.
} Block;

typedef enum { OP_COPY, OP_SET, OP_KERNEL, OP_PREFETCH, OP_RECORD, OP_WAIT } OpKind;

// One recording of an event, shared by the event and by whatever waits for that recording.
typedef struct {
    size_t references;
    bool done;
    uint64_t at_ns;
} Mark;

typedef struct Op {
    struct Op *next;
    OpKind kind;
    Lane lane;
    uint64_t issued_ns;
    char *to; // Callers' addresses. Fills and prefetches have only `to`.
    const char *from;
    char *staged; // A pageable upload's data, taken at the call.
    size_t size;
    int value; // The byte to fill with.
    SimKernel kernel;
    memstrat_range range;
    Mark *mark;
} Op;

struct CUstream_st {
    struct CUstream_st *next;
    size_t id;
    Op *head;
    Op *tail;
    uint64_t priority;
    uint64_t ready_ns;
};

struct CUevent_st {
    bool timed;
    Mark *mark; // The latest recording.
};

typedef struct {
    SimConfig config;
    const DeviceKind *device;
    SimCounters counters;
    cudaError_t sticky;
    Block *blocks;
    size_t device_bytes;
    size_t pinned_bytes;
    struct CUstream_st legacy; // Heads the list of streams.
    size_t streams_made;
    uint64_t random;
    size_t kernels_unsynchronised;
    uint64_t host_ns; // A made-up clock, so that events and traces have something to show.
    uint64_t engine_ns[LANE_COUNT];
    ActivityLog *log;
} Sim;

extern Sim sim;

void sim_lock(void);
void sim_unlock(void);

// Every runtime function is `enter`, its work if that gave cudaSuccess, and `leave`. Functions that
// release or wait do their work regardless, as the real ones do before they report an error.
cudaError_t sim_enter(const char *call);
cudaError_t sim_leave(cudaError_t result);
// Counts a broken rule, says which, and gives `code` back.
PRINTF_LIKE(2) cudaError_t sim_violation(cudaError_t code, const char *format, ...);
// The stand-in's own bookkeeping must not count among the allocations that tests make fail.
void *sim_allocate(size_t bytes);

// The block that holds all of the bytes, or NULL.
Block *block_holding(const void *address, size_t bytes);
Block *block_add(BlockKind kind, char *address, char *bytes, size_t size);

void managed_release(Block *block);
void managed_move(Block *block, const char *address, size_t bytes, Residence to, bool by_fault);
// Without concurrent access, a launch takes all managed memory to the GPU.
void managed_before_launch(void);

// NULL for a stream that does not exist.
struct CUstream_st *stream_find(cudaStream_t stream);
cudaError_t queue_push(cudaStream_t stream, Op op);
void queue_drain(struct CUstream_st *stream);
void queue_await(const Mark *mark);
bool queue_uses(const Block *block);
void mark_release(Mark *mark);
// Carries out an operation that is due, and gives its made-up duration.
uint64_t op_execute(const Op *op);
