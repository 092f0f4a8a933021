#include "cli/document.h"
#include "results/overlap.h"
#include "results/summary.h"
#include "support/made_up.h"
#include "support/text_checks.h"

#include <math.h>

// Each test is a process of its own.
static Record record;
static Page page;

static void start(void) {
    record = made_up_record();
}

static void finish(void) {
    record_free(&record);
    text_free(&page.out);
}

TestSuite(report, .init = start, .fini = finish);

static const char *render(PageKind kind) {
    text_free(&page.out);
    page = (Page){.kind = kind, .columns = 100};
    report_records(&page, &record, 1);
    cr_assert_not(page.out.failed);
    return page.out.data;
}

Test(report, the_table_derives_each_figure) {
    add_made_up_case(&record, 4000000,
                     RESULTS({"explicit", 8e-3, 0.5}, {"streams", 1.2e-3, 2, 0.1}, {"managed"}));
    const char *text = render(MARKDOWN_PAGE);
    assert_contains(
        text, "| streams | 1.20 ms | 1.08-1.32 ms \\~ | 6.67x | 10.0 | 1.20x | 2.00 s | yes |");
    assert_contains(text, "managed was skipped: a made-up reason");
    assert_contains(text, "managed memory was not measured");
    assert_contains(text, "streams is the fastest GPU strategy, 6.67x as fast as explicit.");
}

Test(report, the_verdict_on_one_gpu_strategy_is_a_whole_sentence) {
    add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3}, {"cpu", 2e-3}));
    assert_contains(render(MARKDOWN_PAGE), "measured, takes 1.00 ms. The CPU alone takes 2.00x");
}

Test(report, the_verdict_calls_a_tie_a_tie) {
    add_made_up_case(&record, MIB,
                     RESULTS({"streams", 1e-3}, {"zero-copy", 1.02e-3}, {"cpu", 1.01e-3}));
    assert_contains(render(MARKDOWN_PAGE), "zero-copy and streams tie as the fastest GPU strategy");
    assert_contains(page.out.data, "The CPU alone ties");
}

Test(report, nothing_wins_that_another_clearly_beats_and_noise_is_no_tie) {
    add_made_up_case(&record, MIB,
                     RESULTS({"streams", 10.4, 0, 0.45}, {"zero-copy", 11, 0, 0.01},
                             {"explicit-pinned", 14.8, 0, 0.01}));
    assert_contains(render(MARKDOWN_PAGE), "streams has the lowest median on the GPU, but the "
                                           "times are too noisy to tell it from zero-copy");
}

Test(report, unified_memory_is_set_against_copies_like_for_like) {
    add_made_up_case(&record, MIB,
                     RESULTS({"explicit-pinned", 2}, {"managed", 3}, {"streams", 1},
                             {"managed-streams", 1.25}, {"system"}, {"hybrid"}));
    assert_contains(render(MARKDOWN_PAGE),
                    "managed takes 1.50x as long as explicit-pinned, and with overlap "
                    "managed-streams takes 1.25x as long as streams.");
    assert_contains(page.out.data, "system and hybrid were skipped: a made-up reason");
}

Test(report, a_wrong_result_shows_no_time) {
    add_made_up_case(&record, MIB, RESULTS({"streams", 7.77e-3}))->results[0].status = STATUS_WRONG;
    cr_assert(record_summarise(&record));
    assert_contains(render(TERMINAL_PAGE), "streams gave a wrong result");
    assert_lacks(page.out.data, "7.77");
}

