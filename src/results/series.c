#include "results/series.h"

#include "results/metrics.h"

#include <stdlib.h>
#include <string.h>

static int first_difference(const int *orders, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (orders[i]) {
            return orders[i];
        }
    }
    return 0;
}

int compare_shapes(const Workload *a, const Workload *b) {
    const int orders[] = {
        compare_doubles(b->touch, a->touch),
        compare_sizes(a->passes, b->passes),
        compare_sizes(max_size(1, a->steps), max_size(1, b->steps)),
        compare_sizes(a->host_every, b->host_every),
        compare_doubles(a->host_share, b->host_share),
        compare_sizes(a->in_flight, b->in_flight),
        compare_sizes(a->balanced ? SIZE_MAX : a->work, b->balanced ? SIZE_MAX : b->work),
    };
    return first_difference(orders, COUNT_OF(orders));
}

static int compare_variants(const Case *a, const Case *b) {
    const Settings *x = &a->settings;
    const Settings *y = &b->settings;
    const int orders[] = {
        compare_shapes(&a->workload, &b->workload),
        compare_sizes(x->device_memory, y->device_memory),
        compare_tunings(&x->tuning, &y->tuning),
        compare_sizes(x->block, y->block),
    };
    return first_difference(orders, COUNT_OF(orders));
}

int compare_cases(const Case *a, const Case *b) {
    int order = compare_variants(a, b);
    return order ? order : compare_sizes(a->workload.elements, b->workload.elements);
}

static int by_case_then_position(const void *left, const void *right) {
    const Case *a = *(const Case *const *)left;
    const Case *b = *(const Case *const *)right;
    int order = compare_cases(a, b);
    return order ? order : (a > b) - (a < b);
}

const Case **sort_cases(const Record *record) {
    const Case **cases = calloc(record->case_count + 1, sizeof(const Case *));
    if (cases) {
        for (size_t i = 0; i < record->case_count; i++) {
            cases[i] = &record->cases[i];
        }
        qsort(cases, record->case_count, sizeof(const Case *), by_case_then_position);
    }
    return cases;
}

bool sweep_open(const Record *record, Sweep *sweep) {
    *sweep = (Sweep){.cases = sort_cases(record), .count = record->case_count};
    for (size_t i = 1; i < record->case_count; i++) {
        sweep->by_size |= record->cases[i].workload.elements != record->cases[0].workload.elements;
    }
    return sweep->cases != NULL;
}

void sweep_close(Sweep *sweep) {
    free(sweep->cases);
    *sweep = (Sweep){0};
}

bool sweep_next(const Sweep *sweep, Series *series) {
    const Case *const *all = sweep->cases;
    size_t first = series->cases ? (size_t)(series->cases - all) + series->count : 0;
    size_t end = first;
    while (end < sweep->count && (!sweep->by_size || compare_variants(all[first], all[end]) == 0)) {
        end++;
    }
    *series = (Series){all + first, end - first, sweep->by_size};
    return end > first;
}

bool series_has_one_axis(const Series *series) {
    unsigned varying = 0;
    for (size_t c = 1; c < series->count; c++) {
        const Case *a = series->cases[c - 1];
        const Case *b = series->cases[c];
        const bool differences[] = {
            a->workload.work != b->workload.work && !(a->workload.balanced && b->workload.balanced),
            a->workload.passes != b->workload.passes,
            a->workload.touch != b->workload.touch,
            a->settings.tuning.chunks != b->settings.tuning.chunks,
            a->settings.tuning.streams != b->settings.tuning.streams,
            a->settings.block != b->settings.block,
        };
        for (size_t axis = 0; axis < COUNT_OF(differences); axis++) {
            varying |= (unsigned)differences[axis] << axis;
        }
    }
    return (varying & (varying - 1)) == 0;
}

