#include "gpu/numa.h"

#include "gpu/symbol.h"
#include "host/system.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { LOCAL_ALLOCATION = -1 };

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
    if (sched_setaffinity(0, sizeof(cpu_set_t), placement->cores) != 0) {
        placement->refused = true;
    }
    placement->binding->set_preferred(placement->node);
}

static bool place_team(const NumaBinding *binding, const cpu_set_t *cores, int node) {
    Placement placement = {binding, cores, node, false};
    team_run(binding->team, binding->team.size, place_thread, &placement);
    return !placement.refused;
}

// NULL, or what stood in the way.
static const char *bind_to(NumaBinding *binding, int node) {
    void *library = dlopen("libnuma.so.1", RTLD_NOW | RTLD_NODELETE);
    int (*available)(void) = NULL;
    int (*node_of_cpu)(int) = NULL;
    if (!library) {
        return "libnuma is not installed";
    }
    bool usable = LOAD_SYMBOL(library, "numa_available", available) &&
                  LOAD_SYMBOL(library, "numa_node_of_cpu", node_of_cpu) &&
                  LOAD_SYMBOL(library, "numa_set_preferred", binding->set_preferred) &&
                  available() >= 0 &&
                  sched_getaffinity(0, sizeof(cpu_set_t), &binding->before) == 0;
    dlclose(library);
    if (!usable) {
        return "the system allows no NUMA policy";
    }
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &binding->before) && node_of_cpu((int)cpu) == node) {
            CPU_SET(cpu, &cores);
        }
    }
    if (CPU_COUNT(&cores) == 0) {
        return "this process may use none of its cores";
    }
    binding->team = team_of_allowed_cores();
    binding->bound = true;
    return place_team(binding, &cores, node) ? NULL : "the system refused to move the threads";
}

void numa_binding_begin(NumaBinding *binding, const char *root, const char *pci_bus_id,
                        bool wanted) {
    *binding = (NumaBinding){.outcome = {"not bound: the system names no node for the GPU"}};
    Label path = label_of("/sys/bus/pci/devices/%s/numa_node", pci_bus_id);
    Label text = system_read(root, path.text, "");
    int node = text.text[0] ? (int)strtol(text.text, NULL, 10) : -1;
    if (node < 0) {
        return;
    }
    const char *obstacle = wanted ? bind_to(binding, node) : "binding was turned off";
    binding->warning = obstacle != NULL;
    binding->outcome = obstacle ? label_of("not bound to the GPU's node %d: %s", node, obstacle)
                                : label_of("bound to the GPU's node %d", node);
}

void numa_binding_end(NumaBinding *binding) {
    if (binding->bound) {
        place_team(binding, &binding->before, LOCAL_ALLOCATION);
        binding->bound = false;
    }
}
