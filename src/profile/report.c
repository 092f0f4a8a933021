// The report on another program: the answer, where the time went, the sites and their fixes.
#include "profile/report.h"

#include "profile/recipes.h"
#include "profile/sites.h"
#include "profile/words.h"
#include "report/sections.h"
#include "report/table.h"
#include "results/metrics.h"

#include <math.h>
#include <string.h>

enum { SCREEN_LINES = 40, ROWS_ON_A_SCREEN = 5 };
enum { PLACE_IN_A_TABLE = 36, PLACE_BESIDE_CALLEE = 24, CALLEE_IN_A_TABLE = 20 };

// Only samples were compared.
#define IF_UNCHANGED ", if the host does not change it"

// Causes come from elsewhere, with or without a full stop.
static void put_cause(Page *page, const char *before, const char *cause) {
    size_t length = strlen(cause);
    length -= length > 0 && cause[length - 1] == '.';
    page_item(page, "%s: %.*s.", before, (int)length, cause);
}

static void put_nothing_seen(Page *page, const Profile *profile) {
    if (profile->refusal) {
        page_paragraph(page, PLAIN, "%s was not watched: %s", describe_command(profile).text,
                       profile->refusal);
    } else {
        page_paragraph(page, PLAIN,
                       "No use of a GPU was seen in %s. If it has one, then env -i, sudo, su, a "
                       "setuid program, a container or ssh hid it; put memstrat profile after "
                       "that, right before the program.",
                       describe_command(profile).text);
    }
}

static const Site *first_site(const Profile *profile, bool (*is)(const Profile *, const Site *)) {
    for (size_t i = 0; i < profile->site_count; i++) {
        if (is(profile, &profile->sites[i])) {
            return &profile->sites[i];
        }
    }
    return NULL;
}

static bool has_small_copies_out_of_reach(const Profile *profile, const Site *site) {
    return site_could_join(site) && site_is_indirect(site) && site_matters(profile, site);
}

static const char *why_no_fix(const Record *record) {
    const Profile *profile = &record->profile;
    if (profile->routes.error) {
        return "No saving could be predicted.";
    }
    if (profile->site_count == 0 && profile->counts[KERNEL] == 0) {
        return "No copy or kernel was seen, so there is nothing to judge.";
    }
    if (record->partial || profile->dropped || profile->refusal) {
        return "No fix was found in the part that was seen, and the rest could not be judged.";
    }
    if (first_site(profile, site_is_unjudged)) {
        return "No fix was found, but a library's own staging could not be judged.";
    }
    return first_site(profile, has_small_copies_out_of_reach)
               ? "There is nothing to gain in this program's own lines: the small copies that cost "
                 "time are made inside a library."
               : "Nothing is worth changing in how this program moves its data.";
}

static void put_answer(Page *page, const Record *record) {
    const Profile *profile = &record->profile;
    RankedFix first = profile_fix(profile, 0);
    Label working = format_seconds(profile_working_s(profile));
    if (first.kind != FIX_NONE && isnan(first.saving_s)) {
        page_paragraph(page, STRONG, "%s; the saving cannot be predicted.",
                       describe_fix(&first).text);
    } else if (first.kind != FIX_NONE) {
        double total_s = profile_total_saving_s(profile);
        Label all = total_s > 1.01 * first.saving_s
                        ? label_of(" The predicted fixes together save about %s.",
                                   format_seconds(total_s).text)
                        : (Label){""};
        page_paragraph(page, STRONG, "%s to save %s of %s%s.%s", describe_fix(&first).text,
                       describe_saving(&first).text, working.text,
                       first.kind == FIX_KEEP ? IF_UNCHANGED : "", all.text);
    } else {
        page_paragraph(page, STRONG, "%s", why_no_fix(record));
    }
}

