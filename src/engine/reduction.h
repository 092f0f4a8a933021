// Partial results of reductions, in host memory.
#pragma once

#include "engine/job.h"

// Sets the reductions among the arrays to their identities.
void reductions_start(const Arrays *arrays);
void reductions_combine(const Job *job, const Arrays *into, const Arrays *partial);
