#include "measure/inputs.h"

#include <string.h>

int poison_for(size_t input_set) {
    static const int poisons[] = {0xFB, 0x7B, [SETUP_INPUTS] = 0xFA};
    return poisons[input_set];
}

size_t workers_for_elements(const Job *job, size_t count) {
    return team_workers_for(job->team,
                            count * (job->workload.input_bytes + job->workload.output_bytes));
}

void fill_range(const Job *job, const Arrays *arrays, size_t first, size_t count,
                size_t input_set) {
    memstrat_range range = job_range(job, arrays, first, count);
    range.seed = mix64(4 * job->seed + input_set + 1);
    memset(range.outputs, 0, sizeof range.outputs);
    job->pipeline->fill(&range);
}

typedef struct {
    const Job *job;
    const Arrays *host;
    size_t count;
    size_t input_set;
    int poison;
} Filling;

static void fill_share(void *context, size_t worker, size_t workers) {
    const Filling *filling = context;
    Share share = share_of(filling->count, worker, workers);
    if (share.count == 0) {
        return;
    }
    Arrays part = arrays_from(filling->host, share.first);
    for (size_t i = part.inputs; i < part.count; i++) {
        memset(part.data[i], filling->poison, share.count * part.element_size[i]);
    }
    // Last, as in a real program: what the host wrote last is in its caches, which copies feel.
    fill_range(filling->job, &part, share.first, share.count, filling->input_set);
}

void fill_and_poison(const Job *job, const Arrays *host, size_t count, size_t input_set,
                     int poison) {
    team_run(job->team, workers_for_elements(job, count), fill_share,
             &(Filling){job, host, count, input_set, poison});
}
