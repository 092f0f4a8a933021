#pragma once

#include "engine/strategy.h"

extern const Strategy zero_copy_strategy;
