#include "streams/cuts.h"

#include <math.h>

// Nothing can overlap the last chunk's kernel and download, so tapered chunks shrink toward the
// end. Each is large enough for its upload to hide the paced download of the one before.
#define TAPER_RATIO 0.78
enum { TAPER_STEPS = 12 };

size_t most_chunks(const Job *job) {
    return job->shape->uncut ? 1
                             : min_size(MAX_CHUNKS, job->workload.elements / job->shape->multiple);
}

static size_t granule(const Job *job, const Tuning *tuning) {
    return job_granule(job, job->workload.elements, tuning->chunks);
}

// The total weight of the chunks before `chunk`, where a full chunk weighs 1.
static double weight_before(const Tuning *tuning, size_t chunk) {
    size_t steps =
        tuning->chunk_sizes == TAPERED_SIZES ? min_size(TAPER_STEPS, tuning->chunks - 1) : 0;
    size_t full = tuning->chunks - steps;
    if (chunk <= full) {
        return (double)chunk;
    }
    double tapered = TAPER_RATIO * (1 - pow(TAPER_RATIO, (double)(chunk - full)));
    return (double)full + tapered / (1 - TAPER_RATIO);
}

// Each chunk gets one granule, and the rest are shared out by weight.
static double granules_by_weight(const Job *job, const Tuning *tuning, double weight) {
    size_t spare = divide_up(job->workload.elements, granule(job, tuning)) - tuning->chunks;
    return (double)spare * weight / weight_before(tuning, tuning->chunks);
}

size_t chunk_start(const Job *job, const Tuning *tuning, size_t chunk) {
    if (chunk >= tuning->chunks) {
        return job->workload.elements;
    }
    return (chunk + (size_t)granules_by_weight(job, tuning, weight_before(tuning, chunk))) *
           granule(job, tuning);
}

size_t largest_chunk(const Job *job, const Tuning *tuning) {
    double shared = granules_by_weight(job, tuning, 1);
    // The chunk's own granule, and two for rounding at its ends.
    size_t granules = 1 + (shared > 0 ? (size_t)shared + 2 : 0);
    return min_size(job->workload.elements, granules * granule(job, tuning));
}
