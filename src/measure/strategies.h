// The functions of each strategy, in the order of strategy_catalogue.
#pragma once

#include "pipeline/strategy.h"
#include "record/catalogue.h"

extern const Strategy *const strategy_table[STRATEGY_COUNT];
