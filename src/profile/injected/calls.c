#include "profile/injected/calls.h"

#include "base/loader.h"
#include "base/thresholds.h"
#include "boost/tally.h"
#include "profile/injected/fingerprints.h"
#include "profile/injected/journal.h"
#include "profile/injected/records.h"
#include "profile/injected/stacks.h"

#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FUNCTIONS = 2048 };

// How a function's parameters begin.
typedef enum {
    TELLS_NOTHING,
    ADDRESS_FIRST,
    ADDRESS_AND_SIZE,
    LISTS_OF_ADDRESSES_AND_SIZES,
    STREAM_FIRST,
    WAITS_FOR_ALL,
    // In these four, a size comes third.
    HOST_FIRST,
    HOST_SECOND,
    EITHER_SIDE, // Two addresses, of which either may be the host's.
    EITHER_SIDE_WITH_ATTRIBUTES,
    LISTS_OF_BOTH,
    PLANE,
    VOLUME,
    OPERANDS,
    LIST_OF_OPERANDS,
    HANDLE_FIRST,
    HANDLE_AND_SIZE, // The handle is a result.
    MAPPING,
    RESULT_AND_SIZE,
    RESULT_AND_PITCH,
    MAKES_CONTEXT,
    ENDS_CONTEXT,
} Parameters;

typedef struct {
    const char *name; // Without the suffixes of its versions and streams.
    EventKind kind;
    Parameters parameters;
    uint16_t flags;
} Watched;

// Any other cuMemcpy is a copy that tells nothing.
static const Watched watched[] = {
    {"cuMemcpy", CALL_COPY, EITHER_SIDE},
    {"cuMemcpyAsync", CALL_COPY, EITHER_SIDE, COPY_ASYNCHRONOUS},
    {"cuMemcpyHtoD", CALL_COPY, HOST_SECOND},
    {"cuMemcpyHtoDAsync", CALL_COPY, HOST_SECOND, COPY_ASYNCHRONOUS},
    {"cuMemcpyDtoH", CALL_COPY, HOST_FIRST},
    {"cuMemcpyDtoHAsync", CALL_COPY, HOST_FIRST, COPY_ASYNCHRONOUS},
    {"cuMemcpy2D", CALL_COPY, PLANE},
    {"cuMemcpy2DUnaligned", CALL_COPY, PLANE},
    {"cuMemcpy2DAsync", CALL_COPY, PLANE, COPY_ASYNCHRONOUS},
    {"cuMemcpyBatchAsync", CALL_COPY, LISTS_OF_BOTH, COPY_ASYNCHRONOUS},
    {"cuMemcpyWithAttributesAsync", CALL_COPY, EITHER_SIDE_WITH_ATTRIBUTES,
     COPY_ASYNCHRONOUS | COPY_BEYOND_BOOST},
    {"cuMemcpyAtoH", CALL_COPY, ADDRESS_FIRST, COPY_BEYOND_BOOST},
    {"cuMemcpyAtoHAsync", CALL_COPY, ADDRESS_FIRST, COPY_BEYOND_BOOST},
    {"cuMemcpy3D", CALL_COPY, VOLUME, COPY_BEYOND_BOOST},
    {"cuMemcpy3DAsync", CALL_COPY, VOLUME, COPY_BEYOND_BOOST},
    {"cuMemcpy3DWithAttributesAsync", CALL_COPY, OPERANDS, COPY_BEYOND_BOOST},
    {"cuMemcpy3DBatchAsync", CALL_COPY, LIST_OF_OPERANDS, COPY_BEYOND_BOOST},
    {"cuGraphLaunch", CALL_GRAPH},
    {"cuStreamSynchronize", CALL_WAIT, STREAM_FIRST},
    {"cuEventSynchronize", CALL_WAIT},
    {"cuCtxSynchronize", CALL_WAIT, WAITS_FOR_ALL},
    {"cuMemAlloc", CALL_ALLOCATE, RESULT_AND_SIZE},
    {"cuMemAllocAsync", CALL_ALLOCATE, RESULT_AND_SIZE},
    {"cuMemAllocFromPoolAsync", CALL_ALLOCATE, RESULT_AND_SIZE},
    {"cuMemAllocPitch", CALL_ALLOCATE, RESULT_AND_PITCH},
    {"cuMemCreate", CALL_ALLOCATE, HANDLE_AND_SIZE},
    {"cuMemMap", CALL_ALLOCATE, MAPPING, ALLOCATE_BY_MAPPING},
    {"cuMemSetAccess", CALL_ALLOCATE, ADDRESS_FIRST, ALLOCATE_BY_MAPPING},
    {"cuMemUnmap", CALL_FREE, ADDRESS_AND_SIZE},
    {"cuMemRelease", CALL_FREE, HANDLE_FIRST},
    {"cuMemFree", CALL_FREE, ADDRESS_FIRST},
    {"cuMemFreeAsync", CALL_FREE, ADDRESS_FIRST},
    {"cuMemAllocHost", CALL_PIN, RESULT_AND_SIZE},
    {"cuMemHostAlloc", CALL_PIN, RESULT_AND_SIZE},
    {"cuMemHostRegister", CALL_PIN, ADDRESS_AND_SIZE, PIN_IN_PLACE},
    {"cuMemFreeHost", CALL_UNPIN, ADDRESS_FIRST},
    {"cuMemHostUnregister", CALL_UNPIN, ADDRESS_FIRST},
    {"cuMemAllocManaged", CALL_ALLOCATE_MANAGED, RESULT_AND_SIZE},
    {"cuMemPrefetchAsync", CALL_PREFETCH, ADDRESS_AND_SIZE},
    {"cuMemPrefetchBatchAsync", CALL_PREFETCH, LISTS_OF_ADDRESSES_AND_SIZES},
    {"cuMemDiscardAndPrefetchBatchAsync", CALL_PREFETCH, LISTS_OF_ADDRESSES_AND_SIZES},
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
    bool is_boosted;
} driver;

