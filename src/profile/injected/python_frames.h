// This thread's frames in CPython 3.11 to 3.14, read without the GIL.
#pragma once

#include "base/text.h"

// A hash of where the frames are, or 0 if there are none that can be read.
uint64_t python_frames_key(void);
// Adds the lines of an EVENT_STACK.
void python_frames_say(Text *text);
