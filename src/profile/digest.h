// Turns the traces of a watched program into its profile.
#pragma once

#include "base/error.h"
#include "results/record.h"

// Reads every trace in the folder. Fills the record's profile (all but the command, the exit
// status, the routes and the fixes), its timeline, `partial` and `simulated`. `device_uuid` gets
// that of the GPU that moved the most bytes, or zeros. No trace at all is not an error: `processes`
// is then 0.
bool digest_traces(const char *folder, uint64_t start_ns, uint64_t end_ns, Record *record,
                   unsigned char device_uuid[16], Error *error);
