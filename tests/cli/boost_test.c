// The boost command, around programs that need no CUDA. tests/boost has the library's own tests.
#include "boost/tally.h"
#include "support/shell.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define BOOST "memstrat boost "
#define COMPARE "memstrat boost --compare --repeats 2 --warmup 0 "
// In a script, whether it is being boosted.
#define BOOSTED "grep -q " BOOST_LIBRARY " /proc/$$/maps"
// A program that leaves the counts of the file "tally".
#define COUNTING "sh -c 'dd if=tally of=$" BOOST_TALLY_VARIABLE " conv=notrunc status=none'"

static void begin(void) {
    enter_scratch_folder();
    shell(0, "mkdir temporary");
    setenv("TMPDIR", "temporary", 1);
    signal(SIGINT, SIG_DFL); // A shell starts its background jobs with it ignored.
}

TestSuite(boost_command, .init = begin, .fini = leave_scratch_folder);

// Every run must leave no file behind.
static Printed run(int status, const char *line) {
    Printed printed = shell(status, "%s", line);
    cr_assert_str_empty(shell(0, "ls -A temporary").out);
    return printed;
}

static void save_tally(const BoostTally *tally) {
    FILE *file = fopen("tally", "wb");
    cr_assert(file && fwrite(tally, sizeof *tally, 1, file) == 1 && fclose(file) == 0);
}

static double number_at(const char *path) {
    return json_number_value(json_at("b.json", path));
}

Test(boost_command, input_output_and_status_are_the_programs) {
    Printed printed = run(42, BOOST "sh -c 'cat; echo mine >&2; exit 42' --quiet <<<given");
    cr_assert_str_eq(printed.out, "given\n");
    cr_assert_eq(strncmp(printed.err, "mine\nmemstrat: boost ", 21), 0);
    cr_assert_eq(occurrences(printed.err, "\n"), 2);
    cr_assert_str_empty(run(0, BOOST "--quiet -- sh -c '" BOOSTED "'").err);
    cr_assert_eq(occurrences(run(127, BOOST "no-such-program").err, "\n"), 1);
    run(128 + SIGTERM, BOOST "sh -c 'kill -TERM $PPID; exec sleep 20'");
    run(0, "ls /proc/self/fd >alone; " BOOST "ls /proc/self/fd | cmp - alone");
    run(0, "look='grep -E ^Sig(Ign|Blk) /proc/self/status'; as='env --ignore-signal=HUP,CHLD'\n"
           "$as $look >alone; $as " BOOST "$look | cmp - alone");
}

