// memstrat profile from end to end, on the simulator for the driver and CUPTI in watched/.
#include "support/shell.h"

#include <signal.h>
#include <stdlib.h>

#define PROFILE "memstrat-sim profile --json p.json "

static void begin(void) {
    enter_scratch_folder();
    shell(0, "mkdir traces");
    setenv("TMPDIR", "traces", 1);
    setenv("MEMSTRAT_CUPTI", BUILD_FOLDER "/libcupti-simulator.so", 1);
    unsetenv("CUDA_INJECTION64_PATH");
    signal(SIGINT, SIG_DFL); // A shell starts its background jobs with it ignored.
}

TestSuite(profile_command, .init = begin, .fini = leave_scratch_folder);

// Every run must leave no trace behind.
static Printed profile(int status, const char *words) {
    Printed printed = shell(status, PROFILE "%s", words);
    cr_assert_str_empty(shell(0, "ls -A traces").out);
    return printed;
}

static size_t number_in(const json_t *object, const char *key) {
    const json_t *number = json_object_get(object, key);
    cr_assert(json_is_number(number), "%s is not a number", key);
    return (size_t)json_number_value(number);
}

static size_t total(const char *key) {
    return number_in(json_at("p.json", "profile"), key);
}

static const json_t *site_of(const char *kind) {
    const json_t *sites = json_at("p.json", "profile.sites");
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const json_t *site = json_array_get(sites, i);
        if (strcmp(json_string_value(json_object_get(site, "kind")), kind) == 0) {
            return site;
        }
    }
    cr_assert_fail("no site is of kind %s", kind);
    return NULL;
}

static void assert_site(const char *kind, const char *call, size_t count, size_t bytes) {
    const json_t *site = site_of(kind);
    const json_t *place = json_object_get(site, "place");
    cr_assert_eq(number_in(site, "count"), count);
    cr_assert_eq(number_in(site, "bytes"), bytes);
    assert_contains(shell(0, "sed -n %zup '%s'", number_in(place, "line"),
                          json_string_value(json_object_get(place, "file")))
                        .out,
                    call);
}

static bool is_partial(void) {
    return json_is_true(json_object_get(json_at("p.json", ""), "partial"));
}

Test(profile_command, each_call_is_put_on_its_own_line) {
    Printed printed = profile(0, "--html p.html --markdown p.md --trace t.json --svg svg watched");
    cr_assert_str_empty(printed.out);
    assert_contains(printed.err, "program.c:");
    assert_site("upload", "driver_upload(", 20, 20 * MIB);
    assert_site("download", "driver_download(", 20, 10 * MIB);
    cr_assert_str_eq(json_string_value(json_object_get(site_of("upload"), "memory")), "pageable");
    cr_assert_str_eq(json_string_value(json_object_get(site_of("download"), "memory")), "pinned");
    cr_assert(json_is_true(json_at("p.json", "simulated")));
    cr_assert_not(is_partial());
    cr_assert_geq(json_array_size(json_at("t.json", "traceEvents")), 60);
    shell(0, "grep -q program.c: p.md && grep -q '<svg' p.html svg/*.svg");
    assert_contains(shell(0, "memstrat report p.json").out, "program.c:");
}

Test(profile_command, input_output_and_status_are_the_programs) {
    Printed printed = profile(42, "sh -c 'cat; echo mine >&2; watched; exit 42' --json <<<given");
    cr_assert_str_eq(printed.out, "given\n");
    cr_assert_eq(strncmp(printed.err, "mine\n", 5), 0);
    cr_assert_eq(total("exit_status"), 42);
    cr_assert_str_eq(profile(0, "sh -c 'stat -c %a \"$MEMSTRAT_PROFILE_FOLDER\"'").out, "700\n");
}

Test(profile_command, the_program_inherits_signals_and_files_as_if_alone) {
    shell(0, "look='grep -E ^Sig(Ign|Blk) /proc/self/status'; for ignored in '' HUP,PIPE,CHLD; do\n"
             "as=\"env --block-signal=USR1 --ignore-signal=$ignored\"\n"
             "$as $look >alone && $as " PROFILE "$look | cmp - alone || exit; done\n"
             "ls /proc/self/fd >alone; " PROFILE "ls /proc/self/fd | cmp - alone");
}

Test(profile_command, threads_and_child_processes_are_all_counted_once) {
    profile(0, "watched threads");
    assert_site("upload", "driver_upload(", 80, 80 * MIB);
    profile(0, "sh -c 'cd /; watched fork & watched; wait'");
    assert_site("upload", "driver_upload(", 40, 40 * MIB);
    cr_assert_eq(total("processes"), 2);
    cr_assert_not(is_partial());
}

