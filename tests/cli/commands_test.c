// Each command, run as a user runs it, on the simulator.
#include "support/made_up.h"
#include "support/shell.h"

TestSuite(commands, .init = enter_scratch_folder, .fini = leave_scratch_folder);

Test(commands, run_prints_a_table_that_report_prints_again) {
    Printed run = shell(0, "memstrat-sim --size 64K --repeats 7 --json r.json");
    assert_contains(run.out, "SIMULATED vector add");
    cr_assert_eq(occurrences(run.out, " yes\n"), MEMSTRAT_MANAGED ? 11 : 8);
    assert_contains(run.out, "-- from pinned memory\nexplicit-pinned");
    cr_assert(longest_line(run.out) <= 100 && !run.err[0]);
    cr_assert_str_eq(shell(0, "memstrat report r.json").out, run.out);
    cr_assert(json_is_true(json_at("r.json", "simulated")));
    cr_assert_eq(json_array_size(json_at("r.json", "cases.0.results.4.samples_s")), 7);
    cr_assert(json_is_null(json_at("r.json", "cases.0.results.7.phase_s")));
}

Test(commands, the_seed_alone_decides_the_checksum) {
    shell(0, "for s in 1 01 2; do memstrat-sim --size 4K" QUICK "--seed $s --json $s.json; done");
    const char *first = text_at("1.json", "cases.0.results.0.checksum");
    cr_assert_str_eq(first, text_at("01.json", "cases.0.results.7.checksum"));
    cr_assert_str_neq(first, text_at("2.json", "cases.0.results.0.checksum"));
}

Test(commands, sampling_stops_by_itself) {
    shell(0, "memstrat-sim --size 4K --strategy cpu --budget 1ms --json r.json");
    size_t samples = json_array_size(json_at("r.json", "cases.0.results.0.samples_s"));
    cr_assert(samples >= 9 && samples <= 90 && samples % 3 == 0, "%zu samples", samples);
}

Test(commands, the_whole_command_line_works_on_odd_machines) {
    static const char *const machines[] = {
        "DEVICE=discrete", "DEVICE=wsl",    "DEVICE=no-managed", "DEVICE=integrated",
        "DEVICE=coherent", "DEVICE=hmm",    "DEVICE=cuda-12",    "DEVICE=no-register",
        "ODDITY=no-nvml",  "MEMORY=500000", "MEMORY=1000",       "PINNED=500000",
    };
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        shell(0,
              "export MEMSTRAT_SIM_%s; memstrat-sim devices\n"
              "memstrat-sim --size 256K" QUICK "--json r.json --html r.html --csv r.csv\n"
              "memstrat-sim sweep --size 4K,256K --passes 1,2" QUICK "--markdown s.md --svg svg\n"
              "memstrat-sim advise --size 256K" QUICK "\n"
              "memstrat-sim timeline --size 256K --work 1 --strategy "
              "streams,explicit,zero-copy,streams-staged" QUICK "--trace t.json\n"
              "memstrat-sim report r.json; memstrat-sim compare r.json r.json --fail-above 5%%",
              machines[i]);
    }
}

