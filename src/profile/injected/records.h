// Turns CUPTI's records of the GPU's work into events.
#pragma once

#include "platform/cupti_abi.h"

// Returns CUPTI's code. `call` must last as long as the process.
int records_start(const CuptiFunctions *call);
// From the first managed allocation on, as only such programs need the driver's counters.
void records_count_migrations(void);
// Without `all`, it leaves those of work that has not ended.
void records_flush(bool all);
