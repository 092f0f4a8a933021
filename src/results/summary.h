// Fills in what a record derives from its measurements: estimates, bandwidths and floors.
#pragma once

#include "results/record.h"

// Call it on every record that was measured or read. False if memory ran out.
bool record_summarise(Record *record);
