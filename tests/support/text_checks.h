#pragma once

#include <criterion/criterion.h>
#include <string.h>

static inline void check_text(const char *text, const char *part, bool wanted, int line) {
    cr_assert(text && (strstr(text, part) != NULL) == wanted, "line %d: \"%s\" should %sbe in: %s",
              line, part, wanted ? "" : "not ", text ? text : "(null)");
}

#define assert_contains(text, part) check_text(text, part, true, __LINE__)
#define assert_lacks(text, part) check_text(text, part, false, __LINE__)