Test(report, a_sweep_gives_ranges_and_crossovers) {
    add_made_up_case(&record, 16 * MIB, RESULTS({"zero-copy", 9}, {"streams", 5}, {"cpu", 7}));
    add_made_up_case(&record, MIB, RESULTS({"zero-copy", 2}, {"streams", 3}, {"cpu", 1}));
    add_made_up_case(&record, 4 * MIB, RESULTS({"zero-copy", 4}, {"streams", 3}, {"cpu", 2}));
    const char *text = render(MARKDOWN_PAGE);
    assert_contains(text, "| 1 MiB to 4 MiB | cpu | 0 of 2 | 0 of 2 | between 4 MiB and 16 MiB |");
    assert_contains(text, "| 1 MiB | zero-copy | 0 of 1 | 0 of 1 | between 1 MiB and 4 MiB |");
    assert_contains(text, "of 3 cases, streams wins 1 and cpu 2");
}

Test(report, at_one_size_only_a_single_axis_has_crossovers) {
    add_made_up_case(&record, MIB, RESULTS({"streams", 2}, {"cpu", 1}));
    add_made_up_case(&record, MIB, RESULTS({"streams", 2}, {"cpu", 3}))->workload.passes = 8;
    assert_contains(render(MARKDOWN_PAGE),
                    "| plain | cpu | 0 of 1 | 0 of 1 | between plain and 8 passes |");

    add_made_up_case(&record, MIB, RESULTS({"streams", 2}, {"cpu", 2}))->workload.touch = 0.05;
    assert_contains(render(MARKDOWN_PAGE), "| touch 5% | cpu (tie) | streams |");
    assert_lacks(page.out.data, "crossover");
}

Test(report, the_floor_is_the_slowest_bound_at_the_links_best_and_an_older_one_is_rough) {
    Case *one = add_made_up_case(&record, 4000000, RESULTS({"zero-copy", 0.8e-3}));
    one->link.upload_bytes_per_s = 16e9;
    one->link.download_bytes_per_s = 40e9;
    cr_assert(record_summarise(&record));
    assert_contains(render(MARKDOWN_PAGE), "The floor is 500 us.");
    assert_contains(
        page.out.data,
        "the upload 500 us, the download 100 us, the kernel 100 us, an empty launch 5.00 us");
    one->link.launch_s = one->link.upload_bytes_per_s = one->link.download_bytes_per_s = NAN;
    cr_assert(record_summarise(&record));
    assert_contains(render(MARKDOWN_PAGE), "The rough floor is 800 us.");
}

Test(report, a_sweep_of_settings_names_the_best) {
    for (size_t chunks = 2; chunks <= 8; chunks *= 2) {
        add_made_up_case(&record, MIB, RESULTS({"streams", chunks == 4 ? 1 : 2}))
            ->settings.tuning.chunks = chunks;
    }
    assert_contains(render(MARKDOWN_PAGE), "by streams with 4 chunks; 0 other");
}

Test(report, text_from_a_record_stays_text) {
    static const char hostile[] = "=1+<script>\033[2J\xC2\x9B\xE2\x80\xAE\"|[a](b)\n# x";
    record.device.name = record.pipeline = record.host.cpu = record.created = hostile;
    for (size_t size = KIB; size <= MIB; size *= KIB) {
        Case *one = add_made_up_case(&record, size, RESULTS({hostile, 1}, {"managed"}));
        one->results[1].reason = one->link.error = hostile;
        one->results[0].trace = (Trace){TRACED_EVENTS, hostile, 1, {NAN, NAN, NAN, NAN}};
        one->results[0].hints = record.host.name = record.conditions.throttling = hostile;
    }
    for (PageKind kind = TERMINAL_PAGE; kind <= HTML_PAGE; kind++) {
        const char *text = render(kind);
        assert_contains(text, kind == TERMINAL_PAGE ? "<script>?[2J??" : "&lt;script&gt;");
        cr_assert(!strpbrk(text, "\033\x9B\xAE") && !strstr(text, "\n# x"));
        cr_assert(kind == TERMINAL_PAGE || !strstr(text, "<script"));
        cr_assert(kind != MARKDOWN_PAGE || !strstr(text, "[a](b)"));
    }
    text_clear(&page.out);
    report_csv(&page.out, &record, 1);
    assert_contains(page.out.data, "\n\"'=1+<script>?[2J??\"\"|[a](b) # x\",");
    assert_lacks(page.out.data, "\"=");
}

