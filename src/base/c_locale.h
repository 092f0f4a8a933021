// A caller may have set a locale with a decimal comma, which no file of ours may have.
#pragma once

#include <locale.h>

// For this thread. glibc gives the C locale without allocating.
static inline locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static inline void leave_c_locale(locale_t before) {
    locale_t ours = uselocale(before);
    if (ours != before) {
        freelocale(ours);
    }
}
