// Nothing is lost, and records open however they were saved.
#include "support/shell.h"

#include <glob.h>

#define FIXTURE "\"$SOURCE/tests/fixtures/format-1.json\""

TestSuite(files, .init = enter_scratch_folder, .fini = leave_scratch_folder);

// Later releases may add fields, and nothing else.
static bool is_kept(json_t *old, const json_t *now) {
    bool kept = json_is_object(old) || json_is_array(old)
                    ? old && now && json_typeof(old) == json_typeof(now) &&
                          json_array_size(old) == json_array_size(now)
                    : json_equal(old, now);
    for (size_t i = 0; i < json_array_size(old); i++) {
        kept = kept && is_kept(json_array_get(old, i), json_array_get(now, i));
    }
    for (void *at = json_object_iter(old); at; at = json_object_iter_next(old, at)) {
        kept = kept &&
               is_kept(json_object_iter_value(at), json_object_get(now, json_object_iter_key(at)));
    }
    return kept;
}

// Advice is worded anew, and points to where a strategy's source is today.
static json_t *saved_fields(const char *path) {
    json_t *record = json_at(path, "");
    json_t *advice = json_object_get(record, "advice");
    json_object_del(advice, "text");
    json_object_del(advice, "source");
    json_object_del(json_object_get(advice, "best_gpu"), "source");
    return record;
}

// The fixtures are records from the first release. Never change them.
Test(files, the_format_1_fixtures_open_whole) {
    static const char *const names[] = {"format-1", "format-1-timeline", "format-1-advice"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        shell(0, "cp \"$SOURCE/tests/fixtures/%s.json\" old.json", names[i]);
        shell(0, "memstrat report old.json --json new.json");
        json_t *old = saved_fields("old.json");
        // These are derived: the floor is now a true one, and there are more strategies to cover.
        json_object_del(json_object_get(old, "advice"), "not_covered");
        json_object_del(json_array_get(json_object_get(old, "cases"), 0), "floor_s");
        cr_assert(is_kept(old, json_at("new.json", "")), "%s", names[i]);
    }
}

// These never change either.
Test(files, the_records_of_later_releases_open_whole) {
    glob_t found;
    cr_assert_eq(glob(SOURCE_FOLDER "/tests/fixtures/release-*.json", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        shell(0, "rm -f new.*; memstrat report '%s' --json new.json --html new.html", path);
        cr_expect(is_kept(saved_fields(path), json_at("new.json", "")), "%s", path);
    }
    globfree(&found);
}

Test(files, every_record_in_the_docs_opens) {
    shell(0, "for f in \"$SOURCE\"/docs/records/*.json; do memstrat report \"$f\" --html - || "
             "exit; done");
}

Test(files, records_read_the_same_as_people_save_them) {
    static const char *const ways[] = {
        "printf '\\xEF\\xBB\\xBF'; cat",
        "sed 's/$/\\r/'",
        "printf '\\xFF\\xFE'; sed 's/$/\\r/' | iconv -t UTF-16LE",
        "printf '\\xFE\\xFF'; iconv -t UTF-16BE",
        "sed -E 's/(: [0-9]+)(,?)$/\\1.0\\2/'",
        "sed 's/\"touch\": 1.0/\"touch\": 1, \"later\": [{\"a\": null}]/'",
        "tr -d '\\n'",
        "echo [; cat; echo ]",
        "echo '[1/2] about 3 s left: 4 KiB'; cat; echo 'srun: job done'",
    };
    const char *clean = shell(0, "memstrat report " FIXTURE " --markdown -").out;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        Printed run = shell(0,
                            "{ %s; } <" FIXTURE " >r.json; ! cmp -s r.json " FIXTURE
                            " && memstrat report - --markdown - <r.json",
                            ways[i]);
        cr_assert_str_eq(run.out, clean, "%s", ways[i]);
    }
    json_dump_file(json_at(SOURCE_FOLDER "/tests/fixtures/format-1.json", ""), "sorted.json",
                   JSON_SORT_KEYS);
    cr_assert_str_eq(shell(0, "memstrat report sorted.json --markdown -").out, clean);
}

Test(files, several_records_in_a_file_are_read_and_a_closed_pipe_ends_quietly) {
    shell(0, "for i in {1..200}; do sed \"s/\\\"seed\\\": [0-9]*/\\\"seed\\\": $i/\" " FIXTURE
             " >n$i.json; done; cat n[12].json >two.json");
    cr_assert_eq(occurrences(shell(0, "memstrat report two.json").out, "Verdict"), 2);
    cr_assert_str_empty(shell(0, "memstrat report n*.json | head -1").err);
    assert_contains(shell(2, "gzip <two.json >r.json; memstrat report r.json").err,
                    "compressed with gzip");
    assert_contains(shell(2, "memstrat report two.json --csv r.csv; memstrat report r.csv").err,
                    "the file is CSV");
}

Test(files, unreadable_records_exit_2_with_the_file_and_the_place) {
    assert_contains(shell(2, "head -n 40 " FIXTURE " >cut.json; memstrat report cut.json").err,
                    "cut.json: line 41, column 0: the file is cut short");
    assert_contains(shell(2, "memstrat report gone.json").err, "gone.json: No such file");
    assert_contains(shell(2, "memstrat report .").err, "Is a directory");
    assert_contains(shell(2, "memstrat report /dev/zero").err, "limit of 64 MiB");
    assert_contains(shell(2, "head -c 5000000 /dev/zero | tr '\\0' [ >r; memstrat report r").err,
                    "objects and lists");
}

