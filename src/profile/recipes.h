// How to make each fix, in words and in lines that can be pasted.
#pragma once

#include "profile/words.h"
#include "report/page.h"

// A paragraph that begins with `title`, and the code for the library that made the call.
void put_recipe(Page *page, const char *title, const Profile *profile, const RankedFix *fix);
