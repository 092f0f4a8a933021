#include "compiler/declarations.h"

#include "base/names.h"
#include "base/workload.h"
#include "compiler/types.h"
#include "memstrat/runtime.h"

#include <math.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define SEPARATORS BLANKS ",="

typedef enum {
    WORD_KERNEL,
    WORD_WIDTH = DECLARED_SCALAR + 1,
    WORD_STEPS,
    WORD_TOLERANCE,
    WORD_FROZEN,
    WORD_ELEMENTWISE,
    WORD_UNCUT,
    WORD_GRID,
    WORD_BLOCK,
    WORD_SHARED,
    WORD_LENGTH,
    WORD_RANGE,
    WORD_COUNT
} PragmaWord;

// Those after the first are the kinds of Declared.
static const char *const pragma_words[WORD_COUNT] = {
    "kernel",      "in",    "out",    "in_place", "halo",   "constant",  "sum",
    "min",         "max",   "scalar", "width",    "steps",  "tolerance", "frozen",
    "elementwise", "uncut", "grid",   "block",    "shared", "length",    "range"};

// One pragma, whose text is cut into words as it is read.
typedef struct {
    const char *source;
    Declarations *declarations;
    const char **kernel; // Set in the first pass, which reads nothing else; NULL in the second.
    SourcePlace place;
    char *rest;
    Error *error;
    SourcePlace choice;  // Of the kernel.
    SourcePlace cutting; // Of the latest word on whether the arrays may be cut.
} Pragma;

static char *next_word(Pragma *line, const char *separators) {
    char *word = line->rest + strspn(line->rest, separators);
    line->rest = word + strcspn(word, separators);
    if (*line->rest) {
        *line->rest++ = '\0';
    }
    return word;
}

static char *trimmed(char *text) {
    text += strspn(text, BLANKS);
    for (size_t end = strlen(text); end > 0 && strchr(BLANKS, text[end - 1]); end--) {
        text[end - 1] = '\0';
    }
    return text;
}

static bool has_more(const Pragma *line) {
    return line->rest[strspn(line->rest, SEPARATORS)] != '\0';
}

static bool take_rest(Pragma *line, const char **text) {
    *text = trimmed(line->rest + strspn(line->rest, SEPARATORS));
    line->rest += strlen(line->rest);
    return **text || FAIL(line->error, ERROR_USAGE, "the pragma needs a value");
}

static bool take_real(Pragma *line, double *value) {
    const char *word = next_word(line, SEPARATORS);
    long double number = 0;
    bool ok = number_parse(word, &number) && fabsl(number) < 1e300;
    *value = ok ? (double)number : 0;
    return ok || FAIL(line->error, ERROR_USAGE, "expected a number, found '%.40s'", word);
}

static bool take_count(Pragma *line, size_t most, size_t *count) {
    double value = 0;
    bool ok =
        take_real(line, &value) &&
        ((value >= 1 && value <= (double)most && value == floor(value)) ||
         FAIL(line->error, ERROR_USAGE, "'%g' must be a whole number from 1 to %zu", value, most));
    *count = ok ? (size_t)value : 0;
    return ok;
}

// A name that no parameter has may be a variable's, if `variables` allows that.
static Declaration *take_name(Pragma *line, bool variables) {
    Declarations *declarations = line->declarations;
    const char *name = next_word(line, SEPARATORS);
    for (size_t i = 0; i < declarations->count; i++) {
        if (strcmp(declarations->named[i].name, name) == 0) {
            return &declarations->named[i];
        }
    }
    if (!*name) {
        error_set(line->error, ERROR_USAGE, "the pragma needs a value");
    } else if (!variables || strlen(name) >= MAX_NAME_LENGTH ||
               !source_has_variable(line->source, name)) {
        error_set(line->error, ERROR_USAGE, "%s has no parameter called '%.60s'%s",
                  declarations->function.name.text, name,
                  variables ? ", and there is no such __constant__ variable" : "");
    } else if (declarations->count == declarations->function.count + MAX_VARIABLES) {
        error_set(line->error, ERROR_USAGE, "at most %d variables can be set", MAX_VARIABLES);
    } else {
        declarations->named[declarations->count] = (Declaration){name};
        return &declarations->named[declarations->count++];
    }
    return NULL;
}

