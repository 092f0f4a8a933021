// What CI relies on: gates that fail when they should, and files that survive a kill.
#include "support/shell.h"

#include <signal.h>
#include <stdio.h>

#define FIXTURE "\"$SOURCE/tests/fixtures/format-1.json\""
#define RUN "memstrat-sim --size 4K --repeats 6 --rounds 1 --strategy explicit,zero-copy,cpu "

TestSuite(gates, .init = enter_scratch_folder, .fini = leave_scratch_folder);

// Saves the fixture after a line of Python has changed its record `r` and its results `s`.
static void edit(const char *fixture, const char *to, const char *change) {
    shell(
        0,
        "python3 -c 'import json; r = json.load(open(\"%s/tests/fixtures/%s.json\")); c = "
        "r[\"cases\"][0]\n"
        "s = {x[\"strategy\"]: x for x in c[\"results\"]}\n%s\njson.dump(r, open(\"%s\", \"w\"))'",
        SOURCE_FOLDER, fixture, change, to);
}

static const char *gate(int status, const char *files) {
    return shell(status,
                 "memstrat compare %s --fail-above 5%% --markdown - --json c.json --junit c.xml",
                 files)
        .out;
}

Test(gates, a_result_that_is_lost_in_any_way_fails_with_its_reason) {
    shell(0, RUN "--json a.json; MEMSTRAT_SIM_PINNED=1 " RUN "--json b.json");
    assert_contains(
        shell(4, "memstrat compare a.json b.json --fail-above 10000%% --markdown -").out,
        "zero-copy (lost): could not allocate");
    edit("format-1", "partial.json", "r[\"partial\"] = True; r[\"cases\"] = []");
    assert_contains(gate(4, FIXTURE " partial.json"), "B is partial");
    edit("format-1", "fewer.json", "c[\"results\"].remove(s[\"streams\"])");
    assert_contains(gate(4, FIXTURE " fewer.json"), "streams (lost): B does not have it");
    cr_assert_eq(json_integer_value(json_at("c.json", "regressions")), 1);
    assert_contains(file_text("c.xml"), "failures=\"1\"");
    gate(4, FIXTURE " fewer.json --strategy streams");
    gate(0, "fewer.json " FIXTURE);
    assert_contains(file_text("c.xml"), "message=\"only in B\"");
}

Test(gates, anything_wrong_or_failed_in_b_fails) {
    edit("format-1", "b.json", "s[\"managed\"].update(status=\"wrong\", reason=\"index 7\")");
    assert_contains(gate(4, FIXTURE " b.json"), "wrong: REGRESSION");
    edit("format-1", "b.json", "c[\"limits\"][\"error\"] = \"a call failed\"");
    assert_contains(gate(4, FIXTURE " b.json"), "the floor (failed): a call failed");
}

Test(gates, recalibration_excuses_nothing_and_too_few_runs_prove_nothing) {
    edit("format-1-timeline", "b.json",
         "c[\"workload\"][\"work\"] *= 2\nfor x in s.values(): x[\"samples_s\"] = [2 * t for t in "
         "x[\"samples_s\"]]");
    assert_contains(gate(4, "\"$SOURCE/tests/fixtures/format-1-timeline.json\" b.json"),
                    "slower: REGRESSION");
    edit("format-1", "b.json", "s[\"streams\"][\"samples_s\"] = [1]");
    assert_contains(gate(0, FIXTURE " b.json"), "too few runs");
    assert_lacks(gate(0, FIXTURE " " FIXTURE), "noisy");
}

Test(gates, the_link_the_address_and_the_build_are_compared) {
    edit("format-1", "b.json",
         "r[\"device\"][\"pci_bus_id\"] = \"0000:ff:00.0\"; r[\"host\"][\"build\"] = \"Debug\"; "
         "c[\"limits\"][\"download_s\"] *= 2");
    const char *report = gate(0, FIXTURE " b.json");
    assert_contains(report, "| PCI address |");
    assert_contains(report, "| best download bandwidth |");
    assert_contains(report, "| build | - | Debug |");
    assert_contains(shell(0, "memstrat report b.json").out, "not an optimised build");
}

