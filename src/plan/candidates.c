#include "plan/candidates.h"

#include "base/thresholds.h"
#include "plan/catalogue.h"

#include <stdlib.h>

bool moves_less_than(const Job *job, const IntendedUse *use, size_t bytes) {
    double a_run = (double)job_bytes(job) * (double)workload_launches(&job->workload);
    return use->runs && (double)use->runs * a_run < (double)bytes;
}

MemoryKind memory_of_trials(const IntendedUse *use) {
    return use->memory == PAGEABLE_MEMORY ? PAGEABLE_MEMORY : PINNED_MEMORY;
}

static Candidate ranked(int rank, const char *why) {
    return (Candidate){.rank = rank, .why = why};
}

static Candidate ruled_out(const char *why) {
    return (Candidate){.ruled_out = true, .why = why};
}

// Why neither a guess nor a trial may lead to it, or NULL.
static const char *objection(const StrategyInfo *info, const Job *job, const IntendedUse *use) {
    if (!job->gpu) {
        return info->processor == ON_CPU ? NULL : "there is no GPU";
    }
    if (info->migrates && info->memory != MANAGED_MEMORY) {
        return "it runs only when it is named";
    }
    if (info->pins_in_place && !use->may_pin) {
        return "it needs bound buffers and may_pin";
    }
    if (info->pins_in_place && !job->gpu->fork_keeps_pins) {
        return "before Linux 5.12, a fork can undo its pins";
    }
    return NULL;
}

static bool overlap_pays(const StrategyInfo *info, const Job *job, const IntendedUse *use) {
    if (info->migrates) {
        return job_bytes(job) > OVERLAP_PAYS;
    }
    return info->memory == PINNED_MEMORY || !moves_less_than(job, use, WORTH_STAGING);
}

// A strategy for pageable memory takes any other kind too, but ranks behind those made for it.
enum {
    TINY_ON_CPU,
    SMALL_IN_PLACE,
    OVERLAPS,
    WHOLE_COPIES,
    POOR,
    ON_OTHER_MEMORY = POOR,
    LARGE_IN_PLACE = POOR + ON_OTHER_MEMORY + 1,
    ONLY_THE_CPU,
};

static Candidate guess_on_gpu(const StrategyInfo *info, const Job *job, const IntendedUse *use) {
    const Workload *workload = &job->workload;
    if (info->reads_on_demand && info->migrates) {
        return ranked(POOR, "pages cannot be prefetched");
    }
    if (info->reads_on_demand) {
        return workload_launches(workload) == 1 && job_bytes(job) <= OVERLAP_PAYS &&
                       workload->element_bytes <= WIDEST_READ_ON_DEMAND && workload->in_flight <= 1
                   ? ranked(SMALL_IN_PLACE, "a small job that is read once needs no copies")
                   : ranked(LARGE_IN_PLACE, "no strategy that copies can run");
    }
    if (info->serial) {
        return ranked(WHOLE_COPIES, "overlap is not possible, or would not repay its set-up");
    }
    return overlap_pays(info, job, use) ? ranked(OVERLAPS, "overlap should pay")
                                        : ranked(POOR, "whole copies are not possible");
}

static Candidate to_guess(const StrategyInfo *info, const Job *job, const IntendedUse *use) {
    if (info->processor == ON_CPU) {
        return job_bytes(job) <= CPU_IS_QUICKER && workload_launches(&job->workload) == 1 &&
                       job->workload.work == 0
                   ? ranked(TINY_ON_CPU, "so small a job takes less time than a launch")
                   : ranked(ONLY_THE_CPU, "nothing can run on a GPU");
    }
    if (info->memory != use->memory && info->memory != PAGEABLE_MEMORY) {
        return ruled_out("it is for another kind of memory");
    }
    if (info->processor == ON_BOTH || info->pins_in_place) {
        return ruled_out("only a trial can show that it pays");
    }
    Candidate candidate = guess_on_gpu(info, job, use);
    candidate.rank += info->memory == use->memory ? 0 : ON_OTHER_MEMORY;
    return candidate;
}

enum { CPU_TURN, TUNED_GPU_TURN, PLAIN_GPU_TURN, SHARING_TURN, PINNING_TURN };

static Candidate to_try(const StrategyInfo *info, const Job *job, const IntendedUse *use) {
    if (info->memory == MANAGED_MEMORY) {
        return ruled_out("trials never allocate managed memory");
    }
    if (info->processor == ON_CPU) {
        return ranked(CPU_TURN, NULL);
    }
    if (info->memory != (info->processor == ON_BOTH ? use->memory : memory_of_trials(use))) {
        return ruled_out("it is for another kind of memory");
    }
    if (info->reads_on_demand && job_bytes(job) > OVERLAP_PAYS &&
        workload_launches(&job->workload) > 1) {
        return ruled_out("a large job would cross PCIe again in every launch");
    }
    if (info->pins_in_place || info->processor == ON_BOTH) {
        return ranked(info->pins_in_place ? PINNING_TURN : SHARING_TURN, NULL);
    }
    return ranked(info->options ? TUNED_GPU_TURN : PLAIN_GPU_TURN, NULL);
}

static int by_rank(const void *a, const void *b) {
    const Candidate *one = a;
    const Candidate *other = b;
    if (one->ruled_out != other->ruled_out) {
        return one->ruled_out - other->ruled_out;
    }
    return one->rank != other->rank
               ? one->rank - other->rank
               : info_of(one->strategy)->complexity - info_of(other->strategy)->complexity;
}

typedef Candidate (*Judge)(const StrategyInfo *info, const Job *job, const IntendedUse *use);

static Candidates judged_by(Judge judge, const Job *job, const IntendedUse *use) {
    Candidates all;
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        const char *why = objection(&strategy_list[id], job, use);
        all.in_order[id] = why ? ruled_out(why) : judge(&strategy_list[id], job, use);
        all.in_order[id].strategy = strategy_table[id];
    }
    qsort(all.in_order, STRATEGY_COUNT, sizeof(Candidate), by_rank);
    return all;
}

Candidates candidates_to_guess(const Job *job, const IntendedUse *use) {
    return judged_by(to_guess, job, use);
}

Candidates candidates_to_try(const Job *job, const IntendedUse *use) {
    return judged_by(to_try, job, use);
}