static bool is_variable(const Pragma *line, const Declaration *named) {
    return named >= line->declarations->named + line->declarations->function.count;
}

// What is given from outside overrules the source.
static bool overrules(const Pragma *line, SourcePlace earlier) {
    return earlier.line > 0 && line->place.line == 0;
}

static bool take_role(Pragma *line, Declared role) {
    Declaration *named = take_name(line, role == DECLARED_CONSTANT);
    if (!named) {
        return false;
    }
    if (is_variable(line, named) && role != DECLARED_CONSTANT) {
        return FAIL(line->error, ERROR_USAGE, "%s is a variable, so it can only be a constant",
                    named->name);
    }
    if (named->declared && !overrules(line, named->place)) {
        return FAIL(line->error, ERROR_USAGE, "%s has a role already, from %s", named->name,
                    place_label(named->place).text);
    }
    named->declared = role;
    named->place = line->place;
    named->count = 0;
    if (role != DECLARED_CONSTANT && overrules(line, named->frozen)) {
        named->frozen = (SourcePlace){0};
    }
    if (role <= DECLARED_IN_PLACE) {
        return !has_more(line) || take_role(line, role);
    }
    if (role == DECLARED_SCALAR) {
        return take_rest(line, &named->value);
    }
    return (role != DECLARED_HALO && !has_more(line)) ||
           take_count(line, MAX_ELEMENTS, &named->count);
}

static bool take_frozen(Pragma *line) {
    Declaration *named = NULL;
    while ((named = take_name(line, true))) {
        named->frozen = line->place;
        if (!has_more(line)) {
            return true;
        }
    }
    return false;
}

// A grid and a length need whole arrays, so nothing overrules those.
static bool take_cutting(Pragma *line, PragmaWord word) {
    Declarations *declarations = line->declarations;
    bool cuts = word == WORD_ELEMENTWISE;
    bool stands = !overrules(line, line->cutting) || declarations->grid[0];
    for (size_t i = 0; i < declarations->count; i++) {
        stands |= declarations->named[i].length != NULL;
    }
    if (stands && (cuts ? declarations->uncut : declarations->elementwise)) {
        return FAIL(line->error, ERROR_USAGE,
                    "%s contradicts %s: an elementwise kernel may be cut, and one with uncut, grid "
                    "or length may not",
                    pragma_words[word], place_label(line->cutting).text);
    }
    declarations->elementwise = cuts;
    declarations->uncut = !cuts;
    line->cutting = line->place;
    return true;
}

static bool take_dimensions(Pragma *line, const char *dimensions[3]) {
    dimensions[1] = dimensions[2] = NULL;
    for (size_t i = 0; i < 3 && (i == 0 || has_more(line)); i++) {
        dimensions[i] = trimmed(next_word(line, ",="));
        // As in "1,000", which would be two dimensions.
        if (dimensions[i][0] == '\0' || (dimensions[i][0] == '0' && dimensions[i][1] != 'x')) {
            return FAIL(line->error, ERROR_USAGE, "a dimension cannot be '%.40s'", dimensions[i]);
        }
    }
    return true;
}

static bool number_is_next(const Pragma *line) {
    return strchr("0123456789+-.", line->rest[strspn(line->rest, SEPARATORS)]);
}

// A name with more after it is the array's, and a last one is a scalar's.
static bool take_width(Pragma *line) {
    Width *width = &line->declarations->width;
    Declaration *named = NULL;
    for (size_t i = 0; i < 2 && !number_is_next(line); i++) {
        if (!(named = take_name(line, false))) {
            return false;
        }
        if (i > 0 || !has_more(line)) {
            *width = (Width){.scalar = (size_t)(named - line->declarations->named) + 1};
            return !is_variable(line, named) ||
                   FAIL(line->error, ERROR_USAGE, "a width cannot be the variable %s", named->name);
        }
        width = &named->width;
    }
    *width = (Width){0};
    return take_count(line, MEMSTRAT_MAX_ELEMENT_SIZE, &width->values);
}

