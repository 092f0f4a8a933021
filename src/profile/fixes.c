#include "profile/fixes.h"

#include "base/text.h"
#include "base/thresholds.h"
#include "profile/sites.h"

#include <math.h>
#include <stdlib.h>

// Filling and draining a pipeline leave its busiest engine idle for up to this share of the time.
#define IDLE_IN_A_GOOD_PIPELINE 0.15
// A download that makes its pages takes at least this many times as long as one that has them.
#define FRESH_IS_SLOWER 1.7
// Threads that fault in a mapped file or shared memory contend, and gain only about this factor.
#define FAULTS_AT_ONCE 4
// Processes that copy at once even this little are taken to run side by side, not one after
// another.
#define SIDE_BY_SIDE 1.01
// Some of a line's bytes are taken to cost at most this many times their share of its time.
#define UNEVEN_COST 4

Routes routes_unmeasured(void) {
    Routes routes = {.fresh_bytes_per_s = NAN,
                     .drop_in_setup_s = NAN,
                     .pin_bytes_per_s = NAN,
                     .fill_bytes_per_s = NAN,
                     .small_copy_s = NAN};
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        routes.pinned_bytes_per_s[lane] = NAN;
        routes.pageable_bytes_per_s[lane] = NAN;
        routes.drop_in_bytes_per_s[lane] = NAN;
    }
    return routes;
}

// Processes with a GPU each copy side by side, and a site's time counts them once.
static double links_of(const Profile *profile, const Site *site) {
    return (double)max_size(1, min_size(site->processes, profile->gpus));
}

// How many threads or processes were at the site at once, on average.
static double crowd_at(const Site *site) {
    return fmax(1, (site->host_s - site->waiting_s + site->exposed_s) / site->alone_s);
}

// A site's time runs while any process is there. Processes that run side by side each end sooner
// only by their own part of it.
static double share_of_a_process(const Site *site) {
    double crowd = crowd_at(site);
    return crowd < SIDE_BY_SIDE ? 1 : fmin(1, crowd / (double)max_size(1, site->processes));
}

static double copying_s(const Profile *profile, const Site *site, size_t copies, double rate) {
    return ((double)copies * profile->routes.small_copy_s + (double)site->bytes / rate) /
           links_of(profile, site);
}

// Of its large copies, had their pages been there.
static double usual_s(const Profile *profile, const Site *site) {
    return (double)site->large_bytes / profile->routes.pageable_bytes_per_s[site_lane(site)];
}

// The rates are those of whole calls of the mean size. They take all the cores, so processes share
// them even if each has a GPU. An address that comes again may still be a new array each time, so
// only the time tells whether a copy had to make or map its pages.
static double boosted_s(const Profile *profile, const Site *site) {
    const Routes *routes = &profile->routes;
    double bytes = (double)site->large_bytes;
    if (site->kind == SITE_UPLOAD) {
        double faults_s = fmax(0, site->large_s - usual_s(profile, site));
        return bytes / routes->drop_in_bytes_per_s[UPLOAD] + faults_s / FAULTS_AT_ONCE;
    }
    bool is_fresh = site->large_s * crowd_at(site) > FRESH_IS_SLOWER * usual_s(profile, site);
    return bytes / (is_fresh ? routes->fresh_bytes_per_s : routes->drop_in_bytes_per_s[DOWNLOAD]);
}

static double predict_boost(Profile *profile) {
    double gain_s = 0;
    size_t bytes = 0;
    size_t count = 0;
    size_t processes = 1;
    double setups = 1; // In a row.
    for (Site *site = profile->sites; site < profile->sites + profile->site_count; site++) {
        site->boost_saving_s = NAN;
        if (site_could_boost(profile, site)) {
            double site_s = site->large_s - boosted_s(profile, site);
            site->boost_saving_s = site_s > 0 ? site_s * share_of_a_process(site) : NAN;
            gain_s += fmax(0, site->boost_saving_s);
            bytes += site->large_bytes;
            count += site->large_count;
            processes = max_size(processes, site->processes);
            setups =
                fmax(setups, (double)site->processes * share_of_a_process(site) / crowd_at(site));
        }
    }
    // The copy that passes WORTH_STAGING is the first to be staged.
    size_t mean = max_size(1, bytes / max_size(1, count));
    size_t passed_through = (WORTH_STAGING - 1) / mean * mean * processes;
    double saving_s = gain_s * (1 - (double)passed_through / (double)bytes) -
                      setups * profile->routes.drop_in_setup_s;
    saving_s = is_worth_saving(profile, saving_s) ? saving_s : NAN;
    for (size_t i = 0; i < profile->site_count; i++) {
        profile->sites[i].boost_saving_s *= saving_s / gain_s;
    }
    return saving_s;
}

// Of the other calls of that kind on the same line.
static double line_s(const Profile *profile, const Site *site, SiteKind kind) {
    double seconds = 0;
    for (size_t i = 0; i < profile->site_count; i++) {
        const Site *other = &profile->sites[i];
        seconds += other->kind == kind && sites_share_a_line(other, site) ? other->alone_s : 0;
    }
    return seconds;
}

static double best_saving_s(const Site *site) {
    return fmax(0, fmax(site->saving_s, site->boost_saving_s));
}

// A fix whose rate is missing has a saving of NaN, and loses. So does one that boost equals.
static void consider(const Profile *profile, Site *site, Fix fix, double fixed_s, double setup_s) {
    double saving_s = (site->alone_s - fixed_s) * share_of_a_process(site) - setup_s;
    if (is_worth_saving(profile, saving_s) && saving_s > best_saving_s(site)) {
        site->fix = fix;
        site->saving_s = saving_s;
        site->setup_s = setup_s;
    }
}

