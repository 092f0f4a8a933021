#include "report/json.h"

#include "report/advice_words.h"
#include "report/describe.h"
#include "results/json_build.h"
#include "results/metrics.h"

#include <math.h>
#include <string.h>

static json_t *winner_json(Text *out, const Case *one, Scope scope, const Lapses *lapses) {
    Winner winner = case_winner(one, scope);
    if (!winner.result) {
        return json_null();
    }
    json_t *json = json_object();
    json_put(out, json, "strategy", json_string(winner.result->strategy));
    json_put(out, json, "tie", json_boolean(winner.closeness == TIED));
    json_put(out, json, "unclear", json_boolean(winner.closeness == TOO_NOISY));
    json_put(out, json, "bad_elsewhere",
             json_boolean(lapses_find(lapses, winner.result->strategy)));
    return json;
}

static void add_derived_figures(Text *out, const Case *one, const Lapses *lapses, json_t *json) {
    json_put(out, json, "floor_s", json_number_or_null(case_floor(one)));
    json_put(out, json, "floor_is_rough", json_boolean(one->floor.rough));
    json_put(out, json, "winner", winner_json(out, one, ALL_STRATEGIES, lapses));
    json_put(out, json, "gpu_winner", winner_json(out, one, GPU_STRATEGIES, lapses));
    for (size_t r = 0; r < one->result_count; r++) {
        const Result *result = &one->results[r];
        json_t *item = json_array_get(json_object_get(json, "results"), r);
        bool interval = result_has_interval(result);
        json_put(out, item, "median_s", json_number_or_null(result->time.median));
        json_put(out, item, "low_s", json_number_or_null(interval ? result->time.low : NAN));
        json_put(out, item, "high_s", json_number_or_null(interval ? result->time.high : NAN));
        json_put(out, item, "noisy", json_boolean(result_is_noisy(result)));
        json_put(out, item, "floor_s", json_number_or_null(result_floor(one, result)));
    }
}

static json_t *name_of(const Contender *contender) {
    return json_text_or_null(contender ? contender->result->strategy : NULL);
}

// Frees the text.
static json_t *json_from_text(Text *out, Text *text) {
    json_t *json = json_text_or_null(text->data);
    text_free_for(text, out);
    return json;
}

static json_t *payoff_json(Text *out, const Payoff *payoff) {
    if (!payoff->costlier) {
        return json_null();
    }
    json_t *json = json_object();
    json_put(out, json, "strategy", name_of(payoff->costlier));
    json_put(out, json, "against", name_of(payoff->cheaper));
    json_put(out, json, "runs",
             payoff->runs ? json_integer((json_int_t)payoff->runs) : json_null());
    return json;
}

static json_t *pick_json(Text *out, const Record *record, const Pick *pick) {
    const Contender *winner = pick->ranking.winner;
    json_t *json = json_object();
    json_put(out, json, "strategy", name_of(winner));
    if (!winner) {
        return json;
    }
    Text tuning = {0};
    say_tuning_line(&tuning, record, winner);
    json_put(out, json, "plan", json_from_fields(out, tuning_fields, &winner->result->tuning));
    json_put(out, json, "tuning", json_from_text(out, &tuning));
    json_put(out, json, "run_s", json_number_or_null(winner->run.median));
    json_put(out, json, "setup_s", json_number_or_null(winner->setup_s));
    json_put(out, json, "host_s", json_number_or_null(winner->host_s));
    json_put(out, json, "total_s", json_number_or_null(winner->cost.median));
    json_put(out, json, "runner_up", name_of(pick->ranking.runner_up));
    json_put(out, json, "tie", json_boolean(pick->ranking.closeness == TIED));
    json_put(out, json, "unclear", json_boolean(pick->ranking.closeness == TOO_NOISY));
    json_put(out, json, "speedup", json_number_or_null(ranking_margin(&pick->ranking)));
    json_put(out, json, "payoff", payoff_json(out, &pick->payoff));
    json_put(out, json, "over_floor",
             json_number_or_null(winner->result->time.median /
                                 result_floor(winner->source, winner->result)));
    json_put(out, json, "limited_by", json_text_or_null(limited_by(winner->source, pick->cause)));
    json_put(out, json, "cause", json_text_or_null(cause_names[pick->cause]));
    json_put(out, json, "source",
             json_text_or_null(strategy_info(winner->result->strategy)->source));
    return json;
}

