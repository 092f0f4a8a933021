// Asks binutils what lies at addresses in a program or a library.
#pragma once

#include "base/text.h"

// `addresses` has one in hex on each line. For each, `answer` gets a line that starts with "0x",
// and then a line with a function and one with FILE:LINE for each inlined call, innermost first.
// It gets nothing if the file or addr2line is missing.
void addr2line_ask(const char *path, const Text *addresses, Text *answer);
