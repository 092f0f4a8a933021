// Measuring from a test, on whichever runtime it is linked with.
#pragma once

#include "base/format.h"
#include "measure/measure.h"
#include "support/guarded.h"
#include "support/odd_pipelines.h"
#include "workloads/workloads.h"

#include <criterion/criterion.h>

// For TestSuite's .init. Without a GPU it skips the test, or fails it if MEMSTRAT_REQUIRE_GPU=1.
void require_gpu(void);
// Whether a test may skip for what a GPU machine lacks: not with MEMSTRAT_REQUIRE_GPU=1.
bool may_skip(void);

// Two checked runs of each strategy, which covers both sets of inputs.
Request quick_request(const memstrat_pipeline *pipeline, size_t elements);
void choose(Request *request, const char *strategies);
void set_tuning(Request *request, Tuning plan);

// Fails the test unless measuring ran to its end. Free the record.
Record must_measure(const Request *request);
// From the first case; fails the test if it is not there.
const Result *result_named(const Record *record, const char *strategy);

// Asserts that every strategy which this device and build can run was right, and that they all
// gave the same output. Only with --device-memory may others be skipped.
void assert_all_agree(const Request *request, const char *context);

// The built-in pipelines and those of odd_pipelines.h. The solver makes fewer steps.
enum { EVERY_PIPELINE = 8 };
memstrat_pipeline pipeline_number(size_t index);
