#include "pipeline/job.h"

Workload workload_of(const memstrat_pipeline *pipeline, size_t elements) {
    Workload workload = {.elements = elements, .passes = 1, .touch = 1};
    Arrays shape = arrays_of(pipeline);
    for (size_t i = 0; i < shape.count; i++) {
        workload.element_bytes = max_size(workload.element_bytes, shape.element_size[i]);
        *(i < shape.inputs ? &workload.input_bytes : &workload.output_bytes) +=
            shape.element_size[i];
    }
    return workload;
}

size_t job_bytes(const Job *job) {
    return job->workload.elements * (job->workload.input_bytes + job->workload.output_bytes);
}

size_t job_device_budget(const Job *job) {
    // Streams and events take device memory too, and allocations are rounded up.
    size_t budget = job->free_device_bytes - min_size(job->free_device_bytes / 16, 256 * MIB);
    return job->settings.device_memory ? min_size(budget, job->settings.device_memory) : budget;
}

size_t job_threads(const Job *job) {
    return job->settings.threads ? job->settings.threads : job->team.size;
}

memstrat_range job_range(const Job *job, const Arrays *arrays, size_t first, size_t count) {
    memstrat_range range = {
        .struct_size = sizeof range,
        .first = first,
        .count = count,
        .user = job->pipeline->user,
        .touch = job->workload.touch,
        .work = (unsigned)job->workload.work,
        .block = (unsigned)job->settings.block,
    };
    for (size_t i = 0; i < arrays->count; i++) {
        *(i < arrays->inputs ? &range.inputs[i] : &range.outputs[i - arrays->inputs]) =
            arrays->data[i];
    }
    return range;
}

bool job_launch(const Job *job, const Arrays *arrays, size_t first, size_t count,
                cudaStream_t stream, Error *error) {
    memstrat_range range = job_range(job, arrays, first, count);
    for (size_t pass = 0; pass < job->workload.passes; pass++) {
        if (!cuda_ok(error, (cudaError_t)job->pipeline->launch(&range, stream), "kernel launch")) {
            return false;
        }
    }
    return true;
}

bool storage_allocate(Storage *storage, const Job *job, MemoryKind kind, size_t elements,
                      Error *error) {
    *storage = (Storage){.arrays = job->shape};
    for (size_t i = 0; i < job->shape.count; i++) {
        if (!buffer_allocate(&storage->buffers[i], kind, elements * job->shape.element_size[i],
                             job->gpu, job->team, error)) {
            return false;
        }
        storage->arrays.data[i] = storage->buffers[i].data;
    }
    return true;
}

void storage_free(Storage *storage, Error *error) {
    for (size_t i = storage->arrays.count; i-- > 0;) {
        buffer_free(&storage->buffers[i], error);
    }
    *storage = (Storage){0};
}
