// The scheduler. Work waits in its stream until someone needs it, or until chance runs it early;
// among the streams that may go, the one with the highest random priority does. So one stream tends
// to race far ahead of another, which is what exposes a missing wait.
#include "sim/state.h"

#include <stdlib.h>

static uint64_t next_random(void) {
    sim.random += 0x9E3779B97F4A7C15U;
    return mix64(sim.random);
}

struct CUstream_st *stream_find(cudaStream_t stream) {
    struct CUstream_st *known = &sim.defaults[stream ? 0 : current_gpu];
    while (stream && known && known != stream) {
        known = known->next;
    }
    return known;
}

void mark_release(Mark *mark) {
    if (mark && --mark->references == 0) {
        free(mark);
    }
}

static void advance_clock(struct CUstream_st *stream, const Op *op, uint64_t duration_ns) {
    uint64_t start_ns = max_size(stream->ready_ns, op->issued_ns);
    if (op->kind == OP_RECORD) {
        *op->mark = (Mark){op->mark->references, true, .at_ns = start_ns};
    } else if (op->kind == OP_WAIT) {
        start_ns = max_size(start_ns, op->mark->at_ns);
    } else {
        Lane engine = op->lane == DOWNLOAD && sim.device->copy_engines < 2 ? UPLOAD : op->lane;
        start_ns = max_size(start_ns, sim.engine_ns[engine]);
        sim.engine_ns[engine] = start_ns + duration_ns;
    }
    stream->ready_ns = start_ns + duration_ns;
    Activity activity = {op->lane, start_ns, stream->ready_ns, op->kind == OP_COPY ? op->size : 0,
                         stream->id};
    if (sim.log && op->kind == OP_CODE) {
        activity_add_kernel(sim.log, op->name, activity);
    } else if (sim.log && (op->kind == OP_KERNEL || (op->kind == OP_COPY && op->lane != KERNEL))) {
        activity_add(sim.log, activity);
    }
}

// Under a trace the order is that of issue, so that the made-up timeline looks like a GPU's.
static bool goes_before(const struct CUstream_st *a, const struct CUstream_st *b) {
    return sim.log ? a->head->issued_ns < b->head->issued_ns : a->priority > b->priority;
}

static bool step(void) {
    struct CUstream_st *chosen = NULL;
    bool reshuffle = next_random() % 32 == 0;
    for (struct CUstream_st *stream = sim.defaults; stream; stream = stream->next) {
        if (reshuffle || stream->priority == 0) {
            stream->priority = next_random();
        }
        const Op *op = stream->head;
        if (op && (op->kind != OP_WAIT || op->mark->done) &&
            (!chosen || goes_before(stream, chosen))) {
            chosen = stream;
        }
    }
    if (!chosen) {
        return false;
    }
    Op *op = chosen->head;
    chosen->head = op->next;
    sim.counters.queued--;
    sim.running_on = chosen->gpu;
    sim.migration_ns = max_size(max_size(chosen->ready_ns, op->issued_ns), sim.engine_ns[op->lane]);
    advance_clock(chosen, op, sim.sticky[chosen->gpu] ? 0 : op_execute(op));
    mark_release(op->mark);
    free(op->staged);
    free(op);
    return true;
}

cudaError_t queue_push(cudaStream_t stream, Op op) {
    struct CUstream_st *queue = stream_find(stream);
    if (!queue || queue->gpu != current_gpu) {
        free(op.staged);
        return sim_violation(cudaErrorInvalidResourceHandle, "work was queued on %s",
                             queue ? "another GPU's stream" : "a dead stream");
    }
    Op *copy = sim_allocate(sizeof *copy);
    *copy = op;
    copy->next = NULL;
    if (queue->recording) {
        cudaGraph_t graph = queue->recording;
        *(graph->head ? &graph->tail->next : &graph->head) = copy;
        graph->tail = copy;
        queue->unjoined = true;
        return graph->spoilt ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
    }
    copy->issued_ns = sim.host_ns;
    if (op.mark) {
        op.mark->references++;
    }
    *(queue->head ? &queue->tail->next : &queue->head) = copy;
    queue->tail = copy;
    sim.counters.queued++;
    if (sim.config.launch_blocking) {
        queue_drain(queue);
    }
    // Even seeds are as lazy as is legal; odd ones let the GPU get ahead now and then.
    for (uint64_t burst = sim.config.seed % 2 && next_random() % 8 == 0 ? next_random() % 16 : 0;
         burst > 0 && step(); burst--) {
    }
    return cudaSuccess;
}

void queue_drain(struct CUstream_st *stream) {
    while (stream->head && step()) {
    }
    sim.host_ns = max_size(sim.host_ns, stream->ready_ns);
    if (sim.counters.queued == 0) {
        sim.kernels_unsynchronised = 0;
    }
}

void queue_await(const Mark *mark) {
    while (!mark->done && step()) {
    }
    sim.host_ns = max_size(sim.host_ns, mark->at_ns);
    if (sim.counters.queued == 0) {
        sim.kernels_unsynchronised = 0;
    }
}

// It is never done when first asked, unless by chance, and always when asked again.
bool queue_poll(Mark *mark) {
    if (mark->polled || mark->done) {
        queue_await(mark);
    }
    mark->polled = true;
    return mark->done;
}

static bool is_in(const Block *block, const void *address) {
    return (uintptr_t)address - (uintptr_t)block->address < block->size ||
           (block->gpu_address && (uintptr_t)address - (uintptr_t)block->gpu_address < block->size);
}

bool queue_uses(const Block *block) {
    bool used = false;
    for (const struct CUstream_st *stream = sim.defaults; stream; stream = stream->next) {
        for (const Op *op = stream->head; op; op = op->next) {
            used |= is_in(block, op->to) || is_in(block, op->from);
            for (size_t i = 0; op->kind == OP_CODE && i < op->size / sizeof(void *); i++) {
                used |= is_in(block, ((void **)op->staged)[i]);
            }
            for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS; i++) {
                used |= is_in(block, op->range.inputs[i]) || is_in(block, op->range.outputs[i]);
            }
        }
    }
    return used;
}
