#include "compiler/fields.h"

#include "compiler/entry.h"
#include "compiler/ptx.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NAMES = 4096, MAX_MENTIONS = 65536, MAX_TABLE = 16384, MAX_NESTING = 24 };

// The compiler fills a table for each parameter, with numbers of seven bits a byte:
//   type:  NUMBER kind size | ARRAY length type | STRUCT size alignment is_open field... END
//   field: FIELD name 0 offset size alignment type | HIDDEN
// A struct is open if no field can be private while another is public.
typedef enum { TAG_END, TAG_NUMBER, TAG_ARRAY, TAG_STRUCT, TAG_FIELD, TAG_HIDDEN } Tag;

// The numbers are those of Tag.
// clang-format off
static const char describers[] =
    "template <unsigned $room> struct $table {\n"
    "  unsigned char $bytes[$room] = {}; unsigned $used = 0;\n"
    "  constexpr void $put(unsigned long long $n) {\n"
    "    do { if ($used < $room) { $bytes[$used] = ($n & 127) | ($n > 127 ? 128 : 0); }\n"
    "         $used++; } while ($n >>= 7); } };\n"
    "template <class $T> struct $axis { static constexpr unsigned long long $length = 0; };\n"
    "template <class $T, decltype(sizeof 0) $n> struct $axis<$T[$n]> {\n"
    "  using $type = $T; static constexpr unsigned long long $length = $n; };\n"
    "template <class $T> struct $lvalue {};\n"
    "template <class $T> struct $lvalue<$T &> { using $type = $are<5, 0, 0>; };\n"
    "template <class $T> struct $member : $are<0, 0, 0> {};\n"
    "template <class $M, class $T>\n"
    "struct $member<$M $T::*> : $are<4 * $plain<const $M>::$fixed, 0, 0> {};\n"
    "template <class $M, class $T> struct $member<$M ($T::*)[]> : $are<5, 0, 0> {};\n"
    "template <class $T, class = void> struct $pair : $are<0, 0, 0> {};\n"
    "template <class $T> struct $pair<$T, decltype(void((($T *)0)->imag()),\n"
    "  void(sizeof(typename $T::value_type)))> : $values<typename $T::value_type> {};\n"
    "template <class $T, class $S> constexpr void $fields($S &$s, int $depth);\n"
    "template <class $Q, class $S> constexpr void $describe($S &$s, int $depth) {\n"
    "  using $T = typename $plain<$Q>::$type;\n"
    "  if constexpr ($axis<$T>::$length > 0) {\n"
    "    $s.$put(2); $s.$put($axis<$T>::$length);\n"
    "    $describe<typename $axis<$T>::$type>($s, $depth + 1);\n"
    "  } else if constexpr ($values<$T>::$kind != 0 && !$values<$T>::$vector) {\n"
    "    $s.$put(1); $s.$put($values<$T>::$kind); $s.$put(sizeof($T));\n"
    "  } else {\n"
    "    $s.$put(3); $s.$put(sizeof($T)); $s.$put(alignof($T));\n"
    "    $s.$put($has_all_names && __is_standard_layout($T));\n"
    "    if constexpr (__is_class($T) && (__is_standard_layout($T) || __is_trivially_copyable($T))) {\n"
    "      if ($depth < $max_nesting && $s.$used < $max_table) { $fields<$T>($s, $depth + 1); } }\n"
    "    $s.$put(0); } }\n"
    "template <class $M, class $S> constexpr void\n"
    "$field($S &$s, int $depth, const char *$name, unsigned long long $offset) {\n"
    "  $s.$put(4);\n"
    "  do { $s.$put((unsigned char)*$name); } while (*$name++);\n"
    "  $s.$put($offset); $s.$put(sizeof($M)); $s.$put(alignof($M)); $describe<$M>($s, $depth); }\n"
    "template <class $T, unsigned $room> constexpr $table<$room> $fill() {\n"
    "  $table<$room> $s; $describe<$T>($s, 0); return $s; }\n"
    "template <class $T> constexpr unsigned $room_for = $fill<$T, 1>().$used;\n";

// The complex numbers of libcu++ and Thrust keep their two parts private.
static const char complex_parts[] =
    "  if constexpr ($pair<$T>::$kind == 1 && 2 * $pair<$T>::$size == sizeof($T)) {\n"
    "    $field<typename $T::value_type>($s, $depth, \"real\", 0);\n"
    "    $field<typename $T::value_type>($s, $depth, \"imag\", sizeof($T) / 2);\n"
    "    return; }\n";

