#include "profile/injected/records.h"

#include "platform/cupti_flush.h"
#include "profile/injected/journal.h"

#include <stdatomic.h>
#include <sys/mman.h>

// Global because CUPTI's buffer callbacks take no context.
static const CuptiFunctions *cupti;
static atomic_bool counts_migrations;
static atomic_size_t migration_records;

static void provide_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    // Not from malloc, whose thresholds and heap are the program's.
    void *pages = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *buffer = pages == MAP_FAILED ? NULL : pages;
    *size = *buffer ? MIB : 0;
    *most_records = 0;
}

static HostKind host_kind(uint8_t memory) {
    if (memory == ABI_MANAGED || memory == ABI_MANAGED_VARIABLE) {
        return HOST_MANAGED;
    }
    return memory == ABI_PAGEABLE ? HOST_PAGEABLE
           : memory == ABI_PINNED ? HOST_PINNED
                                  : HOST_UNKNOWN;
}

static Event event_of_copy(const AbiCopy *copy) {
    Event event = {GPU_OTHER,
                   .device = (uint16_t)copy->device,
                   .id = copy->correlation,
                   .lane = copy->stream,
                   .start = copy->start,
                   .end = copy->end,
                   .bytes = copy->bytes};
    if (copy->kind != ABI_KIND_COPY) {
        event.id = copy->kind == ABI_KIND_MEMSET ? event.id : 0;
    } else if (copy->direction == ABI_COPY_TO_DEVICE || copy->direction == ABI_COPY_TO_ARRAY) {
        event.kind = GPU_UPLOAD;
        event.memory = (uint8_t)host_kind(copy->source);
    } else if (copy->direction == ABI_COPY_TO_HOST || copy->direction == ABI_COPY_FROM_ARRAY) {
        event.kind = GPU_DOWNLOAD;
        event.memory = (uint8_t)host_kind(copy->destination);
    }
    return event;
}

static Event event_of_counter(const AbiUnified *record) {
    static const uint8_t kinds[] = {[ABI_MIGRATED_TO_DEVICE] = MIGRATION_TO_GPU,
                                    [ABI_MIGRATED_TO_HOST] = MIGRATION_TO_HOST,
                                    [ABI_HOST_FAULT] = FAULTS_ON_HOST,
                                    [ABI_DEVICE_FAULTS] = FAULTS_ON_GPU};
    bool is_host_fault = record->counter == ABI_HOST_FAULT;
    uint32_t device =
        record->counter == ABI_MIGRATED_TO_DEVICE ? record->destination : record->source;
    return (Event){record->counter < COUNT_OF(kinds) ? kinds[record->counter] : 0,
                   .device = is_host_fault ? 0 : (uint16_t)device,
                   .start = record->start,
                   .end = is_host_fault ? record->start : max_size(record->start, record->end),
                   .bytes = is_host_fault ? 1 : record->value,
                   .address = record->address};
}

static Event event_of(const void *record) {
    const AbiKernel *kernel = record;
    switch (kernel->kind) {
    case ABI_KIND_CONCURRENT_KERNEL:
        return (Event){GPU_KERNEL,
                       .device = (uint16_t)kernel->device,
                       .id = kernel->correlation,
                       .lane = kernel->stream,
                       .start = kernel->start,
                       .end = kernel->end};
    case ABI_KIND_COPY:
    case ABI_KIND_MEMSET:
    case ABI_KIND_PEER_COPY:
        return event_of_copy(record);
    case ABI_KIND_UNIFIED_COUNTER:
        migration_records++;
        return event_of_counter(record);
    default:
        return (Event){0};
    }
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    for (void *record = NULL; cupti->next_record(buffer, used, &record) == ABI_SUCCESS;) {
        Event event = event_of(record);
        if (event.kind) {
            journal_add(&event);
        }
    }
    size_t dropped = 0;
    if (cupti->dropped_records(context, stream, &dropped) == ABI_SUCCESS && dropped > 0) {
        journal_add(&(Event){EVENT_DROPPED, .bytes = dropped});
    }
    munmap(buffer, size);
}

int records_start(const CuptiFunctions *call) {
    static const int kinds[] = {ABI_KIND_COPY, ABI_KIND_CONCURRENT_KERNEL, ABI_KIND_MEMSET,
                                ABI_KIND_PEER_COPY};
    cupti = call;
    int result = call->use_clock(journal_now);
    result = result ? result : call->register_buffers(provide_buffer, take_buffer);
    for (size_t i = 0; result == ABI_SUCCESS && i < COUNT_OF(kinds); i++) {
        result = call->enable(kinds[i]);
    }
    return result;
}

void records_count_migrations(void) {
    static const char refusal[] = "this system does not count the migrations of unified memory";
    if (!atomic_exchange(&counts_migrations, true) &&
        !cupti_count_migrations(cupti, ABI_SCOPE_ALL_DEVICES, 0)) {
        journal_add_text((Event){EVENT_REFUSAL}, refusal, sizeof refusal - 1);
    }
}

void records_flush(bool all) {
    bool whole = all && counts_migrations ? cupti_flush_until_quiet(cupti, &migration_records)
                                          : cupti->flush(all ? ABI_FLUSH_FORCED : 0) == ABI_SUCCESS;
    if (!whole && all) {
        journal_add(&(Event){EVENT_DROPPED, .bytes = 1});
    }
}
