#include "plan/catalogue.h"

#include "baselines/baselines.h"
#include "explicit/explicit.h"
#include "managed/managed.h"
#include "streams/streams.h"

const Strategy *const strategy_table[] = {
    [STRATEGY_EXPLICIT] = &explicit_strategy,
    [STRATEGY_EXPLICIT_PINNED] = &explicit_pinned_strategy,
    [STRATEGY_MANAGED] = &managed_strategy,
    [STRATEGY_MANAGED_ON_DEMAND] = &managed_on_demand_strategy,
    [STRATEGY_STREAMS] = &streams_strategy,
    [STRATEGY_STREAMS_STAGED] = &streams_staged_strategy,
    [STRATEGY_ZERO_COPY] = &zero_copy_strategy,
    [STRATEGY_CPU] = &cpu_strategy,
    [STRATEGY_STREAMS_REGISTERED] = &streams_registered_strategy,
    [STRATEGY_MANAGED_STREAMS] = &managed_streams_strategy,
    [STRATEGY_SYSTEM] = &system_strategy,
    [STRATEGY_HYBRID] = &hybrid_strategy,
};
