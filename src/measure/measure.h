// Measures a grid of cases into a record.
#pragma once

#include "measure/request.h"
#include "memstrat/memstrat.h"

// A strategy that fails is part of the record, not an error. False means that measuring could not
// start or go on; the record then holds the finished cases. Free it either way.
bool measure(const Request *request, Record *record, Error *error);

// The exit status that a measurement earns. For any but MEMSTRAT_EXIT_OK, `error` gets the cause.
memstrat_exit measure_outcome(const Record *record, Error *error);
