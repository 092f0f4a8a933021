#include "record/advice.h"

#include "record/metrics.h"
#include "record/series.h"

#include <math.h>

// A balanced case also answers for the amount of work that it was calibrated to.
static bool has_shape(const Case *one, const Workload *wanted) {
    Workload measured = one->workload;
    measured.balanced &= wanted->balanced;
    return compare_shapes(&measured, wanted) == 0;
}

static bool is_at(const Case *one, const Situation *situation, size_t elements) {
    return one->workload.elements == elements && has_shape(one, &situation->workload);
}

static Answer find_neighbours(const Record *record, Advice *advice) {
    const Workload *wanted = &record->situation.workload;
    size_t below = 0;
    size_t above = SIZE_MAX;
    advice->smallest = SIZE_MAX;
    for (size_t c = 0; c < record->case_count; c++) {
        size_t elements = record->cases[c].workload.elements;
        if (has_shape(&record->cases[c], wanted)) {
            advice->smallest = min_size(advice->smallest, elements);
            advice->largest = max_size(advice->largest, elements);
            below = elements <= wanted->elements ? max_size(below, elements) : below;
            above = elements >= wanted->elements ? min_size(above, elements) : above;
        }
    }
    if (advice->largest == 0) {
        return NO_SUCH_SHAPE;
    }
    if (below == 0 || above == SIZE_MAX) {
        return OUT_OF_RANGE;
    }
    advice->below = below;
    advice->above = above;
    return ADVISED;
}

static bool suits_the_data(const Situation *situation, const char *strategy) {
    return !situation->malloc_only || strategy_is(strategy, MALLOC_DATA);
}

// Strategies that hold all the data on the GPU need room for the user's size, not the measured one.
static bool fits_the_device(const Situation *situation, const Result *result) {
    unsigned traits = strategy_info(result->strategy)->traits;
    double needed = (double)result->device_bytes;
    if ((traits & (SERIAL | MIGRATES)) || ((traits & CHUNKED) && needed == 0)) {
        needed = total_bytes(&situation->workload);
    }
    return situation->device_memory == 0 || needed <= (double)situation->device_memory;
}

// Why the result cannot take part, or NULL.
static const char *objection(const Situation *situation, const Result *result) {
    if (result->status != STATUS_OK) {
        return result->reason ? result->reason : status_names[result->status];
    }
    if (isnan(result->setup_s)) {
        return "its set-up time is not in the record";
    }
    return fits_the_device(situation, result) ? NULL : "as measured, it needs more device memory";
}

static void gather(const Record *record, size_t elements, Contenders *contenders) {
    const Situation *situation = &record->situation;
    contenders->count = 0;
    for (size_t c = 0; c < record->case_count; c++) {
        const Case *one = &record->cases[c];
        for (size_t r = 0; is_at(one, situation, elements) && r < one->result_count; r++) {
            const Result *result = &one->results[r];
            if (suits_the_data(situation, result->strategy) && !objection(situation, result)) {
                contenders_add(contenders, one, result);
            }
        }
    }
    for (size_t i = 0; situation->malloc_only && i < contenders->count; i++) {
        // Buffers that exist already have been touched already.
        Contender *entry = &contenders->entries[i];
        entry->setup_s = fmax(0, entry->setup_s - fmax(0, entry->result->first_touch_s));
    }
}

static double blend(double from, double to, double weight) {
    return from + (to - from) * weight;
}

// Time is close to latency plus bytes over bandwidth, so a straight line joins two sizes.
static void price_contenders(const Record *record, Advice *advice) {
    Contenders below;
    Contenders above;
    gather(record, advice->below, &below);
    gather(record, advice->above, &above);
    size_t gap = advice->above - advice->below;
    double weight =
        gap ? (double)(record->situation.workload.elements - advice->below) / (double)gap : 0;
    double runs = (double)record->situation.runs;
    for (size_t i = 0; i < below.count; i++) {
        const Contender *from = &below.entries[i];
        const Contender *to = contenders_find(&above, from->result->strategy);
        if (!to) {
            continue;
        }
        Contender entry = weight < 0.5 ? *from : *to;
        entry.setup_s = blend(from->setup_s, to->setup_s, weight);
        entry.run = (Estimate){blend(from->run.median, to->run.median, weight),
                               blend(from->run.low, to->run.low, weight),
                               blend(from->run.high, to->run.high, weight)};
        entry.cost =
            (Estimate){entry.setup_s + runs * entry.run.median,
                       entry.setup_s + runs * entry.run.low, entry.setup_s + runs * entry.run.high};
        advice->contenders.entries[advice->contenders.count++] = entry;
    }
}

