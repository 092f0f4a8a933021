#include "results/schema.h"

#include <float.h>
#include <math.h>

// Bounds that keep every product of a record's numbers finite and exact enough.
#define MAX_RECORDED_SECONDS 1e9
#define MAX_COUNT 9007199254740992.0
#define MAX_BYTES_AN_ELEMENT (16 * GIB)

#define MEMBER(owner, member, kind)                                                                \
    .key = #member, .type = (kind), .offset = offsetof(owner, member)
#define AS(name, owner, member, kind)                                                              \
    .key = (name), .type = (kind), .offset = offsetof(owner, member)
#define COUNT_AS(name, owner, member)                                                              \
    AS(name, owner, member, SCHEMA_COUNT), .minimum = 1, .maximum = MAX_COUNT
#define BOOL(owner, member) MEMBER(owner, member, SCHEMA_BOOL)
#define TEXT(owner, member) MEMBER(owner, member, SCHEMA_TEXT)
#define COUNT(owner, member, least, most)                                                          \
    MEMBER(owner, member, SCHEMA_COUNT), .minimum = (least), .maximum = (double)(most)
#define KNOWN_COUNT(owner, member) COUNT(owner, member, 1, MAX_COUNT)
#define TALLY(owner, member) COUNT(owner, member, 0, MAX_COUNT)
#define NUMBER(owner, member, most)                                                                \
    MEMBER(owner, member, SCHEMA_NUMBER), .maximum = (most), .fallback = NAN
#define SECONDS(owner, member) NUMBER(owner, member, MAX_RECORDED_SECONDS)
#define NAME(owner, member, list, count)                                                           \
    MEMBER(owner, member, SCHEMA_NAME), .names = (list), .maximum = (count)
#define OBJECT(owner, member, fields) MEMBER(owner, member, SCHEMA_OBJECT), .members = (fields)
// What follows `most` describes each item.
#define LIST(owner, member, length, item_type, most, ...)                                          \
    MEMBER(owner, member, SCHEMA_LIST),                                                            \
        .members = &(const SchemaField){__VA_ARGS__}, .item_size = sizeof(item_type),              \
        .length_offset = offsetof(owner, length), .maximum = (most)
#define ITEM(fields) .type = SCHEMA_OBJECT, .members = (fields)
#define PHASE(name, lane)                                                                          \
    .key = (name), .type = SCHEMA_NUMBER, .offset = (lane) * sizeof(double),                       \
    .maximum = MAX_RECORDED_SECONDS, .fallback = NAN

static const SchemaField pcie_fields[] = {
    {KNOWN_COUNT(Pcie, generation)},
    {KNOWN_COUNT(Pcie, width)},
    {KNOWN_COUNT(Pcie, max_generation)},
    {KNOWN_COUNT(Pcie, max_width)},
    {0},
};

const SchemaField device_fields[] = {
    {TEXT(Device, name)},
    {TALLY(Device, index)},
    {TEXT(Device, compute_capability)},
    {TEXT(Device, pci_bus_id)},
    {KNOWN_COUNT(Device, multiprocessors)},
    {KNOWN_COUNT(Device, memory_bytes)},
    {KNOWN_COUNT(Device, l2_bytes)},
    {NUMBER(Device, peak_bytes_per_s, MAX_COUNT)},
    {KNOWN_COUNT(Device, max_block)},
    {KNOWN_COUNT(Device, shared_bytes_per_block)},
    {KNOWN_COUNT(Device, shared_bytes_opt_in)},
    {NUMBER(Device, copy_engines, MAX_COUNT)},
    {BOOL(Device, integrated)},
    {BOOL(Device, maps_host_memory)},
    {BOOL(Device, registers_host_memory)},
    {BOOL(Device, managed_memory)},
    {BOOL(Device, concurrent_managed_access)},
    {BOOL(Device, pageable_memory_access)},
    {TEXT(Device, driver)},
    {TEXT(Device, driver_cuda)},
    {TEXT(Device, runtime)},
    {TEXT(Device, uuid)},
    {BOOL(Device, host_page_tables)},
    {BOOL(Device, mig)},
    {OBJECT(Device, pcie, pcie_fields)},
    {0},
};

