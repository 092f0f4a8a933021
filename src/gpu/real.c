// Linked only with the real runtime; the stand-in in tests/sim/ has its own definition.
#include "gpu/device.h"

const bool gpu_is_simulated = false;
