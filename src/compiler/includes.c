#include "compiler/includes.h"

#include "base/files.h"
#include "compiler/source.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void include_free(Include *include) {
    text_free(&include->name);
    text_free(&include->path);
    text_free(&include->text);
}

static bool is_known(const Includes *includes, const Include *include) {
    bool known = false;
    for (const Include *other = includes->items; other < include; other++) {
        known |= strcmp(other->name.data, include->name.data) == 0 &&
                 strcmp(other->path.data, include->path.data) == 0;
    }
    return known;
}

static void add(Includes *includes, const char *name, const char *folder, int folder_length,
                bool handed_over) {
    Include *include = &includes->items[includes->count];
    *include = (Include){0};
    text_add(&include->name, "%.*s", (int)strcspn(name, "\"\n"), name);
    text_add(&include->path, "%.*s/%s", folder_length, folder, text_string(&include->name));
    includes->failed |= include->name.failed || include->path.failed;
    struct stat file;
    if (includes->failed || include->name.length == 0 || is_known(includes, include) ||
        stat(include->path.data, &file) != 0 ||
        !read_text_file(include->path.data, &include->text, &(Error){0})) {
        include_free(include);
        return;
    }
    include->must_be_handed_over = handed_over || (size_t)file.st_size != include->text.length;
    includes->count++;
}

static void scan(Includes *includes, const char *text, const char *folder, size_t folder_length,
                 bool handed_over) {
    for (const char *line = text; *line && includes->count < MOST_INCLUDES;
         line += strcspn(line, "\n"), line += *line == '\n') {
        const char *name = after_directive(line, "include", "\"");
        if (name) {
            add(includes, name, folder, (int)folder_length, handed_over);
        }
    }
}

void includes_read(Includes *includes, const char *source, const char *folder) {
    includes->count = 0;
    includes->failed = false;
    scan(includes, source, folder, strlen(folder), false);
    for (const Include *read = includes->items; read < includes->items + includes->count; read++) {
        const char *path = read->path.data;
        scan(includes, text_string(&read->text), path, (size_t)(strrchr(path, '/') - path),
             read->must_be_handed_over);
    }
}

void includes_free(Includes *includes) {
    while (includes->count > 0) {
        include_free(&includes->items[--includes->count]);
    }
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++) {
        hash = *text == '\r' ? hash : mix64(hash + (unsigned char)*text);
    }
    return hash;
}

uint64_t source_hash(const char *source, const char *folder) {
    Includes includes;
    includes_read(&includes, source, folder);
    uint64_t hash = hash_text(1, source);
    for (size_t i = 0; i < includes.count; i++) {
        hash = hash_text(hash, text_string(&includes.items[i].text));
    }
    includes_free(&includes);
    return hash;
}
