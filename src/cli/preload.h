// The settings that load one of our libraries into another program, beside what it preloads itself.
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef struct {
    Text with;    // These three are NAME=VALUE. LD_PRELOAD with the library,
    Text without; // and with no copy of it.
    Text sanitizer;
} Preload;

typedef enum { PRELOAD_FIRST, PRELOAD_LAST } PreloadOrder;

// `name` is the library's file, which `command` needs. Free it whatever this returns.
bool preload_make(Preload *preload, const char *name, const char *command, PreloadOrder order,
                  Error *error);
void preload_free(Preload *preload);
