// The built-in pipeline. It uses nothing but the public header.
#pragma once

#include "memstrat/memstrat.h"

#ifdef __cplusplus
extern "C" {
#endif

extern const memstrat_pipeline vector_add_pipeline;

void vector_add_fill(const memstrat_range *range);
void vector_add_expect(const memstrat_range *range);
// In kernel.cu; the stand-in for the CUDA runtime has its own.
int vector_add_launch(const memstrat_range *range, struct CUstream_st *stream);

#ifdef __cplusplus
}
#endif
