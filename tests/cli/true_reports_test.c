// Reports that leave out nothing which would change the reader's mind.
#include "base/format.h"
#include "results/summary.h"
#include "support/made_up.h"
#include "support/shell.h"

TestSuite(true_reports, .init = enter_scratch_folder, .fini = leave_scratch_folder);

static void save(Record *record, const char *path) {
    cr_assert(record_summarise(record));
    save_record(record, path);
    record_free(record);
}

static void spoil(Result *result, Status status) {
    *result = result_unmeasured(result->strategy, status, "index 7 <differs>");
}

// At 1 GiB these are the winner, the runner-up, the best on the GPU, and one that pays off later.
static const MadeUp contenders[] = {
    {"cpu", 2e-3}, {"hybrid", 3e-3}, {"explicit", 4e-3}, {"streams", 1e-3, 100}, {0}};

static void save_sweep(size_t bad, Status status) {
    Record record = made_up_record();
    Case *small = add_made_up_case(&record, 64 * KIB, contenders);
    add_made_up_case(&record, GIB, contenders);
    spoil(&small->results[bad], status);
    save(&record, "r.json");
}

#define ADVISE "memstrat advise --from r.json --size 1G "

Test(true_reports, advice_warns_of_each_strategy_that_was_bad_in_another_case) {
    for (size_t bad = 0; contenders[bad].strategy; bad++) {
        const char *name = contenders[bad].strategy;
        save_sweep(bad, bad % 2 ? STATUS_FAILED : STATUS_WRONG);
        const char *forms[] = {shell(0, ADVISE "--json a.json --markdown a.md --html a.html").out,
                               text_at("a.json", "advice.text"), file_text("a.md"),
                               file_text("a.html")};
        for (size_t i = 0; i < COUNT_OF(forms); i++) {
            assert_contains(forms[i], label_of("Warning: %s %s at 64 KiB", name,
                                               bad % 2 ? "failed" : "gave a wrong result")
                                          .text);
        }
        cr_assert_str_eq(text_at("a.json", bad % 2 ? "advice.bad_elsewhere.0.strategy"
                                                   : "advice.bad_here.0.strategy"),
                         name);
        bool is_out = bad % 2 == 0 && strcmp(name, "cpu") == 0;
        cr_assert_str_eq(text_at("a.json", "advice.strategy"), is_out ? "hybrid" : "cpu");
    }
    assert_contains(shell(0, "memstrat code --from r.json --size 1G --strategy streams").err,
                    "streams failed at 64 KiB");
    save_sweep(0, STATUS_SKIPPED);
    assert_lacks(shell(0, ADVISE).out, "Warning");
    shell(0, "sed -i 's/\"partial\": false/\"partial\": true/' r.json");
    assert_contains(shell(0, ADVISE).out, "Warning: this record is partial");
}

Test(true_reports, a_sweep_warns_of_a_winner_that_was_bad_in_another_case) {
    for (size_t bad = 2; bad <= 3; bad++) {
        bool wins = bad == 3;
        save_sweep(bad, STATUS_WRONG);
        const char *report = shell(0, "memstrat report r.json --json s.json").out;
        cr_assert_eq(occurrences(report, "gave a wrong result at 64 KiB. Find the cause"), wins);
        cr_assert_eq(json_is_true(json_at("s.json", "cases.1.winner.bad_elsewhere")), wins);
    }
}

static size_t count_at(const char *path) {
    return (size_t)json_integer_value(json_at("r.json", path));
}

