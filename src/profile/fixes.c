#include "profile/fixes.h"

#include "base/thresholds.h"

#include <math.h>
#include <stdlib.h>

// A smaller gain would be lost in the difference between two runs.
#define MIN_SHARE 0.03
#define MIN_SAVING_S 1e-3
// Filling and draining a pipeline leave its busiest engine idle for up to this share of the time.
#define IDLE_IN_A_GOOD_PIPELINE 0.15
// PCIe carries this much in about the time that one call takes.
#define SMALL_COPY (256 * KIB)
enum { MANY_COPIES = 16, USES_OF_A_REUSED_BUFFER = 2 };

Routes routes_unmeasured(void) {
    Routes routes = {.fresh_bytes_per_s = NAN,
                     .drop_in_setup_s = NAN,
                     .pin_bytes_per_s = NAN,
                     .small_copy_s = NAN};
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        routes.pinned_bytes_per_s[lane] = NAN;
        routes.pageable_bytes_per_s[lane] = NAN;
        routes.drop_in_bytes_per_s[lane] = NAN;
    }
    return routes;
}

static bool is_worth_saving(const Profile *profile, double seconds) {
    double working_s = profile->wall_s - profile->part_s[PART_START_UP];
    return seconds >= fmax(MIN_SAVING_S, MIN_SHARE * working_s);
}

bool site_is_copy(const Site *site) {
    return site->kind == SITE_UPLOAD || site->kind == SITE_DOWNLOAD;
}

Lane site_lane(const Site *site) {
    return site->kind == SITE_UPLOAD ? UPLOAD : DOWNLOAD;
}

// No distinct bytes means that the addresses are not known.
static bool is_reused(const Site *site) {
    return site->distinct_bytes > 0 &&
           site->bytes / USES_OF_A_REUSED_BUFFER >= site->distinct_bytes;
}

bool site_matters(const Profile *profile, const Site *site) {
    return site->count > 0 && is_worth_saving(profile, site->alone_s);
}

bool site_could_join(const Site *site) {
    return site_is_copy(site) && site->count >= MANY_COPIES * max_size(1, site->processes) &&
           site->bytes / site->count <= SMALL_COPY;
}

// A Python library makes a new array for each download, though often at the same address.
bool site_fills_fresh_memory(const Site *site) {
    return site->kind == SITE_DOWNLOAD && (!is_reused(site) || site->place.library);
}

// Processes with a GPU each copy side by side, and a site's time counts them once.
static double links_of(const Profile *profile, const Site *site) {
    return (double)max_size(1, min_size(site->processes, profile->gpus));
}

static double copying_s(const Profile *profile, const Site *site, size_t copies, double rate) {
    return ((double)copies * profile->routes.small_copy_s + (double)site->bytes / rate) /
           links_of(profile, site);
}

// A fix whose rate is missing has a saving of NaN, and loses.
static void consider(const Profile *profile, Site *site, Fix fix, double fixed_s, double setup_s) {
    double saving_s = site->alone_s - fixed_s - setup_s;
    if (is_worth_saving(profile, saving_s) &&
        (site->fix == FIX_NONE || saving_s > site->saving_s)) {
        site->fix = fix;
        site->saving_s = saving_s;
        site->setup_s = setup_s;
    }
}

static void fix_copies(const Profile *profile, Site *site) {
    const Routes *routes = &profile->routes;
    Lane lane = site_lane(site);
    bool pageable = site->memory == HOST_PAGEABLE;
    if (site_could_join(site)) {
        double rate = (pageable ? routes->pageable_bytes_per_s : routes->pinned_bytes_per_s)[lane];
        double fixed_s = copying_s(profile, site, max_size(1, site->processes), rate);
        consider(profile, site, FIX_JOIN, fixed_s, 0);
        site->fix = isnan(fixed_s) ? FIX_JOIN : site->fix;
    }
    if (pageable && is_reused(site)) {
        consider(profile, site, FIX_PIN,
                 copying_s(profile, site, site->count, routes->pinned_bytes_per_s[lane]),
                 (double)site->distinct_bytes / routes->pin_bytes_per_s / links_of(profile, site));
    }
    // It leaves smaller copies to the driver.

    if (pageable && site->bytes / site->count >= COPY_BY_DRIVER) {
        double rate = site_fills_fresh_memory(site) ? routes->fresh_bytes_per_s
                                                    : routes->drop_in_bytes_per_s[lane];
        consider(profile, site, FIX_DROP_IN, copying_s(profile, site, site->count, rate),
                 routes->drop_in_setup_s);
    }
}

