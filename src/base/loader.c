#include "base/loader.h"

#include "base/files.h"
#include "base/format.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static const char anchor = 0;

void *library_open(const char *file) {
    return dlopen(file, RTLD_NOW | RTLD_NODELETE);
}

void *library_if_loaded(const char *file) {
    return dlopen(file, RTLD_NOW | RTLD_NODELETE | RTLD_NOLOAD);
}

bool library_import(void *handle, const Import *imports, size_t count) {
    bool complete = true;
    for (const Import *import = imports; import < imports + count; import++) {
        void *symbol = dlsym(handle, import->name);
        if (!symbol && import->older_name) {
            symbol = dlsym(handle, import->older_name);
        }
        // ISO C has no cast from an object pointer to a function pointer.
        memcpy(import->function, (const void *)&symbol, sizeof symbol);
        complete &= symbol || import->is_optional;
    }
    return complete;
}

static Label file_of(const Library *library, int version) {
    return label_of("%s.%d", library->file, version);
}

static void *find(const Library *library) {
    const char *chosen = getenv(library->variable);
    if (chosen && chosen[0]) {
        return library_open(chosen);
    }
    void *handle = NULL;
    for (int version = library->oldest_loaded;
         !handle && version > 0 && version <= library->newest_loaded; version++) {
        handle = library_if_loaded(file_of(library, version).text);
    }
    for (size_t i = 0; !handle && i < library->folder_count; i++) {
        Text path = {0};
        if (strncmp(library->folders[i], "/..", 3) == 0) {
            say_folder_of(&path, &anchor);
        }
        text_add(&path, "%s%s", library->folders[i], file_of(library, library->version).text);
        handle = path.failed ? NULL : library_open(path.data);
        text_free(&path);
    }
    return handle;
}

void *library_load(const Library *library, const Import *imports, size_t count, Error *error) {
    void *handle = find(library);
    if (handle && library_import(handle, imports, count)) {
        return handle;
    }
    error_set(error, ERROR_UNAVAILABLE, "%s %s; %sset %s to the path of %s", library->title,
              handle ? "lacks functions that are needed" : "was not found", library->fix,
              library->variable, file_of(library, library->version).text);
    return NULL;
}

bool find_own_file(const char *name, const char *purpose, char path[PATH_MAX], Error *error) {
    static const char *const folders[] = {".", MEMSTRAT_BIN_TO_LIB};
    Text own = {0};
    say_folder_of(&own, &anchor);
    bool found = false;
    for (size_t i = 0; !found && i < COUNT_OF(folders); i++) {
        Text place = {0};
        text_add(&place, "%s/%s/%s", text_string(&own), folders[i], name);
        found = realpath(text_string(&place), path) != NULL;
        text_free(&place);
    }
    if (!found) {
        error_set(error, ERROR_FAILED, "%s needs %s, which is missing; copy it into %.400s",
                  purpose, name, text_string(&own));
    }
    text_free(&own);
    return found;
}
