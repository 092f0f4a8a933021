// A program without CUDA. It prints what its look-ups find, its threads and its libraries.
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static int show_library(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size, (void)data;
    if (!strstr(library->dlpi_name, "libmemstrat-boost")) {
        puts(library->dlpi_name);
    }
    return 0;
}

static void look_up(void *handle, const char *symbol) {
    void *found = dlsym(handle, symbol);
    printf("%s: found %d, error %d\n", symbol, found != NULL, dlerror() != NULL);
}

int main(void) {
    const char *symbols[] = {"cuserid",
                             "cublasCreate_v2",
                             "cuMemcpyHtoD_v2",
                             "cuGetProcAddress_v2",
                             "cuMemcpy3D_v2",
                             "cu",
                             ""};
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        look_up(RTLD_DEFAULT, symbols[i]);
        look_up(RTLD_NEXT, symbols[i]);
        look_up(dlopen(NULL, RTLD_NOW), symbols[i]);
        look_up(dlopen("libc.so.6", RTLD_NOW), symbols[i]);
    }
    // The next is the one after this program, however often it asks, and not the one after a hook.
    for (int i = 0; i < 3; i++) {
        printf("next %d\n", dlsym(RTLD_NEXT, "dlsym") == dlsym(RTLD_DEFAULT, "dlsym"));
    }
    dl_iterate_phdr(show_library, NULL);
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);) {
        if (strstr(line, "Threads:")) {
            fputs(line, stdout);
        }
    }
    return !status || fclose(status);
}
