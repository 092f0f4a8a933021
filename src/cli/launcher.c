#include "cli/launcher.h"

#include "base/format.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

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
        return (Launcher){ranks, largest_in(names->rank), largest_in(names->local_rank),
                          local_ranks ? local_ranks : ranks, local_ranks == ranks};
    }
    return (Launcher){0};
}

bool has_placeholder(const char *name, const char *placeholder) {
    return name && strstr(name, label_of("{%s}", placeholder).text);
}

void expand_placeholders(const char *name, const Launcher *launcher, size_t device, Text *out) {
    struct utsname system = {0};
    uname(&system);
    const struct {
        const char *mark;
        Label value;
    } known[] = {{"{host}", label_of("%s", system.nodename)},
                 {"{rank}", label_of("%zu", launcher->rank)},
                 {"{device}", label_of("%zu", device)}};
    while (*name) {
        size_t i = 0;
        while (i < COUNT_OF(known) && strncmp(name, known[i].mark, strlen(known[i].mark)) != 0) {
            i++;
        }
        text_add(out, "%.*s", i < COUNT_OF(known) ? (int)strlen(known[i].value.text) : 1,
                 i < COUNT_OF(known) ? known[i].value.text : name);
        name += i < COUNT_OF(known) ? strlen(known[i].mark) : 1;
    }
}

bool tells_ranks_apart(const char *name, const Launcher *launcher, bool own_gpus) {
    bool hosts_apart = launcher->one_host || has_placeholder(name, "host");
    bool apart_on_a_host =
        launcher->max_on_a_host == 1 || (own_gpus && has_placeholder(name, "device"));
    return launcher->ranks <= 1 || has_placeholder(name, "rank") ||
           (hosts_apart && apart_on_a_host);
}