static _Thread_local struct {
    uint32_t id;
    bool is_staging; // Between the two marks of a staged copy.
    Event staged;
} thread;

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

// CUmemcpy3DOperand, which toolkits before 12.8 lack. An operation begins with its source and its
// destination.
typedef struct {
    enum { OPERAND_POINTER = 1 } type;
    uint64_t address;
    uint64_t layout[3];
} Operand;

// Each of the parameters that are read has the size of a pointer.
typedef union {
    uint64_t number;
    const uint64_t *numbers;
    const CUDA_MEMCPY2D *plane;
    const CUDA_MEMCPY3D *volume;
    const Operand *operands;
} ParameterWord;

static uint64_t host_side_of_operands(const Operand *from, const Operand *to) {
    if (from->type != OPERAND_POINTER) {
        return to->type == OPERAND_POINTER ? to->address : 0;
    }
    return to->type == OPERAND_POINTER ? host_side(to->address, from->address) : from->address;
}

// A handle stands in for an address, and must fit where a size does.
static uint64_t name_of_handle(uint64_t handle) {
    return mix64(handle) >> 24 | 1;
}

// Reading managed memory would migrate it, and device memory cannot be read. An asynchronous copy
// to pageable memory returns only when it has arrived.
static void sample(Event *copy, uint64_t bytes, bool is_download, uint64_t stream) {
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_HOST_POINTER};
    unsigned type = 0;
    unsigned is_managed = 0;
    void *on_host = NULL;
    if (bytes < SMALLEST_SAMPLED_COPY || !copy->address || !driver.ask_about ||
        driver.ask_about(COUNT_OF(asked), asked, (void *[]){&type, &is_managed, (void *)&on_host},
                         copy->address) != CUDA_SUCCESS ||
        is_managed || (type && (type != CU_MEMORYTYPE_HOST || !on_host))) {
        return;
    }
    if (type && is_download && copy->flags & COPY_ASYNCHRONOUS) {
        download_expect((Download){copy->address, bytes, stream, copy->id});
    } else if (!type || !download_is_expected_in(copy->address, bytes)) {
        copy->fingerprint = fingerprint_of(copy->address, bytes);
    }
}

static void read_line(Parameters parameters, const ParameterWord *words, Event *copy) {
    uint64_t to = words[0].number;
    uint64_t from = words[1].number;
    copy->address = parameters == HOST_FIRST    ? to
                    : parameters == HOST_SECOND ? from
                                                : host_side(to, from);
    size_t stream = parameters == EITHER_SIDE_WITH_ATTRIBUTES ? 4 : 3;
    sample(copy, words[2].number, copy->address == to,
           copy->flags & COPY_ASYNCHRONOUS ? words[stream].number : 0);
}

static void read_batch(const ParameterWord *words, Event *copy) {
    uint64_t count = words[3].number;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += words[2].numbers[i];
    }
    copy->address = count > 0 ? host_side(*words[0].numbers, *words[1].numbers) : 0;
    copy->flags |= bytes < count * COPY_BY_DRIVER ? COPY_BEYOND_BOOST : 0;
}

static void read_plane(const CUDA_MEMCPY2D *plane, Event *copy) {
    size_t width = plane->WidthInBytes;
    bool has_gaps = plane->srcPitch != width || plane->dstPitch != width;
    copy->address = HOST_SIDE_OF(plane);
    if ((has_gaps && width < SHORTEST_ROW) || plane->srcMemoryType == CU_MEMORYTYPE_ARRAY ||
        plane->dstMemoryType == CU_MEMORYTYPE_ARRAY) {
        copy->flags |= COPY_BEYOND_BOOST;
    }
}

