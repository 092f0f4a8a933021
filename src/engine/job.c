#include "engine/job.h"

#include "base/strategies.h"
#include <math.h>

Arrays job_arrays(const Job *job) {
    size_t elements = job->workload.elements;
    return (Arrays){.shape = job->shape,
                    .count = elements,
                    .total = elements,
                    .origin = job->first,
                    .arguments = job->pipeline->arguments};
}

size_t job_bytes(const Job *job) {
    return shape_bytes(job->shape, CUT, job->workload.elements);
}

size_t job_device_budget(const Job *job) {
    // Streams and events take device memory too, and allocations are rounded up.
    size_t budget = job->free_device_bytes - min_size(job->free_device_bytes / 16, 256 * MIB);
    return job->settings.device_memory ? min_size(budget, job->settings.device_memory) : budget;
}

size_t job_threads(const Job *job) {
    return job->settings.tuning.threads ? job->settings.tuning.threads : job->threads;
}

size_t job_threads_now(const Job *job, size_t tuned) {
    return job->insists_on_threads || tuned <= 1 ? tuned : min_size(tuned, pool_threads_allowed());
}

size_t job_granule(const Job *job, size_t elements, size_t parts) {
    size_t multiple = job->shape->multiple;
    if (job->shape->uncut) {
        return elements;
    }
    size_t each = elements / parts / multiple;
    if (job->workload.element_bytes * multiple % 256 == 0 || each < 256) {
        return multiple;
    }
    return multiple * (each >= 4096 ? 1024 : 64);
}

memstrat_range job_range(const Job *job, const Arrays *arrays) {
    memstrat_range range = {
        .struct_size = sizeof range,
        .first = arrays->origin + arrays->first,
        .count = arrays->count,
        .user = job->pipeline->user,
        .touch = job->workload.touch,
        .work = (unsigned)job->workload.work,
        .block = (unsigned)job->settings.block,
        .before = arrays->first,
        .after = arrays->total - arrays->first - arrays->count,
        .device = job->gpu ? (int)job->gpu->facts.index : -1,
        .arguments = arrays->arguments,
    };
    size_t inputs = job->shape->inputs;
    for (size_t i = 0; i < job->shape->count; i++) {
        *(i < inputs ? &range.inputs[i] : &range.outputs[i - inputs]) = arrays->data[i];
    }
    return range;
}

// The launch before which the host next takes a turn, or the number of launches if it takes no
// more.
static size_t next_pause(const Job *job, size_t launches_done) {
    size_t launches = workload_launches(&job->workload);
    size_t every = job->workload.host_every;
    return every ? min_size(launches, (launches_done / every + 1) * every) : launches;
}

bool job_has_host_turns(const Job *job) {
    return workload_host_turns(&job->workload) > 0;
}

Arrays job_host_share(const Job *job, const Arrays *arrays) {
    size_t share = (size_t)ceil((double)arrays->count * job->workload.host_share);
    return arrays_part(arrays, 0, min_size(arrays->count, round_up(share, job->shape->multiple)));
}

static void host_step(const Job *job, const Arrays *host, size_t launches_done) {
    Arrays share =
        arrays_taking(job_host_share(job, host), &(Arrays){0}, ROLE_OUT | ROLE_REDUCTION);
    memstrat_range range = job_range(job, &share);
    range.step = launches_done;
    job->pipeline->host_step(&range);
}

bool job_take_turns(const Job *job, const Arrays *host, Turns turns, Error *error) {
    bool ok = turns.launch(turns.context, 0, next_pause(job, 0), error);
    for (size_t done = next_pause(job, 0); ok && done < workload_launches(&job->workload);
         done = next_pause(job, done)) {
        if (!job_may_go_on(job, error) ||
            (turns.hand_over && !turns.hand_over(turns.context, true, error))) {
            return false;
        }
        host_step(job, host, done);
        ok = (!turns.hand_over || turns.hand_over(turns.context, false, error)) &&
             turns.launch(turns.context, done, next_pause(job, done), error);
    }
    return ok;
}

bool job_streams_through(const Job *job, Error *error) {
    return !job_has_host_turns(job) ||
           FAIL(error, ERROR_UNAVAILABLE,
                "the host's steps need all the data to stay on the GPU, and this strategy passes "
                "it through in chunks");
}

bool job_can_be_cut(const Job *job, Error *error) {
    return job_streams_through(job, error) &&
           (!job->shape->uncut ||
            FAIL(error, ERROR_UNAVAILABLE, "the pipeline does not allow its arrays to be cut%s",
                 job->pipeline->output_names[0] && !job->shape->own_lengths
                     ? "; if each element is independent, say #pragma memstrat elementwise"
                     : ""));
}

bool job_takes_host_pointers(const Job *job, Error *error) {
    return !job->pipeline->launches_from_caller ||
           FAIL(error, ERROR_UNAVAILABLE,
                "the pipeline takes only the GPU's own memory (launches_from_caller)");
}

bool job_has_host_function(const Job *job, Error *error) {
    return job->pipeline->expect || FAIL(error, ERROR_UNAVAILABLE, NO_HOST_FUNCTION);
}

bool job_open_device(const Job *job, Error *error) {
    const memstrat_pipeline *pipeline = job->pipeline;
    return !job->gpu || !pipeline->open_device ||
           CUDA_OK_AS(
               error,
               (cudaError_t)pipeline->open_device((int)job->gpu->facts.index, pipeline->user),
               "the pipeline's open_device");
}

void job_close_device(const Job *job) {
    if (job->gpu && job->pipeline->close_device) {
        job->pipeline->close_device((int)job->gpu->facts.index, job->pipeline->user);
    }
}
