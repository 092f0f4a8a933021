#include "profile/injected/calls.h"

#include "base/loader.h"
#include "profile/injected/journal.h"
#include "profile/injected/records.h"
#include "profile/injected/stacks.h"

#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FUNCTIONS = 2048 };

// How a function's parameters begin.
typedef enum {
    TELLS_NOTHING,
    ADDRESS_FIRST, // Then a size, if it pins or prefetches.
    HOST_SECOND,
    EITHER_SIDE, // Two addresses, of which either may be the host's.
    LISTS_OF_BOTH,
    PLANE,
    VOLUME,
    RESULT_AND_SIZE,
    RESULT_AND_PITCH,
    MAKES_CONTEXT,
    ENDS_CONTEXT,
} Parameters;

typedef struct {
    const char *name; // Without the suffixes of its versions and streams.
    EventKind kind;
    Parameters parameters;
} Watched;

// Any other cuMemcpy is a copy that tells nothing.
static const Watched watched[] = {
    {"cuMemcpy", CALL_COPY, EITHER_SIDE},
    {"cuMemcpyAsync", CALL_COPY, EITHER_SIDE},
    {"cuMemcpyHtoD", CALL_COPY, HOST_SECOND},
    {"cuMemcpyHtoDAsync", CALL_COPY, HOST_SECOND},
    {"cuMemcpyDtoH", CALL_COPY, ADDRESS_FIRST},
    {"cuMemcpyDtoHAsync", CALL_COPY, ADDRESS_FIRST},
    {"cuMemcpyAtoH", CALL_COPY, ADDRESS_FIRST},
    {"cuMemcpyAtoHAsync", CALL_COPY, ADDRESS_FIRST},
    {"cuMemcpy2D", CALL_COPY, PLANE},
    {"cuMemcpy2DUnaligned", CALL_COPY, PLANE},
    {"cuMemcpy2DAsync", CALL_COPY, PLANE},
    {"cuMemcpy3D", CALL_COPY, VOLUME},
    {"cuMemcpy3DAsync", CALL_COPY, VOLUME},
    {"cuMemcpyBatchAsync", CALL_COPY, LISTS_OF_BOTH},
    {"cuGraphLaunch", CALL_GRAPH},
    {"cuStreamSynchronize", CALL_WAIT},
    {"cuEventSynchronize", CALL_WAIT},
    {"cuCtxSynchronize", CALL_WAIT},
    {"cuMemAlloc", CALL_ALLOCATE, RESULT_AND_SIZE},
    {"cuMemAllocAsync", CALL_ALLOCATE, RESULT_AND_SIZE},
    {"cuMemAllocFromPoolAsync", CALL_ALLOCATE, RESULT_AND_SIZE},
    {"cuMemAllocPitch", CALL_ALLOCATE, RESULT_AND_PITCH},
    {"cuMemFree", CALL_FREE, ADDRESS_FIRST},
    {"cuMemFreeAsync", CALL_FREE, ADDRESS_FIRST},
    {"cuMemAllocHost", CALL_PIN, RESULT_AND_SIZE},
    {"cuMemHostAlloc", CALL_PIN, RESULT_AND_SIZE},
    {"cuMemHostRegister", CALL_PIN, ADDRESS_FIRST},
    {"cuMemFreeHost", CALL_UNPIN, ADDRESS_FIRST},
    {"cuMemHostUnregister", CALL_UNPIN, ADDRESS_FIRST},
    {"cuMemAllocManaged", CALL_ALLOCATE_MANAGED, RESULT_AND_SIZE},
    {"cuMemPrefetchAsync", CALL_PREFETCH, ADDRESS_FIRST},
    {"cuDevicePrimaryCtxRetain", CALL_SET_UP, MAKES_CONTEXT},
    {"cuCtxCreate", CALL_SET_UP, MAKES_CONTEXT},
    {"cuDevicePrimaryCtxReset", CALL_SET_UP, ENDS_CONTEXT},
    {"cuDevicePrimaryCtxRelease", CALL_SET_UP, ENDS_CONTEXT},
    {"cuCtxDestroy", CALL_SET_UP, ENDS_CONTEXT},
    {"cuModuleLoad", CALL_SET_UP},
    {"cuModuleLoadData", CALL_SET_UP},
    {"cuModuleLoadDataEx", CALL_SET_UP},
    {"cuModuleLoadFatBinary", CALL_SET_UP},
    {"cuLibraryLoadData", CALL_SET_UP},
    {"cuLibraryLoadFromFile", CALL_SET_UP},
};

// Written once, before any callback is enabled.
static struct {
    const Watched *by_number[MAX_FUNCTIONS];
    __typeof__(cuDeviceGetCount) *count_devices;
    __typeof__(cuDeviceGetUuid) *get_uuid;
    __typeof__(cuPointerGetAttributes) *ask_about;
} driver;

static void note_devices(void) {
    int count = 0;
    bool known =
        driver.count_devices && driver.get_uuid && driver.count_devices(&count) == CUDA_SUCCESS;
    for (int device = 0; known && device < count; device++) {
        CUuuid uuid;
        if (driver.get_uuid(&uuid, device) == CUDA_SUCCESS) {
            journal_add_text((Event){EVENT_DEVICE, .device = (uint16_t)device}, uuid.bytes,
                             sizeof uuid.bytes);
        }
    }
}

