// Whether two measurements of a case computed the same.
#pragma once

#include "results/record.h"

typedef struct {
    size_t seed;
    size_t work;
    const char *given;    // The hash of the caller's own inputs, or "".
    const char *checksum; // NULL unless all verified strategies have the same.
    OutputSummary summary;
} CaseAnswer;

typedef enum {
    ANSWERS_AGREE,
    ANSWERS_DIFFER,
    OTHER_INPUTS,
    NOT_RECORDED, // One of them says too little.
} Agreement;

// It points into the record.
CaseAnswer answer_of(const Record *record, const Case *one);
// A copy that outlasts the record.
CaseAnswer answer_copy(const CaseAnswer *answer, Arena *memory);
Agreement compare_answers(const CaseAnswer *a, const CaseAnswer *b);
