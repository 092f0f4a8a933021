// Chooses the fix for each site of a profile, and predicts what it saves.
#pragma once

#include "results/profile.h"

// Every rate is NaN, and there is no error.
Routes routes_unmeasured(void);

// Goes by profile->routes. It sorts the sites, and sets boost's saving and the bounds. The saving
// of a changed line is that of the change alone, so two sites do not share a set-up. What does not
// apply is NaN.
void fixes_choose(Profile *profile);
