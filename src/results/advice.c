#include "results/advice.h"

#include "base/median.h"
#include "results/metrics.h"
#include "results/series.h"

#include <math.h>
#include <string.h>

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
    // Nothing says how own lengths grow between two counts.
    if (advice->largest == 0 || (has_own_lengths(wanted) && below != above)) {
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
    return !situation->malloc_only || strategy_info(strategy)->memory == PAGEABLE_MEMORY;
}

bool must_shrink(const Situation *situation, const Result *result) {
    return situation->device_memory > 0 && !strategy_info(result->strategy)->holds_all_data &&
           result->device_bytes > situation->device_memory;
}

bool asks_about_another_pipeline(const Record *record) {
    const Situation *situation = &record->situation;
    return situation->pipeline && (strcmp(situation->pipeline, pipeline_name(record)) != 0 ||
                                   strcmp(situation->source_hash ? situation->source_hash : "",
                                          record->source_hash ? record->source_hash : "") != 0);
}

// False if the result can take part. Those that hold all the data need room for the user's size.
static bool find_objection(const Situation *situation, const Result *result, Objection *objection) {
    double needed = resident_bytes(&situation->workload);
    if (!suits_the_data(situation, result->strategy)) {
        *objection = NOT_FOR_MALLOC;
    } else if (result->status != STATUS_OK) {
        *objection = NOT_VERIFIED;
    } else if (isnan(result->setup_s)) {
        *objection = NO_SETUP_TIME;
    } else if (situation->device_memory && strategy_info(result->strategy)->holds_all_data &&
               needed > (double)situation->device_memory) {
        *objection = TOO_LARGE_FOR_GPU;
    } else {
        return false;
    }
    return true;
}

// A race shows only now and then, so a right result in another case does not clear a strategy.
static bool was_wrong(const Lapse *lapse) {
    return lapse && lapse->result->status == STATUS_WRONG;
}

static void gather(const Record *record, size_t elements, Contenders *contenders) {
    const Situation *situation = &record->situation;
    Lapses all = record_lapses(record);
    contenders->count = 0;
    for (size_t c = 0; c < record->case_count; c++) {
        const Case *one = &record->cases[c];
        for (size_t r = 0; is_at(one, situation, elements) && r < one->result_count; r++) {
            const Result *result = &one->results[r];
            if (!find_objection(situation, result, &(Objection){0}) &&
                !was_wrong(lapses_find(&all, result->strategy))) {
                contenders_add(contenders, one, result);
            }
        }
    }
    for (size_t i = 0; situation->malloc_only && i < contenders->count; i++) {
        // Execution that exist already have been touched already.
        Contender *entry = &contenders->entries[i];
        entry->setup_s = fmax(0, entry->setup_s - fmax(0, entry->result->first_touch_s));
    }
}

static double blend(double from, double to, double weight) {
    return from + (to - from) * weight;
}

// Time is close to latency plus bytes over bandwidth, so a straight line joins two sizes.
static void interpolate(const Record *record, Advice *advice) {
    Contenders below;
    Contenders above;
    gather(record, advice->below, &below);
    gather(record, advice->above, &above);
    size_t gap = advice->above - advice->below;
    double weight =
        gap ? (double)(record->situation.workload.elements - advice->below) / (double)gap : 0;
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
        entry.host_s = blend(from->host_s, to->host_s, weight);
        advice->contenders.entries[advice->contenders.count++] = entry;
    }
}

static bool use_the_same_memory(const Contender *a, const Contender *b) {
    const StrategyInfo *first = strategy_info(a->result->strategy);
    const StrategyInfo *second = strategy_info(b->result->strategy);
    return first->memory == second->memory && first->migrates == second->migrates;
}

// What the host pays depends on the kind of memory. Each strategy has only a few noisy samples of
// it, so all on one kind get their median.
static void pool_host_costs(Contenders *contenders) {
    const Contenders measured = *contenders;
    for (size_t i = 0; i < measured.count; i++) {
        double seconds[COUNT_OF(measured.entries)];
        size_t count = 0;
        for (const Contender *other = measured.entries; other < measured.entries + measured.count;
             other++) {
            if (use_the_same_memory(&measured.entries[i], other) && !isnan(other->host_s)) {
                seconds[count++] = other->host_s;
            }
        }
        contenders->entries[i].host_s = count ? median_of(seconds, count) : NAN;
    }
}

// Small differences are those of caches and noise, and would only blur the ranking.
static bool host_costs_differ(const Contenders *contenders) {
    double least_s = INFINITY;
    double most_s = 0;
    double fastest_s = INFINITY;
    for (const Contender *entry = contenders->entries;
         entry < contenders->entries + contenders->count; entry++) {
        if (isnan(entry->host_s)) {
            return false;
        }
        if (contender_in_scope(entry, GPU_STRATEGIES)) {
            least_s = fmin(least_s, entry->host_s);
            most_s = fmax(most_s, entry->host_s);
            fastest_s = fmin(fastest_s, entry->run.median);
        }
    }
    return most_s > 2 * least_s && most_s - least_s > 0.2 * fastest_s;
}

