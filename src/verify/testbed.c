#include "verify/testbed.h"

#include "engine/job.h"
#include "platform/system.h"

#include <string.h>

enum { ALIGNMENT = 256, GUARD_BYTES = 16, GUARD_POISON = 0x7B };

// Generated indices go up to 100, and a kernel with no guard runs to the end of its block.
enum { LEAST_REACH = 128 };
#define LEAST_PADDING (64 * KIB)
#define MAX_PADDING_OF_FEW (16 * MIB)
#define PIECE_BYTES (4 * MIB)

static size_t room_before(const Array *array, size_t count) {
    return round_up(min_size(array->halo, count) * array->size, ALIGNMENT);
}

static size_t room_for(const Array *array, size_t count) {
    return round_up(array_bytes(array, count) + GUARD_BYTES, ALIGNMENT);
}

static size_t bare_bytes(const Shape *shape, size_t count) {
    size_t bytes = 0;
    for (const Array *array = shape->arrays; array < shape->arrays + shape->count; array++) {
        bytes += room_before(array, count) + room_for(array, count);
    }
    return bytes;
}

static size_t reached_bytes(const Job *job, size_t count) {
    return job->shape->uncut ? 0 : round_up(count * job->workload.element_bytes, ALIGNMENT);
}

bool testbed_fits(const Job *job, size_t count) {
    return bare_bytes(job->shape, count) + 2 * reached_bytes(job, count) <=
               job_device_budget(job) &&
           2 * shape_bytes(job->shape, WRITTEN, count) <= system_available_memory("");
}

// Padding at the two ends comes first, as only that stands between a kernel and a fault.
static bool lay_out(Testbed *bed, size_t reach, Error *error) {
    const Job *job = &bed->job;
    const Shape *shape = job->shape;
    size_t count = bed->given.count;
    size_t least = min_size(MAX_PADDING_OF_FEW, reached_bytes(job, LEAST_REACH));
    size_t wanted = max_size(max_size(LEAST_PADDING, least), reached_bytes(job, reach));
    size_t bare = bare_bytes(shape, count);
    size_t spare = job_device_budget(job) - min_size(bare, job_device_budget(job));
    size_t ends = min_size(wanted, spare / 2) / ALIGNMENT * ALIGNMENT;
    size_t gap = min_size(wanted, (spare - 2 * ends) / shape->count) / ALIGNMENT * ALIGNMENT;
    size_t offsets[MAX_ARRAYS];
    size_t end = ends;
    for (size_t i = 0; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        offsets[i] = end + (i > 0 && (array->role & CUT) ? gap : 0) + room_before(array, count);
        end = offsets[i] + room_for(array, count);
    }
    if (!device_allocate(&bed->memory, end + ends, error)) {
        return false;
    }
    bed->device = arrays_part(&bed->given, 0, 0);
    for (size_t i = 0; i < shape->count; i++) {
        bed->device.data[i] = bed->memory.data + offsets[i];
    }
    return device_fill(&bed->memory, 0, error);
}

static bool copy(Testbed *bed, const Copies *copies, enum cudaMemcpyKind kind, Error *error) {
    if (bed->stages && kind == cudaMemcpyHostToDevice) {
        return bounce_copy(&bed->bounce, copies, kind, NULL, 1, error);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < copies->count; i++) {
        ok = CUDA_OK(error, cudaMemcpy(copies->to[i], copies->from[i], copies->bytes[i], kind));
    }
    return ok;
}

static bool move(Testbed *bed, const Arrays *to, const Arrays *from, Role roles,
                 enum cudaMemcpyKind kind, Error *error) {
    Copies copies = arrays_copies(to, from, roles);
    return copies.count == 0 || copy(bed, &copies, kind, error);
}

bool testbed_open(Testbed *bed, const Job *job, const Execution *given, size_t reach,
                  Error *error) {
    *bed = (Testbed){.job = *job, .given = given->host, .stages = given->partly_pinned != 0};
    bed->job.workload.elements = bed->given.count;
    bed->launched = *job->shape;
    for (size_t i = 0; i < bed->launched.count; i++) {
        Role *role = &bed->launched.arrays[i].role;
        *role = *role == ROLE_REDUCTION ? ROLE_CONSTANT : *role;
    }
    bed->launcher = bed->job;
    bed->launcher.shape = &bed->launched;
    size_t streams = job->pipeline->launches_from_caller ? 1 : DEFAULT_STREAM;
    return arrays_allocate(&bed->whole, &bed->job, WRITTEN, allocate_pageable, error) &&
           arrays_allocate(&bed->other, &bed->job, WRITTEN, allocate_pageable, error) &&
           lay_out(bed, reach, error) &&
           (!bed->stages || bounce_create(&bed->bounce, job->gpu, 1, PIECE_BYTES, error)) &&
           queues_create(&bed->queues, &bed->launcher, streams, 1, false, error) &&
           move(bed, &bed->device, &bed->given, ROLE_CONSTANT, cudaMemcpyHostToDevice, error);
}

