// The texts of examples/standalone/, as cmake/Embed.cmake writes them.
#pragma once

typedef struct {
    const char *strategy;
    const char *text; // It ends with a line break.
} StandaloneProgram;

// Up to one with no strategy.
extern const StandaloneProgram standalone_programs[];
