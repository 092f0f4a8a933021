#include "compiler/source.h"

#include "base/encoding.h"
#include "base/files.h"
#include "base/names.h"
#include "model/workload.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r"
enum { MOST_WORDS = MOST_PARAMETERS + 1 };

static bool in_name(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

// Comments become blanks, so that lines keep their numbers.
static void blank_comments(char *text) {
    for (char *at = text; *at;) {
        size_t length = 0;
        if (*at == '"') {
            at += 1 + strcspn(at + 1, "\"\n");
        } else if (strncmp(at, "//", 2) == 0) {
            length = strcspn(at, "\n");
        } else if (strncmp(at, "/*", 2) == 0) {
            length = strstr(at + 2, "*/") ? (size_t)(strstr(at + 2, "*/") + 2 - at) : strlen(at);
        }
        at += length == 0 && *at;
        for (; length > 0; length--, at++) {
            *at = *at == '\n' ? '\n' : ' ';
        }
    }
}

static const char *find_word(const char *text, const char *from, const char *word) {
    for (const char *at = strstr(from, word); at; at = strstr(at + 1, word)) {
        if ((at == text || !in_name(at[-1])) && !in_name(at[strlen(word)])) {
            return at;
        }
    }
    return NULL;
}

// The parenthesis that opens the parameters of the function's definition, or NULL.
static const char *find_definition(const char *text, const char *name) {
    for (const char *at = find_word(text, text, name); at; at = find_word(text, at + 1, name)) {
        const char *open = at + strlen(name) + strspn(at + strlen(name), BLANKS "\n");
        const char *close = open;
        for (int depth = *open == '('; depth > 0 && *++close;) {
            depth += (*close == '(') - (*close == ')');
        }
        if (*open == '(' && *close && close[strcspn(close, ";{")] == '{' &&
            close[1 + strspn(close + 1, BLANKS "\n")] != ')') {
            return open;
        }
    }
    return NULL;
}

// The name before the first parenthesis after `at`, other than an attribute's.
static Label name_after(const char *at) {
    const char *open = strchr(at, '(');
    const char *end = open;
    while (open && end > at && !in_name(end[-1])) {
        end--;
    }
    const char *start = end;
    while (open && start > at && in_name(start[-1])) {
        start--;
    }
    if (open && strncmp(start, "__", 2) == 0) {
        return name_after(open + 1);
    }
    return label_of("%.*s", open ? (int)(end - start) : 0, open ? start : "");
}

// Counts the different functions that have the qualifier, and gives the name of one.
static size_t functions_with(const char *text, const char *qualifier, const char *wanted,
                             Label *name) {
    size_t count = 0;
    for (const char *at = find_word(text, text, qualifier); at;
         at = find_word(text, at + 1, qualifier)) {
        Label found = name_after(at + strlen(qualifier));
        if (at[strcspn(at, "(;=")] == '(' && (!wanted || strcmp(found.text, wanted) == 0)) {
            count += count == 0 || strcmp(found.text, name->text) != 0;
            *name = found;
        }
    }
    return count;
}

// A parameter's name is its last word outside brackets.
static bool read_parameters(const char *open, Declarations *declarations) {
    int depth = 0;
    Parameter *parameter = declarations->parameters;
    for (const char *at = open + 1; *at && (depth > 0 || *at != ')'); at++) {
        depth += (strchr("(<[", *at) != NULL) - (strchr(")>]", *at) != NULL);
        bool in_brackets = depth > 0 && at[strcspn(at, ")>]")] != ')';
        if (*at == ',' && depth == 0 && ++parameter == declarations->parameters + MOST_PARAMETERS) {
            return false;
        }
        size_t length = 0;
        while (!in_brackets && !in_name(at[-1]) && in_name(at[length])) {
            length++;
        }
        if (length > 0) {
            memset(parameter->name, 0, sizeof parameter->name);
            memcpy(parameter->name, at, min_size(length, sizeof parameter->name - 1));
            declarations->count = (size_t)(parameter - declarations->parameters) + 1;
        }
    }
    return true;
}

static bool find_function(const char *text, Declarations *declarations, Error *error) {
    Label *function = &declarations->function;
    if (!function->text[0] && find_definition(text, "element")) {
        *function = label_of("element");
    }
    Label only = {""};
    size_t kernels = functions_with(text, "__global__", NULL, &only);
    if (!function->text[0] && kernels != 1 &&
        (kernels > 1 || functions_with(text, "__device__", NULL, &only) != 1)) {
        return FAIL(
            error, ERROR_USAGE, "%s",
            kernels
                ? "it has several kernels; name one with #pragma memstrat kernel NAME"
                : "it has neither a __device__ function called element nor a __global__ kernel");
    }
    *function = function->text[0] ? *function : only;
    Label plain = label_of("%.*s", (int)strcspn(function->text, "<"), function->text);
    const char *name = strrchr(plain.text, ':') ? strrchr(plain.text, ':') + 1 : plain.text;
    const char *open = name[0] ? find_definition(text, name) : NULL;
    declarations->is_global = functions_with(text, "__global__", name, &only) > 0;
    if (!open) {
        return FAIL(error, ERROR_USAGE, "it does not define the function %s", function->text);
    }
    return read_parameters(open, declarations) ||
           FAIL(error, ERROR_USAGE, "%s has more than %d parameters", function->text,
                MOST_PARAMETERS);
}

static Parameter *find_parameter(Declarations *declarations, const char *name, Error *error) {
    for (size_t i = 0; i < declarations->count; i++) {
        if (strcmp(declarations->parameters[i].name, name) == 0) {
            return &declarations->parameters[i];
        }
    }
    error_set(error, ERROR_USAGE, "%s has no parameter called '%.60s'", declarations->function.text,
              name);
    return NULL;
}

static bool read_real(const char *word, double *value, Error *error) {
    char *end = NULL;
    *value = word ? strtod(word, &end) : NAN;
    return (isfinite(*value) && end != word && (!*end || strcasecmp(end, "f") == 0)) ||
           FAIL(error, ERROR_USAGE, "expected a number, found '%.40s'", word ? word : "");
}

static bool read_count(const char *word, size_t most, size_t *count, Error *error) {
    double value = 0;
    bool ok =
        read_real(word, &value, error) &&
        ((value >= 1 && value <= (double)most && value == floor(value)) ||
         FAIL(error, ERROR_USAGE, "'%.40s' must be a whole number from 1 to %zu", word, most));
    *count = ok ? (size_t)value : 0;
    return ok;
}

static bool set_scalar(Parameter *parameter, const char *word, Error *error) {
    parameter->declared = DECLARED_SCALAR;
    if (!read_real(word, &parameter->real, error)) {
        return false;
    }
    char *end = NULL;
    parameter->whole =
        word[0] == '-' ? strtoll(word, &end, 10) : (long long)strtoull(word, &end, 10);
    parameter->whole =
        *end && fabs(parameter->real) < 9e18 ? (long long)parameter->real : parameter->whole;
    return true;
}

typedef enum {
    WORD_KERNEL,
    WORD_WIDTH = DECLARED_SCALAR + 1,
    WORD_STEPS,
    WORD_TOLERANCE,
    WORD_COUNT
} PragmaWord;

// Those between are the kinds of Declared.
static const char *const pragma_words[WORD_COUNT] = {
    "kernel", "in", "in_place", "halo", "constant", "sum", "scalar", "width", "steps", "tolerance"};

static bool read_role(Declarations *declarations, Declared role, char **words, size_t count,
                      Error *error) {
    bool lists = role == DECLARED_IN || role == DECLARED_IN_PLACE;
    if (!lists && count > 2) {
        return FAIL(error, ERROR_USAGE, "%s takes a parameter's name and one number",
                    pragma_words[role]);
    }
    for (size_t i = 0; i < (lists ? count : 1); i++) {
        Parameter *parameter = find_parameter(declarations, words[i], error);
        if (!parameter || (parameter->declared &&
                           !FAIL(error, ERROR_USAGE, "%s has a role already", parameter->name))) {
            return false;
        }
        parameter->declared = role;
        if (!lists) {
            const char *number = role == DECLARED_SUM && count == 1 ? "1" : words[1];
            return role == DECLARED_SCALAR
                       ? set_scalar(parameter, number, error)
                       : read_count(number, MAX_ELEMENTS, &parameter->length, error);
        }
    }
    return true;
}

// The function is named in a first pass, and its parameters in a second.
static bool read_pragma(char *line, bool naming, Declarations *declarations, Error *error) {
    char *words[MOST_WORDS + 1] = {0};
    size_t count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(line, BLANKS ",=", &rest); word && count < MOST_WORDS;
         word = strtok_r(NULL, BLANKS ",=", &rest)) {
        words[count++] = word;
    }
    size_t kind =
        name_require(count ? words[0] : "", pragma_words, WORD_COUNT, "pragma", "", error);
    if (kind == NAME_NOT_FOUND || count < 2) {
        return FAIL(error, ERROR_USAGE, "the pragma needs a value");
    }
    if (naming || kind == WORD_KERNEL) {
        declarations->function =
            kind == WORD_KERNEL ? label_of("%s", words[1]) : declarations->function;
        return true;
    }
    if (kind == WORD_TOLERANCE) {
        declarations->has_tolerance = true;
        return read_real(words[1], &declarations->tolerance, error);
    }
    if (kind == WORD_WIDTH || kind == WORD_STEPS) {
        return kind == WORD_WIDTH
                   ? read_count(words[1], MEMSTRAT_MAX_ELEMENT_SIZE, &declarations->width, error)
                   : read_count(words[1], MAX_STEPS, &declarations->steps, error);
    }
    return read_role(declarations, (Declared)kind, words + 1, count - 1, error);
}

