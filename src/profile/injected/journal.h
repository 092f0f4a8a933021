// The trace file of this process. Any thread may add to it.
#pragma once

#include "base/common.h"
#include "base/events.h"

// False if the process is not to be watched.
bool journal_open(void);
void journal_add(const Event *event);
// It sets the event's `bytes`.
void journal_add_text(Event event, const char *text, size_t length);
// What cannot be written is kept for the next flush.
void journal_flush(void);
// Before an exec, and after one that failed.
void journal_mark_whole(void);
void journal_unmark(void);
// Marks the file as whole. Later events are ignored.
void journal_close(void);
// False too in a forked child, whose events would be taken for its parent's.
bool journal_is_open(void);

uint64_t journal_now(void);
