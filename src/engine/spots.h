// Where to cut the caller's arrays, so that a few cuts show the most.
#pragma once

#include "engine/job.h"

enum { MOST_SPOTS = 64 };

// Elements at which a range may start, in rising order.
typedef struct {
    size_t at[MOST_SPOTS];
    size_t count;
} Spots;

// Up to `most`, and at least one. Some hold the first value of each sign and order of magnitude,
// however rare it is, and the others are spread over the arrays.
Spots spots_in(const Job *job, const Arrays *given, size_t most);

// Whether each input has the same value in a few scattered places, as in a call to warm up.
bool inputs_look_blank(const Arrays *given);
