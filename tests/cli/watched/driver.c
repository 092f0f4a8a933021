#include "driver.h"

#include "base/clock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// CUPTI's functions have CUPTI's names, and are found by dlsym alone.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(readability-identifier-naming,misc-unused-parameters,readability-non-const-parameter)

enum { REFUSED = 1, MAX_WAITING = 256, WORK_NS = 200000 };

typedef enum { ALLOCATE = 1, ALLOCATE_MANAGED, FREE, COPY_UP, COPY_DOWN, WAIT } Function;

// The first are those of Function.
static const char *const names[] = {NULL,
                                    "cuMemAlloc_v2",
                                    "cuMemAllocManaged",
                                    "cuMemFree_v2",
                                    "cuMemcpyHtoD_v2",
                                    "cuMemcpyDtoH_v2_ptds",
                                    "cuCtxSynchronize",
                                    "cuMemcpyAsync",
                                    "cuMemcpyHtoDAsync_v2",
                                    "cuMemcpyDtoHAsync_v2",
                                    "cuMemcpyWithAttributesAsync",
                                    "cuMemcpy3DBatchAsync_v2",
                                    "cuMemcpy3DWithAttributesAsync",
                                    "cuStreamSynchronize",
                                    "cuMemHostRegister_v2",
                                    "cuMemHostUnregister",
                                    "cuMemCreate",
                                    "cuMemMap",
                                    "cuMemSetAccess",
                                    "cuMemUnmap",
                                    "cuMemRelease",
                                    "cuMemPrefetchBatchAsync"};

typedef union {
    AbiCopy copy;
    AbiKernel kernel;
    AbiUnified unified;
} AnyRecord;

const char memstrat_simulator = 0;

static struct {
    pthread_mutex_t lock;
    AbiCallback callback;
    AbiProvideBuffer provide;
    AbiReturnBuffer take_back;
    bool calls[COUNT_OF(names)];
    atomic_bool kinds[ABI_KIND_UNIFIED_COUNTER + 1];
    atomic_uint correlation;
    atomic_size_t allocated;
    atomic_size_t dropped;
    atomic_int next_result;
    AnyRecord waiting[MAX_WAITING];
    size_t waiting_count;
    size_t flushed_at_once; // 0 for all.
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void hand_over(size_t most) {
    size_t count = min_size(most, state.waiting_count);
    size_t used = count * sizeof(AnyRecord);
    if (used > 0) {
        uint8_t *buffer = NULL;
        size_t size = 0;
        state.provide(&buffer, &size, &(size_t){0});
        memcpy(buffer, state.waiting, min_size(size, used));
        state.take_back(NULL, 0, buffer, size, min_size(size, used));
    }
    state.waiting_count -= count;
    memmove(state.waiting, state.waiting + count, state.waiting_count * sizeof(AnyRecord));
}

static void record(AnyRecord activity) {
    pthread_mutex_lock(&state.lock);
    if (state.kinds[activity.copy.kind]) {
        state.waiting[state.waiting_count++] = activity;
    }
    if (state.waiting_count == MAX_WAITING) {
        hand_over(MAX_WAITING);
    }
    pthread_mutex_unlock(&state.lock);
}

int cuptiSubscribe(void **subscriber, AbiCallback callback, void *user) {
    if (state.callback) {
        return ABI_HAS_SUBSCRIBER;
    }
    state.callback = callback;
    *subscriber = &state;
    return ABI_SUCCESS;
}

int cuptiUnsubscribe(void *subscriber) {
    state.callback = NULL;
    return ABI_SUCCESS;
}

int cuptiGetCallbackName(int domain, uint32_t number, const char **name) {
    *name = domain == ABI_DRIVER_CALLS && number < COUNT_OF(names) ? names[number] : NULL;
    return *name ? ABI_SUCCESS : REFUSED;
}

int cuptiEnableCallback(uint32_t enable, void *subscriber, int domain, uint32_t number) {
    state.calls[number] = enable;
    return subscriber == &state ? ABI_SUCCESS : REFUSED;
}

int cuptiActivityRegisterCallbacks(AbiProvideBuffer provide, AbiReturnBuffer take_back) {
    state.provide = provide;
    state.take_back = take_back;
    return ABI_SUCCESS;
}

// Its records are on the monotonic clock, so it takes no other.
int cuptiActivityRegisterTimestampCallback(uint64_t (*nanoseconds)(void)) {
    int64_t before = clock_now();
    int64_t theirs = (int64_t)nanoseconds();
    return before <= theirs && theirs <= clock_now() ? ABI_SUCCESS : REFUSED;
}

int cuptiActivityConfigureUnifiedMemoryCounter(AbiCounterChoice *choices, uint32_t count) {
    return count > 0 ? ABI_SUCCESS : REFUSED;
}

int cuptiActivityEnable(int kind) {
    state.kinds[kind] = true;
    return ABI_SUCCESS;
}

int cuptiActivityDisable(int kind) {
    state.kinds[kind] = false;
    return ABI_SUCCESS;
}

int cuptiActivityFlushAll(uint32_t flags) {
    pthread_mutex_lock(&state.lock);
    hand_over(state.flushed_at_once ? state.flushed_at_once : MAX_WAITING);
    pthread_mutex_unlock(&state.lock);
    return ABI_SUCCESS;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, void **next) {
    *next = *next ? (uint8_t *)*next + sizeof(AnyRecord) : buffer;
    return (uint8_t *)*next < buffer + used ? ABI_SUCCESS : REFUSED;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *dropped) {
    *dropped = atomic_exchange(&state.dropped, 0);
    return ABI_SUCCESS;
}

int cuptiGetTimestamp(uint64_t *nanoseconds) {
    *nanoseconds = (uint64_t)clock_now();
    return ABI_SUCCESS;
}

int cuptiGetResultString(int result, const char **text) {
    *text = "the simulator refused";
    return ABI_SUCCESS;
}

static void ignore_call(void *user, int domain, uint32_t number, const void *data) {
}
// NOLINTEND(readability-identifier-naming,misc-unused-parameters,readability-non-const-parameter)

// Returns the time that it took, and its correlation, as those of a copy.
static AbiCopy call(uint32_t function, const uint64_t *parameters) {
    int result = atomic_exchange(&state.next_result, 0);
    AbiCall about = {ABI_ENTERING, names[function],        parameters,
                     &result,      .kept = &(uint64_t){0}, .correlation = ++state.correlation};
    bool tells = state.callback && state.calls[function];
    if (tells) {
        state.callback(NULL, ABI_DRIVER_CALLS, function, &about);
    }
    AbiCopy work = {ABI_KIND_COPY, .start = (uint64_t)clock_now(),
                    .correlation = about.correlation};
    if (function != COPY_UP || parameters[2] >= KIB) { // Tiny uploads come as a burst.
        nanosleep(&(struct timespec){.tv_nsec = WORK_NS}, NULL);
    }
    work.end = (uint64_t)clock_now();
    about.site = !ABI_ENTERING;
    if (tells) {
        state.callback(NULL, ABI_DRIVER_CALLS, function, &about);
    }
    return work;
}

void driver_start(void) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = NULL;
    void *symbol = library ? dlsym(library, "InitializeInjection") : NULL;
    if (symbol) {
        memcpy((void *)&initialize, (const void *)&symbol, sizeof symbol);
        initialize();
    }
}

