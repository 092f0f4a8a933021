#include "profile/digest.h"
#include "support/shell.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

TestSuite(digest, .init = enter_scratch_folder, .fini = leave_scratch_folder);

enum { BEGIN = 1000, WALL = 1000000 };

#define AT(from, to) .start = BEGIN + (from), .end = BEGIN + (to)
#define ASSERT_NS(seconds, ns) cr_assert_eq(llround((seconds)*1e9), ns, #seconds " is %g", seconds)
#define WRITE(name, ...)                                                                           \
    write_trace(name, (Event[]){__VA_ARGS__}, COUNT_OF(((Event[]){__VA_ARGS__})))

static Record record;
static unsigned char uuid[16];

// Stacks 1 and 2 are lines 1 and 2. Stack 3 is another way to line 1, and stack 4 calls a library
// from line 2.
static void write_trace(const char *name, const Event *events, size_t count) {
    static const char texts[][sizeof(Event)] = {
        "P\t1\tf\t/app.py\n", "P\t2\tf\t/app.py\n", "P\t1\tf\t/app.py\nP\t9\tg\t/app.py\n",
        "P\t5\tloss\t/site-packages/nets.py\nP\t2\tf\t/app.py\n"};
    FILE *file = fopen(name, "wb");
    cr_assert(file);
    fwrite(&(Event){EVENT_START, .address = TRACE_MAGIC}, sizeof(Event), 1, file);
    for (uint32_t i = 0; i < COUNT_OF(texts); i++) {
        fwrite(&(Event){EVENT_STACK, .stack = i + 1, .bytes = strlen(texts[i])}, sizeof(Event), 1,
               file);
        fwrite(texts[i], sizeof(Event), 1, file);
    }
    fwrite(events, sizeof(Event), count, file);
    fwrite(&(Event){EVENT_END}, sizeof(Event), 1, file);
    cr_assert_eq(fclose(file), 0);
}

static const Profile *digested(void) {
    record_free(&record);
    cr_assert(digest_traces(".", BEGIN, BEGIN + WALL, &record, uuid, &(Error){0}));
    double total_s = 0;
    for (size_t part = 0; part < TIME_PART_COUNT; part++) {
        total_s += record.profile.part_s[part];
    }
    ASSERT_NS(total_s, WALL);
    return &record.profile;
}

static const Site *site_at(size_t line, SiteKind kind) {
    const Site *found = NULL;
    for (size_t i = 0; i < record.profile.site_count; i++) {
        const Site *site = &record.profile.sites[i];
        found = site->place.line == line && site->kind == kind ? site : found;
    }
    cr_assert(found);
    return found;
}

Test(digest, a_copy_is_not_charged_for_kernels_set_up_pinning_or_watching) {
    WRITE("1.trace", {GPU_DOWNLOAD, HOST_PAGEABLE, .id = 5, AT(400, 520), .bytes = 64},
          {GPU_KERNEL, AT(100, 300)},
          {CALL_COPY, .id = 5, .stack = 1, AT(200, 500), .overhead = 30},
          {CALL_SET_UP, AT(310, 350), .overhead = 5}, {CALL_PIN, .stack = 2, AT(320, 330)},
          {CALL_PIN, .stack = 2, AT(360, 370)}, {CALL_WAIT, .stack = 3, AT(600, 607)},
          {CALL_WAIT, .stack = 1, AT(700, 800)});
    const Profile *profile = digested();
    const Site *site = site_at(1, SITE_DOWNLOAD);
    ASSERT_NS(site->host_s, 300 - 40 - 5 - 10 + 7);
    ASSERT_NS(site->waiting_s, 100);
    ASSERT_NS(site->exposed_s, 20);
    ASSERT_NS(site->gpu_s, 120);
    ASSERT_NS(site->alone_s, 172);
    ASSERT_NS(site_at(2, SITE_PIN)->host_s, 10);
    ASSERT_NS(profile->part_s[PART_KERNEL], 200);
    ASSERT_NS(profile->part_s[PART_DOWNLOAD], 172);
    ASSERT_NS(profile->part_s[PART_WATCHING], 15);
    ASSERT_NS(profile->part_s[PART_START_UP], 100 + 40 + WALL - 800);
    cr_assert_not(record.partial);
}

