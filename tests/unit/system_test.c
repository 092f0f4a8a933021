// Limits and NUMA, read from a made-up /proc and /sys.
#include "gpu/numa.h"
#include "host/system.h"
#include "support/shell.h"

TestSuite(system, .init = enter_scratch_folder, .fini = leave_scratch_folder);

static void put(const char *path, const char *text) {
    shell(0, "mkdir -p \"$(dirname '%s')\" && echo '%s' > '%s'", path, text, path);
}

Test(system, a_version_2_cgroup_and_its_parents_bound_memory_and_cores) {
    cr_assert_eq(system_available_memory("."), SIZE_MAX);
    put("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB");
    put("proc/self/cgroup", "0::/outer/inner");
    put("sys/fs/cgroup/outer/inner/memory.max", "max");
    put("sys/fs/cgroup/outer/inner/cpu.max", "max 100000");
    cr_assert(system_available_memory(".") == 8000 * KIB && system_core_quota(".") == SIZE_MAX);
    put("sys/fs/cgroup/outer/memory.max", "5000");
    put("sys/fs/cgroup/outer/memory.current", "3000");
    put("sys/fs/cgroup/outer/memory.stat", "active_file 7\ninactive_file 500");
    put("sys/fs/cgroup/outer/cpu.max", "250000 100000");
    cr_assert(system_available_memory(".") == 2500 && system_core_quota(".") == 3);
}

Test(system, a_version_1_cgroup_seen_from_a_container) {
    put("proc/self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
    cr_assert(system_available_memory(".") == 8000 && system_core_quota(".") == 2);
}

static NumaBinding bind_to_node(const char *node, bool wanted) {
    NumaBinding binding;
    put("sys/bus/pci/devices/0000:01:00.0/numa_node", node);
    numa_binding_begin(&binding, ".", "0000:01:00.0", wanted);
    return binding;
}

// From the field: mpicbg-scicomp/gearshifft#82, where a remote node cut the upload to a third.
Test(system, binds_to_the_gpus_node_or_warns) {
    NumaBinding binding = bind_to_node("-1", true);
    cr_assert(!binding.bound && !binding.warning);
    binding = bind_to_node("0", false);
    cr_assert(!binding.bound && binding.warning);
    binding = bind_to_node("999", true);
    cr_assert(!binding.bound && binding.warning);
    assert_contains(binding.outcome.text, "not bound to the GPU's node 999: ");

    cpu_set_t before;
    cpu_set_t after;
    sched_getaffinity(0, sizeof before, &before);
    binding = bind_to_node("0", true);
    if (binding.warning) {
        cr_skip_test("%s", binding.outcome.text);
    }
    cr_assert_str_eq(binding.outcome.text, "bound to the GPU's node 0");
    numa_binding_end(&binding);
    sched_getaffinity(0, sizeof after, &after);
    cr_assert(CPU_EQUAL(&before, &after));
}
