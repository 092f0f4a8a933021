#include "record/json.h"

#include "record/advice.h"
#include "record/catalogue.h"
#include "record/json_build.h"
#include "record/metrics.h"

#include <math.h>

static void add_derived_figures(Text *out, const Case *one, json_t *json) {
    json_put(out, json, "floor_s", json_number_or_null(case_floor(one)));
    for (size_t r = 0; r < one->result_count; r++) {
        const Result *result = &one->results[r];
        json_t *item = json_array_get(json_object_get(json, "results"), r);
        bool interval = result_has_interval(result);
        json_put(out, item, "median_s", json_number_or_null(result->time.median));
        json_put(out, item, "low_s", json_number_or_null(interval ? result->time.low : NAN));
        json_put(out, item, "high_s", json_number_or_null(interval ? result->time.high : NAN));
        json_put(out, item, "noisy", json_boolean(result_is_noisy(result)));
    }
}

static json_t *name_of(const Contender *contender) {
    return json_text_or_null(contender ? contender->result->strategy : NULL);
}

static json_t *choice_json(Text *out, const Choice *choice) {
    const Contender *winner = choice->ranking.winner;
    json_t *json = json_object();
    json_put(out, json, "strategy", name_of(winner));
    if (!winner) {
        return json;
    }
    json_put(out, json, "plan", json_from_fields(out, plan_fields, &winner->result->plan));
    json_put(out, json, "run_s", json_number_or_null(winner->run.median));
    json_put(out, json, "setup_s", json_number_or_null(winner->setup_s));
    json_put(out, json, "total_s", json_number_or_null(winner->cost.median));
    json_put(out, json, "runner_up", name_of(choice->ranking.runner_up));
    json_put(out, json, "tie", json_boolean(choice->ranking.tie));
    json_put(out, json, "speedup", json_number_or_null(ranking_margin(&choice->ranking)));
    json_t *payoff = choice->payoff.costlier ? json_object() : json_null();
    if (choice->payoff.costlier) {
        json_put(out, payoff, "strategy", name_of(choice->payoff.costlier));
        json_put(out, payoff, "against", name_of(choice->payoff.cheaper));
        json_put(out, payoff, "runs", json_integer((json_int_t)choice->payoff.runs));
    }
    json_put(out, json, "payoff", payoff);
    json_put(out, json, "limited_by", json_text_or_null(choice->limited_by));
    json_put(out, json, "source",
             json_text_or_null(strategy_info(winner->result->strategy)->source));
    return json;
}

static json_t *advice_json(Text *out, const Record *record) {
    Advice advice;
    advise(record, &advice);
    json_t *json = choice_json(out, &advice.overall);
    json_put(out, json, "best_gpu",
             advice.on_gpu.ranking.winner ? choice_json(out, &advice.on_gpu) : json_null());
    json_put(out, json, "interpolated", json_boolean(advice.below != advice.above));
    json_t *uncovered = json_array();
    for (size_t i = 0; i < advice.omission_count; i++) {
        json_t *item = json_object();
        json_put(out, item, "strategy", json_string(advice.omissions[i].strategy));
        json_put(out, item, "reason", json_string(advice.omissions[i].reason));
        json_push(out, uncovered, item);
    }
    json_put(out, json, "not_covered", uncovered);

    Text words = {0};
    advice_in_words(record, &advice, &words);
    out->failed |= words.failed;
    json_put(out, json, "text", json_string(text_string(&words)));
    text_free(&words);
    return json;
}

void record_to_json(const Record *record, Text *out) {
    json_t *json = json_from_fields(out, record_fields, record);
    for (size_t c = 0; c < record->case_count; c++) {
        add_derived_figures(out, &record->cases[c],
                            json_array_get(json_object_get(json, "cases"), c));
    }
    if (record->situation.workload.elements > 0) {
        json_put(out, json, "advice", advice_json(out, record));
    }
    json_finish(out, json);
}

void devices_to_json(const Device *devices, size_t count, bool simulated, Text *out) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        json_push(out, list, json_from_fields(out, device_fields, &devices[i]));
    }
    json_t *json = json_object();
    json_put(out, json, "simulated", json_boolean(simulated));
    json_put(out, json, "devices", list);
    json_finish(out, json);
}
