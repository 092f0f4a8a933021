#include "compiler/array_rules.h"

#include "base/shape.h"

#include <string.h>

static bool fits(const Dtype *wanted, const Dtype *given);

// The one type of number that fills it with no padding, or NULL.
static const Dtype *number_of(const Dtype *type) {
    type = dtype_item(type);
    if (type->kind != DTYPE_RECORD) {
        return type->kind == DTYPE_BYTES ? NULL : type;
    }
    const Dtype *number = NULL;
    size_t filled = 0;
    for (const Dtype *field = type->inner; field; field = field->next) {
        const Dtype *own = number_of(field);
        if (!own || (number && (own->kind != number->kind || own->size != number->size))) {
            return NULL;
        }
        number = own;
        filled += field->size;
    }
    return filled == type->size ? number : NULL;
}

// One of the equal parts that it divides into, or NULL.
static const Dtype *part_of(const Dtype *type) {
    const Dtype *part = type->inner;
    for (const Dtype *field = part; type->kind == DTYPE_RECORD && field; field = field->next) {
        if (field->size != part->size) {
            return NULL;
        }
    }
    return part;
}

static bool has_parts_of(const Dtype *type, size_t size) {
    while (type && type->size != size) {
        type = part_of(type);
    }
    return type != NULL;
}

// Whether `other` is divided wherever `type` is, into parts of a size between the two given.
static bool divides_like(const Dtype *type, const Dtype *other, size_t low, size_t high) {
    for (; type; type = part_of(type)) {
        if (type->size > low && type->size < high && !has_parts_of(other, type->size)) {
            return false;
        }
    }
    return true;
}

// The last axes must make up one element. They may merge or split the element's own, but not both:
// float[3][4] takes (n, 12) and (n, 3, 2, 2), but not (n, 4, 3).
static bool axes_fit(const Dtype *wanted, const Dtype *given) {
    const Dtype *item = dtype_item(given);
    if (given == item || given->inner == item || given->size == 0) {
        return true;
    }
    while (wanted->size > given->size && part_of(wanted)) { // The start of a variable.
        wanted = part_of(wanted);
    }
    return has_parts_of(given, wanted->size) &&
           (divides_like(wanted, given, item->size, wanted->size) ||
            divides_like(given, wanted, item->size, wanted->size));
}

// NumPy calls the fields f0, f1 and so on when it is given no names.
static bool has_name(const Dtype *field, Literal name, size_t index) {
    size_t length = (size_t)(field->name.end - field->name.at);
    Label unnamed = label_of("f%zu", index);
    return (length == (size_t)(name.end - name.at) && !memcmp(field->name.at, name.at, length)) ||
           (length == strlen(unnamed.text) && !memcmp(field->name.at, unnamed.text, length));
}

static bool fields_fit(const Dtype *wanted, const Dtype *given) {
    const Dtype *ours = wanted->inner;
    const Dtype *theirs = given->inner;
    for (size_t i = 0; ours && theirs; ours = ours->next, theirs = theirs->next, i++) {
        const Dtype *item = dtype_item(ours);
        bool is_text =
            dtype_item(theirs)->kind == 'S' && item->size == 1 && strchr("iu", item->kind);
        if (!has_name(theirs, ours->name, i) || ours->offset != theirs->offset ||
            ours->size != theirs->size || !(is_text || fits(ours, theirs))) {
            return false;
        }
    }
    return !ours && !theirs && wanted->size == given->size;
}

// A complex number is a pair, or two neighbours in a row of plain numbers.
static bool takes_complex(const Dtype *wanted, size_t size) {
    const Dtype *row = wanted;
    while (part_of(row) && 2 * part_of(row)->size > size) {
        row = part_of(row);
    }
    return row->size == size || (row->kind == DTYPE_ARRAY && row->size % size == 0);
}

static bool is_plain_bytes(const Dtype *item) {
    return item->kind == DTYPE_BYTES && item->size == 1;
}

static bool items_fit(const Dtype *wanted, const Dtype *item) {
    const Dtype *own = dtype_item(wanted);
    const Dtype *number = number_of(own);
    if (item->kind == DTYPE_RECORD) {
        return own->kind == DTYPE_RECORD && fields_fit(own, item);
    }
    if (item->kind == DTYPE_BYTES) { // Wider ones stand for what NumPy has no number for.
        return (item->size == own->size && own != number) ||
               (number && number->kind == DTYPE_EXTENSION && item->size == number->size);
    }
    if (!number || item->is_big_endian) {
        return false;
    }
    return item->kind == 'c' ? number->kind == 'f' && item->size == 2 * number->size &&
                                   takes_complex(wanted, item->size)
                             : item->kind == number->kind && item->size == number->size;
}

static bool fits(const Dtype *wanted, const Dtype *given) {
    const Dtype *item = dtype_item(given);
    return is_plain_bytes(item) || (items_fit(wanted, item) && axes_fit(wanted, given));
}

static void say_types(const Dtype *wanted, const Dtype *given, Text *out) {
    const Dtype *own = dtype_item(wanted);
    const Dtype *number = number_of(own);
    bool wants_numbers = number && (own == number || dtype_item(given)->kind != DTYPE_RECORD);
    Text ours = {0};
    Text theirs = {0};
    dtype_say(wants_numbers ? number : own, &ours);
    dtype_say(given, &theirs);
    const char *name = text_string(&ours);
    text_add(out, "must be %s%.450s, but has %.300s; ",
             own->kind == DTYPE_RECORD && !wants_numbers ? "records of the dtype " : "",
             own->kind == DTYPE_BYTES ? "plain bytes" : name, text_string(&theirs));
    if (own->kind == DTYPE_BYTES) {
        text_put(out, "the fields of its type cannot be known, so pass .view('V1') of an array "
                      "that has its layout");
    } else if (!wants_numbers) {
        text_put(out, "make an array of that dtype, and assign each field by its name");
    } else if (number->kind == DTYPE_EXTENSION) {
        text_put(out, "convert it with PyTorch or ml_dtypes, or pass such numbers' bits as "
                      ".view('V2')");
    } else {
        text_add(out, "convert it with .astype('%s')", name);
    }
    text_free(&ours);
    text_free(&theirs);
}

