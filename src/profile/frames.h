// The frames of a trace's stacks, with their files, lines and functions.
#pragma once

#include "base/arena.h"
#include "profile/libraries.h"

typedef struct SourceFrame {
    const char *module; // NULL in Python.
    uint64_t address;
    const char *file;
    size_t line;
    size_t length; // Of a function of Python, in lines.
    const char *function;
    const char *library; // As in a CodePlace.
    Origin origin;       // Of a script.
    bool is_library;
    struct SourceFrame *caller;
} SourceFrame;

// The innermost frame of each EVENT_STACK's text, or NULL. An inlined call is a frame too. The
// result is NULL if memory ran out.
const SourceFrame **frames_read(const char *const *texts, size_t count, Arena *memory);

// A name of C++ without its return type, its parameters and Thrust's inner namespaces.
const char *plain_name(const char *function, Arena *memory);