static json_t *lapses_json(Text *out, const Lapses *lapses) {
    json_t *list = json_array();
    for (const Lapse *lapse = lapses->items; lapse < lapses->items + lapses->count; lapse++) {
        json_t *item = json_object();
        json_put(out, item, "strategy", json_string(lapse->result->strategy));
        json_put(out, item, "status", json_string(status_names[lapse->result->status]));
        json_put(out, item, "case", json_string(describe_case(lapse->source).text));
        json_put(out, item, "reason", json_text_or_null(lapse->result->reason));
        json_put(out, item, "cases", json_integer((json_int_t)lapse->cases));
        json_push(out, list, item);
    }
    return list;
}

static json_t *advice_json(Text *out, const Record *record, const char *path) {
    Advice advice;
    advise(record, &advice);
    json_t *json = pick_json(out, record, &advice.overall);
    json_put(out, json, "best_gpu",
             advice.on_gpu.ranking.winner ? pick_json(out, record, &advice.on_gpu) : json_null());
    json_put(out, json, "interpolated", json_boolean(advice.below != advice.above));
    json_put(out, json, "other_pipeline", json_boolean(asks_about_another_pipeline(record)));
    json_put(out, json, "pinning_payoff", payoff_json(out, &advice.pinning));
    json_t *uncovered = json_array();
    for (size_t i = 0; i < advice.omission_count; i++) {
        json_t *item = json_object();
        json_put(out, item, "strategy", json_string(advice.omissions[i].strategy));
        json_put(out, item, "reason", json_string(omission_reason(&advice.omissions[i])));
        json_push(out, uncovered, item);
    }
    json_put(out, json, "not_covered", uncovered);
    json_put(out, json, "bad_elsewhere", lapses_json(out, &advice.lapses));
    json_put(out, json, "bad_here", lapses_json(out, &advice.disqualified));
    Page page = {.kind = TERMINAL_PAGE, .columns = SIZE_MAX, .record_path = path};
    put_advice(&page, record, &advice);
    json_put(out, json, "text", json_from_text(out, &page.out));
    return json;
}

static void mark_unknown_migrations(Text *out, const Record *record, json_t *sites) {
    static const char *const counts[] = {"to_gpu_bytes", "to_host_bytes", "bounced_bytes",
                                         "faults"};
    for (size_t i = 0; i < record->profile.site_count; i++) {
        bool unknown = migrations_are_unknown(record, &record->profile.sites[i]);
        for (size_t c = 0; unknown && c < COUNT_OF(counts); c++) {
            json_put(out, json_array_get(sites, i), counts[c], json_null());
        }
    }
}

static void add_gain(Text *out, const BoostRuns *runs, json_t *json) {
    BoostGain gain = boost_gain(runs);
    json_put(out, json, "speed_up", json_number_or_null(gain.speed_up));
    json_put(out, json, "speed_up_deviation", json_number_or_null(gain.speed_up_deviation));
    json_put(out, json, "output", json_string(runs_agreement_names[gain.output]));
    json_put(out, json, "exit_status", json_string(runs_agreement_names[gain.exit_status]));
}

static json_t *record_json(Text *out, const Record *record, const char *path) {
    json_t *json = json_from_fields(out, record_fields, record);
    mark_unknown_migrations(out, record,
                            json_object_get(json_object_get(json, "profile"), "sites"));
    if (record->boost.command) {
        add_gain(out, &record->boost, json_object_get(json, "boost"));
    }
    Lapses lapses = record_lapses(record);
    for (size_t c = 0; c < record->case_count; c++) {
        add_derived_figures(out, &record->cases[c], &lapses,
                            json_array_get(json_object_get(json, "cases"), c));
    }
    if (record->situation.workload.elements > 0) {
        json_put(out, json, "advice", advice_json(out, record, path));
    }
    return json;
}

void records_to_json(const Record *records, size_t count, const char *path, Text *out) {
    json_t *json = count == 1 ? record_json(out, records, path) : json_array();
    for (size_t i = 0; count > 1 && i < count; i++) {
        json_push(out, json, record_json(out, &records[i], NULL));
    }
    json_finish(out, json);
}

void record_head_to_json(const Record *record, Text *out) {
    Record head = *record;
    head.partial = true;
    head.case_count = 0;
    json_finish(out, json_from_fields(out, record_fields, &head));
    char *bracket = out->failed ? NULL : strrchr(out->data, '[');
    if (bracket) {
        bracket[1] = '\0';
        out->length = (size_t)(bracket + 1 - out->data);
    }
}

void bare_record_to_json(const Record *record, Text *out) {
    json_finish(out, json_from_fields(out, record_fields, record));
}

void case_to_json(const Case *one, Text *out) {
    json_finish(out, json_from_fields(out, case_fields, one));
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
