#include "streams/route.h"

#include "platform/copies.h"

bool route_check(const Job *job, Error *error) {
    const Tuning *asked = &job->settings.tuning;
    return job->gpu->facts.maps_host_memory ||
           (asked->copies != BY_KERNEL && asked->direct <= DIRECT_NONE &&
            asked->schedule != TWO_WAY) ||
           FAIL(error, ERROR_UNAVAILABLE,
                "the device cannot map host memory, so only its copy engines can move data");
}

Tuning route_fit(const Job *job, Tuning tuning) {
    bool maps = job->gpu->facts.maps_host_memory;
    tuning.copies = maps && tuning.copies ? tuning.copies : BY_ENGINE;
    tuning.direct =
        maps && !job->pipeline->launches_from_caller && tuning.direct ? tuning.direct : DIRECT_NONE;
    if (tuning.direct == DIRECT_OUTPUTS && !(job->shape->roles & ROLE_OUT)) {
        tuning.direct = DIRECT_NONE;
    }
    if (tuning.direct == DIRECT_ALL) {
        tuning.copies = COPIES_UNSET;
    }
    if (tuning.copies != BY_ENGINE) {
        tuning.download_piece = 0;
    }
    return tuning;
}

Route route_of(const Tuning *tuning, const Arrays *host, const Arrays *mapped, char *slot,
               size_t capacity) {
    Route route;
    if (tuning->direct == DIRECT_ALL) {
        route.seen = *mapped;
        route.uploads.count = route.downloads.count = 0;
        return route;
    }
    Role direct = tuning->direct == DIRECT_OUTPUTS ? ROLE_OUT : 0;
    const Arrays *pinned = tuning->copies == BY_KERNEL ? mapped : host;
    Arrays device = arrays_in_slot(host, slot, capacity);
    route.seen = arrays_taking(device, mapped, direct);
    route.uploads = arrays_copies(&device, pinned, UPLOADED);
    route.downloads = arrays_copies(pinned, &device, DOWNLOADED & ~direct);
    return route;
}

bool route_upload(const Job *job, const Tuning *tuning, Route *route, bool batch,
                  cudaStream_t stream, Error *error) {
    if (tuning->copies == BY_KERNEL) {
        return copy_by_kernel(job->gpu, &route->uploads, NULL, stream, error);
    }
    return batch ? upload_batch(job->gpu, &route->uploads, stream, error)
                 : copy_each(&route->uploads, cudaMemcpyHostToDevice, 0, stream, error);
}

bool route_has_time_to_pace(const Job *job) {
    size_t count = job->workload.elements;
    return 2 * shape_bytes(job->shape, DOWNLOADED, count) <=
           shape_bytes(job->shape, UPLOADED, count);
}

// A download at full speed delays the read requests of the upload, which share its direction of
// the link. The engine pauses between copies, so downloading in pieces lets those requests through.
bool route_download(const Job *job, const Tuning *tuning, const Route *route, cudaStream_t stream,
                    Error *error) {
    if (tuning->copies == BY_KERNEL) {
        return route->downloads.count == 0 ||
               copy_by_kernel(job->gpu, NULL, &route->downloads, stream, error);
    }
    return copy_each(&route->downloads, cudaMemcpyDeviceToHost, tuning->download_piece, stream,
                     error);
}

bool route_queue(Queues *queues, const Tuning *tuning, Route *route, size_t stream, Error *error) {
    return route_upload(queues->job, tuning, route, false, queues->streams[stream], error) &&
           launch_chunk(queues, stream, &route->seen, error) &&
           route_download(queues->job, tuning, route, queues->streams[stream], error);
}
