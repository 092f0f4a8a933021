// Picks the user's own lines from what either compiler's preprocessor wrote.
#pragma once

#include "compiler/child/unit.h"

// `text` becomes as Preprocessed describes it. `included` gets the paths of the user's includes,
// each ending in a zero.
bool listing_read(const SourceFile *file, const Products *products, Text *text, Text *included,
                  Error *error);
