#pragma once

#include "engine/strategy.h"

extern const Strategy explicit_strategy;
extern const Strategy explicit_pinned_strategy;
