// Measures a grid of cases into a record, on one GPU or several.
#pragma once

#include "measure/request.h"
#include "memstrat/memstrat.h"

// A strategy that fails is part of the record, not an error. False means that measuring could not
// start or go on; the record then holds the finished cases. Free it either way.
bool measure(const Request *request, Record *record, Error *error);

// The exit status that a measurement earns. For any but MEMSTRAT_EXIT_OK, `error` gets the cause.
memstrat_exit measure_outcome(const Record *record, Error *error);

// Each of the devices in turn, and then, if asked, all at once. One record and one error for each.
void measure_devices(const Request *request, const List *devices, bool together, Record *records,
                     Error *errors);
// Every GPU of this machine, allocated from `memory`.
bool list_devices(Arena *memory, Device **devices, size_t *count, bool *simulated, Error *error);
