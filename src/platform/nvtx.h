// Named ranges for Nsight Systems. They do nothing where the toolkit has no NVTX headers.
#pragma once

void nvtx_push(const char *name);
void nvtx_pop(void);
