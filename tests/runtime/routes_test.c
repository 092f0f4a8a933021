#include "profile/routes.h"
#include "sim/sim.h"
#include "support/measuring.h"

#include <math.h>
#include <stdlib.h>

Test(routes, only_what_a_site_needs_is_timed_on_the_gpu_that_the_program_used) {
    sim_configure((SimConfig){.gpus = 2});
    struct cudaDeviceProp card;
    cr_assert_eq(cudaGetDeviceProperties(&card, 1), cudaSuccess);
    Site site = {.kind = SITE_DOWNLOAD,
                 .memory = HOST_PAGEABLE,
                 .count = 1,
                 .bytes = 64 * MIB,
                 .largest_bytes = 64 * MIB,
                 .distinct_bytes = 64 * MIB,
                 .alone_s = 1000,
                 .large_count = 1,
                 .large_bytes = 64 * MIB,
                 .large_s = 1000};
    Record record = {.profile = {.processes = 1, .wall_s = 1000, .sites = &site, .site_count = 1}};
    profile_add_fixes(&record, (const unsigned char *)card.uuid.bytes);

    const Routes *routes = &record.profile.routes;
    cr_assert_null(routes->error, "%s", routes->error);
    cr_assert(record.device.index == 1 && record.host.name && record.version && record.created);
    cr_assert(routes->pinned_bytes_per_s[DOWNLOAD] > 0 && routes->fresh_bytes_per_s > 0);
    cr_assert(isnan(routes->pinned_bytes_per_s[UPLOAD]) && sim_counters().uploaded == 0);
    cr_assert(record.profile.boost_saving_s > 0 && record.profile.boost_saving_s < site.alone_s);
    cr_assert_eq(sim_counters().violations + sim_counters().live_objects, 0, "%s",
                 sim_counters().first_violation);
    record_free(&record);
}

Test(routes, with_one_thread_boost_is_not_offered) {
    cr_assert_eq(setenv("MEMSTRAT_THREADS", "1", 1), 0);
    Site site = {.kind = SITE_UPLOAD,
                 .memory = HOST_PAGEABLE,
                 .count = 1,
                 .bytes = 64 * MIB,
                 .alone_s = 1000,
                 .large_count = 1,
                 .large_bytes = 64 * MIB,
                 .large_s = 1000};
    Record record = {.profile = {.processes = 1, .wall_s = 1000, .sites = &site, .site_count = 1}};
    profile_add_fixes(&record, (const unsigned char[16]){0});
    cr_assert(!record.profile.routes.error && isnan(record.profile.boost_saving_s));
    record_free(&record);
}
