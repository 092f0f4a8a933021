// Finds NVRTC, which may be a copy that the program has loaded. Only the child compiles with it.
#pragma once

#include "base/error.h"

// NULL if there is none.
const char *nvrtc_path(Error *error);

// False if there is a driver, and it is too old for what NVRTC makes.
bool nvrtc_suits_the_driver(Error *error);
