// Questions that are answered from PTX, the text that the compiler makes before machine code.
#pragma once

#include "base/common.h"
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

// flow.c: follows values through the registers of compiled code, whatever the order of its
// instructions.

// `code` is from ptx_reach.
typedef struct {
    bool is_read;
    bool is_written;
    bool escapes; // Its address is stored or passed on, so that anything may happen to it.
} VariableUse;

VariableUse flow_use_of_variable(const char *code, const char *symbol);

// Sets of a kernel's parameters, with a bit for each.
typedef struct {
    uint64_t arrays;
    uint64_t count;
    uint64_t scalar;
} RowParameters;

// Whether a thread's index times the scalar leads into one of the arrays, though the count is
// neither compared with that product nor divided by the scalar.
bool flow_steps_by_rows(const char *code, const char *kernel, RowParameters parameters);
