#include "platform/handles.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) ((void)(name))
#define nvtxRangePop() ((void)0)
#endif

void nvtx_push(const char *name) {
    nvtxRangePushA(name);
}

void nvtx_pop(void) {
    nvtxRangePop();
}
