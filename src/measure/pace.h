// Guesses how long the rest of a sweep will take, and orders it so that the guess is good early.
#pragma once

#include "measure/request.h"

typedef struct {
    const List *sizes;
    size_t cases_a_size;
    size_t done[MAX_LIST];  // Measured or taken over,
    size_t timed[MAX_LIST]; // and of those, measured.
    double spent_s[MAX_LIST];
    double bytes_an_element;
} Pace;

Pace pace_of(const Request *request);
// The index in the grid of the case to measure at this turn.
size_t pace_case(const Pace *pace, size_t turn);
// NaN for a case that was not measured now.
void pace_add(Pace *pace, size_t case_index, double seconds);
double pace_seconds_left(const Pace *pace);
