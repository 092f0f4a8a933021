#include "base/loader.h"

#include "base/files.h"

#include <dlfcn.h>
#include <string.h>

static const char anchor = 0;

void *load_from_folders(const char *file, const char *const *folders, size_t count) {
    void *library = NULL;
    for (size_t i = 0; !library && i < count; i++) {
        Text path = {0};
        if (strncmp(folders[i], "/..", 3) == 0) {
            say_folder_of(&path, &anchor);
        }
        text_add(&path, "%s%s", folders[i], file);
        library = path.failed ? NULL : dlopen(path.data, RTLD_NOW | RTLD_NODELETE);
        text_free(&path);
    }
    return library;
}
