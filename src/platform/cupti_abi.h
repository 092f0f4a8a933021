// The little of CUPTI's interface that tracing needs, so that a build made without CUPTI's headers
// can still trace. Each version of a record starts with the fields of the one before.
// tests/unit/cupti_test.c checks this file against the headers where they are installed.
#pragma once

#include "platform/activity.h"

enum {
    ABI_SUCCESS = 0,
    ABI_HAS_SUBSCRIBER = 39,
    ABI_KIND_COPY = 1,
    ABI_KIND_MEMSET = 2,
    ABI_KIND_CONCURRENT_KERNEL = 10,
    ABI_KIND_PEER_COPY = 22,
    ABI_KIND_UNIFIED_COUNTER = 25,
    ABI_SCOPE_ONE_DEVICE = 1,
    ABI_SCOPE_ALL_DEVICES = 2,
    ABI_MIGRATED_TO_DEVICE = 1,
    ABI_MIGRATED_TO_HOST = 2,
    ABI_HOST_FAULT = 3,
    ABI_DEVICE_FAULTS = 4,
    ABI_COPY_TO_DEVICE = 1,
    ABI_COPY_TO_HOST = 2,
    ABI_COPY_TO_ARRAY = 3,
    ABI_COPY_FROM_ARRAY = 4,
    ABI_PAGEABLE = 1,
    ABI_PINNED = 2,
    ABI_MANAGED = 5,
    ABI_MANAGED_VARIABLE = 7,
    ABI_FLUSH_FORCED = 1,
    ABI_DRIVER_CALLS = 1,
    ABI_ENTERING = 0,
};

typedef struct {
    uint32_t kind;
    uint8_t direction;
    uint8_t source;
    uint8_t destination;
    uint8_t unused;
    uint64_t bytes;
    uint64_t start;
    uint64_t end;
    uint32_t device;
    uint32_t context;
    uint32_t stream;
    uint32_t correlation;
} AbiCopy; // A memset has the same from `bytes` on, and a copy between GPUs up to `stream`.

typedef struct {
    uint32_t kind;
    uint32_t unused[3];
    uint64_t start;
    uint64_t end;
    uint64_t completed;
    uint32_t device;
    uint32_t context;
    uint32_t stream;
    uint32_t geometry[10];
    uint32_t correlation;
    int64_t grid;
    const char *name;
} AbiKernel;

typedef struct {
    uint32_t kind;
    uint32_t counter;
    uint64_t value; // Bytes that migrated, or groups of GPU faults; an address for a host fault.
    uint64_t start;
    uint64_t end;
    uint64_t address;
    uint32_t source;
    uint32_t destination;
    uint32_t stream;
} AbiUnified;

typedef struct {
    uint32_t scope;
    uint32_t counter;
    uint32_t device;
    uint32_t enable;
} AbiCounterChoice;

typedef struct {
    uint32_t site; // Entering or leaving.
    const char *name;
    const void *parameters;
    const int *result;
    const char *symbol;
    void *context;
    uint32_t context_number;
    uint64_t *kept; // From entering to leaving.
    uint32_t correlation;
} AbiCall;

typedef void (*AbiProvideBuffer)(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void (*AbiReturnBuffer)(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                size_t used);
typedef void (*AbiCallback)(void *user, int domain, uint32_t id, const void *data);

typedef struct {
    int (*subscribe)(void **subscriber, AbiCallback callback, void *user);
    int (*unsubscribe)(void *subscriber);
    int (*register_buffers)(AbiProvideBuffer provide, AbiReturnBuffer take_back);
    int (*enable)(int kind);
    int (*disable)(int kind);
    int (*flush)(uint32_t flags);
    int (*next_record)(uint8_t *buffer, size_t used, void **record);
    int (*dropped_records)(void *context, uint32_t stream, size_t *dropped);
    int (*timestamp)(uint64_t *nanoseconds);
    int (*describe)(int result, const char **text);
    int (*choose_counters)(AbiCounterChoice *choices, uint32_t count);
    // Only the watcher loads these.
    int (*use_clock)(uint64_t (*nanoseconds)(void));
    int (*name_of_call)(int domain, uint32_t number, const char **name);
    int (*enable_call)(uint32_t enable, void *subscriber, int domain, uint32_t number);
} CuptiFunctions;

// Returns the library, which stays loaded, or NULL.
void *cupti_load(CuptiFunctions *call, Error *why);
bool cupti_succeeded(const CuptiFunctions *call, int result, Error *why);
// Many systems have no such counters, which leaves the rest of a trace as it is.
bool cupti_count_migrations(const CuptiFunctions *call, uint32_t scope, size_t device);

// Adds what one of CUPTI's records says to the log.
void cupti_log_record(ActivityLog *log, const void *record);