Test(commands, without_a_usable_gpu_it_names_the_cause_and_the_fix) {
    static const char *const cases[][2] = {
        {"none", "no CUDA device; check nvidia-smi"},
        {"no-driver", "no NVIDIA driver is installed; install"},
        {"old-driver", "too old for this build; update"},
        {"no-code", "no code for the GPU's architecture; rebuild"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(shell(3, "MEMSTRAT_SIM_DEVICE=%s memstrat-sim --size 4K", cases[i][0]).err,
                        cases[i][1]);
    }
    assert_contains(shell(3, "CUDA_VISIBLE_DEVICES= memstrat devices").err, "memstrat: ");
    assert_contains(shell(0, "CUDA_VISIBLE_DEVICES= memstrat --size 4K --strategy cpu").out,
                    "No strategy that leaves the work");
    shell(3, "memstrat-sim --size 1M --strategy explicit --device-memory 1K");
    assert_contains(shell(2, "memstrat-sim --device 1").err, "no device 1: this machine has 1 GPU");
}

Test(commands, the_default_size_shrinks_on_a_small_card) {
    shell(0, "MEMSTRAT_SIM_MEMORY=2M memstrat-sim" QUICK "--json r.json");
    cr_assert_eq(json_integer_value(json_at("r.json", "cases.0.workload.elements")), 65536);
}

Test(commands, what_the_host_cannot_hold_is_skipped) {
    Printed run = shell(3, "memstrat-sim --size 16TiB --strategy cpu --json r.json");
    assert_contains(text_at("r.json", "cases.0.results.0.reason"),
                    "(52776558133248 bytes) of host memory; available is");
    assert_contains(run.err, "cpu was skipped");
}

Test(commands, a_failed_call_exits_1_and_the_rest_run) {
    Printed run = shell(1, "MEMSTRAT_SIM_FAIL=400 memstrat-sim --size 4K" QUICK "--json r.json");
    assert_contains(run.err, "cudaErrorUnknown");
    assert_contains(run.out, "FAILED");
    cr_assert_str_eq(text_at("r.json", "cases.0.results.7.status"), "ok");
}

Test(commands, bad_usage_exits_2_and_names_the_culprit) {
    static const char *const cases[][2] = {
        {"--size 0", "--size: '0' is out of range"},
        {"--size 1,5G", "--size: the comma"},
        {"--size 4K,1M", "only sweep takes a list"},
        {"sweep --device 0,1", "no device 1"},
        {"--together", "needs --device"},
        {"--steps 5", "belongs to solver"},
        {"--work 5 --pipeline dot", "dot has no such setting"},
        {"--pipeline blurr", "did you mean 'blur'"},
        {"--schedule two-way --copies engine", "two-way always"},
        {"sweep --resume", "needs --json"},
        {"code", "needs --strategy"},
        {"code --strategy cpu", "has no program"},
        {"sweep --size 1,5G", "--size: the comma"},
        {"--size 3", "less than one element"},
        {"--size 4K..1M", "only sweep"},
        {"--elements -5", "--elements: '-5' is negative"},
        {"--size 1M --elements 5", "not both"},
        {"--repeats 10001", "from 1 to 10000"},
        {"--streams 65", "from 1 to 64"},
        {"--touch 101%", "to 100%"},
        {"--sise 1M", "did you mean '--size'"},
        {"swep", "did you mean 'sweep'"},
        {"--strategy zerocopy", "did you mean 'zero-copy'"},
        {"--strategy cpu --skip CPU", "no strategy is left"},
        {"--schedule per-engine --streams 4", "always has 3"},
        {"--json", "--json needs a value"},
        {"--no-bind=1", "takes no value"},
        {"--runs 5", "does not apply to run"},
        {"advise --from r.json --repeats 5", "with --from"},
        {"compare a.json", "needs A.json B.json"},
        {"report a.json b.json --json c.json", "one record"},
        {"sweep --size 1K..1G --work 1..1e6:2 --passes 1..256", "the limit is 1000"},
        {"$'--\\e[2J'", "'--?[2J'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Printed run = shell(2, "memstrat-sim %s", cases[i][0]);
        assert_contains(run.err, cases[i][1]);
        cr_assert_str_empty(run.out);
    }
}

Test(commands, names_come_in_any_case_and_a_unit_may_stand_alone) {
    shell(0, "memstrat-sim RUN --SIZE 4 KiB --Strategy Zero_Copy,Managed-On-Demand --strategy CPU "
             "--skip MANAGED" QUICK "--json r.json");
    cr_assert_eq(json_integer_value(json_at("r.json", "cases.0.workload.elements")), 1024);
    cr_assert_eq(json_array_size(json_at("r.json", "cases.0.results")), 2);
}

Test(commands, sweep_runs_the_grid_and_writes_a_row_a_result) {
    Printed run = shell(
        0, "memstrat-sim sweep --size 4K..64K --work 0,8 --chunks 2,3 --strategy streams,cpu" QUICK
           "--csv -");
    cr_assert_eq(occurrences(run.out, "\n"), 1 + 3 * 2 * 2 * 2);
    cr_assert_eq(strstr(run.out, "pipeline,device,simulated,"), run.out);
    assert_contains(run.err, "[12/12] about ");
    cr_assert_leq(longest_line(shell(0, "memstrat-sim sweep --size 4K,1M" QUICK).out), 100);
}

Test(commands, timeline_fits_the_terminal_and_its_locale) {
    const char *command = "memstrat-sim timeline --size 1M" QUICK;
    Printed ascii = shell(
        0, "%s --json r.json --trace t.json | tee out; ! grep -P '[^\\x00-\\x7F]' out", command);
    assert_contains(ascii.out, "work balanced");
    assert_contains(ascii.out, "####");
    Printed narrow = shell(0, "COLUMNS=60 LC_ALL=C.UTF-8 memstrat report r.json | grep -a █");
    cr_assert_eq(longest_line(narrow.out), 59);
    cr_assert_str_eq(text_at("t.json", "traceEvents.2.ph"), "X");
    shell(0, "memstrat report r.json --trace - | cmp - t.json");
}

Test(commands, timeline_says_why_overlap_is_missing) {
    const char *command =
        "memstrat-sim timeline --size 1M --strategy streams --chunks 8 --streams 4" QUICK;
    assert_lacks(shell(0, "%s", command).out, "little overlap");
    assert_contains(shell(0, "CUDA_LAUNCH_BLOCKING=1 %s", command).out,
                    "CUDA_LAUNCH_BLOCKING was set");
    assert_contains(shell(0, "MEMSTRAT_SIM_DEVICE=wsl %s", command).out, "one copy engine");
}

Test(commands, without_cupti_only_what_events_can_tell_is_drawn) {
    Printed run =
        shell(0, "MEMSTRAT_SIM_NO_TRACING=1 memstrat-sim timeline --size 1M" QUICK "--json r.json");
    assert_contains(run.out, "CUPTI was not found");
    assert_contains(run.out, "(from events, not a true trace)");
    cr_assert_eq(json_array_size(json_at("r.json", "cases.0.results.0.trace.spans")), 3);
    cr_assert_eq(json_array_size(json_at("r.json", "cases.0.results.1.trace.spans")), 0);
}

Test(commands, advise_answers_in_words_and_in_json_but_not_from_a_simulation) {
    Record record = made_up_record();
    add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3, 1}, {"explicit", 3e-3, 0.1}));
    save_record(&record, "r.json");
    record_free(&record);
    assert_contains(shell(0, "memstrat advise --from r.json --json a.json").out, "Use streams");
    cr_assert_str_eq(text_at("a.json", "advice.strategy"), "streams");
    cr_assert_str_eq(text_at("a.json", "advice.runner_up"), "explicit");
    cr_assert_eq(json_integer_value(json_at("a.json", "advice.payoff.runs")), 450);
    assert_contains(shell(0, "memstrat report a.json").out, "--from a.json");
    assert_contains(shell(0, "memstrat advise --from r.json --runs 3").out, "Use explicit");
    assert_contains(shell(0, "memstrat advise --from r.json --host-data malloc").out,
                    "Use explicit");
    assert_contains(shell(0, "memstrat advise --from r.json --size 1G").out,
                    "outside the record's range");
    assert_contains(shell(0, "memstrat-sim advise --size 4K" QUICK "--json s.json").out,
                    "No advice");
    cr_assert(json_is_null(json_at("s.json", "advice.strategy")));
}

