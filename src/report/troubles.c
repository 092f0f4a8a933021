// What was skipped or went wrong, and why.
#include "report/sections.h"

#include "record/describe.h"
#include "record/metrics.h"

#include <string.h>

enum { MOST_TROUBLES = 40 };

typedef struct {
    const char *who;
    Status status;
    const char *reason;
    const Case *first;
    size_t cases;
} Trouble;

typedef struct {
    Trouble items[MOST_TROUBLES];
    size_t count;
    size_t unlisted;
} Troubles;

static void note(Troubles *troubles, Trouble trouble) {
    trouble.reason = trouble.reason ? trouble.reason : "no reason was recorded";
    for (size_t i = 0; i < troubles->count; i++) {
        Trouble *known = &troubles->items[i];
        if (known->status == trouble.status && strcmp(known->who, trouble.who) == 0 &&
            strcmp(known->reason, trouble.reason) == 0) {
            known->cases++;
            return;
        }
    }
    if (troubles->count < MOST_TROUBLES) {
        troubles->items[troubles->count++] = trouble;
    } else {
        troubles->unlisted++;
    }
}

static void gather(const Record *record, bool bad, Troubles *troubles) {
    for (size_t c = 0; c < record->case_count; c++) {
        const Case *one = &record->cases[c];
        if (bad && one->limits.error) {
            note(troubles,
                 (Trouble){"measuring the floor", STATUS_FAILED, one->limits.error, one, 1});
        }
        for (size_t r = 0; r < one->result_count; r++) {
            const Result *result = &one->results[r];
            if (result->status != STATUS_OK && result_is_bad(result) == bad) {
                note(troubles, (Trouble){result->strategy, result->status, result->reason, one, 1});
            }
        }
    }
}

void section_troubles(Page *page, const Record *record) {
    Troubles troubles = {0};
    gather(record, true, &troubles); // These first, so that skips cannot crowd them out.
    gather(record, false, &troubles);
    if (page->kind != TERMINAL_PAGE && troubles.count > 0) {
        page_heading(page, 2, "Not measured");
    }
    for (size_t i = 0; i < troubles.count; i++) {
        const Trouble *trouble = &troubles.items[i];
        Label where = {""};
        if (trouble->cases < record->case_count) {
            where = trouble->cases == 1 ? label_of(" at %s", describe_case(trouble->first).text)
                                        : label_of(" in %zu cases", trouble->cases);
        }
        page_item(page, "%s %s%s: %s", trouble->who, status_names[trouble->status], where.text,
                  trouble->reason);
    }
    if (troubles.unlisted > 0) {
        page_item(page, "%zu more; the JSON and the CSV have them all", troubles.unlisted);
    }
    if (record->host.numa_warning && record->host.numa) {
        page_item(page, "Warning: %s. From another NUMA node, copies can be several times slower.",
                  record->host.numa);
    }
}
