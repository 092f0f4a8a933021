// What memstrat profile finds out about the data, the staging and the form of copies.
#include "support/shell.h"

#include <stdlib.h>
#include <string.h>

static void begin(void) {
    enter_scratch_folder();
    setenv("MEMSTRAT_CUPTI", BUILD_FOLDER "/libcupti-simulator.so", 1);
    unsetenv("CUDA_INJECTION64_PATH");
}

TestSuite(profiled_copies, .init = begin, .fini = leave_scratch_folder);

static void profile(const char *words) {
    shell(0, "memstrat-sim profile --json p.json -- %s", words);
}

static size_t number_in(const json_t *object, const char *key) {
    return (size_t)json_number_value(json_object_get(object, key));
}

// The site at the line that ends in that comment. `memory` may be NULL.
static const json_t *site_at(const char *file, const char *comment, const char *memory) {
    size_t line =
        strtoul(shell(0, "grep -n '; *// %s$' \"$SOURCE/tests/cli/watched/%s\"", comment, file).out,
                NULL, 10);
    const json_t *sites = json_at("p.json", "profile.sites");
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const json_t *site = json_array_get(sites, i);
        const char *kind = json_string_value(json_object_get(site, "memory"));
        if (number_in(json_object_get(site, "place"), "line") == line &&
            (!memory || (kind && strcmp(kind, memory) == 0))) {
            return site;
        }
    }
    cr_assert_fail("no site is at \"%s\"", comment);
    return NULL;
}

static size_t at(const char *comment, const char *key) {
    return number_in(site_at("copier.c", comment, NULL), key);
}

static void assert_staged(const json_t *site, size_t count, size_t bytes) {
    cr_assert_eq(number_in(site, "count"), count);
    cr_assert_eq(number_in(site, "bytes"), bytes);
    cr_assert_eq(number_in(site, "large_bytes") + number_in(site, "library_staged_bytes"), 0);
    cr_assert_null(json_string_value(json_object_get(site, "fix")));
}

Test(profiled_copies, an_upload_is_repeated_by_its_data_and_not_by_its_address) {
    profile("copier again");
    cr_assert_eq(at("same", "repeated_bytes"), 3 * MIB);
    cr_assert_eq(at("same", "large_bytes"), 4 * MIB);
    cr_assert_eq(at("small", "repeated_bytes") + at("small", "large_bytes"), 0);
    cr_assert_eq(at("new", "repeated_bytes"), 0);
    cr_assert_eq(at("sparse", "repeated_bytes"), 0);
}

// Of four rounds, one changes the first word and one the last.
Test(profiled_copies, data_that_goes_back_unchanged_counts_at_both_lines) {
    for (size_t pins = 0; pins < 2; pins++) {
        profile(pins ? "copier pinned" : "copier pageable");
        cr_assert_eq(at("down", "returned_bytes"), 2 * MIB);
        cr_assert_eq(at("back", "returned_bytes"), 2 * MIB);
        cr_assert_eq(at("back", "repeated_bytes"), 0);
    }
}

Test(profiled_copies, a_download_is_read_after_its_own_stream_and_is_no_repeat) {
    profile("copier streams");
    cr_assert_eq(at("arrived", "returned_bytes"), MIB);
    cr_assert_eq(at("stays down", "repeated_bytes") + at("stays down", "returned_bytes"), 0);
}

Test(profiled_copies, freed_memory_device_memory_and_failed_calls_are_not_read) {
    profile("copier unreadable");
    cr_assert_eq(at("gone", "bytes"), MIB);
}

Test(profiled_copies, newer_calls_count_as_their_older_forms) {
    profile("copier newer");
    const char *const copies[] = {"line", "batch", "3-D"};
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        cr_assert_eq(at(copies[i], "bytes"), 4 * MIB);
        cr_assert_eq(at(copies[i], "distinct_bytes"), MIB);
        cr_assert_eq(at(copies[i], "large_bytes"), 0); // Boost leaves them to the driver.
    }
    cr_assert_eq(at("create", "count"), 4);
    cr_assert_eq(at("create", "distinct_bytes"), 2 * MIB);
    cr_assert_eq(at("managed", "prefetches"), 1);
}

// Boost leaves the first 32 MiB to the driver.
Test(profiled_copies, a_boosted_program_keeps_its_lines_and_its_counts) {
    if (strtoul(shell(0, "nproc").out, NULL, 10) < 2) {
        cr_skip_test("boost needs two cores");
    }
    profile("memstrat boost -- copier much");
    assert_staged(site_at("copier.c", "much up", "staged"), 3, 48 * MIB);
    assert_staged(site_at("copier.c", "much down", "staged"), 3, 24 * MIB);
    cr_assert_eq(number_in(site_at("copier.c", "much up", "staged"), "repeated_bytes"), 48 * MIB);
    cr_assert_eq(number_in(site_at("copier.c", "much up", "pageable"), "large_bytes"), 0);
    cr_assert_eq(json_array_size(json_at("p.json", "profile.sites")), 4);
}

Test(profiled_copies, a_drop_in_copy_is_one_copy_at_its_line) {
    profile("drop-in-copier");
    assert_staged(site_at("drop_in.c", "up", "staged"), 3, 96 * MIB);
    assert_staged(site_at("drop_in.c", "down", "staged"), 3, 96 * MIB);
    cr_assert_eq(json_array_size(json_at("p.json", "profile.sites")), 2);
}
