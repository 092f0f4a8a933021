// What the library says on standard error when asked to, as by MEMSTRAT_LOG=plan.
#pragma once

#include "base/c_locale.h"
#include "base/common.h"

// MEMSTRAT_LOG is a list of topics with commas between them.
bool log_is_on(const char *topic);
PRINTF_LIKE(2) void log_write(const char *topic, const char *format, ...);

// One line. The arguments are evaluated only if the topic is on, and then in the C locale.
#define LOG(topic, ...)                                                                            \
    do {                                                                                           \
        if (log_is_on(topic)) {                                                                    \
            locale_t callers_locale = enter_c_locale();                                            \
            log_write(topic, __VA_ARGS__);                                                         \
            leave_c_locale(callers_locale);                                                        \
        }                                                                                          \
    } while (0)

#define LOG_PLAN(...) LOG("plan", __VA_ARGS__)