static void put_caveats(Page *page, const Record *record) {
    const Profile *profile = &record->profile;
    if (record->simulated) {
        page_item(page,
                  "SIMULATED: the CUDA simulator ran this, so none of these times is a GPU's.");
    }
    if (record->partial) {
        page_item(page, "PARTIAL: a process ended abruptly, or could not write all its trace.");
    }
    if (profile->dropped) {
        page_item(page, "CUPTI dropped %s, so the counts and times are too low.",
                  format_count(profile->dropped, "record").text);
    }
    if (profile->refusal) {
        put_cause(page, "Part of the program was not watched", profile->refusal);
    }
    if (profile->routes.error) {
        put_cause(page, "This machine's bandwidth was not measured", profile->routes.error);
    }
    const Site *unjudged = first_site(profile, site_is_unjudged);
    if (unjudged) {
        page_item(page,
                  "The copies at %s %s through a library's own pinned buffer. That staging could "
                  "not be judged, and boost does not reach it.",
                  describe_place(&unjudged->place, PLACE_IN_A_TABLE).text,
                  unjudged->library_staged_bytes ? "go" : "may go");
    }
    if (profile->timeline_is_cut) {
        page_item(page, "The timeline is cut at %s, but the totals cover the whole run.",
                  format_count(record->timeline.span_count, "span").text);
    }
}

// A screen has no room for headings.
static void put_heading(Page *page, const char *title) {
    if (page->kind != TERMINAL_PAGE) {
        page_heading(page, 2, "%s", title);
    }
}

static void put_time(Page *page, const Profile *profile) {
    double working_s = profile_working_s(profile);
    Text words = {0};
    text_add(&words, "%s ran for %s", describe_command(profile).text,
             format_seconds(profile->wall_s).text);
    if (profile->processes > 1 || profile->gpus > 1) {
        text_add(&words, " in %zu process%s on %s", profile->processes,
                 profile->processes == 1 ? "" : "es", format_count(profile->gpus, "GPU").text);
    }
    if (profile->exit_status) {
        text_add(&words, " and ended with status %zu", profile->exit_status);
    }
    text_add(&words,
             ". Start-up and exit took %s and watching %s, which leaves %s. Unseen time is "
             "whatever CUPTI cannot see, and is blamed on nothing.",
             format_seconds(profile->part_s[PART_START_UP]).text,
             format_seconds(profile->part_s[PART_WATCHING]).text, format_seconds(working_s).text);
    put_heading(page, "Where the time went");
    page_take_paragraph(page, PLAIN, &words);
    Table table = table_begin(page, "rrrrrr", NULL);
    for (size_t i = 0; i < SHOWN_PARTS; i++) {
        TABLE_CELLS(&table, shown_parts[i].title);
    }
    for (size_t i = 0; i < SHOWN_PARTS; i++) {
        double part_s = profile->part_s[shown_parts[i].part];
        TABLE_CELLS(&table, part_s == 0 ? "none"
                                        : label_of("%s (%s)", format_seconds(part_s).text,
                                                   format_percent(part_s / working_s).text)
                                              .text);
    }
    table_end(&table);
}

// As the program felt it: over the host's own time in the calls, or the GPU's if that is longer.
static Label rate_of(const Site *site) {
    bool copies = site->kind == SITE_UPLOAD || site->kind == SITE_DOWNLOAD;
    double rate =
        copies ? (double)site->bytes / fmax(site->gpu_s, site->host_s - site->waiting_s) / 1e9
               : NAN;
    return rate < 0.01 ? label_of("<0.01") : format_number(rate);
}

// A long name loses its package, and then its class.
static Label callee_of(const Site *site) {
    const char *callee = site->place.callee ? site->place.callee : "-";
    while (strlen(callee) > CALLEE_IN_A_TABLE && strpbrk(callee, ".:")) {
        callee = strpbrk(callee, ".:") + 1;
    }
    return shortened(callee + strspn(callee, ":"), CALLEE_IN_A_TABLE);
}

static void add_site(Table *table, const Site *site, bool with_callee) {
    bool is_tight = with_callee && table->page->kind == TERMINAL_PAGE;
    TABLE_CELLS(
        table, describe_place(&site->place, is_tight ? PLACE_BESIDE_CALLEE : PLACE_IN_A_TABLE).text,
        with_callee ? callee_of(site).text : NULL);
    TABLE_CELLS(table, site_kind_names[site->kind], label_of("%zu", site->count).text,
                format_bytes(site->bytes).text, site->memory ? host_kind_names[site->memory] : "-",
                rate_of(site).text, format_seconds(site->alone_s).text);
}

static void add_managed_site(Table *table, const Site *site, bool unknown) {
    TABLE_CELLS(table, describe_place(&site->place, PLACE_IN_A_TABLE).text,
                format_bytes(site->bytes).text);
    const Label counts[] = {format_bytes(site->to_gpu_bytes), format_bytes(site->to_host_bytes),
                            format_bytes(site->bounced_bytes), label_of("%zu", site->faults)};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        TABLE_CELLS(table, unknown ? "unknown" : counts[i].text);
    }
}

