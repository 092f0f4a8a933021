// Finds the person's own code in the stacks of a trace.
#pragma once

#include "base/arena.h"
#include "results/profile.h"

// texts[i] is an EVENT_STACK's text, and places[i] gets its innermost frame that is no library's,
// or the caller of that if it is a small wrapper's. With no such frame, it gets the innermost of
// the outermost package. Running out of memory sets `memory->failed`.
void places_find(const char *const *texts, size_t count, CodePlace *places, Arena *memory);
