#include "results/command_line.h"

#include "base/escape.h"
#include "base/format.h"

#include <string.h>
#include <sys/stat.h>

#define SCRIPT_NAME "[!-]*.@(py|sh|jl|R|pl|rb|js|lua)"

// So short that many guesses at a secret fit it, and none is confirmed.
static void keep(Record *record, const char *line, Text *names, const char **command,
                 const char **command_hash) {
    uint64_t hash = hash_add(0, line, strnlen(line, MAX_TEXT_BYTES));
    *command_hash = arena_string(&record->memory, label_of("%04x", (unsigned)(hash & 0xFFFF)).text);
    *command = arena_string(&record->memory, text_string(names));
    record->memory.failed |= names->failed;
    text_free(names);
}

// Only the name of a file that exists is known to be no secret.
static bool can_be_run(const char *word) {
    struct stat file;
    return stat(word, &file) == 0 && S_ISREG(file.st_mode) &&
           (matches_pattern(word, SCRIPT_NAME) || (file.st_mode & S_IXUSR));
}

void record_set_command(Record *record, const char *const *words, const char **command,
                        const char **command_hash) {
    Text line = {0};
    Text names = {0};
    bool has_script = false;
    for (size_t i = 0; words[i]; i++) {
        text_put(&line, i ? " " : "");
        escape_shell(&line, words[i]);
        if (i == 0 || (!has_script && can_be_run(words[i]))) {
            text_put(&names, i ? " " : "");
            escape_shell(&names, words[i]);
            has_script = i > 0;
        }
    }
    names.failed |= line.failed;
    keep(record, text_string(&line), &names, command, command_hash);
    text_free(&line);
}

// Of the first word of a line that escape_shell has quoted.
static size_t word_length(const char *line) {
    size_t length = 0;
    for (bool quoted = false; line[length] && (quoted || line[length] != ' '); length++) {
        quoted ^= line[length] == '\'';
        length += !quoted && line[length] == '\\' && line[length + 1];
    }
    return length;
}

// The files are gone, so only the word right after the program can be taken for its script.
void record_strip_command(Record *record) {
    const char *line = record->profile.command;
    size_t length = word_length(line);
    const char *rest = line + length + (line[length] == ' ');
    Label second = label_of("%.*s", (int)word_length(rest), rest);
    Text names = {0};
    text_append(&names, line, length);
    if (!strpbrk(second.text, "=:@") && matches_pattern(second.text, SCRIPT_NAME)) {
        text_add(&names, " %s", second.text);
    }
    keep(record, line, &names, &record->profile.command, &record->profile.command_hash);
}
