// A fleet for scripts and CI: JSON, CSV and JUnit.
#include "report/report.h"

#include "report/csv_line.h"
#include "report/fleet_words.h"
#include "report/junit.h"
#include "results/json_build.h"
#include "results/metrics.h"

static double best_time(const Standing *standing) {
    return best_name(standing) ? standing->median_s[standing->best] : NAN;
}

// A label that was cut short may end inside a character.
static json_t *label_json(Text *out, Label label) {
    Text safe = {0};
    escape_terminal(&safe, label.text);
    json_t *json = json_text_or_null(safe.data);
    text_free_for(&safe, out);
    return json;
}

static json_t *far_off_json(Text *out, const Standing *standing, const Group *group) {
    json_t *json = json_object();
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        if (standing->far_off & 1U << id) {
            json_put(out, json, strategy_list[id].name,
                     json_number_or_null(strategy_ratio(standing, group, id)));
        }
    }
    return json;
}

static json_t *standing_json(Text *out, const Standing *standing, const Group *group) {
    const Member *member = standing->member;
    json_t *json = json_pack("{s:s, s:s, s:I, s:s, s:s, s:s?, s:b}", "path", member->path, "host",
                             member->host, "device", (json_int_t)member->device, "uuid",
                             member->uuid, "pci_bus_id", member->pci_bus_id, "best",
                             best_name(standing), "outlier", standing->outlier);
    json_put(out, json, "best_s", json_number_or_null(best_time(standing)));
    json_put(out, json, "ratio", json_number_or_null(standing->ratio));
    json_put(out, json, "cause", label_json(out, causes_label(standing)));
    json_put(out, json, "run", json_integer((json_int_t)max_size(1, standing->run)));
    json_put(out, json, "far_off", far_off_json(out, standing, group));
    return json;
}

static json_t *group_json(Text *out, const Group *group) {
    const Member *member = group->standings->member;
    json_t *medians = json_object();
    json_t *ranking = json_array();
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        json_put(out, medians, strategy_list[id].name, json_number_or_null(group->median_s[id]));
    }
    for (size_t i = 0; i < group->count; i++) {
        json_push(out, ranking, standing_json(out, &group->standings[i], group));
    }
    json_t *json =
        json_pack("{s:s, s:s, s:s, s:b, s:I, s:s?, s:b, s:I}", "gpu", member->gpu, "cpu",
                  member->cpu, "pipeline", member->pipeline, "simulated", member->simulated,
                  "elements", (json_int_t)group->standings->workload.elements, "best",
                  group->wins[group->best] ? strategy_list[group->best].name : NULL, "same_best",
                  group->same_best, "outliers", (json_int_t)group->outliers);
    json_put(out, json, "name", label_json(out, group_label(group)));
    json_put(out, json, "gpus", json_integer((json_int_t)group->gpus));
    json_put(out, json, "median_s", medians);
    json_put(out, json, "ranking", ranking);
    return json;
}

static json_t *problem_json(Text *out, const Problem *problem) {
    const Member *member = problem->member;
    json_t *json = json_pack("{s:s, s:s, s:s?}", "path", problem->path, "reason", problem->reason,
                             "host", member ? member->host : NULL);
    json_put(out, json, "device", member ? json_integer((json_int_t)member->device) : json_null());
    return json;
}

void fleet_json(Text *out, const Fleet *fleet) {
    json_t *groups = json_array();
    json_t *problems = json_array();
    for (size_t g = 0; g < fleet->group_count; g++) {
        json_push(out, groups, group_json(out, &fleet->groups[g]));
    }
    for (const Problem *problem = fleet->problems; problem; problem = problem->next) {
        json_push(out, problems, problem_json(out, problem));
    }
    json_t *json = json_pack("{s:I, s:b, s:f, s:I}", "records", (json_int_t)fleet->records,
                             "simulated", fleet->simulated, "threshold", fleet->threshold,
                             "outliers", (json_int_t)fleet->outliers);
    json_put(out, json, "problems", problems);
    json_put(out, json, "groups", groups);
    json_finish(out, json);
}

