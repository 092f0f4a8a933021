#include "engine/race.h"

#include "base/clock.h"
#include "base/median.h"

#include <math.h>

enum { MOST_HEATS = 5 };
#define CLEARLY_FASTER 0.995
#define STILL_IN_THE_RACE 1.15

void shortlist_add(Shortlist *list, const Job *job, Tuning tuning) {
    tuning = strategy_fit(list->strategy, job, tuning);
    for (size_t i = 0; i < list->count; i++) {
        if (compare_tunings(&list->choices[i].tuning, &tuning) == 0) {
            return;
        }
    }
    if (list->count < MOST_CHOICES &&
        strategy_needs(list->strategy, job, &tuning).device_bytes <= job_device_budget(job)) {
        list->choices[list->count++] = (Choice){list->strategy, tuning};
    }
}

Shortlist shortlist_of(const Strategy *strategy, const Job *job) {
    Shortlist list = {.strategy = strategy};
    if (strategy->propose) {
        strategy->propose(job, &list);
    }
    if (list.count == 0) {
        list.choices[list.count++] = (Choice){strategy, strategy_fit(strategy, job, (Tuning){0})};
    }
    return list;
}

typedef struct {
    double seconds[MOST_HEATS];
    size_t count;
} Heats;

// The lower median, so that neither one busy moment of the machine nor one lucky one decides.
static double add_heat(Heats *heats, double seconds) {
    heats->seconds[heats->count++] = seconds;
    median_of(heats->seconds, heats->count); // Sorts them.
    return heats->seconds[(heats->count - 1) / 2];
}

// Choices take turns, so that all meet the same machine.
bool race(const Shortlist *list, Trial trial, void *context, double budget_s, Choice *winner,
          double *seconds, Error *error) {
    double best_s[MOST_CHOICES] = {0};
    Heats past[MOST_CHOICES] = {0};
    size_t leader = 0;
    size_t tried = 0;
    int64_t start = clock_now();
    size_t heats = list->count > 1 ? MOST_HEATS : 1;
    for (size_t turn = 0; turn < heats * list->count; turn++) {
        size_t index = turn % list->count;
        if (turn > 0 && isfinite(best_s[leader]) &&
            seconds_since(start) + best_s[leader] > budget_s) {
            break;
        }
        if (index < tried &&
            !(isfinite(best_s[index]) && best_s[index] <= STILL_IN_THE_RACE * best_s[leader])) {
            continue;
        }
        Error why = {0};
        double trial_s = 0;
        if (!trial(context, &list->choices[index], &trial_s, &why)) {
            if (why.kind != ERROR_UNAVAILABLE) {
                return error_pass_on(error, &why);
            }
            trial_s = INFINITY;
        }
        best_s[index] = add_heat(&past[index], trial_s);
        tried = max_size(tried, index + 1);
        leader = 0;
        for (size_t i = 1; i < tried; i++) {
            leader = best_s[i] < best_s[leader] * (leader == 0 ? CLEARLY_FASTER : 1) ? i : leader;
        }
    }
    *winner = list->choices[leader];
    *seconds = best_s[leader];
    return true;
}
