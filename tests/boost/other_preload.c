// Another preloaded library that hooks dlsym and wraps the resolver, as those that share a GPU do.
// It says once that it was called.
#include "boost/calls.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef union {
    void *address;
    void *(*dlsym)(void *, const char *);
    __typeof__(cuGetProcAddress) *resolve;
} Pointer;

static Pointer next_resolver;

static CUresult resolve(const char *name, void **found, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *status) {
    static int calls;
    if (calls++ == 0) {
        puts("the other preload was asked");
    }
    return next_resolver.resolve(name, found, version, flags, status);
}

void *other_dlsym(void *handle, const char *symbol) __asm__("dlsym");
void *other_dlsym(void *handle, const char *symbol) {
    Pointer next = {dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5")};
    next.address = next.address ? next.address : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    void *found = next.dlsym(handle, symbol);
    if (!found || strcmp(symbol, "cuGetProcAddress_v2") != 0) {
        return found;
    }
    next_resolver.address = next_resolver.address ? next_resolver.address : found;
    return (Pointer){.resolve = resolve}.address;
}
