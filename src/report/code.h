// The standalone programs are simpler than the strategies, so they can take only part of a tuning.
#pragma once

#include "base/format.h"
#include "base/strategies.h"
#include "base/text.h"
#include "base/tuning.h"

// What every program computes, and the most elements that it accepts.
#define PROGRAM_PIPELINE "vector add"
#define MAX_PROGRAM_LENGTH ((size_t)1 << 38)

typedef struct {
    const char *strategy;
    const char *text; // It ends with a line break.
} StandaloneProgram;

// Those of examples/standalone/, as cmake/Embed.cmake writes them, up to one with no strategy.
extern const StandaloneProgram standalone_programs[];

typedef struct {
    Tuning wanted;
    Tuning taken; // What the program does. A zero leaves its own constant.
} ProgramTuning;

// What is `asked` overrules what was `measured`; either may be empty.
ProgramTuning program_tuning(StrategyId strategy, size_t elements, const Tuning *measured,
                             const Tuning *asked);
// As options, the wanted parts that the program does not follow; "" if there are none.
Label program_lacks(const ProgramTuning *tuning);

// The strategy's program, with the length filled in unless it is 0. False if it has none.
bool report_code(Text *out, StrategyId strategy, size_t elements, const ProgramTuning *tuning);