// The copy of the fixture has these rounds, and its streams takes so many times as long.
static void with_host_speeds(const char *to, const char *gigabytes, double slowing) {
    char change[300];
    snprintf(change, sizeof change,
             "c[\"rounds\"] = [g and {\"host_bytes_per_s\": g * 1e9} for g in (%s)]\n"
             "s[\"streams\"][\"samples_s\"] = [%g * t for t in s[\"streams\"][\"samples_s\"]]",
             gigabytes, slowing);
    edit("format-1", to, change);
}

Test(gates, a_change_in_the_hosts_memory_speed_is_named_and_excuses_nothing) {
    with_host_speeds("a.json", "30, 61, 60", 1);
    with_host_speeds("b.json", "56, None, 56", 1.3);
    const char *report = gate(4, "a.json b.json");
    assert_contains(report, "The host's memory was slower in B");
    assert_contains(report, "copied 56.0 GB/s instead of 60.0 GB/s");
    assert_lacks(report, "Nothing recorded differs");
    cr_assert_str_eq(text_at("c.json", "drifts.0.what"), "host memory");
    assert_contains(file_text("c.xml"), "s memory was slower too");
    assert_contains(gate(0, "b.json a.json"), "The host's memory was faster in B");

    with_host_speeds("b.json", "40, 40, 40", 1);
    assert_contains(gate(0, "a.json b.json"), "| host memory bandwidth | 60.0 GB/s | 40.0 GB/s |");
    with_host_speeds("b.json", "59, 59, 59", 1.3);
    assert_contains(gate(4, "a.json b.json"), "Nothing recorded differs");
    assert_lacks(gate(4, FIXTURE " b.json"), "The host's memory was");
}

Test(gates, each_round_records_the_hosts_memory_speed_beside_the_links) {
    shell(0, "memstrat-sim --size 4K --repeats 4 --rounds 4 --strategy explicit --json gpu.json\n"
             "memstrat-sim --size 4K --repeats 2 --strategy cpu --json cpu.json");
    cr_assert_eq(json_array_size(json_at("gpu.json", "cases.0.rounds")), 4);
    cr_assert_gt(json_number_value(json_at("gpu.json", "cases.0.rounds.3.host_bytes_per_s")), 0);
    cr_assert_gt(json_number_value(json_at("gpu.json", "cases.0.rounds.3.duplex_s")), 0);
    cr_assert_gt(json_number_value(json_at("cpu.json", "cases.0.rounds.1.host_bytes_per_s")), 0);
    cr_assert(json_is_null(json_at("cpu.json", "cases.0.rounds.1.duplex_s")));
}

Test(gates, strategy_and_skip_choose_what_is_judged_and_the_rest_is_named) {
    with_host_speeds("b.json", "", 1.3);
    gate(4, FIXTURE " b.json --strategy streams");
    gate(4, FIXTURE " b.json --strategy all --skip cpu");
    gate(0, FIXTURE " b.json --strategy explicit,cpu");
    cr_assert_eq(json_array_size(json_at("c.json", "results")), 2);
    assert_contains(gate(0, FIXTURE " b.json --skip streams"), "Left out, as asked: streams.");
    cr_assert_str_eq(text_at("c.json", "left_out.0"), "streams");
    assert_lacks(file_text("c.xml"), "\"streams\"");

    edit("format-1", "b.json", "s[\"streams\"].update(status=\"wrong\", reason=\"index 7\")");
    assert_contains(gate(0, FIXTURE " b.json --skip streams"),
                    "a wrong or failed result of streams, which is not counted");
    edit("format-1", "b.json", "s[\"streams\"].update(strategy=\"later\", status=\"wrong\")");
    gate(4, FIXTURE " b.json --skip streams");
    gate(0, FIXTURE " b.json --strategy explicit");
}