Test(true_reports, a_record_gives_the_threads_that_ran) {
    static const struct {
        const char *limit;
        const char *options;
        size_t threads[3]; // Of streams-staged, cpu and hybrid.
    } runs[] = {
        {"", "--size 1M --threads 4", {4, 4, 4}},
        {"MEMSTRAT_THREADS=1", "--size 1M", {1, 1, 1}},
        {"MEMSTRAT_THREADS=1", "--size 1M --threads 4", {1, 1, 1}},
        {"MEMSTRAT_THREADS=3", "--size 1M --threads 4", {3, 3, 3}},
        {"ulimit -s 999999999999;", "--size 1M", {1, 1, 1}}, // No thread can start.
        {"ulimit -s 999999999999;", "--size 1M --threads 4", {1, 1, 1}},
        {"taskset -c $(awk '/Cpus_allowed_list/ {print $2 + 0}' /proc/self/status)",
         "--size 1M",
         {1, 1, 1}},
        {"", "--elements 5 --threads 4", {1, 3, 2}},
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        shell(0,
              "%s memstrat-sim --strategy streams-staged,cpu,hybrid --gpu-share 50%% %s" QUICK
              "--json r.json",
              runs[i].limit, runs[i].options);
        for (size_t r = 0; r < 3; r++) {
            cr_assert_eq(count_at(label_of("cases.0.results.%zu.threads", r).text),
                         runs[i].threads[r], "run %zu, result %zu", i, r);
        }
        cr_assert(!runs[i].limit[0] || count_at("host.threads") <= runs[i].threads[1], "%zu", i);
    }
    shell(0, "memstrat-sim --size 1M --strategy hybrid --gpu-share 100%% --threads 4" QUICK
             "--json r.json");
    cr_assert_eq(count_at("cases.0.results.0.threads"), 1);
}

// Four ranks on one host, each of which sees GPU 0. The last one's GPU failed.
static void save_ranks(void) {
    shell(0, "mkdir all");
    for (size_t rank = 0; rank < 4; rank++) {
        Record record = made_up_record();
        record.host = (Host){.name = "node", .rank = (double)rank};
        Case *one = add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3}, {"managed", 0}));
        if (rank == 3) {
            spoil(&one->results[0], STATUS_FAILED);
        }
        save(&record, label_of("all/%zu.json", rank).text);
    }
}

Test(true_reports, each_record_counts_once_whatever_leads_to_it) {
    save_ranks();
    shell(0, "ln -s 0.json all/soft.json; ln all/1.json all/hard.json; cp all/2.json all/copy.json"
             "\necho \"[$(<all/0.json),$(<all/1.json)]\" >all/both.json; echo { >all/cut.json");
    Printed run = shell(0, "memstrat fleet all all/0.json ./all/ gone gone --json f.json");
    assert_contains(run.out, "4 records in 1 group");
    assert_contains(run.err, "left out 15 records");
    cr_assert_eq(json_array_size(json_at("f.json", "problems")), 2);
    assert_contains(shell(2, "memstrat fleet all/2.json all/copy.json --json all/copy.json").err,
                    "is an input");
    shell(0, "rm all/cut.json; memstrat report all/0.json all/*.json --junit r.xml");
    assert_contains(file_text("r.xml"), "tests=\"8\" failures=\"1\"");
}

Test(true_reports, a_failed_gpu_gets_a_sentence) {
    save_ranks();
    shell(0, "memstrat fleet all --markdown f.md --html f.html --junit f.xml >f.txt");
    static const char *const files[] = {"f.txt", "f.md", "f.html", "f.xml"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_contains(file_text(files[i]), "has no verified time to compare");
        assert_lacks(file_text(files[i]), "- of the median");
        assert_lacks(file_text(files[i]), "nan");
    }
}

// Also asserts that the files' tests have distinct names, and that each message is its element's
// text too.
static void assert_junit(const char *files, const char *tests_and_messages) {
    Printed run = shell(0,
                        "python3 -c 'import sys, xml.etree.ElementTree as x\n"
                        "tests = [t for f in sys.argv[1:] for t in x.parse(f).iter(\"testcase\")]\n"
                        "names = [(t.get(\"classname\"), t.get(\"name\")) for t in tests]\n"
                        "notes = [e for t in tests for e in t]\n"
                        "assert len(set(names)) == len(names), names\n"
                        "assert all(e.text and e.text == e.get(\"message\") for e in notes)\n"
                        "print(len(tests), len(notes), end=\"\")' %s",
                        files);
    cr_assert_str_eq(run.out, tests_and_messages);
}

