// Where in the watched program a call came from.
#pragma once

#include <stdint.h>

// The number of this thread's stack, or 0 if it is unknown. A new stack is first written to the
// journal, whose lock the caller must not hold.
uint32_t stack_of_caller(void);
