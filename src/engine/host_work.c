#include "engine/host_work.h"

#include "base/clock.h"
#include "engine/job.h"

#include <stdlib.h>
#include <string.h>

// A slice grows eightfold while it takes less than this, so a quick function soon gets whole parts.
#define QUICK_SLICE_S 0.03

// Data that fits the caches is best done by the core that wrote it. More is handed out in blocks,
// so that a core which is late or slow holds nobody up.
#define OUTGROWS_CACHES (96 * MIB)
enum { BLOCKS_A_WORKER = 8 };

bool host_work_create(HostWork *work, const Job *job, size_t workers, Error *error) {
    *work = (HostWork){job, workers, .slices = calloc(workers, sizeof(size_t))};
    if (!work->slices) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t i = 0; i < workers; i++) {
        size_t first_slice =
            round_up(divide_up(KIB, job->workload.element_bytes), job->shape->multiple);
        work->slices[i] = job->stop && !job->shape->uncut ? first_slice : MAX_ELEMENTS;
    }
    pool_prepare(workers);
    size_t bytes = workers * whole_bytes(job->shape, ROLE_REDUCTION);
    return bytes == 0 || pageable_allocate(&work->partials, bytes, error);
}

void host_work_destroy(HostWork *work, Error *error) {
    buffer_free(&work->partials, error);
    free(work->slices);
    *work = (HostWork){0};
}

static Arrays with_partials(const HostWork *work, size_t worker, const Arrays *arrays) {
    if (!work->partials.data) {
        return *arrays;
    }
    return arrays_whole(arrays, ROLE_REDUCTION,
                        work->partials.data + worker * (work->partials.bytes / work->workers));
}

void host_work_begin(const HostWork *work, const Arrays *host) {
    for (size_t worker = 0; work->partials.data && worker < work->workers; worker++) {
        Arrays partial = with_partials(work, worker, host);
        reductions_start(&partial);
    }
}

// What has not changed is not written, so that it stays in every worker's cache.
void host_work_assign(HostWork *work, const Arrays *arrays, size_t from, size_t to) {
    if (memcmp(&work->arrays, arrays, sizeof *arrays) == 0 && work->from == from &&
        work->to == to && atomic_load_explicit(&work->next_element, memory_order_relaxed) == 0) {
        return;
    }
    work->arrays = *arrays;
    work->from = from;
    work->to = to;
    atomic_store_explicit(&work->next_element, 0, memory_order_relaxed);
}

static void do_share(const HostWork *work, size_t worker, Share share) {
    const Job *job = work->job;
    size_t from = work->from;
    size_t to = work->to;
    Arrays part = arrays_part(&work->arrays, share.first, share.count);
    Arrays own = with_partials(work, worker, &part);
    size_t *slice = &work->slices[worker];
    for (size_t done = 0; done < own.count && !job_is_stopped(job);) {
        bool sliced = *slice < own.count;
        int64_t start = sliced ? clock_now() : 0;
        Arrays piece = arrays_part(&own, done, min_size(*slice, own.count - done));
        memstrat_range range = job_range(job, &piece);
        for (range.step = from; range.step < to && !job_is_stopped(job); range.step++) {
            job->pipeline->expect(&range);
        }
        done += piece.count;
        if (sliced && piece.count == *slice &&
            seconds_since(start) < QUICK_SLICE_S * (double)(to - from)) {
            *slice *= 8;
        }
    }
}

void host_work_do(void *work, size_t worker, size_t workers) {
    HostWork *task = work;
    const Job *job = task->job;
    size_t count = task->arrays.count;
    if (workers == 1 || job_bytes(job) < OUTGROWS_CACHES) {
        do_share(task, worker,
                 workers == 1 ? (Share){0, count}
                              : share_of(count, job_granule(job, count, workers), worker, workers));
        return;
    }
    size_t blocks = workers * BLOCKS_A_WORKER;
    size_t block = round_up(divide_up(count, blocks), job_granule(job, count, blocks));
    for (size_t first = 0; (first = atomic_fetch_add(&task->next_element, block)) < count;) {
        do_share(task, worker, (Share){first, min_size(block, count - first)});
    }
}

void host_work_combine(const HostWork *work, const Arrays *host) {
    for (size_t worker = 0; work->partials.data && worker < work->workers; worker++) {
        Arrays partial = with_partials(work, worker, host);
        reductions_combine(work->job, host, &partial);
    }
}