static void assert_warns(const char *files, const char *topic, const char *words) {
    assert_contains(gate(0, files), words);
    cr_assert_str_eq(text_at("c.json", "warnings.0.topic"), topic);
    assert_contains(text_at("c.json", "warnings.0.text"), words);
    assert_contains(file_text("c.xml"), words);
}

Test(gates, what_passes_but_should_be_known_is_in_every_output) {
    assert_lacks(gate(0, FIXTURE " " FIXTURE), "Warning");
    edit("format-1", "b.json", "s[\"streams\"].update(status=\"wrong\")");
    assert_warns(FIXTURE " b.json --skip streams", "left out", "result of streams");
    edit("format-1", "b.json", "s[\"streams\"][\"samples_s\"] = [1]");
    assert_warns(FIXTURE " b.json", "noise", "the median of streams is");
    edit("format-1", "b.json", "r[\"source_hash\"] = \"new\"");
    assert_warns(FIXTURE " b.json", "kernel", "two different kernels");
    edit("format-1-timeline", "b.json", "c[\"workload\"][\"work\"] //= 2");
    assert_warns("\"$SOURCE/tests/fixtures/format-1-timeline.json\" b.json", "work",
                 "can hide a slower kernel");
}

Test(gates, another_output_fails_unless_the_inputs_or_the_order_of_a_sum_explain_it) {
    edit("format-1", "b.json", "for x in s.values(): x[\"checksum\"] = \"1\"");
    assert_contains(gate(4, FIXTURE " b.json"), "the output (wrong): it differs");
    assert_contains(file_text("c.xml"), "failures=\"1\"");
    edit("format-1", "b.json", "r[\"seed\"] = 9\nfor x in s.values(): x[\"checksum\"] = \"1\"");
    assert_warns(FIXTURE " b.json", "output", "the seeds or the given inputs differ");
    edit("format-1", "b.json", "for name, x in s.items(): x[\"checksum\"] = name");
    assert_warns(FIXTURE " b.json", "output", "no summary");
}

Test(gates, a_choice_that_would_judge_nothing_is_refused) {
    assert_contains(shell(2, "memstrat compare " FIXTURE " " FIXTURE " --strategy cpu,hybrid").err,
                    "neither record has a result of hybrid");
    assert_contains(shell(2, "memstrat compare " FIXTURE " " FIXTURE " --skip all").err,
                    "leaves no strategy");
}

Test(gates, a_slow_third_of_the_runs_does_not_crown_a_slower_strategy) {
    edit("format-1", "b.json",
         "t = s[\"streams\"][\"samples_s\"]; n = len(t) // 3; t[:n] = [1.45 * x for x in t[:n]]");
    shell(0, "memstrat report b.json --json out.json");
    cr_assert_str_neq(text_at("out.json", "cases.0.gpu_winner.strategy"), "explicit-pinned");
    cr_assert(json_is_false(json_at("out.json", "cases.0.gpu_winner.tie")));
}

Test(gates, advice_names_its_pipeline_and_points_out_another) {
    assert_contains(shell(0, "memstrat advise --from " FIXTURE " --markdown -").out,
                    "runs of vector add at");
    assert_contains(shell(0, "memstrat advise --pipeline dot --from " FIXTURE " --json a.json").out,
                    "this record is of vector add, not of dot");
    cr_assert(json_is_true(json_at("a.json", "advice.other_pipeline")));
}

