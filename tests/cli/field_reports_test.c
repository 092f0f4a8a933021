// What went wrong for people in public threads, and what memstrat does about each. The NUMA report
// is in tests/unit/system_test.c, and first touch in tests/runtime/traffic_test.c.
#include "support/made_up.h"
#include "support/shell.h"

TestSuite(field_reports, .init = enter_scratch_folder, .fini = leave_scratch_folder);

// Unwrapped, so that a phrase is found wherever the line would have broken.
static const char *report_of(const char *machine, const char *arguments) {
    return shell(0, "%s memstrat-sim %s" QUICK "--json r.json --markdown -", machine, arguments)
        .out;
}

#define STATUS_OF(index) text_at("r.json", "cases.0.results." #index ".status")
#define REASON_OF(index) text_at("r.json", "cases.0.results." #index ".reason")

// numba/numba#5130, torch/cutorch#216. The simulator refuses pageable buffers and blocking streams.
Test(field_reports, pinned_streams_overlap_and_one_stream_does_not) {
    assert_lacks(report_of("", "timeline --size 1M --strategy streams --chunks 8 --streams 4"),
                 "| 0% | 0% |");
    const char *report =
        report_of("", "timeline --size 1M --strategy streams --chunks 8 --streams 1");
    assert_contains(report, "| 0% | 0% | 0% |");
    assert_contains(report, "one stream runs everything in order");
}

// cupy/cupy#2588
Test(field_reports, streams_do_not_help_a_small_workload) {
    assert_contains(report_of("", "timeline --elements 1 --work 0 --copies engine --direct none"),
                    "the data is too small");
}

// NVIDIA/nvbandwidth#11
Test(field_reports, duplex_is_measured_and_shown) {
    assert_contains(report_of("", "--size 64K"), "both ways at once takes");
    cr_assert_gt(json_number_value(json_at("r.json", "cases.0.limits.duplex_s")), 0);
}

// rapidsai/rmm#2023, intel/llvm#4809
Test(field_reports, prefetch_is_not_tried_on_wsl, .disabled = !MEMSTRAT_MANAGED) {
    report_of("MEMSTRAT_SIM_DEVICE=wsl", "--size 64K --strategy managed,managed-on-demand");
    assert_contains(REASON_OF(0), "concurrent managed access");
    cr_assert_str_eq(STATUS_OF(1), "ok");
}

// ptal/turbo#17
Test(field_reports, the_rest_run_without_managed_memory) {
    const char *report = report_of("MEMSTRAT_SIM_DEVICE=no-managed", "--size 64K");
    assert_contains(REASON_OF(3),
                    MEMSTRAT_MANAGED ? "does not support managed" : "-DMEMSTRAT_MANAGED=OFF");
    cr_assert_eq(occurrences(report, "| yes |\n") - occurrences(report, "memory | yes |"), 8);
}

// NVIDIA/cudf#16551
Test(field_reports, managed_memory_never_oversubscribes, .disabled = !MEMSTRAT_MANAGED) {
    report_of("MEMSTRAT_SIM_MEMORY=2097152", "--size 1M");
    assert_contains(REASON_OF(2),
                    "needs 3 MiB (3145728 bytes), more than 80% of the 2 MiB (2097152 bytes)");
    cr_assert_str_eq(STATUS_OF(4), "ok");
}

// microsoft/WSL#14078
Test(field_reports, the_pinned_limit_is_named) {
    report_of("MEMSTRAT_SIM_PINNED=7M", "--size 4M --threads 1");
    assert_contains(REASON_OF(4), "4 MiB (4194304 bytes) of pinned host memory");
    cr_assert_str_eq(STATUS_OF(0), "ok");
    cr_assert_str_eq(STATUS_OF(5), "ok");
}

// ikawrakow/ik_llama.cpp#1517
Test(field_reports, slow_set_up_shows_progress_its_cost_and_when_it_pays) {
    assert_contains(
        shell(0, "script -qec 'memstrat-sim --size 4K --json r.json" QUICK "' /dev/null").out,
        "round 1 of 1, explicit-pinned");
    cr_assert_gt(json_number_value(json_at("r.json", "cases.0.results.1.setup_s")), 0);
    Record record = made_up_record();
    add_made_up_case(&record, 32 * GIB, RESULTS({"explicit", 12, 2}, {"explicit-pinned", 2, 42}));
    save_record(&record, "large.json");
    record_free(&record);
    assert_contains(shell(0, "memstrat advise --from large.json --runs 2 --markdown -").out,
                    "pays off only after 4 runs");
}

// alpaka-group/alpaka#1933
Test(field_reports, sizes_are_64_bit_and_overflow_is_refused) {
    shell(3, "memstrat-sim --elements 2^43 --strategy cpu --json r.json");
    cr_assert_eq(json_integer_value(json_at("r.json", "cases.0.workload.elements")),
                 (json_int_t)1 << 43);
    shell(2, "memstrat-sim --elements 2^62");
    shell(2, "memstrat-sim --size 18446744073709551620");
}

