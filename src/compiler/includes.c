#include "compiler/includes.h"

#include "base/files.h"
#include "compiler/standard_headers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define BLANKS " \t\r"
enum { MOST_QUOTED = 256 };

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

void includes_free(Includes *includes) {
    for (size_t i = 0; i < includes->count; i++) {
        include_free(&includes->items[i]);
    }
    free(includes->items);
    *includes = (Includes){0};
}

// The quote or bracket that opens the name, if the line is an #include.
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
    return *line == '"' || *line == '<' ? line : NULL;
}

static int name_length(const char *opening) {
    return (int)strcspn(opening + 1, *opening == '"' ? "\"\n" : ">\n");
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
              (includes->count < MOST_INCLUDES ||
               FAIL(error, ERROR_USAGE, "a source may include at most %d files", MOST_INCLUDES)) &&
              read_text_file(text_string(&include->path), &include->text, error) &&
              (includes->bytes + include->text.length <= LARGEST_SOURCE ||
               FAIL(error, ERROR_USAGE, "a source and its includes may have at most %zu MiB",
                    LARGEST_SOURCE / MIB));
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
    text_add(path, "%s%s%.*s", opening[1] == '/' ? "" : folder, opening[1] == '/' ? "" : "/",
             name_length(opening), opening + 1);
    return stat(text_string(path), status) == 0 && !S_ISDIR(status->st_mode);
}

// Looks where the compilers do.
static bool find(const SourceFile *file, const char *includer, const char *opening, Text *path,
                 struct stat *status) {
    Text near = {0};
    Text beside = {0};
    say_folder(&(SourceFile){.path = includer}, &near);
    say_folder(file, &beside);
    bool found = *opening == '"' && (lies_in(text_string(&near), opening, path, status) ||
                                     lies_in(text_string(&beside), opening, path, status));
    for (size_t i = 0; !found && i < file->folders.count; i++) {
        found = lies_in(file->folders.items[i], opening, path, status);
    }
    text_free(&beside);
    text_free(&near);
    return found;
}

// NVRTC would take the standard header, even though the user's lies beside the includer.
static bool has_a_standard_name(const char *opening) {
    bool has = false;
    for (size_t i = 0; *opening == '"' && i < STANDARD_HEADERS; i++) {
        const char *name = standard_headers[i].name;
        has |= standard_headers[i].text[0] && strlen(name) == (size_t)name_length(opening) &&
               strncmp(opening + 1, name, strlen(name)) == 0;
    }
    return has;
}

// Tells whether the compilers could not read one of the includes themselves. One that nobody can
// read becomes an #error, as it may stand under a false condition.
static bool redirect(const SourceFile *file, const char *path, const char *text, Includes *copies,
                     Text *out) {
    bool needed = false;
    say_line_marker(1, path, out);
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *opening = included_on(line);
        const char *rest = line;
        Include include = {0};
        struct stat status;
        if (opening && find(file, path, opening, &include.path, &status)) {
            size_t index = index_of(copies, identity_of(&status));
            Error why = {0};
            text_add(&include.name, MADE_UP "_%zu.h", index);
            if (index < copies->count || add(copies, &include, &status, &why)) {
                text_add(out, "#include \"%s\"", copies->items[index].name.data);
            } else {
                text_add(out, "#error %.*s: %s", name_length(opening), opening + 1, why.text);
            }
            needed |= why.kind || (include.name.length == 0 &&
                                   copies->items[index].text.length != (size_t)status.st_size);
            needed |= has_a_standard_name(opening);
            rest = opening + 1 + name_length(opening);
            rest += *rest == '"' || *rest == '>';
        }
        text_append(out, rest, strcspn(rest, "\n"));
        text_put(out, "\n");
        include_free(&include);
    }
    return needed;
}

void includes_redirect(const SourceFile *file, Text *out, Includes *copies) {
    static const char mark[] = "\xEF\xBB\xBF";
    const char *text = file->text + (strncmp(file->text, mark, 3) == 0 ? 3 : 0);
    Text redirected = {0};
    *copies = (Includes){.bytes = strlen(text)};
    bool needed = redirect(file, file->path, text, copies, &redirected);
    for (size_t i = 0; i < copies->count; i++) {
        Text copy = {0};
        needed |= redirect(file, copies->items[i].path.data, text_string(&copies->items[i].text),
                           copies, &copy);
        text_free(&copies->items[i].text);
        copies->items[i].text = copy;
        copies->failed |= copy.failed;
    }
    out->failed |= copies->failed || redirected.failed;
    if (!needed) {
        includes_free(copies);
        say_line_marker(1, file->path, out);
    }
    text_put(out, needed ? text_string(&redirected) : text);
    text_free(&redirected);
}

static void add_quoted(Includes *includes, const char *path, const char *text) {
    Text folder = {0};
    say_folder(&(SourceFile){.path = path}, &folder);
    for (const char *line = text; *line && includes->count < MOST_QUOTED;
         line += strcspn(line, "\n"), line += *line == '\n') {
        const char *opening = included_on(line);
        Include include = {0};
        struct stat status;
        bool is_new = opening && *opening == '"' && opening[1] != '/' &&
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
        hash = *text == '\r' ? hash : mix64(hash + (unsigned char)*text);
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
    for (size_t at = 0; ok && at < included->length; at += strlen(included->data + at) + 1) {
        const char *path = included->data + at;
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