Test(true_reports, junit_has_its_text_in_both_places_and_a_name_for_each_rank) {
    save_ranks();
    shell(0, "memstrat report all/*.json --junit r.xml; memstrat fleet all --junit f.xml\n"
             "memstrat compare all/[03].json --junit c.xml\n"
             "for r in 0 1 2 3; do memstrat report all/$r.json --junit $r.xml; done");
    assert_junit("r.xml", "8 5");
    assert_junit("f.xml", "4 1");
    assert_junit("c.xml", "1 1");
    assert_junit("[0-3].xml", "8 5");
    assert_contains(file_text("f.xml"), "\"node, GPU 0, rank 2\"");
}

Test(true_reports, junit_tells_devices_hosts_and_cases_that_read_alike_apart) {
    shell(0, "MEMSTRAT_SIM_GPUS=2 memstrat-sim --device all --size 4K --strategy explicit" QUICK
             "--junit 'd{device}.xml'");
    assert_junit("d?.xml", "2 0");
    shell(0, "memstrat-sim --size 4K --strategy explicit" QUICK "--junit 'h{host}.xml' &&"
             "grep -F \"classname=\\\"$(uname -n), GPU 0, \" h*.xml");
    Record record = made_up_record();
    for (size_t i = 0; i < 3; i++) { // explicit takes no chunks, and sizes are rounded.
        add_made_up_case(&record, 4000000 + i / 2 * 4, RESULTS({"explicit", 1e-3}))
            ->settings.tuning.chunks = 1 + i % 2;
    }
    save(&record, "r.json");
    shell(0, "memstrat report r.json --junit r.xml; memstrat fleet r.json --junit f.xml\n"
             "memstrat compare r.json r.json --junit c.xml");
    assert_junit("r.xml", "3 0");
    assert_junit("f.xml", "3 0");
    assert_junit("c.xml", "3 0");
}

// `lacks` is NULL if the program follows all of its tuning.
static void assert_program(const char *options, const char *constant, const char *lacks) {
    Printed run = shell(0, "memstrat code %s", options);
    assert_contains(run.out, constant);
    if (lacks) {
        assert_contains(run.out, label_of("does NOT follow\n//     %s\n", lacks).text);
        assert_contains(run.err, label_of("does not follow %s,", lacks).text);
    } else {
        assert_lacks(run.out, "NOT follow");
        cr_assert_str_empty(run.err);
    }
}

