// The strategies of unified memory: one pointer for both processors, and the driver moves the
// pages.
#pragma once

#include "engine/strategy.h"

extern const Strategy managed_strategy;
extern const Strategy managed_on_demand_strategy;
extern const Strategy managed_streams_strategy;
extern const Strategy system_strategy;

// What the others take from managed.c:

bool allocate_managed(Buffer *buffer, size_t bytes, const Job *job, Error *error);
// Queues a move to the job's GPU, or to the host.
bool prefetch(const Job *job, const char *data, size_t bytes, bool to_gpu, cudaStream_t stream,
              Error *error);
// Queues what makes a part of an output ready for the kernel to write.
bool prefetch_output(const Instance *self, char *data, size_t bytes, cudaStream_t stream,
                     Error *error);
// It does nothing on a device that cannot prefetch.
bool prefetch_and_wait(Instance *self, const Arrays *data, Role roles, bool to_gpu, Error *error);
// Gives the hints that last, and brings new constants to the GPU.
bool managed_advise(Instance *self, const Arrays *data, Error *error);
bool managed_bind(Instance *self, const Execution *execution, Error *error);
bool managed_reset(Instance *self, const Arrays *host, int poison, Error *error);
