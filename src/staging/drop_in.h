// One copy between device memory and host memory of any kind, by the fastest way and with no plan.
#pragma once

#include "platform/device.h"
#include "staging/host_copy.h"

// It follows the stream's earlier work, and returns when the host's side may be used. The stream is
// one of the GPU that has the memory, or a default one of the current GPU. `share` is how much of
// the host's threads it may take, up to 1.
bool transfer(void *device, const Strided *host, enum cudaMemcpyKind kind, cudaStream_t stream,
              double share, Error *error);
