// Where the chunks of a job begin.
#pragma once

#include "engine/job.h"

// The most chunks that the job can be cut into.
size_t most_chunks(const Job *job);
// For the chunk after the last, the number of elements.
size_t chunk_start(const Job *job, const Tuning *tuning, size_t chunk);
// No chunk has more elements than this.
size_t largest_chunk(const Job *job, const Tuning *tuning);
