// What was skipped or went wrong, and why; and what about the machine deserves a warning.
#include "report/sections.h"

#include "report/describe.h"
#include "results/metrics.h"

#include <string.h>

enum { MAX_TROUBLES = 40 };

typedef struct {
    Roster who;
    Status status;
    const char *reason;
    const Case *first;
    const Case *last;
    size_t cases;
} Trouble;

typedef struct {
    Trouble items[MAX_TROUBLES];
    size_t count;
    size_t unlisted;
} Troubles;

static void note(Troubles *troubles, const Case *one, const char *who, Status status,
                 const char *reason) {
    reason = reason ? reason : "no reason was recorded";
    for (size_t i = 0; i < troubles->count; i++) {
        Trouble *known = &troubles->items[i];
        if (known->status == status && strcmp(known->reason, reason) == 0) {
            roster_add(&known->who, who);
            known->cases += known->last != one;
            known->last = one;
            return;
        }
    }
    if (troubles->count < MAX_TROUBLES) {
        troubles->items[troubles->count++] = (Trouble){{{who}, 1}, status, reason, one, one, 1};
    } else {
        troubles->unlisted++;
    }
}

// Most kernels have no host function, which is news only to somebody who asked for the CPU.
static bool goes_without_saying(const Record *record, const Case *one, const Result *result) {
    bool asked = has_picked_strategies(one) && !record->situation.malloc_only;
    return result->status == STATUS_SKIPPED && result->reason &&
           strcmp(result->reason, NO_HOST_FUNCTION) == 0 && !asked;
}

static void gather(const Record *record, bool bad, Troubles *troubles) {
    for (size_t c = 0; c < record->case_count; c++) {
        const Case *one = &record->cases[c];
        if (bad && one->link.error) {
            note(troubles, one, "measuring the floor", STATUS_FAILED, one->link.error);
        }
        for (size_t r = 0; r < one->result_count; r++) {
            const Result *result = &one->results[r];
            if (result->status != STATUS_OK && result_is_bad(result) == bad &&
                !goes_without_saying(record, one, result)) {
                note(troubles, one, result->strategy, result->status, result->reason);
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
        const char *verb = trouble->who.count > 1 ? "were " : "was ";
        page_item(page, "%s %s%s%s: %s", describe_roster(&trouble->who).text,
                  trouble->status == STATUS_FAILED ? "" : verb, status_names[trouble->status],
                  where.text, trouble->reason);
    }
    if (troubles.unlisted > 0) {
        page_item(page, "%zu more; the JSON and the CSV have them all", troubles.unlisted);
    }
}

void section_check_warnings(Page *page, const Record *record) {
    Troubles said = {0};
    for (const Case *one = record->cases; one < record->cases + record->case_count; one++) {
        if (one->warning) {
            note(&said, one, "", STATUS_OK, one->warning);
        }
    }
    for (const Trouble *item = said.items; item < said.items + said.count; item++) {
        Label where = item->cases < record->case_count
                          ? label_of("in %s, ", format_count(item->cases, "case").text)
                          : (Label){""};
        page_item(page, "Warning: %s%s.", where.text, item->reason);
    }
    for (const Case *one = record->cases; one < record->cases + record->case_count; one++) {
        if (one->uncut_reason) {
            page_item(page, "The kernel was measured on whole arrays, because %s.",
                      one->uncut_reason);
            break;
        }
    }
}

void section_warnings(Page *page, const Record *record) {
    section_check_warnings(page, record);
    const Pcie *pcie = &record->device.pcie;
    if (link_is_narrowed(pcie)) {
        page_item(page,
                  "Warning: the PCIe link is narrowed. It ran as %s, though the GPU and its slot "
                  "allow %s.",
                  describe_pcie(pcie->generation, pcie->width).text,
                  describe_pcie(pcie->max_generation, pcie->max_width).text);
    }
    if (record->conditions.other_processes > 0) {
        page_item(page,
                  "Warning: the GPU is shared with %.0f other process%s, so these times may be "
                  "worse than its own.",
                  record->conditions.other_processes,
                  record->conditions.other_processes > 1 ? "es" : "");
    }
    if (record->device.mig) {
        page_item(page,
                  "Warning: this is a MIG instance, and the GPU's other instances share its %s "
                  "bandwidth.",
                  link_name(&record->device));
    }
    if (was_throttled(record)) {
        page_item(page, "Warning: the GPU was throttled while it was measured (%s).",
                  record->conditions.throttling);
    }
    if (is_debug_build(record)) {
        page_item(page,
                  "Warning: this is not an optimised build of memstrat (%s), so host code and "
                  "kernels may be many times slower.",
                  record->host.build);
    }
    if (record->device.host_page_tables && record->case_count > 0 &&
        case_measured(record->cases, strategy_list[STRATEGY_STREAMS_REGISTERED].name)) {
        page_item(page, "On this machine, registering memory fills its pages but does not lock "
                        "them, so the buffers of streams-registered are not truly pinned.");
    }
    if (record->host.numa_warning && record->host.numa) {
        page_item(page, "Warning: %s. From another NUMA node, copies can be several times slower.",
                  record->host.numa);
    }
}
