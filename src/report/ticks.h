// Round numbers along an axis that starts at 0.
#pragma once

#include "base/format.h"

#define MIN_AXIS_S 1e-9

typedef struct {
    double step;
    size_t count; // From 0 on, none beyond the axis.
    double scale; // From a value to its unit.
    const char *unit;
} Ticks;

Ticks time_ticks(double length_s, size_t most);
Label tick_label(const Ticks *ticks, size_t index, bool with_unit);
