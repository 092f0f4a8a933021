#include "profile/words.h"

#include <math.h>
#include <string.h>

enum { PLACE_IN_A_SENTENCE = 70 };

const ShownPart shown_parts[] = {
    {PART_UPLOAD, "uploads"},
    {PART_KERNEL, "kernels"},
    {PART_DOWNLOAD, "downloads"},
    {PART_OVERLAP, "overlapped"},
    {PART_ALLOCATE, "allocating and pinning"},
    {PART_UNSEEN, "unseen"},
};

double profile_working_s(const Profile *profile) {
    return profile->wall_s - profile->part_s[PART_START_UP] - profile->part_s[PART_WATCHING];
}

bool profile_is_empty(const Profile *profile) {
    size_t work = profile->counts[UPLOAD] + profile->counts[KERNEL] + profile->counts[DOWNLOAD];
    return profile->processes == 0 || (profile->refusal && work + profile->site_count == 0);
}

// Release 1.2 had no boost, which makes the same copies with no change to the line.
static bool is_left_to_boost(const Site *site) {
    return site->fix == FIX_DROP_IN && site->memory == HOST_PAGEABLE;
}

double site_boost_saving_s(const Site *site) {
    return is_left_to_boost(site) ? site->saving_s : site->boost_saving_s;
}

static RankedFix over_all_sites(const Profile *profile, Fix kind) {
    RankedFix fix = {.kind = FIX_NONE, .is_bound = kind == FIX_KEEP};
    double most_s = 0;
    for (const Site *site = profile->sites; site < profile->sites + profile->site_count; site++) {
        double saving_s = kind == FIX_KEEP ? site->keep_bound_s : site_boost_saving_s(site);
        if (saving_s > 0) {
            fix.other_sites += fix.kind != FIX_NONE;
            fix.kind = kind;
            fix.saving_s += saving_s;
            fix.site = saving_s > most_s ? site : fix.site;
            most_s = fmax(most_s, saving_s);
        }
    }
    if (kind == FIX_KEEP) { // The kernels remain.
        fix.saving_s = fmin(fix.saving_s, profile_working_s(profile) - profile->busy_s[KERNEL]);
    }
    return fix;
}

RankedFix profile_fix(const Profile *profile, size_t rank) {
    RankedFix boost = over_all_sites(profile, FIX_BOOST);
    for (const Site *site = profile->sites; site < profile->sites + profile->site_count; site++) {
        // Only what boost cannot mend goes before it, and only if it saves more.
        if (boost.kind != FIX_NONE &&
            (site_boost_saving_s(site) > 0 || !(site->saving_s > boost.saving_s))) {
            if (rank-- == 0) {
                return boost;
            }
            boost.kind = FIX_NONE;
        }
        if (site->fix != FIX_NONE && !is_left_to_boost(site) && rank-- == 0) {
            return (RankedFix){site->fix, site, site->saving_s, site->is_bound, 0};
        }
    }
    RankedFix keep = over_all_sites(profile, FIX_KEEP);
    if (keep.kind != FIX_NONE && rank-- == 0) {
        return keep;
    }
    return rank == 0 && profile->overlap_bound_s > 0
               ? (RankedFix){FIX_OVERLAP, NULL, profile->overlap_bound_s, true, 0}
               : (RankedFix){FIX_NONE, NULL, NAN, false, 0};
}

double profile_total_saving_s(const Profile *profile) {
    double total_s = 0;
    for (const Site *site = profile->sites; site < profile->sites + profile->site_count; site++) {
        double line_s = site->fix == FIX_NONE || site->is_bound ? 0 : site->saving_s;
        total_s += fmax(0, fmax(line_s, site_boost_saving_s(site)));
    }
    return total_s > 0 ? total_s : NAN;
}

Label shortened(const char *text, size_t most) {
    size_t length = strlen(text);
    if (length <= most) {
        return label_of("%s", text);
    }
    const char *end = text + length - (most - strlen("..."));
    while ((*end & 0xC0) == 0x80) { // Inside a character.
        end++;
    }
    const char *slash = strchr(end, '/');
    return label_of("...%s", slash ? slash : end);
}

Label describe_command(const Profile *profile) {
    enum { MAX_COMMAND_LENGTH = 60 };
    return shortened(profile->command, MAX_COMMAND_LENGTH);
}

Label describe_place(const CodePlace *place, size_t most) {
    if (place->file) {
        Label line = place->line ? label_of(":%zu", place->line) : (Label){""};
        return label_of("%s%s", shortened(place->file, most - strlen(line.text)).text, line.text);
    }
    if (place->function && place->address) {
        return label_of("%.*s (%s)", (int)(most / 2 - 3), place->function,
                        shortened(place->address, most / 2).text);
    }
    if (place->function) {
        return label_of("%.*s", (int)most, place->function);
    }
    return shortened(place->address ? place->address : "an unknown place", most);
}

Label describe_fix(const RankedFix *fix) {
    static const char *const calls[SITE_KIND_COUNT] = {"upload", "download", "allocation",
                                                       "pinning", "unified memory"};
    // What stands before and after the name of the site's calls.
    static const char *const words[FIX_COUNT][2] = {
        [FIX_PIN] = {"Pin the buffer of the ", ""},
        [FIX_DROP_IN] = {"Use memstrat's copy for the ", ""},
        [FIX_JOIN] = {"Join the small ", "s"},
        [FIX_HOIST] = {"Move the ", ""},
        [FIX_OVERLAP] = {"Overlap the kernels with the ", ""},
        [FIX_KEEP] = {"Keep on the GPU the data of the ", ""},
        [FIX_PREFETCH] = {"Prefetch the ", " allocated"},
        [FIX_READ_MOSTLY] = {"Mark as read-mostly the ", " allocated"},
        [FIX_PREFERRED_LOCATION] = {"Give a preferred location to the ", " allocated"},
    };
    const Site *site = fix->site;
    if (!site) {
        return label_of("Overlap the copies with the kernels");
    }
    Label place = describe_place(&site->place, PLACE_IN_A_SENTENCE);
    if (fix->other_sites) {
        place =
            label_of("%s and %s", place.text, format_count(fix->other_sites, "other site").text);
    }
    if (fix->kind == FIX_BOOST) {
        return label_of("Use memstrat boost for the large copies at %s", place.text);
    }
    return label_of("%s%s%s at %s%s", words[fix->kind][0], calls[site->kind], words[fix->kind][1],
                    place.text, fix->kind == FIX_HOIST ? " out of its loop" : "");
}

Label describe_saving(const RankedFix *fix) {
    return isnan(fix->saving_s) ? label_of("an unknown time")
                                : label_of("%s %s", fix->is_bound ? "at most" : "about",
                                           format_seconds(fix->saving_s).text);
}