static const SchemaField host_fields[] = {
    {TEXT(Host, cpu)},
    {KNOWN_COUNT(Host, cores)},
    {KNOWN_COUNT(Host, memory_bytes)},
    {TEXT(Host, system)},
    {TEXT(Host, numa)},
    {BOOL(Host, numa_warning)},
    {BOOL(Host, launch_blocking)},
    {TEXT(Host, name)},
    {KNOWN_COUNT(Host, threads)},
    {TEXT(Host, build)},
    {NUMBER(Host, rank, MAX_COUNT), .whole = true},
    {KNOWN_COUNT(Host, ranks)},
    {0},
};

static const SchemaField conditions_fields[] = {
    {TEXT(Conditions, throttling)},
    {NUMBER(Conditions, other_processes, MAX_COUNT), .whole = true},
    {0},
};

// A workload that does not give its element sizes is vector add.
static const SchemaField workload_fields[] = {
    {COUNT(Workload, elements, 1, MAX_ELEMENTS), .required = true},
    {TALLY(Workload, work)},
    {BOOL(Workload, balanced)},
    {COUNT(Workload, passes, 1, MAX_COUNT), .fallback = 1},
    {MEMBER(Workload, touch, SCHEMA_NUMBER), .maximum = 1, .fallback = 1},
    {COUNT(Workload, element_bytes, 1, MAX_BYTES_AN_ELEMENT), .fallback = 4},
    {COUNT(Workload, input_bytes, 1, MAX_BYTES_AN_ELEMENT), .fallback = 8},
    {COUNT(Workload, output_bytes, 0, MAX_BYTES_AN_ELEMENT), .fallback = 4},
    {COUNT(Workload, in_place_bytes, 0, MAX_BYTES_AN_ELEMENT)},
    {COUNT(Workload, steps, 1, MAX_STEPS), .fallback = 1},
    {KNOWN_COUNT(Workload, host_every)},
    {MEMBER(Workload, host_share, SCHEMA_NUMBER), .maximum = 1},
    {KNOWN_COUNT(Workload, in_flight)},
    {COUNT(Workload, largest_array_bytes, 1, MAX_JOB_BYTES)},
    {COUNT(Workload, total_input_bytes, 1, MAX_JOB_BYTES)},
    {COUNT(Workload, total_output_bytes, 1, MAX_JOB_BYTES)},
    {COUNT(Workload, total_in_place_bytes, 1, MAX_JOB_BYTES)},
    {0},
};

const SchemaField tuning_fields[] = {
    {NAME(Tuning, schedule, schedule_names, SCHEDULE_COUNT)},
    {NAME(Tuning, chunk_sizes, chunk_sizes_names, CHUNK_SIZES_COUNT)},
    {KNOWN_COUNT(Tuning, chunks)},
    {KNOWN_COUNT(Tuning, streams)},
    {KNOWN_COUNT(Tuning, download_piece)},
    {NAME(Tuning, copies, copies_names, COPIES_COUNT)},
    {NAME(Tuning, direct, direct_names, DIRECT_COUNT)},
    {NAME(Tuning, graph, graph_names, GRAPH_COUNT)},
    {KNOWN_COUNT(Tuning, slot)},
    {AS("gpu_millionths", Tuning, gpu_share, SCHEMA_COUNT), .minimum = 1, .maximum = WHOLE_SHARE},
    {0},
};

static const SchemaField settings_fields[] = {
    {AS("plan", Settings, tuning, SCHEMA_OBJECT), .members = tuning_fields},
    {KNOWN_COUNT(Settings, block)},
    {COUNT_AS("threads", Settings, tuning.threads)},
    {KNOWN_COUNT(Settings, device_memory)},
    {0},
};

static const SchemaField link_fields[] = {
    {SECONDS(LinkTimes, upload_s)},
    {SECONDS(LinkTimes, download_s)},
    {SECONDS(LinkTimes, kernel_s)},
    {SECONDS(LinkTimes, duplex_s)},
    {SECONDS(LinkTimes, latency_s)},
    {BOOL(LinkTimes, kernel_in_cache)},
    {TEXT(LinkTimes, error)},
    {NUMBER(LinkTimes, upload_bytes_per_s, MAX_COUNT)},
    {NUMBER(LinkTimes, download_bytes_per_s, MAX_COUNT)},
    {SECONDS(LinkTimes, best_kernel_s)},
    {SECONDS(LinkTimes, launch_s)},
    {0},
};

