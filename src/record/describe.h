// Parts of a record in words.
#pragma once

#include "base/format.h"
#include "record/record.h"

// Each is "" when everything has its default.
Label describe_settings(const Settings *settings); // "4 chunks, block 128"
Label describe_variant(const Case *one);           // "work 100, 4 passes, 4 chunks"

Label describe_size(const Workload *workload);     // "256 MiB"
Label describe_workload(const Workload *workload); // "256 MiB, work 100"
Label describe_case(const Case *one);              // "256 MiB, work 100, 4 chunks"

// How a strategy ran, as the options that repeat it where it has any; "" if there is nothing to
// say.
Label describe_plan(const Result *result);

const char *device_name(const Record *record);
const char *pipeline_name(const Record *record);
