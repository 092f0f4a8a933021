#include "cli/document.h"

#include "profile/report.h"
#include "report/describe.h"

void report_records(Page *page, const Record *records, size_t count) {
    const char *program = count > 0 ? records->profile.command : "";
    report_begin(page, records, count, program ? program : pipeline_name(records));
    bool any_measurement = false;
    for (size_t i = 0; i < count; i++) {
        page->record_number = count > 1 ? i + 1 : page->record_number;
        (records[i].profile.command ? report_profile : report_measurement)(page, &records[i]);
        any_measurement |= !records[i].profile.command;
    }
    report_end(page, records, count, any_measurement);
}