const char *after_directive(const char *line, const char *first, const char *second) {
    const char *const words[] = {"#", first, second};
    for (size_t i = 0; line && i < COUNT_OF(words); i++) {
        line += strspn(line, BLANKS);
        line = strncmp(line, words[i], strlen(words[i])) == 0 ? line + strlen(words[i]) : NULL;
    }
    return line;
}

static bool read_pragmas(const char *text, const char *file, bool naming,
                         Declarations *declarations, Error *error) {
    size_t number = 1;
    for (const char *line = text; line;
         line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL, number++) {
        const char *rest = after_directive(line, "pragma", "memstrat");
        Label words = label_of("%.*s", rest ? (int)strcspn(rest, "\n") : 0, rest ? rest : "");
        Error why = {0};
        if (rest && !read_pragma(words.text, naming, declarations, &why)) {
            return FAIL(error, ERROR_USAGE, "%s(%zu): %s", file, number, why.text);
        }
    }
    return true;
}

bool source_read(const char *text, const char *file, Declarations *declarations, Error *error) {
    *declarations = (Declarations){.width = 1};
    Text code = {0};
    text_add(&code, "%s\n", text);
    Error why = {0};
    if (!code.failed) {
        blank_comments(code.data);
    }
    bool ok = (!code.failed || FAIL_NO_MEMORY(error)) &&
              read_pragmas(code.data, file, true, declarations, error) &&
              (find_function(code.data, declarations, &why) ||
               FAIL(error, ERROR_USAGE, "%s: %s", file, why.text)) &&
              read_pragmas(code.data, file, false, declarations, error);
    text_free(&code);
    return ok;
}

bool source_set_scalars(Declarations *declarations, const char *settings, Error *error) {
    for (const char *at = settings ? settings : ""; *(at += strspn(at, ", "));
         at += strcspn(at, ",")) {
        Label name = label_of("%.*s", (int)strcspn(at, ","), at);
        char *equals = strchr(name.text, '=');
        if (!equals) {
            return FAIL(error, ERROR_USAGE, "expected NAME=VALUE, found '%.40s'", name.text);
        }
        *equals = '\0';
        Parameter *parameter = find_parameter(declarations, name.text, error);
        if (!parameter || !set_scalar(parameter, equals + 1, error)) {
            return false;
        }
    }
    return true;
}