static void say_axes(const Dtype *wanted, const Dtype *item, const Axes *shape, Text *out) {
    text_put(out, "must be flat or have the shape (...");
    for (const Dtype *type = wanted; type && type->size > item->size; type = part_of(type)) {
        size_t part = max_size(item->size, part_of(type) ? part_of(type)->size : 0);
        if (part > 0 && part < type->size) {
            text_add(out, ", %zu", type->size / part);
        }
    }
    text_put(out, "), but has the shape ");
    axes_say(shape, out);
    text_put(out, "; transpose or reshape it so that its last axes hold one element");
}

bool array_check_type(const GivenArray *array, Literal dtype, const char *wanted, Error *error) {
    Arena memory = {0};
    Dtype *own = dtype_take(&(Literal){wanted, wanted + strlen(wanted)}, &memory);
    if (own && own->size > 0 && array->element_size > own->size) {
        own = dtype_array_of(own, &(Axes){1, {array->element_size / own->size}}, &memory);
    }
    const Dtype *given = dtype_array_of(dtype_take(&dtype, &memory), &array->shape, &memory);
    bool ok = own && given && fits(own, given);
    Text why = {0};
    if (!own || !given) {
        text_put(&why, "has a dtype that no kernel can read; convert it to numbers or records");
    } else if (!ok && items_fit(own, dtype_item(given))) {
        say_axes(own, dtype_item(given), &array->shape, &why);
    } else if (!ok) {
        say_types(own, given, &why);
    }
    ok = ok || (memory.failed ? FAIL_NO_MEMORY(error)
                              : FAIL(error, ERROR_USAGE, "%s %s", array->name, text_string(&why)));
    text_free(&why);
    arena_free(&memory);
    return ok;
}

// A kernel with a grid of its own may well give its output another shape, as a transpose does.
ShapeRule kernel_shape_rule(const Kernel *kernel, size_t array) {
    Role role = shape_of(&kernel->pipeline).arrays[array].role;
    if (!(role & CUT) || kernel_array(kernel, array)->has_own_length) {
        return UNPAIRED;
    }
    if (!(role & WRITTEN) || (role & ROLE_IN_PLACE)) {
        return PAIRED_INPUT;
    }
    return kernel->declarations.grid[0] ? UNPAIRED : PAIRED_OUTPUT;
}

static size_t count_items(const Axes *axes) {
    size_t items = 1;
    for (size_t i = 0; i < axes->count; i++) {
        items *= axes->lengths[i];
    }
    return items;
}

static size_t count_elements(const GivenArray *array) {
    return count_items(&array->shape) * array->item_size / array->element_size;
}

// The axes before an element's own, without those of length 1.
static Axes leading_axes(const GivenArray *array) {
    size_t count = array->shape.count;
    for (size_t size = array->item_size; count > 0 && size < array->element_size;) {
        size *= array->shape.lengths[--count];
    }
    Axes axes = {0};
    for (size_t i = 0; i < count; i++) {
        if (array->shape.lengths[i] != 1) {
            axes.lengths[axes.count++] = array->shape.lengths[i];
        }
    }
    return axes;
}

// Whether NumPy would repeat each of the two along an axis of the other.
static bool would_broadcast(const Axes *one, const Axes *other) {
    bool one_grows = false;
    bool other_grows = false;
    for (size_t i = 1; i <= max_size(one->count, other->count); i++) {
        size_t a = i <= one->count ? one->lengths[one->count - i] : 1;
        size_t b = i <= other->count ? other->lengths[other->count - i] : 1;
        if (a != b && a != 1 && b != 1) {
            return false;
        }
        one_grows |= a < b;
        other_grows |= b < a;
    }
    return one_grows && other_grows;
}

static bool shapes_agree(const GivenArray *one, const GivenArray *other) {
    if (!one->shape_rule || !other->shape_rule || count_elements(one) == 0 ||
        count_elements(one) != count_elements(other)) {
        return true;
    }
    if (one->shape_rule == PAIRED_INPUT && other->shape_rule == PAIRED_INPUT &&
        would_broadcast(&one->shape, &other->shape)) {
        return false;
    }
    Axes a = leading_axes(one);
    Axes b = leading_axes(other);
    return a.count <= 1 || b.count <= 1 ||
           (a.count == b.count && !memcmp(a.lengths, b.lengths, a.count * sizeof *a.lengths));
}

bool arrays_check_shapes(const GivenArray *arrays, size_t count, Error *error) {
    for (const GivenArray *other = arrays; other < arrays + count; other++) {
        for (const GivenArray *one = arrays; one < other; one++) {
            if (shapes_agree(one, other)) {
                continue;
            }
            Text shapes = {0};
            axes_say(&one->shape, &shapes);
            text_put(&shapes, " and ");
            axes_say(&other->shape, &shapes);
            error_set(error, ERROR_USAGE,
                      "%s and %s have the shapes %s, and nothing is broadcast or transposed; give "
                      "them one shape, or .ravel() both to pair them in the order of memory",
                      one->name, other->name, text_string(&shapes));
            text_free(&shapes);
            return false;
        }
    }
    return true;
}
