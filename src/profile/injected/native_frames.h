// This thread's frames of machine code.
#pragma once

#include "base/text.h"

typedef struct {
    uint64_t key;
    size_t count;
    bool is_all_library; // For the caller to set.
    struct {
        uintptr_t address; // To which it returns.
        size_t slot;       // Where that lies, in bytes from the top.
    } frames[];
} NativeStack;

// The frames beyond the one at `top`. Free it; it is NULL if there is no memory.
NativeStack *native_unwind(const char *top);
// A stack is the same as before if it has the same top, and the same addresses in the same slots.
bool native_is_in_place(const NativeStack *stack, const char *top);
bool native_is_all_library(const NativeStack *stack);
// Adds lines of an EVENT_STACK. Below Python, they end where the interpreter begins.
void native_say(const NativeStack *stack, bool is_below_python, Text *text);