// What was alive at once still has to be allocated.
static void fix_allocations(const Profile *profile, Site *site) {
    if (is_reused(site)) {
        consider(profile, site, FIX_HOIST, 0,
                 site->alone_s * (double)site->distinct_bytes / (double)site->bytes);
    }
}

// A trace does not tell reads from writes, so nothing in it speaks for read-mostly.
static Fix hint_for(const Site *site) {
    bool on_demand = site->faults > 0 || site->prefetches == 0;
    if (on_demand && site->bounced_bytes > 0 &&
        site->bounced_bytes >= (site->to_gpu_bytes + site->to_host_bytes) / 2) {
        return FIX_PREFERRED_LOCATION;
    }
    return site->faults > 0 && site->prefetches == 0 ? FIX_PREFETCH : FIX_NONE;
}

static void fix_site(const Profile *profile, Site *site) {
    site->fix = site->kind == SITE_MANAGED ? hint_for(site) : FIX_NONE;
    site->saving_s = site->setup_s = NAN;
    site->is_bound = false;
    if (site->kind == SITE_MANAGED || site->memory == HOST_MANAGED ||
        !site_matters(profile, site)) {
        return;
    }
    if (site_is_copy(site)) {
        fix_copies(profile, site);
    } else {
        fix_allocations(profile, site);
    }
    if (profile->routes.error) {
        site->saving_s = site->setup_s = NAN;
    }
}

// To stay a bound, it errs towards a long time now and a short one for the busiest engine.
static double overlap_bound(const Profile *profile) {
    double busy_s[LANE_COUNT] = {profile->busy_s[UPLOAD], profile->busy_s[KERNEL],
                                 profile->busy_s[DOWNLOAD]};
    double copies_s = profile->part_s[PART_UPLOAD] + profile->part_s[PART_DOWNLOAD];
    double fixed_s = 0;
    for (size_t i = 0; i < profile->site_count; i++) {
        const Site *site = &profile->sites[i];
        if (!site_is_copy(site)) {
            continue;
        }
        if (site->saving_s > 0) {
            copies_s -= site->saving_s + site->setup_s;
            fixed_s += site->alone_s - site->saving_s - site->setup_s;
        }
        // To overlap at all, pageable copies would have to be pinned.
        if (site->fix != FIX_NONE || site->memory == HOST_PAGEABLE) {
            double rate = profile->routes.pinned_bytes_per_s[site_lane(site)];
            double pinned_s = fmax(0, (double)site->bytes / rate / links_of(profile, site));
            busy_s[site_lane(site)] -= fmax(0, site->gpu_s - pinned_s);
        }
    }
    double serial_s =
        profile->part_s[PART_OVERLAP] + profile->part_s[PART_KERNEL] + fmax(copies_s, fixed_s);
    double bound_s = serial_s - fmax(busy_s[KERNEL], fmax(busy_s[UPLOAD], busy_s[DOWNLOAD]));
    int engines = (profile->busy_s[UPLOAD] > 0) + (profile->busy_s[KERNEL] > 0) +
                  (profile->busy_s[DOWNLOAD] > 0);
    bool worth_it = engines > 1 && is_worth_saving(profile, bound_s) &&
                    bound_s > IDLE_IN_A_GOOD_PIPELINE * serial_s;
    return worth_it ? bound_s : NAN;
}

static int compare_sites(const void *first, const void *second) {
    const Site *a = first;
    const Site *b = second;
    int order = compare_doubles(fmax(0, b->saving_s), fmax(0, a->saving_s));
    order = order ? order : (b->fix != FIX_NONE) - (a->fix != FIX_NONE);
    order = order ? order : compare_doubles(b->alone_s, a->alone_s);
    return order ? order : compare_sizes(b->bytes, a->bytes);
}

void fixes_choose(Profile *profile) {
    for (size_t i = 0; i < profile->site_count; i++) {
        fix_site(profile, &profile->sites[i]);
    }
    if (profile->site_count > 0) {
        qsort(profile->sites, profile->site_count, sizeof *profile->sites, compare_sites);
    }
    profile->overlap_bound_s = overlap_bound(profile);
}
