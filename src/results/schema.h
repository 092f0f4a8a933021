// The JSON form of a record, as tables that drive both the reader and the writer.
#pragma once

#include "results/record.h"

typedef enum {
    SCHEMA_END,
    SCHEMA_BOOL,
    SCHEMA_COUNT,  // size_t. If its minimum is 1 and its fallback 0, then 0 is written as null.
    SCHEMA_NUMBER, // double; NaN is null.
    SCHEMA_TEXT,
    SCHEMA_NAME, // An enum, by its name.
    SCHEMA_OBJECT,
    SCHEMA_LIST,
} SchemaType;

typedef struct SchemaField {
    const char *key;
    size_t offset;
    SchemaType type;
    bool required;
    bool whole; // A number that is written without a fraction.
    double minimum;
    double maximum;  // For a list, of its length; for a name, the number of names.
    double fallback; // For a count or number that is absent or null.
    const char *const *names;
    const struct SchemaField *members; // Of an object; for a list, the one field that each item is.
    size_t item_size;
    size_t length_offset;
} SchemaField;

// Each ends with a SCHEMA_END.
extern const SchemaField record_fields[];
extern const SchemaField case_fields[];
extern const SchemaField tuning_fields[];
extern const SchemaField device_fields[];
