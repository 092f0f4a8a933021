#include "staging/bounce_pool.h"

#include "platform/process.h"

#include <stdlib.h>

typedef struct Shared {
    BounceBuffers bounce; // First, so that one pointer serves for both.
    Gpu gpu;
    Arena memory;
    uint64_t allocation_id; // Of the pinned memory.
    int device;
    bool taken;
    cudaStream_t stream; // Of its latest copy, which may still be in flight.
    struct Shared *next;
} Shared;

// Global, under process_lock, as a drop-in copy has no handle to keep them in.
static Shared *all;

static void unlist(Shared *shared) {
    process_lock();
    Shared **link = &all;
    while (*link != shared) {
        link = &(*link)->next;
    }
    *link = shared->next;
    process_unlock();
    arena_free(&shared->memory);
    free(shared);
}

// cudaDeviceReset takes the pin and the events with it, and they must not be touched again. The
// program may have been given the same address since.
static bool was_reset(const Shared *shared) {
    return gpu_allocation_id(shared->bounce.pinned.data) != shared->allocation_id;
}

static void discard(Shared *shared, Error *error) {
    if (shared->bounce.pinned.data && was_reset(shared)) {
        bounce_abandon(&shared->bounce);
    } else {
        bounce_destroy(&shared->bounce, error);
    }
    unlist(shared);
}

// The first idle one of the device that `skipped` leaves, and that has `*stream` if that is given.
static Shared *take_idle(int device, const cudaStream_t *stream, size_t skipped) {
    process_lock();
    Shared *shared = all;
    while (shared && (shared->taken || (device >= 0 && shared->device != device) ||
                      (stream && shared->stream != *stream) || skipped-- > 0)) {
        shared = shared->next;
    }
    if (shared) {
        shared->taken = true;
    }
    process_unlock();
    return shared;
}

// One that has work in flight on another stream would make this copy wait for that stream.
static Shared *take_existing(int device, cudaStream_t stream) {
    for (size_t skipped = 0;;) {
        Shared *shared = take_idle(device, &stream, 0);
        shared = shared ? shared : take_idle(device, NULL, skipped);
        if (shared && was_reset(shared)) {
            discard(shared, &(Error){0});
        } else if (!shared || shared->stream == stream ||
                   staging_ring_is_quiet(&shared->bounce.ring)) {
            return shared;
        } else {
            bounce_pool_give_back(&shared->bounce);
            skipped++;
        }
    }
}

static Shared *take_new(int device, Error *error) {
    Shared *shared = calloc(1, sizeof *shared);
    size_t count = 0;
    process_lock();
    for (const Shared *other = all; other; other = other->next) {
        count += other->device == device;
    }
    bool listed = shared && count < MAX_BOUNCE_SETS;
    if (listed) {
        shared->device = device;
        shared->taken = true;
        shared->next = all;
        all = shared;
    }
    process_unlock();
    if (!listed) {
        free(shared);
        return NULL;
    }
    Error why = {0};
    bool ok = gpu_describe((size_t)device, &shared->memory, &shared->gpu, &why) &&
              bounce_create(&shared->bounce, &shared->gpu, pool_survey(), GIB, &why);
    shared->allocation_id = gpu_allocation_id(shared->bounce.pinned.data);
    if (ok) {
        return shared;
    }
    discard(shared, &why);
    if (why.kind != ERROR_UNAVAILABLE) {
        error_pass_on(error, &why);
    }
    return NULL;
}

bool bounce_pool_take(int device, cudaStream_t stream, BounceBuffers **bounce, Error *error) {
    Shared *shared = take_existing(device, stream);
    shared = shared ? shared : take_new(device, error);
    if (shared) {
        shared->stream = stream;
    }
    *bounce = (BounceBuffers *)shared;
    return error->kind == ERROR_NONE;
}

void bounce_pool_give_back(BounceBuffers *bounce) {
    process_lock();
    ((Shared *)bounce)->taken = false;
    process_unlock();
}

bool bounce_pool_exist(void) {
    process_lock();
    bool exist = all != NULL;
    process_unlock();
    return exist;
}

void bounce_pool_release(Error *error) {
    for (Shared *shared = NULL; (shared = take_idle(-1, NULL, 0));) {
        discard(shared, error);
    }
}
