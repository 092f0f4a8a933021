// Measures the routes that would fix a profiled program, once it has ended.
#pragma once

#include "results/record.h"

// Times what the sites need on the GPU with that UUID, or else on the first. It fills the record's
// device, host, version, date and routes, gives each site its fix, and sorts the sites. With no
// GPU it sets routes.error, and the savings are NaN.
void profile_add_fixes(Record *record, const unsigned char device_uuid[16]);