bool series_next_stretch(const Series *series, Scope scope, Stretch *stretch) {
    *stretch = (Stretch){.first = stretch->end, .end = stretch->end};
    for (; stretch->end < series->count; stretch->end++) {
        Winner winner = case_winner(series->cases[stretch->end], scope);
        const char *name = winner.result ? winner.result->strategy : NULL;
        bool same =
            name && stretch->winner ? strcmp(name, stretch->winner) == 0 : name == stretch->winner;
        if (stretch->end > stretch->first && !same) {
            break;
        }
        stretch->winner = name;
        stretch->ties += winner.closeness == TIED;
        stretch->unclear += winner.closeness == TOO_NOISY;
    }
    return stretch->end > stretch->first;
}

// Among the strategies that were verified in the other case too.
static const char *winner_in_common(const Case *one, const Case *other, Scope scope) {
    Contenders contenders = {0};
    for (size_t r = 0; r < one->result_count; r++) {
        if (case_measured(other, one->results[r].strategy)) {
            contenders_add(&contenders, one, &one->results[r]);
        }
    }
    const Contender *winner = rank(&contenders, scope).winner;
    return winner ? winner->result->strategy : "";
}

// Only cases that have a time of both the old winner and the new can show one overtaking the other.
bool stretch_crossover(const Series *series, Scope scope, const Stretch *stretch,
                       Crossover *crossover) {
    const Case *const *cases = series->cases;
    if (!stretch->winner) {
        return false;
    }
    size_t after = stretch->end;
    while (after < series->count && !case_measured(cases[after], stretch->winner)) {
        after++;
    }
    const Result *next = after < series->count ? case_winner(cases[after], scope).result : NULL;
    if (!next || strcmp(next->strategy, stretch->winner) == 0) {
        return false;
    }
    for (size_t before = stretch->end; before-- > stretch->first;) {
        if (case_measured(cases[before], next->strategy)) {
            *crossover = (Crossover){before, after};
            return strcmp(winner_in_common(cases[before], cases[after], scope),
                          winner_in_common(cases[after], cases[before], scope)) != 0;
        }
    }
    return false;
}

Status worst_status(const Case *const *cases, size_t count, Scope scope) {
    Status worst = STATUS_OK;
    for (size_t c = 0; c < count; c++) {
        for (size_t r = 0; r < cases[c]->result_count && worst != STATUS_WRONG; r++) {
            const Result *result = &cases[c]->results[r];
            if (result_is_bad(result) &&
                (scope == ALL_STRATEGIES || is_memory_strategy(result->strategy))) {
                worst = result->status;
            }
        }
    }
    return worst;
}

void roster_add(Roster *roster, const char *name) {
    for (size_t i = 0; i < roster->count; i++) {
        if (strcmp(roster->names[i], name) == 0) {
            return;
        }
    }
    if (roster->count < MAX_RESULTS) {
        roster->names[roster->count++] = name;
    }
}

size_t strategy_group(const char *name) {
    return is_memory_strategy(name) ? strategy_info(name)->memory : (size_t)CPU_GROUP;
}

static Roster roster_of(const Series *series, bool also_bad) {
    Roster roster = {0};
    for (size_t i = 0; i < GROUP_COUNT * series->count; i++) {
        const Case *one = series->cases[i % series->count];
        for (const Result *result = one->results; result < one->results + one->result_count;
             result++) {
            if ((result->status == STATUS_OK || (also_bad && result_is_bad(result))) &&
                strategy_group(result->strategy) == i / series->count) {
                roster_add(&roster, result->strategy);
            }
        }
    }
    return roster;
}

Roster series_roster(const Series *series) {
    return roster_of(series, false);
}

Roster series_attempts(const Series *series) {
    return roster_of(series, true);
}

bool cpu_beats_a_gpu(const Case *const *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Result *on_gpu = case_winner(cases[i], GPU_STRATEGIES).result;
        if (on_gpu && on_gpu != case_winner(cases[i], ALL_STRATEGIES).result) {
            return true;
        }
    }
    return false;
}
