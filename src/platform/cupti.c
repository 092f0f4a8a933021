// Activity records from CUPTI, loaded at run time.
#include "platform/activity.h"

#include "platform/cupti_flush.h"

#include <pthread.h>
#include <stdlib.h>

// Global because CUPTI's buffer callbacks take no context; they can come on a thread of its own.
static struct {
    pthread_mutex_t lock;
    CuptiFunctions call;
    void *subscriber;
    ActivityLog *log;
    atomic_size_t migration_records;
} cupti = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void provide_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = calloc(4, MIB);
    *size = *buffer ? 4 * MIB : 0;
    *most_records = 0;
}

static void log_migration(ActivityLog *log, const AbiUnified *record) {
    Activity activity = {UPLOAD, record->start, max_size(record->start, record->end),
                         .mover = MOVED_BY_DRIVER};
    if (record->counter == ABI_MIGRATED_TO_HOST || record->counter == ABI_HOST_FAULT) {
        activity.lane = DOWNLOAD;
    }
    if (record->counter == ABI_MIGRATED_TO_DEVICE || record->counter == ABI_MIGRATED_TO_HOST) {
        activity.bytes = record->value;
    } else if (record->counter == ABI_DEVICE_FAULTS) {
        activity.faults = record->value;
    } else if (record->counter == ABI_HOST_FAULT) {
        activity.faults = 1;
        activity.end_ns = activity.start_ns;
    }
    if (activity.bytes > 0 || activity.faults > 0) {
        activity_add(log, activity);
    }
}

void cupti_log_record(ActivityLog *log, const void *record) {
    const AbiCopy *copy = record;
    const AbiKernel *kernel = record;
    if (kernel->kind == ABI_KIND_CONCURRENT_KERNEL) {
        activity_add_kernel(log, kernel->name,
                            (Activity){KERNEL, kernel->start, kernel->end, 0, kernel->stream});
    } else if (copy->kind == ABI_KIND_UNIFIED_COUNTER) {
        cupti.migration_records++;
        log_migration(log, record);
    } else if (copy->kind == ABI_KIND_COPY &&
               (copy->direction == ABI_COPY_TO_DEVICE || copy->direction == ABI_COPY_TO_HOST)) {
        Lane lane = copy->direction == ABI_COPY_TO_DEVICE ? UPLOAD : DOWNLOAD;
        activity_add(log, (Activity){lane, copy->start, copy->end, copy->bytes, copy->stream});
    }
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)size;
    pthread_mutex_lock(&cupti.lock);
    if (cupti.log) {
        void *record = NULL;
        while (cupti.call.next_record(buffer, used, &record) == ABI_SUCCESS) {
            cupti_log_record(cupti.log, record);
        }
        size_t dropped = 0;
        cupti.log->incomplete |=
            cupti.call.dropped_records(context, stream, &dropped) != ABI_SUCCESS || dropped > 0;
    }
    pthread_mutex_unlock(&cupti.lock);
    free(buffer);
}

static void ignore_callback(void *user, int domain, uint32_t id, const void *data) {
    (void)user, (void)domain, (void)id, (void)data;
}

static void set_log(ActivityLog *log) {
    pthread_mutex_lock(&cupti.lock);
    cupti.log = log;
    pthread_mutex_unlock(&cupti.lock);
}

bool activity_begin(ActivityLog *log, Error *why) {
    // Only one tool can subscribe, so this finds out about a profiler before taking its records.
    if (!cupti_load(&cupti.call, why) ||
        !cupti_succeeded(&cupti.call,
                         cupti.call.subscribe(&cupti.subscriber, ignore_callback, NULL), why)) {
        return false;
    }
    cupti.migration_records = 0;
    set_log(log);
    if (cupti_succeeded(&cupti.call, cupti.call.register_buffers(provide_buffer, take_buffer),
                        why) &&
        cupti_succeeded(&cupti.call, cupti.call.enable(ABI_KIND_COPY), why) &&
        cupti_succeeded(&cupti.call, cupti.call.enable(ABI_KIND_CONCURRENT_KERNEL), why)) {
        log->has_migrations =
            log->wants_migrations &&
            cupti_count_migrations(&cupti.call, ABI_SCOPE_ONE_DEVICE, log->device);
        return true;
    }
    activity_end(log);
    return false;
}

uint64_t activity_now_ns(void) {
    uint64_t now = 0;
    return cupti.call.timestamp(&now) == ABI_SUCCESS ? now : 0;
}

void activity_end(ActivityLog *log) {
    int failures =
        log->has_migrations && !cupti_flush_until_quiet(&cupti.call, &cupti.migration_records);
    failures += cupti.call.disable(ABI_KIND_COPY) != ABI_SUCCESS;
    failures += cupti.call.disable(ABI_KIND_CONCURRENT_KERNEL) != ABI_SUCCESS;
    failures += log->has_migrations && cupti.call.disable(ABI_KIND_UNIFIED_COUNTER) != ABI_SUCCESS;
    failures += cupti.call.flush(ABI_FLUSH_FORCED) != ABI_SUCCESS;
    failures += cupti.call.unsubscribe(cupti.subscriber) != ABI_SUCCESS;
    set_log(NULL);
    log->incomplete |= failures > 0;
}
