#include "streams/tuner.h"

#include "base/clock.h"
#include "streams/model.h"
#include "streams/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TRIALS_BUDGET_S 0.4
// Few trials are noisy, so they overrule the model only by a clear margin.
#define OVERRULING_MARGIN 0.02
#define SMALL_JOB_S 0.5e-3
enum { MOST_TRIALS = 5, MOST_CANDIDATES = 24, MOST_TRIED = 5 };

typedef struct {
    Plan plan;
    double predicted_s;
    double trials_s[MOST_TRIALS];
    size_t trials;
} Candidate;

typedef struct {
    Candidate items[MOST_CANDIDATES];
    size_t count;
} Shortlist;

// A family is a plan without its number of chunks.
static const Plan families[] = {
    {PER_ENGINE, TAPERED_SIZES, 0, ENGINE_STREAMS},
    {PER_ENGINE, EQUAL_SIZES, 0, ENGINE_STREAMS},
    {ROUND_ROBIN, TAPERED_SIZES, 0, 3},
    {ROUND_ROBIN, EQUAL_SIZES, 0, 4},
};

// Giving --streams alone means round-robin, and giving --chunks alone means equal chunks.
static bool is_allowed(const Plan *family, const Plan *asked) {
    Schedule schedule = !asked->schedule && asked->streams ? ROUND_ROBIN : asked->schedule;
    ChunkSizes sizes = !asked->chunk_sizes && asked->chunks ? EQUAL_SIZES : asked->chunk_sizes;
    return (!schedule || schedule == family->schedule) && (!sizes || sizes == family->chunk_sizes);
}

static Plan member_of(const Plan *family, size_t chunks, const Job *job) {
    const Plan *asked = &job->settings.plan;
    Plan plan = *family;
    plan.chunks = asked->chunks ? asked->chunks : min_size(chunks, MAX_CHUNKS);
    plan.streams = asked->streams ? asked->streams : plan.streams;
    plan.download_piece = asked->download_piece ? asked->download_piece : plan.download_piece;
    plan = plan_fitted(plan, job->workload.elements);
    if (plan.chunks == 1 && !asked->schedule) {
        // With nothing to overlap, spare the events.
        return (Plan){ROUND_ROBIN, EQUAL_SIZES, 1, 1, asked->download_piece};
    }
    return plan;
}

size_t plan_device_bytes(const Job *job, const Plan *plan) {
    size_t slot_elements = plan_slot_elements(plan, job->workload.elements);
    return plan_slots(plan) * arrays_packed_bytes(&job->shape, slot_elements);
}

Plan leanest_plan(const Job *job) {
    Plan leanest = {0};
    for (size_t f = 0; f < COUNT_OF(families); f++) {
        const Plan extremes[] = {member_of(&families[f], 1, job),
                                 member_of(&families[f], MAX_CHUNKS, job)};
        for (size_t i = 0; i < 2 && is_allowed(&families[f], &job->settings.plan); i++) {
            if (!leanest.chunks ||
                plan_device_bytes(job, &extremes[i]) < plan_device_bytes(job, &leanest)) {
                leanest = extremes[i];
            }
        }
    }
    return leanest;
}

static bool fits(const Job *job, const Plan *plan) {
    return plan_device_bytes(job, plan) <= job_device_budget(job);
}

static void add(Shortlist *list, const Job *job, const StageCosts *costs, Plan plan) {
    for (size_t i = 0; i < list->count; i++) {
        if (memcmp(&list->items[i].plan, &plan, sizeof plan) == 0) {
            return;
        }
    }
    if (fits(job, &plan)) {
        double predicted_s = predict_seconds(costs, &plan, &job->workload);
        list->items[list->count++] = (Candidate){.plan = plan, .predicted_s = predicted_s};
    }
}

