// What kind of site one is, and so which fixes could apply to it.
#pragma once

#include "results/profile.h"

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
bool sites_share_a_line(const Site *a, const Site *b);
// Whether it uses its buffers more than once.
bool site_is_reused(const Site *site);
// The time that a library is taken to have spent on filling its own pinned buffer.
double site_filling_s(const Profile *profile, const Site *site);
// Whether it did so where that cannot be timed, as JAX does on threads of its own.
bool site_hides_filling(const Site *site);
