#include "profile/sites.h"

#include "base/text.h"
#include "base/thresholds.h"

#include <math.h>

// A smaller gain would be lost in the difference between two runs.
#define MIN_SHARE 0.03
#define MIN_SAVING_S 1e-3
// PCIe carries this much in about the time that one call takes.
#define SMALL_COPY (256 * KIB)
enum { MANY_COPIES = 16, USES_OF_A_REUSED_BUFFER = 2 };

bool is_worth_saving(const Profile *profile, double seconds) {
    double working_s = profile->wall_s - profile->part_s[PART_START_UP];
    return seconds >= fmax(MIN_SAVING_S, MIN_SHARE * working_s);
}

bool site_is_copy(const Site *site) {
    return site->kind == SITE_UPLOAD || site->kind == SITE_DOWNLOAD;
}

Lane site_lane(const Site *site) {
    return site->kind == SITE_UPLOAD ? UPLOAD : DOWNLOAD;
}

bool site_is_in_python(const Site *site) {
    return matches_pattern(site->place.library, "@(torch|cupy|numba|jax)") ||
           matches_pattern(site->place.file, "@(*.py|*.ipynb|<*>)");
}

bool site_is_indirect(const Site *site) {
    static const char one_array[] =
        "@(?(*.)Tensor.*|*@(ndarray|NDArray|ArrayImpl)*.*|?(*.)@(tensor|as_tensor|array|asarray|"
        "asanyarray|asnumpy|to_device|device_put|device_get|to_gpu|to_host))";
    // A package's name leads a library's function, and not a wrapper of the person's own.
    return site_is_in_python(site) && matches_pattern(site->place.callee, "[!A-Z]*.[!<]*") &&
           !matches_pattern(site->place.callee, one_array);
}

bool site_is_trainer(const Site *site) {
    return matches_pattern(site->place.callee, "*Trainer.*");
}

bool sites_share_a_line(const Site *a, const Site *b) {
    return a->place.line == b->place.line && same_text(a->place.file, b->place.file) &&
           (a->place.file || same_text(a->place.address, b->place.address));
}

// No distinct bytes means that the addresses are not known.
bool site_is_reused(const Site *site) {
    return site->distinct_bytes > 0 &&
           site->bytes / USES_OF_A_REUSED_BUFFER >= site->distinct_bytes;
}

bool site_matters(const Profile *profile, const Site *site) {
    return site->count > 0 && is_worth_saving(profile, site->alone_s);
}

bool site_could_join(const Site *site) {
    return site_is_copy(site) && site->memory != HOST_STAGED &&
           site->count >= MANY_COPIES * max_size(1, site->processes) &&
           site->bytes / site->count <= SMALL_COPY;
}

// Where boost staged some of a line's copies, it has chosen to pass the others through.
bool site_could_boost(const Profile *profile, const Site *site) {
    for (size_t i = 0; i < profile->site_count; i++) {
        const Site *other = &profile->sites[i];
        if (other->memory == HOST_STAGED && other->kind == site->kind &&
            sites_share_a_line(other, site)) {
            return false;
        }
    }
    return site_is_copy(site) && site->memory == HOST_PAGEABLE && site->large_count > 0;
}

bool site_could_drop_in(const Site *site) {
    return site->kind == SITE_UPLOAD && site->memory == HOST_PINNED &&
           site->library_staged_bytes >= COPY_BY_DRIVER && !site_could_join(site) &&
           matches_pattern(site->place.library, "@(torch|cupy)") && !site_is_indirect(site);
}

bool site_hides_filling(const Site *site) {
    return site->library_staged_bytes > 0 && site->filling_s == 0;
}

double site_filling_s(const Profile *profile, const Site *site) {
    return fmin(site->filling_s,
                (double)site->library_staged_bytes / profile->routes.fill_bytes_per_s);
}

bool site_is_unjudged(const Profile *profile, const Site *site) {
    if (isnan(site->filling_s)) { // Release 1.2 did not look.
        return site_is_copy(site) && site->memory == HOST_PINNED && site_is_in_python(site) &&
               site->largest_bytes >= COPY_BY_DRIVER && site_matters(profile, site);
    }
    bool is_jax = same_text(site->place.library, "jax") && site_is_copy(site) &&
                  site->memory == HOST_PINNED && site->largest_bytes >= COPY_BY_DRIVER;
    if (site->fix != FIX_NONE || site_could_drop_in(site) ||
        !(is_jax || site->library_staged_bytes > 0)) {
        return false;
    }
    double most_s = is_jax || site_hides_filling(site)
                        ? fmin(profile->part_s[PART_UNSEEN],
                               (double)site->bytes / profile->routes.fill_bytes_per_s)
                        : site_filling_s(profile, site);
    return is_worth_saving(profile, most_s);
}
