// The texts of examples/standalone/, as cmake/Embed.cmake writes them.
#pragma once

typedef struct {
    const char *strategy;
    const char *text; // It ends with a line break.
} Program;

// Up to one with no strategy.
extern const Program standalone_programs[];
