#include "results/overlap.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    size_t spans[LANE_COUNT];
    double bytes[LANE_COUNT];
    bool whole_chunks; // Several streams each carry chunks from upload to kernel.
} Census;

static Census take_census(const Trace *trace) {
    Census census = {0};
    unsigned lanes[MAX_STREAMS + 1] = {0};
    size_t carriers = 0;
    for (size_t i = 0; i < trace->span_count; i++) {
        const Span *span = &trace->spans[i];
        if (span->by != MOVED_BY_DRIVER) {
            census.spans[span->lane]++;
            census.bytes[span->lane] += (double)span->bytes;
            lanes[min_size(span->stream, MAX_STREAMS)] |= 1U << span->lane;
        }
    }
    for (size_t s = 0; s <= MAX_STREAMS; s++) {
        carriers += (lanes[s] & 1U << UPLOAD) && (lanes[s] & 1U << KERNEL);
    }
    census.whole_chunks = carriers > 1;
    return census;
}

// A stream starts on a new chunk whenever it goes back to an earlier stage.
static size_t follow_streams(const Trace *trace, size_t *chunks) {
    size_t current[MAX_STREAMS + 1] = {0}; // From 1.
    Lane stage[MAX_STREAMS + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < trace->span_count; i++) {
        size_t s = min_size(trace->spans[i].stream, MAX_STREAMS);
        current[s] = current[s] == 0 || trace->spans[i].lane < stage[s] ? ++count : current[s];
        stage[s] = trace->spans[i].lane;
        chunks[i] = current[s] - 1;
    }
    return count;
}

// A chunk's download is the same share of all the bytes as its upload, however many pieces it has.
static void match_downloads(const Trace *trace, const Census *census, size_t *chunks) {
    size_t upload = 0;
    size_t chunk = 0;
    double uploaded = 0;
    double downloaded = 0;
    for (size_t i = 0; i < trace->span_count; i++) {
        const Span *span = &trace->spans[i];
        if (span->lane != DOWNLOAD) {
            continue;
        }
        double middle = (downloaded + (double)span->bytes / 2) / census->bytes[DOWNLOAD];
        for (; upload < trace->span_count && uploaded < middle * census->bytes[UPLOAD]; upload++) {
            if (trace->spans[upload].lane == UPLOAD) {
                uploaded += (double)trace->spans[upload].bytes;
                chunk = chunks[upload];
            }
        }
        chunks[i] = chunk;
        downloaded += (double)span->bytes;
    }
}

size_t *chunks_of_spans(const Case *one, const Trace *trace, size_t *chunk_count) {
    size_t *chunks = calloc(trace->span_count + 1, sizeof *chunks);
    Census census = take_census(trace);
    *chunk_count =
        max_size(1, census.spans[KERNEL] / max_size(1, workload_launches(&one->workload)));
    if (chunks && census.whole_chunks) {
        *chunk_count = follow_streams(trace, chunks);
    }
    if (!chunks || census.whole_chunks) {
        return chunks;
    }
    size_t seen[LANE_COUNT] = {0};
    for (size_t i = 0; i < trace->span_count; i++) {
        Lane lane = trace->spans[i].lane;
        chunks[i] = trace->spans[i].by == MOVED_BY_DRIVER
                        ? NO_CHUNK
                        : seen[lane]++ * *chunk_count / census.spans[lane];
    }
    if (census.bytes[UPLOAD] > 0 && census.bytes[DOWNLOAD] > 0 &&
        isnan(trace->migration.to_gpu_bytes)) {
        match_downloads(trace, &census, chunks);
    }
    return chunks;
}
