// What an audit can find, and how it is put to the kernel's author.
#pragma once

#include "base/format.h"
#include "engine/job.h"

typedef enum {
    NO_FAULT,
    // One launch on whole arrays is right in spite of these,
    CUT_MATTERS,
    OVERRUNS_RANGE,
    OVERWRITES_PARTIAL,
    UNREPEATABLE,
    // and not in spite of these.
    CHANGES_INPUT,
    READS_OUTPUT,
    LEAVES_UNWRITTEN,
    FALSE_REDUCTION,
    LOSES_UPDATES,
} Fault;

typedef struct {
    Fault fault;
    size_t array; // Counts the inputs, then the outputs.
    size_t element;
} Finding;

static inline bool is_right_when_whole(Finding finding) {
    return finding.fault < CHANGES_INPUT;
}

// Whether fixes are given as pragmas, and not as fields of the pipeline.
bool speaks_in_pragmas(const Job *job);
// Sets an error of that kind: `opening`, the fault and its fix.
void finding_explain(const Job *job, Finding finding, ErrorKind kind, const char *opening,
                     Error *words);
