#include "host/numa.h"

#include "host/system.h"

#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POLICY_DEFAULT, POLICY_PREFERRED, MOST_NODES = 1024, WORD_BITS = 8 * sizeof(long) };

int numa_node_of(const char *root, const char *pci_bus_id) {
    Label text =
        system_read(root, label_of("/sys/bus/pci/devices/%s/numa_node", pci_bus_id).text, "");
    long node = text.text[0] ? strtol(text.text, NULL, 10) : -1;
    return node < MOST_NODES ? (int)node : -1;
}

// The file holds ranges such as "0-15,32-47".
static cpu_set_t cores_of_node(const char *root, int node) {
    Label list =
        system_read(root, label_of("/sys/devices/system/node/node%d/cpulist", node).text, "");
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (char *at = list.text; *at >= '0' && *at <= '9'; at += *at == ',') {
        size_t first = strtoul(at, &at, 10);
        size_t last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (size_t core = first; core <= last && core < CPU_SETSIZE; core++) {
            CPU_SET(core, &cores);
        }
    }
    return cores;
}

static cpu_set_t share_of_cores(const cpu_set_t *cores, NumaWish wish) {
    size_t count = (size_t)CPU_COUNT(cores);
    size_t sharers = max_size(1, wish.sharers);
    size_t first = wish.sharer * count / sharers;
    size_t end = max_size(first + 1, (wish.sharer + 1) * count / sharers);
    cpu_set_t share;
    CPU_ZERO(&share);
    for (size_t core = 0, seen = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, cores) && seen++ >= first && seen <= end) {
            CPU_SET(core, &share);
        }
    }
    return share;
}

static bool prefer_node(int node) {
    unsigned long nodes[MOST_NODES / WORD_BITS + 1] = {0};
    if (node < 0) {
        return syscall(SYS_set_mempolicy, POLICY_DEFAULT, NULL, 0) == 0;
    }
    nodes[node / WORD_BITS] = 1UL << node % WORD_BITS;
    return syscall(SYS_set_mempolicy, POLICY_PREFERRED, nodes, MOST_NODES + 1) == 0;
}

typedef struct {
    const NumaBinding *binding;
    const cpu_set_t *cores;
    int node;
    atomic_bool refused;
} Placement;

// Affinity and memory policy belong to a thread, so each of the team sets its own.
static void place_thread(void *context, size_t worker, size_t workers) {
    (void)worker, (void)workers;
    Placement *placement = context;
    if ((placement->binding->moved_threads &&
         sched_setaffinity(0, sizeof(cpu_set_t), placement->cores) != 0) ||
        (placement->binding->set_policy && !prefer_node(placement->node))) {
        placement->refused = true;
    }
}

static bool place_team(const NumaBinding *binding, const cpu_set_t *cores, int node) {
    Placement placement = {binding, cores, node, false};
    team_run(binding->team, binding->team.size, place_thread, &placement);
    return !placement.refused;
}

static void add_own_cores(void *context, size_t worker, size_t workers) {
    (void)worker, (void)workers;
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own) == 0) {
#pragma omp critical
        CPU_OR((cpu_set_t *)context, (cpu_set_t *)context, &own);
    }
}

static cpu_set_t cores_of_team(Team team) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    team_run(team, team.size, add_own_cores, &cores);
    return cores;
}

size_t team_cores(Team team) {
    cpu_set_t cores = cores_of_team(team);
    return (size_t)CPU_COUNT(&cores);
}

// Tried on this thread first, as containers often forbid it. NULL, or why the policy stays as it
// is.
static const char *policy_obstacle(int node) {
    int policy = POLICY_DEFAULT;
    if (syscall(SYS_get_mempolicy, &policy, NULL, 0, NULL, 0) == 0 && policy != POLICY_DEFAULT) {
        return "the memory policy that was already set is kept";
    }
    return prefer_node(node)
               ? NULL
               : "the system allows no memory policy, so pages land where they are first touched";
}

static Label describe(const NumaBinding *binding, NumaWish wish, bool users_binding,
                      const char *policy) {
    Label threads = label_of("bound to the GPU's node %d", wish.node);
    if (users_binding) {
        threads = label_of("threads stay where OMP_PROC_BIND put them, %s the GPU's node %d",
                           binding->warning ? "not all on" : "on", wish.node);
    } else if (binding->warning) {
        threads = label_of("not bound to the GPU's node %d: %s", wish.node,
                           binding->moved_threads && wish.sharers <= 1
                               ? "the system refused to move the threads"
                               : "this process may use none of its cores");
    }
    return policy ? label_of("%s; %s", threads.text, policy) : threads;
}

void numa_binding_begin(NumaBinding *binding, NumaWish wish) {
    *binding = (NumaBinding){.outcome = {"not bound: the system names no node for the GPU"}};
    if (wish.node >= 0 && !wish.wanted) {
        binding->outcome =
            label_of("not bound to the GPU's node %d: binding was turned off", wish.node);
        binding->warning = true;
    }
    if (!wish.wanted || (wish.node < 0 && wish.sharers <= 1)) {
        return;
    }
    binding->team = team_of_allowed_cores();
    binding->before = cores_of_team(binding->team);
    cpu_set_t near = wish.node < 0 ? binding->before : cores_of_node(wish.root, wish.node);
    CPU_AND(&near, &near, &binding->before);
    bool users_binding = omp_get_proc_bind() != omp_proc_bind_false;
    bool reachable = CPU_COUNT(&near) > 0;
    cpu_set_t own = share_of_cores(reachable ? &near : &binding->before, wish);
    const char *policy = wish.node < 0 ? NULL : policy_obstacle(wish.node);
    binding->set_policy = wish.node >= 0 && !policy;
    binding->moved_threads = !users_binding && (reachable || wish.sharers > 1);
    bool placed = place_team(binding, &own, wish.node);
    if (wish.node >= 0) {
        binding->warning =
            users_binding ? !CPU_EQUAL(&near, &binding->before) : !(placed && reachable);
        binding->outcome = describe(binding, wish, users_binding, policy);
    }
}

void numa_binding_end(NumaBinding *binding) {
    if (binding->moved_threads || binding->set_policy) {
        place_team(binding, &binding->before, -1);
    }
    binding->moved_threads = binding->set_policy = false;
}
