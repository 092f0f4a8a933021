#include "engine/choice.h"

#include "base/thresholds.h"

Label choice_label(const Choice *choice) {
    const StrategyInfo *info = info_of(choice->strategy);
    Label label = label_of("%s", info->name);
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        const PartInfo *about = &tuning_parts[part];
        size_t value = strategy_takes(info, part) ? tuning_get(&choice->tuning, part) : 0;
        if (value) {
            label = label_of("%s %s=%s", label.text, about->name,
                             about->names ? about->names[value] : label_of("%zu", value).text);
        }
    }
    return label;
}

void shortlist_add(Shortlist *list, const Job *job, Tuning tuning) {
    tuning = strategy_fit(list->strategy, job, tuning);
    if (job_bytes(job) > FEWER_THREADS_MAY_WIN &&
        tuning.threads < strategy_fit(list->strategy, job, (Tuning){0}).threads) {
        return;
    }
    for (size_t i = 0; i < list->count; i++) {
        if (compare_tunings(&list->choices[i].tuning, &tuning) == 0) {
            return;
        }
    }
    if (list->count < MAX_CHOICES &&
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