static const SchemaField migration_fields[] = {
    {NUMBER(Migration, to_gpu_bytes, MAX_COUNT), .whole = true},
    {NUMBER(Migration, to_host_bytes, MAX_COUNT), .whole = true},
    {NUMBER(Migration, gpu_faults, MAX_COUNT), .whole = true},
    {NUMBER(Migration, host_faults, MAX_COUNT), .whole = true},
    {0},
};

static const SchemaField span_fields[] = {
    {NAME(Span, lane, lane_names, LANE_COUNT), .required = true},
    {SECONDS(Span, start_s), .required = true},
    {SECONDS(Span, end_s), .required = true},
    {KNOWN_COUNT(Span, bytes)},
    {KNOWN_COUNT(Span, stream)},
    {NAME(Span, by, mover_names, MOVER_COUNT)},
    {0},
};

static const SchemaField trace_fields[] = {
    {NAME(Trace, source, trace_source_names, SOURCE_COUNT), .required = true},
    {TEXT(Trace, note)},
    {SECONDS(Trace, run_s), .required = true},
    {OBJECT(Trace, migration, migration_fields)},
    {LIST(Trace, spans, span_count, Span, MAX_COUNT, ITEM(span_fields), .required = true)},
    {0},
};

static const SchemaField phase_fields[] = {
    {PHASE("upload", UPLOAD)},
    {PHASE("kernel", KERNEL)},
    {PHASE("download", DOWNLOAD)},
    {0},
};

static const SchemaField result_fields[] = {
    {TEXT(Result, strategy), .required = true},
    {NAME(Result, status, status_names, STATUS_COUNT), .required = true},
    {TEXT(Result, reason)},
    {SECONDS(Result, setup_s)},
    {SECONDS(Result, first_touch_s)},
    {SECONDS(Result, tuning_s)},
    {TEXT(Result, checksum)},
    {AS("plan", Result, tuning, SCHEMA_OBJECT), .members = tuning_fields},
    {COUNT_AS("threads", Result, tuning.threads)},
    {TEXT(Result, hints)},
    {SECONDS(Result, host_write_s)},
    {SECONDS(Result, host_read_s)},
    {SECONDS(Result, frame_median_s)},
    {SECONDS(Result, frame_p99_s)},
    {SECONDS(Result, together_s)},
    {TEXT(Result, together_reason)},
    {KNOWN_COUNT(Result, device_bytes)},
    {OBJECT(Result, phase_s, phase_fields)},
    {KNOWN_COUNT(Result, rounds)},
    {LIST(Result, samples_s, sample_count, double, MAX_COUNT, .type = SCHEMA_NUMBER,
          .maximum = MAX_RECORDED_SECONDS, .required = true)},
    {OBJECT(Result, trace, trace_fields)},
    {0},
};

static const SchemaField round_fields[] = {
    {NUMBER(Round, host_bytes_per_s, MAX_COUNT)},
    {SECONDS(Round, duplex_s)},
    {0},
};

static const SchemaField figure_fields[] = {
    {NUMBER(Figure, value, DBL_MAX), .minimum = -DBL_MAX},
    {NUMBER(Figure, tolerance, DBL_MAX)},
    {0},
};

static const SchemaField output_fields[] = {
    {TEXT(OutputSummary, checksum), .required = true},
    {LIST(OutputSummary, figures, figure_count, Figure, MAX_FIGURES, ITEM(figure_fields))},
    {0},
};

const SchemaField case_fields[] = {
    {OBJECT(Case, workload, workload_fields), .required = true},
    {OBJECT(Case, settings, settings_fields)},
    {AS("limits", Case, link, SCHEMA_OBJECT), .members = link_fields},
    {LIST(Case, rounds, round_count, Round, MAX_RECORDED_ROUNDS, ITEM(round_fields))},
    {OBJECT(Case, output, output_fields)},
    {TEXT(Case, warning)},
    {TEXT(Case, uncut_reason)},
    {LIST(Case, results, result_count, Result, MAX_RESULTS, ITEM(result_fields), .required = true),
     .required = true},
    {0},
};