void driver_subscribe_another_tool(void) {
    state.callback = ignore_call;
}

void driver_drop_records(size_t count) {
    state.dropped += count;
}

void driver_fail_next_call(void) {
    state.next_result = REFUSED;
}

void driver_deliver_late(size_t records_a_flush) {
    state.flushed_at_once = records_a_flush;
}

static uint64_t allocate(Function function, size_t bytes) {
    uint64_t address = GIB + atomic_fetch_add(&state.allocated, bytes);
    call(function, (uint64_t[]){(uintptr_t)&address, bytes});
    return address;
}

uint64_t driver_allocate(size_t bytes) {
    return allocate(ALLOCATE, bytes);
}

uint64_t driver_allocate_managed(size_t bytes) {
    return allocate(ALLOCATE_MANAGED, bytes);
}

void driver_free(uint64_t address) {
    call(FREE, &address);
}

void driver_upload(uint64_t to, const void *from, size_t bytes) {
    AbiCopy copy = call(COPY_UP, (uint64_t[]){to, (uintptr_t)from, bytes});
    copy.direction = ABI_COPY_TO_DEVICE;
    copy.source = ABI_PAGEABLE;
    copy.bytes = bytes;
    record((AnyRecord){.copy = copy});
}

void driver_download(void *to, uint64_t from, size_t bytes) {
    AbiCopy copy = call(COPY_DOWN, (uint64_t[]){(uintptr_t)to, from, bytes});
    copy.direction = ABI_COPY_TO_HOST;
    copy.destination = ABI_PINNED;
    copy.bytes = bytes;
    record((AnyRecord){.copy = copy});
}

void driver_run_kernel(void) {
    uint32_t launch = ++state.correlation;
    AbiCopy wait = call(WAIT, NULL);
    record((AnyRecord){.kernel = {ABI_KIND_CONCURRENT_KERNEL, .start = wait.start, .end = wait.end,
                                  .correlation = launch}});
}

void driver_count(uint32_t counter, uint64_t address, uint64_t value) {
    uint64_t start = (uint64_t)clock_now();
    nanosleep(&(struct timespec){.tv_nsec = WORK_NS}, NULL);
    record((AnyRecord){.unified = {ABI_KIND_UNIFIED_COUNTER, counter, value, start,
                                   (uint64_t)clock_now(), address}});
}

void driver_tell(const char *name, const uint64_t *parameters, const AbiCopy *copy) {
    uint32_t function = 1;
    while (strcmp(names[function], name) != 0) {
        function++;
    }
    AbiCopy work = call(function, parameters);
    if (copy) {
        work.direction = copy->direction;
        work.source = copy->source;
        work.destination = copy->destination;
        work.bytes = copy->bytes;
        record((AnyRecord){.copy = work});
    }
}
