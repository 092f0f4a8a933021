#include "profile/fixes.h"
#include "profile/sites.h"

#include <criterion/criterion.h>
#include <math.h>

#define MB ((size_t)1000000)
#define ASSERT_NEAR(found, wanted) cr_assert_float_eq(found, wanted, 1e-9, "%.9f", found)

// One second of work after one of start-up.
static Profile profile_of(Site *sites, size_t count) {
    return (Profile){.wall_s = 2,
                     .part_s[PART_START_UP] = 1,
                     .gpus = 1,
                     .sites = sites,
                     .site_count = count,
                     .routes = {.pinned_bytes_per_s = {50e9, NAN, 50e9},
                                .pageable_bytes_per_s = {5e9, NAN, 10e9},
                                .drop_in_bytes_per_s = {25e9, NAN, 25e9},
                                .fresh_bytes_per_s = 10e9,
                                .drop_in_setup_s = 0.02,
                                .pin_bytes_per_s = 2e9,
                                .fill_bytes_per_s = 10e9,
                                .small_copy_s = 10e-6}};
}

static Site site_of(SiteKind kind, HostKind memory, size_t count, size_t each, size_t buffers,
                    double alone_s) {
    return (Site){.kind = kind,
                  .memory = memory,
                  .count = count,
                  .bytes = count * each,
                  .largest_bytes = each,
                  .distinct_bytes = buffers * each,
                  .processes = 1,
                  .alone_s = alone_s,
                  .large_count = each >= MIB ? count : 0,
                  .large_bytes = each >= MIB ? count * each : 0,
                  .large_s = each >= MIB ? alone_s : 0};
}

static Site fixed(Site site) {
    Profile profile = profile_of(&site, 1);
    fixes_choose(&profile);
    return site;
}

Test(fixes, a_reused_buffer_is_pinned_unless_boost_saves_more) {
    Site often = fixed(site_of(SITE_UPLOAD, HOST_PAGEABLE, 100, 40 * MB, 1, 0.8));
    cr_assert_eq(often.fix, FIX_PIN);
    ASSERT_NEAR(often.setup_s, 0.02);
    ASSERT_NEAR(often.saving_s, 0.8 - 0.001 - 0.08 - 0.02);
    Site twice = fixed(site_of(SITE_UPLOAD, HOST_PAGEABLE, 2, 1000 * MB, 1, 0.8));
    cr_assert_eq(twice.fix, FIX_NONE);
    ASSERT_NEAR(twice.boost_saving_s, 0.8 - 0.08 - (0.8 - 0.4) / 4 - 0.02);
}

Test(fixes, a_download_pays_for_its_pages_if_it_did_so_before) {
    Site site = site_of(SITE_DOWNLOAD, HOST_PAGEABLE, 1, 1000 * MB, 1, 0.5);
    ASSERT_NEAR(fixed(site).boost_saving_s, 0.5 - 0.1 - 0.02);
    site.alone_s = site.large_s = 0.12;
    ASSERT_NEAR(fixed(site).boost_saving_s, 0.12 - 0.04 - 0.02);
}

Test(fixes, boost_adds_up_small_sites_less_one_set_up_and_what_it_passes_through) {
    Site sites[20];
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        sites[i] = site_of(SITE_UPLOAD, HOST_PAGEABLE, 10, 10 * MB, 10, 0.02);
    }
    Profile profile = profile_of(sites, 1);
    fixes_choose(&profile);
    cr_assert(isnan(profile.boost_saving_s) && isnan(sites[0].boost_saving_s));
    profile.site_count = COUNT_OF(sites);
    fixes_choose(&profile);
    ASSERT_NEAR(profile.boost_saving_s, 197 * (0.002 - 0.0004) - 0.02);
    ASSERT_NEAR(sites[7].boost_saving_s, profile.boost_saving_s / 20);
    profile.routes.drop_in_bytes_per_s[UPLOAD] = NAN; // As with one core.
    fixes_choose(&profile);
    cr_assert(isnan(profile.boost_saving_s));
}

Test(fixes, processes_share_the_link_and_each_saves_only_its_own_time) {
    Site site = site_of(SITE_UPLOAD, HOST_PAGEABLE, 100, 40 * MB, 100, 0.8);
    site.processes = 4;
    site.host_s = 4 * 0.8; // Always at once.
    ASSERT_NEAR(fixed(site).boost_saving_s, 0.8 - 0.16 - 0.02);
    site.host_s = 2 * 0.8; // Two at a time.
    ASSERT_NEAR(fixed(site).boost_saving_s, (0.8 - 0.16) / 2 - 0.02);
    site.host_s = 0.8; // One after another.
    ASSERT_NEAR(fixed(site).boost_saving_s, 0.8 - 0.16 - 4 * 0.02);
}

