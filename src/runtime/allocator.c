// The public functions that allocate and pin host memory.
#include "runtime/catalogue.h"
#include "runtime/handle.h"

#include <stdlib.h>

typedef struct Allocation {
    Buffer buffer;
    struct Allocation *next;
} Allocation;

// Global because memory may outlive its plan. A header inside the buffer would spoil its alignment,
// and on some devices the host may not read managed memory at will.
static struct {
    pthread_mutex_t lock;
    Allocation *newest;
} allocations = {PTHREAD_MUTEX_INITIALIZER, NULL};

static bool describe_current_gpu(Arena *memory, Gpu *gpu, Error *error) {
    size_t count = 0;
    int device = 0;
    return gpu_count(&count, error) && CUDA_OK(error, cudaGetDevice(&device)) &&
           gpu_describe((size_t)device, memory, gpu, error);
}

static bool allocate(const memstrat_plan *plan, size_t bytes, Buffer *buffer, Error *error) {
    static const StrategyId typical[MEMORY_KINDS] = {STRATEGY_EXPLICIT, STRATEGY_EXPLICIT_PINNED,
                                                     STRATEGY_MANAGED};
    if (bytes > MAX_JOB_BYTES) {
        return FAIL(error, ERROR_UNAVAILABLE, "could not allocate %zu bytes", bytes);
    }
    Arena memory = {0};
    Gpu gpu;
    Job job = plan ? plan->job : (Job){.gpu = &gpu, .threads = crew_survey()};
    int previous = -1;
    bool ok = (plan ? gpu_enter(job.gpu, &previous, error)
                    : describe_current_gpu(&memory, &gpu, error)) &&
              strategy_table[typical[plan ? plan->liked : PINNED_MEMORY]]->allocate(
                  buffer, max_size(1, bytes), &job, error);
    gpu_leave(previous, error);
    arena_free(&memory);
    return ok && error->kind == ERROR_NONE;
}

void *memstrat_alloc(const memstrat_plan *plan, size_t bytes) {
    Error error = {0};
    Allocation *allocation = calloc(1, sizeof *allocation);
    if (!allocation) {
        error_set(&error, ERROR_UNAVAILABLE, "out of host memory");
    } else if (allocate(plan, bytes, &allocation->buffer, &error)) {
        pthread_mutex_lock(&allocations.lock);
        allocation->next = allocations.newest;
        allocations.newest = allocation;
        pthread_mutex_unlock(&allocations.lock);
        return allocation->buffer.data;
    } else {
        buffer_free(&allocation->buffer, &error);
        free(allocation);
    }
    conclude(&error);
    return NULL;
}

void memstrat_free(void *memory) {
    Error error = {0};
    pthread_mutex_lock(&allocations.lock);
    Allocation **link = &allocations.newest;
    while (*link && (*link)->buffer.data != memory) {
        link = &(*link)->next;
    }
    Allocation *found = *link;
    *link = found ? found->next : NULL;
    pthread_mutex_unlock(&allocations.lock);
    if (found) {
        buffer_free(&found->buffer, &error);
        free(found);
    } else if (memory) {
        error_set(&error, ERROR_USAGE,
                  "memstrat_free was given memory that is not from memstrat_alloc");
    }
    conclude(&error);
}

memstrat_code memstrat_pin(void *memory, size_t bytes) {
    Error error = {0};
    Arena arena = {0};
    Gpu gpu;
    Buffer pin;
    if (!memory || bytes == 0) {
        error_set(&error, ERROR_USAGE, "the memory to pin is NULL or has no bytes");
    } else if (describe_current_gpu(&arena, &gpu, &error)) {
        pin_in_place(&pin, memory, bytes, &gpu, &error);
    }
    arena_free(&arena);
    return conclude(&error);
}

memstrat_code memstrat_unpin(void *memory) {
    Error error = {0};
    cudaError_t code = memory ? cudaHostUnregister(memory) : cudaErrorHostMemoryNotRegistered;
    if (!cuda_ok(&error, code, "cudaHostUnregister") && code == cudaErrorHostMemoryNotRegistered) {
        error =
            (Error){ERROR_USAGE, "this is not the start of a buffer that memstrat_pin has pinned"};
    }
    return conclude(&error);
}