static void put_sites(Page *page, const Record *record, size_t most) {
    const Profile *profile = &record->profile;
    size_t shown = min_size(most, profile->site_count);
    size_t others = profile->site_count - shown + profile->sites_left_out;
    Label title = others ? label_of("site (%zu of %zu)", shown, shown + others) : label_of("site");
    bool with_callee = false;
    for (size_t i = 0; i < shown; i++) {
        with_callee |= profile->sites[i].place.callee != NULL;
    }
    Table calls = table_begin(page, with_callee ? "lllrrlrr" : "llrrlrr", NULL);
    TABLE_CELLS(&calls, title.text, with_callee ? "through" : NULL);
    TABLE_CELLS(&calls, "call", "count", "bytes", "memory", "GB/s", "cost");
    Table managed = table_begin(page, "lrrrrr",
                                "unified memory from|size|to the GPU|to the host|bounced|faults");
    for (size_t i = 0; i < shown; i++) {
        const Site *site = &profile->sites[i];
        if (site->kind == SITE_MANAGED) {
            add_managed_site(&managed, site, migrations_are_unknown(record, site));
        } else {
            add_site(&calls, site, with_callee);
        }
    }
    if (shown > 0) {
        put_heading(page, "The costliest sites");
    }
    table_end(&calls);
    table_end(&managed);
}

static Label describe_gain(const RankedFix *fix, size_t rank) {
    if (fix->kind == FIX_KEEP) {
        return label_of("%s" IF_UNCHANGED, describe_saving(fix).text);
    }
    double boost_s = fix->site && fix->kind < FIX_BOOST ? site_boost_saving_s(fix->site) : NAN;
    return boost_s > 0 ? label_of("%s, where boost saves %s", describe_saving(fix).text,
                                  format_seconds(boost_s).text)
                       : label_of("%s%s", describe_saving(fix).text,
                                  fix->kind == FIX_OVERLAP && rank > 0 ? " more" : "");
}

// Past the first `most`, only the fixes of the whole program are named, and with no code.
static void put_fixes(Page *page, const Profile *profile, size_t most) {
    RankedFix fix;
    size_t rank = 0;
    for (; (fix = profile_fix(profile, rank)).kind != FIX_NONE; rank++) {
        if (rank == 0) {
            put_heading(page, "Fixes");
        }
        Text title = {0};
        text_add(&title, "%s: saves %s.", describe_fix(&fix).text, describe_gain(&fix, rank).text);
        if (rank < most) {
            put_recipe(page, text_string(&title), profile, &fix);
        } else if (fix.kind == FIX_OVERLAP || fix.kind >= FIX_BOOST) {
            page_item(page, "%s", text_string(&title));
        }
        text_free_for(&title, &page->out);
    }
    if (rank > most) {
        page_item(page, "--markdown and --html give all %zu fixes, with their code.", rank);
    }
}

static void put_body(Page *page, const Record *record, size_t most) {
    put_answer(page, record);
    put_caveats(page, record);
    put_time(page, &record->profile);
    if (page->kind != TERMINAL_PAGE) {
        report_profile_timeline(page, record);
    }
    put_sites(page, record, most);
    put_fixes(page, &record->profile, page->kind == TERMINAL_PAGE ? min_size(most, 3) : SIZE_MAX);
}

static bool fits_a_screen(const Record *record, size_t most) {
    Page trial = {.kind = TERMINAL_PAGE, .columns = 100};
    put_body(&trial, record, most);
    size_t lines = 0;
    for (size_t i = 0; i < trial.out.length; i++) {
        lines += trial.out.data[i] == '\n';
    }
    text_free(&trial.out);
    return lines <= SCREEN_LINES;
}

void report_profile(Page *page, const Record *record) {
    if (profile_is_empty(&record->profile)) {
        put_nothing_seen(page, &record->profile);
    } else if (page->kind == TERMINAL_PAGE) {
        size_t most = ROWS_ON_A_SCREEN;
        while (most > 1 && !fits_a_screen(record, most)) {
            most--;
        }
        put_body(page, record, most);
    } else {
        page_heading(page, 1, "%sProfile of %s", record->simulated ? "SIMULATED " : "",
                     describe_command(&record->profile).text);
        put_body(page, record, MAX_SITES);
        if (record->device.name) {
            section_machine(page, record);
        }
    }
}