static const SchemaField situation_fields[] = {
    {OBJECT(Situation, workload, workload_fields), .required = true},
    {KNOWN_COUNT(Situation, runs), .required = true},
    {BOOL(Situation, malloc_only)},
    {KNOWN_COUNT(Situation, device_memory)},
    {TEXT(Situation, pipeline)},
    {TEXT(Situation, source_hash)},
    {0},
};

static const SchemaField neighbour_fields[] = {
    {TALLY(Neighbour, device), .required = true},
    {NUMBER(Neighbour, slowdown, MAX_COUNT)},
    {0},
};

static const SchemaField place_fields[] = {
    {TEXT(CodePlace, file)},
    {KNOWN_COUNT(CodePlace, line)},
    {TEXT(CodePlace, function)},
    {TEXT(CodePlace, address)},
    {TEXT(CodePlace, library)},
    {TEXT(CodePlace, callee)},
    {0},
};

static const SchemaField site_fields[] = {
    {OBJECT(Site, place, place_fields)},
    {NAME(Site, kind, site_kind_names, SITE_KIND_COUNT), .required = true},
    {NAME(Site, memory, host_kind_names, HOST_KIND_COUNT)},
    {TALLY(Site, count)},
    {TALLY(Site, bytes)},
    {TALLY(Site, largest_bytes)},
    {TALLY(Site, distinct_bytes)},
    {TALLY(Site, processes)},
    {SECONDS(Site, host_s)},
    {SECONDS(Site, waiting_s)},
    {SECONDS(Site, exposed_s)},
    {SECONDS(Site, gpu_s)},
    {SECONDS(Site, alone_s)},
    {TALLY(Site, large_count)},
    {TALLY(Site, large_bytes)},
    {SECONDS(Site, large_s)},
    {TALLY(Site, library_staged_bytes)},
    {SECONDS(Site, filling_s)},
    {TALLY(Site, repeated_bytes)},
    {TALLY(Site, returned_bytes)},
    {TALLY(Site, to_gpu_bytes)},
    {TALLY(Site, to_host_bytes)},
    {TALLY(Site, bounced_bytes)},
    {TALLY(Site, faults)},
    {TALLY(Site, prefetches)},
    {AS("cure", Site, fix, SCHEMA_NAME), .names = fix_names, .maximum = FIX_BOOST},
    {SECONDS(Site, saving_s)},
    {SECONDS(Site, setup_s)},
    {BOOL(Site, is_bound)},
    {SECONDS(Site, boost_saving_s)},
    {SECONDS(Site, keep_bound_s)},
    {0},
};

#define LANE_RATE(name, lane)                                                                      \
    .key = (name), .type = SCHEMA_NUMBER, .offset = (lane) * sizeof(double), .maximum = MAX_COUNT, \
    .fallback = NAN
#define LANE_TALLY(name, lane)                                                                     \
    .key = (name), .type = SCHEMA_COUNT, .offset = (lane) * sizeof(size_t), .maximum = MAX_COUNT

static const SchemaField lane_rate_fields[] = {
    {LANE_RATE("upload", UPLOAD)},
    {LANE_RATE("download", DOWNLOAD)},
    {0},
};

static const SchemaField lane_tally_fields[] = {
    {LANE_TALLY("upload", UPLOAD)},
    {LANE_TALLY("kernel", KERNEL)},
    {LANE_TALLY("download", DOWNLOAD)},
    {0},
};

static const SchemaField routes_fields[] = {
    {OBJECT(Routes, pinned_bytes_per_s, lane_rate_fields)},
    {OBJECT(Routes, pageable_bytes_per_s, lane_rate_fields)},
    {OBJECT(Routes, drop_in_bytes_per_s, lane_rate_fields)},
    {NUMBER(Routes, fresh_bytes_per_s, MAX_COUNT)},
    {SECONDS(Routes, drop_in_setup_s)},
    {NUMBER(Routes, pin_bytes_per_s, MAX_COUNT)},
    {NUMBER(Routes, fill_bytes_per_s, MAX_COUNT)},
    {SECONDS(Routes, small_copy_s)},
    {TEXT(Routes, error)},
    {0},
};