void testbed_close(Testbed *bed, Error *error) {
    if (bed->memory.data) {
        CUDA_OK(error, cudaStreamSynchronize(NULL));
    }
    queues_destroy(&bed->queues, error);
    bounce_destroy(&bed->bounce, error);
    buffer_free(&bed->memory, error);
    arrays_free(&bed->other, error);
    arrays_free(&bed->whole, error);
}

static bool fill(const Testbed *bed, Role roles, int byte, Error *error) {
    Copies places = arrays_copies(&bed->device, &bed->device, roles);
    bool ok = true;
    for (size_t i = 0; ok && i < places.count; i++) {
        ok = CUDA_OK(error, cudaMemset(places.to[i], byte, places.bytes[i]));
    }
    return ok;
}

// An in-place array may hold indices, so only zeros are safe behind it.
static bool tend_guards(Testbed *bed, bool setting, Error *error) {
    const Shape *shape = bed->job.shape;
    bool ok = true;
    for (size_t i = 0; ok && bed->device.count < bed->given.count && i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        if (!(array->role & DOWNLOADED)) {
            continue;
        }
        char *guard = bed->device.data[i] + array_bytes(array, bed->device.count);
        char set[GUARD_BYTES];
        char found[GUARD_BYTES];
        memset(set, array->role == ROLE_OUT ? GUARD_POISON : 0, sizeof set);
        ok = setting ? CUDA_OK(error, cudaMemset(guard, set[0], sizeof set))
                     : CUDA_OK(error, cudaMemcpy(found, guard, sizeof set, cudaMemcpyDeviceToHost));
        bed->overran |= ok && !setting && memcmp(set, found, sizeof set) != 0;
    }
    return ok;
}

// A stream of our own and the default stream do not wait for each other.
static bool move_share(const Run *run, const Arrays *to, const Arrays *from, Role roles,
                       bool to_gpu, Error *error) {
    return queues_wait(run->queues, error) &&
           move(run->context, to, from, roles,
                to_gpu ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost, error) &&
           CUDA_OK(error, cudaStreamSynchronize(NULL));
}

bool testbed_continue(Testbed *bed, Share range, int poison, const Arrays *result, Error *error) {
    Arrays given = arrays_part(&bed->given, range.first, range.count);
    Arrays host = arrays_taking(given, result, WRITTEN);
    if (bed->device.count > 0 && !fill(bed, UPLOADED, 0, error)) {
        return false;
    }
    bed->device = arrays_taking(given, &bed->device, EVERY_ROLE);
    return fill(bed, ROLE_OUT, poison, error) && tend_guards(bed, true, error) &&
           move(bed, &bed->device, &given, UPLOADED, cudaMemcpyHostToDevice, error) &&
           move(bed, &bed->device, &host, ROLE_REDUCTION, cudaMemcpyHostToDevice, error) &&
           CUDA_OK(error, cudaStreamSynchronize(NULL)) &&
           launch_whole(&(Run){&bed->queues, &(Execution){host}, move_share, bed}, &bed->device,
                        error) &&
           queues_wait(&bed->queues, error) && tend_guards(bed, false, error) &&
           move(bed, &host, &bed->device, WRITTEN, cudaMemcpyDeviceToHost, error);
}

bool testbed_run(Testbed *bed, Share range, int poison, const Arrays *result, Error *error) {
    reductions_start(result);
    return testbed_continue(bed, range, poison, result, error);
}

Mismatch testbed_mismatch(const Testbed *bed, Share range, Role roles) {
    Arrays expected = arrays_part(&bed->whole.arrays, range.first, range.count);
    Arrays got = arrays_taking(expected, &bed->other.arrays, WRITTEN);
    return find_mismatch(&bed->job, &got, &expected, roles);
}

bool testbed_find_changed_input(Testbed *bed, size_t *input, Error *error) {
    const Shape *shape = bed->job.shape;
    Buffer piece;
    bool ok = pageable_allocate(&piece, PIECE_BYTES, error);
    *input = NO_MISMATCH;
    for (size_t i = 0; i < shape->inputs; i++) {
        size_t bytes = array_bytes(&shape->arrays[i], bed->given.count);
        for (size_t at = 0; ok && *input == NO_MISMATCH && at < bytes; at += PIECE_BYTES) {
            size_t length = min_size(PIECE_BYTES, bytes - at);
            ok = CUDA_OK(error, cudaMemcpy(piece.data, bed->device.data[i] + at, length,
                                           cudaMemcpyDeviceToHost));
            *input = ok && memcmp(piece.data, bed->given.data[i] + at, length) != 0 ? i : *input;
        }
    }
    buffer_free(&piece, error);
    return ok;
}
