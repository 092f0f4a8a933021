#include "base/names.h"

#include "base/text.h"

#include <string.h>

enum { MAX_NAME_LENGTH = 40, MAX_NAMES_LISTED = 16 };

static int fold(char letter) {
    if (letter >= 'A' && letter <= 'Z') {
        return letter - 'A' + 'a';
    }
    return letter == '_' ? '-' : letter;
}

// Insertions, deletions, changes and swaps of neighbours that turn one name into the other.
static size_t edit_distance(const char *a, const char *b) {
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);
    if (a_length > MAX_NAME_LENGTH || b_length > MAX_NAME_LENGTH) {
        return MAX_NAME_LENGTH;
    }
    size_t cost[MAX_NAME_LENGTH + 1][MAX_NAME_LENGTH + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t change = cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));
            cost[i][j] = min_size(change, min_size(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                fold(a[i - 2]) == fold(b[j - 1])) {
                cost[i][j] = min_size(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost[a_length][b_length];
}

size_t name_find(const char *typed, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *a = typed;
        const char *b = names[i];
        for (; b && *a && fold(*a) == fold(*b); a++) {
            b++;
        }
        if (b && *a == '\0' && *b == '\0') {
            return i;
        }
    }
    return NAME_NOT_FOUND;
}

static const char *nearest(const char *typed, const char *const *names, size_t count) {
    const char *best = NULL;
    size_t best_distance = min_size(strlen(typed) / 3 + 2, 5);
    for (size_t i = 0; i < count; i++) {
        if (!names[i]) {
            continue;
        }
        bool is_part = strlen(typed) >= 4 && strstr(names[i], typed);
        size_t distance = min_size(edit_distance(typed, names[i]), is_part ? 2 : SIZE_MAX);
        if (distance < best_distance) {
            best = names[i];
            best_distance = distance;
        }
    }
    return best;
}

size_t name_require(const char *typed, const char *const *names, size_t count, const char *what,
                    const char *prefix, Error *error) {
    size_t found = name_find(typed, names, count);
    if (found != NAME_NOT_FOUND) {
        return found;
    }
    Text help = {0};
    const char *suggestion = nearest(typed, names, count);
    if (suggestion) {
        text_add(&help, "; did you mean '%s%s'?", prefix, suggestion);
    }
    for (size_t i = 0; !suggestion && count <= MAX_NAMES_LISTED && i < count; i++) {
        if (names[i]) {
            text_add(&help, "%s%s%s", help.length ? ", " : "; choose from ", prefix, names[i]);
        }
    }
    error_set(error, ERROR_USAGE, "unknown %s '%s%.80s'%s", what, prefix, typed,
              text_string(&help));
    text_free(&help);
    return NAME_NOT_FOUND;
}

bool name_resembles(const char *typed, const char *name) {
    return edit_distance(typed, name) <= 2;
}
