#include "streams/graph.h"

#include "platform/handles.h"

#include <string.h>

typedef struct {
    Instance *self;
    QueueAll queue;
    cudaEvent_t junction;
} Capture;

static bool make_wait(cudaStream_t waiter, cudaStream_t awaited, cudaEvent_t event, Error *error) {
    return CUDA_OK(error, cudaEventRecord(event, awaited)) &&
           CUDA_OK(error, cudaStreamWaitEvent(waiter, event, 0));
}

// A graph is recorded on one stream, from which the others branch off and to which they return.
static bool queue_for_graph(void *context, Error *error) {
    const Capture *capture = context;
    Instance *self = capture->self;
    const cudaStream_t *streams = self->queues.streams;
    bool ok = true;
    for (size_t s = 1; ok && s < self->queues.count; s++) {
        ok = make_wait(streams[s], streams[0], capture->junction, error);
    }
    ok = ok && capture->queue(self, &((const Streams *)self->state)->recorded, error);
    for (size_t s = 1; ok && s < self->queues.count; s++) {
        ok = make_wait(streams[0], streams[s], capture->junction, error);
    }
    return ok;
}

bool graph_record_anew(Instance *self, const Execution *execution, QueueAll queue, Error *error) {
    Streams *state = self->state;
    graph_destroy(&state->graph, error);
    if (!execution || self->tuning.graph != GRAPH_ON ||
        execution_memory(execution) != PINNED_MEMORY) {
        return error->kind == ERROR_NONE;
    }
    state->recorded = *execution;
    if (self->job.pipeline->argument_size > 0) {
        memcpy(state->arguments, execution->host.arguments, self->job.pipeline->argument_size);
    }
    Capture capture = {self, queue};
    state->recording = true;
    if (event_create(&capture.junction, cudaEventDisableTiming, error) &&
        graph_record(&state->graph, self->queues.streams[0], queue_for_graph, &capture, error) &&
        !state->graph) {
        self->tuning.graph = GRAPH_OFF;
    }
    state->recording = false;
    event_destroy(capture.junction, error);
    return error->kind == ERROR_NONE;
}

bool graph_serves(const Instance *self, const Execution *execution) {
    const Streams *state = self->state;
    const Arrays *host = &execution->host;
    const Arrays *recorded = &state->recorded.host;
    size_t argument_size = self->job.pipeline->argument_size;
    return state->graph && host->count == recorded->count && host->origin == recorded->origin &&
           same_arrays(host, recorded, EVERY_ROLE) &&
           same_arrays(&execution->mapped, &state->recorded.mapped, EVERY_ROLE) &&
           (argument_size == 0 || memcmp(host->arguments, state->arguments, argument_size) == 0);
}

bool graph_replay(const Instance *self, Error *error) {
    return CUDA_OK(error,
                   cudaGraphLaunch(((const Streams *)self->state)->graph, self->queues.streams[0]));
}
