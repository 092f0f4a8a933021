// Which copies of a trace boost would stage, and which a library has staged.
#include "profile/digest.h"
#include "support/shell.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

TestSuite(copy_facts, .init = enter_scratch_folder, .fini = leave_scratch_folder);

enum { BEGIN = 1000, WALL = 1000000, BLOCK = 1 << 30 };

#define AT(from, to) .start = BEGIN + (from), .end = BEGIN + (to)
#define ASSERT_NS(seconds, ns) cr_assert_eq(llround((seconds)*1e9), ns, #seconds " is %g", seconds)
#define DIGEST(...) digest((Event[]){__VA_ARGS__}, COUNT_OF(((Event[]){__VA_ARGS__})))
#define PIN(from, by)                                                                              \
    { CALL_PIN, .stack = (by), AT(from, (from) + 10), .bytes = 2 * MIB, .address = BLOCK }
// The call takes 10 ns, and the GPU 50 more.
#define UPLOAD_OF(size, from, by)                                                                  \
    {CALL_COPY, .id = (from), .stack = (by), AT(from, (from) + 10), .address = BLOCK}, {           \
        GPU_UPLOAD, HOST_PINNED, .id = (from), AT((from) + 10, (from) + 60), .bytes = (size)       \
    }
#define IN(file) "P\t50\tf\t/lib/site-packages/" file "\n"
#define LINE(number) "P\t" #number "\t<module>\t/app.py\n"

// Up to LOADER, each is at the line of its own number.
typedef enum { OWN = 1, OTHER, ASARRAY, ARRAY, EMPTY_PINNED, JAX, TRAINER, LOADER, OWN_PIN } Caller;

static const char *const stacks[] = {
    LINE(1),
    LINE(2),
    IN("cupy/_creation/from_data.py") LINE(3),
    IN("cupy/_creation/from_data.py") LINE(4),
    IN("cupyx/_pinned_array.py") LINE(5),
    IN("jax/_src/api.py") LINE(6),
    IN("lightning/apply_func.py") IN("lightning/trainer.py") LINE(7),
    IN("torch/utils/data/_utils/pin_memory.py") IN("lightning/trainer.py") LINE(7),
    "N\t1a\t/lib/site-packages/torch/lib/libtorch_cuda.so\n" LINE(1),
};

static Record record;

static void digest(const Event *events, size_t count) {
    FILE *file = fopen("1.trace", "wb");
    cr_assert(file);
    fwrite(&(Event){EVENT_START, .address = TRACE_MAGIC}, sizeof(Event), 1, file);
    for (uint32_t i = 0; i < COUNT_OF(stacks); i++) {
        char text[8 * sizeof(Event)] = "";
        size_t length = (size_t)snprintf(text, sizeof text, "%s", stacks[i]);
        fwrite(&(Event){EVENT_STACK, .stack = i + 1, .bytes = length}, sizeof(Event), 1, file);
        fwrite(text, sizeof(Event), divide_up(length, sizeof(Event)), file);
    }
    fwrite(events, sizeof(Event), count, file);
    cr_assert_eq(fclose(file), 0);
    record_free(&record);
    cr_assert(
        digest_traces(".", BEGIN, BEGIN + WALL, &record, (unsigned char[16]){0}, &(Error){0}));
}

static const Site *copies_at(Caller line) {
    const Site *found = NULL;
    for (size_t i = 0; i < record.profile.site_count; i++) {
        const Site *site = &record.profile.sites[i];
        found = site->place.line == line && site->kind <= SITE_DOWNLOAD ? site : found;
    }
    cr_assert(found);
    return found;
}

Test(copy_facts, the_large_copies_of_a_line_have_their_own_time_with_their_waits) {
    DIGEST({CALL_COPY, .id = 1, .stack = OWN, AT(0, 100)},
           {GPU_UPLOAD, HOST_PAGEABLE, .id = 1, AT(50, 110), .bytes = MIB},
           {CALL_WAIT, .stack = OWN, AT(105, 120)},
           {CALL_COPY, .id = 2, .stack = OWN, AT(200, 207)},
           {GPU_UPLOAD, HOST_PAGEABLE, .id = 2, AT(201, 207), .bytes = MIB - 1},
           {CALL_GRAPH, .id = 3, .stack = OWN, AT(300, 301)},
           {GPU_UPLOAD, HOST_PAGEABLE, .id = 3, AT(310, 340), .bytes = GIB});
    const Site *site = copies_at(OWN);
    cr_assert(site->count == 3 && site->large_count == 1 && site->large_bytes == MIB);
    ASSERT_NS(site->large_s, 120);
    ASSERT_NS(site->alone_s, 157);
}