Test(profile_command, a_sudden_end_gives_a_partial_report) {
    static const struct {
        const char *words;
        int status;
    } ends[] = {{"watched crash", 128 + SIGKILL}, {"watched ctrl-c", 128 + SIGINT}};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        assert_contains(profile(ends[i].status, ends[i].words).err, "PARTIAL");
        cr_assert(is_partial());
        cr_assert_eq(total("exit_status"), (size_t)ends[i].status);
        cr_assert_eq(number_in(site_of("upload"), "count"), 20);
    }
}

Test(profile_command, a_request_to_end_is_passed_on) {
    profile(128 + SIGTERM, "sh -c 'kill -TERM $PPID; exec sleep 20'");
    cr_assert_eq(total("exit_status"), 128 + SIGTERM);
    profile(128 + SIGHUP, "env --default-signal sh -c 'kill -HUP $PPID; exec sleep 20'");
    cr_assert_eq(total("exit_status"), 128 + SIGHUP);
}

Test(profile_command, dropped_records_are_counted) {
    assert_contains(profile(0, "watched drop").err, "7 records");
    cr_assert_eq(total("dropped"), 7);
}

Test(profile_command, a_program_that_cannot_be_watched_still_runs) {
    assert_contains(profile(0, "watched taken").err, "CUPTI is taken");
    assert_contains(profile(0, "env MEMSTRAT_CUPTI=missing.so watched").err, "CUPTI was not found");
    assert_contains(profile(1, "false").err, "No use of a GPU was seen");
    cr_assert_eq(total("processes"), 0);
}

Test(profile_command, migrations_go_to_the_line_that_allocated) {
    profile(0, "watched managed");
    assert_site("managed", "driver_allocate_managed(", 1, MIB);
    const json_t *site = site_of("managed");
    cr_assert_eq(number_in(site, "to_gpu_bytes"), 20 * MIB);
    cr_assert_eq(number_in(site, "to_host_bytes"), 10 * MIB);
    cr_assert_eq(number_in(site, "faults"), 80);
    cr_assert_gt(number_in(site, "bounced_bytes"), 0);
}

Test(profile_command, arguments_reach_the_program_whole_and_stay_text) {
    Printed printed = profile(0, "--html p.html -- sh -c 'watched; printf %s/ \"$@\"' sh "
                                 "'$(touch made)' '' '<script>x' $'\\e[2J\\xff\\n'");
    cr_assert_str_eq(printed.out, "$(touch made)//<script>x/\033[2J\xff\n/");
    cr_assert_null(strpbrk(printed.err, "\033\xff"));
    shell(0, "echo watched >'<script>x.sh'");
    profile(0, "--html p.html -- sh '<script>x.sh'");
    assert_contains(file_text("p.html"), "&lt;script&gt;x");
    shell(0, "! grep -F '<script>x' p.html && test ! -e made");
}

#define EVERY_FORM " --html p.html --markdown p.md --trace p.trace "

Test(profile_command, no_argument_is_kept_but_compare_sees_that_they_differ) {
    static const char *const commands[][2] = {
        {"sh run.sh --token hunter2", "sh run.sh"},
        {"sh -e run.sh --token=hunter2.py", "sh run.sh"},
        {"env TOKEN=hunter2 sh run.sh", "env run.sh"},
        {"bash -c 'TOKEN=hunter2 watched'", "bash"},
        {"python3 -c 'import os; os.system(\"watched\") # hunter2'", "python3"},
    };
    shell(0, "echo watched >run.sh");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_lacks(shell(0, "KEY=hunter2 " PROFILE EVERY_FORM "%s", commands[i][0]).err,
                     "hunter2");
        cr_assert_str_eq(text_at("p.json", "profile.command"), commands[i][1]);
        shell(1, "grep hunter2 p.*");
    }
    shell(0, PROFILE "--json a.json sh run.sh 1 && " PROFILE "sh run.sh 2");
    assert_contains(shell(0, "memstrat compare a.json p.json").out, "differ in their arguments");
    assert_lacks(shell(0, PROFILE "sh run.sh 1; memstrat compare a.json p.json").out,
                 "commands differ");
}

