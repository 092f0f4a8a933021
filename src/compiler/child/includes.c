#include "compiler/child/includes.h"

#include "base/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define BLANKS " \t\r"
enum { MAX_QUOTED = 256 };

typedef struct {
    Text name; // As it stands in the directive.
    Text path;
    Text text;
    uint64_t identity;
} Include;

typedef struct {
    Include *items;
    size_t count;
    size_t bytes;
    bool failed; // For lack of memory.
} Includes;

void say_folder(const SourceFile *file, Text *out) {
    const char *slash = strrchr(file->path, '/');
    text_add(out, "%.*s", slash ? (int)(slash - file->path) + (slash == file->path) : 1,
             slash ? file->path : ".");
}

void say_escaped(const char *path, Text *out) {
    for (; *path; path++) {
        text_add(out, "%s%c", strchr("\"\\", *path) ? "\\" : "", *path == '\n' ? ' ' : *path);
    }
}

void say_line_marker(size_t line, const char *path, Text *out) {
    text_add(out, "#line %zu \"", line);
    say_escaped(path, out);
    text_put(out, "\"\n");
}

static void include_free(Include *include) {
    text_free(&include->name);
    text_free(&include->path);
    text_free(&include->text);
}

static void includes_free(Includes *includes) {
    for (size_t i = 0; i < includes->count; i++) {
        include_free(&includes->items[i]);
    }
    free(includes->items);
    *includes = (Includes){0};
}

// The opening quote, if the line includes a name in quotes.
static const char *included_on(const char *line) {
    line += strspn(line, BLANKS);
    if (*line != '#') {
        return NULL;
    }
    line += 1 + strspn(line + 1, BLANKS);
    if (strncmp(line, "include", strlen("include")) != 0) {
        return NULL;
    }
    line += strlen("include");
    line += strspn(line, BLANKS);
    return *line == '"' ? line : NULL;
}

static int name_length(const char *opening) {
    return (int)strcspn(opening + 1, "\"\n");
}

static uint64_t identity_of(const struct stat *status) {
    return mix64(mix64(status->st_dev) + status->st_ino);
}

static size_t index_of(const Includes *includes, uint64_t identity) {
    size_t index = 0;
    while (index < includes->count && includes->items[index].identity != identity) {
        index++;
    }
    return index;
}

// Reads the file and takes over what `include` holds.
static bool add(Includes *includes, Include *include, const struct stat *status, Error *error) {
    Include *items = realloc(includes->items, (includes->count + 1) * sizeof *items);
    includes->items = items ? items : includes->items;
    includes->failed |= !items || include->name.failed || include->path.failed;
    bool ok = ((items && !includes->failed) || FAIL_NO_MEMORY(error)) &&
              (S_ISREG(status->st_mode) || FAIL(error, ERROR_USAGE, "it is not a plain file")) &&
              (includes->count < MAX_INCLUDES ||
               FAIL(error, ERROR_USAGE, "a source may include at most %d files", MAX_INCLUDES)) &&
              read_text_file(text_string(&include->path), &include->text, error) &&
              (includes->bytes + include->text.length <= MAX_SOURCE_BYTES ||
               FAIL(error, ERROR_USAGE, "a source and its includes may have at most %zu MiB",
                    MAX_SOURCE_BYTES / MIB));
    if (ok) {
        include->identity = identity_of(status);
        includes->bytes += include->text.length;
        items[includes->count++] = *include;
        *include = (Include){0};
    }
    return ok;
}

static bool lies_in(const char *folder, const char *opening, Text *path, struct stat *status) {
    text_clear(path);
    text_add(path, "%s/%.*s", folder, name_length(opening), opening + 1);
    return stat(text_string(path), status) == 0 && !S_ISDIR(status->st_mode);
}

