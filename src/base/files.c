#include "base/files.h"

#include "base/encoding.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_TEXT_FILE (16 * MIB)

bool read_all(int file, size_t limit, Text *bytes) {
    char block[64 * KIB];
    while (bytes->length <= limit && !bytes->failed) {
        ssize_t got = read(file, block, sizeof block);
        if (got == 0 || (got < 0 && errno != EINTR)) {
            return got == 0;
        }
        text_append(bytes, block, got > 0 ? (size_t)got : 0);
    }
    return true;
}

bool read_file(const char *path, size_t limit, Text *bytes) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = file >= 0 && read_all(file, limit, bytes);
    if (file >= 0) {
        close(file);
    }
    return ok;
}

bool read_text_file(const char *path, Text *utf8, Error *error) {
    Text bytes = {0};
    bool ok = (read_file(path, MAX_TEXT_FILE, &bytes) ||
               FAIL(error, ERROR_USAGE, "%s", strerror(errno))) &&
              (!bytes.failed || FAIL_NO_MEMORY(error)) &&
              (bytes.length <= MAX_TEXT_FILE ||
               FAIL(error, ERROR_USAGE, "the file is larger than 16 MiB")) &&
              decode_to_utf8(text_string(&bytes), bytes.length, utf8, error) &&
              (strlen(text_string(utf8)) == utf8->length ||
               FAIL(error, ERROR_USAGE, "the file is not text"));
    text_free(&bytes);
    return ok;
}

void say_folder_of(Text *out, const void *address) {
    Dl_info place;
    char *path =
        dladdr(address, &place) && place.dli_fname
            ? realpath(strchr(place.dli_fname, '/') ? place.dli_fname : "/proc/self/exe", NULL)
            : NULL;
    text_add(out, "%.*s", path ? (int)(strrchr(path, '/') - path) : 0, path ? path : "");
    free(path);
}
