// Each traced run is a process, and each lane a thread of it. Times are in microseconds.
#include "report/report.h"

#include "base/escape.h"
#include "report/describe.h"
#include "report/sections.h"
#include "results/json_build.h"
#include "results/overlap.h"

#include <math.h>

// Slices on one thread must nest, so spans of a lane that run at once get further threads.
enum { THREADS_A_LANE = 100 };

typedef struct {
    Text *out;
    json_t *events;
    json_int_t process;
} Writer;

static void name_track(const Writer *writer, const char *kind, size_t thread, const char *name) {
    json_push(writer->out, writer->events,
              json_pack("{s:s, s:s, s:I, s:I, s:{s:s}}", "ph", "M", "name", kind, "pid",
                        writer->process, "tid", (json_int_t)thread, "args", "name", name));
}

static void add_slice(const Writer *writer, size_t thread, const char *name, const Span *span) {
    json_t *details = json_object();
    if (span->bytes) {
        json_put(writer->out, details, "bytes", json_integer((json_int_t)span->bytes));
    }
    if (span->by) {
        json_put(writer->out, details, "by", json_string(mover_names[span->by]));
    }
    if (span->stream) {
        json_put(writer->out, details, "stream", json_integer((json_int_t)span->stream));
    }
    json_t *slice = json_pack("{s:s, s:s, s:I, s:I, s:f, s:f}", "ph", "X", "name", name, "pid",
                              writer->process, "tid", (json_int_t)thread, "ts", span->start_s * 1e6,
                              "dur", round((span->end_s - span->start_s) * 1e9) / 1e3);
    json_put(writer->out, slice, "args", details);
    json_push(writer->out, writer->events, slice);
}

static void add_lane(const Writer *writer, const Result *result, Lane lane) {
    const Trace *trace = &result->trace;
    size_t base = (lane + 1) * (size_t)THREADS_A_LANE;
    Gap gap = lane_gap(result, lane);
    if (gap) {
        Label name = label_of("%s (%s)", lane_names[lane], gap_words[gap]);
        name_track(writer, "thread_name", base, name.text);
        return;
    }
    double free_from_s[THREADS_A_LANE] = {0};
    size_t threads = 0;
    for (size_t i = 0; i < trace->span_count; i++) {
        const Span *span = &trace->spans[i];
        if (span->lane != lane) {
            continue;
        }
        size_t thread = 0;
        while (thread + 1 < THREADS_A_LANE && free_from_s[thread] > span->start_s) {
            thread++;
        }
        if (thread == threads) {
            name_track(writer, "thread_name", base + threads++, lane_names[lane]);
        }
        free_from_s[thread] = span->end_s;
        add_slice(writer, base + thread, lane_names[lane], span);
    }
}

static void add_run(Writer *writer, const Record *record, const char *what, const Result *result) {
    Text name = {0};
    text_put(&name, record->simulated ? "SIMULATED " : "");
    escape_terminal(&name, result->strategy);
    text_add(&name, ", %s%s", what, result->trace.source == TRACED_EVENTS ? " (from events)" : "");
    writer->out->failed |= name.failed;
    writer->process++;
    name_track(writer, "process_name", 0, text_string(&name));
    text_free(&name);
    name_track(writer, "thread_name", 1, "host");
    add_slice(writer, 1, "run", &(Span){.end_s = result->trace.run_s});
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        add_lane(writer, result, lane);
    }
}

void report_trace(Text *out, const Record *records, size_t count) {
    Writer writer = {out, json_array(), 0};
    for (const Record *record = records; record < records + count; record++) {
        if (record->profile.command && record->timeline.source != NOT_TRACED) {
            Text name = {0};
            text_add(&name, "profile of %s", record->profile.command);
            out->failed |= name.failed;
            add_run(&writer, record, record->profile.timeline_is_cut ? "cut short" : "whole",
                    &(Result){.strategy = text_string(&name), .trace = record->timeline});
            text_free(&name);
        }
        for (size_t c = 0; c < record->case_count; c++) {
            const Case *one = &record->cases[c];
            for (size_t r = 0; r < one->result_count; r++) {
                if (one->results[r].trace.source != NOT_TRACED) {
                    add_run(&writer, record, describe_case(one).text, &one->results[r]);
                }
            }
        }
    }
    json_t *json = json_object();
    json_put(out, json, "traceEvents", writer.events);
    json_finish(out, json);
}
