#include "results/json_build.h"

#include "base/escape.h"

#include <math.h>
#include <string.h>

json_t *json_number_or_null(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_text_or_null(const char *text) {
    return text ? json_string(text) : json_null();
}

json_t *json_record_text(const char *text) {
    if (!text) {
        return json_null();
    }
    Text valid = {0};
    for (Character next; *text; text += next.length) {
        next = utf8_decode(text);
        if (valid.length + next.length > MAX_TEXT_BYTES) {
            break;
        }
        text_append(&valid, next.code == NOT_UTF8 ? "?" : text, next.length);
    }
    json_t *json = valid.failed ? NULL : json_string(text_string(&valid));
    text_free(&valid);
    return json;
}

void json_put(Text *out, json_t *object, const char *key, json_t *value) {
    out->failed |= json_object_set_new(object, key, value) != 0;
}

void json_push(Text *out, json_t *array, json_t *value) {
    out->failed |= json_array_append_new(array, value) != 0;
}

static json_t *value_of(Text *out, const SchemaField *field, const char *owner);

static json_t *list_of(Text *out, const SchemaField *field, const char *owner) {
    const char *items = NULL;
    size_t length = 0;
    memcpy(&items, owner + field->offset, sizeof items);
    memcpy(&length, owner + field->length_offset, sizeof length);
    json_t *array = json_array();
    for (size_t i = 0; i < length; i++) {
        json_push(out, array, value_of(out, field->members, items + i * field->item_size));
    }
    return array;
}

// An object is null as a whole if it says nothing, or lacks a member that it requires.
static bool is_blank(const SchemaField *fields, const json_t *object) {
    bool blank = true;
    for (const SchemaField *field = fields; field->type != SCHEMA_END; field++) {
        bool null = json_is_null(json_object_get(object, field->key));
        if (null && field->required) {
            return true;
        }
        blank &= null;
    }
    return blank;
}

static json_t *value_of(Text *out, const SchemaField *field, const char *owner) {
    const void *slot = owner + field->offset;
    switch (field->type) {
    case SCHEMA_BOOL:
        return json_boolean(*(const bool *)slot);
    case SCHEMA_COUNT: {
        size_t count = *(const size_t *)slot;
        return (double)count < field->minimum ? json_null() : json_integer((json_int_t)count);
    }
    case SCHEMA_NUMBER: {
        double number = *(const double *)slot;
        return field->whole && number <= field->maximum ? json_integer((json_int_t)number)
                                                        : json_number_or_null(number);
    }
    case SCHEMA_TEXT:
        return json_record_text(*(const char *const *)slot);
    case SCHEMA_NAME:
        return json_text_or_null(field->names[*(const unsigned *)slot]);
    case SCHEMA_LIST:
        return list_of(out, field, owner);
    default:
        return json_from_fields(out, field->members, slot);
    }
}

json_t *json_from_fields(Text *out, const SchemaField *fields, const void *owner) {
    json_t *object = json_object();
    for (const SchemaField *field = fields; field->type != SCHEMA_END; field++) {
        json_put(out, object, field->key, value_of(out, field, owner));
    }
    if (is_blank(fields, object)) {
        json_decref(object);
        return json_null();
    }
    return object;
}

static int append_piece(const char *bytes, size_t length, void *out) {
    text_append(out, bytes, length);
    return 0;
}

void json_finish(Text *out, json_t *json) {
    // 15 digits hold a time to the nanosecond without the noise of its binary form. ASCII keeps
    // control characters out of a terminal, and survives any shell's redirection.
    size_t flags = JSON_INDENT(1) | JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII;
    out->failed |= !json || json_dump_callback(json, append_piece, out, flags) != 0;
    text_put(out, "\n");
    json_decref(json);
}
