#include "platform/ranks.h"

#include "platform/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Slurm gives a list such as "4(x2),3", of which this takes the largest.
static size_t largest_in(const char *variable) {
    size_t largest = 0;
    for (const char *at = variable ? getenv(variable) : NULL; at && *at;
         at += strcspn(at, ","), at += *at == ',') {
        largest = max_size(largest, *at >= '0' && *at <= '9' ? strtoull(at, NULL, 10) : 0);
    }
    return largest;
}

// The names of one launcher's variables. NULL for what it does not tell.
typedef struct {
    const char *mark; // Only its ranks have this one.
    const char *rank;
    const char *ranks;
    const char *local_rank;
    const char *local_ranks;
} Variables;

// A launcher comes before those that may have started it, whose variables describe its daemons.
// Slurm's are those of a step, as a batch script has the others without being a rank.
static const Variables launchers[] = {
    {"TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE",
     "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"PMI_LOCAL_RANK", "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"},
    {"PALS_LOCAL_RANKID", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    {"JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE",
     "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE"},
    {"FLUX_TASK_LOCAL_ID", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID"},
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID",
     "SLURM_STEP_TASKS_PER_NODE"},
    {"LOCAL_RANK", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    // Without a place on the host, the rank itself spreads a block of ranks over its GPUs.
    {"PMI_RANK", "PMI_RANK", "PMI_SIZE", "PMI_RANK"},
    {"PMIX_RANK", "PMIX_RANK", NULL, "PMIX_RANK"},
    {"ALPS_APP_PE", "ALPS_APP_PE", NULL, "ALPS_APP_PE"},
};

Launcher launcher_from_environment(void) {
    for (const Variables *names = launchers; names < launchers + COUNT_OF(launchers); names++) {
        if (!getenv(names->mark) || !getenv(names->rank)) {
            continue;
        }
        size_t ranks = largest_in(names->ranks);
        size_t local_ranks = largest_in(names->local_ranks);
        ranks = ranks ? ranks : UNKNOWN_RANKS;
        return (Launcher){ranks,
                          largest_in(names->rank),
                          largest_in(names->local_rank),
                          local_ranks ? local_ranks : ranks,
                          local_ranks == ranks,
                          local_ranks,
                          names->mark};
    }
    return (Launcher){0};
}

static bool started_with(pid_t process, const char *variable) {
    FILE *file = fopen(label_of("/proc/%d/environ", process).text, "re");
    if (!file) {
        return false;
    }
    Label start = label_of("%s=", variable);
    char *entry = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getdelim(&entry, &capacity, '\0', file) > 0) {
        found = strncmp(entry, start.text, strlen(start.text)) == 0;
    }
    free(entry);
    fclose(file);
    return found;
}

// A script between the launcher and this process is part of the rank, and bound as that is.
cpu_set_t launcher_cores(const Launcher *launcher) {
    pid_t process = getppid();
    while (started_with(process, launcher->mark)) {
        Label parent = system_read("", label_of("/proc/%d/status", process).text, "PPid:");
        process = (pid_t)strtol(parent.text, NULL, 10);
    }
    return affinity_of(process);
}

// Launchers spread ranks evenly, so a part of the job's cores has that part of the ranks.
size_t ranks_sharing(size_t cores, size_t job_cores, size_t local_ranks) {
    return max_size(1, cores * local_ranks / max_size(cores, job_cores));
}
