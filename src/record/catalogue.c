#include "record/catalogue.h"

#include <limits.h>
#include <string.h>

const StrategyInfo strategy_catalogue[STRATEGY_COUNT] = {
#define STRATEGY(functions, ...) {__VA_ARGS__},
#include "record/strategies.def"
#undef STRATEGY
};

const StrategyInfo *strategy_info(const char *name) {
    static const StrategyInfo unknown = {"unknown", INT_MAX, 0, "#8F6F4F", NULL};
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        if (strcmp(name, strategy_catalogue[i].name) == 0) {
            return &strategy_catalogue[i];
        }
    }
    return &unknown;
}