size_t mark_length(const char *text) {
    static const char mark[] = "\xEF\xBB\xBF";
    return strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

bool is_line_end(const char *at) {
    return at[strspn(at, "\r")] != '\n';
}

// NULL if there is nothing wrong. What is no plain file is left to includes_hash.
static const char *flaw_of(const char *path, Compiler compiler) {
    struct stat status;
    Text bytes = {0};
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        read_file(path, MAX_FILE_BYTES, &bytes);
    }
    const char *text = text_string(&bytes);
    const char *flaw = NULL;
    if (strlen(text) < bytes.length) {
        flaw = "is in UTF-16, or is not text; save it as UTF-8";
    } else if (compiler == BY_NVRTC && mark_length(text) > 0) {
        flaw = "has a byte order mark, which NVRTC misreads; save it as UTF-8 without one";
    }
    for (const char *at = strchr(text, '\r'); compiler == BY_NVRTC && !flaw && at;
         at = strchr(at + 1, '\r')) {
        flaw = is_line_end(at) ? "has CR line ends, which NVRTC misreads; save it with LF" : NULL;
    }
    text_free(&bytes);
    return flaw;
}

bool includes_are_readable(const Text *included, Compiler compiler, Error *error) {
    for (const char *path = NULL; (path = text_next_item(included, path));) {
        const char *flaw = flaw_of(path, compiler);
        if (flaw) {
            return FAIL(error, ERROR_USAGE, "%.400s %s", path, flaw);
        }
    }
    return true;
}

static void add_quoted(Includes *includes, const char *path, const char *text) {
    Text folder = {0};
    say_folder(&(SourceFile){.path = path}, &folder);
    for (const char *line = text; *line && includes->count < MAX_QUOTED;
         line += strcspn(line, "\n"), line += *line == '\n') {
        const char *opening = included_on(line);
        Include include = {0};
        struct stat status;
        bool is_new = opening && opening[1] != '/' &&
                      lies_in(text_string(&folder), opening, &include.path, &status);
        if (is_new) {
            text_append(&include.name, opening + 1, (size_t)name_length(opening));
        }
        for (size_t i = 0; is_new && i < includes->count; i++) {
            is_new = strcmp(includes->items[i].name.data, text_string(&include.name)) != 0 ||
                     strcmp(includes->items[i].path.data, include.path.data) != 0;
        }
        if (is_new) {
            add(includes, &include, &status, &(Error){0});
        }
        include_free(&include);
    }
    includes->failed |= folder.failed;
    text_free(&folder);
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++) {
        unsigned char byte = *text == '\r' && is_line_end(text) ? '\n' : (unsigned char)*text;
        hash = hash_add(hash, &byte, byte != '\r');
    }
    return hash;
}

// Saved records hold the hash of the source and of what it names in quotes, level by level and
// under whatever condition. So those files come first, and in that order.
bool includes_hash(const SourceFile *file, const Text *included, uint64_t *hash, Error *error) {
    Includes includes = {.bytes = strlen(file->text)};
    add_quoted(&includes, file->path, file->text);
    for (size_t i = 0; i < includes.count; i++) {
        add_quoted(&includes, includes.items[i].path.data, text_string(&includes.items[i].text));
    }
    bool ok = !includes.failed || FAIL_NO_MEMORY(error);
    for (const char *path = NULL; ok && (path = text_next_item(included, path));) {
        Include include = {0};
        struct stat status;
        Error why = {0};
        text_put(&include.path, path);
        ok = stat(path, &status) != 0 || S_ISDIR(status.st_mode) ||
             index_of(&includes, identity_of(&status)) < includes.count ||
             add(&includes, &include, &status, &why) ||
             FAIL(error, why.kind, "%.400s: %s", path, why.text);
        include_free(&include);
    }
    *hash = hash_text(1, file->text);
    for (size_t i = 0; i < includes.count; i++) {
        *hash = hash_text(*hash, text_string(&includes.items[i].text));
    }
    for (size_t i = 0; i < file->macros.count; i++) {
        *hash = hash_text(hash_text(*hash, "\n-D"), file->macros.items[i]);
    }
    includes_free(&includes);
    return ok;
}
