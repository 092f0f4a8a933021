// A strategy and its tuning as one line of text, with what they were chosen for.
#pragma once

#include "base/strategies.h"
#include "base/text.h"
#include "base/workload.h"

typedef struct {
    const char *gpu;    // Its name; NULL if there is none.
    const char *arrays; // From shape_signature; NULL if unknown.
    size_t elements;
    const Workload *workload; // For the host's turns; NULL if it takes none.
} TuningTarget;

void tuning_line_write(StrategyId id, const Tuning *tuning, const TuningTarget *target, Text *out);
// A line that was made for another target is a usage error, which names the difference.
bool tuning_line_read(const char *line, const TuningTarget *target, StrategyId *id, Tuning *tuning,
                      Error *error);
