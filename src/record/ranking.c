#include "record/ranking.h"

#include "record/catalogue.h"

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

void contenders_add(Contenders *contenders, const Case *source, const Result *result) {
    if (result->status != STATUS_OK) {
        return;
    }
    Contender entry = {result, source, result->time, result->setup_s, result->time};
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
    return scope == ALL_STRATEGIES || !strategy_is(contender->result->strategy, NO_GPU);
}

bool is_tie(Estimate a, Estimate b) {
    bool overlap = a.low <= b.high && b.low <= a.high;
    return overlap || fmax(a.median, b.median) < fmin(a.median, b.median) * (1 + TIE_MARGIN);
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
        if (contender_in_scope(entry, scope) && is_tie(entry->cost, ranking.fastest->cost) &&
            complexity(entry) < complexity(ranking.winner)) {
            ranking.winner = entry;
        }
    }
    ranking.runner_up = fastest_except(contenders, scope, ranking.winner);
    ranking.tie = ranking.runner_up && is_tie(ranking.winner->cost, ranking.runner_up->cost);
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
    return (Winner){ranking.winner ? ranking.winner->result : NULL, ranking.tie};
}
