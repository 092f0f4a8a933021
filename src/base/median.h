#pragma once

#include "base/common.h"

// Sorts `values`. NaN if there are none.
double median_of(double *values, size_t count);