Test(fixes, what_is_staged_already_gets_no_advice) {
    Site sites[] = {site_of(SITE_UPLOAD, HOST_STAGED, 10000, 1000, 1, 0.4),
                    site_of(SITE_UPLOAD, HOST_PAGEABLE, 10, 100 * MB, 10, 0.4)};
    Profile profile = profile_of(sites, 2);
    fixes_choose(&profile);
    cr_assert(sites[0].fix == FIX_NONE && sites[1].fix == FIX_NONE);
    cr_assert(isnan(profile.boost_saving_s));
}

Test(fixes, a_line_with_no_array_of_its_own_is_only_boosted) {
    Site large = site_of(SITE_UPLOAD, HOST_PAGEABLE, 100, 40 * MB, 1, 0.8);
    Site small = site_of(SITE_UPLOAD, HOST_PAGEABLE, 10000, 1000, 1, 0.1);
    const struct {
        const char *callee;
        Fix large, small;
    } cases[] = {{"torch.Tensor.cuda", FIX_PIN, FIX_JOIN},
                 {"numba.cuda.DeviceNDArrayBase.copy_to_device", FIX_PIN, FIX_JOIN},
                 {"my_copy", FIX_PIN, FIX_JOIN},
                 {"MyLoader.send", FIX_PIN, FIX_JOIN},
                 {NULL, FIX_PIN, FIX_JOIN},
                 {"lightning.Trainer.fit", FIX_PIN, FIX_NONE},
                 {"torch.nn.Module.cuda", FIX_NONE, FIX_NONE},
                 {"transformers.BatchEncoding.to", FIX_NONE, FIX_NONE},
                 {"transformers.PreTrainedModel.from_pretrained", FIX_NONE, FIX_NONE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        large.place = small.place = (CodePlace){.library = "torch", .callee = cases[i].callee};
        cr_assert(fixed(large).fix == cases[i].large && fixed(small).fix == cases[i].small,
                  "case %zu", i);
        cr_assert_gt(fixed(large).boost_saving_s, 0.6);
    }
}

static Site staged_by(const char *library, const char *callee, double filling_s) {
    Site site = site_of(SITE_UPLOAD, HOST_PINNED, 50, 100 * MB, 1, 0.1);
    site.place = (CodePlace){"a.py", 3, .library = library, .callee = callee};
    site.library_staged_bytes = site.bytes;
    site.filling_s = filling_s;
    return site;
}

Test(fixes, a_librarys_staging_is_replaced_with_its_filling_and_its_pinning) {
    Site sites[] = {staged_by("cupy", "cupy.asarray", 0.7),
                    site_of(SITE_PIN, HOST_PINNED, 50, 100 * MB, 1, 0.15)};
    sites[1].place = sites[0].place;
    Profile profile = profile_of(sites, 2);
    fixes_choose(&profile);
    cr_assert(sites[0].fix == FIX_DROP_IN && sites[1].fix == FIX_NONE);
    ASSERT_NEAR(sites[0].saving_s, 0.5 + 0.1 + 0.15 - 0.2 - 0.02);
    cr_assert(isnan(profile.boost_saving_s) && !site_is_unjudged(&profile, &sites[0]));
    ASSERT_NEAR(fixed(staged_by("torch", NULL, 0.3)).saving_s, 0.3 + 0.1 - 0.2 - 0.02);
    Site others[] = {fixed(staged_by("jax", "jax.device_put", 0)),
                     fixed(staged_by("torch", "safetensors.torch.load_file", 0.7))};
    profile.part_s[PART_UNSEEN] = 0.7;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        cr_assert(others[i].fix == FIX_NONE && site_is_unjudged(&profile, &others[i]));
    }
}

Test(fixes, the_bound_on_keeping_covers_the_copies_and_their_filling) {
    Site site = staged_by("cupy", "cupy.asarray", 0.7);
    cr_assert(isnan(fixed(site).keep_bound_s));
    site.repeated_bytes = site.bytes / 50 * 49;
    cr_assert_geq(fixed(site).keep_bound_s, 0.1 + 0.7 - 1e-9);
    site.repeated_bytes = MB;
    cr_assert(isnan(fixed(site).keep_bound_s));
}

Test(fixes, small_copies_are_joined_in_the_memory_that_they_have) {
    Site pinned = fixed(site_of(SITE_UPLOAD, HOST_PINNED, 10000, 1000, 10000, 0.1));
    Site pageable = fixed(site_of(SITE_UPLOAD, HOST_PAGEABLE, 10000, 1000, 1, 0.1));
    cr_assert(pinned.fix == FIX_JOIN && pageable.fix == FIX_JOIN);
    ASSERT_NEAR(pinned.saving_s, 0.1 - 10e-6 - 0.0002);
    ASSERT_NEAR(pageable.saving_s, 0.1 - 10e-6 - 0.002);
}

Test(fixes, small_copies_of_different_processes_cannot_be_joined) {
    Site site = site_of(SITE_UPLOAD, HOST_PINNED, 64, 1000, 64, 0.1);
    cr_assert_eq(fixed(site).fix, FIX_JOIN);
    site.processes = 64;
    cr_assert_eq(fixed(site).fix, FIX_NONE);
}

