#include "measure/runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The GPU's clock is mapped onto the host's to within this. The two traced runs are twice as far
// apart.
#define CLOCK_SLACK_NS ((uint64_t)200000)

static int by_start(const void *a, const void *b) {
    return compare_sizes(((const Activity *)a)->start_ns, ((const Activity *)b)->start_ns);
}

typedef struct {
    size_t ids[MAX_STREAMS];
    size_t count;
} StreamNumbers;

// The driver's stream ids mean nothing to a reader, so streams are numbered as they appear.
static size_t number_of(StreamNumbers *numbers, size_t id) {
    size_t index = 0;
    while (index < numbers->count && numbers->ids[index] != id) {
        index++;
    }
    if (index == numbers->count && index < MAX_STREAMS) {
        numbers->ids[numbers->count++] = id;
    }
    return index + 1;
}

static bool is_whole(const ActivityLog *log) {
    bool whole = !log->incomplete && log->count > 0;
    for (size_t i = 0; whole && i < log->count; i++) {
        whole = log->items[i].start_ns > 0 && log->items[i].start_ns <= log->items[i].end_ns;
    }
    return whole;
}

void keep_activities_from(ActivityLog *log, uint64_t from_ns, Migration *migration) {
    *migration = (Migration){0};
    bool any_came = false;
    qsort(log->items, log->count, sizeof(Activity), by_start);
    size_t kept = 0;
    for (const Activity *item = log->items; item < log->items + log->count; item++) {
        if (item->start_ns < from_ns) {
            continue;
        }
        if (item->mover == MOVED_BY_DRIVER) {
            any_came = true;
            *(item->lane == UPLOAD ? &migration->to_gpu_bytes : &migration->to_host_bytes) +=
                (double)item->bytes;
            *(item->lane == UPLOAD ? &migration->gpu_faults : &migration->host_faults) +=
                (double)item->faults;
        }
        if (item->faults == 0) {
            log->items[kept++] = *item;
        }
    }
    log->count = kept;
    // Silence does not tell pages that stayed from records that were never delivered.
    *migration = any_came ? *migration : (Migration){NAN, NAN, NAN, NAN};
}

static bool keep_spans(const ActivityLog *log, uint64_t start_ns, uint64_t end_ns, Arena *memory,
                       Trace *trace, Error *error) {
    Span *spans = arena_allocate(memory, log->count, sizeof *spans);
    if (!spans) {
        return FAIL_NO_MEMORY(error);
    }
    uint64_t first_ns = log->items[0].start_ns;
    uint64_t last_ns = first_ns;
    for (size_t i = 0; i < log->count; i++) {
        last_ns = max_size(last_ns, log->items[i].end_ns);
    }
    // The GPU's clock is mapped onto the host's only to some microseconds; where that puts work
    // outside the run, all spans shift together.
    uint64_t run_ns = max_size(end_ns - start_ns, last_ns - first_ns);
    uint64_t origin_ns =
        min_size(first_ns, max_size(start_ns, last_ns - min_size(last_ns, run_ns)));

    StreamNumbers numbers = {0};
    for (size_t i = 0; i < log->count; i++) {
        const Activity *item = &log->items[i];
        spans[i] = (Span){item->lane,
                          (double)(item->start_ns - origin_ns) / 1e9,
                          (double)(item->end_ns - origin_ns) / 1e9,
                          item->bytes,
                          item->mover == MOVED_BY_DRIVER ? 0 : number_of(&numbers, item->stream),
                          item->mover};
    }
    *trace = (Trace){gpu_is_simulated ? TRACED_SIM : TRACED_CUPTI,
                     NULL,
                     (double)run_ns / 1e9,
                     trace->migration,
                     spans,
                     log->count};
    return true;
}

// If nothing fails but no trace comes of it, `why` says so.
static bool trace_by_activity(Runner *runner, const Reference *reference, Arena *memory,
                              Trace *trace, Error *why, Error *error) {
    ActivityLog log = {.items = calloc(MAX_SPANS, sizeof(Activity)),
                       .wants_migrations = info_of(runner->choice.strategy)->migrates,
                       .device = runner->job.gpu->facts.index};
    bool ok = log.items || FAIL_NO_MEMORY(error);
    if (ok && activity_begin(&log, why)) {
        // The first run under tracing pays for the tracer's own set-up, so the second is kept.
        double seconds = 0;
        ok = runner_run(runner, reference, &seconds, error);

        ok = ok && runner_prepare(runner, error);
        uint64_t between_ns = activity_now_ns();
        while (ok && !gpu_is_simulated && between_ns > 0 &&
               activity_now_ns() - between_ns < 2 * CLOCK_SLACK_NS) {
        }
        uint64_t start_ns = activity_now_ns();
        ok = ok && runner_time(runner, &seconds, error);
        uint64_t end_ns = activity_now_ns();
        activity_end(&log);
        ok = ok && runner_verify(runner, reference, error);
        bool whole = is_whole(&log) && between_ns > 0;
        keep_activities_from(&log, between_ns + (start_ns - between_ns) / 2, &trace->migration);
        if (!whole || log.count == 0) {
            error_set(why, ERROR_UNAVAILABLE,
                      "CUPTI's records were incomplete, or more than the limit of %d",
                      MAX_SPANS / 2);
        } else if (ok) {
            ok = keep_spans(&log, start_ns, end_ns, memory, trace, error);
        }
    }
    free(log.items);
    return ok;
}

static bool trace_phases(Runner *runner, const Reference *reference, Arena *memory, Trace *trace,
                         Error *error) {
    Details details;
    if (!runner_run_in_detail(runner, reference, &details, error)) {
        return false;
    }
    const double *phase_s = details.phase_s;
    trace->spans = arena_allocate(memory, LANE_COUNT, sizeof(Span));
    if (!trace->spans) {
        return FAIL_NO_MEMORY(error);
    }
    double now_s = 0;
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        trace->spans[trace->span_count++] = (Span){lane, now_s, now_s + phase_s[lane], 0, 1};
        now_s += phase_s[lane];
    }
    trace->run_s = fmax(details.run_s, now_s);
    return true;
}

bool trace_run(Runner *runner, const Reference *reference, Arena *memory, Trace *trace,
               Error *error) {
    Error why = {0};
    if (!trace_by_activity(runner, reference, memory, trace, &why, error) ||
        why.kind == ERROR_NONE) {
        return error->kind == ERROR_NONE;
    }
    *trace = (Trace){.source = TRACED_EVENTS,
                     .note = arena_string(memory, why.text),
                     .migration = {NAN, NAN, NAN, NAN}};
    bool serial = info_of(runner->choice.strategy)->serial && runner->burst == 1;
    return runner_run(runner, reference, &trace->run_s, error) &&
           (serial ? trace_phases(runner, reference, memory, trace, error)
                   : runner_run(runner, reference, &trace->run_s, error));
}
