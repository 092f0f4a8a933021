#include "cli/preload.h"

#include "base/loader.h"
#include "cli/child.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD_SEPARATORS " :"
// LD_PRELOAD has no quoting, and expands $LIB and its like.
#define NOT_IN_PRELOAD PRELOAD_SEPARATORS "$"

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

// The link is kept, as a process that outlives us goes on starting others with its name.
static bool add_link_to(const char *library, const char *name, const char *command, Text *out,
                        Error *error) {
    char parent[PATH_MAX];
    bool usable = realpath(temporary_folder(), parent) && !strpbrk(parent, NOT_IN_PRELOAD);
    Text link = {0};
    text_add(&link, "%s/memstrat-%s-%u", usable ? parent : "/tmp", command, geteuid());
    struct stat folder;
    bool ok = (mkdir(text_string(&link), S_IRWXU) == 0 || errno == EEXIST) &&
              lstat(text_string(&link), &folder) == 0 && S_ISDIR(folder.st_mode) &&
              folder.st_uid == geteuid() && !(folder.st_mode & (S_IWGRP | S_IWOTH));
    text_add(&link, "/%zx-%s", (size_t)hash_add(0, library, strlen(library)), name);
    ok = (ok && (symlink(library, text_string(&link)) == 0 || errno == EEXIST)) ||
         FAIL(error, ERROR_FAILED,
              "LD_PRELOAD cannot hold the path of %s, and no private link to it can be made at "
              "%.400s; set TMPDIR to another folder",
              name, text_string(&link));
    text_put(out, text_string(&link));
    text_free_for(&link, out);
    return ok;
}

// An outer memstrat's copy of the library is left out, as two would each do its work.
static bool add_other_preloads(Text *out, const char *name, const char *separator) {
    bool any = false;
    const size_t ours = strlen(name);
    for (const char *at = variable("LD_PRELOAD"); *(at += strspn(at, PRELOAD_SEPARATORS));) {
        size_t length = strcspn(at, PRELOAD_SEPARATORS);
        if (length < ours || strncmp(at + length - ours, name, ours) != 0) {
            text_add(out, "%s%.*s", separator, (int)length, at);
            separator = ":";
            any = true;
        }
        at += length;
    }
    return any;
}

bool preload_make(Preload *preload, const char *name, const char *command, PreloadOrder order,
                  Error *error) {
    *preload = (Preload){0};
    char library[PATH_MAX];
    if (!find_own_file(name, command, library, error)) {
        return false;
    }
    text_put(&preload->without, "LD_PRELOAD=");
    add_other_preloads(&preload->without, name, "");
    Text *with = &preload->with;
    text_put(with, "LD_PRELOAD=");
    if (order == PRELOAD_LAST && add_other_preloads(with, name, "")) {
        text_put(with, ":");
    }
    if (!strpbrk(library, NOT_IN_PRELOAD)) {
        text_put(with, library);
    } else if (!add_link_to(library, name, command, with, error)) {
        return false;
    }
    if (order == PRELOAD_FIRST) {
        add_other_preloads(with, name, ":");
    }
    const char *options = variable("ASAN_OPTIONS");
    text_add(&preload->sanitizer, "ASAN_OPTIONS=%s%sverify_asan_link_order=0", options,
             options[0] ? ":" : "");
    return !(preload->without.failed || with->failed || preload->sanitizer.failed) ||
           FAIL_NO_MEMORY(error);
}

void preload_free(Preload *preload) {
    text_free(&preload->with);
    text_free(&preload->without);
    text_free(&preload->sanitizer);
}
