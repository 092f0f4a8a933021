// The tunings of `streams`: which are legal, what they need, and which are worth a trial.
#pragma once

#include "engine/choice.h"

size_t ring_slots(const Tuning *tuning);
size_t ring_kernel_streams(const Tuning *tuning);
size_t ring_slot_bytes(const Job *job, const Tuning *tuning);

bool streams_check(const Job *job, Error *error);
Tuning streams_fit(const Job *job, Tuning tuning);
Needs streams_needs(const Job *job, const Tuning *tuning);
void streams_propose(const Job *job, Shortlist *list);
