// Streams and events.
#include "sim/state.h"

#include <stdlib.h>

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags) {
    cudaError_t result = sim_enter(__func__);
    if (!result && flags != cudaStreamNonBlocking) {
        result =
            sim_violation(cudaErrorInvalidValue, "the default stream serialises a blocking one");
    }
    if (!result) {
        struct CUstream_st *last = sim.defaults;
        while (last->next) {
            last = last->next;
        }
        *pStream = last->next = sim_allocate(sizeof *last);
        last->next->id = ++sim.streams_made;
        last->next->gpu = current_gpu;
        sim_count_object();
    }
    return sim_leave(result);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    cudaError_t result = sim_enter(__func__);
    struct CUstream_st *before = sim.defaults;
    while (before->next && before->next != stream) {
        before = before->next;
    }
    if (!stream || !before->next) {
        return sim_leave(
            sim_violation(cudaErrorInvalidResourceHandle, "a dead stream was destroyed"));
    }
    if (stream->head && sim.config.plant != PLANT_DROPPED_SYNC) {
        result = sim_violation(cudaErrorInvalidValue, "destroying a stream does not wait for it");
    }
    queue_drain(stream);
    before->next = stream->next;
    free(stream);
    sim.counters.live_objects--;
    return sim_leave(result);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    cudaError_t result = sim_enter_unsafe(__func__);
    struct CUstream_st *queue = stream_find(stream);
    if (!queue) {
        result = sim_violation(cudaErrorInvalidResourceHandle, "a dead stream was waited for");
    } else if (queue->recording) {
        queue->recording->spoilt = true;
        result = cudaErrorStreamCaptureUnsupported;
    } else if (!stream || sim.config.plant != PLANT_DROPPED_SYNC) {
        queue_drain(queue);
    }
    return sim_leave(result);
}

static bool wait_is_dropped(cudaStream_t stream) {
    const struct CUstream_st *planted = sim.defaults[MAX_GPUS - 1].next;
    for (size_t i = 0; planted && i < sim.config.planted_stream; i++) {
        planted = planted->next;
    }
    return sim.config.plant == PLANT_DROPPED_WAIT && planted == stream;
}

// It binds to the event's latest recording; an event that was never recorded counts as complete.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags) {
    cudaError_t result = sim_enter(__func__);
    if (!result && (!event || flags != 0)) {
        result = sim_violation(cudaErrorInvalidValue, "%s with a bad event or flags", __func__);
    } else if (!result && event->captured) {
        cudaStream_t source = stream_find(event->captured);
        if (!source || !source->recording) {
            result = sim_violation(cudaErrorCapturedEvent,
                                   "an event from a finished recording was waited for");
        } else {
            stream->recording = source->recording;
            source->unjoined = false;
        }
    } else if (!result && event->mark && stream && stream->recording) {
        result =
            sim_violation(cudaErrorStreamCaptureIsolation, "a recording waits for work outside it");
    } else if (!result && event->mark && !wait_is_dropped(stream)) {
        result = queue_push(stream, (Op){.kind = OP_WAIT, .mark = event->mark});
    }
    return sim_leave(result);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags) {
    cudaError_t result = sim_enter(__func__);
    if (!result) {
        *event = sim_allocate(sizeof **event);
        (*event)->timed = !(flags & cudaEventDisableTiming);
        (*event)->gpu = current_gpu;
        sim_count_object();
    }
    return sim_leave(result);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    cudaError_t result = sim_enter(__func__);
    mark_release(event->mark);
    free(event);
    sim.counters.live_objects--;
    return sim_leave(result);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    cudaError_t result = sim_enter(__func__);
    if (!result && event->gpu != current_gpu) {
        result =
            sim_violation(cudaErrorInvalidResourceHandle, "an event was recorded on another GPU");
    } else if (!result && stream && stream->recording) {
        event->captured = stream;
    } else if (!result) {
        event->captured = NULL;
        mark_release(event->mark);
        event->mark = sim_allocate(sizeof(Mark));
        event->mark->references = 1;
        result = queue_push(stream, (Op){.kind = OP_RECORD, .mark = event->mark});
    }
    return sim_leave(result);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    cudaError_t result = sim_enter_unsafe(__func__);
    if (event->mark) {
        queue_await(event->mark);
    }
    return sim_leave(result);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    cudaError_t result = sim_enter_unsafe(__func__);
    bool done = !event->mark || sim.config.plant == PLANT_DROPPED_SYNC || queue_poll(event->mark);
    result = sim_leave(result);
    return result || done ? result : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    cudaError_t result = sim_enter("cudaEventElapsedTime");
    if (result) {
        return sim_leave(result);
    }
    if (!start->timed || !end->timed || !start->mark || !end->mark) {
        result = sim_violation(cudaErrorInvalidResourceHandle, "an event has no time to give");
    } else if (!start->mark->done || !end->mark->done) {
        result = sim_violation(cudaErrorNotReady, "an event was read before it happened");
    } else {
        *ms = (float)((double)(end->mark->at_ns - start->mark->at_ns) / 1e6);
    }
    return sim_leave(result);
}
