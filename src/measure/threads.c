#include "measure/runner.h"

#include "baselines/baselines.h"
#include "platform/shares.h"
#include "platform/tasks.h"
#include "streams/staged_layout.h"

size_t threads_started(size_t wanted) {
    pool_prepare(wanted);
    const ThreadPool *pool = pool_of_caller();
    return min_size(wanted, 1 + (pool ? pool->size : 0));
}

// Shares are whole granules, so the last threads may get none.
static size_t sharing(const Job *job, size_t elements, size_t threads) {
    Share first = share_of(elements, job_granule(job, elements, threads), 0, threads);
    return elements ? divide_up(elements, first.count) : 1;
}

static size_t left_to_the_cpu(const Job *job, const Tuning *tuning) {
    size_t all = job->workload.elements;
    return all - hybrid_gpu_elements(job, tuning, all);
}

static size_t staging(const Job *job, size_t threads) {
    size_t elements = job->workload.elements;
    size_t bytes = max_size(shape_bytes(job->shape, UPLOADED, elements),
                            shape_bytes(job->shape, DOWNLOADED, elements));
    return staged_takes_whole(job) ? threads_for_bytes(threads, bytes)
                                   : min_size(threads, max_size(1, divide_up(bytes, CACHE_LINE)));
}

size_t threads_with_work(const Job *job, const Choice *choice) {
    if (choice->tuning.threads <= 1) {
        return choice->tuning.threads;
    }
    size_t threads = threads_started(choice->tuning.threads);
    switch (choice->strategy->id) {
    case STRATEGY_STREAMS_STAGED:
        return staging(job, threads);
    case STRATEGY_HYBRID:
        return sharing(job, left_to_the_cpu(job, &choice->tuning), threads);
    default:
        return sharing(job, job->workload.elements, threads);
    }
}
