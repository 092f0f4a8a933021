// Sums up the right output, so that gates and fleets can compare it within its tolerance.
#pragma once

#include "measure/reference.h"
#include "results/record.h"

// There is none if the checksums of the results say it all.
OutputSummary summarise_output(const Reference *reference, Arena *memory);