Test(commands, compare_exits_4_on_a_regression_only_when_asked) {
    static const char *const files[] = {"a.json", "b.json", "other.json"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        Record record = made_up_record();
        record.device.driver = i ? "590.1" : "580.1";
        add_made_up_case(&record, i < 2 ? MIB : GIB,
                         RESULTS({"streams", i ? 1.1e-3 : 1e-3, 0, 0.01}));
        save_record(&record, files[i]);
        record_free(&record);
    }
    Printed run = shell(4, "memstrat compare a.json b.json --fail-above 5%%");
    assert_contains(run.out, "+10.0%  slower: REGRESSION");
    assert_contains(run.out, "580.1  590.1");
    shell(0, "memstrat compare a.json b.json && memstrat compare a.json b.json --fail-above 15%%");
    assert_contains(shell(0, "memstrat compare b.json a.json --fail-above 5%%").out, "faster");
    assert_contains(shell(2, "memstrat compare a.json other.json --fail-above 5%%").out,
                    "only in B");
}

Test(commands, colour_and_progress_are_for_terminals_only) {
    const char *command = "memstrat-sim --size 4K" QUICK;
    assert_lacks(shell(0, "TERM=xterm %s 2>&1", command).out, "\033");
    Printed terminal = shell(0, "TERM=xterm script -qec '%s' /dev/null", command);
    assert_contains(terminal.out, "\033[1m");
    assert_contains(terminal.out, "\r4 KiB: round 1 of 1, streams");
    assert_lacks(shell(0, "TERM=xterm NO_COLOR=1 script -qec '%s' /dev/null", command).out, "\033");
}

