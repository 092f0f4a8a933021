// The JSON form of a record, as tables that drive both the reader and the writer.
#pragma once

#include "results/record.h"

typedef enum {
    FIELD_END,
    FIELD_BOOL,
    FIELD_COUNT,  // size_t. If its minimum is 1 and its fallback 0, then 0 is written as null.
    FIELD_NUMBER, // double; NaN is null.
    FIELD_TEXT,
    FIELD_NAME, // An enum, by its name.
    FIELD_OBJECT,
    FIELD_LIST,
} FieldType;

typedef struct Field {
    const char *key;
    size_t offset;
    FieldType type;
    bool required;
    bool whole; // A number that is written without a fraction.
    double minimum;
    double maximum;  // For a list, of its length; for a name, the number of names.
    double fallback; // For a count or number that is absent or null.
    const char *const *names;
    const struct Field *members; // Of an object; for a list, the one field that each item is.
    size_t item_size;
    size_t length_offset;
} Field;

// Each ends with a FIELD_END.
extern const Field record_fields[];
extern const Field case_fields[];
extern const Field tuning_fields[];
extern const Field device_fields[];