Test(digest, a_line_is_one_site_across_stacks_and_processes_and_their_time_counts_once) {
    WRITE("1.trace", {CALL_COPY, .id = 1, .stack = 1, AT(0, 100), .address = 4096},
          {GPU_UPLOAD, .id = 1, AT(10, 90), .bytes = 100},
          {CALL_COPY, .id = 2, .stack = 3, AT(200, 300), .address = 4146},
          {GPU_UPLOAD, .id = 2, AT(210, 290), .bytes = 100});
    WRITE("2.trace", {CALL_COPY, .id = 1, .stack = 1, AT(50, 150), .address = 4096},
          {GPU_UPLOAD, .id = 1, AT(60, 140), .bytes = 7});
    cr_assert_eq(digested()->site_count, 1);
    const Site *site = site_at(1, SITE_UPLOAD);
    cr_assert(site->count == 3 && site->bytes == 207 && site->largest_bytes == 100);
    cr_assert(site->distinct_bytes == 157 && site->processes == 2);
    ASSERT_NS(site->host_s, 300);
    ASSERT_NS(site->alone_s, 250);
}

// As in `nets.loss(x).item()`, whose download is the person's to join.
Test(digest, each_kind_of_call_on_a_line_has_its_own_callee) {
    WRITE("1.trace", {CALL_ALLOCATE, .stack = 4, AT(0, 10), .address = 4096, .bytes = 4},
          {CALL_COPY, .id = 1, .stack = 4, AT(20, 30)},
          {GPU_UPLOAD, .id = 1, AT(20, 30), .bytes = 4},
          {CALL_COPY, .id = 2, .stack = 2, AT(40, 50)},
          {GPU_DOWNLOAD, .id = 2, AT(40, 50), .bytes = 4});
    digested();
    cr_assert_str_eq(site_at(2, SITE_ALLOCATE)->place.callee, "nets.loss");
    cr_assert_str_eq(site_at(2, SITE_UPLOAD)->place.callee, "nets.loss");
    cr_assert_null(site_at(2, SITE_DOWNLOAD)->place.callee);
}

Test(digest, copies_of_graphs_and_of_no_call_have_sites_and_unfinished_ones_are_dropped) {
    WRITE("1.trace", {CALL_GRAPH, .id = 1, .stack = 1, AT(0, 10)},
          {GPU_UPLOAD, .id = 1, AT(20, 50), .bytes = 3},
          {GPU_UPLOAD, .id = 1, AT(50, 80), .bytes = 4}, {GPU_KERNEL, .id = 1, AT(70, 90)},
          {CALL_COPY, .id = 4, .stack = 2, AT(30, 95)},
          {GPU_DOWNLOAD, .id = 4, AT(90, 95), .bytes = 1},
          {GPU_DOWNLOAD, .id = 2, AT(100, 110), .bytes = 9},
          {CALL_COPY, .id = 3, .stack = 2, AT(200, 210)}, {GPU_OTHER, .id = 3, AT(200, 210)},
          {GPU_UPLOAD, .bytes = 5}, {GPU_KERNEL, AT(9, 8)}, {EVENT_DROPPED, .bytes = 4});
    const Profile *profile = digested();
    cr_assert(profile->site_count == 3 && profile->dropped == 6 && profile->bytes[UPLOAD] == 7);
    ASSERT_NS(site_at(1, SITE_UPLOAD)->alone_s, 50);
    ASSERT_NS(site_at(2, SITE_DOWNLOAD)->waiting_s, 60);
    cr_assert_eq(site_at(0, SITE_DOWNLOAD)->bytes, 9);
    ASSERT_NS(profile->part_s[PART_OVERLAP], 10);
}

Test(digest, frees_and_migrations_go_to_the_allocation_that_held_the_address_then) {
    WRITE("1.trace", {CALL_ALLOCATE, .stack = 1, AT(0, 10), .bytes = 8, .address = 64},
          {CALL_FREE, AT(20, 25), .address = 64},
          {CALL_ALLOCATE, .stack = 1, AT(30, 40), .bytes = 6, .address = 64},
          {CALL_FREE, AT(50, 55), .address = 64},
          {CALL_ALLOCATE_MANAGED, .stack = 2, AT(60, 70), .bytes = 1000, .address = 64},
          {MIGRATION_TO_GPU, AT(100, 110), .bytes = 500, .address = 64},
          {MIGRATION_TO_HOST, AT(120, 130), .bytes = 200, .address = 364},
          {MIGRATION_TO_GPU, AT(140, 150), .bytes = 400, .address = 364},
          {FAULTS_ON_GPU, AT(99, 99), .bytes = 3, .address = 70},
          {CALL_PREFETCH, AT(160, 161), .address = 64}, {CALL_FREE, AT(200, 203), .address = 64});
    cr_assert_eq(digested()->site_count, 2);
    const Site *site = site_at(1, SITE_ALLOCATE);
    cr_assert(site->count == 2 && site->bytes == 14 && site->distinct_bytes == 8);
    ASSERT_NS(site->host_s, 30);
    site = site_at(2, SITE_MANAGED);
    cr_assert(site->to_gpu_bytes == 900 && site->to_host_bytes == 200 &&
              site->bounced_bytes == 200);
    cr_assert(site->faults == 3 && site->prefetches == 1);
    ASSERT_NS(site->host_s, 13);
}

