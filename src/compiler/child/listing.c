#include "compiler/child/unit.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const SourceFile *file;
    const Text *toolkit;
    Text own;     // The paths met so far, each ending in a zero, that are the user's
    Text foreign; // and that are not.
    Text path;    // Where the next line comes from.
    size_t line;
    bool is_own;
    Text written_path; // Where the last line that was kept came from.
    size_t written_line;
    bool wrote_directive;
} ListingReader;

static bool is_among(const Text *paths, const char *path) {
    const char *item = text_next_item(paths, NULL);
    while (item && strcmp(item, path) != 0) {
        item = text_next_item(paths, item);
    }
    return item != NULL;
}

static bool is_in_toolkit(const Text *toolkit, const char *path) {
    char *real = realpath(path, NULL);
    bool is = false;
    for (const char *item = NULL; real && !is && (item = text_next_item(toolkit, item));) {
        char *folder = realpath(item, NULL);
        is = folder && strncmp(real, folder, strlen(folder)) == 0 && real[strlen(folder)] == '/';
        free(folder);
    }
    free(real);
    return is;
}

static bool is_made_up(const char *path) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return path[0] == '<' || strncmp(path, "__nv_", strlen("__nv_")) == 0 ||
           strncmp(name, MADE_UP, strlen(MADE_UP)) == 0;
}

// Returns what follows the closing quote.
static const char *read_path(const char *at, Text *path) {
    text_clear(path);
    for (; *at && *at != '"' && *at != '\n'; at++) {
        bool is_escaped = *at == '\\' && at[1];
        at += is_escaped;
        char character = *at;
        if (is_escaped && strspn(at, "01234567") >= 3) {
            character = (char)((at[0] - '0') * 64 + (at[1] - '0') * 8 + at[2] - '0');
            at += 2;
        }
        text_append(path, &character, 1);
    }
    return at + (*at == '"');
}

// NVRTC writes `#line 1 "path"`. GCC writes `# 1 "path"`, and then `1 3` on entering a header of
// the system's.
static bool read_marker(ListingReader *reader, const char *line) {
    const char *number = strncmp(line, "#line ", 6) == 0 ? line + 6
                         : strncmp(line, "# ", 2) == 0   ? line + 2
                                                         : "";
    if (!isdigit((unsigned char)*number)) {
        return false;
    }
    char *end = NULL;
    reader->line = strtoul(number, &end, 10);
    if (strncmp(end, " \"", 2) != 0) {
        return true;
    }
    const char *flags = read_path(end + 2, &reader->path);
    const char *path = text_string(&reader->path);
    reader->is_own = strcmp(path, reader->file->path) == 0 || is_among(&reader->own, path);
    if (!reader->is_own && !is_among(&reader->foreign, path)) {
        reader->is_own = strncmp(flags, " 1 3", 4) != 0 && !is_made_up(path) &&
                         !is_in_toolkit(reader->toolkit, path);
        text_add_item(reader->is_own ? &reader->own : &reader->foreign, "%s", path);
    }
    return true;
}

// GCC breaks a line around each macro of the system's, and this mends it.
static void keep_line(ListingReader *reader, const char *line, size_t length, Text *out) {
    const char *path = text_string(&reader->path);
    bool is_directive = line[strspn(line, " \t")] == '#';
    bool same_file = out->length > 0 && strcmp(path, text_string(&reader->written_path)) == 0;
    if (same_file && reader->line == reader->written_line && !is_directive &&
        !reader->wrote_directive) {
        out->data[out->length - 1] = ' ';
    } else if (!same_file || reader->line != reader->written_line + 1) {
        say_line_marker(reader->line, path, out);
        text_clear(&reader->written_path);
        text_put(&reader->written_path, path);
    }
    text_append(out, line, length);
    text_put(out, "\n");
    reader->written_line = reader->line;
    reader->wrote_directive = is_directive;
}

bool listing_read(const SourceFile *file, const Products *products, Text *text, Text *included,
                  Error *error) {
    if (products->listing.length > MAX_PRODUCT_BYTES) {
        return FAIL(error, ERROR_USAGE, "%.400s: its macros and includes grow to more than %zu MiB",
                    file->path, MAX_PRODUCT_BYTES / MIB);
    }
    ListingReader reader = {.file = file, .toolkit = &products->toolkit};
    for (const char *line = text_string(&products->listing); *line;
         line += strcspn(line, "\n"), line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        if (!read_marker(&reader, line)) {
            if (reader.is_own && strspn(line, " \t\r") < length) {
                keep_line(&reader, line, length, text);
            }
            reader.line++;
        }
    }
    *included = reader.own;
    bool failed = products->listing.failed || text->failed || reader.own.failed ||
                  reader.foreign.failed || reader.path.failed || reader.written_path.failed;
    text_free(&reader.foreign);
    text_free(&reader.path);
    text_free(&reader.written_path);
    return !failed || FAIL_NO_MEMORY(error);
}
