// The thread that moves CUPTI's records into the trace: often, and once more as the process ends.
#pragma once

#include "base/error.h"

bool flusher_start(Error *why);
