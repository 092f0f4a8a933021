// Made-up profiles, through the writer, the reader and every command that takes a record.
#include "report/json.h"
#include "support/shell.h"

#include <math.h>
#include <stdio.h>

TestSuite(saved_profiles, .init = enter_scratch_folder, .fini = leave_scratch_folder);

static Site sites[MAX_SITES];
static Span spans[MAX_PROFILE_SPANS];

// Six seconds, of which two are start-up and watching, and two a pageable upload.
static Record slow_uploads(void) {
    sites[0] = (Site){.place = {"app.cu", 42, "main"},
                      .kind = SITE_UPLOAD,
                      .memory = HOST_PAGEABLE,
                      .count = 20,
                      .bytes = 20000000000,
                      .host_s = 2.5,
                      .waiting_s = 0.5,
                      .gpu_s = 1.9,
                      .alone_s = 2,
                      .fix = FIX_PIN,
                      .saving_s = 1.5};
    for (size_t i = 0; i < MAX_PROFILE_SPANS; i++) {
        double start_s = 2 + 2e-4 * (double)i;
        spans[i] = (Span){(Lane)(i % LANE_COUNT), start_s, start_s + 1e-4, .stream = 1 + i % 7};
    }
    return (Record){
        .format = RECORD_FORMAT,
        .profile = {.command = "./app 7",
                    .command_hash = "0000",
                    .processes = 1,
                    .gpus = 1,
                    .wall_s = 6,
                    .part_s = {[PART_UPLOAD] = 2,
                               [PART_KERNEL] = 1,
                               [PART_UNSEEN] = 1,
                               [PART_START_UP] = 1.75,
                               [PART_WATCHING] = 0.25},
                    .overlap_bound_s = NAN,
                    .sites = sites,
                    .site_count = 1},
        .timeline = {.source = TRACED_CUPTI, .run_s = 6, .spans = spans, .span_count = 6},
    };
}

static void save(const char *path, const Record *record) {
    Text json = {0};
    records_to_json(record, 1, NULL, &json);
    FILE *file = fopen(path, "w");
    cr_assert(file && !json.failed && fputs(json.data, file) >= 0 && fclose(file) == 0);
    text_free(&json);
}

static const char *report(const Record *record, const char *options) {
    save("p.json", record);
    return shell(0, "memstrat-sim report p.json %s", options).out;
}

Test(saved_profiles, the_answer_comes_first_and_the_file_reads_back_the_same) {
    Record record = slow_uploads();
    record.profile.overlap_bound_s = 0.5;
    const char *out = report(&record, "--json again.json");
    cr_assert_eq(
        strstr(out, "Pin the buffer of the upload at app.cu:42 to save about 1.50 s of 4.00 s.\n"),
        out, "%s", out);
    assert_contains(out, "2.00 s (50%)");
    assert_contains(out, "18.6 GiB  pageable  10.0  2.00 s");
    assert_contains(out, "cudaMallocHost");
    assert_contains(out, "at most 500 ms more");
    cr_assert_str_eq(file_text("p.json"), file_text("again.json"));
    cr_assert_str_eq(text_at("again.json", "profile.sites.0.cure"), "pin");
    cr_assert_eq(json_number_value(json_at("again.json", "profile.parts.start_up_s")), 1.75);
}

Test(saved_profiles, a_long_command_keeps_the_name_of_its_script) {
    Record record = slow_uploads();
    record.profile.command = "/opt/environments/vision/bin/python3 /srv/projects/vision/train.py";
    assert_contains(report(&record, "--html p.html"), "/train.py ran for");
    assert_contains(file_text("p.html"), "/train.py</h1>");
    assert_contains(file_text("p.html"), "/train.py, on ");
}

Test(saved_profiles, a_fix_is_in_the_words_of_the_library) {
    Record record = slow_uploads();
    sites[0].place.library = "torch";
    assert_contains(report(&record, ""), "pin_memory()");
    sites[0].place.library = "cupy";
    sites[0].kind = SITE_DOWNLOAD;
    assert_contains(report(&record, ""), "g.get(out=out)");
    sites[0].place = (CodePlace){"train.py", 3};
    assert_contains(report(&record, ""), "PyTorch:");
    sites[record.profile.site_count++] = (Site){.place.library = "cupy"};
    assert_lacks(report(&record, ""), "torch");
    assert_contains(report(&record, ""), "g.get(out=out)");
}

