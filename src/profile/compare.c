// compare, on profiles: the saving between the two, beside the one that the first predicted.
#include "cli/invocation.h"
#include "cli/terminal.h"
#include "profile/sites.h"
#include "profile/words.h"
#include "report/describe.h"
#include "report/table.h"
#include "results/json_build.h"

#include <math.h>
#include <string.h>

static double real_saving_s(const Record profiles[2]) {
    return profile_working_s(&profiles[0].profile) - profile_working_s(&profiles[1].profile);
}

typedef struct {
    double pageable, staged, all, needless;
} CopiedBytes;

static CopiedBytes copied_bytes(const Profile *profile) {
    CopiedBytes bytes = {0};
    for (const Site *site = profile->sites; site < profile->sites + profile->site_count; site++) {
        double copied = site_is_copy(site) ? (double)site->bytes : 0;
        bytes.all += copied;
        bytes.pageable += site->memory == HOST_PAGEABLE ? copied : 0;
        bytes.staged += site->memory == HOST_STAGED ? copied : 0;
        bytes.needless += (double)(site->repeated_bytes + site->returned_bytes);
    }
    return bytes;
}

// Boost and keeping data on the GPU show in what the second run copied. Otherwise the change is
// taken to be the first of the other fixes.
static RankedFix fix_that_was_made(const Record profiles[2]) {
    const Profile *profile = &profiles[0].profile;
    CopiedBytes before = copied_bytes(profile);
    CopiedBytes after = copied_bytes(&profiles[1].profile);
    bool was_kept = before.needless > 0 && before.all - after.all > before.needless / 2;
    double newly_staged = after.staged - before.staged;
    bool was_boosted = newly_staged > 0 && before.pageable - after.pageable > newly_staged / 2;
    RankedFix made = profile_fix(profile, 0);
    RankedFix fix;
    for (size_t rank = 0; (fix = profile_fix(profile, rank)).kind != FIX_NONE; rank++) {
        bool is_other = fix.kind < FIX_BOOST && !fix.is_bound;
        if ((fix.kind == FIX_KEEP && was_kept) || (fix.kind == FIX_BOOST && was_boosted) ||
            (made.kind == FIX_BOOST && !was_boosted && is_other)) {
            made = fix;
        }
    }
    return made;
}

// Why the difference may not be the change's doing, or NULL.
static const char *doubt_about(const Record profiles[2]) {
    const Profile *before = &profiles[0].profile;
    const Profile *after = &profiles[1].profile;
    if (before->exit_status != after->exit_status) {
        return "The runs ended with different statuses, so they may not have done the same work.";
    }
    if (profiles[0].partial || profiles[1].partial || before->refusal || after->refusal) {
        return "PARTIAL: not all of both runs was seen, so the saving may be wrong.";
    }
    if (strcmp(device_name(&profiles[0]), device_name(&profiles[1])) != 0 &&
        profiles[0].device.name && profiles[1].device.name) {
        return "The runs had different kinds of GPU, which may explain the difference.";
    }
    return NULL;
}

static void put_verdict(Page *page, const Record profiles[2]) {
    double saving_s = real_saving_s(profiles);
    RankedFix made = fix_that_was_made(profiles);
    Label predicted = isnan(made.saving_s)
                          ? label_of("no saving was predicted")
                          : label_of("the prediction was %s", describe_saving(&made).text);
    page_paragraph(page, STRONG, "%sThe change %s %s %s %s; %s.",
                   profiles->simulated ? "SIMULATED: " : "", saving_s < 0 ? "lost" : "saved",
                   format_seconds(fabs(saving_s)).text, saving_s < 0 ? "on top of" : "of",
                   format_seconds(profile_working_s(&profiles[0].profile)).text, predicted.text);
    if (doubt_about(profiles)) {
        page_paragraph(page, ALARM, "%s", doubt_about(profiles));
    }
    if (strcmp(profiles[0].profile.command, profiles[1].profile.command) != 0) {
        page_item(page, "The commands differ: %.200s, and then %.200s.",
                  profiles[0].profile.command, profiles[1].profile.command);
    } else if (!same_text(profiles[0].profile.command_hash, profiles[1].profile.command_hash)) {
        page_item(page, "The commands differ in their arguments.");
    }
    if (made.kind != FIX_NONE) {
        page_item(page, "That prediction was for: %s.", describe_fix(&made).text);
    }
    double total_s = profile_total_saving_s(&profiles[0].profile);
    if (total_s > 1.01 * made.saving_s) {
        page_item(page, "The predicted fixes together were to save about %s.",
                  format_seconds(total_s).text);
    }
    page_item(page, "Start-up and watching are left out, and each profile is only one run.");
}

