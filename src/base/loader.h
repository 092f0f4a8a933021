// Libraries and programs that are looked for at run time.
#pragma once

#include "base/error.h"

#include <limits.h>

typedef struct {
    const char *name;
    void *function; // The address of a function pointer, which becomes NULL if there is none.
    bool is_optional;
    const char *older_name; // May be NULL.
} Import;

// A library of the CUDA toolkit, which also comes in NVIDIA's wheels.
typedef struct {
    const char *title;    // The subject of "was not found".
    const char *fix;      // What to try before setting the variable; may be empty.
    const char *variable; // If the environment has a path there, nothing else is tried.
    const char *file;     // Without the version at its end.
    int version;
    // A copy that is loaded already comes next, if it has one of these versions. Both may be 0.
    int oldest_loaded;
    int newest_loaded;
    // Each ends in a slash. "" is the system's search, and one that starts with "/.." lies beside
    // our own code.
    const char *const *folders;
    size_t folder_count;
} Library;

// These three give NULL for a library that is not there. One that they give is never unloaded.
void *library_open(const char *file);
void *library_if_loaded(const char *file);
void *library_load(const Library *library, const Import *imports, size_t count, Error *error);

// False if a function is missing that is not optional. `handle` is as for dlsym.
bool library_import(void *handle, const Import *imports, size_t count);

// One that lies beside our code, or in the library folder that was installed with the command.
// `purpose` is the subject of "needs".
bool find_own_file(const char *name, const char *purpose, char path[PATH_MAX], Error *error);
