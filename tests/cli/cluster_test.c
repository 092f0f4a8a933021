// Several GPUs, ranks and fleets, on the simulator. tests/launcher_check.sh uses real launchers.
#include "base/format.h"
#include "results/summary.h"
#include "support/made_up.h"
#include "support/shell.h"

#define RUN "memstrat-sim --size 64K --strategy explicit,streams,cpu --chunks 2 --streams 2" QUICK

TestSuite(cluster, .init = enter_scratch_folder, .fini = leave_scratch_folder);

Test(cluster, each_gpu_is_measured_alone_and_together) {
    Printed run =
        shell(0, "MEMSTRAT_SIM_GPUS=3 " RUN
                 "--device all --together --json all.json --csv 'gpu{device}.csv' --html all.html");
    assert_contains(run.out, "3 GPUs at the same moment");
    cr_assert_eq(occurrences(run.out, "total GB/s"), 3);
    cr_assert_str_neq(text_at("all.json", "0.device.uuid"), text_at("all.json", "2.device.uuid"));
    cr_assert(json_number_value(json_at("all.json", "2.cases.0.results.1.together_s")) > 0 &&
              json_array_size(json_at("all.json", "1.neighbours")) == 2);
    cr_assert_str_eq(shell(0, "memstrat report all.json").out, run.out);
    assert_contains(file_text("gpu2.csv"),
                    ",reason,host,uuid,pci_bus_id,upload_s,download_s,duplex_s,");
    assert_contains(file_text("gpu2.csv"), "-000000000002,ffff:02:00.0,");
    assert_contains(shell(2, "memstrat compare all.json all.json").err, "holds 3 records");
    shell(0, "MEMSTRAT_SIM_GPUS=3 " RUN "--device 2 --json one.json");
    cr_assert_eq(json_integer_value(json_at("one.json", "device.index")), 2);
}

Test(cluster, one_gpu_failing_neither_hangs_nor_loses_the_others) {
    Printed run =
        shell(1, "MEMSTRAT_SIM_GPUS=3 MEMSTRAT_SIM_ODD_GPU=1 MEMSTRAT_SIM_ODDITY=faulty " RUN
                 "--device 0,1,2 --together --json r.json");
    assert_contains(run.err, "GPU 1: the CUDA context was lost");
    cr_assert(json_is_true(json_at("r.json", "1.partial")) &&
              json_number_value(json_at("r.json", "2.cases.0.results.0.together_s")) > 0);
    // These calls fall in the pass together.
    for (int call = 800; call <= 1000; call += 50) {
        shell(1,
              "rm r.json; MEMSTRAT_SIM_GPUS=2 MEMSTRAT_SIM_FAIL=%d MEMSTRAT_SIM_FAIL_CODE=700 "
              "timeout 100 " RUN "--repeats 4 --device all --together --json r.json",
              call);
        cr_assert_neq(json_is_true(json_at("r.json", "0.partial")),
                      json_is_true(json_at("r.json", "1.partial")));
    }
}

Test(cluster, a_size_that_no_gpu_can_take_is_refused_for_each) {
    Printed run =
        shell(3, "MEMSTRAT_SIM_GPUS=2 " RUN "--size 8TiB --device all --together --json r.json");
    assert_contains(run.err, "of host memory");
}

#define OPEN_MPI                                                                                   \
    "OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_LOCAL_RANK=1 "                  \
    "OMPI_COMM_WORLD_LOCAL_SIZE=2 MEMSTRAT_SIM_GPUS=4 "

Test(cluster, a_rank_takes_its_gpu_and_its_own_file) {
    shell(0, OPEN_MPI "CUDA_VISIBLE_DEVICES=2,3 " RUN
                      "--json '{host}-{device}.json' --csv 'r{rank}.csv'; mv \"$(uname "
                      "-n)-1.json\" r.json; test -s r3.csv");
    cr_assert_str_eq(text_at("r.json", "device.pci_bus_id"), "ffff:03:00.0");
    cr_assert_eq(json_integer_value(json_at("r.json", "host.rank")), 3);
    shell(0, OPEN_MPI RUN "--device 2 --json '{rank}.json'; grep -q ffff:02 3.json");
    static const char *const clashes[] = {"--json r.json", "--json '{host}.json'",
                                          "--csv '{device}.csv'", "--svg charts",
                                          "--device 0 --json '{host}{device}.json'"};
    for (size_t i = 0; i < COUNT_OF(clashes); i++) {
        assert_contains(shell(2, OPEN_MPI RUN "%s", clashes[i]).err, "put {rank} in its name");
    }
    shell(2, OPEN_MPI "CUDA_VISIBLE_DEVICES=3 " RUN "--json '{host}{device}.json'");
    shell(0, "SLURM_NTASKS=8 SLURM_PROCID=0 " RUN "--json batch-script.json");
}

