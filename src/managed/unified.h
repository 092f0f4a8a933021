// The CUDA calls of unified memory, the same for CUDA 12 and 13, and what its strategies share.
#pragma once

#include "engine/strategy.h"

// cudaMallocManaged.
bool allocate_managed(Buffer *buffer, size_t bytes, const Job *job, Error *error);

bool unified_check_built(Error *error);
bool unified_check(const Job *job, Error *error);
// Also that the device can prefetch.
bool unified_check_prefetch(const Job *job, Error *error);
Needs unified_needs(const Job *job, const Tuning *tuning);

// Queues a move to the job's GPU, or to the host.
bool prefetch(const Job *job, const char *data, size_t bytes, bool to_gpu, cudaStream_t stream,
              Error *error);
bool prefetch_arrays(const Job *job, const Arrays *arrays, Role roles, bool to_gpu,
                     cudaStream_t stream, Error *error);

// Chooses how outputs are spared their upload, and names the hints for the record.
void unified_choose_hints(Instance *self, bool prefetches);
// Gives the hints that last, where the arrays are not those that had them last time.
bool unified_advise(Instance *self, const Arrays *host, Error *error);
// Queues what makes a part of an output ready for the kernel to write.
bool make_room_for_output(const Instance *self, char *data, size_t bytes, cudaStream_t stream,
                          Error *error);

// The state of every strategy here starts with this.
typedef struct {
    bool outputs_stay_home; // They are mapped on the GPU, which writes them across the link.
    Arrays advised;
} Unified;

bool unified_bind(Instance *self, const Execution *execution, Error *error);
bool unified_reset(Instance *self, const Arrays *host, int poison, Error *error);