static void put_row(CsvLine line, const char *group, size_t rank, const Standing *standing,
                    const char *cause, const char *far_off) {
    const Member *member = standing->member;
    put_text(&line, "group", group);
    put_count(&line, "rank", rank, true);
    put_text(&line, "path", member->path);
    put_text(&line, "host", member->host);
    put_number(&line, "device", member->host ? (double)member->device : NAN);
    put_text(&line, "uuid", member->uuid);
    put_text(&line, "pci_bus_id", member->pci_bus_id);
    put_flag(&line, "simulated", member->simulated);
    put_count(&line, "size_bytes", workload_size(&standing->workload), true);
    put_text(&line, "best", best_name(standing));
    put_number(&line, "best_s", best_time(standing));
    put_number(&line, "ratio", standing->ratio);
    put_number(&line, "upload_gb_per_s", member->upload_bytes_per_s / 1e9);
    put_flag(&line, "outlier", standing->outlier);
    put_text(&line, "cause", cause);
    put_count(&line, "run", rank ? max_size(1, standing->run) : 0, true);
    put_text(&line, "far_off", far_off);
    text_put(line.out, "\n");
}

void fleet_csv(Text *out, const Fleet *fleet) {
    Member unread = {.upload_bytes_per_s = NAN};
    Standing blank = {&unread, .best = STRATEGY_COUNT, .ratio = NAN, .outlier = true};
    put_row((CsvLine){out, true, 0}, NULL, 0, &blank, NULL, NULL);
    Text far_off = {0};
    for (size_t g = 0; g < fleet->group_count; g++) {
        const Group *group = &fleet->groups[g];
        Label name = group_label(group);
        for (size_t i = 0; i < group->count; i++) {
            const Standing *standing = &group->standings[i];
            text_clear(&far_off);
            say_ratios(&far_off, standing, group, standing->far_off);
            put_row((CsvLine){out, false, 0}, name.text, i + 1, standing,
                    causes_label(standing).text, text_string(&far_off));
        }
    }
    for (const Problem *problem = fleet->problems; problem; problem = problem->next) {
        unread.path = problem->path;
        blank.member = problem->member ? problem->member : &unread;
        put_row((CsvLine){out, false, 0}, NULL, 0, &blank, problem->reason, NULL);
    }
    text_free_for(&far_off, out);
}

static void add_test(Suite *suite, const char *name, const Group *group, const Standing *standing) {
    Text message = {0};
    TestOutcome outcome = TEST_PASSED;
    unsigned strategies = standing_out(standing, group);
    if (standing->outlier) {
        outcome = TEST_FAILED;
        text_add(&message, "it %s; likely cause: %s", standing_label(standing).text,
                 causes_label(standing).text);
    } else if (strategies) {
        outcome = TEST_WARNED;
        text_put(&message, "it has ");
        say_ratios(&message, standing, group, strategies);
        text_put(&message, " of the group's median");
    }
    suite_add(suite, name, row_label(standing).text, best_time(standing), outcome,
              text_string(&message));
    text_free_for(&message, &suite->cases);
}

void fleet_junit(Text *out, const Fleet *fleet) {
    Suite suite = {0};
    Text source = {0};
    for (size_t g = 0; g < fleet->group_count; g++) {
        const Group *group = &fleet->groups[g];
        Label name = group_label(group);
        for (size_t i = 0; i < group->count; i++) {
            add_test(&suite, name.text, group, &group->standings[i]);
        }
    }
    for (const Problem *problem = fleet->problems; problem; problem = problem->next) {
        text_clear(&source);
        say_problem_source(&source, problem);
        suite_add(&suite, "records", text_string(&source), NAN, TEST_FAILED, problem->reason);
    }
    text_free_for(&source, out);
    suite_finish(&suite, "memstrat fleet", fleet->simulated, out);
}
