#include "support/shell.h"

#include "base/arena.h"
#include "base/escape.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// Each test is a process of its own.
static char scratch[] = "/tmp/memstrat-test-XXXXXX";
static Arena kept;
static json_t *kept_json;

void enter_scratch_folder(void) {
    Text path = {0};
    text_add(&path, "%s:%s", BUILD_FOLDER, getenv("PATH"));
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    setenv("PATH", text_string(&path), 1);
    setenv("SOURCE", SOURCE_FOLDER, 1);
    setenv("BUILD", BUILD_FOLDER, 1);
    setenv("LC_ALL", "C", 1);
    unsetenv("COLUMNS");
    unsetenv("NO_COLOR");
    // A copy of run.sh must not be sent to the build folder that is being tested.
    unsetenv("MEMSTRAT_BUILD");
    unsetenv("MEMSTRAT_CMAKE_ARGS");
    text_free(&path);
    kept_json = json_array();
}

static int run_bash(const char *command) {
    pid_t child = fork();
    if (child == 0) {
        execlp("bash", "bash", "-eo", "pipefail", "-c", command, (char *)NULL);
        _exit(127);
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void leave_scratch_folder(void) {
    setenv("SCRATCH", scratch, 1);
    run_bash("rm -rf \"$SCRATCH\"");
    arena_free(&kept);
    json_decref(kept_json);
}

const char *file_text(const char *path) {
    FILE *file = fopen(path, "rb");
    cr_assert_not_null(file, "%s is missing", path);
    fseek(file, 0, SEEK_END);
    size_t size = (size_t)ftell(file);
    char *text = arena_allocate(&kept, size + 1, 1);
    rewind(file);
    cr_assert_eq(fread(text, 1, size, file), size);
    fclose(file);
    return text;
}

Printed shell(int status, const char *format, ...) {
    Text command = {0};
    text_put(&command, "exec </dev/null >.out 2>.err\n");
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&command, format, arguments);
    va_end(arguments);
    text_put(&command, "\nexit"); // Keeps bash alive to report a signal as a status.
    int got = run_bash(text_string(&command));
    Printed printed = {file_text(".out"), file_text(".err")};
    cr_assert_eq(got, status, "exit %d, not %d, from: %s\n%.2000s%.2000s", got, status,
                 text_string(&command), printed.err, printed.out);
    text_free(&command);
    return printed;
}

json_t *json_at(const char *file, const char *path) {
    json_error_t problem;
    json_t *json = json_load_file(file, 0, &problem);
    cr_assert_not_null(json, "%s: %s", file, problem.text);
    json_array_append_new(kept_json, json);
    while (*path) {
        char key[64];
        size_t length = strcspn(path, ".");
        snprintf(key, sizeof key, "%.*s", (int)length, path);
        json = json_is_array(json) ? json_array_get(json, strtoul(key, NULL, 10))
                                   : json_object_get(json, key);
        cr_assert_not_null(json, "%s has no %s", file, key);
        path += length + (path[length] == '.');
    }
    return json;
}

const char *text_at(const char *file, const char *path) {
    const char *text = json_string_value(json_at(file, path));
    return text ? text : "(not text)";
}

size_t longest_line(const char *text) {
    size_t longest = 0;
    for (size_t length = 0; *text; text += utf8_decode(text).length) {
        length = *text == '\n' ? 0 : length + 1;
        longest = max_size(longest, length);
    }
    return longest;
}

size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part)) {
        count++;
    }
    return count;
}