Test(report, overlap_figures_follow_their_definitions) {
    Span spans[] = {{UPLOAD, 0, 4, 100},
                    {UPLOAD, 1, 2, 20},
                    {KERNEL, 3, 5},
                    {DOWNLOAD, 3.5, 4.5, 7},
                    {DOWNLOAD, 6, 7, 1}};
    Overlap overlap;
    cr_assert(
        overlap_of(&(Trace){TRACED_CUPTI, NULL, 8, .spans = spans, COUNT_OF(spans)}, &overlap));
    cr_assert(overlap.busy_s[UPLOAD] == 4 && overlap.busy_s[KERNEL] == 2 &&
              overlap.busy_s[DOWNLOAD] == 2);
    cr_assert(overlap.kernel_hidden == 0.75 && overlap.duplex == 0.25);
    cr_assert(overlap.hidden_s == 2 && overlap.hideable_s == 4 && overlap.bytes[UPLOAD] == 120);
}

Test(report, lanes_show_spans_where_they_were_and_migrations_as_not_traced) {
    Span spans[] = {{KERNEL, 0.5, 0.75}, {UPLOAD, 0, 0.5, 8}, {DOWNLOAD, 0.75, 1, 4}};
    Case *one = add_made_up_case(&record, MIB, RESULTS({"explicit", 1}, {"managed", 1}));
    one->results[0].trace = (Trace){TRACED_CUPTI, NULL, 1, {NAN, NAN, NAN, NAN}, spans, 3};
    one->results[1].trace = (Trace){TRACED_CUPTI, NULL, 1, {NAN, NAN, NAN, NAN}, spans, 1};
    page = (Page){.kind = TERMINAL_PAGE, .columns = 44};
    report_records(&page, &record, 1);
    assert_contains(page.out.data, "  upload   ################................\n"
                                   "  kernel   ................########........\n"
                                   "  download ........................########\n");
    assert_contains(page.out.data, "  upload   (moved by the driver: not traced)\n");
}

Test(report, it_says_what_streams_was_unless_that_is_chunks_on_several_streams) {
    static const struct {
        Tuning tuning;
        const char *words;
    } forms[] = {
        {{.chunks = 1, .streams = 1}, "streams ran as a single chunk, so it overlapped nothing."},
        {{.chunks = 1, .streams = 1, .direct = DIRECT_ALL}, "single chunk, with no copies"},
        {{TWO_WAY, .copies = BY_KERNEL, .chunks = 4, .streams = 1},
         "on one stream, with a copy kernel"},
        {{.copies = BY_KERNEL, .chunks = 4, .streams = 4}, "several streams, with copy kernels"},
        {{.direct = DIRECT_OUTPUTS, .chunks = 4, .streams = 4},
         "outputs written straight to mapped"},
    };
    Result *streams = add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3}))->results;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        streams->tuning = forms[i].tuning;
        assert_contains(render(MARKDOWN_PAGE), forms[i].words);
    }
    streams->tuning = (Tuning){PER_ENGINE, .copies = BY_ENGINE, .chunks = 20, .streams = 3};
    assert_lacks(render(MARKDOWN_PAGE), "Here streams");
    for (size_t size = 2 * MIB; size <= 4 * MIB; size *= 2) {
        add_made_up_case(&record, size, RESULTS({"streams", 1e-3}))->results->tuning.chunks = 1;
    }
    assert_contains(render(MARKDOWN_PAGE), "At 2 MiB to 4 MiB, streams ran as a single chunk");
}

Test(report, only_a_gpu_on_pcie_has_pcie_bandwidth) {
    add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3}));
    assert_contains(render(MARKDOWN_PAGE), "The best PCIe bandwidth is");
    record.device.host_page_tables = true;
    assert_contains(render(MARKDOWN_PAGE), "The best NVLink bandwidth is");
}