Test(boost_command, the_line_says_what_was_staged_or_why_nothing_was) {
    static const struct {
        BoostTally tally;
        const char *words;
    } cases[] = {
        {{1, 1, .copies = {3, 1}, .bytes = {GIB, MIB}}, "boost staged 3 copies, 1 GiB in all\n"},
        {{1, 1}, "nothing: no copy of 1 MiB or more"},
        {{1, 1, 1}, "too new"},
        {{1, 1, .copies = {[BOOST_TOO_FEW] = 1, [BOOST_CAPTURED] = 2}},
         "1 large copy came before the 32 MiB that repay the set-up; 2 large copies went into a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        save_tally(&cases[i].tally);
        assert_contains(run(0, BOOST COUNTING).err, cases[i].words);
    }
    assert_contains(run(0, BOOST "true").err, "never used CUDA");
    shell(0, "echo 'int main(void) { return 7; }' | cc -static -xc - -o static");
    assert_contains(run(7, BOOST "./static").err, "never loaded");
    assert_contains(run(0, "TMPDIR=missing " BOOST "sh -c '" BOOSTED "'").err, "could not count");
}

Test(boost_command, the_users_preloads_and_sanitizer_options_are_kept) {
    cr_assert_str_eq(run(0, "ASAN_OPTIONS=verify_asan_link_order=0:exitcode=9 "
                            "LD_PRELOAD='libm.so.6 libdl.so.2' " BOOST
                            "printenv LD_PRELOAD ASAN_OPTIONS | sed 's|/.*/||'")
                         .out,
                     BOOST_LIBRARY
                     ":libm.so.6:libdl.so.2\n"
                     "verify_asan_link_order=0:exitcode=9:verify_asan_link_order=0\n");
}

Test(boost_command, it_works_from_a_folder_that_ld_preload_cannot_name) {
    Printed printed = shell(
        0, "for folder in 'a b' a:b '$LIB'; do mkdir \"$folder\"\n"
           "cp \"$BUILD\"/{memstrat," BOOST_LIBRARY "} \"$folder\"\n"
           "\"./$folder/memstrat\" boost --quiet sh -c 'cd /; sh -c \"$0\"' '" BOOSTED "'; done");
    cr_assert_str_empty(printed.err);
    assert_contains(shell(1, "chmod 777 temporary/*; './a b/memstrat' boost true").err, "private");
}

Test(boost_command, it_nests_in_itself_and_in_profile) {
    cr_assert_eq(occurrences(run(0, BOOST BOOST "printenv LD_PRELOAD").out, BOOST_LIBRARY), 1);
    save_tally(&(BoostTally){1, 1, .copies = {3}, .bytes = {GIB}});
    cr_assert_eq(occurrences(run(0, BOOST BOOST COUNTING).err, "staged 3 copies"), 2);
    assert_contains(run(1, BOOST COMPARE "sh -c '" BOOSTED "'").err, "DIFFERENT");
    run(0,
        "MEMSTRAT_CUPTI=$BUILD/libcupti-simulator.so memstrat-sim profile --json p.json -- " BOOST
        "-- watched");
    cr_assert_eq(json_number_value(json_at("p.json", "profile.counts.upload")), 20);
}

Test(boost_command, a_comparison_takes_turns_and_gives_each_run_the_same_input) {
    Printed printed =
        run(0, "echo given >input; " BOOST "--compare sh -c "
               "'" BOOSTED " && printf b >>log || printf p >>log; tee -a read' <input");
    cr_assert_str_eq(file_text("log"), "ppbpbpbpbpb");
    cr_assert_eq(occurrences(file_text("read"), "given\n"), 11);
    cr_assert_str_empty(printed.out);
    assert_contains(printed.err, "will be run 11 times");
    cr_assert_eq(occurrences(printed.err, "the same in every run"), 2);
    assert_contains(run(0, COMPARE "sh -c '! read line' < <(echo given)").err, "no input");
}

Test(boost_command, a_program_that_varies_is_told_from_one_that_boost_changes) {
    static const struct {
        const char *script;
        int status;
        const char *output;
        const char *exit_status;
    } cases[] = {
        {"echo $$", 0, "varies", "agrees"},
        {BOOSTED " && echo other; true", 1, "differs", "agrees"},
        {"echo $$; ! " BOOSTED, 1, "varies", "differs"},
        {"exit 9", 9, "agrees", "agrees"},
        {"test ! -e ran && touch ran", 0, "agrees", "varies"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Printed printed =
            shell(cases[i].status, COMPARE "--json b.json sh -c '%s'", cases[i].script);
        cr_assert_eq(occurrences(printed.err, "DIFFERENT"), cases[i].status == 1);
        cr_assert_str_eq(text_at("b.json", "boost.output"), cases[i].output);
        cr_assert_str_eq(text_at("b.json", "boost.exit_status"), cases[i].exit_status);
    }
}

Test(boost_command, a_stopped_comparison_runs_no_more_and_saves_nothing) {
    run(128 + SIGINT, COMPARE "--json b.json sh -c 'echo >>log; kill -INT $PPID'");
    shell(0, "test $(wc -l <log) = 1; test ! -e b.json");
    run(0, "env --ignore-signal=HUP " COMPARE "sh -c 'kill -HUP $PPID'");
    run(127, COMPARE "no-such-program");
}

Test(boost_command, a_comparison_is_saved_without_arguments_or_output) {
    save_tally(&(BoostTally){1, 1, .copies = {3}, .bytes = {GIB}});
    shell(0, COMPARE "--json b.json sh -c 'test -z \"$" BOOST_TALLY_VARIABLE
                     "\" || exec \"$@\"' - " COUNTING);
    cr_assert(number_at("boost.staged_copies") == 3 && number_at("boost.staged_bytes") == GIB);
    run(0, "ln -s /bin/echo '<b>'; " COMPARE
           "--json b.json --markdown b.md --html b.html './<b>' secret");
    shell(0,
          "memstrat report b.json --json c.json --markdown c.md --html c.html | grep 'times as'\n"
          "for form in json md html; do cmp b.$form c.$form; done");
    shell(1, "grep secret b.* || grep '/<b>' b.html");
}

Test(boost_command, the_ratio_has_the_spread_of_both_times) {
    shell(0, "echo '{\"format\": 1, \"cases\": [], \"boost\": {\"command\": \"app\","
             "\"plain\": [{\"wall_s\": 9}, {\"wall_s\": 12}, {\"wall_s\": 15}],"
             "\"boosted\": [{\"wall_s\": 2}, {\"wall_s\": 3}, {\"wall_s\": 4}]}}' >a.json");
    assert_contains(shell(0, "LC_ALL=C memstrat report a.json --json b.json").out,
                    "4.00 +/- 1.67 times as fast.");
    cr_assert_lt(fabs(number_at("boost.speed_up_deviation") - 5.0 / 3), 1e-9);
    assert_contains(shell(2, "sed 's/\"plain/\"other/' a.json | memstrat report -").err, "boost");
}

Test(boost_command, what_cannot_work_is_refused_before_any_run) {
    shell(0,
          COMPARE "--json b.json true; memstrat-sim profile --json p.json true; echo mine >mine");
    static const char *const refused[] = {COMPARE "--json mine", COMPARE "--json p.json",
                                          COMPARE "--json -",    COMPARE "--repeats 1",
                                          COMPARE "--quiet",     BOOST "--json new.json",
                                          BOOST "--repeats 3",   "memstrat profile --json b.json"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        shell(2, "%s touch ran", refused[i]);
    }
    shell(1, "test -e ran");
    static const char *const readers[] = {"report --csv c.csv", "compare b.json", "advise --from"};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        assert_contains(shell(2, "memstrat %s b.json", readers[i]).err, "boost --compare");
    }
    shell(2, "memstrat-sim --size 4K --json b.json");
}
