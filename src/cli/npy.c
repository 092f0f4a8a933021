#include "cli/npy.h"

#include "base/files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "\x93NUMPY"
#define LONGEST_HEADER MIB
#define MOST_BYTES (SIZE_MAX / 4)
enum { DEEPEST_FIELD = 32 };

// The header is a dictionary in Python's syntax.
typedef struct {
    const char *at;
    const char *end;
    bool has_objects;
    bool is_big_endian;
} Reader;

typedef struct {
    size_t items;
    size_t long_axes; // Those of more than one item.
} Extent;

static bool comes_next(Reader *reader, const char *word) {
    while (reader->at < reader->end && isspace((unsigned char)*reader->at)) {
        reader->at++;
    }
    return (size_t)(reader->end - reader->at) >= strlen(word) &&
           memcmp(reader->at, word, strlen(word)) == 0;
}

static bool take(Reader *reader, const char *word) {
    bool found = comes_next(reader, word);
    reader->at += found ? strlen(word) : 0;
    return found;
}

static bool take_comma_before(Reader *reader, const char *closing) {
    return take(reader, ",") || comes_next(reader, closing);
}

static bool multiply(size_t *product, size_t factor) {
    return !__builtin_mul_overflow(*product, factor, product) && *product <= MOST_BYTES;
}

static bool take_number(Reader *reader, size_t *number) {
    comes_next(reader, "");
    const char *start = reader->at;
    for (*number = 0; reader->at < reader->end && isdigit((unsigned char)*reader->at);) {
        if (!multiply(number, 10)) {
            return false;
        }
        *number += (size_t)(*reader->at++ - '0');
    }
    return reader->at > start;
}

// Python 2 wrote a u before some strings. Escapes are skipped, and not decoded.
static bool take_string(Reader *reader, Reader *inside) {
    take(reader, "u");
    if (!take(reader, "'") && !take(reader, "\"")) {
        return false;
    }
    char quote = reader->at[-1];
    *inside = (Reader){.at = reader->at};
    while (reader->at < reader->end && *reader->at != quote) {
        reader->at += *reader->at == '\\' && reader->at + 1 < reader->end ? 2 : 1;
    }
    inside->end = reader->at;
    return take(reader, (char[]){quote, '\0'});
}

static bool take_shape(Reader *reader, Extent *extent) {
    *extent = (Extent){.items = 1};
    bool ok = take(reader, "(");
    while (ok && !take(reader, ")")) {
        size_t length = 0;
        ok = take_number(reader, &length) && multiply(&extent->items, length);
        take(reader, "L"); // Python 2's long integer.
        extent->long_axes += length > 1;
        ok = ok && take_comma_before(reader, ")");
    }
    return ok;
}

// Such as '<f4', '|O' or '<M8[ns]'.
static bool take_plain_type(Reader *reader, NpyType *type) {
    Reader code;
    if (!take_string(reader, &code)) {
        return false;
    }
    bool big = take(&code, ">");
    (void)(big || take(&code, "<") || take(&code, "|") || take(&code, "="));
    if (code.at == code.end || !*code.at || !strchr("biufcmMOSUV", *code.at)) {
        return false;
    }
    *type = (NpyType){*code.at++};
    reader->has_objects |= type->kind == 'O';
    bool ok =
        type->kind == 'O' ||
        (take_number(&code, &type->size) && multiply(&type->size, type->kind == 'U' ? 4 : 1) &&
         (code.at == code.end || (strchr("mM", type->kind) && take(&code, "["))));
    reader->is_big_endian |= big && type->size > 1;
    return ok;
}

// A name, or a title and a name.
static bool take_field_name(Reader *reader) {
    Reader name;
    return take(reader, "(") ? take_string(reader, &name) && take(reader, ",") &&
                                   take_string(reader, &name) && take(reader, ")")
                             : take_string(reader, &name);
}

// A structure is a list of (name, type) or (name, type, shape), in which padding is a field too.
// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FIELD bounds it.
static bool take_type(Reader *reader, size_t depth, NpyType *type) {
    if (!take(reader, "[")) {
        return take_plain_type(reader, type);
    }
    *type = (NpyType){NPY_STRUCTURED};
    bool ok = depth < DEEPEST_FIELD;
    while (ok && !take(reader, "]")) {
        NpyType field = {0};
        Extent extent = {.items = 1};
        ok = take(reader, "(") && take_field_name(reader) && take(reader, ",") &&
             take_type(reader, depth + 1, &field) && take_comma_before(reader, ")") &&
             (!comes_next(reader, "(") || take_shape(reader, &extent)) && take(reader, ")") &&
             multiply(&field.size, extent.items) && take_comma_before(reader, "]");
        type->size += field.size;
        ok = ok && type->size <= MOST_BYTES;
    }
    return ok;
}

static bool is_key(Reader key, const char *name) {
    return take(&key, name) && key.at == key.end;
}

static bool take_dictionary(Reader *reader, NpyType *type, Extent *extent, bool *is_fortran) {
    enum { TYPE = 1, ORDER = 2, SHAPE = 4 };
    int seen = 0;
    bool ok = take(reader, "{");
    while (ok && !take(reader, "}")) {
        Reader key;
        if (!take_string(reader, &key) || !take(reader, ":")) {
            return false;
        }
        if (is_key(key, "descr")) {
            seen |= TYPE;
            ok = take_type(reader, 0, type);
        } else if (is_key(key, "fortran_order")) {
            seen |= ORDER;
            *is_fortran = take(reader, "True");
            ok = *is_fortran || take(reader, "False");
        } else {
            seen |= SHAPE;
            ok = is_key(key, "shape") && take_shape(reader, extent);
        }
        ok = ok && take_comma_before(reader, "}");
    }
    return ok && seen == (TYPE | ORDER | SHAPE) && take(reader, "") && reader->at == reader->end;
}

