#include "results/ranking.h"

#include "base/strategies.h"
#include "results/metrics.h"

#include <math.h>
#include <string.h>

const Contender *contenders_find(const Contenders *contenders, const char *strategy) {
    for (size_t i = 0; i < contenders->count; i++) {
        if (strcmp(contenders->entries[i].result->strategy, strategy) == 0) {
            return &contenders->entries[i];
        }
    }
    return NULL;
}

Estimate cautious_time(const Result *result) {
    Estimate time = result->time;
    return result_has_interval(result) ? time
                                       : (Estimate){time.median, fmin(time.low, 0.9 * time.median),
                                                    fmax(time.high, 1.1 * time.median)};
}

void contenders_add(Contenders *contenders, const Case *source, const Result *result) {
    if (result->status != STATUS_OK) {
        return;
    }
    Contender entry = {result,
                       source,
                       cautious_time(result),
                       result->setup_s,
                       result->host_write_s + result->host_read_s,
                       cautious_time(result)};
    const Contender *twin = contenders_find(contenders, result->strategy);
    if (!twin && contenders->count < MAX_RESULTS) {
        contenders->entries[contenders->count++] = entry;
    } else if (twin && entry.run.median < twin->run.median) {
        contenders->entries[twin - contenders->entries] = entry;
    }
}

void contenders_of_case(const Case *one, Contenders *contenders) {
    contenders->count = 0;
    for (size_t i = 0; i < one->result_count; i++) {
        contenders_add(contenders, one, &one->results[i]);
    }
}

bool contender_in_scope(const Contender *contender, Scope scope) {
    return scope == ALL_STRATEGIES || is_memory_strategy(contender->result->strategy);
}

Closeness closeness_of(Estimate a, Estimate b) {
    bool overlap = a.low <= b.high && b.low <= a.high;
    if (!overlap && fmax(a.median, b.median) >= fmin(a.median, b.median) * (1 + TIE_MARGIN)) {
        return APART;
    }
    return fmax(estimate_spread(a), estimate_spread(b)) > NOISY_SPREAD ? TOO_NOISY : TIED;
}

static bool is_beaten(const Contenders *contenders, Scope scope, const Contender *entry) {
    for (const Contender *rival = contenders->entries;
         rival < contenders->entries + contenders->count; rival++) {
        if (contender_in_scope(rival, scope) && rival->cost.median < entry->cost.median &&
            closeness_of(rival->cost, entry->cost) == APART) {
            return true;
        }
    }
    return false;
}

static const Contender *fastest_except(const Contenders *contenders, Scope scope,
                                       const Contender *excluded) {
    const Contender *fastest = NULL;
    for (size_t i = 0; i < contenders->count; i++) {
        const Contender *entry = &contenders->entries[i];
        if (entry != excluded && contender_in_scope(entry, scope) &&
            (!fastest || entry->cost.median < fastest->cost.median)) {
            fastest = entry;
        }
    }
    return fastest;
}

static int complexity(const Contender *contender) {
    return strategy_info(contender->result->strategy)->complexity;
}

Ranking rank(const Contenders *contenders, Scope scope) {
    Ranking ranking = {.fastest = fastest_except(contenders, scope, NULL)};
    if (!ranking.fastest) {
        return ranking;
    }
    ranking.winner = ranking.fastest;
    for (size_t i = 0; i < contenders->count; i++) {
        const Contender *entry = &contenders->entries[i];
        if (contender_in_scope(entry, scope) &&
            closeness_of(entry->cost, ranking.fastest->cost) == TIED &&
            !is_beaten(contenders, scope, entry) &&
            complexity(entry) < complexity(ranking.winner)) {
            ranking.winner = entry;
        }
    }
    ranking.runner_up = fastest_except(contenders, scope, ranking.winner);
    ranking.closeness =
        ranking.runner_up ? closeness_of(ranking.winner->cost, ranking.runner_up->cost) : APART;
    return ranking;
}

double ranking_margin(const Ranking *ranking) {
    return ranking->runner_up ? ranking->runner_up->cost.median / ranking->winner->cost.median
                              : NAN;
}

Winner case_winner(const Case *one, Scope scope) {
    Contenders contenders;
    contenders_of_case(one, &contenders);
    Ranking ranking = rank(&contenders, scope);
    return (Winner){ranking.winner ? ranking.winner->result : NULL, ranking.closeness};
}
