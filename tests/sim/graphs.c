// Stream capture and graphs.
#include "sim/state.h"

#include <stdlib.h>
#include <string.h>

static _Thread_local enum cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;
static _Thread_local cudaStream_t thread_records_on;

static cudaStream_t recording_globally;

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    enum cudaStreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return cudaSuccess;
}

void recordings_feel_a_free(void) {
    if (thread_records_on && thread_mode != cudaStreamCaptureModeRelaxed) {
        thread_records_on->recording->spoilt = true;
    }
}

cudaError_t sim_enter_unsafe(const char *call) {
    cudaError_t result = sim_enter(call);
    if (!result && recording_globally && thread_mode == cudaStreamCaptureModeGlobal) {
        recording_globally->recording->spoilt = true;
        result = cudaErrorStreamCaptureUnsupported;
    }
    return result;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    cudaError_t result = sim_enter(__func__);
    if (!result && (!stream || stream->recording ||
                    (mode != cudaStreamCaptureModeThreadLocal && !sim.config.records_globally))) {
        result = sim_violation(cudaErrorInvalidValue, "a recording would disturb other work");
    }
    if (!result && stream) {
        stream->recording = sim_allocate(sizeof *stream->recording);
        stream->recording->references = 1;
        thread_records_on = stream;
        recording_globally = mode == cudaStreamCaptureModeGlobal ? stream : recording_globally;
        sim_count_object();
    }
    return sim_leave(result);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  enum cudaStreamCaptureStatus *pCaptureStatus) {
    cudaError_t result = sim_enter(__func__);
    const struct CUstream_st *queue = stream_find(stream);
    *pCaptureStatus =
        queue && queue->recording ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return sim_leave(result);
}

static void release(cudaGraph_t graph) {
    sim.counters.live_objects--;
    if (--graph->references > 0) {
        return;
    }
    for (Op *op = graph->head, *next = NULL; op; op = next) {
        next = op->next;
        free(op->staged);
        free(op);
    }
    free(graph);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    cudaError_t result = sim_enter(__func__);
    cudaGraph_t graph = stream->recording;
    thread_records_on = NULL;
    recording_globally = recording_globally == stream ? NULL : recording_globally;
    result = !result && graph->spoilt ? cudaErrorStreamCaptureInvalidated : result;
    for (cudaStream_t other = sim.defaults; other; other = other->next) {
        if (other->recording == graph) {
            result = !result && other != stream && other->unjoined ? cudaErrorStreamCaptureUnjoined
                                                                   : result;
            other->recording = NULL;
            other->unjoined = false;
        }
    }
    *pGraph = result ? NULL : graph;
    if (result) {
        release(graph);
    }
    return sim_leave(result);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags) {
    cudaError_t result = sim_enter(__func__);
    if (!result && flags == 0) {
        graph->references++;
        *pGraphExec = (cudaGraphExec_t)graph;
        sim_count_object();
    }
    return sim_leave(result);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    cudaError_t result = sim_enter(__func__);
    release(graph);
    return sim_leave(result);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    cudaError_t result = sim_enter(__func__);
    release((cudaGraph_t)graphExec);
    return sim_leave(result);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    cudaError_t result = sim_enter(__func__);
    sim.counters.graph_launches += !result;
    for (const Op *op = ((cudaGraph_t)graphExec)->head; !result && op; op = op->next) {
        Op copy = *op;
        copy.staged = op->staged ? memcpy(sim_allocate(op->size), op->staged, op->size) : NULL;
        result = queue_push(stream, copy);
    }
    return sim_leave(result);
}
