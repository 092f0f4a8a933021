// Questions that are answered from PTX, the text that the compiler makes before machine code.
#pragma once

#include "base/text.h"

// The first bytes that a variable starts with.
bool ptx_read_bytes(const char *ptx, const char *variable, unsigned char *bytes, size_t count);

// These append a symbol, or nothing if there is none: what a variable points to, and whose address
// a kernel takes.
void ptx_find_pointee(const char *ptx, const char *variable, Text *symbol);
void ptx_find_address_taken(const char *ptx, const char *kernel, Text *symbol);

// Appends the bodies of a kernel and of the functions that it may call, each ended by a form feed.
bool ptx_reach(const char *ptx, const char *kernel, Text *code);
// Whether a symbol, a register or an opcode stands there as a whole word.
bool ptx_mentions(const char *code, const char *word);

typedef enum { GLOBAL_SPACE, CONSTANT_SPACE, DYNAMIC_SHARED_SPACE } Space;

// Start with `rest` at the PTX, and free the symbol at the end.
typedef struct {
    const char *rest;
    Text symbol;
    Space space;
    bool has_value; // An initial one, other than zeros.
} PtxVariable;

bool ptx_next_variable(PtxVariable *variable);
