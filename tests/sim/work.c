// Copies, fills and kernels: the checks when they are queued, and what they do when they are due.
#include "sim/state.h"

#include <string.h>

// For the made-up clock.
enum { LATENCY_NS = 2000, LINK_BYTES_A_NS = 16, ELEMENTS_A_NS = 32, STEPS_A_NS = 64 };

static char *contents(const Block *block, const void *address) {
    return block->bytes + ((const char *)address - block->address);
}

void *sim_reach(const void *pointer, size_t bytes, bool writing) {
    Block *block = block_holding(pointer, bytes);
    bool on_host = block && (block->kind == HOST_ALLOCATED || block->kind == HOST_REGISTERED);
    if (!block || (on_host && !block->mapped)) {
        sim.sticky =
            sim_violation(cudaErrorIllegalAddress, "a kernel touched memory out of its reach");
        return NULL;
    }
    if (block->kind == MANAGED) {
        managed_move(block, pointer, bytes, PAGE_ON_DEVICE, true);
    }
    sim.counters.mapped_read += on_host && !writing ? bytes : 0;
    return contents(block, pointer);
}

static void execute_copy(const Op *op) {
    Plant plant = sim.config.plant;
    if (op->lane == DOWNLOAD) {
        if (plant != PLANT_MISSING_DOWNLOAD) {
            memcpy(op->to, contents(block_holding(op->from, op->size), op->from), op->size);
        }
        sim.counters.downloaded += op->size;
        return;
    }
    Block *block = block_holding(op->to, op->size);
    size_t skew = plant == PLANT_WRONG_OFFSET;
    if (plant != PLANT_STALE_INPUTS || !block->uploaded_to) {
        memcpy(contents(block, op->to), (op->staged ? op->staged : op->from) + skew,
               op->size - skew);
    }
    block->uploaded_to = true;
    sim.counters.uploaded += op->size;
}

uint64_t op_execute(const Op *op) {
    switch (op->kind) {
    case OP_COPY:
        execute_copy(op);
        return LATENCY_NS + op->size / LINK_BYTES_A_NS;
    case OP_PREFETCH:
        managed_move(block_holding(op->to, op->size), op->to, op->size,
                     op->lane == UPLOAD ? PAGE_ON_DEVICE : PAGE_ON_HOST, false);
        return LATENCY_NS + op->size / LINK_BYTES_A_NS;
    case OP_SET:
        memset(contents(block_holding(op->to, op->size), op->to), op->value, op->size);
        return LATENCY_NS;
    case OP_KERNEL:
        op->kernel(&op->range);
        return LATENCY_NS + op->range.count / ELEMENTS_A_NS +
               op->range.count * op->range.work / STEPS_A_NS;
    default:
        return 0;
    }
}

static bool is_device_memory(const void *address, size_t bytes) {
    const Block *block = block_holding(address, bytes);
    return block && block->kind == ON_DEVICE;
}

static cudaError_t queue_copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                              cudaStream_t stream, bool asynchronous) {
    bool up = kind == cudaMemcpyHostToDevice;
    const void *host = up ? from : to;
    const Block *pinned = block_holding(host, 1);
    if ((!up && kind != cudaMemcpyDeviceToHost) || bytes == 0 ||
        !is_device_memory(up ? to : from, bytes) ||
        (pinned &&
         (pinned->kind == ON_DEVICE || pinned->kind == MANAGED || !block_holding(host, bytes)))) {
        return sim_violation(cudaErrorInvalidValue, "a copy has a wrong direction or range");
    }
    if (asynchronous && !pinned) {
        return sim_violation(cudaErrorInvalidValue, "a copy of pageable memory cannot overlap");
    }
    Op op = {
        .kind = OP_COPY, .lane = up ? UPLOAD : DOWNLOAD, .to = to, .from = from, .size = bytes};
    // A pageable upload returns once its data is staged, and may arrive much later.
    bool staged = up && !pinned;
    if (staged) {
        queue_drain(&sim.legacy);
        op.staged = memcpy(sim_allocate(bytes), from, bytes);
        op.from = NULL;
    }
    cudaError_t result = queue_push(stream, op);
    if (!asynchronous && !staged) {
        queue_drain(&sim.legacy);
    }
    return result;
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind) {
    cudaError_t result = sim_enter(__func__);
    return sim_leave(result ? result : queue_copy(dst, src, count, kind, NULL, false));
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    cudaError_t result = sim_enter(__func__);
    return sim_leave(result ? result : queue_copy(dst, src, count, kind, stream, true));
}

#if CUDART_VERSION >= 12080
#if CUDART_VERSION >= 13000
cudaError_t cudaMemcpyBatchAsync(void *const *dsts, const void *const *srcs, const size_t *sizes,
                                 size_t count, struct cudaMemcpyAttributes *attrs,
                                 size_t *attrsIdxs, // NOLINT(readability-non-const-parameter)
                                 size_t numAttrs, cudaStream_t stream) {
#else
cudaError_t cudaMemcpyBatchAsync(void **dsts, void **srcs, size_t *sizes, size_t count,
                                 struct cudaMemcpyAttributes *attrs, size_t *attrsIdxs,
                                 size_t numAttrs, size_t *failIdx, cudaStream_t stream) {
    *failIdx = SIZE_MAX;
#endif
    cudaError_t result = sim_enter(__func__);
    if (!result && (!stream || numAttrs != 1 || attrsIdxs[0] != 0 ||
                    attrs->srcAccessOrder != cudaMemcpySrcAccessOrderStream)) {
        result = sim_violation(cudaErrorInvalidValue, "a batch needs a stream and stream order");
    }
    for (size_t i = count; !result && i-- > 0;) { // A batch promises no order within itself.
        bool up = is_device_memory(dsts[i], 1);
        result = queue_copy(dsts[i], srcs[i], sizes[i],
                            up ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost, stream, true);
    }
    return sim_leave(result);
}
#endif

cudaError_t cudaMemset(void *devPtr, int value, size_t count) {
    cudaError_t result = sim_enter(__func__);
    if (!result && !is_device_memory(devPtr, count)) {
        result = sim_violation(cudaErrorInvalidValue, "%s outside device memory", __func__);
    }
    Op op = {.kind = OP_SET, .lane = KERNEL, .to = devPtr, .size = count, .value = value};
    return sim_leave(result ? result : queue_push(NULL, op));
}

int sim_launch(SimKernel kernel, const memstrat_range *range, struct CUstream_st *stream) {
    cudaError_t result = sim_enter("kernel launch");
    result = result ? result : sim.device->launch_error;
    if (!result && range->count == 0) {
        result = sim_violation(cudaErrorInvalidValue, "a kernel was launched on no elements");
    }
    if (!result) {
        managed_before_launch();
        sim.kernels_unsynchronised++;
        result = queue_push(
            stream, (Op){.kind = OP_KERNEL, .lane = KERNEL, .kernel = kernel, .range = *range});
    }
    sim_leave(result);
    return (int)cudaGetLastError(); // As a real launcher does, stale errors and all.
}
