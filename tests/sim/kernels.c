// Kernels: C functions of the tests, and real kernel code that was built with kernel_shim.h.
#include "sim/state.h"

#include "platform/copy_kernel.h"

#include <string.h>

// For the made-up clock.
enum { LATENCY_NS = 2000, THREADS_A_NS = 8, MULTIPLY_ADDS_A_NS = 32 };

static void *refuse(const char *what) {
    sim.sticky[sim.running_on] =
        sim_violation(cudaErrorIllegalAddress, "a kernel touched %s", what);
    return NULL;
}

static void *contents(const void *pointer, size_t bytes) {
    const Block *block = block_reached(pointer, bytes);
    if (!block) {
        bool plain = !block_reached(pointer, 1) && !block_holding(pointer, 1);
        return plain && sim.device->pageable ? (void *)pointer : refuse("memory out of its reach");
    }
    if (block->kind == ON_DEVICE && block->gpu != sim.running_on) {
        return refuse("another GPU's memory");
    }
    return block->bytes + ((const char *)pointer - block->gpu_address);
}

void *sim_reach(const void *pointer, size_t bytes, bool writing) {
    const Block *block = block_reached(pointer, bytes);
    if (!block || block->kind == HOST_ALLOCATED || block->kind == HOST_REGISTERED) {
        *(writing ? &sim.counters.mapped_written : &sim.counters.mapped_read) += bytes;
    }
    if (!block) {
        pageable_move_to_device(pointer, bytes);
    }
    return contents(pointer, bytes);
}

// Checks each whole range, which an address alone does not allow, and counts the bytes.
static size_t reach_segments(CopySegment *segments, size_t words, bool up) {
    size_t bytes = 0;
    for (size_t done = 0; done < words; done = segments++->end_word) {
        const Block *device = block_reached(up ? segments->to : segments->from, segments->bytes);
        if (!device || device->kind != ON_DEVICE) {
            refuse("host memory on both sides of a copy");
        }
        segments->to = contents(segments->to, segments->bytes);
        segments->from = contents(segments->from, segments->bytes);
        bytes += segments->bytes;
    }
    *(up ? &sim.counters.uploaded : &sim.counters.downloaded) += bytes;
    return bytes;
}

uint64_t code_execute(const Op *op) {
    uint64_t duration_ns = op->threads / THREADS_A_NS;
    if (strncmp(op->name, "memstrat_copy_", strlen("memstrat_copy_")) == 0) {
        CopyTask *task = (CopyTask *)op->staged;
        task->down_words = sim.config.plant == PLANT_MISSING_DOWNLOAD ? 0 : task->down_words;
        size_t up = reach_segments(task->up, task->up_words, true);
        duration_ns = max_size(up, reach_segments(task->down, task->down_words, false)) /
                      sim.config.link_rate;
    } else {
        for (void **word = (void **)op->staged;
             word < (void **)op->staged + op->size / sizeof *word; word++) {
            *word = block_reached(*word, 1) || block_holding(*word, 1) ? contents(*word, 1) : *word;
        }
    }
    if (!sim.sticky[sim.running_on]) {
        duration_ns += op->code(op->staged) / MULTIPLY_ADDS_A_NS;
    }
    return LATENCY_NS + duration_ns;
}

static void launch(Op op, const void *arguments, cudaStream_t stream) {
    cudaError_t result = sim_enter("kernel launch");
    result = result ? result : sim.device->launch_error;
    if (!result && op.threads == 0) {
        result = sim_violation(cudaErrorInvalidValue,
                               "a kernel was launched with no threads, or too many in a block");
    }
    if (!result && sim_is_odd(sim.visible[current_gpu], "faulty")) {
        result = sim.sticky[current_gpu] = cudaErrorLaunchFailure;
    }
    if (!result) {
        managed_before_launch();
        sim.kernels_unsynchronised++;
        op.staged = arguments ? memcpy(sim_allocate(op.size), arguments, op.size) : NULL;
        result = queue_push(stream, op);
    }
    sim_leave(result);
}

int sim_launch(SimKernel kernel, const memstrat_range *range, struct CUstream_st *stream) {
    launch((Op){.kind = OP_KERNEL,
                .lane = KERNEL,
                .kernel = kernel,
                .range = *range,
                .threads = range->count},
           NULL, stream);
    return (int)cudaGetLastError(); // As a real launcher does, stale errors and all.
}

void sim_launch_code(const char *name, SimCode code, const void *arguments, size_t bytes,
                     size_t threads, struct CUstream_st *stream) {
    Op op = {.kind = OP_CODE,
             .lane = KERNEL,
             .code = code,
             .name = name,
             .size = bytes,
             .threads = threads};
    if (strcmp(name, COPY_KERNEL_UP) == 0 || strcmp(name, COPY_KERNEL_DOWN) == 0) {
        op.lane = strcmp(name, COPY_KERNEL_UP) == 0 ? UPLOAD : DOWNLOAD;
    }
    launch(op, arguments, stream);
}