Test(digest, the_timeline_keeps_the_earliest_spans_and_the_totals_keep_all) {
    enum { COUNT = 3 * MAX_PROFILE_SPANS };
    static Event events[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        size_t start = i * 7919 % COUNT * 10;
        events[i] = (Event){GPU_KERNEL, AT(start, start + 4)};
    }
    write_trace("1.trace", events, COUNT);
    cr_assert(digested()->timeline_is_cut);
    ASSERT_NS(record.profile.busy_s[KERNEL], 4LL * COUNT);
    cr_assert_eq(record.timeline.span_count, MAX_PROFILE_SPANS);
    ASSERT_NS(record.timeline.spans[MAX_PROFILE_SPANS - 1].start_s, 10LL * (MAX_PROFILE_SPANS - 1));
}

Test(digest, a_trace_that_is_cut_anywhere_is_partial) {
    cr_assert(digested()->processes == 0 && !record.partial);
    WRITE("1.trace", {GPU_KERNEL, AT(0, 4)});
    for (off_t size = 11 * sizeof(Event) - 7; size >= 0; size -= 7) {
        cr_assert_eq(truncate("1.trace", size), 0);
        cr_assert_eq(digested()->counts[KERNEL], (size_t)size >= 10 * sizeof(Event));
        cr_assert(record.partial);
    }
}

Test(digest, the_gpu_that_copied_most_is_the_one_to_measure) {
    WRITE("1.trace", {EVENT_DEVICE, .device = 0, .bytes = sizeof uuid}, {.kind = 'a'},
          {EVENT_DEVICE, .device = 1, .bytes = sizeof uuid}, {.kind = 'b'},
          {EVENT_DEVICE, .device = 2, .bytes = sizeof uuid}, {.kind = 'c'},
          {GPU_UPLOAD, .device = 0, .id = 1, AT(0, 10), .bytes = 1},
          {GPU_UPLOAD, .device = 1, .id = 2, AT(0, 10), .bytes = 9},
          {GPU_UPLOAD, .device = 2, .id = 3, AT(0, 10), .bytes = 2});
    cr_assert_eq(digested()->gpus, 3);
    cr_assert_eq(uuid[0], 'b');
}

Test(digest, a_refusal_is_passed_on) {
    Event text;
    memcpy(&text, (char[sizeof text]){"no CUPTI"}, sizeof text);
    WRITE("1.trace", {EVENT_REFUSAL, .bytes = 8}, text);
    cr_assert_str_eq(digested()->refusal, "no CUPTI");
}

// The standalone explicit.cu, recorded on a GPU.
Test(digest, a_recorded_trace_has_its_three_copies) {
    cr_assert(digest_traces(SOURCE_FOLDER "/tests/fixtures/explicit-trace", 23000000000,
                            28000000000, &record, uuid, &(Error){0}));
    const Profile *profile = &record.profile;
    cr_assert(!record.partial && !record.simulated && profile->events == 58);
    cr_assert(profile->gpus == 1 && uuid[15] == 16 && profile->counts[KERNEL] == 7);
    ASSERT_NS(profile->busy_s[UPLOAD], 611339225);
    for (size_t i = 0; i < 3; i++) {
        const Site *site = &profile->sites[i];
        cr_assert_eq(site->kind, i < 2 ? SITE_UPLOAD : SITE_DOWNLOAD);
        cr_assert(site->memory == HOST_PAGEABLE && site->count == 7 &&
                  site->distinct_bytes == 256 * MIB);
    }
    ASSERT_NS(profile->sites[2].gpu_s, 190096367);
}