Test(cluster, every_launcher_gives_a_rank_its_gpu_and_its_file) {
    static const char *const ranks[] = {
        "PMI_RANK=5 PMI_SIZE=8 PMI_LOCAL_RANK=2",
        "PMI_RANK=5 PMI_SIZE=8 PMI_LOCAL_RANK=2 PMI_LOCAL_SIZE=3",
        "PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=2 MPI_LOCALNRANKS=3",
        "PALS_RANKID=5 PALS_LOCAL_RANKID=2",
        "FLUX_TASK_RANK=5 FLUX_TASK_LOCAL_ID=2 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0",
        "JSM_NAMESPACE_RANK=5 JSM_NAMESPACE_SIZE=8 JSM_NAMESPACE_LOCAL_RANK=2",
        "TORCHELASTIC_RUN_ID=x RANK=5 WORLD_SIZE=8 LOCAL_RANK=2 PMI_RANK=0 PMI_LOCAL_RANK=0",
        "RANK=5 WORLD_SIZE=8 LOCAL_RANK=2",
        "PMI_RANK=5 PMI_SIZE=8 SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=5 SLURM_LOCALID=2",
    };
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        shell(0, "rm -f r5.json; MEMSTRAT_SIM_GPUS=4 %s " RUN "--json r{rank}.json", ranks[i]);
        cr_assert_eq(json_integer_value(json_at("r5.json", "device.index")), 2, "%s", ranks[i]);
        assert_contains(shell(2, "%s " RUN "--json r.json", ranks[i]).err, "put {rank}");
    }
    shell(0, "MEMSTRAT_SIM_GPUS=4 PMIX_RANK=7 " RUN "--json r{rank}.json");
    cr_assert_eq(json_integer_value(json_at("r7.json", "device.index")), 3);
}

#define LENIENT_FLEET "memstrat fleet . --fail-above 10000%% --markdown -"

Test(cluster, a_fleet_fails_on_a_missing_rank_and_on_a_gpu_with_another_output) {
    const char *rank = "MEMSTRAT_SIM_GPUS=3 PMI_SIZE=3 " RUN "--json r{rank}.json";
    shell(0, "PMI_RANK=0 %s && PMI_RANK=2 %s", rank, rank);
    assert_contains(shell(4, LENIENT_FLEET).out, "rank 1 of 3");
    shell(0, "PMI_RANK=1 %s && " LENIENT_FLEET, rank);
    const char *report =
        shell(4, "sed -i 's/\"checksum\": \"/&0/' r0.json; " LENIENT_FLEET " --csv f.csv").out;
    assert_contains(report, "Likely cause: another output");
    assert_contains(shell(0, "grep 'another output' f.csv").out, "r0.json");
    cr_assert_eq(occurrences(file_text("f.csv"), "another output"), 1);
    shell(0, "PMI_RANK=0 %s --seed 1 && " LENIENT_FLEET, rank);
}

// Eight hosts. Some are slow, each with its own cause, and on one zero-copy is the faster.
static void make_fleet(void) {
    shell(0, "mkdir -p all/deeper");
    for (size_t i = 0; i < 11; i++) {
        Record record = made_up_record();
        double slow = i >= 1 && i <= 4 ? 1.5 : 1 + 0.001 * (double)i;
        Label name = label_of(i == 1 ? "<node1>" : "node%zu", i);
        Case *one = add_made_up_case(&record, i == 10 ? GIB : MIB,
                                     RESULTS({"streams", 1e-3 * slow},
                                             {"zero-copy", i == 6 ? 0.9e-3 : 1.1e-3 * slow},
                                             {"explicit", 9e-3 * slow}));
        record.host.name = name.text;
        record.device.pcie = (Pcie){5, i == 1 ? 8 : 16, 5, 16};
        record.host.numa_warning = i == 2;
        record.conditions = (Conditions){i == 3 ? "temperature" : "", i == 4};
        one->results[2].status = i == 5 ? STATUS_WRONG : STATUS_OK;
        cr_assert(record_summarise(&record));
        save_record(&record, label_of("all/%s%zu.json", i % 2 ? "deeper/" : "", i).text);
        record_free(&record);
    }
}

Test(cluster, a_fleet_names_its_outliers_and_their_causes) {
    make_fleet();
    const char *report = shell(4, "memstrat fleet all --fail-above 10%% --markdown - --json f.json "
                                  "--csv f.csv --junit f.xml --html f.html")
                             .out;
    static const char *const phrases[] = {"11 records in 2 groups",
                                          "5 outliers",
                                          "Likely cause: narrowed PCIe link",
                                          "Likely cause: remote NUMA node",
                                          "Likely cause: throttling",
                                          "Likely cause: shared GPU",
                                          "Likely cause: wrong result",
                                          "not the same everywhere: streams on 9, zero-copy on 1"};
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        assert_contains(report, phrases[i]);
    }
    cr_assert_str_eq(text_at("f.json", "groups.0.ranking.0.host"), "node0");
    cr_assert_eq(occurrences(file_text("f.csv"), "\n"), 12);
    assert_contains(file_text("f.xml"), "tests=\"11\" failures=\"5\"");
    assert_contains(file_text("f.html"), "id=\"distribution-1\"");
    assert_lacks(file_text("f.html"), "<node1>");
    shell(0, "memstrat fleet all; rm all/deeper/5.json; memstrat fleet all --fail-above 60%%");
}

Test(cluster, a_bad_record_is_listed_fails_the_gate_and_stops_nothing) {
    make_fleet();
    Printed run = shell(
        4, "mkdir few; cp all/0.json few; head -c 300 all/8.json >few/cut.json; sed "
           "'s/\"partial\": false/\"partial\": true/' all/8.json >few/half.json\n"
           "echo notes >few/README; memstrat fleet few gone.json --fail-above 10%% --markdown -");
    assert_contains(run.out, "cut.json: line");
    assert_contains(run.out, "half.json: partial");
    assert_contains(run.out, "gone.json: No such file");
    assert_contains(run.out, "2 records in 1 group");
    shell(0, "rm few/[ch]*; for i in 1 2; do memstrat fleet few --fail-above 10%% --json "
             "few/fleet.json || exit; done");
    assert_contains(shell(2, "memstrat fleet few --json few/0.json").err, "is an input");
    shell(2, "mkdir none; memstrat fleet none");
}
