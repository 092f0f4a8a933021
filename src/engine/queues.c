#include "engine/queues.h"

#include "engine/job.h"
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
    queues->job = job;
    queues->kernel_streams = kernel_streams;
    queues->count = count == DEFAULT_STREAM ? 1 : queues->count;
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
    if (!CUDA_OK_AS(error,
                    (cudaError_t)pipeline->open_range(count, queues->streams[stream],
                                                      pipeline->user, value),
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

bool queues_begin(const Queues *queues, Error *error) {
    bool ok = true;
    for (size_t s = 0; ok && queues->partials.data && s < queues->kernel_streams; s++) {
        ok = CUDA_OK(error, cudaMemcpyAsync(partial_in(queues, &queues->partials, s),
                                            queues->partials.data, partial_bytes(queues),
                                            cudaMemcpyDeviceToDevice, queues->streams[s]));
    }
    return ok;
}

bool launch_steps(Queues *queues, size_t stream, const Arrays *arrays, size_t from, size_t to,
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
             CUDA_OK_AS(error, (cudaError_t)job->pipeline->launch(&range, queues->streams[stream]),
                        "kernel launch");
    }
    return ok;
}

bool launch_chunk(Queues *queues, size_t stream, const Arrays *arrays, Error *error) {
    return launch_steps(queues, stream, arrays, 0, workload_launches(&queues->job->workload),
                        error);
}

bool queues_end(const Queues *queues, Error *error) {
    bool ok = true;
    for (size_t s = 0; ok && queues->partials.data && s < queues->kernel_streams; s++) {
        ok = CUDA_OK(error, cudaMemcpyAsync(partial_in(queues, &queues->partials_home, s),
                                            partial_in(queues, &queues->partials, s),
                                            partial_bytes(queues), cudaMemcpyDeviceToHost,
                                            queues->streams[s]));
    }
    return ok;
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
    const Run *run;
    const Arrays *on_gpu;
} Sides;

static bool launch_on_gpu(void *context, size_t from, size_t to, Error *error) {
    const Sides *sides = context;
    return launch_steps(sides->run->queues, 0, sides->on_gpu, from, to, error);
}

static bool hand_over(void *context, bool to_host, Error *error) {
    const Sides *sides = context;
    const Run *run = sides->run;
    Arrays here = job_host_share(run->queues->job, &run->execution->host);
    Arrays there = job_host_share(run->queues->job, sides->on_gpu);
    return (!run->move || run->move(run, to_host ? &here : &there, to_host ? &there : &here,
                                    ROLE_IN_PLACE, !to_host, error)) &&
           (!to_host || queues_wait(run->queues, error));
}

bool launch_whole(const Run *run, const Arrays *on_gpu, Error *error) {
    Turns turns = {launch_on_gpu, hand_over, &(Sides){run, on_gpu}};
    return queues_begin(run->queues, error) &&
           job_take_turns(run->queues->job, &run->execution->host, turns, error) &&
           queues_end(run->queues, error);
}