// Those that can come just before a sign that follows a field's name.
static const char keywords[] =
    " _Bool _Complex _Float16 alignas auto bool char char16_t char32_t class const constexpr default"
    " defined delete double enum explicit extern false float friend inline int long mutable new"
    " noexcept nullptr operator private protected public short signed static struct this true try"
    " typedef typename union unsigned virtual void volatile wchar_t ";
// clang-format on

static bool may_be_a_field(Token token) {
    if (token.kind != TOKEN_NAME || token.length > MAX_NAME_LENGTH ||
        strncmp(token.text, "__", 2) == 0 || memchr(token.text, '$', token.length)) {
        return false;
    }
    Token next = token_after(token);
    return ((next.kind == TOKEN_SIGN && next.length == 1 && strchr(";,[=:{", *next.text)) ||
            token_is(next, "__attribute__") || token_is(next, "alignas")) &&
           !has_word(keywords, token.text, token.length);
}

// Adds each name once, with a blank after it. One that is no field does no harm. False if there are
// too many.
static bool find_names(const char *source, Text *names) {
    uint64_t in_struct = 0; // A bit for each open brace.
    bool opens_struct = false;
    size_t count = 0;
    size_t mentions = 0;
    for (Token token = token_first(source); token.kind != TOKEN_END; token = token_after(token)) {
        if ((in_struct & 1) && may_be_a_field(token)) {
            Label word = label_of(" %.*s ", (int)token.length, token.text);
            bool is_new = !strstr(text_string(names), word.text);
            count += is_new;
            if (count > MAX_NAMES || ++mentions > MAX_MENTIONS) {
                return false;
            }
            text_put(names, is_new ? word.text + 1 : "");
        }
        if (token_is(token, "template") && token_is(token_after(token), "<")) {
            token = token_closing(token_after(token));
        } else if (token_is(token, "(")) {
            token = token_closing(token);
        } else if (token_is(token, "{") || token_is(token, "}") || token_is(token, ";")) {
            in_struct = *token.text == '{' ? in_struct << 1 | opens_struct
                                           : in_struct >> (*token.text == '}');
            opens_struct = false;
        }
        opens_struct |=
            token_is(token, "struct") || token_is(token, "class") || token_is(token, "union");
    }
    return true;
}

// A bit-field or a reference can be named, but has no pointer to it.
static void write_probe(const char *name, Text *probes, Text *uses) {
    entry_add_code(probes,
                   "#undef %s\n"
                   "template <class $T> $member<decltype(&$T::%s)> $has_%s_($T *, int);\n"
                   "template <class $T> auto $has_%s_($T *$t, long) -> typename "
                   "$lvalue<decltype(($t->%s))>::$type;\n"
                   "$are<0, 0, 0> $has_%s_(const void *, ...);\n",
                   name, name, name, name, name, name);
    entry_add_code(
        uses,
        "  if constexpr (constexpr int $k = decltype($has_%s_(($T *)0, 0))::$kind; $k == "
        "4) { $field<decltype($T::%s)>($s, $depth, \"%s\", $offset_of($T, %s)); } else "
        "if constexpr ($k == 5) { $s.$put(5); }\n",
        name, name, name, name);
}

void fields_write(const char *source, size_t count, Text *out) {
    Text names = {0};
    Text uses = {0};
    text_put(&names, " x y z w __elems_ "); // Of CUDA's vectors, and of libcu++'s array.
    bool has_all_names = find_names(source, &names);
    entry_add_code(out,
                   "#ifdef __CUDA_ARCH__\n#undef imag\n#undef value_type\n"
                   "#define $offset_of($T, $name) __INTADDR__(&(($T *)0)->$name)\n"
                   "constexpr bool $has_all_names = %d;\n"
                   "constexpr int $max_nesting = %d, $max_table = %d;\n%s",
                   has_all_names, MAX_NESTING, MAX_TABLE, describers);
    char *rest = NULL;
    for (char *name = names.data ? strtok_r(names.data, " ", &rest) : NULL; name;
         name = strtok_r(NULL, " ", &rest)) {
        write_probe(name, out, &uses);
    }
    entry_add_code(out,
                   "template <class $T, class $S> constexpr void $fields($S &$s, int $depth) {\n"
                   "%s%s}\n",
                   complex_parts, text_string(&uses));
    for (size_t i = 0; i < count; i++) {
        entry_add_code(out,
                       "extern \"C\" { __device__ $table<$room_for<$d%zu::$bare>> $layout%zu = "
                       "$fill<$d%zu::$bare, $room_for<$d%zu::$bare>>(); }\n",
                       i, i, i, i);
    }
    text_put(out, "#endif\n");
    out->failed |= names.failed || uses.failed;
    text_free(&names);
    text_free(&uses);
}

