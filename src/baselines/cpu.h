#pragma once

#include "engine/strategy.h"

extern const Strategy cpu_strategy;
