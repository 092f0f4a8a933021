// Copies and fills: the checks when they are queued, and what they do when they are due.
#include "sim/state.h"

#include <string.h>

// For the made-up clock.
enum { LATENCY_NS = 2000, ELEMENTS_A_NS = 32, STEPS_A_NS = 64 };

static char *contents(const Block *block, const void *address) {
    return block->bytes + ((const char *)address - block->address);
}

static void execute_copy(const Op *op) {
    Plant plant = sim.config.plant;
    if (op->lane == KERNEL) {
        memcpy(contents(block_holding(op->to, op->size), op->to),
               contents(block_holding(op->from, op->size), op->from), op->size);
        return;
    }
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
        return LATENCY_NS + op->size / sim.config.link_rate;
    case OP_PREFETCH:
    case OP_DISCARD:
        managed_execute(op);
        return LATENCY_NS + (op->kind == OP_PREFETCH ? op->size / sim.config.link_rate : 0);
    case OP_SET:
        memset(contents(block_holding(op->to, op->size), op->to), op->value, op->size);
        return LATENCY_NS;
    case OP_KERNEL:
    case OP_CODE: {
        uint64_t start_ns = sim.migration_ns;
        uint64_t duration_ns = LATENCY_NS + op->range.count / ELEMENTS_A_NS +
                               op->range.count * op->range.work / STEPS_A_NS;
        if (op->kind == OP_CODE) {
            duration_ns = code_execute(op);
        } else {
            size_t before = sim.counters.mapped_read + sim.counters.mapped_written;
            op->kernel(&op->range);
            duration_ns += (sim.counters.mapped_read + sim.counters.mapped_written - before) /
                           sim.config.link_rate;
        }
        managed_after_kernel();
        return duration_ns + sim.migration_ns - start_ns;
    }
    default:
        return 0;
    }
}

static bool is_device_memory(const void *address, size_t bytes) {
    const Block *block = block_holding(address, bytes);
    return block && block->kind == ON_DEVICE && block->gpu == current_gpu;
}

static cudaError_t queue_copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                              cudaStream_t stream, bool asynchronous) {
    if (kind == cudaMemcpyDeviceToDevice && is_device_memory(to, bytes) &&
        is_device_memory(from, bytes)) {
        return queue_push(
            stream, (Op){.kind = OP_COPY, .lane = KERNEL, .to = to, .from = from, .size = bytes});
    }
    bool up = kind == cudaMemcpyHostToDevice;
    const void *host = up ? from : to;
    const Block *known = block_holding(host, 1);
    if ((!up && kind != cudaMemcpyDeviceToHost) || bytes == 0 ||
        !is_device_memory(up ? to : from, bytes) ||
        (known && (known->kind == ON_DEVICE || !block_holding(host, bytes)))) {
        return sim_violation(cudaErrorInvalidValue, "a copy has a wrong direction, range or GPU");
    }
    struct CUstream_st *queue = stream_find(stream);
    bool pinned = known && known->kind != MANAGED;
    sim.counters.pageable_async += asynchronous && !pinned;
    Op op = {
        .kind = OP_COPY, .lane = up ? UPLOAD : DOWNLOAD, .to = to, .from = from, .size = bytes};
    // A pageable upload returns once its data is staged, and may arrive much later.
    if (queue && !pinned) {
        queue_drain(queue);
        sim.host_ns += sim.config.pageable_rate ? bytes / sim.config.pageable_rate : 0;
        op.staged = up ? memcpy(sim_allocate(bytes), from, bytes) : NULL;
        op.from = up ? NULL : from;
    }
    cudaError_t result = queue_push(stream, op);
    if (!result && (pinned ? !asynchronous : !up)) {
        queue_drain(queue);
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
    if (!result && stream && stream->recording) {
        result = sim_violation(cudaErrorStreamCaptureUnsupported, "a batch cannot be recorded");
    }
    for (size_t i = count; !result && i-- > 0;) { // A batch promises no order within itself.
        bool up = is_device_memory(dsts[i], 1);
        const Block *host = block_holding(up ? srcs[i] : dsts[i], 1);
        if (host && host->kind == HOST_REGISTERED && sim.device->aliases_registered) {
            result = sim.sticky[current_gpu] = sim_violation(
                cudaErrorIllegalAddress, "a batch used the host's address of registered memory");
            break;
        }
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
