// The layout of DLPack's unversioned tensor, by which Python's array libraries share memory.
#pragma once

#include <stdint.h>

#define DLPACK_CAPSULE "dltensor"

enum { DLPACK_CUDA = 2, DLPACK_CUDA_MANAGED = 13 };

typedef struct {
    void *data;
    int32_t device_type;
    int32_t device;
    int32_t axes;
    uint8_t type_code;
    uint8_t type_bits;
    uint16_t type_lanes;
    int64_t *shape;
    int64_t *strides; // In items; NULL for row-major order.
    uint64_t byte_offset;
} DLTensor;

typedef struct DLManagedTensor {
    DLTensor tensor;
    void *manager;
    void (*deleter)(struct DLManagedTensor *self);
} DLManagedTensor;