static const char *what_else(const char *start, size_t length) {
    if (length == 0) {
        return "the file is empty";
    }
    if (length >= 2 && memcmp(start, "PK", 2) == 0) {
        return "it is a zip archive, such as an .npz, and not a .npy file; write each array to a "
               "file of its own with np.save";
    }
    if (*start == '\x80') {
        return "it looks like a pickle, and is not a .npy file; write the array with np.save";
    }
    return "it is not a .npy file; read text with np.loadtxt, or raw bytes with np.fromfile, and "
           "write the array with np.save";
}

static bool find_dictionary(const char *start, size_t length, Reader *reader, Error *error) {
    enum { VERSION_AT = sizeof MAGIC - 1, LENGTH_AT = VERSION_AT + 2 };
    if (length == 0 || memcmp(start, MAGIC, min_size(length, VERSION_AT)) != 0) {
        return FAIL(error, ERROR_USAGE, "%s", what_else(start, length));
    }
    const unsigned char *bytes = (const unsigned char *)start;
    size_t offset = length > VERSION_AT && bytes[VERSION_AT] == 1 ? LENGTH_AT + 2 : LENGTH_AT + 4;
    size_t size = 0;
    if (length >= offset) {
        unsigned major = bytes[VERSION_AT];
        unsigned minor = bytes[VERSION_AT + 1];
        if (major < 1 || major > 3 || minor != 0) {
            return FAIL(error, ERROR_USAGE,
                        "it has version %u.%u of the .npy format; versions 1.0 to 3.0 can be read",
                        major, minor);
        }
        for (size_t i = offset; i > LENGTH_AT; i--) {
            size = size << CHAR_BIT | bytes[i - 1];
        }
    }
    if (size > LONGEST_HEADER) {
        return FAIL(error, ERROR_USAGE, "its header is longer than the limit of 1 MiB");
    }
    if (length < offset + size) {
        return FAIL(error, ERROR_USAGE, "it is cut short within its header; copy or save it again");
    }
    *reader = (Reader){start + offset, start + offset + size};
    return true;
}

bool npy_read_header(const char *start, size_t length, NpyHeader *header, Error *error) {
    Reader reader;
    Extent extent = {0};
    bool is_fortran = false;
    *header = (NpyHeader){0};
    if (!find_dictionary(start, length, &reader, error)) {
        return false;
    }
    bool understood = take_dictionary(&reader, &header->type, &extent, &is_fortran);
    header->offset = (size_t)(reader.end - start);
    header->bytes = extent.items;
    if (!understood || !multiply(&header->bytes, header->type.size)) {
        return FAIL(error, ERROR_USAGE,
                    "its header cannot be understood, from byte %zu; save it again with np.save",
                    (size_t)(reader.at - start));
    }
    const char *problem = NULL;
    if (reader.has_objects) {
        problem = "it holds pickled Python objects; save numbers, as with a.astype(np.float32)";
    } else if (reader.is_big_endian) {
        problem = "it is big-endian; save a.astype(a.dtype.newbyteorder('<'))";
    } else if (is_fortran && extent.long_axes > 1) {
        problem = "it is in Fortran order; save np.ascontiguousarray(a), or a.T if the kernel "
                  "takes one column after another";
    }
    return !problem || FAIL(error, ERROR_USAGE, "%s", problem);
}

static bool read_up_to(int file, size_t limit, Text *contents, Error *error) {
    return (read_all(file, limit, contents) || FAIL(error, ERROR_USAGE, "%s", strerror(errno))) &&
           (!contents->failed || FAIL_NO_MEMORY(error));
}

static bool is_whole(const NpyHeader *header, size_t length, Error *error) {
    if (length - header->offset < header->bytes) {
        return FAIL(error, ERROR_USAGE,
                    "it is cut short, with %zu of its array's %zu bytes; copy or save it again",
                    length - header->offset, header->bytes);
    }
    return length - header->offset == header->bytes ||
           FAIL(error, ERROR_USAGE, "more follows its array; save one array in each file");
}

// It is read and not mapped, so that nothing changes if the file does during a measurement.
bool npy_load(const char *path, NpyHeader *header, Text *contents, struct stat *identity,
              Error *error) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = ((file >= 0 && fstat(file, identity) == 0) ||
               FAIL(error, ERROR_USAGE, "%s", strerror(errno))) &&
              read_up_to(file, 2 * LONGEST_HEADER, contents, error) &&
              npy_read_header(text_string(contents), contents->length, header, error) &&
              read_up_to(file, header->offset + header->bytes, contents, error) &&
              is_whole(header, contents->length, error);
    if (file >= 0) {
        close(file);
    }
    return ok;
}

Label npy_type_name(NpyType type) {
    static const char *const numbers[UCHAR_MAX + 1] = {
        ['i'] = "int", ['u'] = "uint", ['f'] = "float", ['c'] = "complex"};
    static const char *const others[UCHAR_MAX + 1] = {['b'] = "bool",
                                                      ['m'] = "timedelta64",
                                                      ['M'] = "datetime64",
                                                      ['S'] = "text",
                                                      ['U'] = "text"};
    unsigned char kind = (unsigned char)type.kind;
    if (numbers[kind]) {
        return label_of("%s%zu", numbers[kind], CHAR_BIT * type.size);
    }
    return others[kind]
               ? label_of("%s", others[kind])
               : label_of("%s of %zu bytes", kind == 'V' ? "plain items" : "structures", type.size);
}
