// The code of every strategy, by its id.
#pragma once

#include "engine/strategy.h"

extern const Strategy *const strategy_table[STRATEGY_COUNT];