static uint64_t host_side(uint64_t to, uint64_t from) {
    unsigned type = 0;
    if (!driver.ask_about ||
        driver.ask_about(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                         (void *[]){&type}, to) != CUDA_SUCCESS) {
        return 0;
    }
    return type == CU_MEMORYTYPE_DEVICE ? from : to;
}

#define HOST_SIDE_OF(copy)                                                                         \
    ((copy)->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(copy)->srcHost                      \
     : (copy)->dstMemoryType == CU_MEMORYTYPE_HOST                                                 \
         ? (uintptr_t)(copy)->dstHost                                                              \
         : host_side((copy)->dstDevice, (copy)->srcDevice))

// Each of the parameters that are read has the size of a pointer.
typedef union {
    uint64_t number;
    const uint64_t *numbers;
    const CUDA_MEMCPY2D *plane;
    const CUDA_MEMCPY3D *volume;
} ParameterWord;

static void read_parameters(Parameters parameters, const ParameterWord *words, Event *event) {
    switch (parameters) {
    case ADDRESS_FIRST:
        event->address = words[0].number;
        event->bytes =
            event->kind == CALL_PIN || event->kind == CALL_PREFETCH ? words[1].number : 0;
        break;
    case HOST_SECOND:
        event->address = words[1].number;
        break;
    case EITHER_SIDE:
        event->address = host_side(words[0].number, words[1].number);
        break;
    case LISTS_OF_BOTH:
        event->address = words[3].number > 0 ? host_side(*words[0].numbers, *words[1].numbers) : 0;
        break;
    case PLANE:
        event->address = HOST_SIDE_OF(words[0].plane);
        break;
    case VOLUME:
        event->address = HOST_SIDE_OF(words[0].volume);
        break;
    case RESULT_AND_SIZE:
    case RESULT_AND_PITCH:
        event->address = *words[0].numbers;
        event->bytes =
            parameters == RESULT_AND_SIZE ? words[1].number : *words[1].numbers * words[3].number;
        break;
    default:
        break;
    }
}

static void leave(const Watched *function, const AbiCall *call) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local uint32_t thread;
    thread = thread ? thread : (uint32_t)gettid();
    Event event = {(uint8_t)function->kind, .id = call->correlation, .lane = thread,
                   .start = *call->kept, .end = journal_now()};
    read_parameters(function->parameters, call->parameters, &event);
    if (function->parameters == MAKES_CONTEXT) {
        pthread_once(&once, note_devices);
    }
    if (event.kind == CALL_ALLOCATE_MANAGED) {
        records_count_migrations();
    }
    if (event.kind != CALL_SET_UP && event.kind != CALL_FREE && event.kind != CALL_UNPIN) {
        event.stack = stack_of_caller();
    }
    event.overhead = journal_now() - event.end;
    journal_add(&event);
}

static void on_call(void *user, int domain, uint32_t number, const void *data) {
    (void)user;
    const AbiCall *call = data;
    const Watched *function =
        domain == ABI_DRIVER_CALLS && number < MAX_FUNCTIONS ? driver.by_number[number] : NULL;
    if (!function || !journal_is_open()) {
        return;
    }
    int programs_errno = errno;
    if (call->site == ABI_ENTERING) {
        *call->kept = journal_now();
        if (function->parameters == ENDS_CONTEXT) {
            records_flush(false);
        }
    } else if (*call->result == CUDA_SUCCESS) { // A call that failed may have bad pointers.
        leave(function, call);
    }
    errno = programs_errno;
}

static const Watched *find(const char *name) {
    static const Watched other_copy = {"", CALL_COPY};
    size_t length = strcspn(name, "_");
    for (const Watched *function = watched; function < watched + COUNT_OF(watched); function++) {
        if (strlen(function->name) == length && strncmp(function->name, name, length) == 0) {
            return function;
        }
    }
    return strncmp(name, "cuMemcpy", strlen("cuMemcpy")) == 0 ? &other_copy : NULL;
}

int calls_start(const CuptiFunctions *call) {
    const Import imports[] = {
        {"cuDeviceGetCount", (void *)&driver.count_devices},
        {"cuDeviceGetUuid_v2", (void *)&driver.get_uuid},
        {"cuPointerGetAttributes", (void *)&driver.ask_about},
    };
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (library) {
        (void)library_import(library, imports, COUNT_OF(imports)); // Each is checked before use.
        dlclose(library);
    }
    void *subscriber = NULL;
    int result = call->subscribe(&subscriber, on_call, NULL);
    for (uint32_t number = 1; result == ABI_SUCCESS && number < MAX_FUNCTIONS; number++) {
        const char *name = NULL;
        if (call->name_of_call(ABI_DRIVER_CALLS, number, &name) == ABI_SUCCESS && name &&
            (driver.by_number[number] = find(name))) {
            result = call->enable_call(1, subscriber, ABI_DRIVER_CALLS, number);
        }
    }
    return result;
}
