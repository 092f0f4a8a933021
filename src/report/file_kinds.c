#include "report/file_kinds.h"

#include "base/text.h"

#include <string.h>

// The patterns are for a file's start without its white space.
static const struct {
    const char *name;
    const char *pattern;
} kinds[FILE_KIND_COUNT] = {
    [FOREIGN_FILE] = {"a file that memstrat did not write", "*"},
    [MEASUREMENT_FILE] = {"the record of a measurement",
                          "?([[]){\"format\":[0-9],\"simulated\":*\"partial\":*"},
    [PROFILE_FILE] = {"a profile",
                      "?([[]){\"format\":[0-9],\"simulated\":*\"profile\":{\"command\":*"},
    [BOOST_FILE] = {"a record of boost --compare",
                    "?([[]){\"format\":[0-9],\"simulated\":*\"boost\":{\"command\":*"},
    [COMPARISON_FILE] = {"a comparison", "{\"a\":\"*\",\"b\":\"*,\"simulated\":*"},
    [FLEET_FILE] = {"a fleet's summary", "{\"records\":*,\"simulated\":*,\"outliers\":*"},
    [DEVICES_FILE] = {"a list of devices", "{\"simulated\":@(true|false),\"devices\":*"},
    [TRACE_FILE] = {"a trace",
                    "{\"traceEvents\":\\[@(]}|{*\"process_name\"*{\"name\":\"host\"}*\"run\"*)"},
    [RESULTS_CSV_FILE] = {"a CSV file of results", "pipeline,device,simulated,partial,*"},
    [FLEET_CSV_FILE] = {"a fleet's CSV file", "group,rank,path,host,device,uuid,*"},
    [MARKDOWN_FILE] = {"a Markdown report", "\\[//]:#(memstratreport)*"},
    [HTML_FILE] = {"an HTML report", "<!DOCTYPEhtml>*'unsafe-inline'\"><title>memstrat:*"},
    [JUNIT_FILE] = {"a JUnit report", "<\\?xml*<testsuites><testsuitename=\"?(SIMULATED)memstrat*"},
    [CHART_FILE] = {"a chart", "<svgxmlns=\"http://www.w3.org/2000/svg\"class=\"memstrat*"},
};

FileKind file_kind(const char *bytes, size_t length) {
    char head[FILE_HEAD_BYTES + 1];
    size_t kept = 0;
    for (size_t i = 0; i < min_size(length, FILE_HEAD_BYTES); i++) {
        if (!strchr(" \r\n", bytes[i])) {
            head[kept++] = (char)(bytes[i] & 0x80 ? '?' : bytes[i]); // Valid in any locale.
        }
    }
    head[kept] = '\0';
    FileKind kind = FILE_KIND_COUNT - 1; // Backwards, as a profile also begins like a measurement.
    while (kind > FOREIGN_FILE && !matches_pattern(head, kinds[kind].pattern)) {
        kind--;
    }
    return kind;
}

FileKind record_kind(const Record *record) {
    if (record->boost.command) {
        return BOOST_FILE;
    }
    return record->profile.command ? PROFILE_FILE : MEASUREMENT_FILE;
}

const char *file_kind_name(FileKind kind) {
    return kinds[kind].name;
}