static bool take_values(Pragma *line, PragmaWord word) {
    Declarations *declarations = line->declarations;
    Declaration *named = NULL;
    if ((word == WORD_GRID || word == WORD_LENGTH) && !take_cutting(line, word)) {
        return false;
    }
    declarations->has_tolerance |= word == WORD_TOLERANCE;
    switch (word) {
    case WORD_WIDTH:
        return take_width(line);
    case WORD_STEPS:
        return take_count(line, MAX_STEPS, &declarations->steps);
    case WORD_TOLERANCE:
        return take_real(line, &declarations->tolerance);
    case WORD_FROZEN:
        return take_frozen(line);
    case WORD_ELEMENTWISE:
    case WORD_UNCUT:
        return take_cutting(line, word);
    case WORD_GRID:
    case WORD_BLOCK:
        return take_dimensions(line, word == WORD_GRID ? declarations->grid : declarations->block);
    case WORD_SHARED:
        return take_rest(line, &declarations->shared);
    case WORD_LENGTH:
        return (named = take_name(line, false)) && take_rest(line, &named->length);
    case WORD_RANGE:
        return (named = take_name(line, false)) &&
               (named->range[0] = next_word(line, SEPARATORS)) && take_rest(line, &named->range[1]);
    default:
        return take_role(line, (Declared)word);
    }
}

static bool take_kernel(Pragma *line) {
    const char *name = NULL;
    if (!take_rest(line, &name)) {
        return false;
    }
    const char *more = name + strcspn(name, SEPARATORS "<");
    more += strspn(more, BLANKS);
    more = *more == '<' && strrchr(more, '>') ? strrchr(more, '>') + 1 : more;
    if (*more) {
        return FAIL(line->error, ERROR_USAGE, "kernel takes one name, and not also '%.40s'",
                    more + strspn(more, SEPARATORS));
    }
    if (**line->kernel && strcmp(*line->kernel, name) != 0 && !overrules(line, line->choice)) {
        return FAIL(line->error, ERROR_USAGE, "the kernel is %s already, from %s", *line->kernel,
                    place_label(line->choice).text);
    }
    *line->kernel = name;
    line->choice = line->place;
    return strlen(name) < MAX_NAME_LENGTH ||
           FAIL(line->error, ERROR_USAGE, "the kernel's name is too long");
}

static bool read_words(Pragma *line) {
    size_t word = name_require(next_word(line, SEPARATORS), pragma_words, WORD_COUNT, "pragma", "",
                               line->error);
    if (word == NAME_NOT_FOUND) {
        return false;
    }
    if (line->kernel || word == WORD_KERNEL) {
        return !line->kernel || word != WORD_KERNEL || take_kernel(line);
    }
    return take_values(line, (PragmaWord)word) &&
           (!has_more(line) ||
            FAIL(line->error, ERROR_USAGE, "%s does not take '%.40s'; write numbers without commas",
                 pragma_words[word], trimmed(line->rest)));
}

static bool begin_line(Pragma *line, const char *text, size_t length, SourcePlace place) {
    line->place = place;
    line->rest = arena_copy(&line->declarations->memory, text, length);
    return line->rest || FAIL_NO_MEMORY(line->error);
}

static bool read_pragma(Pragma *line) {
    const char *owner = next_word(line, BLANKS);
    if (strcmp(owner, "memstrat") == 0) {
        return read_words(line);
    }
    return !name_resembles(owner, "memstrat") ||
           FAIL(line->error, ERROR_USAGE, "unknown pragma '%.40s'; did you mean 'memstrat'?",
                owner);
}

// People paste the whole line too.
static bool read_outside(Pragma *line) {
    line->rest += strspn(line->rest, BLANKS);
    if (strncmp(line->rest, "#pragma ", 8) != 0) {
        return read_words(line);
    }
    line->rest += 8;
    return strcmp(next_word(line, BLANKS), "memstrat") == 0
               ? read_words(line)
               : FAIL(line->error, ERROR_USAGE, "it is not a pragma of memstrat's");
}

