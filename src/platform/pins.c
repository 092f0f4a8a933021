#include "platform/pins.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct Pin {
    Buffer registered;
    size_t holders;
    struct Pin *next;
} Pin;

// Global, as CUDA registers each byte once for the whole process.
static struct {
    pthread_mutex_t lock;
    Pin *newest;
} pins = {PTHREAD_MUTEX_INITIALIZER, NULL};

bool memory_locate(const void *data, size_t bytes, Whereabouts *found, Error *error) {
    struct cudaPointerAttributes front;
    *found = (Whereabouts){PAGEABLE_MEMORY};
    if (!CUDA_OK(error, cudaPointerGetAttributes(&front, data))) {
        return false;
    }
    found->on_device = front.type == cudaMemoryTypeDevice;
    if (found->on_device || front.type == cudaMemoryTypeUnregistered) {
        return true;
    }
    // Two pinned ends say nothing of what lies between them.
    uint64_t id = gpu_allocation_id(data);
    found->partly_pinned = !id || id != gpu_allocation_id((const char *)data + bytes - 1);
    if (!found->partly_pinned) {
        found->kind = front.type == cudaMemoryTypeManaged ? MANAGED_MEMORY : PINNED_MEMORY;
        found->mapped = found->kind == PINNED_MEMORY ? front.devicePointer : NULL;
    }
    return true;
}

static Pin **link_to(const void *data) {
    Pin **link = &pins.newest;
    while (*link &&
           (uintptr_t)data - (uintptr_t)(*link)->registered.data >= (*link)->registered.bytes) {
        link = &(*link)->next;
    }
    return link;
}

bool is_pinned_in_place(const void *data) {
    pthread_mutex_lock(&pins.lock);
    bool pinned = *link_to(data) != NULL;
    pthread_mutex_unlock(&pins.lock);
    return pinned;
}

static void let_go(void *data, Error *error) {
    pthread_mutex_lock(&pins.lock);
    Pin **link = link_to(data);
    Pin *pin = *link;
    if (pin && --pin->holders == 0) {
        *link = pin->next;
        buffer_free(&pin->registered, error);
        free(pin);
    }
    pthread_mutex_unlock(&pins.lock);
}

static bool add(void *data, size_t bytes, const Gpu *gpu, Error *error) {
    Pin *pin = malloc(sizeof *pin);
    if (!pin) {
        return FAIL_NO_MEMORY(error);
    }
    *pin = (Pin){.next = pins.newest};
    if (!host_register(&pin->registered, data, bytes, gpu, error)) {
        free(pin);
        return false;
    }
    pins.newest = pin;
    return true;
}

bool pin_in_place(Buffer *buffer, void *data, size_t bytes, const Gpu *gpu, Error *error) {
    Whereabouts found;
    *buffer = (Buffer){0};
    pthread_mutex_lock(&pins.lock);
    bool ok = memory_locate(data, bytes, &found, error) &&
              (found.kind == PINNED_MEMORY || add(data, bytes, gpu, error));
    Pin *pin = ok ? *link_to(data) : NULL;
    if (pin) {
        pin->holders++;
        *buffer = (Buffer){data, bytes, let_go};
    }
    pthread_mutex_unlock(&pins.lock);
    return ok;
}