Test(saved_profiles, no_fix_is_good_news_only_if_all_was_seen_and_measured) {
    Record record = slow_uploads();
    sites[0].fix = FIX_NONE;
    assert_contains(report(&record, ""), "Nothing is worth changing in how");
    sites[0].library_staged_bytes = sites[0].bytes;
    sites[0].filling_s = 1;
    assert_contains(report(&record, ""), "staging could not be judged.\n");
    sites[0].library_staged_bytes = 0;
    record.partial = true;
    assert_contains(report(&record, ""), "No fix was found in the part that was seen");
    record.partial = false;
    record.profile.dropped = 1;
    assert_lacks(report(&record, ""), "Nothing is worth");
    record.profile.dropped = 0;
    record.profile.routes.error = "no GPU";
    assert_lacks(report(&record, ""), "Nothing is worth");
    record.profile.processes = 0;
    assert_contains(report(&record, ""), "No use of a GPU was seen in ./app 7.");
}

Test(saved_profiles, unified_memory_shows_its_traffic_and_a_hint) {
    Record record = slow_uploads();
    sites[0] = (Site){.place.address = "app+0x1a",
                      .kind = SITE_MANAGED,
                      .to_gpu_bytes = 3 * MIB,
                      .to_host_bytes = 2 * MIB,
                      .bounced_bytes = MIB,
                      .faults = 77,
                      .fix = FIX_PREFETCH,
                      .saving_s = NAN};
    const char *out = report(&record, "");
    assert_contains(out, "at app+0x1a; the saving cannot be predicted.");
    assert_contains(out, "3 MiB        2 MiB    1 MiB      77");
    assert_contains(out, "cudaMemPrefetchAsync");
}

Test(saved_profiles, the_worst_case_fits_a_screen_and_a_small_page_and_stays_text) {
    Record record = slow_uploads();
    char name[2 * MAX_TEXT_BYTES] = "<i>\033[2J\xFF";
    memset(name + strlen(name), 'x', MAX_TEXT_BYTES);
    for (size_t i = 0; i < MAX_SITES; i++) {
        sites[i] = sites[0];
        sites[i].place.file = i % 2 ? name : "<i>\033[2J.cu";
        sites[i].place.callee = name;
        sites[i].kind = i % 2 ? SITE_MANAGED : SITE_DOWNLOAD;
    }
    Profile *profile = &record.profile;
    record.simulated = record.partial = profile->timeline_is_cut = true;
    record.timeline.span_count = MAX_PROFILE_SPANS;
    profile->site_count = MAX_SITES;
    profile->command = name;
    profile->dropped = 9;
    profile->overlap_bound_s = 1;
    profile->refusal = "Another profiler has CUPTI.";
    profile->routes.error = "the GPU is full";
    const char *out = report(&record, "--html p.html --markdown p.md --trace t.json --svg charts");
    cr_assert(occurrences(out, "\n") <= 40 && longest_line(out) <= 100, "%s", out);
    const char *const caveats[] = {"SIMULATED",    "PARTIAL",    "dropped 9 records",
                                   "has CUPTI.\n", "is full.\n", "cut at 20000 spans"};
    for (size_t i = 0; i < COUNT_OF(caveats); i++) {
        cr_assert_eq(occurrences(out, caveats[i]), 1, "%s in %s", caveats[i], out);
    }
    assert_lacks(out, "\033");
    assert_lacks(file_text("p.html"), "<i>");
    assert_lacks(file_text("p.md"), "<i>");
    assert_contains(file_text("charts/timeline.svg"), "A close-up");
    cr_assert_lt(strlen(file_text("charts/timeline.svg")), 250 * KIB);
    cr_assert_eq(occurrences(file_text("t.json"), "\"X\""), MAX_PROFILE_SPANS + 1);
}

Test(saved_profiles, the_real_saving_leaves_out_start_up_and_watching) {
    Record record = slow_uploads();
    save("a.json", &record);
    record.profile.wall_s = 7.75;
    record.profile.part_s[PART_START_UP] = 4.5;
    record.profile.part_s[PART_WATCHING] = 0.5;
    record.profile.part_s[PART_UPLOAD] = 0.75;
    save("b.json", &record);
    const char *verdict = "The change saved 1.25 s of 4.00 s; the prediction was about 1.50 s.";
    assert_contains(
        shell(0, "memstrat-sim compare a.json b.json --json c.json --markdown c.md").out, verdict);
    assert_contains(file_text("c.md"), verdict);
    cr_assert_eq(json_number_value(json_at("c.json", "real_saving_s")), 1.25);
    cr_assert_eq(json_number_value(json_at("c.json", "predicted_saving_s")), 1.5);
    assert_contains(shell(0, "memstrat-sim compare b.json a.json").out, "lost 1.25 s");
    record.partial = true;
    save("b.json", &record);
    assert_contains(shell(0, "memstrat-sim compare a.json b.json").out, "PARTIAL");
    assert_contains(shell(0, "memstrat-sim compare b.json a.json").out, "PARTIAL");
    record.profile.exit_status = 139;
    save("b.json", &record);
    assert_contains(shell(0, "memstrat-sim compare a.json b.json").out, "different statuses");
}