static const char *why_omitted(const Record *record, const Advice *advice, const char *strategy) {
    const Situation *situation = &record->situation;
    for (size_t c = 0; c < record->case_count; c++) {
        const Case *one = &record->cases[c];
        bool used = is_at(one, situation, advice->below) || is_at(one, situation, advice->above);
        const Result *result = used ? case_result(one, strategy) : NULL;
        const char *reason = result ? objection(situation, result) : NULL;
        if (reason) {
            return reason;
        }
    }
    return "not in the record at this size";
}

static void list_omissions(const Record *record, Advice *advice) {
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        const char *name = strategy_catalogue[i].name;
        if (!contenders_find(&advice->contenders, name)) {
            const char *reason = suits_the_data(&record->situation, name)
                                     ? why_omitted(record, advice, name)
                                     : "the data would have to leave malloc memory";
            advice->omissions[advice->omission_count++] = (Omission){name, reason};
        }
    }
}

static Payoff payoff_between(const Contender *costlier, const Contender *cheaper) {
    double extra = costlier->setup_s - cheaper->setup_s;
    double gain = cheaper->run.median - costlier->run.median;
    if (extra <= 0 || gain <= 0 || is_tie(costlier->run, cheaper->run)) {
        return (Payoff){0};
    }
    return (Payoff){costlier, cheaper, (size_t)fmin(fmax(1, ceil(extra / gain)), 1e15)};
}

// The first rival to overtake the winner as runs are added, or else the last that it overtook.
static Payoff find_payoff(const Contenders *contenders, Scope scope, const Contender *winner) {
    Payoff ahead = {0};
    Payoff behind = {0};
    for (size_t i = 0; i < contenders->count; i++) {
        const Contender *rival = &contenders->entries[i];
        if (!contender_in_scope(rival, scope)) {
            continue;
        }
        Payoff theirs = payoff_between(rival, winner);
        if (theirs.costlier && (!ahead.costlier || theirs.runs < ahead.runs)) {
            ahead = theirs;
        }
        Payoff ours = payoff_between(winner, rival);
        if (ours.costlier && ours.runs > behind.runs) {
            behind = ours;
        }
    }
    return ahead.costlier ? ahead : behind;
}

static const char *find_limit(const Contender *winner) {
    const Result *result = winner->result;
    const Limits *limits = &winner->source->limits;
    double floor_s = result_floor(winner->source, result);
    if (strategy_is(result->strategy, NO_GPU)) {
        return "host";
    }
    if (isnan(floor_s)) {
        return NULL;
    }
    // Heavy work makes even one element slow, which is the kernel's doing and not the launch's.
    bool kernel_bound = limits->kernel_s >= floor_s;
    if (limits->latency_s >= result->time.median / 2 &&
        !(kernel_bound && winner->source->workload.work > 0)) {
        return "launch latency";
    }
    return kernel_bound ? "kernel" : "link";
}

static Choice choose(const Contenders *contenders, Scope scope) {
    Choice choice = {.ranking = rank(contenders, scope)};
    if (choice.ranking.winner) {
        choice.payoff = find_payoff(contenders, scope, choice.ranking.winner);
        choice.limited_by = find_limit(choice.ranking.winner);
    }
    return choice;
}

void advise(const Record *record, Advice *advice) {
    *advice = (Advice){0};
    advice->answer = record->simulated ? IS_SIMULATED : find_neighbours(record, advice);
    if (advice->answer != ADVISED) {
        return;
    }
    price_contenders(record, advice);
    list_omissions(record, advice);
    advice->overall = choose(&advice->contenders, ALL_STRATEGIES);
    advice->on_gpu = choose(&advice->contenders, GPU_STRATEGIES);
    if (!advice->overall.ranking.winner) {
        advice->answer = NOTHING_USABLE;
    }
}