static void price(Advice *advice, double runs) {
    pool_host_costs(&advice->contenders);
    advice->counts_host = host_costs_differ(&advice->contenders);
    for (size_t i = 0; i < advice->contenders.count; i++) {
        Contender *entry = &advice->contenders.entries[i];
        entry->host_s = advice->counts_host ? entry->host_s : 0;
        double fixed_s = entry->setup_s + runs * entry->host_s;
        entry->cost = (Estimate){fixed_s + runs * entry->run.median,
                                 fixed_s + runs * entry->run.low, fixed_s + runs * entry->run.high};
    }
}

static bool rests_on(const Advice *advice, const Situation *situation, const Case *one) {
    return is_at(one, situation, advice->below) || is_at(one, situation, advice->above);
}

static Omission omission_of(const Record *record, const Advice *advice, const char *strategy) {
    const Situation *situation = &record->situation;
    Omission omission = {strategy,
                         suits_the_data(situation, strategy) ? NOT_IN_RECORD : NOT_FOR_MALLOC};
    for (size_t c = 0; c < record->case_count; c++) {
        const Case *one = &record->cases[c];
        omission.result = rests_on(advice, situation, one) ? case_result(one, strategy) : NULL;
        if (omission.result && find_objection(situation, omission.result, &omission.objection)) {
            break;
        }
    }
    return omission;
}

static void list_omissions(const Record *record, Advice *advice) {
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        if (!contenders_find(&advice->contenders, strategy_list[i].name)) {
            advice->omissions[advice->omission_count++] =
                omission_of(record, advice, strategy_list[i].name);
        }
    }
}

static void list_lapses(const Record *record, Advice *advice) {
    Lapses all = record_lapses(record);
    for (const Lapse *lapse = all.items; lapse < all.items + all.count; lapse++) {
        if (contenders_find(&advice->contenders, lapse->result->strategy)) {
            advice->lapses.items[advice->lapses.count++] = *lapse;
        }
    }
}

static void list_disqualified(const Record *record, Advice *advice) {
    Lapses here = {0};
    for (size_t c = 0; c < record->case_count; c++) {
        if (rests_on(advice, &record->situation, &record->cases[c])) {
            lapses_add_case(&here, &record->cases[c]);
        }
    }
    Lapses all = record_lapses(record);
    for (const Lapse *any = all.items; any < all.items + all.count; any++) {
        const Lapse *lapse = lapses_find(&here, any->result->strategy);
        if ((lapse || was_wrong(any)) &&
            !contenders_find(&advice->contenders, any->result->strategy)) {
            advice->disqualified.items[advice->disqualified.count++] = lapse ? *lapse : *any;
        }
    }
}

static size_t runs_to_earn(double extra_s, double gain_s) {
    return (size_t)fmin(fmax(1, ceil(extra_s / gain_s)), 1e15);
}

static double gain_a_run(const Contender *faster, const Contender *slower) {
    bool hosts_differ = faster->host_s != slower->host_s;
    double gain_s = slower->run.median + slower->host_s - faster->run.median - faster->host_s;
    return hosts_differ || closeness_of(faster->run, slower->run) == APART ? gain_s : 0;
}

static Payoff pinning_payoff(const Contenders *contenders) {
    const Contender *pinned =
        contenders_find(contenders, strategy_list[STRATEGY_STREAMS_REGISTERED].name);
    const Contender *staged =
        contenders_find(contenders, strategy_list[STRATEGY_STREAMS_STAGED].name);
    if (!pinned || !staged) {
        return (Payoff){0};
    }
    double extra_s = pinned->setup_s - fmax(0, pinned->result->tuning_s) - staged->setup_s +
                     fmax(0, staged->result->tuning_s);
    double gain_s = gain_a_run(pinned, staged);
    return (Payoff){pinned, staged, gain_s > 0 ? runs_to_earn(extra_s, gain_s) : 0};
}

static Payoff payoff_between(const Contender *costlier, const Contender *cheaper) {
    double extra = costlier->setup_s - cheaper->setup_s;
    double gain = gain_a_run(costlier, cheaper);
    return extra > 0 && gain > 0 ? (Payoff){costlier, cheaper, runs_to_earn(extra, gain)}
                                 : (Payoff){0};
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

static Pick choose(const Contenders *contenders, Scope scope) {
    Pick pick = {.ranking = rank(contenders, scope)};
    const Contender *winner = pick.ranking.winner;
    if (winner) {
        pick.payoff = find_payoff(contenders, scope, winner);
        pick.cause = cause_of(winner->source, winner->result);
    }
    return pick;
}

const Lapse *disqualified_on_gpu(const Advice *advice) {
    for (size_t i = 0; i < advice->disqualified.count; i++) {
        if (is_memory_strategy(advice->disqualified.items[i].result->strategy)) {
            return &advice->disqualified.items[i];
        }
    }
    return NULL;
}

void advise(const Record *record, Advice *advice) {
    *advice = (Advice){0};
    advice->answer = record->simulated ? IS_SIMULATED : find_neighbours(record, advice);
    if (advice->answer != ADVISED) {
        return;
    }
    interpolate(record, advice);
    price(advice, (double)record->situation.runs);
    advice->pinning = pinning_payoff(&advice->contenders);
    list_omissions(record, advice);
    list_lapses(record, advice);
    list_disqualified(record, advice);
    advice->overall = choose(&advice->contenders, ALL_STRATEGIES);
    advice->on_gpu = choose(&advice->contenders, GPU_STRATEGIES);
    if (!advice->overall.ranking.winner) {
        advice->answer = NOTHING_USABLE;
    }
}
