#include "engine/filling.h"

#include <string.h>

size_t workers_for_elements(const Job *job, size_t count) {
    return threads_for_bytes(job->threads, shape_bytes(job->shape, CUT, count));
}

static void set_bytes(const Arrays *part, Role roles, int byte) {
    for (size_t i = 0; byte != NO_POISON && i < part->shape->count; i++) {
        const Array *array = &part->shape->arrays[i];
        if ((array->role & roles) && part->data[i]) {
            memset(part->data[i], byte, array_bytes(array, part->count));
        }
    }
}

static void fill_roles(const Job *job, const Arrays *part, Role roles, const Filling *filling) {
    if (filling->sample) {
        Arrays from = arrays_part(filling->sample, part->first, part->count);
        from.first = 0; // So that no halo is copied, which is another thread's.
        from.total = from.count;
        Copies copies = arrays_copies(part, &from, roles);
        copies_by_memcpy(&copies);
    } else if (job->pipeline->fill) {
        Arrays wanted = arrays_taking(*part, &(Arrays){0}, EVERY_ROLE & ~roles);
        memstrat_range range = job_range(job, &wanted);
        range.seed = filling->seed;
        if (job->fill) {
            job->fill(job->fill_context, &range);
        } else {
            job->pipeline->fill(&range);
        }
    } else {
        set_bytes(part, roles, 0);
    }
}

void fill_range(const Job *job, const Arrays *part, const Filling *filling) {
    fill_roles(job, part, UPLOADED, filling);
}

typedef struct {
    const Job *job;
    const Arrays *host;
    const Filling *filling;
} FillTask;

static void fill_share(void *context, size_t worker, size_t workers) {
    const FillTask *task = context;
    size_t count = task->host->count;
    Share share = share_of(count, job_granule(task->job, count, workers), worker, workers);
    if (share.count > 0) {
        Arrays part = arrays_part(task->host, share.first, share.count);
        set_bytes(&part, ROLE_OUT, task->filling->poison);
        // Last, as in a real program: what the host wrote last is in its caches, which copies feel.
        fill_range(task->job, &part, task->filling);
    }
}

void fill_arrays(const Job *job, const Arrays *host, const Filling *filling) {
    set_bytes(host, ROLE_REDUCTION, filling->poison);
    pool_run(workers_for_elements(job, host->count), fill_share, &(FillTask){job, host, filling});
}

void fill_constants(const Job *job, const Arrays *host, const Filling *filling) {
    if (job->shape->roles & ROLE_CONSTANT) {
        Arrays none = arrays_part(host, 0, 0);
        fill_roles(job, &none, ROLE_CONSTANT, filling);
    }
}
