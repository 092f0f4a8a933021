// GPUs that were measured at the same moment: each one's time alone and together, and who slows
// whom.
#include "report/sections.h"

#include "report/describe.h"
#include "report/table.h"
#include "results/metrics.h"

#include <math.h>

// Copies that take this much longer beside another GPU's share a switch or a memory controller.
#define SLOWED 1.15

static const Result *partner(const Record *record, const Case *like, const char *strategy) {
    for (size_t c = 0; c < record->case_count; c++) {
        if (compare_cases(&record->cases[c], like) == 0) {
            return case_measured(&record->cases[c], strategy);
        }
    }
    return NULL;
}

static void put_strategy(Table *table, const Record *records, size_t count, const Case *one,
                         const char *strategy) {
    double bytes = total_bytes(&one->workload);
    double alone_rate = 0;
    double together_rate = 0;
    table_group(table, strategy);
    for (const Record *record = records; record < records + count; record++) {
        const Result *result = partner(record, one, strategy);
        if (result) {
            TABLE_CELLS(table, label_of("GPU %zu", record->device.index).text,
                        format_seconds(result->time.median).text,
                        format_seconds(result->together_s).text,
                        format_ratio(result->together_s / result->time.median).text);
            alone_rate += bytes / result->time.median;
            together_rate += bytes / result->together_s;
        }
    }
    TABLE_CELLS(table, "total GB/s", format_rate(alone_rate, 1).text,
                format_rate(together_rate, 1).text, "");
}

static void put_case(Page *page, const Record *records, size_t count, const Case *one) {
    Roster roster = series_roster(&(Series){&one, 1, false});
    Table table = table_begin(page, "lrrr", NULL);
    TABLE_CELLS(&table, describe_case(one).text, "alone", "together", "times as long");
    const char *reason = NULL;
    for (size_t i = 0; i < roster.count; i++) {
        put_strategy(&table, records, count, one, roster.names[i]);
        const Result *result = case_measured(one, roster.names[i]);
        reason = result && result->together_reason ? result->together_reason : reason;
    }
    table_end(&table);
    if (reason) {
        page_item(page, "A strategy with no time together was skipped: %s.", reason);
    }
}

static void put_neighbours(Page *page, const Record *records, size_t count) {
    size_t pairs = 0;
    size_t slowed = 0;
    for (const Record *record = records; record < records + count; record++) {
        for (size_t i = 0; i < record->neighbour_count; i++, pairs++) {
            const Neighbour *neighbour = &record->neighbours[i];
            if (neighbour->slowdown >= SLOWED) {
                page_item(page,
                          "GPU %zu slows GPU %zu: its uploads take %s as long when both copy.",
                          neighbour->device, record->device.index,
                          format_ratio(neighbour->slowdown).text);
                slowed++;
            }
        }
    }
    if (pairs > 0 && slowed == 0) {
        page_item(page,
                  "No GPU slows another's uploads by %.0f%% or more when the two copy at once.",
                  100 * (SLOWED - 1));
    }
}

void section_together(Page *page, const Record *records, size_t count) {
    // The records of one measurement follow each other, though a GPU that failed may lie between.
    for (size_t first = 0, end = 0; first < count; first = max_size(end, first + 1)) {
        size_t gpus = records[first].together;
        end = first;
        for (size_t seen = 0; seen < gpus && end < count; end++) {
            seen += records[end].together > 0;
        }
        if (gpus == 0) {
            continue;
        }
        page_heading(page, 1, "%s%s at the same moment",
                     records[first].simulated ? "SIMULATED: " : "", format_count(gpus, "GPU").text);
        for (size_t c = 0; c < records[first].case_count; c++) {
            put_case(page, records + first, end - first, &records[first].cases[c]);
        }
        put_neighbours(page, records + first, end - first);
    }
}