Test(fixes, only_allocations_that_were_not_alive_at_once_are_saved) {
    Site loop = fixed(site_of(SITE_ALLOCATE, HOST_UNKNOWN, 100, MB, 2, 0.5));
    cr_assert_eq(loop.fix, FIX_HOIST);
    ASSERT_NEAR(loop.saving_s, 0.49);
    cr_assert_eq(fixed(site_of(SITE_PIN, HOST_PINNED, 100, MB, 100, 0.5)).fix, FIX_NONE);
}

Test(fixes, a_saving_is_weighed_against_the_time_after_start_up) {
    cr_assert_eq(fixed(site_of(SITE_PIN, HOST_PINNED, 2, MB, 1, 0.058)).fix, FIX_NONE);
    cr_assert_eq(fixed(site_of(SITE_PIN, HOST_PINNED, 2, MB, 1, 0.062)).fix, FIX_HOIST);
}

Test(fixes, without_rates_nothing_is_predicted) {
    Site sites[] = {site_of(SITE_UPLOAD, HOST_PAGEABLE, 100, 40 * MB, 1, 0.6),
                    site_of(SITE_ALLOCATE, HOST_UNKNOWN, 100, MB, 1, 0.1),
                    site_of(SITE_DOWNLOAD, HOST_PINNED, 1000, 4, 1, 0.2)};
    Profile profile = profile_of(sites, 3);
    profile.routes = routes_unmeasured();
    profile.routes.error = "no GPU";
    fixes_choose(&profile);
    const Fix wanted[] = {FIX_JOIN, FIX_HOIST, FIX_NONE};
    for (size_t i = 0; i < 3; i++) {
        cr_assert(sites[i].fix == wanted[i] && isnan(sites[i].saving_s), "site %zu", i);
    }
}

Test(fixes, managed_memory_gets_a_hint_and_no_figure) {
    Site site = {.kind = SITE_MANAGED, .count = 1, .to_gpu_bytes = 8 * MB, .faults = 100};
    cr_assert(fixed(site).fix == FIX_PREFETCH && isnan(fixed(site).saving_s));
    site.prefetches = 1;
    cr_assert_eq(fixed(site).fix, FIX_NONE);
    site.to_host_bytes = 8 * MB;
    site.bounced_bytes = 14 * MB;
    cr_assert_eq(fixed(site).fix, FIX_PREFERRED_LOCATION);
}

Test(fixes, overlap_is_bounded_after_the_fixes_and_sites_go_by_saving) {
    Site sites[] = {site_of(SITE_DOWNLOAD, HOST_PINNED, 10, 500 * MB, 1, 0.1),
                    site_of(SITE_UPLOAD, HOST_PAGEABLE, 100, 40 * MB, 1, 0.6)};
    sites[1].gpu_s = 0.6;
    Profile profile = profile_of(sites, 2);
    profile.part_s[PART_UPLOAD] = profile.busy_s[UPLOAD] = 0.6;
    profile.part_s[PART_KERNEL] = profile.busy_s[KERNEL] = 0.3;
    profile.part_s[PART_DOWNLOAD] = profile.busy_s[DOWNLOAD] = 0.1;
    fixes_choose(&profile);
    cr_assert(sites[0].fix == FIX_PIN && sites[1].fix == FIX_NONE);
    ASSERT_NEAR(profile.overlap_bound_s, 0.081 + 0.1); // The copies, hidden behind the kernels.
}

Test(fixes, overlap_needs_something_to_overlap_with) {
    Site site = site_of(SITE_UPLOAD, HOST_PINNED, 100, 40 * MB, 1, 0.9);
    Profile profile = profile_of(&site, 1);
    profile.part_s[PART_UPLOAD] = 0.9;
    profile.busy_s[UPLOAD] = 0.4;
    profile.busy_s[KERNEL] = profile.part_s[PART_KERNEL] = 1e-6;
    fixes_choose(&profile);
    cr_assert(isnan(profile.overlap_bound_s));
}

Test(fixes, a_pipeline_that_keeps_an_engine_busy_gets_no_advice) {
    Site sites[] = {site_of(SITE_UPLOAD, HOST_PINNED, 1000, 40 * MB, 10, 0.85),
                    site_of(SITE_DOWNLOAD, HOST_PINNED, 500, 40 * MB, 10, 0.4)};
    Profile profile = profile_of(sites, 2);
    profile.part_s[PART_OVERLAP] = profile.busy_s[KERNEL] = 0.05;
    profile.part_s[PART_UPLOAD] = 0.85;
    profile.part_s[PART_DOWNLOAD] = 0.06;
    profile.busy_s[UPLOAD] = 0.9;
    profile.busy_s[DOWNLOAD] = 0.45;
    fixes_choose(&profile);
    cr_assert(sites[0].fix == FIX_NONE && sites[1].fix == FIX_NONE);
    cr_assert(isnan(profile.overlap_bound_s));
}
