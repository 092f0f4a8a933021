#include "report/report.h"

#include "base/escape.h"
#include "record/describe.h"
#include "record/metrics.h"

#include <math.h>

// The same code writes the header and the rows, so the two cannot drift apart.
typedef struct {
    Text *out;
    bool header;
    size_t column;
} Line;

// True if the caller should go on to write the value.
static bool begin_field(Line *line, const char *name, bool known) {
    text_put(line->out, line->column++ ? "," : "");
    text_put(line->out, line->header ? name : "");
    return known && !line->header;
}

static void put_text(Line *line, const char *name, const char *text) {
    if (begin_field(line, name, text != NULL)) {
        escape_csv(line->out, text);
    }
}

static void put_number(Line *line, const char *name, double value) {
    if (begin_field(line, name, isfinite(value))) {
        text_add(line->out, "%.9g", value);
    }
}

static void put_count(Line *line, const char *name, size_t count, bool zero_is_unset) {
    if (begin_field(line, name, count > 0 || !zero_is_unset)) {
        text_add(line->out, "%zu", count);
    }
}

static void put_flag(Line *line, const char *name, bool flag) {
    put_text(line, name, flag ? "true" : "false");
}

static void put_case(Line *line, const Record *record, const Case *one) {
    const Workload *workload = &one->workload;
    put_text(line, "pipeline", pipeline_name(record));
    put_text(line, "device", record->device.name);
    put_flag(line, "simulated", record->simulated);
    put_flag(line, "partial", record->partial);
    put_count(line, "elements", workload->elements, false);
    put_count(line, "size_bytes", workload_size(workload), false);
    put_count(line, "work", workload->work, false);
    put_flag(line, "balanced", workload->balanced);
    put_count(line, "passes", workload->passes, false);
    put_number(line, "touch", workload->touch);
    put_count(line, "asked_chunks", one->settings.plan.chunks, true);
    put_count(line, "asked_streams", one->settings.plan.streams, true);
    put_count(line, "block", one->settings.block, true);
    put_count(line, "device_memory", one->settings.device_memory, true);
}

static void put_line(Line line, const Record *record, const Case *one, const Result *result) {
    bool interval = result_has_interval(result);
    double median = result->time.median;
    put_case(&line, record, one);
    put_text(&line, "strategy", result->strategy);
    put_text(&line, "status", status_names[result->status]);
    put_number(&line, "median_s", median);
    put_number(&line, "low_s", interval ? result->time.low : NAN);
    put_number(&line, "high_s", interval ? result->time.high : NAN);
    put_count(&line, "samples", result->sample_count, false);
    put_flag(&line, "noisy", result_is_noisy(result));
    put_number(&line, "speedup", result_speedup(one, result));
    put_number(&line, "gb_per_s", total_bytes(&one->workload) / median / 1e9);
    put_number(&line, "floor_s", result_floor(one, result));
    put_number(&line, "setup_s", result->setup_s);
    put_text(&line, "schedule", schedule_names[result->plan.schedule]);
    put_text(&line, "chunk_sizes", chunk_sizes_names[result->plan.chunk_sizes]);
    put_count(&line, "chunks", result->plan.chunks, true);
    put_count(&line, "streams", result->plan.streams, true);
    put_count(&line, "download_piece", result->plan.download_piece, true);
    put_count(&line, "threads", result->threads, true);
    put_text(&line, "checksum", result->checksum);
    put_text(&line, "reason", result->reason);
    text_put(line.out, "\n");
}

void report_csv(Text *out, const Record *records, size_t count) {
    Result nothing = result_unmeasured("", STATUS_SKIPPED, NULL);
    put_line((Line){out, true, 0}, &(Record){0}, &(Case){0}, &nothing);
    for (const Record *record = records; record < records + count; record++) {
        for (size_t c = 0; c < record->case_count; c++) {
            const Case *one = &record->cases[c];
            for (size_t r = 0; r < one->result_count; r++) {
                put_line((Line){out, false, 0}, record, one, &one->results[r]);
            }
        }
    }
}