// NVIDIA/stdexec#1619, NVIDIA/cuda-samples#382. CI builds and runs this suite with both toolkits.
Test(field_reports, cuda_12_and_13_both_prefetch_and_describe_the_device) {
    report_of("", "--size 64K --strategy managed,explicit");
    const char *runtime = text_at("r.json", "device.runtime");
    cr_assert(strncmp(runtime, "12.", 3) == 0 || strncmp(runtime, "13.", 3) == 0);
    cr_assert_str_eq(STATUS_OF(1), MEMSTRAT_MANAGED ? "ok" : "skipped");
    cr_assert_gt(json_number_value(json_at("r.json", "device.peak_bytes_per_s")), 0);
}

// NVIDIA/TileGym#118. The simulator's L2 is 1 MiB.
Test(field_reports, a_kernel_figure_from_the_cache_is_flagged) {
    assert_contains(report_of("", "--size 256K --strategy explicit"), "fits in the L2 cache");
    assert_contains(report_of("", "--size 4M --strategy explicit"), "of the card's peak");
}

// NVIDIA/nvbench#4
Test(field_reports, units_are_stated_and_the_record_has_raw_counts) {
    assert_contains(report_of("", "--size 1MB --strategy explicit"), ": 977 KiB\n");
    cr_assert_eq(json_integer_value(json_at("r.json", "cases.0.workload.elements")), 250000);
    assert_contains(shell(0, "memstrat report r.json --html -").out, "A GB is 10^9 bytes");
}

// NVIDIA/nvbandwidth#57. The tools here are mocks; CI builds through the real conda route.
Test(field_reports, without_root_or_nvcc_the_set_up_uses_conda_or_says_what_to_install) {
    const char *as_a_user = "mkdir -p bin; cp -r \"$SOURCE\"/{run.sh,scripts} .; ln -sf $(type -P "
                            "bash dirname env mkdir readlink tail) bin\n"
                            "printf '#!/bin/sh\\necho 1000' >bin/id; chmod +x bin/id; export "
                            "CUDACXX=/no/nvcc; unset MEMSTRAT_TOOLCHAIN";
    assert_contains(shell(1, "%s; PATH=$PWD/bin ./run.sh", as_a_user).err, "micromamba");
    shell(
        0,
        "printf '#!/bin/sh\\necho \"$@\" >asked; exit 7' >bin/micromamba; chmod +x bin/micromamba");
    assert_contains(shell(1, "%s; PATH=$PWD/bin ./run.sh", as_a_user).err, "Installing");
    assert_contains(file_text("asked"), "conda-forge");
    assert_contains(file_text("asked"), "cuda-nvcc");
}

// ollama/ollama#8809. The mock nvcc refuses every compiler but g++-9.
Test(field_reports, a_compiler_that_nvcc_refuses_is_replaced_or_named) {
    const char *as_a_user =
        "mkdir -p bin; printf '#!/bin/sh\\ncase \"$*\" in *version*) echo release 12.0;; *g++-9*) "
        ";; *) echo unsupported GNU version; exit 1;; esac' >bin/nvcc\n"
        "chmod +x bin/*; export PATH=$PWD/bin:$PATH CUDACXX=$PWD/bin/nvcc; source "
        "\"$SOURCE/scripts/setup.sh\"";
    assert_contains(shell(1, "%s; choose_host_compiler \"$CUDACXX\"", as_a_user).err,
                    "unsupported GNU version");
    assert_contains(
        shell(0,
              "touch bin/g++-9; %s; choose_host_compiler \"$CUDACXX\"; echo \"${cmake_args[@]}\"",
              as_a_user)
            .out,
        "HOST_COMPILER=");
}

Test(field_reports, run_sh_works_through_a_link_and_in_a_checkout_that_was_moved) {
    shell(0,
          "mkdir -p moved/build/CMakeFiles bin; cp -r \"$SOURCE\"/{run.sh,scripts} moved; ln -s "
          "../moved/run.sh bin/memstrat-run\n"
          "echo CMAKE_HOME_DIRECTORY:INTERNAL=/where/it/was >moved/build/CMakeCache.txt\n"
          "printf '#!/bin/sh\\necho cmake version 3.99; ! test -e moved/build/CMakeCache.txt' "
          ">bin/cmake; printf '#!/bin/sh\\necho ran' >moved/build/memstrat\n"
          "printf '#!/bin/sh\\necho release 13.0' >bin/nvcc; chmod +x bin/* moved/build/memstrat");
    cr_assert_str_eq(shell(0, "unset MEMSTRAT_BUILD MEMSTRAT_TOOLCHAIN; CUDACXX=$PWD/bin/nvcc "
                              "PATH=$PWD/bin:$PATH memstrat-run --version")
                         .out,
                     "ran\n");
}

Test(field_reports, plain_cmake_without_nvcc_says_what_to_do) {
    assert_contains(shell(1, "CUDACXX=/no/nvcc cmake -S \"$SOURCE\" -B b").err, "./run.sh");
}