static size_t best_chunk_count(const Plan *family, const Job *job, const StageCosts *costs) {
    size_t best = MAX_CHUNKS;
    double best_s = INFINITY;
    for (size_t chunks = 1; chunks <= MAX_CHUNKS; chunks += divide_up(chunks, 4)) {
        Plan plan = member_of(family, chunks, job);
        if (!fits(job, &plan)) {
            continue;
        }
        double predicted_s = predict_seconds(costs, &plan, &job->workload);
        if (predicted_s < best_s) {
            best = chunks;
            best_s = predicted_s;
        }
        if (predicted_s > 1.5 * best_s || plan.chunks != chunks) {
            break;
        }
    }
    return best;
}

static int by_prediction(const void *a, const void *b) {
    return compare_doubles(((const Candidate *)a)->predicted_s,
                           ((const Candidate *)b)->predicted_s);
}

// The best of the family by the model, one with twice the chunks, and the one with a single chunk.
static void add_family(Shortlist *list, const Job *job, const StageCosts *costs,
                       const Plan *family) {
    size_t chunks = best_chunk_count(family, job, costs);
    add(list, job, costs, member_of(family, chunks, job));
    add(list, job, costs, member_of(family, 2 * chunks, job));
    add(list, job, costs, member_of(family, 1, job));
}

static void draw_up(Shortlist *list, const Job *job, const StageCosts *costs) {
    for (size_t f = 0; f < COUNT_OF(families); f++) {
        Plan family = families[f];
        if (!is_allowed(&family, &job->settings.plan)) {
            continue;
        }
        add_family(list, job, costs, &family);
        family.download_piece = pacing_piece(costs, &job->workload);
        bool large =
            job->workload.elements * job->workload.output_bytes >= 16 * family.download_piece;
        if (family.schedule == PER_ENGINE && large && !job->settings.plan.chunks) {
            add_family(list, job, costs, &family);
        }
    }
    if (list->count == 0) {
        add(list, job, costs, leanest_plan(job));
    }
    qsort(list->items, list->count, sizeof(Candidate), by_prediction);
    // The model cannot see what a call costs the host, which decides small jobs; so all of those
    // get a trial, which is cheap at their size.
    double best_s = list->items[0].predicted_s;
    while (list->count > 1 && best_s > SMALL_JOB_S &&
           (list->count > MOST_TRIED || list->items[list->count - 1].predicted_s > 1.3 * best_s)) {
        list->count--;
    }
}

// Candidates take turns, so that a busy moment on the machine does not fall on one alone.
static bool run_trials(Shortlist *list, Trial trial, void *context, Error *error) {
    int64_t start = clock_now();
    for (size_t turn = 0; turn < MOST_TRIALS * list->count; turn++) {
        Candidate *candidate = &list->items[turn % list->count];
        if (seconds_since(start) + candidate->predicted_s > TRIALS_BUDGET_S) {
            break;
        }
        if (!trial(context, &candidate->plan, &candidate->trials_s[candidate->trials++], error)) {
            return false;
        }
    }
    return true;
}

static bool is_settled(const Job *job) {
    const Plan *asked = &job->settings.plan;
    return asked->chunks && (asked->streams || asked->schedule);
}

bool choose_plan(const Job *job, const Arrays *host, Trial trial, void *context, Plan *chosen,
                 Error *error) {
    *chosen = leanest_plan(job);
    if (is_settled(job)) {
        return true;
    }
    StageCosts costs = {0};
    Shortlist list = {0};
    if (!measure_stage_costs(job, host, &costs, error)) {
        return false;
    }
    draw_up(&list, job, &costs);
    if (list.count > 1 && !run_trials(&list, trial, context, error)) {
        return false;
    }
    double to_beat_s = INFINITY;
    for (size_t i = 0; i < list.count; i++) {
        double median_s = median_of(list.items[i].trials_s, list.items[i].trials);
        if (i == 0 || median_s < to_beat_s) {
            *chosen = list.items[i].plan;
            to_beat_s = median_s * (1 - OVERRULING_MARGIN);
        }
    }
    return true;
}
