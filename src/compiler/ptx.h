// Questions that are answered from PTX, the text that the compiler makes before machine code.
#pragma once

#include "base/text.h"

// The first bytes that a variable starts with.
bool ptx_read_bytes(const char *ptx, const char *variable, unsigned char *bytes, size_t count);

// These append a symbol, or nothing if there is none: what a variable points to, and whose address
// a kernel takes.
void ptx_find_pointee(const char *ptx, const char *variable, Text *symbol);
void ptx_find_address_taken(const char *ptx, const char *kernel, Text *symbol);

// The symbols that the kernel or a function uses, that have no initial value, and whose lines have
// `space`, such as ".const ". Each call appends the next and returns where to go on, or NULL.
const char *ptx_next_unset(const char *ptx, const char *from, const char *kernel, const char *space,
                           Text *symbol);