// Each range is a prefetch of its own. The last is left in the event, which has the call's time.
static void read_prefetches(const ParameterWord *words, Event *event) {
    for (size_t i = 0; i < words[2].number; i++) {
        if (i > 0) {
            Event earlier = *event;
            earlier.end = earlier.start;
            journal_add(&earlier);
        }
        event->address = words[0].numbers[i];
        event->bytes = words[1].numbers[i];
    }
}

static void read_parameters(Parameters parameters, const ParameterWord *words, Event *event) {
    switch (parameters) {
    case ADDRESS_FIRST:
    case ADDRESS_AND_SIZE:
        event->address = words[0].number;
        event->bytes = parameters == ADDRESS_AND_SIZE ? words[1].number : 0;
        break;
    case LISTS_OF_ADDRESSES_AND_SIZES:
        read_prefetches(words, event);
        break;
    case STREAM_FIRST:
    case WAITS_FOR_ALL:
        downloads_have_arrived(parameters == STREAM_FIRST ? &words[0].number : NULL);
        break;
    case HOST_FIRST:
    case HOST_SECOND:
    case EITHER_SIDE:
    case EITHER_SIDE_WITH_ATTRIBUTES:
        read_line(parameters, words, event);
        break;
    case LISTS_OF_BOTH:
        read_batch(words, event);
        break;
    case PLANE:
        read_plane(words[0].plane, event);
        break;
    case VOLUME:
        event->address = HOST_SIDE_OF(words[0].volume);
        break;
    case OPERANDS:
        event->address = host_side_of_operands(words[0].operands, words[0].operands + 1);
        break;
    case LIST_OF_OPERANDS:
        event->address =
            words[0].number ? host_side_of_operands(words[1].operands, words[1].operands + 1) : 0;
        break;
    case HANDLE_FIRST:
        event->address = name_of_handle(words[0].number);
        break;
    case HANDLE_AND_SIZE:
        event->address = name_of_handle(*words[0].numbers);
        event->bytes = words[1].number;
        break;
    case MAPPING:
        event->address = words[0].number;
        event->bytes = name_of_handle(words[3].number);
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

static uint32_t this_thread(void) {
    thread.id = thread.id ? thread.id : (uint32_t)gettid();
    return thread.id;
}

// A staged copy goes by the number of its first chunk. Its waits are part of it, and pinning its
// bounce buffers is set-up.
static void add_to_staged_copy(Event *event) {
    if (event->kind == CALL_COPY) {
        thread.staged.id = thread.staged.id ? thread.staged.id : event->id;
        event->flags = COPY_CHUNK;
        event->address = thread.staged.id;
    } else {
        event->kind = CALL_SET_UP;
    }
    journal_add(event);
}

void memstrat_watch_mark(bool begins, const void *host, size_t bytes) {
    Event *copy = &thread.staged;
    int programs_errno = errno;
    thread.is_staging = begins && journal_is_open();
    if (begins) {
        *copy = (Event){CALL_COPY, .start = journal_now()};
    } else if (copy->id && journal_is_open()) {
        copy->end = journal_now();
        copy->lane = this_thread();
        copy->address = (uintptr_t)host;
        sample(copy, bytes, false, 0);
        copy->stack = stack_of_caller();
        copy->overhead = journal_now() - copy->end;
        journal_add(copy);
    }
    errno = programs_errno;
}

static void leave(const Watched *function, const AbiCall *call) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Event event = {(uint8_t)function->kind,
                   .flags = function->flags | (driver.is_boosted ? COPY_BEYOND_BOOST : 0),
                   .id = call->correlation,
                   .lane = this_thread(),
                   .start = *call->kept,
                   .end = journal_now()};
    if (thread.is_staging) {
        if (event.kind != CALL_WAIT) {
            add_to_staged_copy(&event);
        }
        return;
    }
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
        if (function->parameters == ENDS_CONTEXT || function->kind == CALL_UNPIN ||
            (function->kind == CALL_FREE && function->parameters == ADDRESS_AND_SIZE)) {
            downloads_forget();
        }
    } else if (*call->result == CUDA_SUCCESS) { // A call that failed may have bad pointers.
        leave(function, call);
    }
    errno = programs_errno;
}

static const Watched *find(const char *name) {
    static const Watched other_copy = {"", CALL_COPY, .flags = COPY_BEYOND_BOOST};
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
    const char *preloaded = getenv("LD_PRELOAD");
    driver.is_boosted = preloaded && strstr(preloaded, BOOST_LIBRARY);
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
