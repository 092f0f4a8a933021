// The process that the library lives in, which may fork or exit while other threads are in it.
#pragma once

#include "base/error.h"

// Grows in the child of each fork, where the parent's threads are gone.
unsigned process_generation(void);

// One lock for the short sections that change the library's few globals. A fork waits for it.
void process_lock(void);
void process_unlock(void);

// Brackets work that the process must not exit under, and may be nested. Once process_close has
// begun on another thread, it fails with ERROR_UNAVAILABLE. Leave only after a success.
bool process_enter(Error *error);
void process_leave(void);
// Waits for what other threads have entered, and turns them away from then on.
void process_close(void);
// Whether this thread is being turned away.
bool process_is_closed(void);
// Has `exit` call process_close. Call it once CUDA has started, so that this precedes its clean-up.
void process_close_at_exit(void);
