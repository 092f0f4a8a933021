#include "cli/document.h"

#include "profile/report.h"
#include "report/describe.h"
#include "report/file_kinds.h"

void report_records(Page *page, const Record *records, size_t count) {
    static void (*const sections[])(Page *,
                                    const Record *) = {[MEASUREMENT_FILE] = report_measurement,
                                                       [PROFILE_FILE] = report_profile,
                                                       [BOOST_FILE] = report_boost};
    const char *program = count > 0 ? records->profile.command : "";
    program = program ? program : records->boost.command;
    report_begin(page, records, count, program ? program : pipeline_name(records));
    bool any_measurement = false;
    for (size_t i = 0; i < count; i++) {
        page->record_number = count > 1 ? i + 1 : page->record_number;
        FileKind kind = record_kind(&records[i]);
        sections[kind](page, &records[i]);
        any_measurement |= kind == MEASUREMENT_FILE;
    }
    report_end(page, records, count, any_measurement);
}