// JAX makes its own arrays, so a pinned one there would not go as fast as was measured.
static bool could_pin(const Site *site) {
    return site->memory == HOST_PAGEABLE && site_is_reused(site) &&
           !same_text(site->place.library, "jax") &&
           (!site_is_indirect(site) || (site_is_trainer(site) && site->kind == SITE_UPLOAD));
}

static void fix_copies(const Profile *profile, Site *site) {
    const Routes *routes = &profile->routes;
    Lane lane = site_lane(site);
    if (site_could_join(site) && !site_is_indirect(site) && site_matters(profile, site)) {
        bool pageable = site->memory == HOST_PAGEABLE;
        double rate = (pageable ? routes->pageable_bytes_per_s : routes->pinned_bytes_per_s)[lane];
        double fixed_s = copying_s(profile, site, max_size(1, site->processes), rate);
        consider(profile, site, FIX_JOIN, fixed_s, 0);
        site->fix = isnan(fixed_s) ? FIX_JOIN : site->fix;
    }
    if (could_pin(site)) {
        consider(profile, site, FIX_PIN,
                 copying_s(profile, site, site->count, routes->pinned_bytes_per_s[lane]),
                 (double)site->distinct_bytes / routes->pin_bytes_per_s / links_of(profile, site));
    }
    if (site_could_drop_in(site)) {
        double also_saved_s = site_filling_s(profile, site) + line_s(profile, site, SITE_PIN);
        consider(profile, site, FIX_DROP_IN,
                 (double)site->bytes / routes->drop_in_bytes_per_s[UPLOAD] - also_saved_s,
                 routes->drop_in_setup_s);
    }
}

// What was alive at once still has to be allocated.
static void fix_allocations(const Profile *profile, Site *site) {
    if (site_is_reused(site) && !site_is_indirect(site)) {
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
    if (site->kind == SITE_MANAGED || site->memory == HOST_MANAGED || site->count == 0) {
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

// A library's pinning goes with its staging, and must not be saved twice.
static void drop_covered_hoists(Profile *profile) {
    Site *end = profile->sites + profile->site_count;
    for (const Site *copy = profile->sites; copy < end; copy++) {
        for (Site *pin = profile->sites; copy->fix == FIX_DROP_IN && pin < end; pin++) {
            if (pin->kind == SITE_PIN && sites_share_a_line(pin, copy)) {
                pin->fix = FIX_NONE;
                pin->saving_s = pin->setup_s = NAN;
            }
        }
    }
}

// With a copy go its line's allocations, and some unseen time: the filling, the host's work that
// its waits kept from running beside the kernels, and the making and freeing of its array.
static double removal_bound_s(const Profile *profile, const Site *site) {
    double unseen_s =
        site_hides_filling(site) ? INFINITY : site->filling_s + site->waiting_s + site->alone_s;
    return site->alone_s + line_s(profile, site, SITE_PIN) + line_s(profile, site, SITE_ALLOCATE) +
           fmin(unseen_s, profile->part_s[PART_UNSEEN] + site->filling_s);
}

static void bound_keeping(Profile *profile) {
    double likely_s = 0;
    for (Site *site = profile->sites; site < profile->sites + profile->site_count; site++) {
        size_t bytes = site->repeated_bytes + site->returned_bytes;
        double share = bytes ? fmin(1, (double)bytes / (double)site->bytes) : 0;
        likely_s += share * (site->alone_s + site_filling_s(profile, site));
        site->keep_bound_s =
            bytes ? fmin(1, UNEVEN_COST * share) * removal_bound_s(profile, site) : NAN;
    }
    for (size_t i = 0; !is_worth_saving(profile, likely_s) && i < profile->site_count; i++) {
        profile->sites[i].keep_bound_s = NAN;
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
        double saved_s = fmax(site->saving_s + site->setup_s, site->boost_saving_s);
        if (saved_s > 0 && site->fix != FIX_DROP_IN) { // That one saves unseen time.
            copies_s -= saved_s;
            fixed_s += site->alone_s - saved_s;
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
    // Only what the other engines do can be hidden behind the busiest.
    const double *now_s = profile->busy_s;
    double others_s = now_s[UPLOAD] + now_s[KERNEL] + now_s[DOWNLOAD] -
                      fmax(now_s[KERNEL], fmax(now_s[UPLOAD], now_s[DOWNLOAD]));
    bool worth_it = is_worth_saving(profile, fmin(others_s, bound_s)) &&
                    bound_s > IDLE_IN_A_GOOD_PIPELINE * serial_s;
    return worth_it ? bound_s : NAN;
}

static int compare_sites(const void *first, const void *second) {
    const Site *a = first;
    const Site *b = second;
    int order = compare_doubles(best_saving_s(b), best_saving_s(a));
    order = order ? order : (b->fix != FIX_NONE) - (a->fix != FIX_NONE);
    order = order ? order : compare_doubles(b->alone_s, a->alone_s);
    return order ? order : compare_sizes(b->bytes, a->bytes);
}

void fixes_choose(Profile *profile) {
    profile->boost_saving_s = predict_boost(profile);
    for (size_t i = 0; i < profile->site_count; i++) {
        fix_site(profile, &profile->sites[i]);
    }
    drop_covered_hoists(profile);
    bound_keeping(profile);
    if (profile->site_count > 0) {
        qsort(profile->sites, profile->site_count, sizeof *profile->sites, compare_sites);
    }
    profile->overlap_bound_s = overlap_bound(profile);
}