static void add_row(Table *table, Emphasis emphasis, const char *title, double before_s,
                    double after_s) {
    table_cell(table, emphasis, title);
    table_cell(table, emphasis, format_seconds(before_s).text);
    table_cell(table, emphasis, format_seconds(after_s).text);
    table_cell(table, emphasis,
               label_of("%s%s", after_s > before_s ? "-" : "",
                        format_seconds(fabs(before_s - after_s)).text)
                   .text);
}

static void put_comparison(Page *page, const Record profiles[2], const char *const paths[2]) {
    const Profile *before = &profiles[0].profile;
    const Profile *after = &profiles[1].profile;
    put_verdict(page, profiles);
    Table table = table_begin(page, "lrrr", NULL);
    TABLE_CELLS(&table, "time", shortened(paths[0], 30).text, shortened(paths[1], 30).text,
                "saved");
    for (const ShownPart *shown = shown_parts; shown < shown_parts + SHOWN_PARTS; shown++) {
        add_row(&table, PLAIN, shown->title, before->part_s[shown->part],
                after->part_s[shown->part]);
    }
    add_row(&table, STRONG, "in all", profile_working_s(before), profile_working_s(after));
    table_end(&table);
}

static void write_json(Text *out, const Record profiles[2], const char *const paths[2]) {
    RankedFix made = fix_that_was_made(profiles);
    json_t *json = json_object();
    json_put(out, json, "a", json_record_text(paths[0]));
    json_put(out, json, "b", json_record_text(paths[1]));
    json_put(out, json, "simulated", json_boolean(profiles->simulated));
    json_put(out, json, "a_s", json_number_or_null(profile_working_s(&profiles[0].profile)));
    json_put(out, json, "b_s", json_number_or_null(profile_working_s(&profiles[1].profile)));
    json_put(out, json, "cure", json_text_or_null(fix_names[made.kind]));
    json_put(out, json, "predicted_saving_s", json_number_or_null(made.saving_s));
    json_put(out, json, "is_bound", json_boolean(made.is_bound));
    json_put(out, json, "predicted_total_s",
             json_number_or_null(profile_total_saving_s(&profiles[0].profile)));
    json_put(out, json, "real_saving_s", json_number_or_null(real_saving_s(profiles)));
    json_put(out, json, "warning", json_text_or_null(doubt_about(profiles)));
    json_finish(out, json);
}

static bool check_profiles(const Options *options, const Record records[2], Error *error) {
    for (size_t i = 0; i < 2; i++) {
        if (!records[i].profile.command) {
            return FAIL(error, ERROR_USAGE,
                        "%.300s is a profile and %.300s is a measurement; compare two of a kind",
                        options->inputs[1 - i], options->inputs[i]);
        }
        if (profile_is_empty(&records[i].profile)) {
            return FAIL(error, ERROR_USAGE, "%.400s saw no CUDA, so there is nothing to compare",
                        options->inputs[i]);
        }
    }
    if (records[0].simulated != records[1].simulated) {
        return FAIL(error, ERROR_USAGE, "%.400s is SIMULATED, so its times are not a GPU's",
                    options->inputs[records[1].simulated]);
    }
    if (options->fail_above != SIZE_MAX || options->paths[JUNIT_FORM]) {
        return FAIL(error, ERROR_USAGE,
                    "--%s: a profile is one run, which cannot tell a regression from noise; "
                    "--json gives real_saving_s",
                    options->paths[JUNIT_FORM] ? "junit" : "fail-above");
    }
    return (!memchr(options->chosen, true, sizeof options->chosen) &&
            !memchr(options->skipped, true, sizeof options->skipped)) ||
           FAIL(error, ERROR_USAGE, "--strategy and --skip pick results, and a profile has none");
}

int compare_profiles(Invocation *call) {
    const Record *records = call->records.items;
    const char *const *paths = call->options.inputs;
    if (!check_profiles(&call->options, records, &call->error)) {
        return status_for(&call->error);
    }
    Page markdown = {.kind = MARKDOWN_PAGE};
    Page terminal = terminal_page();
    Text json = {0};
    put_comparison(&markdown, records, paths);
    outputs_save(&call->outputs, MARKDOWN_FORM, &markdown.out);
    write_json(&json, records, paths);
    outputs_save(&call->outputs, JSON_FORM, &json);
    put_comparison(&terminal, records, paths);
    outputs_print(&call->outputs, &terminal.out);
    return MEMSTRAT_EXIT_OK;
}