Test(files, output_paths_are_checked_before_measuring) {
    static const char *const bad[] = {"--json no/such/r.json",  "--csv .",
                                      "--json a --csv ./a",     "--json - --html -",
                                      "--svg /dev/null/charts", "--json new/"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        // With no device, a check that came after the start of measuring would give 3.
        assert_contains(shell(2, "MEMSTRAT_SIM_DEVICE=none memstrat-sim %s", bad[i]).err, "--");
    }
    shell(3, "cp " FIXTURE
             " r.json; MEMSTRAT_SIM_DEVICE=none memstrat-sim --json r.json --csv new.csv");
    cr_assert_str_eq(shell(0, "ls -A | grep -vxE '.out|.err'; cmp r.json " FIXTURE).out,
                     "r.json\n");
}

Test(files, an_output_never_overwrites_an_input) {
    shell(0, "cp " FIXTURE
             " r.json; ln -s r.json soft; ln r.json hard; mkdir svg; ln r.json svg/bars.svg");
    static const char *const attempts[] = {
        "report r.json --html ./r.json", "report r.json --csv soft",
        "advise --from r.json --json hard", "report - --csv r.json <r.json",
        "report r.json >>r.json"};
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        assert_contains(shell(2, "memstrat %s", attempts[i]).err, "is an input");
    }
    shell(1, "memstrat report r.json --svg svg");
    shell(0, "cmp r.json " FIXTURE);
}

Test(files, a_failed_write_exits_1_and_leaves_the_old_file_whole) {
    const char *old = shell(0, "memstrat report " FIXTURE " --html - | tee r.html").out;
    Printed run = shell(1, "ulimit -f 8; memstrat report " FIXTURE " --html r.html --csv r.csv");
    assert_contains(run.err, "could not write r.html: File too large");
    assert_contains(run.out, "Verdict");
    assert_contains(file_text("r.csv"), "streams");
    cr_assert_str_eq(file_text("r.html"), old);
    shell(1, "ls -A | grep tmp");
    assert_contains(shell(1, "memstrat report " FIXTURE " --json /dev/full").err, "No space left");
    shell(1, "memstrat report " FIXTURE " >/dev/full");
    shell(1, "memstrat --help >/dev/full");
}

Test(files, links_and_modes_survive_and_pipes_are_written_in_place) {
    shell(0, "touch real; chmod 640 real; ln -s real link; ln -s later dangling; "
             "mkfifo pipe\n"
             "cat pipe >piped & memstrat report " FIXTURE
             " --csv link --json dangling --markdown pipe; wait\n"
             "[[ -L link && -L dangling && -s later && -p pipe && $(stat -c %%a real) == 640 ]]\n"
             "grep -q Verdict piped; memstrat report " FIXTURE
             " --csv /dev/stdout >redirected; cmp real redirected");
}

#define TIMELINE "\"$SOURCE/tests/fixtures/release-1.1-timeline.json\""

Test(files, an_output_replaces_only_a_file_of_its_own_kind) {
    static const char *const writers[] = {
        "report " FIXTURE " --json",
        "report \"$SOURCE/docs/records/profile.json\" --json",
        "compare " FIXTURE " " FIXTURE " --json",
        "fleet " FIXTURE " --json",
        "devices --json",
        "report " TIMELINE " --trace",
        "report " FIXTURE " --csv",
        "fleet " FIXTURE " --csv",
        "report " FIXTURE " --markdown",
        "report " FIXTURE " --html",
        "report " FIXTURE " --junit",
    };
    static const char *const foreign[] = {"import torch",
                                          "{\"format\": 1, \"cases\": []}",
                                          "{\"traceEvents\": [{\"ph\": \"X\"}]}",
                                          "# Notes",
                                          "<!DOCTYPE html><title>mine",
                                          "pipeline,owner",
                                          "<testsuites><testsuite name=\"pytest\">"};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        shell(0, "touch f%zu; for i in 1 2; do memstrat-sim %s f%zu || exit; done", i, writers[i],
              i);
    }
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        shell(0, "echo '%s' >f%zu", foreign[i], COUNT_OF(writers) + i);
    }
    shell(0, "sha1sum f* >sums");
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        Printed run =
            shell(0, "for f in f*; do [ $f = f%zu ] || memstrat-sim %s $f || [ $? = 2 ]; done", i,
                  writers[i]);
        cr_assert_eq(occurrences(run.err, "will not be overwritten"),
                     COUNT_OF(writers) + COUNT_OF(foreign) - 1, "%s", run.err);
    }
    shell(0, "sha1sum -c sums");
}

Test(files, a_glob_after_an_output_option_loses_no_record) {
    shell(0, "mkdir out; cp " FIXTURE " out/a.json; cp " TIMELINE " out/b.json");
    assert_contains(shell(2, "memstrat fleet --json out/*.json").err, "record of a measurement");
    assert_contains(shell(2, "memstrat report --json out/*.json").err, "holds another record");
    shell(2, "memstrat report --html out/*.json");
    shell(0, "cmp out/a.json " FIXTURE
             " && for i in 1 2; do memstrat report --json c.json out/a.json || exit; done");
}

Test(files, a_chart_replaces_only_a_chart) {
    shell(0, "for i in 1 2; do memstrat report " FIXTURE " --svg . || exit; done");
    shell(1, "echo '<svg/>' >bars.svg; memstrat report " FIXTURE " --svg .");
    cr_assert_str_eq(file_text("bars.svg"), "<svg/>\n");
}

Test(files, a_variable_in_place_of_the_program_is_not_shown) {
    const char *complaint = shell(127, "memstrat profile -- TOKEN=hunter2 true").err;
    assert_contains(complaint, "put env before it");
    assert_lacks(complaint, "hunter2");
}