Test(saved_profiles, boost_comes_first_and_a_bound_is_last_and_in_no_total) {
    Record record = slow_uploads();
    sites[0].place.callee = "Tensor.cuda";
    sites[0].boost_saving_s = 1.25;
    sites[0].keep_bound_s = 2.5;
    sites[record.profile.site_count++] = (Site){.place = {"b.cu", 1}, .boost_saving_s = 0.5};
    const char *out = report(&record, "--markdown p.md --html p.html");
    cr_assert_eq(strstr(out, "Use memstrat boost for the large copies at app.cu:42 and 1 other "
                             "site to save about 1.75 s"),
                 out, "%s", out);
    assert_contains(out, "fixes together save about 2.00 s.");
    assert_contains(out, "app.cu:42  Tensor.cuda");
    const char *pin = strstr(out, "saves about 1.50 s, where boost saves 1.25 s.");
    cr_assert(pin && strstr(pin, "upload at app.cu:42: saves at most 2.50 s, if"), "%s", out);
    assert_contains(out, "\n    memstrat boost -- ./app 7\n");
    assert_contains(file_text("p.md"), "\n\n    memstrat boost -- ./app 7\n");
    assert_contains(file_text("p.html"), "<pre>memstrat boost -- ./app 7\n</pre>");
}

Test(saved_profiles, the_drop_in_copy_of_release_1_2_is_shown_as_boost) {
    const char *out =
        shell(0, "memstrat-sim report \"$SOURCE/tests/fixtures/release-1.2-profile.json\"").out;
    assert_contains(out, "    memstrat boost -- ./add\n");
    assert_lacks(out, "memstrat_");
}

static const char *compared_with(const Record *after) {
    save("b.json", after);
    shell(0, "memstrat-sim compare a.json b.json --json c.json");
    return text_at("c.json", "cure");
}

Test(saved_profiles, a_comparison_takes_the_prediction_of_the_fix_that_was_made) {
    Record record = slow_uploads();
    sites[0].boost_saving_s = 1.25;
    sites[0].repeated_bytes = sites[0].bytes / 20 * 19;
    sites[0].keep_bound_s = 2.5;
    save("a.json", &record);
    sites[0].memory = HOST_PINNED;
    cr_assert_str_eq(compared_with(&record), "pin");
    sites[0].memory = HOST_STAGED;
    cr_assert_str_eq(compared_with(&record), "boost");
    cr_assert_eq(json_number_value(json_at("c.json", "predicted_saving_s")), 1.25);
    sites[0].memory = HOST_PAGEABLE;
    sites[0].bytes /= 20;
    cr_assert_str_eq(compared_with(&record), "keep");
    cr_assert(json_is_true(json_at("c.json", "is_bound")));
}

Test(saved_profiles, what_needs_a_measurement_refuses_a_profile_with_the_cause) {
    Record record = slow_uploads();
    save("p.json", &record);
    shell(0, "cp p.json kept.json; cp \"$SOURCE/tests/fixtures/format-1.json\" m.json");
    const char *const commands[] = {"compare p.json m.json",
                                    "compare m.json p.json",
                                    "compare p.json p.json --fail-above 5%",
                                    "compare p.json p.json --junit j.xml",
                                    "report p.json --csv -",
                                    "report p.json --junit -",
                                    "advise --from p.json",
                                    "code --from p.json",
                                    "sweep --size 4K --resume --json p.json"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_contains(shell(2, "memstrat-sim %s", commands[i]).err, "a profile");
    }
    cr_assert_str_eq(file_text("p.json"), file_text("kept.json"));
    assert_contains(shell(0, "memstrat-sim fleet p.json m.json").out, "it is a profile");
    const char *both = shell(0, "memstrat-sim report p.json m.json --html -").out;
    assert_contains(both, "app.cu:42");
    assert_contains(both, "<h2>Strategies");
    spans[5].end_s = 7;
    save("p.json", &record);
    assert_contains(shell(2, "memstrat-sim report p.json").err, "timeline.spans[5]");
}
