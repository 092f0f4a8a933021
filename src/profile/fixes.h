// Chooses the fix for each site of a profile, and predicts what it saves.
#pragma once

#include "results/profile.h"

// Every rate is NaN, and there is no error.
Routes routes_unmeasured(void);

// Whether that much would show beside the difference between two runs.
bool is_worth_saving(const Profile *profile, double seconds);

bool site_is_copy(const Site *site);
// Of a site that is a copy.
Lane site_lane(const Site *site);
// Whether a library of Python made the calls, or Python through one that left no frame.
bool site_is_in_python(const Site *site);
// Whether the site costs enough that some fix could be worth naming.
bool site_matters(const Profile *profile, const Site *site);
// Whether it makes many copies, so small that the calls cost more than the bytes.
bool site_could_join(const Site *site);
// Whether it has large pageable copies, and did not run under boost already.
bool site_could_boost(const Profile *profile, const Site *site);
// Whether a library stages its uploads, and memstrat.to_gpu could take the place of that call.
bool site_could_drop_in(const Site *site);
// Whether a library's staging may cost much there, and no fix could be tried on it.
bool site_is_unjudged(const Profile *profile, const Site *site);
// Whether the line hands its data to a library, such as a model or a dict, and so has no array that
// it could pin or join.
bool site_is_indirect(const Site *site);
// Whether the line calls a trainer, whose batches come from a DataLoader.
bool site_is_trainer(const Site *site);

// Goes by profile->routes. It sorts the sites, and sets boost's saving and the bounds. The saving
// of a changed line is that of the change alone, so two sites do not share a set-up. What does not
// apply is NaN.
void fixes_choose(Profile *profile);
