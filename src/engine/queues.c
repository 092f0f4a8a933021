#include "engine/queues.h"

#include "engine/reduction.h"
#include "platform/handles.h"

#include <stdlib.h>

enum { MAX_CONTEXTS = 48 };

struct RangeContexts {
    size_t counts[MAX_CONTEXTS];
    void *values[MAX_CONTEXTS];
    size_t known;
};

static size_t partial_bytes(const Queues *queues) {
    return whole_bytes(queues->job->shape, ROLE_REDUCTION);
}

size_t queues_device_bytes(const Job *job, size_t kernel_streams) {
    return whole_bytes(job->shape, ROLE_CONSTANT) +
           (kernel_streams + 1) * whole_bytes(job->shape, ROLE_REDUCTION);
}

static bool create_partials(Queues *queues, Error *error) {
    const Job *job = queues->job;
    size_t bytes = (queues->kernel_streams + 1) * partial_bytes(queues);
    if (!device_allocate(&queues->partials, bytes, error) ||
        !pinned_allocate(&queues->partials_home, bytes, job->gpu, job->threads, error)) {
        return false;
    }
    Arrays whole = job_arrays(job);
    Arrays identities = arrays_whole(&whole, ROLE_REDUCTION, queues->partials_home.data);
    reductions_start(&identities);
    return CUDA_OK(error, cudaMemcpyAsync(queues->partials.data, queues->partials_home.data,
                                          partial_bytes(queues), cudaMemcpyHostToDevice,
                                          queues->streams[0])) &&
           queues_wait(queues, error);
}

bool queues_create(Queues *queues, const Job *job, size_t count, size_t kernel_streams,
                   bool own_constants, Error *error) {
    *queues = (Queues){
        .job = job, .count = count == DEFAULT_STREAM ? 1 : 0, .kernel_streams = kernel_streams};
    for (; queues->count < count; queues->count++) {
        if (!stream_create(&queues->streams[queues->count], error)) {
            return false;
        }
    }
    if (job->pipeline->open_range) {
        queues->contexts = calloc(kernel_streams, sizeof *queues->contexts);
        if (!queues->contexts) {
            return FAIL_NO_MEMORY(error);
        }
    }
    return (!own_constants || constants_create(&queues->constants, job, error)) &&
           (partial_bytes(queues) == 0 || create_partials(queues, error));
}

static void forget_last_context(const Queues *queues, RangeContexts *contexts) {
    const memstrat_pipeline *pipeline = queues->job->pipeline;
    contexts->known--;
    if (pipeline->close_range) {
        pipeline->close_range(contexts->values[contexts->known], pipeline->user);
    }
}

void queues_destroy(Queues *queues, Error *error) {
    queues_wait(queues, error);
    for (size_t s = 0; queues->contexts && s < queues->kernel_streams; s++) {
        while (queues->contexts[s].known > 0) {
            forget_last_context(queues, &queues->contexts[s]);
        }
    }
    free(queues->contexts);
    buffer_free(&queues->partials_home, error);
    buffer_free(&queues->partials, error);
    constants_destroy(&queues->constants, error);
    for (size_t s = 0; s < queues->count; s++) {
        stream_destroy(queues->streams[s], error);
    }
    *queues = (Queues){0};
}

static bool find_context(Queues *queues, size_t stream, size_t count, void **value, Error *error) {
    if (!queues->contexts) {
        return true;
    }
    RangeContexts *contexts = &queues->contexts[stream];
    for (size_t i = 0; i < contexts->known; i++) {
        if (contexts->counts[i] == count) {
            *value = contexts->values[i];
            return true;
        }
    }
    if (contexts->known == MAX_CONTEXTS) { // The oldest are the plan's own counts, so they stay.
        if (!CUDA_OK(error, cudaStreamSynchronize(queues->streams[stream]))) {
            return false;
        }
        forget_last_context(queues, contexts);
    }
    const memstrat_pipeline *pipeline = queues->job->pipeline;
    if (!cuda_ok(error,
                 (cudaError_t)pipeline->open_range(count, queues->streams[stream], pipeline->user,
                                                   value),
                 "the pipeline's open_range")) {
        return false;
    }
    contexts->counts[contexts->known] = count;
    contexts->values[contexts->known++] = *value;
    return true;
}

bool queue_expect(Queues *queues, size_t stream, size_t count, Error *error) {
    void *unused = NULL;
    return find_context(queues, stream, count, &unused, error);
}

