// What a gate lets pass, although whoever relies on it should know.
#pragma once

#include "base/format.h"
#include "results/comparison.h"

typedef struct {
    const char *topic;
    Label words;
} Doubt;

typedef struct {
    Doubt items[5]; // One of each topic.
    size_t count;
} Doubts;

Doubts comparison_doubts(const Comparison *comparison);
