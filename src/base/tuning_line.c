#include "base/tuning_line.h"

#include "base/format.h"
#include "base/names.h"

#include <stdlib.h>
#include <string.h>

#define OPENING "memstrat-1"
#define BLANKS " \t\r\n\"" // Quotes too, as the line may have been copied from source code.
#define NO_TURNS "none"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

// Safe inside a word of the line, and inside a C string or a shell's quotes.
static Label as_word(const char *text) {
    Label word = label_of("%s", text);
    for (char *at = word.text; *at; at++) {
        bool letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        if (!letter && !strchr("0123456789-.,", *at)) {
            *at = '_';
        }
    }
    return word;
}

// The share is in millionths, like the GPU's.
static Label host_turns_of(const TuningTarget *target) {
    const Workload *workload = target->workload;
    return workload && workload_host_turns(workload) > 0
               ? label_of("every%zu,share%.0f", workload->host_every,
                          workload->host_share * (double)WHOLE_SHARE)
               : label_of(NO_TURNS);
}

void tuning_line_write(StrategyId id, const Tuning *tuning, const TuningTarget *target, Text *out) {
    const StrategyInfo *info = &strategy_list[id];
    text_add(out, OPENING " strategy=%s", info->name);
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        const PartInfo *about = &tuning_parts[part];
        size_t value = strategy_takes(info, part) ? tuning_get(tuning, part) : 0;
        if (value) {
            text_add(out, " %s=%s", about->name,
                     about->names ? about->names[value] : label_of("%zu", value).text);
        }
    }
    text_add(out, " elements=%zu", target->elements);
    if (target->arrays) {
        text_add(out, " arrays=%s", as_word(target->arrays).text);
    }
    Label turns = host_turns_of(target);
    if (strcmp(turns.text, NO_TURNS) != 0) {
        text_add(out, " host-turns=%s", turns.text);
    }
    if (target->gpu && info->processor != ON_CPU) {
        text_add(out, " gpu=%s", as_word(target->gpu).text);
    }
}

static bool read_part(const char *key, const char *text, Tuning *tuning, Error *error) {
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        const PartInfo *about = &tuning_parts[part];
        if (strcmp(key, about->name) != 0) {
            continue;
        }
        bool digits = text[strspn(text, "0123456789")] == '\0';
        size_t value = digits ? strtoull(text, NULL, 10) : 0;
        value = about->names ? name_find(text, about->names, about->most + 1) : value;
        if (value < about->least || value > about->most) {
            return FAIL(error, ERROR_USAGE, "the tuning's %s cannot be '%.40s'", key, text);
        }
        tuning_set(tuning, part, value);
        return true;
    }
    return FAIL(error, ERROR_USAGE,
                "the tuning has an unknown part '%.40s'; a newer memstrat may have made it", key);
}

static bool is_made_for(const char *what, const char *theirs, const char *ours, Error *error) {
    return strcmp(theirs, as_word(ours).text) == 0 ||
           FAIL(error, ERROR_USAGE, "the tuning was made for %s: %s, not %s; make a new one", what,
                theirs, as_word(ours).text);
}

// Whether outputs are uploaded and arrays are cut follows from a kernel's declarations. A line is
// still good for the kernel once they have been added, and so is one from a comparison.
static Label without_shortcuts(const char *arrays) {
    Label plain = {""};
    for (size_t length = 0; *arrays; arrays += length + (arrays[length] == ',')) {
        length = strcspn(arrays, ",");
        size_t role = strncmp(arrays, "inplace", 7) == 0 ? 7 : 0;
        if (strncmp(arrays, "uncut", 5) != 0) {
            plain = label_of("%s,%s%.*s", plain.text, role ? "out" : "", (int)(length - role),
                             arrays + role);
        }
    }
    return plain;
}

static bool read_pair(const char *key, const char *value, const TuningTarget *target,
                      StrategyId *id, Tuning *tuning, Error *error) {
    if (strcmp(key, "strategy") == 0) {
        return strategy_find(value, id, error);
    }
    if (strcmp(key, "gpu") == 0) {
        return is_made_for("another GPU", value, target->gpu ? target->gpu : "none", error);
    }
    if (strcmp(key, "arrays") == 0) {
        return strcmp(without_shortcuts(value).text, without_shortcuts(target->arrays).text) == 0 ||
               is_made_for("another shape of arrays", value, target->arrays, error);
    }
    if (strcmp(key, "elements") == 0) {
        return is_made_for("another number of elements", value,
                           label_of("%zu", target->elements).text, error);
    }
    if (strcmp(key, "host-turns") == 0) {
        return is_made_for("other turns of the host", value, host_turns_of(target).text, error);
    }
    return read_part(key, value, tuning, error);
}

bool tuning_line_read(const char *line, const TuningTarget *target, StrategyId *id, Tuning *tuning,
                      Error *error) {
    *id = STRATEGY_COUNT;
    *tuning = (Tuning){0};
    line += strncmp(line, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    line += strspn(line, BLANKS);
    size_t length = strcspn(line, BLANKS);
    if (length != strlen(OPENING) || strncmp(line, OPENING, length) != 0) {
        return FAIL(error, ERROR_USAGE, "the tuning does not start with '" OPENING "'");
    }
    for (line += length; *(line += strspn(line, BLANKS)); line += length) {
        length = strcspn(line, BLANKS);
        size_t key = strcspn(line, "=" BLANKS);
        if (key == length) {
            return FAIL(error, ERROR_USAGE, "the tuning has '%.*s' where NAME=VALUE belongs",
                        (int)min_size(length, 40), line);
        }
        if (!read_pair(label_of("%.*s", (int)key, line).text,
                       label_of("%.*s", (int)(length - key - 1), line + key + 1).text, target, id,
                       tuning, error)) {
            return false;
        }
    }
    return *id != STRATEGY_COUNT || FAIL(error, ERROR_USAGE, "the tuning names no strategy");
}
