// What a device can do with managed memory, and the hints that the strategies give its driver.
#pragma once

#include "engine/strategy.h"
#include "platform/shares.h"

// A build without unified memory holds none of its calls.
#define MANAGED_OK(error, call)                                                                    \
    (MEMSTRAT_MANAGED ? CUDA_OK_AS(error, call, #call) : managed_is_built(error))

bool managed_is_built(Error *error);
bool managed_check(const Job *job, Error *error);
// Also that the device can prefetch.
bool managed_check_prefetch(const Job *job, Error *error);
Needs managed_needs(const Job *job, const Tuning *tuning);

#if CUDART_VERSION >= 13000
static inline struct cudaMemLocation location(const Job *job, bool gpu) {
    return gpu ? (struct cudaMemLocation){cudaMemLocationTypeDevice, (int)job->gpu->facts.index}
               : (struct cudaMemLocation){cudaMemLocationTypeHost};
}
#else
static inline int location(const Job *job, bool gpu) {
    return gpu ? (int)job->gpu->facts.index : cudaCpuDeviceId;
}
#endif

// The state of every strategy here starts with this.
typedef struct {
    bool outputs_stay_home; // They are mapped on the GPU, which writes them across PCIe.
    Arrays advised;
} Hints;

// Chooses how outputs are spared their upload, and names the hints for the record.
void hints_choose(Instance *self, bool prefetches);
// Gives the hints that last, where the arrays are not those that had them last time.
bool hints_give(Instance *self, const Arrays *host, bool *has_new_constant, Error *error);
// `*spared` becomes the bytes of a part of an output that need no prefetch.
bool hints_spare_output(const Instance *self, char *data, size_t bytes, cudaStream_t stream,
                        Share *spared, Error *error);
