// The parts of a profile in words.
#pragma once

#include "base/format.h"
#include "base/text.h"
#include "results/record.h"

// One fix, of a site or of the whole program.
typedef struct {
    Fix kind;         // FIX_NONE if there is no such fix.
    const Site *site; // For a fix of the whole program, where it saves most; NULL for overlap.
    double saving_s;
    bool is_bound;
    size_t other_sites; // At which it saves too.
} RankedFix;

// The fixes in the order in which they are named: boost and the changed lines, and then the bounds.
RankedFix profile_fix(const Profile *profile, size_t rank);
// Of all the fixes whose saving is not a mere bound, with none counted twice; NaN if there are
// none.
double profile_total_saving_s(const Profile *profile);
// The part of a site's time that boost would save; NaN if none.
double site_boost_saving_s(const Site *site);
// Whether nothing at all was seen of the program.
bool profile_is_empty(const Profile *profile);

// The end of a text that has more bytes than `most`, after "...".
Label shortened(const char *text, size_t most);
// Its end, which names the script.
Label describe_command(const Profile *profile);
Label describe_place(const CodePlace *place, size_t most); // "app.cu:42"
Label describe_fix(const RankedFix *fix);    // "Pin the buffer of the upload at app.cu:42"
Label describe_saving(const RankedFix *fix); // "about 1.20 s", "at most 1.20 s"

// The parts of the wall clock but start-up and watching, in the order in which they are shown.
typedef struct {
    Part part;
    const char *title;
} ShownPart;
enum { SHOWN_PARTS = 6 };
extern const ShownPart shown_parts[SHOWN_PARTS];
// Their sum.
double profile_working_s(const Profile *profile);
