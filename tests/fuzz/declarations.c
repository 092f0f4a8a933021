// Preprocessed sources, through the reader of functions and pragmas. The first line is also given
// as a declaration from outside, and the second as the scalars' settings.
#include "compiler/entry.h"
#include "compiler/expression.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool look_up(const void *context, const char *name, int64_t *value, Error *error) {
    (void)context, (void)error;
    *value = name[0] == 'n' ? INT64_MAX : -1;
    return true;
}

static void reckon(const char *expression) {
    Error error = {0};
    if (expression && !expression_evaluate(expression, look_up, NULL, &(int64_t){0}, &error) &&
        !error.text[0]) {
        abort();
    }
}

static void use(const Declarations *declarations) {
    if (declarations->count > MAX_NAMED || declarations->count < declarations->function.count ||
        declarations->width.scalar > declarations->function.count) {
        abort();
    }
    for (size_t i = 0; i < declarations->count; i++) {
        reckon(declarations->named[i].value);
        reckon(declarations->named[i].length);
    }
    reckon(declarations->grid[0]);
    Text code = {0};
    entry_write(declarations, &code);
    text_free(&code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    char *source = text;
    const char *outside = strsep(&source, "\n");
    const char *settings = strsep(&source, "\n");
    Declarations declarations = {0};
    Error error = {0};
    DeclarationSources sources = {
        source ? source : "", "fuzz.cu", {&outside, outside && outside[0]}, settings};
    if (declarations_read(&sources, &declarations, &error)) {
        use(&declarations);
    } else if (error.kind != ERROR_USAGE || !error.text[0]) {
        abort();
    }
    arena_free(&declarations.memory);
    free(text);
    return 0;
}