Test(profile_command, a_boosted_program_is_the_same_command) {
    static const char *const boosts[] = {"memstrat boost --", "memstrat boost --quiet",
                                         BUILD_FOLDER "/memstrat boost --quiet --"};
    shell(0, "echo watched >run.sh; " PROFILE "--json a.json sh run.sh 1");
    for (size_t i = 0; i < COUNT_OF(boosts); i++) {
        shell(0, PROFILE "%s sh run.sh 1", boosts[i]);
        cr_assert_str_eq(text_at("p.json", "profile.command"), "sh run.sh");
        assert_lacks(shell(0, "memstrat compare a.json p.json").out, "commands differ");
    }
    assert_contains(
        shell(0, PROFILE "memstrat boost sh run.sh 2; memstrat compare a.json p.json").out,
        "differ in their arguments");
}

Test(profile_command, a_profile_that_was_saved_with_its_arguments_shows_none) {
    shell(0, "echo watched >run.sh; " PROFILE "--json new.json sh run.sh --token hunter2 && sed "
             "'/command_hash/d; s/sh run.sh/& --token hunter2/' new.json >old.json");
    assert_contains(file_text("old.json"), "hunter2");
    assert_lacks(shell(0, "memstrat report old.json --json p.json" EVERY_FORM).out, "hunter2");
    shell(1, "grep hunter2 p.*");
    shell(0, "cmp p.json new.json");
}

static void assert_refused(int status, const char *words, const char *cause) {
    const char *said = profile(status, words).err;
    assert_contains(said, cause);
    cr_assert_eq(occurrences(said, "\n"), 1, "%s", said);
    shell(0, "test ! -e ran -a ! -e p.json");
}

Test(profile_command, what_cannot_work_is_refused_in_a_line_before_the_program_runs) {
    assert_refused(2, "", "needs -- PROGRAM");
    assert_refused(127, "no-such-program", "not on the PATH");
    assert_refused(126, "./traces", "Permission denied");
    assert_refused(2, "--html - touch ran", "standard output");
    assert_refused(2, "--html missing/p.html touch ran", "cannot write");
    assert_refused(2, "--html {device}.html touch ran", "{device}");
    setenv("TMPDIR", "missing", 1);
    assert_refused(1, "touch ran", "set TMPDIR");
    setenv("CUDA_INJECTION64_PATH", "other.so", 1);
    assert_refused(2, "touch ran", "another profiler");
}

Test(profile_command, a_failed_write_does_not_hide_the_programs_failure) {
    assert_contains(profile(1, "--html /dev/full watched").err, "could not write");
    profile(9, "--html /dev/full sh -c 'watched; exit 9'");
}

Test(profile_command, each_rank_saves_its_own) {
    setenv("OMPI_COMM_WORLD_SIZE", "2", 1);
    setenv("OMPI_COMM_WORLD_RANK", "1", 1);
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "1", 1);
    setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "2", 1);
    assert_refused(2, "touch ran", "put {rank} in its name");
    profile(0, "--json p{rank}.json watched");
    cr_assert_str_eq(text_at("p1.json", "profile.command"), "watched");
}

Test(profile_command, a_simulated_trace_gets_no_real_rates) {
    shell(0, "CUDA_VISIBLE_DEVICES= memstrat profile --json p.json watched");
    cr_assert(json_is_true(json_at("p.json", "simulated")));
    assert_contains(text_at("p.json", "profile.routes.error"), "simulator");
}

Test(profile_command, a_burst_loses_nothing_and_tells_the_hosts_buffers_apart) {
    profile(0, "watched burst");
    assert_site("upload", "driver_upload(", MIB / 64, MIB);
    cr_assert_eq(number_in(site_of("upload"), "distinct_bytes"), MIB);
}

Test(profile_command, a_program_that_only_starts_cuda_gets_no_verdict) {
    assert_contains(profile(0, "watched idle").err, "nothing to judge");
}

Test(profile_command, a_relative_path_of_cupti_outlasts_a_change_of_folder) {
    shell(0,
          "ln -s \"$MEMSTRAT_CUPTI\" c.so; MEMSTRAT_CUPTI=./c.so " PROFILE "sh -c 'cd /; watched'");
    assert_site("upload", "driver_upload(", 20, 20 * MIB);
}

Test(profile_command, neither_the_script_nor_a_file_that_it_writes_is_replaced) {
    shell(0, "echo 'echo mine >made.json' | tee run.sh >other.sh");
    assert_refused(2, "--json run.sh -- sh run.sh", "is an input");
    assert_refused(2, "--json other.sh -- sh run.sh", "did not write");
    assert_contains(profile(1, "--json made.json -- sh run.sh").err, "did not write");
    cr_assert_str_eq(file_text("made.json"), "mine\n");
}