Test(copy_facts, boost_leaves_a_short_asynchronous_upload_behind_a_kernel) {
    DIGEST({GPU_KERNEL, AT(0, 500)},
           {CALL_COPY, .flags = COPY_ASYNCHRONOUS, .id = 1, .stack = OWN, AT(10, 20)},
           {GPU_UPLOAD, HOST_PAGEABLE, .id = 1, AT(500, 510), .bytes = 2 * MIB},
           {CALL_COPY, .flags = COPY_ASYNCHRONOUS, .id = 2, .stack = OTHER, AT(30, 600)},
           {GPU_UPLOAD, HOST_PAGEABLE, .id = 2, AT(510, 600), .bytes = 8 * MIB},
           {CALL_COPY, .flags = COPY_ASYNCHRONOUS, .id = 3, .stack = OWN, AT(700, 720)},
           {GPU_UPLOAD, HOST_PAGEABLE, .id = 3, AT(710, 720), .bytes = 3 * MIB});
    cr_assert_eq(copies_at(OWN)->large_bytes, 3 * MIB);
    ASSERT_NS(copies_at(OWN)->large_s, 20);
    cr_assert_eq(copies_at(OTHER)->large_bytes, 8 * MIB);
}

Test(copy_facts, filling_is_the_unseen_time_before_an_upload_from_a_librarys_block) {
    DIGEST(PIN(0, ASARRAY), {CALL_ALLOCATE, .stack = ASARRAY, AT(80, 90), .overhead = 5},
           UPLOAD_OF(MIB, 100, ASARRAY), {GPU_KERNEL, AT(200, 230)}, UPLOAD_OF(MIB, 300, ASARRAY),
           {CALL_WAIT, AT(400, 410)}, UPLOAD_OF(MIB, 500, ARRAY));
    cr_assert_eq(copies_at(ASARRAY)->library_staged_bytes, 2 * MIB);
    ASSERT_NS(copies_at(ASARRAY)->filling_s, (90 - 15) + (190 - 50 - 30));
    cr_assert_eq(copies_at(ARRAY)->library_staged_bytes, MIB);
    ASSERT_NS(copies_at(ARRAY)->filling_s, 90);
}

Test(copy_facts, pinning_and_uploading_in_one_line_is_staging_and_so_is_jax) {
    DIGEST(PIN(0, OWN_PIN), UPLOAD_OF(MIB, 100, OWN), UPLOAD_OF(MIB, 200, OTHER),
           UPLOAD_OF(MIB, 300, JAX));
    cr_assert_eq(copies_at(OWN)->library_staged_bytes, MIB);
    cr_assert_eq(copies_at(OTHER)->library_staged_bytes, MIB);
    cr_assert(copies_at(JAX)->library_staged_bytes == MIB && copies_at(JAX)->filling_s == 0);
}

Test(copy_facts, pinned_memory_that_was_asked_for_is_not_staging) {
    const Caller pairs[][2] = {{OWN, OTHER}, {EMPTY_PINNED, ASARRAY}, {LOADER, TRAINER}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        DIGEST(PIN(0, pairs[i][0]), UPLOAD_OF(MIB, 100, pairs[i][1]));
        cr_assert_eq(copies_at(pairs[i][1])->library_staged_bytes, 0);
        cr_assert_eq(copies_at(pairs[i][1])->filling_s, 0);
    }
    // Even if the pool's block was a staging buffer before.
    DIGEST(PIN(0, ASARRAY), UPLOAD_OF(MIB, 100, ASARRAY), UPLOAD_OF(MIB, 200, OWN));
    cr_assert_eq(copies_at(OWN)->library_staged_bytes, 0);
    // As in `x.to("cpu", non_blocking=True)`, whose result is pinned.
    DIGEST(PIN(0, OWN), {CALL_COPY, .id = 1, .stack = OWN, AT(20, 30), .address = BLOCK},
           {GPU_DOWNLOAD, HOST_PINNED, .id = 1, AT(30, 40), .bytes = MIB});
    cr_assert_eq(copies_at(OWN)->library_staged_bytes, 0);
}

Test(copy_facts, chunks_count_once_in_the_totals_and_pinning_the_ring_is_start_up) {
    DIGEST({GPU_UPLOAD, HOST_PINNED, .id = 8, AT(70, 120), .bytes = MIB}, {CALL_SET_UP, AT(10, 40)},
           {CALL_COPY, .flags = COPY_CHUNK, .id = 7, AT(50, 55), .address = 7},
           {CALL_COPY, .flags = COPY_CHUNK, .id = 8, AT(60, 65), .address = 7},
           {GPU_UPLOAD, HOST_PINNED, .id = 7, AT(55, 70), .bytes = MIB},
           {CALL_COPY, .id = 7, .stack = OWN, AT(0, 100)});
    const Site *site = copies_at(OWN);
    cr_assert(site->memory == HOST_STAGED && site->count == 1 && site->bytes == 2 * MIB);
    cr_assert(record.profile.counts[UPLOAD] == 1 && record.profile.bytes[UPLOAD] == 2 * MIB);
    ASSERT_NS(site->alone_s, 90);
}