Test(true_reports, a_program_has_the_measured_tuning_or_says_what_it_lacks) {
    static const struct {
        const char *strategy;
        Tuning tuning;
        const char *constant;
        const char *lacks;
    } rows[] = {
        {"streams",
         {ROUND_ROBIN, EQUAL_SIZES, BY_KERNEL, GRAPH_OFF, DIRECT_NONE, 5, 2},
         "TAPERED = false"},
        {"streams",
         {TWO_WAY, EQUAL_SIZES, BY_KERNEL, .chunks = 5, 1},
         "TAPERED = false",
         "--schedule two-way --streams 1"},
        {"streams-registered",
         {PER_ENGINE, TAPERED_SIZES, .chunks = 9, 3, 4 * KIB},
         "PIECE_BYTES = 4096",
         "--schedule per-engine"},
        {"streams",
         {.graph = GRAPH_ON, DIRECT_ALL, .chunks = 2},
         "CHUNKS = 2;",
         "--direct all --graph on"},
        {"streams-staged",
         {.copies = BY_KERNEL, .direct = DIRECT_OUTPUTS, 4, 2, .slot = MIB, 4},
         "SLOT_BYTES = 1048576",
         "--copies kernel --direct outputs"},
        {"streams-staged", {.direct = DIRECT_ALL, 4, 2, .slot = MIB, 4}, "WORK_IN_SLOT = true"},
        {"streams-staged", {.chunks = 1, 1, .threads = 1}, "THREADS = 2", "--chunks 1 --threads 1"},
        {"managed-streams", {.chunks = 7, 3}, "CHUNKS = 7;"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Record record = made_up_record();
        add_made_up_case(&record, MIB, RESULTS({rows[i].strategy, 1e-3}))->results->tuning =
            rows[i].tuning;
        save(&record, "r.json");
        assert_program(label_of("--from r.json --strategy %s", rows[i].strategy).text,
                       rows[i].constant, rows[i].lacks);
        const char *advice = shell(0, "memstrat advise --from r.json --json a.json").out;
        if (rows[i].lacks) {
            assert_contains(text_at("a.json", "advice.text"),
                            label_of("without the measured %s:", rows[i].lacks).text);
        } else {
            assert_lacks(advice, "though without");
        }
    }
    // Without a file to name, the command cannot pass on what `code` has no option for.
    Record record = made_up_record();
    add_made_up_case(&record, MIB, RESULTS({rows[5].strategy, 1e-3}))->results->tuning =
        rows[5].tuning;
    save(&record, "r.json");
    assert_contains(shell(0, "memstrat advise --from - <r.json").out, "measured --direct all:");
}

Test(true_reports, a_program_has_the_tuning_of_the_options_or_says_what_it_lacks) {
    assert_program("--strategy streams --chunks 4", "TAPERED = false", NULL);
    assert_program("--strategy streams --threads 4 --slot 1M", "CHUNKS = 20",
                   "--slot 1MiB --threads 4");
    assert_program("--strategy explicit --chunks 4", "cudaMemcpy", "--chunks 4");
    assert_program("--strategy managed-streams --chunks 4 --streams 2", "CHUNKS = 4;",
                   "--streams 2");
    assert_program("--strategy streams-staged --copies kernel", "WORK_IN_SLOT", "--copies kernel");
    Record record = made_up_record();
    add_made_up_case(&record, GIB, RESULTS({"streams", 1}))->results->tuning =
        (Tuning){TWO_WAY, .chunks = 64};
    save(&record, "r.json");
    assert_program("--from r.json", "CHUNKS = 20;", "--schedule two-way --chunks 64");
    assert_program("--from r.json --chunks 7", "CHUNKS = 7;", "--schedule two-way");
}

#define PROFILE                                                                                    \
    "unset CUDA_INJECTION64_PATH; MEMSTRAT_CUPTI=\"$BUILD/libcupti-simulator.so\" memstrat-sim "   \
    "profile --json r.json --markdown r.md watched "

Test(true_reports, a_profile_waits_for_late_migrations_and_calls_none_unknown) {
    shell(0, PROFILE "late");
    cr_assert_eq(count_at("timeline.migration.to_gpu_bytes"), 20 * MIB);
    cr_assert_eq(count_at("timeline.migration.to_host_bytes"), 10 * MIB);
    shell(0, PROFILE "silent && memstrat report r.json --markdown again.md");
    cr_assert_eq(occurrences(file_text("r.json"), "\"bounced_bytes\": null"), 1);
    cr_assert_eq(occurrences(file_text("r.json"), "\"faults\": null"), 1);
    cr_assert_eq(occurrences(file_text("r.md"), "| unknown "), 4);
    cr_assert_eq(occurrences(file_text("again.md"), "| unknown "), 4);
}

Test(true_reports, a_timeline_calls_untraced_migrations_unknown, .disabled = !MEMSTRAT_MANAGED) {
    Printed run = shell(0, "MEMSTRAT_SIM_DEVICE=coherent memstrat-sim timeline --size 64K --work 0 "
                           "--strategy managed,explicit" QUICK "--json r.json");
    cr_assert_eq(occurrences(run.out, " unknown"), 4);
}

Test(true_reports, the_standalone_programs_discard_only_pages_that_the_output_has_to_itself,
     .disabled = !MEMSTRAT_MANAGED) {
    Printed run = shell(0, "for p in managed managed_streams; do for n in 100 16384 20000; "
                           "do standalone-$p $n; done; done");
    cr_assert_eq(occurrences(run.out, "elements verified"), 6);
}
