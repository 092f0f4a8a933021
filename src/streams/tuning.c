#include "streams/tuning.h"

#include "base/thresholds.h"
#include "streams/route.h"

#include <math.h>

// Nothing can overlap the last chunk's kernel and download, so tapered chunks shrink toward the
// end. Each is large enough for its upload to hide the paced download of the one before.
#define TAPER_RATIO 0.78
enum { TAPER_STEPS = 12 };

static size_t max_chunks(const Job *job) {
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

// One slot for each engine, and one more to absorb a late download.
enum { ENGINE_SLOTS = ENGINE_STREAMS + 1, TEXTBOOK_STREAMS = 4 };

size_t slot_count(const Tuning *tuning) {
    if (tuning->schedule == ROUND_ROBIN) {
        return tuning->streams;
    }
    return min_size(tuning->chunks, tuning->schedule == PER_ENGINE ? ENGINE_SLOTS : 2);
}

size_t kernel_streams(const Tuning *tuning) {
    return tuning->schedule == ROUND_ROBIN ? tuning->streams : 1;
}

size_t slot_bytes(const Job *job, const Tuning *tuning) {
    return tuning->direct == DIRECT_ALL ? 0 : packed_bytes(job->shape, largest_chunk(job, tuning));
}

bool streams_check(const Job *job, Error *error) {
    return job_streams_through(job, error) && route_check(job, error);
}

Needs streams_needs(const Job *job, const Tuning *tuning) {
    return (Needs){.device_bytes = slot_count(tuning) * slot_bytes(job, tuning) +
                                   queues_device_bytes(job, kernel_streams(tuning))};
}

// Giving --streams alone means round-robin, and giving --chunks alone means equal chunks.
static Tuning with_schedule(const Job *job, Tuning tuning) {
    const Tuning *asked = &job->settings.tuning;
    bool two_way_possible = job->gpu->facts.maps_host_memory && asked->copies != BY_ENGINE &&
                            asked->direct <= DIRECT_NONE;
    if (!asked->schedule && (asked->streams || tuning.chunks == 1 || !tuning.schedule ||
                             (tuning.schedule == TWO_WAY && !two_way_possible))) {
        tuning.schedule = ROUND_ROBIN;
    }
    if (!asked->chunk_sizes && (asked->chunks || tuning.chunks == 1 || !tuning.chunk_sizes)) {
        tuning.chunk_sizes = EQUAL_SIZES;
    }
    tuning.streams = min_size(tuning.streams ? tuning.streams : TEXTBOOK_STREAMS, tuning.chunks);
    if (tuning.schedule == PER_ENGINE) {
        tuning.streams = ENGINE_STREAMS;
    } else if (tuning.schedule == TWO_WAY) {
        tuning.streams = 1;
        tuning.copies = BY_KERNEL;
        tuning.direct = DIRECT_NONE;
    }
    tuning.graph = tuning.graph && job->pipeline->replayable ? tuning.graph : GRAPH_OFF;
    return route_fit(job, tuning);
}

// More chunks make a smaller ring, so their number grows until it fits the device memory.
Tuning streams_fit(const Job *job, Tuning tuning) {
    size_t most = max_chunks(job);
    tuning.chunks = min_size(max_size(1, tuning.chunks), most);
    for (;; tuning.chunks = min_size(most, tuning.chunks + divide_up(tuning.chunks, 4))) {
        Tuning fitted = with_schedule(job, tuning);
        if (job->settings.tuning.chunks || tuning.chunks == most ||
            streams_needs(job, &fitted).device_bytes <= job_device_budget(job)) {
            return fitted;
        }
    }
}

static void add(Shortlist *list, const Job *job, Schedule schedule, CopyRoute copies, Direct direct,
                size_t chunks) {
    bool graph = job->binds && job->pipeline->replayable && copies == BY_KERNEL &&
                 job_bytes(job) <= STREAMS_SMALL_JOB;
    shortlist_add(
        list, job,
        (Tuning){schedule, EQUAL_SIZES, copies, graph ? GRAPH_ON : GRAPH_OFF, direct, chunks, 2});
}

static void add_engines(Shortlist *list, const Job *job, double more_chunks, size_t piece,
                        Direct direct) {
    double chunks = more_chunks * (STREAMS_TAPER_CHUNKS +
                                   sqrt((double)job_bytes(job) / (double)STREAMS_CHUNK_UNIT));
    shortlist_add(list, job,
                  (Tuning){PER_ENGINE, TAPERED_SIZES, BY_ENGINE, GRAPH_OFF, direct,
                           (size_t)fmin(chunks, MAX_CHUNKS), .download_piece = piece});
}

static void propose_small(const Job *job, Shortlist *list, Direct direct) {
    add(list, job, ROUND_ROBIN, BY_KERNEL, direct, 1);
    add(list, job, ROUND_ROBIN, BY_KERNEL, DIRECT_NONE, 1);
    shortlist_add(list, job, (Tuning){.copies = BY_KERNEL, .direct = direct});
    shortlist_add(list, job, (Tuning){0});
    if (job_bytes(job) > STREAMS_ONE_CHUNK) {
        add(list, job, TWO_WAY, BY_KERNEL, DIRECT_NONE, 3);
        add(list, job, TWO_WAY, BY_KERNEL, DIRECT_NONE, 4);
        add(list, job, ROUND_ROBIN, BY_KERNEL, direct, 2);
        add(list, job, ROUND_ROBIN, BY_KERNEL, direct, 4);
        shortlist_add(list, job, (Tuning){.chunks = 4});
    }
}

void streams_propose(const Job *job, Shortlist *list) {
    const Tuning *asked = &job->settings.tuning;
    size_t bytes = job_bytes(job);
    Direct direct = workload_launches(&job->workload) == 1 ? DIRECT_OUTPUTS : DIRECT_NONE;
    if (asked->chunks && (asked->streams || asked->schedule)) { // The textbook form.
        shortlist_add(list, job, (Tuning){0});
    } else if (job->workload.in_flight > 1 && bytes > STREAMS_SMALL_JOB) {
        // Frames overlap each other, and need no chunks.
        shortlist_add(list, job, (Tuning){.download_piece = 4 * MIB});
        shortlist_add(list, job, (Tuning){0});
        shortlist_add(list, job, (Tuning){.download_piece = 2 * MIB});
        shortlist_add(list, job, (Tuning){.download_piece = MIB});
    } else if (bytes <= STREAMS_SMALL_JOB) {
        propose_small(job, list, direct);
    } else if (bytes <= STREAMS_ENGINES_WIN) {
        add(list, job, TWO_WAY, BY_KERNEL, DIRECT_NONE, 4);
        add(list, job, TWO_WAY, BY_KERNEL, DIRECT_NONE, 8);
        add(list, job, ROUND_ROBIN, BY_KERNEL, direct, 8);
        add(list, job, ROUND_ROBIN, BY_KERNEL, DIRECT_NONE, 1);
        add_engines(list, job, 1, 0, DIRECT_NONE);
        add_engines(list, job, 1, 0, direct);
    } else {
        // Whole downloads often win a short trial by chance, and are then a few percent slower.
        if (!route_has_time_to_pace(job)) {
            add_engines(list, job, 1, 0, DIRECT_NONE);
        }
        add_engines(list, job, 1, PACED_PIECE, DIRECT_NONE);
        add(list, job, TWO_WAY, BY_KERNEL, DIRECT_NONE,
            (size_t)sqrt((double)bytes / (double)STREAMS_TWO_WAY_UNIT));
        add_engines(list, job, 1, 0, direct);
        add_engines(list, job, 1, 256 * KIB, DIRECT_NONE);
        add_engines(list, job, 2, 0, DIRECT_NONE);
    }
}