static SourcePlace place_outside(Declarations *declarations, const char *what, const char *text) {
    const char *name =
        arena_string(&declarations->memory, label_of("%s '%.100s'", what, text).text);
    return (SourcePlace){name, strlen(name), 0};
}

static bool read_lines(const DeclarationSources *sources, Pragma *line) {
    for (Token token = token_first(sources->source); token.kind != TOKEN_END;
         token = token_after(token)) {
        if (token.kind == TOKEN_PRAGMA &&
            !(begin_line(line, token.text, token.length, token.place) && read_pragma(line))) {
            return false;
        }
    }
    for (size_t i = 0; i < sources->outside.count; i++) {
        const char *text = sources->outside.items[i];
        if (!begin_line(line, text, strlen(text),
                        place_outside(line->declarations, "the declaration", text)) ||
            !read_outside(line)) {
            return false;
        }
    }
    return true;
}

static bool set_scalar(Pragma *line, const char *text, size_t length, bool has_value) {
    Declaration *named =
        begin_line(line, text, length,
                   place_outside(line->declarations, "the scalar",
                                 label_of("%.*s", (int)min_size(length, 100), text).text))
            ? take_name(line, false)
            : NULL;
    if (!named) {
        return false;
    }
    *named = (Declaration){named->name, DECLARED_SCALAR, line->place};
    return !has_value ||
           ((memchr(text, '=', length) || FAIL(line->error, ERROR_USAGE, "expected NAME=VALUE")) &&
            take_rest(line, &named->value));
}

// A value in braces may hold commas.
static bool set_scalars(const DeclarationSources *sources, Pragma *line) {
    for (const char *at = sources->settings ? sources->settings : ""; *(at += strspn(at, ", "));) {
        size_t length = 0;
        for (long depth = 0; at[length] && (depth > 0 || at[length] != ','); length++) {
            depth += (at[length] == '{') - (at[length] == '}');
        }
        if (!set_scalar(line, at, length, true)) {
            return false;
        }
        at += length;
    }
    for (size_t i = 0; i < sources->scalars.count; i++) {
        if (!set_scalar(line, sources->scalars.items[i], strlen(sources->scalars.items[i]),
                        false)) {
            return false;
        }
    }
    return true;
}

static bool find_function(const DeclarationSources *sources, const char *kernel, Pragma *line) {
    Declarations *declarations = line->declarations;
    const Function *function = &declarations->function;
    line->place = (SourcePlace){sources->path, strlen(sources->path), 0};
    bool found = function_find(sources->source, kernel, &declarations->function, line->error);
    for (size_t i = 0; found && i < function->count; i++) {
        declarations->named[declarations->count++] =
            (Declaration){function->parameters[i], .place = function->place};
    }
    line->kernel = NULL;
    return found;
}

static bool check_frozen(Pragma *line) {
    for (size_t i = 0; i < line->declarations->count; i++) {
        const Declaration *named = &line->declarations->named[i];
        if (named->frozen.file && named->declared != DECLARED_CONSTANT) {
            line->place = named->frozen;
            return FAIL(line->error, ERROR_USAGE,
                        "only a constant can be frozen; add #pragma memstrat constant %s%s",
                        named->name, is_variable(line, named) ? "" : " COUNT");
        }
    }
    return true;
}

bool declarations_read(const DeclarationSources *sources, Declarations *declarations,
                       Error *error) {
    *declarations = (Declarations){0};
    const char *kernel = "";
    Error why = {0};
    Pragma line = {sources->source, declarations, &kernel, .error = &why};
    return (read_lines(sources, &line) && find_function(sources, kernel, &line) &&
            read_lines(sources, &line) && set_scalars(sources, &line) && check_frozen(&line)) ||
           FAIL(error, why.kind, "%s: %s", place_label(line.place).text, why.text);
}
