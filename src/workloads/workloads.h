// The built-in pipelines. They use nothing but the public header.
#pragma once

#include "memstrat/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

extern const memstrat_pipeline vector_add_pipeline;
extern const memstrat_pipeline saxpy_pipeline;
extern const memstrat_pipeline blur_pipeline;
extern const memstrat_pipeline dot_pipeline;
extern const memstrat_pipeline lookup_pipeline;
extern const memstrat_pipeline solver_pipeline;

// All of them, the default first, up to a NULL.
extern const memstrat_pipeline *const builtin_pipelines[];

// In the .cu files.
int vector_add_launch(const memstrat_range *range, struct CUstream_st *stream);
int saxpy_launch(const memstrat_range *range, struct CUstream_st *stream);
int blur_launch(const memstrat_range *range, struct CUstream_st *stream);
int dot_launch(const memstrat_range *range, struct CUstream_st *stream);
int lookup_launch(const memstrat_range *range, struct CUstream_st *stream);
int solver_launch(const memstrat_range *range, struct CUstream_st *stream);

// Values in [-1, 1] that depend only on their position, the seed and which array they are for.
void random_floats(float *values, size_t first, size_t count, uint64_t seed, size_t array);

#ifdef __cplusplus
}
#endif
