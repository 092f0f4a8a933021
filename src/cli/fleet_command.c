// fleet: reads files and folders of records, one at a time.
#include "cli/invocation.h"
#include "cli/seen.h"
#include "cli/terminal.h"
#include "report/report.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

static bool add_problem(Invocation *call, Fleet *fleet, Seen *seen, const char *path,
                        const struct stat *identity, const char *reason) {
    bool is_new = false;
    return seen_note_file(seen, path, identity, &is_new, &call->error) &&
           (!is_new || fleet_add_problem(fleet, path, reason, &call->error));
}

static bool add_file(Invocation *call, Fleet *fleet, Seen *seen, const char *path, bool in_folder) {
    struct stat identity = {0};
    Error why = {0};
    bool ok = true;
    if (load_records(path, &call->records, &identity, &why)) {
        ok = outputs_protect(&call->outputs, &identity, &call->error) &&
             seen_drop_repeats(seen, &call->records, &call->error) &&
             (!is_outdated(path) ||
              add_problem(call, fleet, seen, path, &identity,
                          "a later measurement did not finish; see its " PARTIAL_SUFFIX " file"));
    } else if (!in_folder ||
               !outputs_include(&call->outputs, &identity)) { // Not an earlier run's report.
        size_t prefix =
            strncmp(why.text, path, strlen(path)) == 0 ? strlen(path) + strlen(": ") : 0;
        ok = add_problem(call, fleet, seen, path, &identity, why.text + prefix) &&
             outputs_protect(&call->outputs, &identity, &call->error);
    }
    for (size_t i = 0; ok && i < call->records.count; i++) {
        FileKind kind = record_kind(&call->records.items[i]);
        ok =
            kind != MEASUREMENT_FILE
                ? fleet_add_problem(
                      fleet, path,
                      label_of("it is %s, which measures no strategies", file_kind_name(kind)).text,
                      &call->error)
                : fleet_add(fleet, path, &call->records.items[i], &call->error);
    }
    records_truncate(&call->records, 0);
    return ok;
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

// Hidden files are what editors and other systems leave behind.
static bool is_record_name(const char *name) {
    const char *dot = strrchr(name, '.');
    return name[0] != '.' && dot && strcasecmp(dot, ".json") == 0;
}

static bool add_folder(Invocation *call, Fleet *fleet, Seen *seen, const char *path) {
    char *const roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    bool ok = walk || fleet_add_problem(fleet, path, strerror(errno), &call->error);
    for (FTSENT *entry = NULL; ok && walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && entry->fts_level > 0 && entry->fts_name[0] == '.') {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR) {
            ok = add_problem(call, fleet, seen, entry->fts_path, &(struct stat){0},
                             strerror(entry->fts_errno));
        } else if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE ||
                    entry->fts_info == FTS_NS) &&
                   is_record_name(entry->fts_name)) {
            ok = add_file(call, fleet, seen, entry->fts_path, true);
        }
    }
    if (walk) {
        fts_close(walk);
    }
    return ok;
}

static void deliver(Outputs *outputs, const Fleet *fleet) {
    static void (*const writers[FORM_COUNT])(Text *, const Fleet *) = {
        [JSON_FORM] = fleet_json, [CSV_FORM] = fleet_csv, [JUNIT_FORM] = fleet_junit};
    for (Form form = 0; form < FORM_COUNT; form++) {
        Page page = outputs_page(outputs, form);
        if (outputs_want(outputs, form) && writers[form]) {
            writers[form](&page.out, fleet);
        } else if (outputs_want(outputs, form)) {
            report_fleet(&page, fleet);
        }
        outputs_save(outputs, form, &page.out);
    }
    Page terminal = terminal_page();
    report_fleet(&terminal, fleet);
    outputs_print(outputs, &terminal.out);
}

int fleet_command(Invocation *call) {
    const Options *options = &call->options;
    bool gated = options->fail_above != SIZE_MAX;
    Fleet fleet = {0};
    Seen seen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < options->input_count; i++) {
        struct stat kind;
        bool folder = stat(options->inputs[i], &kind) == 0 && S_ISDIR(kind.st_mode);
        ok = folder ? add_folder(call, &fleet, &seen, options->inputs[i])
                    : add_file(call, &fleet, &seen, options->inputs[i], false);
    }
    seen_close(&seen, call->outputs.program);
    ok = ok &&
         (fleet.records + fleet.problem_count > 0 ||
          FAIL(&call->error, ERROR_USAGE, "no file that ends in .json was found there")) &&
         outputs_check(&call->outputs, &call->error) &&
         fleet_judge(&fleet, gated ? (double)options->fail_above / 1e6 : DEFAULT_OUTLIER,
                     &call->error);
    int status = ok ? MEMSTRAT_EXIT_OK : status_for(&call->error);
    if (ok) {
        deliver(&call->outputs, &fleet);
    }
    if (ok && gated && fleet.outliers + fleet.problem_count > 0) {
        status = MEMSTRAT_EXIT_REGRESSION;
    } else if (ok && fleet.records == 0) {
        error_set(&call->error, ERROR_USAGE, "none of the records could be read");
        status = MEMSTRAT_EXIT_USAGE;
    }
    fleet_free(&fleet);
    return status;
}
