// Turns the program's calls of the driver into events. Launches are left out, to keep them cheap.
#pragma once

#include "platform/cupti_abi.h"

// Returns CUPTI's code.
int calls_start(const CuptiFunctions *call);
