// The inside of the simulator. It is one global under one lock, as the runtime that it replaces is.
#pragma once

#include "base/common.h"
#include "platform/activity.h"
#include "sim/sim.h"

#include <cuda_runtime_api.h>

enum { MAX_GPUS = 16 };

typedef struct {
    const char *name;
    cudaError_t startup_error;
    cudaError_t launch_error;
    int driver;
    int copy_engines;
    bool managed;
    bool concurrent_managed;
    bool pageable; // Kernels may reach pageable memory.
    bool coherent; // The host reaches managed pages on the GPU without moving them.
    bool integrated;
    bool registers;
    bool refuses_registering; // Although it says that it can.
    bool aliases_registered;  // The GPU sees registered memory at another address.
} DeviceKind;

typedef enum { ON_DEVICE, HOST_ALLOCATED, HOST_REGISTERED, MANAGED } BlockKind;

// Bits of a managed page. One that is in neither place has never been touched, or was discarded.
enum {
    AT_HOST = 1,
    AT_DEVICE = 2,
    READ_MOSTLY = 4,
    PREFERS_HOST = 8,
    ACCESSED_BY_GPU = 16,
    USED_REMOTELY = 32
};

// What the driver remembers of a managed page's faults, to detect thrashing.
typedef struct {
    uint64_t moved_ns; // 0 for never.
    unsigned quick_moves;
} PageHistory;

typedef struct Block {
    struct Block *next;
    uint64_t id;
    BlockKind kind;
    int gpu;
    char *address;     // What the caller holds. For device memory, touching it crashes.
    char *gpu_address; // What kernels are given; NULL for host memory that is not mapped.
    char *bytes;       // Where kernels really reach the contents.
    size_t size;
    bool uploaded_to;
    unsigned char *pages;
    PageHistory *histories;
} Block;

typedef enum {
    OP_COPY,
    OP_SET,
    OP_KERNEL,
    OP_CODE,
    OP_PREFETCH,
    OP_DISCARD,
    OP_RECORD,
    OP_WAIT
} OpKind;

// One recording of an event, shared by the event and by whatever waits for that recording.
typedef struct {
    size_t references;
    bool done;
    bool polled;
    uint64_t at_ns;
} Mark;

typedef struct Op {
    struct Op *next;
    OpKind kind;
    Lane lane;
    uint64_t issued_ns;
    char *to; // Callers' addresses. Fills and prefetches have only `to`.
    const char *from;
    char *staged; // `size` bytes taken at the call: a pageable upload's data, or code's arguments.
    size_t size;
    int value; // The byte to fill with.
    SimKernel kernel;
    memstrat_range range;
    SimCode code;
    const char *name;
    size_t threads;
    Mark *mark;
} Op;

// Recorded work, in the order of its recording, which is one of its legal orders.
struct CUgraph_st {
    Op *head;
    Op *tail;
    bool spoilt;
    size_t references;
};

struct CUstream_st {
    struct CUstream_st *next;
    size_t id;
    int gpu;
    Op *head;
    Op *tail;
    uint64_t priority;
    uint64_t ready_ns;
    cudaGraph_t recording;
    bool unjoined; // It has recorded work that nothing has waited for.
};

struct CUevent_st {
    bool timed;
    int gpu;
    Mark *mark;            // The latest recording,
    cudaStream_t captured; // unless that was on this stream, into a graph.
};

typedef struct {
    SimConfig config;
    const DeviceKind *device;
    SimCounters counters;
    bool is_started;
    bool is_forked;        // From a process in which it was started.
    int visible[MAX_GPUS]; // Each one's number on the machine.
    int gpu_count;
    cudaError_t sticky[MAX_GPUS];
    size_t device_bytes[MAX_GPUS];
    int running_on; // The GPU of the operation that is being carried out.
    Block *blocks;
    size_t pinned_bytes;
    struct CUstream_st defaults[MAX_GPUS]; // They head the list of streams.
    size_t streams_made;
    uint64_t random;
    size_t kernels_unsynchronised;
    uint64_t host_ns; // A made-up clock, for events, traces and trials.
    uint64_t engine_ns[LANE_COUNT];
    uint64_t migration_ns; // When the next page moves.
    ActivityLog *log;
} Sim;

extern Sim sim;
extern _Thread_local int current_gpu;

void sim_lock(void);
void sim_unlock(void);

// Every runtime function is `enter`, its work if that gave cudaSuccess, and `leave`. Functions that
// release or wait do their work regardless, as the real ones do before they report an error.
cudaError_t sim_enter(const char *call);
cudaError_t sim_leave(cudaError_t result);
// Counts a broken rule, says which, and gives `code` back.
PRINTF_LIKE(2) cudaError_t sim_violation(cudaError_t code, const char *format, ...);
// The simulator's own bookkeeping must not count among the allocations that tests make fail.
void *sim_allocate(size_t bytes);
void sim_count_object(void);
// `gpu` is its number on the machine.
bool sim_is_odd(int gpu, const char *oddity);

// The block that holds all of the bytes, or NULL: by the caller's address, and by the GPU's.
Block *block_holding(const void *address, size_t bytes);
Block *block_reached(const void *address, size_t bytes);
Block *block_add(BlockKind kind, char *address, char *bytes, size_t size);

void managed_release(Block *block);
void managed_execute(const Op *op);
// Without concurrent access, a launch takes all managed memory to the GPU.
void managed_before_launch(void);
void managed_after_kernel(void);
// On a coherent device, pageable memory that the GPU uses moves there until it is prefetched back.
void pageable_move_to_device(const void *address, size_t bytes);

// NULL for a stream that does not exist.
struct CUstream_st *stream_find(cudaStream_t stream);
cudaError_t queue_push(cudaStream_t stream, Op op);
void queue_drain(struct CUstream_st *stream);
void queue_await(const Mark *mark);
// Lets the GPU get a little further, and tells whether the mark is done.
bool queue_poll(Mark *mark);
// sim_enter for a call that a global recording forbids to every thread whose mode is not relaxed.
cudaError_t sim_enter_unsafe(const char *call);
// Freeing spoils what the thread is recording, unless it has relaxed its capture mode.
void recordings_feel_a_free(void);
bool queue_uses(const Block *block);
void mark_release(Mark *mark);
// Carries out an operation that is due, and gives its made-up duration.
uint64_t op_execute(const Op *op);
uint64_t code_execute(const Op *op);
