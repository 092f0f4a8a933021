// The public functions that allocate and pin host memory.
#include "plan/catalogue.h"
#include "plan/handle.h"
#include "platform/pins.h"
#include "platform/process.h"

#include <stdlib.h>

typedef enum { ALLOCATED_BY_MALLOC, ALLOCATED_BY_CUDA, PINNED_IN_PLACE } Origin;

// What the caller holds at an address.
typedef struct Holding {
    void *address;
    Origin origin;
    Buffer buffer; // Empty for a pin of what somebody else has pinned.
    struct Holding *next;
} Holding;

// Global, under process_lock, because memory may outlive its plan. A header inside the buffer would
// spoil its alignment, and on some devices the host may not read managed memory at will.
static Holding *holdings;

// Frees the buffer if it cannot be noted.
static bool hold(void *address, Origin origin, Buffer *buffer, Error *error) {
    Holding *holding = malloc(sizeof *holding);
    if (!holding) {
        buffer_free(buffer, error);
        return FAIL(error, ERROR_UNAVAILABLE, "out of host memory");
    }
    process_lock();
    *holding = (Holding){address, origin, *buffer, holdings};
    holdings = holding;
    process_unlock();
    return true;
}

// False if the caller holds no such thing. What a forked child cannot give back to CUDA stays until
// it exits.
static bool give_back(const void *address, bool is_pin, Call *call) {
    process_lock();
    Holding **link = &holdings;
    while (*link &&
           ((*link)->address != address || ((*link)->origin == PINNED_IN_PLACE) != is_pin)) {
        link = &(*link)->next;
    }
    Holding *found = *link;
    *link = found ? found->next : NULL;
    process_unlock();
    if (!found) {
        return false;
    }
    if (found->origin == ALLOCATED_BY_MALLOC) {
        buffer_free(&found->buffer, &call->error);
    } else if (gpu_check_fork(&(Error){0})) {
        call_relax_capture(call);
        buffer_free(&found->buffer, &call->error);
    }
    free(found);
    return true;
}

static bool allocate(const memstrat_plan *plan, size_t bytes, Buffer *buffer, Call *call) {
    Error *error = &call->error;
    if (bytes > MAX_JOB_BYTES) {
        return FAIL(error, ERROR_UNAVAILABLE, "could not allocate %zu bytes", bytes);
    }
    if (plan && plan->liked == PAGEABLE_MEMORY) {
        return pageable_allocate(buffer, bytes, error);
    }
    if (plan && plan->liked == MANAGED_MEMORY) {
        return call_use_gpu(call, plan->job.gpu) &&
               strategy_table[STRATEGY_MANAGED]->allocate(buffer, bytes, &plan->job, error);
    }
    Arena memory = {0};
    Gpu gpu;
    bool ok =
        (plan ? call_use_gpu(call, plan->job.gpu) : gpu_describe_current(&memory, &gpu, error)) &&
        pinned_allocate_private(buffer, bytes, plan ? &plan->gpu : &gpu,
                                plan ? plan->job.threads : pool_survey(), error);
    arena_free(&memory);
    return ok;
}

void *memstrat_alloc(const memstrat_plan *plan, size_t bytes) {
    Call call;
    Buffer buffer = {0};
    Origin origin =
        plan && plan->liked == PAGEABLE_MEMORY ? ALLOCATED_BY_MALLOC : ALLOCATED_BY_CUDA;
    bool ok = call_begin(&call) && allocate(plan, max_size(1, bytes), &buffer, &call) &&
              hold(buffer.data, origin, &buffer, &call.error);
    call_end(&call);
    return ok ? buffer.data : NULL;
}

void memstrat_free(void *memory) {
    Call call;
    if (call_begin(&call) && memory && !give_back(memory, false, &call)) {
        error_set(&call.error, ERROR_USAGE,
                  "memstrat_free was given memory that is not from memstrat_alloc");
    }
    call_end(&call);
}

memstrat_code memstrat_pin(void *memory, size_t bytes) {
    Call call;
    Arena arena = {0};
    Gpu gpu;
    Buffer pin;
    if (call_begin(&call) &&
        ((memory && bytes > 0) ||
         FAIL(&call.error, ERROR_USAGE, "the memory to pin is NULL or has no bytes")) &&
        gpu_describe_current(&arena, &gpu, &call.error) &&
        pin_in_place(&pin, memory, bytes, &gpu, &call.error)) {
        hold(memory, PINNED_IN_PLACE, &pin, &call.error);
    }
    arena_free(&arena);
    return call_end(&call);
}

// It also takes what the program has registered by itself.
memstrat_code memstrat_unpin(void *memory) {
    Call call;
    if (call_begin(&call) && !give_back(memory, true, &call) && gpu_check_fork(&call.error)) {
        cudaError_t code = memory && !is_pinned_in_place(memory) ? cudaHostUnregister(memory)
                                                                 : cudaErrorHostMemoryNotRegistered;
        if (!CUDA_OK_AS(&call.error, code, "cudaHostUnregister") &&
            code == cudaErrorHostMemoryNotRegistered) {
            call.error = (Error){ERROR_USAGE,
                                 "this is not the start of a buffer that memstrat_pin has pinned"};
        }
    }
    return call_end(&call);
}