static const SchemaField part_fields[] = {
    {PHASE("overlap_s", PART_OVERLAP)},
    {PHASE("kernel_s", PART_KERNEL)},
    {PHASE("upload_s", PART_UPLOAD)},
    {PHASE("download_s", PART_DOWNLOAD)},
    {PHASE("start_up_s", PART_START_UP)},
    {PHASE("allocate_s", PART_ALLOCATE)},
    {PHASE("watching_s", PART_WATCHING)},
    {PHASE("unseen_s", PART_UNSEEN)},
    {0},
};

static const SchemaField profile_fields[] = {
    {TEXT(Profile, command), .required = true},
    {TEXT(Profile, command_hash)},
    {TALLY(Profile, exit_status)},
    {TALLY(Profile, processes)},
    {TALLY(Profile, gpus)},
    {TALLY(Profile, events)},
    {TALLY(Profile, dropped)},
    {TEXT(Profile, refusal)},
    {SECONDS(Profile, wall_s)},
    {AS("parts", Profile, part_s, SCHEMA_OBJECT), .members = part_fields},
    {OBJECT(Profile, busy_s, phase_fields)},
    {OBJECT(Profile, counts, lane_tally_fields)},
    {OBJECT(Profile, bytes, lane_tally_fields)},
    {SECONDS(Profile, boost_saving_s)},
    {SECONDS(Profile, overlap_bound_s)},
    {OBJECT(Profile, routes, routes_fields)},
    {LIST(Profile, sites, site_count, Site, MAX_SITES, ITEM(site_fields), .required = true)},
    {TALLY(Profile, sites_left_out)},
    {BOOL(Profile, timeline_is_cut)},
    {0},
};

static const SchemaField program_run_fields[] = {
    {SECONDS(ProgramRun, wall_s), .required = true},
    {TALLY(ProgramRun, exit_status)},
    {TALLY(ProgramRun, output)},
    {0},
};

static const SchemaField boost_fields[] = {
    {TEXT(BoostRuns, command), .required = true},
    {TEXT(BoostRuns, command_hash)},
    {TALLY(BoostRuns, staged_copies)},
    {TALLY(BoostRuns, staged_bytes)},
    {TEXT(BoostRuns, staging)},
    {LIST(BoostRuns, plain, plain.count, ProgramRun, MAX_COUNT, ITEM(program_run_fields),
          .required = true)},
    {LIST(BoostRuns, boosted, boosted.count, ProgramRun, MAX_COUNT, ITEM(program_run_fields),
          .required = true)},
    {0},
};

// The cases come last, so that a sweep can append them.
const SchemaField record_fields[] = {
    {KNOWN_COUNT(Record, format), .required = true},
    {BOOL(Record, simulated)},
    {BOOL(Record, partial)},
    {TEXT(Record, version)},
    {TEXT(Record, created)},
    {TEXT(Record, pipeline)},
    {TEXT(Record, source_hash)},
    {TEXT(Record, arrays)},
    {TEXT(Record, grid)},
    {TEXT(Record, given)},
    {TEXT(Record, expected)},
    {BOOL(Record, lacks_elementwise)},
    {TEXT(Record, lacks_out)},
    {TALLY(Record, seed)},
    {TALLY(Record, warmup)},
    {OBJECT(Record, device, device_fields)},
    {OBJECT(Record, host, host_fields)},
    {OBJECT(Record, conditions, conditions_fields)},
    {KNOWN_COUNT(Record, together)},
    {LIST(Record, neighbours, neighbour_count, Neighbour, 1024, ITEM(neighbour_fields),
          .required = true)},
    {OBJECT(Record, situation, situation_fields)},
    {OBJECT(Record, profile, profile_fields)},
    {OBJECT(Record, boost, boost_fields)},
    {OBJECT(Record, timeline, trace_fields)},
    {LIST(Record, cases, case_count, Case, MAX_COUNT, ITEM(case_fields), .required = true),
     .required = true},
    {0},
};
