// Limits and NUMA, read from a made-up /proc and /sys.
#include "platform/affinity.h"
#include "platform/cuda_check.h"
#include "platform/numa.h"
#include "platform/system.h"
#include "support/shell.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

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
    put("sys/fs/cgroup/outer/memory.stat", "file 900\nshmem 393\nactive_file 7\ninactive_file 500");
    put("sys/fs/cgroup/outer/cpu.max", "250000 100000");
    cr_assert(system_available_memory(".") == 2507 && system_core_quota(".") == 3);
}

Test(system, a_version_1_cgroup_seen_from_a_container) {
    put("proc/self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
    cr_assert(system_available_memory(".") == 8000 && system_core_quota(".") == 2);
    put("sys/fs/cgroup/memory/memory.stat",
        "inactive_file 1\nactive_file 2\ntotal_inactive_file 30\ntotal_active_file 900");
    cr_assert_eq(system_available_memory("."), 8930);
}

static NumaBinding bind_to_node(const char *node, bool wanted) {
    NumaBinding binding;
    put("sys/bus/pci/devices/0000:01:00.0/numa_node", node);
    put("sys/devices/system/node/node0/cpulist", "0-3,4,5-1023");
    numa_binding_begin(&binding, (NumaWish){".", numa_node_of(".", "0000:01:00.0"), wanted});
    return binding;
}

// From the field: mpicbg-scicomp/gearshifft#82, where a remote node cut the upload to a third.
Test(system, binds_to_the_gpus_node_or_warns) {
    NumaBinding binding = bind_to_node("-1", true);
    cr_assert(!binding.moved_threads && !binding.warning);
    binding = bind_to_node("0", false);
    cr_assert(!binding.moved_threads && binding.warning);
    binding = bind_to_node("999", true);
    cr_assert(!binding.moved_threads && binding.warning);
    assert_contains(binding.outcome.text, "not bound to the GPU's node 999: ");
    binding = bind_to_node("0", true);
    cr_assert(!binding.warning &&
              strstr(binding.outcome.text, "bound to the GPU's node 0") == binding.outcome.text);
    numa_binding_end(&binding);
}

Test(system, gpus_on_one_node_divide_its_cores_and_give_them_back) {
    cpu_set_t sets[4];
    sched_getaffinity(0, sizeof sets[2], &sets[2]);
    for (size_t sharer = 0; sharer < 2; sharer++) {
        NumaBinding binding;
        numa_binding_begin(&binding, (NumaWish){".", -1, true, sharer, 2});
        sched_getaffinity(0, sizeof sets[sharer], &sets[sharer]);
        numa_binding_end(&binding);
    }
    sched_getaffinity(0, sizeof sets[3], &sets[3]);
    cr_assert(CPU_EQUAL(&sets[2], &sets[3]));
    CPU_XOR(&sets[3], &sets[0], &sets[1]);
    cr_assert(CPU_COUNT(&sets[2]) == 1 || CPU_EQUAL(&sets[2], &sets[3]));
}

// As under Docker's default profile.
Test(system, a_forbidden_memory_policy_is_said) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_set_mempolicy, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}) !=
            0) {
        cr_skip_test("no seccomp here");
    }
    NumaBinding binding = bind_to_node("0", true);
    assert_contains(binding.outcome.text, "the system allows no memory policy");
    cr_assert(binding.moved_threads && !binding.set_policy);
}

Test(system, the_hardware_threads_of_a_core_count_once) {
    put("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,4");
    put("sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "2-3");
    cpu_set_t cores = cores_in_list("0,2-4,7");
    cr_assert_eq(physical_cores_in(".", &cores), 3);
}

Test(system, an_arm_cpu_has_a_name) {
    put("proc/cpuinfo", "processor : 0\nCPU implementer : 0x41\nCPU part : 0xd4f");
    cr_assert_str_eq(system_cpu_name(".").text, "Arm Neoverse V2");
    put("proc/cpuinfo", "CPU implementer : 0x61\nCPU part : 0x022");
    assert_contains(system_cpu_name(".").text, "implementer 0x61");
}

Test(system, every_error_at_start_up_has_a_fix) {
    for (int code = 1; code <= 999; code++) {
        Error error = {0};
        cr_assert(!cuda_started(&error, (cudaError_t)code, "a call") &&
                      error.kind == ERROR_UNAVAILABLE && strchr(error.text, ';'),
                  "%s", error.text);
        cr_assert(code != 802 || strstr(error.text, "fabricmanager"));
    }
}

Test(system, pins_survive_a_fork_from_linux_5_12) {
    static const char *const releases[] = {"4.18.0-553.el8", "5.4.0", "5.12.0", "6.1.0-18-amd64"};
    for (size_t i = 0; i < COUNT_OF(releases); i++) {
        put("proc/sys/kernel/osrelease", releases[i]);
        cr_assert_eq(system_fork_keeps_pins("."), i >= 2, "%s", releases[i]);
    }
}
