#include "compiler/function.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum { MAX_SCOPE_DEPTH = 32 };

typedef struct {
    Label name;
    Token open; // Of its parameters.
    bool is_global;
    bool is_device;
    bool is_template;
    bool is_member;
} Definition;

typedef struct {
    size_t count;
    Definition first;
    Definition second;
} Matches;

typedef struct {
    Label wanted; // Without template arguments.
    Matches named;
    Matches kernels;
    Matches device_functions;
} FunctionSearch;

static bool is_one_of(Token token, const char *words) {
    return token.kind == TOKEN_NAME && has_word(words, token.text, token.length);
}

static bool takes_an_argument(Token token) {
    return is_one_of(token,
                     " __attribute__ __launch_bounds__ alignas decltype __typeof__ noexcept ");
}

// Between two tokens, as the preprocessor writes __global__ and its kin.
static bool has_attribute(Token token, Token end, const char *attribute) {
    for (Token before = token; token.rest < end.rest; before = token, token = token_after(token)) {
        if (token_is(token, attribute) && token_is(before, "(")) {
            return true;
        }
    }
    return false;
}

static void add(Matches *matches, const Definition *definition) {
    *(matches->count++ ? &matches->second : &matches->first) = *definition;
}

static bool ends_with_name(const char *qualified, const char *name) {
    size_t extra = strlen(qualified) - min_size(strlen(qualified), strlen(name));
    return strcmp(qualified + extra, name) == 0 && (extra == 0 || qualified[extra - 1] == ':');
}

static void note(FunctionSearch *search, const Definition *definition) {
    if (strcmp(definition->name.text, search->wanted.text) == 0 && search->named.count > 0 &&
        strcmp(search->named.first.name.text, search->wanted.text) != 0) {
        search->named.count = 0; // The exact name wins over those in other namespaces.
    }
    bool is_outdone = search->named.count > 0 &&
                      strcmp(search->named.first.name.text, search->wanted.text) == 0 &&
                      strcmp(definition->name.text, search->wanted.text) != 0;
    if (!is_outdone && ends_with_name(definition->name.text, search->wanted.text)) {
        add(&search->named, definition);
    }
    if (!definition->is_member && (definition->is_global || definition->is_device)) {
        add(definition->is_global ? &search->kernels : &search->device_functions, definition);
    }
}

// Reads the tokens before an opening brace. An explicit specialisation is left to its template.
static bool is_definition(Token start, Token brace, const char *scope, Definition *found) {
    Label name = {""};
    for (Token token = start, before = start; token.rest < brace.rest && !token_is(token, "=");
         before = token, token = token_after(token)) {
        if (token_is(token, "(") && before.kind == TOKEN_NAME && !takes_an_argument(before)) {
            found->name = label_of("%.90s%.100s", scope, name.text);
            found->open = token;
            found->is_global = has_attribute(start, brace, "global");
            found->is_device = has_attribute(start, token, "device");
            return true;
        }
        if (token.kind == TOKEN_NAME || token_is(token, "::")) {
            bool continues = token_is(token, "::") || token_is(before, "::");
            name = label_of("%.90s%.*s", continues ? name.text : "",
                            (int)min_size(token.length, 100), token.text);
        }
        found->is_template |= token_is(token, "template");
        if (token_is(token, "(") || token_is(token, "[") || token_is(token, "<")) {
            token = token_closing(token);
        }
    }
    return false;
}

// The name that a namespace or a class adds, with its colons.
static bool is_scope(Token start, Token brace, Label *name, bool *is_class) {
    Token token = token_is(start, "inline") ? token_after(start) : start;
    *is_class = is_one_of(token, " struct class ");
    if (!*is_class && !token_is(token, "namespace")) {
        return token_is(token, "extern") && token_after(token_after(token)).rest == brace.rest;
    }
    for (token = token_after(token); token.rest < brace.rest && !token_is(token, ":");
         token = token_after(token)) {
        if (takes_an_argument(token)) {
            token = token_closing(token_after(token));
        } else if (token.kind == TOKEN_NAME && !token_is(token, "final")) {
            *name =
                label_of("%.90s%.*s::", name->text, (int)min_size(token.length, 90), token.text);
        }
    }
    return true;
}

// Returns the brace that ends the scope.
static Token search_scope(Token token, const char *scope, bool in_class, size_t depth,
                          FunctionSearch *search) {
    for (Token start = token; token.kind != TOKEN_END && !token_is(token, "}");) {
        bool ends = token_is(token, ";") || token_is(token, "{") ||
                    (token.kind == TOKEN_PRAGMA && token.rest == start.rest);
        Definition definition = {.is_member = in_class};
        Label inner = label_of("%s", scope);
        bool is_class = false;
        if (token_is(token, "{") && is_definition(start, token, scope, &definition)) {
            note(search, &definition);
            token = token_closing(token);
        } else if (token_is(token, "{") && depth < MAX_SCOPE_DEPTH &&
                   is_scope(start, token, &inner, &is_class)) {
            token = search_scope(token_after(token), inner.text, is_class, depth + 1, search);
        } else if (token_is(token, "{") || token_is(token, "(")) {
            token = token_closing(token);
        }
        token = token_after(token);
        start = ends ? token : start;
    }
    return token;
}

