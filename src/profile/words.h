// The parts of a profile in words.
#pragma once

#include "base/format.h"
#include "base/text.h"
#include "results/record.h"

// One fix, of a site or of the whole program.
typedef struct {
    Fix kind;         // FIX_NONE if there is no such fix.
    const Site *site; // NULL for overlap.
    double saving_s;
    bool is_bound;
} RankedFix;

// The fixes in the order in which they are named: those of the sites, and then overlap.
RankedFix profile_fix(const Profile *profile, size_t rank);
// Of all the fixes whose saving is not a mere bound; NaN if there are none.
double profile_total_saving_s(const Profile *profile);
// Whether nothing at all was seen of the program.
bool profile_is_empty(const Profile *profile);

// The end of a text that has more bytes than `most`, after "...".
Label shortened(const char *text, size_t most);
Label describe_place(const CodePlace *place, size_t most); // "app.cu:42"
Label describe_fix(const RankedFix *fix);    // "Pin the buffer of the upload at app.cu:42"
Label describe_saving(const RankedFix *fix); // "about 1.20 s", "at most 1.20 s"
// The call or the program that does it, in the words of the library that the program uses.
void say_recipe(Text *out, const Profile *profile, const RankedFix *fix);

// The parts of the wall clock but start-up and watching, in the order in which they are shown.
typedef struct {
    Part part;
    const char *title;
} ShownPart;
enum { SHOWN_PARTS = 6 };
extern const ShownPart shown_parts[SHOWN_PARTS];
// Their sum.
double profile_working_s(const Profile *profile);
