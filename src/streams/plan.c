#include "streams/plan.h"

#include <math.h>

// Nothing can overlap the last chunk's kernel and download, so tapered chunks shrink toward the
// end. Each is large enough for its upload to hide the paced download of the one before.
#define TAPER_RATIO 0.78
enum { TAPER_STEPS = 12 };

// One slot for each engine, and one more to absorb a late download.
enum { ENGINE_SLOTS = ENGINE_STREAMS + 1 };

Plan plan_fitted(Plan plan, size_t elements) {
    plan.chunks = min_size(plan.chunks, elements);
    plan.streams =
        plan.schedule == PER_ENGINE ? ENGINE_STREAMS : min_size(plan.streams, plan.chunks);
    return plan;
}

// Large chunks start at multiples of 1024 elements, which suits copy engines and vector loads.
static size_t granule(const Plan *plan, size_t elements) {
    return elements / plan->chunks >= 4096 ? 1024 : 1;
}

// The total weight of the chunks before `chunk`, where a full chunk weighs 1.
static double weight_before(const Plan *plan, size_t chunk) {
    size_t steps = plan->chunk_sizes == TAPERED_SIZES ? min_size(TAPER_STEPS, plan->chunks - 1) : 0;
    size_t full = plan->chunks - steps;
    if (chunk <= full) {
        return (double)chunk;
    }
    double tapered = TAPER_RATIO * (1 - pow(TAPER_RATIO, (double)(chunk - full)));
    return (double)full + tapered / (1 - TAPER_RATIO);
}

// Each chunk gets one granule, and the rest are shared out by weight.
static double granules_by_weight(const Plan *plan, size_t elements, double weight) {
    size_t spare = divide_up(elements, granule(plan, elements)) - plan->chunks;
    return (double)spare * weight / weight_before(plan, plan->chunks);
}

size_t plan_chunk_start(const Plan *plan, size_t elements, size_t chunk) {
    if (chunk >= plan->chunks) {
        return elements;
    }
    size_t shared = (size_t)granules_by_weight(plan, elements, weight_before(plan, chunk));
    return (chunk + shared) * granule(plan, elements);
}

size_t plan_slot_elements(const Plan *plan, size_t elements) {
    // The chunk's own granule, and two for rounding at its ends.
    size_t granules = (size_t)granules_by_weight(plan, elements, 1) + 3;
    return min_size(elements, granules * granule(plan, elements));
}

size_t plan_slots(const Plan *plan) {
    return plan->schedule == PER_ENGINE ? min_size(plan->chunks, ENGINE_SLOTS) : plan->streams;
}
