// The tunings of `streams`: which are legal, what they need, and which are worth a trial.
#pragma once

#include "engine/choice.h"

size_t slot_count(const Tuning *tuning);
size_t slot_bytes(const Job *job, const Tuning *tuning);
size_t kernel_streams(const Tuning *tuning);
// For the chunk after the last, the number of elements.
size_t chunk_start(const Job *job, const Tuning *tuning, size_t chunk);
// No chunk has more elements than this.
size_t largest_chunk(const Job *job, const Tuning *tuning);

bool streams_check(const Job *job, Error *error);
Tuning streams_fit(const Job *job, Tuning tuning);
Needs streams_needs(const Job *job, const Tuning *tuning);
void streams_propose(const Job *job, Shortlist *list);