typedef struct {
    unsigned char bytes[MAX_TABLE];
    size_t at; // Past the end if the table was longer.
} LayoutTable;

typedef struct {
    size_t offset;
    size_t size;
    size_t alignment;
    Text text;
} StructField;

static void say_type(LayoutTable *table, Text *out);

static size_t next_number(LayoutTable *table) {
    size_t number = 0;
    for (unsigned shift = 0, byte = 128; byte > 127 && shift < 64; shift += 7, table->at++) {
        byte = table->at < MAX_TABLE ? table->bytes[table->at] : 0;
        number |= (size_t)(byte & 127) << shift;
    }
    return number;
}

static StructField read_field(LayoutTable *table) {
    StructField field = {0};
    text_put(&field.text, "('");
    for (size_t letter = next_number(table); letter; letter = next_number(table)) {
        text_add(&field.text, "%c", (int)letter);
    }
    text_put(&field.text, "', ");
    field.offset = next_number(table);
    field.size = next_number(table);
    field.alignment = next_number(table);
    say_type(table, &field.text);
    text_put(&field.text, "), ");
    return field;
}

static int by_offset(const void *one, const void *other) {
    return compare_sizes(((const StructField *)one)->offset, ((const StructField *)other)->offset);
}

// A gap is padding only if alignment accounts for it, and no field can be hiding there.
static bool say_gap(size_t from, size_t to, size_t alignment, bool is_open, Text *out) {
    if (to > from) {
        text_add(out, "('', '|V%zu'), ", to - from);
    }
    return to == from || (to > from && is_open && to - from < alignment);
}

static void say_struct(LayoutTable *table, Text *out) {
    size_t size = next_number(table);
    size_t alignment = next_number(table);
    bool is_open = next_number(table);
    bool is_known = true;
    Text list = {0}; // Of StructField.
    for (size_t tag = next_number(table); tag != TAG_END; tag = next_number(table)) {
        is_known &= tag == TAG_FIELD;
        if (tag == TAG_FIELD) {
            StructField field = read_field(table);
            text_append(&list, (const char *)&field, sizeof field);
        }
    }
    StructField *fields = (void *)list.data;
    size_t count = list.length / sizeof *fields;
    if (count > 0) {
        qsort(fields, count, sizeof *fields, by_offset);
    }
    Text record = {0};
    size_t end = 0;
    for (StructField *field = fields; count > 0 && field < fields + count; field++) {
        // alignas on a field shows only in the struct's alignment.
        size_t room = field->offset % alignment == 0 ? alignment : field->alignment;
        is_known &= say_gap(end, field->offset, room, is_open, &record);
        text_put(&record, text_string(&field->text));
        end = field->offset + field->size;
        out->failed |= field->text.failed;
        text_free(&field->text);
    }
    if (is_known && count > 0 && say_gap(end, size, alignment, is_open, &record)) {
        text_add(out, "[%s]", text_string(&record));
    } else {
        text_add(out, "'|V%zu'", size);
    }
    out->failed |= list.failed || record.failed;
    text_free(&list);
    text_free(&record);
}

static void say_type(LayoutTable *table, Text *out) {
    static const char letters[] = {
        [OPAQUE_VALUES] = 'V',   [FLOAT_VALUES] = 'f', [SIGNED_VALUES] = 'i',
        [UNSIGNED_VALUES] = 'u', [BOOL_VALUES] = 'b',  [BFLOAT_VALUES] = 'V',
        [POINTER_VALUES] = 'u'};
    size_t tag = next_number(table);
    if (tag == TAG_NUMBER) {
        char letter = letters[next_number(table) % COUNT_OF(letters)];
        text_add(out, "'<%c%zu'", letter, next_number(table));
    } else if (tag == TAG_ARRAY) {
        size_t length = next_number(table);
        text_put(out, "(");
        say_type(table, out);
        text_add(out, ", (%zu,))", length);
    } else if (tag == TAG_STRUCT) {
        say_struct(table, out);
    }
}

void fields_say_dtype(const Kernel *kernel, const Parameter *parameter, Text *out) {
    LayoutTable table = {0};
    Text dtype = {0};
    Label variable = label_of("memstrat_layout%td", parameter - kernel->parameters);
    if (ptx_read_bytes(text_string(&kernel->compiled.ptx), variable.text, table.bytes, MAX_TABLE)) {
        say_type(&table, &dtype);
    }
    if (dtype.length > 0 && table.at <= MAX_TABLE) {
        text_put(out, dtype.data);
    } else {
        text_add(out, "'|V%zu'", parameter->type.item_size);
    }
    out->failed |= dtype.failed;
    text_free(&dtype);
}