Test(commands, every_pipeline_works_with_every_command) {
    static const char *const pipelines[] = {"saxpy", "blur", "dot", "lookup",
                                            "solver --steps 4 --host-every 2 --host-share 50%"};
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        shell(0,
              "m='memstrat-sim'; o='--pipeline %s" QUICK
              "'; $m sweep $o --size 4K,64K --json s.json --html s.html\n"
              "$m advise $o --elements 9; $m timeline $o --elements 9 --html t.html --strategy "
              "explicit,streams,managed\n"
              "$m compare s.json s.json --fail-above 5%%; sed -i 's/\"simulated\": "
              "true/\"simulated\": false/' s.json\n"
              "$m advise --from s.json --size 16K | grep -q '^Use '",
              pipelines[i]);
        cr_assert_gt(json_number_value(json_at("s.json", "cases.1.floor_s")), 0);
        cr_assert_not_null(text_at("s.json", "cases.1.gpu_winner.strategy"));
    }
    assert_contains(
        shell(0, "memstrat-sim --size 16K --in-flight 2 --strategy streams" QUICK "--json f.json")
            .out,
        "frames a second");
    cr_assert_geq(json_number_value(json_at("f.json", "cases.0.results.0.frame_p99_s")),
                  json_number_value(json_at("f.json", "cases.0.results.0.frame_median_s")));
}

Test(commands, migrations_are_drawn_and_labelled_as_simulated, .disabled = !MEMSTRAT_MANAGED) {
    Printed run = shell(
        0, "memstrat-sim timeline --size 1M --work 0 --strategy managed,managed-on-demand" QUICK
           "--html t.html");
    assert_contains(run.out, "SIMULATED migrations");
    assert_contains(run.out,
                    "managed-on-demand          3 MiB        1 MiB          48           16");
    assert_contains(file_text("t.html"), "<title>upload, migration: ");
}

Test(commands, code_prints_each_program_and_fills_in_a_measured_tuning) {
    shell(0, "cd \"$SOURCE/examples/standalone\"; for f in *.cu; do s=${f%%.cu}; memstrat "
             "code --strategy \"${s//_/-}\" | cmp - \"$f\"; (($(wc -l <\"$f\") <= 150)); done");
    shell(0,
          "memstrat-sim --size 64K --strategy streams --chunks 5 --streams 2 --copies kernel" QUICK
          "--json r.json");
    const char *program =
        shell(0, "CUDA_VISIBLE_DEVICES= memstrat code --strategy streams --from r.json").out;
    assert_contains(program, "DEFAULT_LENGTH = 16384;");
    assert_contains(program,
                    "CHUNKS = 5;\nconstexpr size_t STREAMS = 2;\nconstexpr bool TAPERED = false;");
    assert_contains(program, "COPY_BY_KERNEL = true;");
    assert_contains(shell(2, "memstrat code --strategy explicit --from r.json").err,
                    "no verified result of explicit");
}

Test(commands, the_standalone_programs_verify_on_the_simulator) {
    Printed run = shell(0, "for p in \"$BUILD\"/standalone-*; do for n in 1 1100003; do "
                           "MEMSTRAT_SIM_DEVICE=hmm $p $n; done; ! $p 12x 2>&-; done");
    cr_assert_eq(occurrences(run.out, "elements verified"), MEMSTRAT_MANAGED ? 20 : 12);
    cr_assert_str_empty(run.err);
    assert_contains(shell(1, "MEMSTRAT_SIM_FAIL=6 standalone-explicit 5").err, "simulated");
}
