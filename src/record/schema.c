#include "record/schema.h"

#include <math.h>

// Bounds that keep every product of a record's numbers finite and exact enough.
#define MOST_SECONDS 1e9
#define MOST_COUNT 9007199254740992.0
#define MOST_BYTES_AN_ELEMENT 32768

#define MEMBER(owner, member, kind)                                                                \
    .key = #member, .type = (kind), .offset = offsetof(owner, member)
#define BOOL(owner, member) MEMBER(owner, member, FIELD_BOOL)
#define TEXT(owner, member) MEMBER(owner, member, FIELD_TEXT)
#define COUNT(owner, member, least, most)                                                          \
    MEMBER(owner, member, FIELD_COUNT), .minimum = (least), .maximum = (double)(most)
#define KNOWN_COUNT(owner, member) COUNT(owner, member, 1, MOST_COUNT)
#define NUMBER(owner, member, most)                                                                \
    MEMBER(owner, member, FIELD_NUMBER), .maximum = (most), .fallback = NAN
#define SECONDS(owner, member) NUMBER(owner, member, MOST_SECONDS)
#define NAME(owner, member, list, count)                                                           \
    MEMBER(owner, member, FIELD_NAME), .names = (list), .maximum = (count)
#define OBJECT(owner, member, fields) MEMBER(owner, member, FIELD_OBJECT), .members = (fields)
#define LIST(owner, member, length, item_type, item, most)                                         \
    MEMBER(owner, member, FIELD_LIST), .members = &(item), .item_size = sizeof(item_type),         \
                                       .length_offset = offsetof(owner, length), .maximum = (most)
#define PHASE(name, lane)                                                                          \
    .key = (name), .type = FIELD_NUMBER, .offset = (lane) * sizeof(double),                        \
    .maximum = MOST_SECONDS, .fallback = NAN

const Field device_fields[] = {
    {TEXT(Device, name)},
    {COUNT(Device, index, 0, MOST_COUNT)},
    {TEXT(Device, compute_capability)},
    {TEXT(Device, pci_bus_id)},
    {KNOWN_COUNT(Device, multiprocessors)},
    {KNOWN_COUNT(Device, memory_bytes)},
    {KNOWN_COUNT(Device, l2_bytes)},
    {NUMBER(Device, peak_bytes_per_s, MOST_COUNT)},
    {KNOWN_COUNT(Device, max_block)},
    {KNOWN_COUNT(Device, shared_bytes_per_block)},
    {KNOWN_COUNT(Device, shared_bytes_opt_in)},
    {NUMBER(Device, copy_engines, MOST_COUNT)},
    {BOOL(Device, integrated)},
    {BOOL(Device, maps_host_memory)},
    {BOOL(Device, registers_host_memory)},
    {BOOL(Device, managed_memory)},
    {BOOL(Device, concurrent_managed_access)},
    {BOOL(Device, pageable_memory_access)},
    {TEXT(Device, driver)},
    {TEXT(Device, driver_cuda)},
    {TEXT(Device, runtime)},
    {0},
};

static const Field host_fields[] = {
    {TEXT(Host, cpu)},
    {KNOWN_COUNT(Host, cores)},
    {KNOWN_COUNT(Host, memory_bytes)},
    {TEXT(Host, system)},
    {TEXT(Host, numa)},
    {BOOL(Host, numa_warning)},
    {BOOL(Host, launch_blocking)},
    {0},
};

// A workload that does not give its element sizes is vector add.
static const Field workload_fields[] = {
    {COUNT(Workload, elements, 1, MAX_ELEMENTS), .required = true},
    {COUNT(Workload, work, 0, MOST_COUNT)},
    {BOOL(Workload, balanced)},
    {COUNT(Workload, passes, 1, MOST_COUNT), .fallback = 1},
    {MEMBER(Workload, touch, FIELD_NUMBER), .maximum = 1, .fallback = 1},
    {COUNT(Workload, element_bytes, 1, MOST_BYTES_AN_ELEMENT), .fallback = 4},
    {COUNT(Workload, input_bytes, 1, MOST_BYTES_AN_ELEMENT), .fallback = 8},
    {COUNT(Workload, output_bytes, 1, MOST_BYTES_AN_ELEMENT), .fallback = 4},
    {0},
};

