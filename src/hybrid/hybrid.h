#pragma once

#include "engine/strategy.h"

extern const Strategy hybrid_strategy;
