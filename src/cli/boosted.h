// Runs a program with the library of src/boost preloaded, or without it, and says what it staged.
#pragma once

#include "base/text.h"
#include "boost/tally.h"
#include "cli/child.h"
#include "cli/preload.h"

typedef struct {
    Preload preload;
    Text tally_setting;
    BoostTally *tally; // NULL if nothing is counted,
    int tally_failure; // and then the errno of the cause.
} Booster;

// A tally that cannot be kept is no failure. Close it whatever this returns.
bool booster_open(Booster *booster, bool counts, Error *error);
// As child_run, with settings of its own.
bool booster_run(const Booster *booster, bool boosted, Child child, int *status, Error *error);
// Over all runs so far, such as "staged 3 copies, 1 GiB in all".
void booster_say_tally(const Booster *booster, Text *out);
void booster_close(Booster *booster);
