// What `#pragma memstrat` lines say, from the source and from outside. docs/kernel-files.md
// describes them.
#pragma once

#include "base/arena.h"
#include "compiler/function.h"

enum { MAX_NAMED = MAX_PARAMETERS + MAX_VARIABLES };

typedef enum {
    DECLARED_NOTHING,
    DECLARED_IN,
    DECLARED_OUT,
    DECLARED_IN_PLACE,
    DECLARED_HALO,
    DECLARED_CONSTANT,
    DECLARED_SUM,
    DECLARED_MIN,
    DECLARED_MAX,
    DECLARED_SCALAR
} Declared;

static inline bool is_reduction(Declared declared) {
    return declared >= DECLARED_SUM && declared <= DECLARED_MAX;
}

// The values in one element: a number, or that of a scalar. Both are 0 where nothing was said.
typedef struct {
    size_t values;
    size_t scalar; // Its place among the parameters, from 1.
} Width;

static inline bool width_is_given(Width width) {
    return width.values > 0 || width.scalar > 0;
}

// Of a parameter or a variable. Texts are NULL where nothing was said.
typedef struct {
    const char *name;
    Declared declared;
    SourcePlace place; // Of its role, or else of the function.
    size_t count;      // Of a halo, a constant or a reduction; 0 if none was given.
    Width width;
    const char *value; // Of a scalar; NULL if it comes later.
    const char *length;
    const char *range[2];
    SourcePlace frozen; // Where that was said; its file is NULL if nowhere.
} Declaration;

typedef struct {
    Function function;
    Declaration named[MAX_NAMED]; // The parameters, and then the variables.
    size_t count;
    Width width; // Of the arrays that have none of their own.
    size_t steps;
    double tolerance;
    bool has_tolerance;
    bool uncut;
    bool elementwise;
    const char *grid[3];
    const char *block[3];
    const char *shared;
    Arena memory;
} Declarations;

static inline Width width_of(const Declarations *declarations, const Declaration *named) {
    return width_is_given(named->width) ? named->width : declarations->width;
}

typedef struct {
    const char *source; // Preprocessed. Places point into it.
    const char *path;
    Words outside;        // They overrule the source's.
    const char *settings; // NULL, or scalars as NAME=VALUE with commas between.
    Words scalars;        // Whose values come later.
} DeclarationSources;

// Free the arena whatever is returned.
bool declarations_read(const DeclarationSources *sources, Declarations *declarations, Error *error);
