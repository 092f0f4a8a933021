// Where no record of a migration came, its counts are unknown and not 0.
#pragma once

#include "results/record.h"

#include <math.h>

#define UNKNOWN_COUNT "unknown"

static inline bool migrations_are_unknown(const Record *record, const Site *site) {
    return site->kind == SITE_MANAGED && isnan(record->timeline.migration.to_gpu_bytes) &&
           !site->to_gpu_bytes && !site->to_host_bytes && !site->faults;
}
