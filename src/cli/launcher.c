#include "cli/launcher.h"

#include "base/format.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

// Slurm gives a list such as "4(x2),3", of which this takes the largest.
static size_t largest_in(const char *variable) {
    size_t largest = 0;
    for (const char *at = getenv(variable); at && *at; at += strcspn(at, ","), at += *at == ',') {
        largest = max_size(largest, *at >= '0' && *at <= '9' ? strtoull(at, NULL, 10) : 0);
    }
    return largest;
}

// MPI's come first: under mpirun in a Slurm job, Slurm's describe the daemons. Slurm's own are
// those of a step, as a batch script has the others without being a rank.
Launcher launcher_from_environment(void) {
    static const char *const variables[][4] = {
        {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
         "OMPI_COMM_WORLD_LOCAL_SIZE"},
        {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
         "MV2_COMM_WORLD_LOCAL_SIZE"},
        {"PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
        {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        Launcher launcher = {largest_in(variables[i][0]), largest_in(variables[i][1]),
                             largest_in(variables[i][2]), largest_in(variables[i][3])};
        launcher.one_host = launcher.most_on_a_host == launcher.ranks;
        if (launcher.ranks > 0 && launcher.most_on_a_host > 0) {
            return launcher;
        }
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
        launcher->most_on_a_host == 1 || (own_gpus && has_placeholder(name, "device"));
    return launcher->ranks <= 1 || has_placeholder(name, "rank") ||
           (hosts_apart && apart_on_a_host);
}
