#include "measure/strategies.h"

#define STRATEGY(functions, ...) extern const Strategy functions##_strategy;
#include "record/strategies.def"
#undef STRATEGY

const Strategy *const strategy_table[STRATEGY_COUNT] = {
#define STRATEGY(functions, ...) &functions##_strategy,
#include "record/strategies.def"
#undef STRATEGY
};
