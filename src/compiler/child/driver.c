#include "compiler/child/unit.h"

#include "compiler/child/standard_headers.h"

#include <ctype.h>
#include <string.h>

static bool is_in_name(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

// The macros follow CUDA's own headers, so that one called T does not break them.
static bool say_macro(const char *macro, Text *out, Error *error) {
    size_t name = strcspn(macro, "=");
    size_t word = 0;
    while (is_in_name(macro[word])) {
        word++;
    }
    if (word == 0 || isdigit((unsigned char)macro[0]) || (word < name && macro[word] != '(') ||
        strpbrk(macro, "\r\n") || macro[strlen(macro) - 1] == '\\') {
        return FAIL(error, ERROR_USAGE, "a macro is NAME or NAME=VALUE on one line, not '%.60s'",
                    macro);
    }
    text_add(out, "#undef %.*s\n#define %.*s %s\n", (int)word, macro, (int)name, macro,
             macro[name] ? macro + name + 1 : "1");
    return true;
}

// The unit's text becomes `body`. It is only preprocessed if nothing is appended.
static bool prepare(CompileUnit *unit, const char *appended, Text *body, Error *error) {
    const SourceFile *file = unit->file;
    say_line_marker(1, "<command line>", body);
    for (size_t i = 0; i < file->macros.count; i++) {
        if (!say_macro(file->macros.items[i], body, error)) {
            return false;
        }
    }
    say_line_marker(1, file->path, body);
    text_put(body, file->text + mark_length(file->text));
    text_add(body, "\n\n%s\n", appended ? appended : "#line 1 \"<end>\"");
    unit->text = body->data;
    unit->only_preprocess = !appended;
    return !body->failed || FAIL_NO_MEMORY(error);
}

// Runs the compiler again for as long as it misses standard names.
static bool run(const CompileUnit *prepared, Compiler compiler, Products *out, Error *error) {
    Text prelude = {0};
    Error why;
    do {
        Text text = {0};
        text_add(&text, "#line 1 \"<built-in>\"\n%s%s", text_string(&prelude), prepared->text);
        CompileUnit unit = *prepared;
        unit.text = text.data;
        error_clear(&why);
        products_free(out);
        if (!text.failed || FAIL_NO_MEMORY(&why)) {
            (compiler == BY_NVRTC ? nvrtc_run : nvcc_run)(&unit, out, &why);
        }
        text_free(&text);
    } while (why.kind == ERROR_USAGE && standard_names_supply(text_string(&out->log), &prelude));
    text_free(&prelude);
    return error_pass_on(error, &why);
}

static bool has_host_code(const char *text) {
    bool has = strstr(text, "<<<") != NULL;
    for (const char *at = strstr(text, "main"); at && !has; at = strstr(at + 1, "main")) {
        const char *after = at + strlen("main");
        has = (at == text || !is_in_name(at[-1])) && after[strspn(after, " \t\r\n")] == '(';
    }
    return has;
}

// When neither compiler took the file. Only nvcc has all the headers, so its word counts in
// preprocessing. A plain mistake needs no word about nvcc.
static bool report_both(const CompileUnit *unit, const Error *nvrtc, const Error *nvcc,
                        Error *error) {
    static const char *const signs_of_host[] = {"open source file", "identifier \"cuda",
                                                "namespace \"std\"", "host function"};
    if (nvcc->kind != ERROR_UNAVAILABLE) {
        return error_pass_on(error,
                             nvcc->kind == ERROR_USAGE && !unit->only_preprocess ? nvrtc : nvcc);
    }
    bool needs_nvcc = has_host_code(unit->file->text);
    for (size_t i = 0; i < COUNT_OF(signs_of_host); i++) {
        needs_nvcc |= strstr(nvrtc->text, signs_of_host[i]) != NULL;
    }
    return needs_nvcc
               ? FAIL(error, ERROR_USAGE, "%.550s. Host code and its headers need nvcc, but %s",
                      nvrtc->text, nvcc->text)
               : error_pass_on(error, nvrtc);
}

// A GCC that fails leaves no listing, but its message starts with a path.
static void add_blamed(const SourceFile *file, const Error *why, Text *included) {
    if (why->kind == ERROR_USAGE && strncmp(why->text, file->path, strlen(file->path)) != 0) {
        text_add_item(included, "%.*s", (int)strcspn(why->text, ":"), why->text);
    }
}

// A header that is saved wrongly is the cause of whatever the compiler says of it.
static bool preprocess(const CompileUnit *unit, Compiler compiler, Preprocessed *out,
                       Error *error) {
    Products products = {0};
    Preprocessed made = {.compiler = compiler};
    Text included = {0};
    Error why = {0};
    run(unit, compiler, &products, &why);
    bool ok = listing_read(unit->file, &products, &made.text, &included, error);
    add_blamed(unit->file, &why, &included);
    ok = ok && includes_are_readable(&included, compiler, error) && error_pass_on(error, &why) &&
         includes_hash(unit->file, &included, &made.hash, error);
    text_free(ok ? &out->text : &made.text);
    *out = ok ? made : *out;
    text_free(&included);
    products_free(&products);
    return ok;
}

// Without nvcc, what only looks like host code still gets its chance with NVRTC.
bool driver_preprocess(CompileUnit unit, Preprocessed *out, Error *error) {
    *out = (Preprocessed){0};
    Text body = {0};
    Error nvrtc = {0};
    Error nvcc = {0};
    bool ok = prepare(&unit, NULL, &body, error);
    if (ok && preprocess(&unit, BY_NVRTC, out, &nvrtc)) {
        ok = !has_host_code(text_string(&out->text)) || preprocess(&unit, BY_NVCC, out, &nvcc) ||
             nvcc.kind == ERROR_UNAVAILABLE || error_pass_on(error, &nvcc);
    } else if (ok) {
        ok = nvrtc.kind == ERROR_USAGE ? preprocess(&unit, BY_NVCC, out, &nvcc) ||
                                             report_both(&unit, &nvrtc, &nvcc, error)
                                       : error_pass_on(error, &nvrtc);
    }
    text_free(&body);
    return ok;
}

bool driver_compile(CompileUnit unit, Compiler compiler, const char *appended, Compiled *out,
                    Error *error) {
    Text body = {0};
    Products products = {0};
    Error first = {0};
    Error nvcc = {0};
    bool ok = prepare(&unit, appended, &body, error);
    if (ok && !run(&unit, compiler, &products, &first)) {
        // nvcc would only get past that mistake by making the number infinite.
        bool overflows = strstr(first.text, "\"float\": constant value does not fit") != NULL;
        ok = compiler == BY_NVRTC && first.kind == ERROR_USAGE && !overflows
                 ? run(&unit, BY_NVCC, &products, &nvcc) || report_both(&unit, &first, &nvcc, error)
                 : error_pass_on(error, &first);
    }
    *out = products.code;
    products.code = (Compiled){0};
    products_free(&products);
    text_free(&body);
    return ok && (max_size(out->ptx.length, out->image.length) <= MAX_PRODUCT_BYTES ||
                  FAIL(error, ERROR_USAGE, "%.400s: its code is larger than %zu MiB",
                       unit.file->path, MAX_PRODUCT_BYTES / MIB));
}