// The name is the last word outside brackets, unless that is the type. Returns the comma or the
// parenthesis that ends the parameter.
static Token read_parameter(Token token, Token end, Token *name) {
    bool has_type = false;
    bool in_default = false;
    *name = (Token){0};
    for (Token before = token; token.rest < end.rest && !token_is(token, ",");
         before = token, token = token_after(token)) {
        in_default |= token_is(token, "=");
        if (takes_an_argument(token)) {
            has_type |= token_is(token, "decltype");
            token = token_closing(token_after(token));
        } else if (token_is(token, "[") || token_is(token, "{") ||
                   (in_default ? token_is(token, "(") : token_is(token, "<"))) {
            token = token_closing(token);
        } else if (token.kind == TOKEN_NAME && !in_default &&
                   !is_one_of(token, " const volatile __restrict__ __restrict struct class enum "
                                     "union typename ")) {
            bool is_type = !has_type || token_is(before, "::") ||
                           is_one_of(token, " int long short char double unsigned signed ");
            *name = is_type ? (Token){0} : token;
            has_type = true;
        }
    }
    return token;
}

static bool read_parameters(Token open, Function *function, Error *error) {
    Token end = token_closing(open);
    Token token = token_after(open);
    bool is_void = token_is(token, "void") && token_after(token).rest == end.rest;
    for (; !is_void && token.rest < end.rest; token = token_after(token)) {
        Token name;
        token = read_parameter(token, end, &name);
        if (function->count == MAX_PARAMETERS || name.length >= MAX_NAME_LENGTH) {
            return FAIL(error, ERROR_USAGE,
                        "%s has more than %d parameters, or a name of more than %d bytes",
                        function->name.text, MAX_PARAMETERS, MAX_NAME_LENGTH - 1);
        }
        char *own = function->parameters[function->count++];
        if (name.length > 0) {
            snprintf(own, MAX_NAME_LENGTH, "%.*s", (int)name.length, name.text);
        } else {
            snprintf(own, MAX_NAME_LENGTH, "parameter%zu", function->count);
        }
    }
    return true;
}

static bool choose(const FunctionSearch *search, const char *wanted, const Matches **chosen,
                   Error *error) {
    *chosen = &search->named;
    if (!wanted[0] && search->named.count == 0) {
        *chosen = search->kernels.count > 0 ? &search->kernels : &search->device_functions;
    }
    const Matches *matches = *chosen;
    const char *first = matches->first.name.text;
    if (matches->count > 1 && strcmp(first, matches->second.name.text) == 0) {
        return FAIL(error, ERROR_USAGE,
                    "%s is defined both at %s and at %s; give the one to run a name of its own",
                    first, place_label(matches->first.open.place).text,
                    place_label(matches->second.open.place).text);
    }
    if (matches->count > 1 && matches != &search->device_functions) {
        return FAIL(
            error, ERROR_USAGE,
            "it has several kernels, such as %s and %s; name one with #pragma memstrat kernel NAME",
            first, matches->second.name.text);
    }
    if (wanted[0] && matches->count == 0) {
        return FAIL(error, ERROR_USAGE, "it does not define the function %s", wanted);
    }
    return matches->count == 1 ||
           FAIL(error, ERROR_USAGE,
                "it has neither a __device__ function called element nor a __global__ kernel");
}

bool function_find(const char *source, const char *wanted, Function *function, Error *error) {
    wanted += strncmp(wanted, "::", 2) == 0 ? 2 : 0;
    const char *arguments = wanted + strcspn(wanted, "<");
    FunctionSearch search = {label_of("%.*s", (int)strcspn(wanted, "< "), wanted)};
    search.wanted = wanted[0] ? search.wanted : label_of("element");
    for (Token token = token_first(source); token.kind != TOKEN_END; token = token_after(token)) {
        token = search_scope(token, "", false, 0, &search);
    }
    const Matches *matches = NULL;
    if (!choose(&search, wanted, &matches, error)) {
        return false;
    }
    const Definition *found = &matches->first;
    *function = (Function){label_of("%.100s%.99s", found->name.text, arguments), found->open.place,
                           found->is_global};
    if (found->is_template && !arguments[0]) {
        return FAIL(error, ERROR_USAGE,
                    "%s is a template; give its arguments with #pragma memstrat kernel %s<...>",
                    found->name.text, found->name.text);
    }
    return read_parameters(found->open, function, error);
}

static bool lacks_a_value(Token start, Token name) {
    Token next = token_after(name);
    while (token_is(next, "[") || takes_an_argument(next)) {
        next = token_after(token_closing(token_is(next, "[") ? next : token_after(next)));
    }
    for (; start.rest < name.rest; start = token_after(start)) {
        if (token_is(start, "extern") && token_after(start).kind != TOKEN_LITERAL) {
            return false;
        }
    }
    return token_is(next, ";") || token_is(next, ",");
}

static bool find_variable(const char *source, const char *name, bool only_unset) {
    name = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
    Token start = token_first(source);
    bool in_value = false;
    for (Token token = start, before = start; token.kind != TOKEN_END;
         before = token, token = token_after(token)) {
        if (token_is(token, "(") || (token_is(token, "{") && token_is(before, "="))) {
            token = token_closing(token);
        } else if (token_is(token, ";") || token_is(token, "{") || token_is(token, "}")) {
            start = token;
            in_value = false;
        } else if (token_is(token, "=") || token_is(token, ",")) {
            in_value = token_is(token, "=");
        } else if (!in_value && token_is(token, name) && !token_is(token_after(token), "(") &&
                   (has_attribute(start, token, "constant") ||
                    has_attribute(start, token, "device") ||
                    has_attribute(start, token, "managed")) &&
                   (!only_unset || lacks_a_value(start, token))) {
            return true;
        }
    }
    return false;
}

bool source_has_variable(const char *source, const char *name) {
    return find_variable(source, name, false);
}

bool source_leaves_unset(const char *source, const char *name) {
    return find_variable(source, name, true);
}
