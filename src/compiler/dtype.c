#include "compiler/dtype.h"

#include <limits.h>
#include <string.h>

enum { MAX_DEPTH = 64 };

static Dtype *take_type(Literal *text, size_t depth, Arena *memory);

Dtype *dtype_array_of(Dtype *item, const Axes *axes, Arena *memory) {
    for (size_t i = axes->count; item && i-- > 0;) {
        Dtype *array = arena_allocate(memory, 1, sizeof *array);
        size_t size = item->size;
        if (!array || !multiply_size(&size, axes->lengths[i])) {
            return NULL;
        }
        *array = (Dtype){DTYPE_ARRAY, .has_objects = item->has_objects, .size = size,
                         .length = axes->lengths[i], .inner = item};
        item = array;
    }
    return item;
}

// Such as '<f4', '|O' or '<M8[ns]'.
static bool take_code(Literal *text, Dtype *type) {
    Literal code;
    if (!literal_take_string(text, &code)) {
        return false;
    }
    bool big = literal_take(&code, ">");
    bool little = !big && literal_take(&code, "<");
    (void)(big || little || literal_take(&code, "|") || literal_take(&code, "="));
    if (code.at == code.end || !*code.at || !strchr("biufcmMOSUV", *code.at)) {
        return false;
    }
    type->kind = *code.at++;
    type->has_objects = type->kind == 'O';
    if (type->kind == DTYPE_BYTES && (big || little)) {
        type->kind = DTYPE_EXTENSION;
    }
    bool ok = type->has_objects ||
              (literal_take_number(&code, &type->size) &&
               multiply_size(&type->size, type->kind == 'U' ? 4 : 1) &&
               (code.at == code.end || (strchr("mM", type->kind) && literal_take(&code, "["))));
    type->is_big_endian = big && type->size > 1;
    return ok;
}

// A name, or a title and a name.
static bool take_name(Literal *text, Literal *name) {
    return literal_take(text, "(") ? literal_take_string(text, name) && literal_take(text, ",") &&
                                         literal_take_string(text, name) && literal_take(text, ")")
                                   : literal_take_string(text, name);
}

// "type)" or "type, shape)".
static Dtype *take_shaped(Literal *text, size_t depth, Arena *memory) {
    Dtype *type = take_type(text, depth + 1, memory);
    Axes axes = {0};
    bool ok = type && literal_take_comma_before(text, ")") &&
              (!literal_has_next(text, "(") || literal_take_axes(text, &axes)) &&
              literal_take(text, ")");
    return ok ? dtype_array_of(type, &axes, memory) : NULL;
}

// A list of (name, type) or (name, type, shape), in which padding has an empty name.
static bool take_fields(Literal *text, size_t depth, Dtype *record, Arena *memory) {
    record->kind = DTYPE_RECORD;
    for (const Dtype **link = &record->inner; !literal_take(text, "]");) {
        Literal name;
        Dtype *field = literal_take(text, "(") && take_name(text, &name) && literal_take(text, ",")
                           ? take_shaped(text, depth, memory)
                           : NULL;
        if (!field || !literal_take_comma_before(text, "]")) {
            return false;
        }
        field->name = name;
        field->offset = record->size;
        record->size += field->size;
        record->has_objects |= field->has_objects;
        if (!multiply_size(&record->size, 1)) {
            return false;
        }
        if (name.at < name.end || field->kind != DTYPE_BYTES) {
            *link = field;
            link = &field->next;
        }
    }
    return true;
}

static Dtype *take_type(Literal *text, size_t depth, Arena *memory) {
    if (depth > MAX_DEPTH) {
        return NULL;
    }
    if (literal_take(text, "(")) {
        return take_shaped(text, depth, memory);
    }
    Dtype *type = arena_allocate(memory, 1, sizeof *type);
    bool ok = type && (literal_take(text, "[") ? take_fields(text, depth, type, memory)
                                               : take_code(text, type));
    return ok ? type : NULL;
}

Dtype *dtype_take(Literal *text, Arena *memory) {
    return take_type(text, 0, memory);
}

const Dtype *dtype_item(const Dtype *type) {
    while (type->kind == DTYPE_ARRAY) {
        type = type->inner;
    }
    return type;
}

static void say_code(const Dtype *type, Text *out) {
    static const char *const numbers[UCHAR_MAX + 1] = {
        ['i'] = "int", ['u'] = "uint", ['f'] = "float", ['c'] = "complex"};
    static const char *const others[UCHAR_MAX + 1] = {
        ['b'] = "bool", ['m'] = "timedelta64", ['M'] = "datetime64", ['O'] = "object"};
    unsigned char kind = (unsigned char)type->kind;
    text_put(out, type->is_big_endian ? "big-endian " : "");
    if (numbers[kind]) {
        text_add(out, "%s%zu", numbers[kind], CHAR_BIT * type->size);
    } else if (others[kind]) {
        text_put(out, others[kind]);
    } else if (kind == DTYPE_EXTENSION) {
        text_put(out, type->size == 2 ? "bfloat16" : "a type from outside NumPy");
    } else {
        text_add(out, "%c%zu", kind, type->size / (kind == 'U' ? 4 : 1));
    }
}

static void say_nested(const Dtype *type, Text *out) {
    const Dtype *item = dtype_item(type);
    const char *quote = item->kind == DTYPE_RECORD ? "" : "'";
    text_add(out, "%s%s", item == type ? "" : "(", quote);
    dtype_say(item, out);
    text_put(out, quote);
    for (const Dtype *axis = type; axis != item; axis = axis->inner) {
        text_add(out, "%s%zu%s", axis == type ? ", (" : " ", axis->length,
                 axis->inner != item ? "," : "");
    }
    if (item != type) {
        text_put(out, type->inner == item ? ",))" : "))");
    }
}

static void say_name(const Dtype *field, Text *out) {
    text_add(out, "'%.*s'", (int)(field->name.end - field->name.at), field->name.at);
}

static void say_offset(const Dtype *field, Text *out) {
    text_add(out, "%zu", field->offset);
}

static void say_pair(const Dtype *field, Text *out) {
    text_put(out, "(");
    say_name(field, out);
    text_put(out, ", ");
    say_nested(field, out);
    text_put(out, ")");
}

static void say_list(const char *before, const Dtype *record, void (*say)(const Dtype *, Text *),
                     Text *out) {
    text_add(out, "%s[", before);
    for (const Dtype *field = record->inner; field; field = field->next) {
        say(field, out);
        text_put(out, field->next ? ", " : "");
    }
    text_put(out, "]");
}

void dtype_say(const Dtype *type, Text *out) {
    type = dtype_item(type);
    size_t filled = 0;
    for (const Dtype *field = type->inner; field; field = field->next) {
        filled += field->size;
    }
    if (type->kind != DTYPE_RECORD) {
        say_code(type, out);
    } else if (filled == type->size) {
        say_list("", type, say_pair, out);
    } else {
        say_list("{'names': ", type, say_name, out);
        say_list(", 'formats': ", type, say_nested, out);
        say_list(", 'offsets': ", type, say_offset, out);
        text_add(out, ", 'itemsize': %zu}", type->size);
    }
}

void axes_say(const Axes *axes, Text *out) {
    text_put(out, "(");
    for (size_t i = 0; i < axes->count; i++) {
        text_add(out, "%s%zu", i ? ", " : "", axes->lengths[i]);
    }
    text_put(out, axes->count == 1 ? ",)" : ")");
}
