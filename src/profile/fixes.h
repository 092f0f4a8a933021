// Chooses the fix for each site of a profile, and predicts what it saves.
#pragma once

#include "results/profile.h"

// Every rate is NaN, and there is no error.
Routes routes_unmeasured(void);

bool site_is_copy(const Site *site);
// Of a site that is a copy.
Lane site_lane(const Site *site);
// Whether the site costs enough that some fix could be worth naming.
bool site_matters(const Profile *profile, const Site *site);
// Whether it makes many copies, so small that the calls cost more than the bytes.
bool site_could_join(const Site *site);
// Whether it downloads to new memory each time, whose pages the copy has to make.
bool site_fills_fresh_memory(const Site *site);

// Goes by profile->routes. It sorts the sites, and sets the bound on overlap. Each saving is that
// of the fix alone, so two sites do not share a set-up. A site with no fix has a saving of NaN.
void fixes_choose(Profile *profile);
