#include "platform/handles.h"

bool graph_record(cudaGraphExec_t *graph, cudaStream_t stream, QueueWork queue, void *context,
                  Error *error) {
    *graph = NULL;
    // Thread-local, so that other threads may go on allocating and freeing. No mode lets them wait
    // for the whole device: that call fails, and spoils the recording.
    if (!CUDA_OK(error, cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal))) {
        return false;
    }
    Error why = {0};
    cudaGraph_t recording = NULL;
    bool queued = queue(context, &why);
    bool ended = CUDA_OK(&why, cudaStreamEndCapture(stream, &recording));
    if (queued && ended && !CUDA_OK(&why, cudaGraphInstantiate(graph, recording, 0))) {
        *graph = NULL;
    }
    bool ok = !ended || CUDA_OK(error, cudaGraphDestroy(recording));
    return why.kind == ERROR_STICKY ? error_pass_on(error, &why) : ok;
}

void graph_destroy(cudaGraphExec_t *graph, Error *error) {
    if (*graph) {
        CUDA_OK(error, cudaGraphExecDestroy(*graph));
        *graph = NULL;
    }
}
