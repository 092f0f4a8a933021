// Pipelines with the shapes that the built-in ones lack, as real kernels.
#pragma once

#include "memstrat/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

// Bytes into 64 exact counts, and into their running minimum, which has an identity and a combiner.
memstrat_pipeline histogram_pipeline(void);
// Elements of 3 bytes with a halo of 5, a table, 1 byte in place and 7 out, in 2 steps. Nothing
// about it is aligned.
memstrat_pipeline ragged_pipeline(void);
// Arrays of their own lengths: n * n words and 64 fixed ones in, n bytes in place, and out come
// n / 8 words and 64 + 4096 / n bytes, which shrink as n grows. It takes only multiples of 8.
memstrat_pipeline square_pipeline(void);

#ifdef __cplusplus
}
#endif
