// The cases that a request asks for.
#pragma once

#include "measure/measure.h"

bool request_check(const Request *request, Error *error);
bool request_needs_gpu(const Request *request);
size_t request_case_count(const Request *request);
// A hash of all that decides what is measured, and how.
uint64_t request_fingerprint(const Request *request);
// A case with its workload and settings, and nothing measured. The request must list its sizes.
Case request_case(const Request *request, size_t index);
