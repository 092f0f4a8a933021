// memstrat profile on processes that end without exit, or cannot write their traces.
#include "support/shell.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PROFILE "memstrat-sim profile --json p.json -- "

static void begin(void) {
    enter_scratch_folder();
    setenv("MEMSTRAT_CUPTI", BUILD_FOLDER "/libcupti-simulator.so", 1);
    unsetenv("CUDA_INJECTION64_PATH");
    signal(SIGTERM, SIG_DFL);
}

TestSuite(profile_ends, .init = begin, .fini = leave_scratch_folder);

static size_t uploads(void) {
    return (size_t)json_number_value(json_at("p.json", "profile.counts.upload"));
}

static bool is_partial(void) {
    return json_is_true(json_object_get(json_at("p.json", ""), "partial"));
}

static void assert_whole(int status, const char *words, size_t count) {
    assert_lacks(shell(status, PROFILE "%s", words).err, "not watched");
    cr_assert_eq(uploads(), count, "%s: %zu", words, uploads());
    cr_assert_not(is_partial(), "%s", words);
}

static void assert_cause(const char *words, const char *cause) {
    assert_contains(shell(0, PROFILE "%s", words).err, cause);
    cr_assert(is_partial(), "%s", words);
}

Test(profile_ends, an_exit_without_handlers_loses_nothing) {
    assert_whole(5, "watched-ends _exit", 40);
    assert_whole(5, "watched-ends _Exit", 40);
    assert_whole(5, "watched-ends quick_exit", 40);
    assert_whole(0, "watched-ends children", 40);
}

Test(profile_ends, an_exec_loses_nothing_and_keeps_its_environment) {
    assert_whole(6, "watched-ends execl", 40);
    assert_whole(6, "watched-ends execlp", 40);
    assert_whole(5, "watched-ends execle", 40);
    assert_whole(6, "watched-ends execv", 40);
    assert_whole(6, "watched-ends execvp", 40);
    assert_whole(5, "watched-ends execve", 40);
    assert_whole(5, "watched-ends execvpe", 40);
    assert_whole(5, "watched-ends exec-file", 40);
}

Test(profile_ends, watching_goes_on_after_an_exec_that_failed) {
    assert_whole(0, "watched-ends missing", 40);
    shell(128 + SIGKILL, PROFILE "watched-ends missing-then-crash");
    cr_assert(is_partial());
}

Test(profile_ends, sigterm_loses_nothing_and_does_what_the_program_chose) {
    assert_whole(128 + SIGTERM, "watched-ends default-term", 40);
    assert_whole(128 + SIGTERM, "watched-ends term-restored", 40);
    assert_whole(128 + SIGTERM, "watched-ends term-again", 40);
    assert_whole(128 + SIGTERM, "watched-ends term-racing", 40);
    assert_whole(5, "watched-ends term-handled", 40);
    assert_whole(0, "env --ignore-signal=TERM watched-ends default-term", 40);
}

Test(profile_ends, a_last_flush_that_is_stuck_does_not_keep_the_program) {
    shell(128 + SIGTERM, PROFILE "watched-ends stuck");
    cr_assert(is_partial());
}

// Python cannot load a library that has a sanitizer.
#ifndef __SANITIZE_ADDRESS__
Test(profile_ends, the_workers_of_multiprocessing_lose_nothing) {
    static const char *const starts[] = {"fork", "forkserver", "spawn"};
    static const char *const ends[] = {"pool", "executor", "process"};
    for (size_t i = 0; i < COUNT_OF(starts) * COUNT_OF(ends); i++) {
        char words[100];
        snprintf(words, sizeof words, "python3 \"$SOURCE\"/tests/cli/watched/workers.py %s %s",
                 starts[i / COUNT_OF(ends)], ends[i % COUNT_OF(ends)]);
        assert_whole(0, words, 400);
    }
}
#endif

Test(profile_ends, a_passing_shortage_loses_nothing) {
    assert_whole(0, "watched-ends files", 20040);
    assert_whole(0, "watched-ends size", 20040);
}

Test(profile_ends, a_lasting_shortage_is_named_and_the_program_goes_on) {
    assert_cause("bash -c 'ulimit -f 0; exec watched-ends'", "raise ulimit -f");
    assert_cause("bash -c 'ulimit -f 1; exec watched-ends'", "raise ulimit -f");
    assert_cause("watched-ends flood", "raise ulimit -n");
    cr_assert_gt(uploads(), 500000);
    // LeakSanitizer needs descriptors too.
    assert_cause("env LSAN_OPTIONS=detect_leaks=0 watched-ends files-for-good", "raise ulimit -n");
}

Test(profile_ends, a_disk_without_space_or_inodes_is_named) {
    if (shell(0, "mkdir small; unshare -rm mount -t tmpfs none small || echo no").out[0]) {
        cr_skip_test("this user may not mount a file system");
    }
    static const char *const limits[] = {"size=4k", "nr_inodes=2"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        assert_contains(shell(0,
                              "unshare -rm sh -c 'mount -t tmpfs -o %s none small && "
                              "TMPDIR=small " PROFILE "watched-ends'",
                              limits[i])
                            .err,
                        "inodes");
    }
}

Test(profile_ends, another_user_is_named) {
    if (geteuid() != 0) {
        cr_skip_test("only root can become another user");
    }
    assert_cause("env LSAN_OPTIONS=detect_leaks=0 watched-ends user", "(Permission denied)");
}

Test(profile_ends, a_program_that_is_hidden_is_not_said_to_have_no_gpu_work) {
    const char *said = shell(0, PROFILE "env -i " BUILD_FOLDER "/watched-ends").err;
    assert_contains(said, "env -i");
    assert_lacks(said, "never used");
}

Test(profile_ends, boost_and_profile_run_inside_each_other) {
    static const char *const commands[] = {PROFILE "memstrat boost --",
                                           "memstrat boost -- " PROFILE};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        shell(0,
              "LD_PRELOAD=libm.so.6 ASAN_OPTIONS=verify_asan_link_order=0 %s "
              "sh -c 'printenv LD_PRELOAD; watched-ends _exit; true' >preloads\n"
              "grep -x '[^:]*-boost.so:libm.so.6:[^:]*-ends.so' preloads",
              commands[i]);
        cr_assert_eq(uploads(), 40);
        cr_assert_eq(json_number_value(json_at("p.json", "profile.processes")), 1);
        cr_assert_not(is_partial());
    }
}
