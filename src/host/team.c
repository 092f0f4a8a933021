#include "host/team.h"

#include "host/system.h"

#include <omp.h>
#include <sched.h>

Team team_of_allowed_cores(void) {
    size_t cores = (size_t)omp_get_max_threads();
    cpu_set_t allowed;
    // With OMP_PROC_BIND the calling thread is held to one place, which says nothing of the rest.
    if (omp_get_proc_bind() == omp_proc_bind_false &&
        sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        cores = min_size(cores, (size_t)CPU_COUNT(&allowed));
    }
    return (Team){max_size(1, min_size(cores, system_core_quota("")))};
}

void team_run(Team team, size_t workers, Work work, void *context) {
    if (workers <= 1) {
        work(context, 0, 1);
        return;
    }
    // Always the whole team: a smaller region makes libgomp end the spare threads, and starting
    // them again would land in a timed run.
#pragma omp parallel for schedule(static, 1) num_threads((int)max_size(team.size, workers))
    for (size_t worker = 0; worker < workers; worker++) {
        work(context, worker, workers);
    }
}

size_t team_workers_for(Team team, size_t bytes) {
    return max_size(1, min_size(team.size, bytes / (128 * KIB)));
}

Share share_of(size_t count, size_t granule, size_t worker, size_t workers) {
    size_t each = round_up(divide_up(count, workers), granule);
    size_t first = min_size(count, worker * each);
    return (Share){first, min_size(each, count - first)};
}

typedef struct {
    volatile char *memory;
    size_t bytes;
    size_t stride;
} Region;

static void touch_share(void *context, size_t worker, size_t workers) {
    const Region *region = context;
    Share share = share_of(region->bytes, 64, worker, workers);
    for (size_t at = 0; at < share.count; at += region->stride) {
        region->memory[share.first + at] = 0;
    }
    if (share.count > 0) {
        region->memory[share.first + share.count - 1] = 0;
    }
}

void team_touch(Team team, void *memory, size_t bytes) {
    team_run(team, team_workers_for(team, bytes), touch_share, &(Region){memory, bytes, 4 * KIB});
}

static void read_share(void *context, size_t worker, size_t workers) {
    const Region *region = context;
    Share share = share_of(region->bytes, 64, worker, workers);
    for (size_t at = 0; at < share.count; at += region->stride) {
        (void)region->memory[share.first + at];
    }
    if (share.count > 0) {
        (void)region->memory[share.first + share.count - 1];
    }
}

void team_read(Team team, const void *memory, size_t bytes, size_t stride) {
    team_run(team, team_workers_for(team, bytes), read_share,
             &(Region){(void *)memory, bytes, stride});
}

static void do_nothing(void *context, size_t worker, size_t workers) {
    (void)context, (void)worker, (void)workers;
}

void team_dismiss(void) {
    omp_pause_resource_all(omp_pause_soft);
}

void team_wake(Team team) {
    team_run(team, team.size, do_nothing, NULL);
}
