// The frames of CPython 3.11 to 3.15, read without the GIL.
#pragma once

#include "base/events.h"
#include "base/text.h"

typedef struct {
    const char *file, *name, *lines; // Python's objects.
    int first_line;
    int offset; // In the bytecode.
} PythonFrame;

// Innermost first, up to the person's own line and its direct callers. Of the libraries' frames it
// has those that the own line called, each package's innermost, and the outermost.
typedef struct {
    size_t count;
    size_t own_count; // They come last.
    bool is_in_pool;  // Its thread runs tasks that others submit.
    PythonFrame frames[MAX_FRAMES];
} PythonStack;

void python_frames_start(void);
// False in a program with no Python, or with one whose frames cannot be read.
bool python_stack_of_thread(PythonStack *stack);
uint64_t python_stack_key(const PythonStack *stack);

// These add lines of an EVENT_STACK.
void python_stack_say(const PythonStack *stack, Text *text);
// Nothing if this is the main thread, or if that one moved while it was read.
void python_say_main_thread(Text *text);
// Why there are no lines, if this thread runs a Python that cannot be read.
void python_say_unreadable(Text *text);
