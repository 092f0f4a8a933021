// Lists the GPUs of one host, and measures several: each alone, and then all at the same moment.
#pragma once

#include "measure/measure.h"

// Each of the devices in turn, and then, if asked, all at once. One record and one error for each.
void measure_devices(const Request *request, const List *devices, bool together, Record *records,
                     Error *errors);

bool count_devices(size_t *count, Error *error);
// Every GPU of this machine, allocated from `memory`.
bool list_devices(Arena *memory, Device **devices, size_t *count, bool *simulated, Error *error);
