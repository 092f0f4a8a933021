// For the installed libraries, with which only `cpu` runs.
#include "gpu.h"

static bool launched;

bool gpu_is_there(void) {
    return false;
}

void *gpu_allocate(size_t bytes) {
    (void)bytes;
    return NULL;
}

void gpu_free(void *memory) {
    (void)memory;
}

int gpu_launch(void (*kernel)(const struct memstrat_range *range),
               const struct memstrat_range *range, struct CUstream_st *stream) {
    (void)kernel, (void)range, (void)stream;
    launched = true;
    return 1;
}

void *gpu_bytes(const void *pointer, size_t bytes, bool writing) {
    (void)pointer, (void)bytes, (void)writing;
    return NULL;
}

bool gpu_was_treated_well(void) {
    return !launched;
}
