#include "report/report.h"

#include "report/csv_line.h"
#include "report/describe.h"
#include "results/metrics.h"

static void put_case(CsvLine *line, const Record *record, const Case *one) {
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
    put_count(line, "asked_chunks", one->settings.tuning.chunks, true);
    put_count(line, "asked_streams", one->settings.tuning.streams, true);
    put_count(line, "block", one->settings.block, true);
    put_count(line, "device_memory", one->settings.device_memory, true);
}

// Scripts count columns, so new ones go at the end.
static void put_origin(CsvLine *line, const Record *record, const Case *one) {
    put_text(line, "host", record->host.name);
    put_text(line, "uuid", record->device.uuid);
    put_text(line, "pci_bus_id", record->device.pci_bus_id);
    put_number(line, "upload_s", one->link.upload_s);
    put_number(line, "download_s", one->link.download_s);
    put_number(line, "duplex_s", one->link.duplex_s);
    put_number(line, "kernel_s", one->link.kernel_s);
    put_number(line, "latency_s", one->link.latency_s);
    put_count(line, "steps", one->workload.steps, true);
    put_count(line, "in_flight", one->workload.in_flight, true);
}

static void put_details(CsvLine *line, const Result *result) {
    put_text(line, "copies", copies_names[result->tuning.copies]);
    put_text(line, "direct", direct_names[result->tuning.direct]);
    put_text(line, "graph", graph_names[result->tuning.graph]);
    put_count(line, "slot", result->tuning.slot, true);
    put_number(line, "gpu_share",
               result->tuning.gpu_share ? (double)result->tuning.gpu_share / (double)WHOLE_SHARE
                                        : NAN);
    put_text(line, "hints", result->hints);
    put_number(line, "host_write_s", result->host_write_s);
    put_number(line, "host_read_s", result->host_read_s);
    put_number(line, "frame_median_s", result->frame_median_s);
    put_number(line, "frame_p99_s", result->frame_p99_s);
    put_number(line, "together_s", result->together_s);
}

static void put_line(CsvLine line, const Record *record, const Case *one, const Result *result) {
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
    put_text(&line, "schedule", schedule_names[result->tuning.schedule]);
    put_text(&line, "chunk_sizes", chunk_sizes_names[result->tuning.chunk_sizes]);
    put_count(&line, "chunks", result->tuning.chunks, true);
    put_count(&line, "streams", result->tuning.streams, true);
    put_count(&line, "download_piece", result->tuning.download_piece, true);
    put_count(&line, "threads", result->tuning.threads, true);
    put_text(&line, "checksum", result->checksum);
    put_text(&line, "reason", result->reason);
    put_origin(&line, record, one);
    put_details(&line, result);
    put_text(&line, "warning", one->warning);
    put_count(&line, "host_every", one->workload.host_every, true);
    put_number(&line, "host_share", one->workload.host_every ? one->workload.host_share : NAN);
    text_put(line.out, "\n");
}

void report_csv(Text *out, const Record *records, size_t count) {
    Result nothing = result_unmeasured("", STATUS_SKIPPED, NULL);
    put_line((CsvLine){out, true, 0}, &(Record){0}, &(Case){0}, &nothing);
    for (const Record *record = records; record < records + count; record++) {
        for (size_t c = 0; c < record->case_count; c++) {
            const Case *one = &record->cases[c];
            for (size_t r = 0; r < one->result_count; r++) {
                put_line((CsvLine){out, false, 0}, record, one, &one->results[r]);
            }
        }
    }
}