Test(gates, require_exits_1_and_shows_in_junit) {
    const char *command = "MEMSTRAT_SIM_PINNED=1 memstrat-sim --size 4K" QUICK "--junit r.xml";
    shell(0, "%s --require explicit,cpu", command);
    assert_contains(shell(1, "%s --require explicit,streams", command).err,
                    "--require: streams did not run: could not allocate");
    shell(0, "python3 -c 'import xml.etree.ElementTree as x; s = x.parse(\"r.xml\").getroot()[0]\n"
             "assert [c.get(\"name\") for c in s if c.find(\"failure\") is not None] == "
             "[\"streams\"] and s.get(\"tests\") == \"12\"'");
    assert_contains(shell(1, "%s --strategy cpu --require explicit", command).err, "left out");
    assert_contains(shell(1, "MEMSTRAT_SIM_DEVICE=none %s --require explicit", command).err,
                    "no CUDA device");
}

#define SWEEP                                                                                      \
    "memstrat-sim sweep --elements 1,2,1000000 --work 300 --strategy cpu --repeats 300 --threads " \
    "1 "                                                                                           \
    "--json r.json "

Test(gates, whatever_ends_a_sweep_its_finished_cases_are_kept_and_resumed) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGXCPU, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        // The signal is sent when the third case, which is the only long one, has begun.
        shell(128 + signals[i],
              "rm -f r.json; bash -c 'exec " SWEEP
              "2> >(grep -q 3/3 && kill -%d $$; cat >/dev/null)'",
              signals[i]);
        cr_assert(json_is_true(json_at("r.json", "partial")));
        cr_assert_eq(json_array_size(json_at("r.json", "cases")), 2);
    }
    double first = json_number_value(json_at("r.json", "cases.1.results.0.samples_s.0"));
    assert_contains(shell(0, "memstrat report r.json").out, "PARTIAL");
    assert_contains(shell(2, "cp r.json kept; " SWEEP "--resume --seed 2").err, "another grid");
    assert_contains(shell(2,
                          "sed -i 's/\"name\": \"[^\"]*\"/\"name\": \"elsewhere\"/' r.json; " SWEEP
                          "--resume")
                        .err,
                    "another machine");
    Printed resumed =
        shell(0, "head -c -3 kept >r.json; echo ',{\"torn' >>r.json; " SWEEP "--resume");
    cr_assert(occurrences(resumed.err, "left") == 1 && json_is_false(json_at("r.json", "partial")));
    cr_assert(json_array_size(json_at("r.json", "cases")) == 3 &&
              json_number_value(json_at("r.json", "cases.1.results.0.samples_s.0")) == first);
    cr_assert_str_empty(shell(0, SWEEP "--resume").err);
}

Test(gates, an_interrupted_rerun_keeps_the_old_files_and_its_own_cases) {
    static const int signals[] = {SIGKILL, SIGINT};
    shell(0, "memstrat-sim sweep --elements 5,6,7 --strategy cpu --json r.json --csv r.csv" QUICK
             "&& sha1sum r.* >sums");
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        shell(128 + signals[i],
              "rm -f *.partial; bash -c 'exec " SWEEP
              "--csv r.csv 2> >(grep -q 3/3 && kill -%d $$; cat >/dev/null)'",
              signals[i]);
        shell(0, "sha1sum -c sums");
        cr_assert_eq(json_array_size(json_at("r.json.partial", "cases")), 2);
    }
    cr_assert_eq(occurrences(file_text("r.csv.partial"), "\n"), 3);
    assert_contains(shell(4, "memstrat fleet . --fail-above 5%% --markdown -").out,
                    "did not finish");
    assert_contains(shell(2, "memstrat compare r.json r.json --fail-above 5%%").err, "outdated");
    double first = json_number_value(json_at("r.json.partial", "cases.1.results.0.samples_s.0"));
    cr_assert_str_eq(shell(0, SWEEP "--csv r.csv --resume >/dev/null && echo r.*").out,
                     "r.csv r.json\n");
    cr_assert(json_is_false(json_at("r.json", "partial")) &&
              json_number_value(json_at("r.json", "cases.1.results.0.samples_s.0")) == first);
}

