#include "platform/numa.h"

#include "platform/system.h"
#include "platform/thread_pool.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POLICY_DEFAULT, POLICY_PREFERRED, MAX_NODES = 1024, WORD_BITS = 8 * sizeof(long) };

int numa_node_of(const char *root, const char *pci_bus_id) {
    Label text =
        system_read(root, label_of("/sys/bus/pci/devices/%s/numa_node", pci_bus_id).text, "");
    long node = text.text[0] ? strtol(text.text, NULL, 10) : -1;
    return node < MAX_NODES ? (int)node : -1;
}

static cpu_set_t cores_of_node(const char *root, int node) {
    Label path = label_of("/sys/devices/system/node/node%d/cpulist", node);
    return cores_in_list(system_read(root, path.text, "").text);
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
    unsigned long nodes[MAX_NODES / WORD_BITS + 1] = {0};
    if (node < 0) {
        return syscall(SYS_set_mempolicy, POLICY_DEFAULT, NULL, 0) == 0;
    }
    nodes[node / WORD_BITS] = 1UL << node % WORD_BITS;
    return syscall(SYS_set_mempolicy, POLICY_PREFERRED, nodes, MAX_NODES + 1) == 0;
}

// Workers follow, as a thread gets its help from the pool of its own placement.
static bool place_thread(const NumaBinding *binding, const cpu_set_t *cores, int node) {
    bool placed = (!binding->moved_threads || sched_setaffinity(0, sizeof *cores, cores) == 0) &&
                  (!binding->set_policy || prefer_node(node));
    pool_note_node(binding->set_policy ? node : -1);
    return placed;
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
        threads = label_of("threads stay where OpenMP put them, %s the GPU's node %d",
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
    cpu_set_t affinity = affinity_of(0);
    binding->before = affinity_without_openmp(&affinity);
    cpu_set_t near = wish.node < 0 ? binding->before : cores_of_node(wish.root, wish.node);
    CPU_AND(&near, &near, &binding->before);
    bool users_binding = !CPU_EQUAL(&affinity, &binding->before);
    bool reachable = CPU_COUNT(&near) > 0;
    cpu_set_t own = share_of_cores(reachable ? &near : &binding->before, wish);
    const char *policy = wish.node < 0 ? NULL : policy_obstacle(wish.node);
    binding->set_policy = wish.node >= 0 && !policy;
    binding->moved_threads = !users_binding && (reachable || wish.sharers > 1);
    bool placed = place_thread(binding, &own, wish.node);
    if (wish.node >= 0) {
        binding->warning =
            users_binding ? !CPU_EQUAL(&near, &binding->before) : !(placed && reachable);
        binding->outcome = describe(binding, wish, users_binding, policy);
    }
}

void numa_binding_end(NumaBinding *binding) {
    if (binding->moved_threads || binding->set_policy) {
        place_thread(binding, &binding->before, -1);
    }
    binding->moved_threads = binding->set_policy = false;
}
