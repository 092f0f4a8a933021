// The strategies of unified memory: one pointer for both processors, and the driver moves the
// pages.
#pragma once

#include "engine/strategy.h"

extern const Strategy managed_strategy;
extern const Strategy managed_on_demand_strategy;
extern const Strategy managed_streams_strategy;
extern const Strategy system_strategy;