// Each of these would take many minutes, so ending at all shows that the signal was heeded.
Test(gates, a_signal_stops_long_host_work_and_the_timing_of_the_floor) {
    shell(130, "timeout --preserve-status -k 30 -s INT 1 memstrat-sim --work 1e6 --strategy cpu "
               "--size 64M");
    shell(130, "timeout --preserve-status -k 30 -s INT 1 memstrat-sim --passes 10000 --repeats "
               "10000 --strategy explicit --size 16K");
}

Test(gates, what_the_host_cannot_hold_is_refused_before_any_allocation) {
    shell(3,
          "MEMSTRAT_SIM_FAIL=12 MEMSTRAT_SIM_FAIL_CODE=700 memstrat-sim --size 8TiB --json r.json");
    assert_contains(text_at("r.json", "cases.0.results.4.reason"), "of host memory; available is");
}

Test(gates, a_report_states_what_really_ran) {
    Printed staged = shell(0, "memstrat-sim --size 1M --strategy streams-staged --chunks 4" QUICK);
    assert_contains(staged.out, "): 1 MiB\n");
    shell(0, "memstrat-sim --size 1M --strategy streams,explicit-pinned --chunks 1" QUICK
             "--json - | sed 's/\"simulated\": true/\"simulated\": false/' >r.json");
    assert_lacks(shell(0, "memstrat report r.json").out, "overlap");
}

Test(gates, each_link_time_is_that_of_its_own_direction) {
    shell(0, "memstrat-sim --pipeline dot --size 8M --strategy explicit --repeats 5 --json r.json");
    cr_assert_gt(json_number_value(json_at("r.json", "cases.0.limits.upload_bytes_per_s")), 0);
    // Nothing comes down, so this is a factor of thousands and no matter of timing.
    cr_assert_gt(json_number_value(json_at("r.json", "cases.0.limits.upload_s")),
                 json_number_value(json_at("r.json", "cases.0.limits.download_s")));
}

Test(gates, the_machine_is_recorded_and_warned_of) {
    static const char *const cases[][2] = {{"narrow", "It ran as PCIe 4 x4"},
                                           {"shared", "shared with 1 other process"},
                                           {"throttled", "(temperature)"},
                                           {"mig", "MIG instance"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(shell(0, "MEMSTRAT_SIM_ODDITY=%s " RUN "--markdown -", cases[i][0]).out,
                        cases[i][1]);
    }
    const char *plain = shell(0, RUN "--json r.json --markdown -").out;
    assert_lacks(plain, "Warning: the");
    assert_contains(plain, "PCIe 4 x16 carries at most 31.5");
    cr_assert_str_eq(text_at("r.json", "device.uuid"), "GPU-00000000-0000-0000-0000-000000000000");
    cr_assert(text_at("r.json", "host.name")[0] && text_at("r.json", "host.build")[0]);
}

Test(gates, odd_machines_run_all_that_they_can) {
    const char *command = "memstrat-sim --size 2M --chunks 3 --schedule per-engine --slot 1M "
                          "--direct none --gpu-share 50%" QUICK "--json r.json --markdown -";
    shell(
        0,
        "MEMSTRAT_SIM_DEVICE=wsl %s --require streams,streams-registered,streams-staged,zero-copy",
        command);
    shell(0,
          "MEMSTRAT_SIM_DEVICE=no-register %s --require "
          "explicit-pinned,streams,streams-staged,zero-copy,hybrid",
          command);
    cr_assert_gt(json_number_value(json_at("r.json", "cases.0.floor_s")), 0);
    assert_contains(shell(0, "MEMSTRAT_SIM_DEVICE=coherent %s", command).out, "not truly pinned");
    const char *jetson =
        shell(0, "MEMSTRAT_SIM_DEVICE=integrated %s --require explicit,zero-copy", command).out;
    assert_lacks(jetson, "GB/s up");
    cr_assert(json_is_null(json_at("r.json", "device.peak_bytes_per_s")));
}
