// What the fleet's page and its files for scripts both say.
#pragma once

#include "base/format.h"
#include "base/text.h"
#include "results/fleet.h"

// "node7, GPU 2", with the rank if it has one, and the run if that GPU has several.
Label row_label(const Standing *standing);
Label group_label(const Group *group); // "vector add, 256 MiB, on NVIDIA H200"
// "is at 1.50x of the median", or why it has no such figure.
Label standing_label(const Standing *standing);
// The likely causes of an outlier, with commas between; "" for one that is none.
Label causes_label(const Standing *standing);
// "streams at 3.00x and hybrid at 2.10x", for a bit set of strategies.
void say_ratios(Text *out, const Standing *standing, const Group *group, unsigned strategies);
// The file, after the GPU if that is known.
void say_problem_source(Text *out, const Problem *problem);
// NULL if it verified no GPU strategy.
const char *best_name(const Standing *standing);
