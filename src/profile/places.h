// Finds the person's own code in the stacks of a trace.
#pragma once

#include "base/arena.h"
#include "results/profile.h"

// texts[i] is an EVENT_STACK's text, and places[i] gets its innermost frame that is no library's.
// With no such frame, it has at most `library`. Running out of memory sets `memory->failed`.
void places_find(const char *const *texts, size_t count, CodePlace *places, Arena *memory);