bool queues_load(Queues *queues, const Execution *execution, Error *error) {
    return constants_load(&queues->constants, execution, queues->streams[0], error);
}

static char *partial_in(const Queues *queues, const Buffer *buffer, size_t stream) {
    return buffer->data + (stream + 1) * partial_bytes(queues);
}

bool queue_open(const Queues *queues, size_t stream, Error *error) {
    return !queues->partials.data ||
           CUDA_OK(error, cudaMemcpyAsync(partial_in(queues, &queues->partials, stream),
                                          queues->partials.data, partial_bytes(queues),
                                          cudaMemcpyDeviceToDevice, queues->streams[stream]));
}

bool queue_steps(Queues *queues, size_t stream, const Arrays *arrays, size_t from, size_t to,
                 Error *error) {
    const Job *job = queues->job;
    Arrays seen = *arrays;
    if (queues->constants.device.data) {
        seen = arrays_whole(&seen, ROLE_CONSTANT, queues->constants.device.data);
    }
    if (queues->partials.data) {
        seen = arrays_whole(&seen, ROLE_REDUCTION, partial_in(queues, &queues->partials, stream));
    }
    memstrat_range range = job_range(job, &seen);
    bool ok = find_context(queues, stream, seen.count, &range.context, error);
    for (range.step = from; ok && range.step < to; range.step++) {
        ok = job_may_go_on(job, error) &&
             cuda_ok(error, (cudaError_t)job->pipeline->launch(&range, queues->streams[stream]),
                     "kernel launch");
    }
    return ok;
}

bool queue_kernel(Queues *queues, size_t stream, const Arrays *arrays, Error *error) {
    return queue_steps(queues, stream, arrays, 0, workload_launches(&queues->job->workload), error);
}

bool queue_close(const Queues *queues, size_t stream, Error *error) {
    return !queues->partials.data ||
           CUDA_OK(error, cudaMemcpyAsync(partial_in(queues, &queues->partials_home, stream),
                                          partial_in(queues, &queues->partials, stream),
                                          partial_bytes(queues), cudaMemcpyDeviceToHost,
                                          queues->streams[stream]));
}

bool queues_wait(const Queues *queues, Error *error) {
    bool ok = true;
    for (size_t s = 0; s < queues->count; s++) {
        ok &= CUDA_OK(error, cudaStreamSynchronize(queues->streams[s]));
    }
    return ok;
}

void queues_combine(const Queues *queues, const Arrays *host) {
    if (!queues->partials.data) {
        return;
    }
    reductions_start(host);
    for (size_t s = 0; s < queues->kernel_streams; s++) {
        Arrays partial =
            arrays_whole(host, ROLE_REDUCTION, partial_in(queues, &queues->partials_home, s));
        reductions_combine(queues->job, host, &partial);
    }
}

bool queues_finish(const Queues *queues, const Arrays *host, Error *error) {
    bool ok = queues_wait(queues, error);
    if (ok) {
        queues_combine(queues, host);
    }
    return ok;
}

typedef struct {
    Queues *queues;
    const Arrays *host;
    const Arrays *on_gpu;
    MoveShare move;
    void *context;
} Sides;

static bool launch_on_gpu(void *context, size_t from, size_t to, Error *error) {
    const Sides *sides = context;
    return queue_steps(sides->queues, 0, sides->on_gpu, from, to, error);
}

static bool hand_over(void *context, bool to_host, Error *error) {
    const Sides *sides = context;
    Arrays here = job_host_share(sides->queues->job, sides->host);
    Arrays there = job_host_share(sides->queues->job, sides->on_gpu);
    if (!to_host) {
        return !sides->move || sides->move(sides->context, &there, &here, true, error);
    }
    return (!sides->move || sides->move(sides->context, &here, &there, false, error)) &&
           queues_wait(sides->queues, error);
}

bool queue_with_host_turns(Queues *queues, const Arrays *host, const Arrays *on_gpu, MoveShare move,
                           void *context, Error *error) {
    Sides sides = {queues, host, on_gpu, move, context};
    return queue_open(queues, 0, error) &&
           job_take_turns(queues->job, host, (Turns){launch_on_gpu, hand_over, &sides}, error);
}

bool queue_run_in_place(Queues *queues, const Arrays *host, const Arrays *on_gpu, Error *error) {
    return queue_with_host_turns(queues, host, on_gpu, NULL, NULL, error) &&
           queue_close(queues, 0, error) && queues_finish(queues, host, error);
}