const Field plan_fields[] = {
    {NAME(Plan, schedule, schedule_names, SCHEDULE_COUNT)},
    {NAME(Plan, chunk_sizes, chunk_sizes_names, CHUNK_SIZES_COUNT)},
    {KNOWN_COUNT(Plan, chunks)},
    {KNOWN_COUNT(Plan, streams)},
    {KNOWN_COUNT(Plan, download_piece)},
    {0},
};

static const Field settings_fields[] = {
    {OBJECT(Settings, plan, plan_fields)},
    {KNOWN_COUNT(Settings, block)},
    {KNOWN_COUNT(Settings, threads)},
    {KNOWN_COUNT(Settings, device_memory)},
    {0},
};

static const Field limits_fields[] = {
    {SECONDS(Limits, upload_s)},  {SECONDS(Limits, download_s)},
    {SECONDS(Limits, kernel_s)},  {SECONDS(Limits, duplex_s)},
    {SECONDS(Limits, latency_s)}, {BOOL(Limits, kernel_in_cache)},
    {TEXT(Limits, error)},        {0},
};

static const Field span_fields[] = {
    {NAME(Span, lane, lane_names, LANE_COUNT), .required = true},
    {SECONDS(Span, start_s), .required = true},
    {SECONDS(Span, end_s), .required = true},
    {KNOWN_COUNT(Span, bytes)},
    {KNOWN_COUNT(Span, stream)},
    {0},
};
static const Field span_item = {.type = FIELD_OBJECT, .members = span_fields, .required = true};

static const Field trace_fields[] = {
    {NAME(Trace, source, trace_source_names, SOURCE_COUNT), .required = true},
    {TEXT(Trace, note)},
    {SECONDS(Trace, run_s), .required = true},
    {LIST(Trace, spans, span_count, Span, span_item, MOST_COUNT)},
    {0},
};

static const Field phase_fields[] = {
    {PHASE("upload", UPLOAD)},
    {PHASE("kernel", KERNEL)},
    {PHASE("download", DOWNLOAD)},
    {0},
};

static const Field sample_item = {.type = FIELD_NUMBER, .maximum = MOST_SECONDS, .required = true};

static const Field result_fields[] = {
    {TEXT(Result, strategy), .required = true},
    {NAME(Result, status, status_names, STATUS_COUNT), .required = true},
    {TEXT(Result, reason)},
    {SECONDS(Result, setup_s)},
    {SECONDS(Result, first_touch_s)},
    {SECONDS(Result, tuning_s)},
    {TEXT(Result, checksum)},
    {OBJECT(Result, plan, plan_fields)},
    {KNOWN_COUNT(Result, threads)},
    {KNOWN_COUNT(Result, device_bytes)},
    {OBJECT(Result, phase_s, phase_fields)},
    {KNOWN_COUNT(Result, rounds)},
    {LIST(Result, samples_s, sample_count, double, sample_item, MOST_COUNT)},
    {OBJECT(Result, trace, trace_fields)},
    {0},
};
static const Field result_item = {.type = FIELD_OBJECT, .members = result_fields, .required = true};

static const Field case_fields[] = {
    {OBJECT(Case, workload, workload_fields), .required = true},
    {OBJECT(Case, settings, settings_fields)},
    {OBJECT(Case, limits, limits_fields)},
    {LIST(Case, results, result_count, Result, result_item, MAX_RESULTS), .required = true},
    {0},
};
static const Field case_item = {.type = FIELD_OBJECT, .members = case_fields, .required = true};

static const Field situation_fields[] = {
    {OBJECT(Situation, workload, workload_fields), .required = true},
    {KNOWN_COUNT(Situation, runs), .required = true},
    {BOOL(Situation, malloc_only)},
    {KNOWN_COUNT(Situation, device_memory)},
    {0},
};

const Field record_fields[] = {
    {KNOWN_COUNT(Record, format), .required = true},
    {BOOL(Record, simulated)},
    {BOOL(Record, partial)},
    {TEXT(Record, version)},
    {TEXT(Record, created)},
    {TEXT(Record, pipeline)},
    {COUNT(Record, seed, 0, MOST_COUNT)},
    {COUNT(Record, warmup, 0, MOST_COUNT)},
    {OBJECT(Record, device, device_fields)},
    {OBJECT(Record, host, host_fields)},
    {OBJECT(Record, situation, situation_fields)},
    {LIST(Record, cases, case_count, Case, case_item, MOST_COUNT), .required = true},
    {0},
};
