// Takes in the structs of the public headers, and refuses those that describe something impossible.
#pragma once

#include "base/shape.h"

// The size of a struct in the release that ended it at `member`.
#define SIZE_UP_TO(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

// An older caller's struct is padded with zeros. A newer one's may not use what is unknown here.
bool struct_adopt(void *ours, size_t our_size, size_t first_size, const void *theirs,
                  const char *type, Error *error);
// Whether it asks in so many words for a check on a sample, as kernel files do.
static inline bool asks_for_checks(const memstrat_pipeline *pipeline) {
    return pipeline->check == MEMSTRAT_CHECK_SAMPLE || pipeline->check == MEMSTRAT_CHECK_ALWAYS;
}
bool pipeline_adopt(memstrat_pipeline *ours, const memstrat_pipeline *theirs, Error *error);
