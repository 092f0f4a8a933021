#include "cli/npy.h"

#include "base/files.h"
#include "compiler/dtype.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "\x93NUMPY"
#define MAX_HEADER MIB

// The header is a dictionary in Python's syntax.
typedef struct {
    Literal dtype;
    size_t item_size;
    bool has_objects;
    bool is_fortran;
    Axes shape;
} Dictionary;

static bool is_key(Literal key, const char *name) {
    return literal_take(&key, name) && key.at == key.end;
}

static bool take_dtype(Literal *text, Dictionary *found) {
    Arena memory = {0};
    found->dtype.at = text->at;
    const Dtype *type = dtype_take(text, &memory);
    found->dtype.end = text->at;
    bool ok = type != NULL;
    if (ok) {
        found->item_size = type->size;
        found->has_objects = type->has_objects;
    }
    arena_free(&memory);
    return ok;
}

static bool take_dictionary(Literal *text, Dictionary *found) {
    enum { TYPE = 1, ORDER = 2, SHAPE = 4 };
    int seen = 0;
    bool ok = literal_take(text, "{");
    while (ok && !literal_take(text, "}")) {
        Literal key;
        if (!literal_take_string(text, &key) || !literal_take(text, ":")) {
            return false;
        }
        if (is_key(key, "descr")) {
            seen |= TYPE;
            ok = take_dtype(text, found);
        } else if (is_key(key, "fortran_order")) {
            seen |= ORDER;
            found->is_fortran = literal_take(text, "True");
            ok = found->is_fortran || literal_take(text, "False");
        } else {
            seen |= SHAPE;
            ok = is_key(key, "shape") && literal_take_axes(text, &found->shape);
        }
        ok = ok && literal_take_comma_before(text, "}");
    }
    return ok && seen == (TYPE | ORDER | SHAPE) && literal_take(text, "") && text->at == text->end;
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

static bool find_dictionary(const char *start, size_t length, Literal *text, Error *error) {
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
    if (size > MAX_HEADER) {
        return FAIL(error, ERROR_USAGE, "its header is longer than the limit of 1 MiB");
    }
    if (length < offset + size) {
        return FAIL(error, ERROR_USAGE, "it is cut short within its header; copy or save it again");
    }
    *text = (Literal){start + offset, start + offset + size};
    return true;
}

bool npy_read_header(const char *start, size_t length, NpyHeader *header, Error *error) {
    Literal text;
    Dictionary found = {0};
    *header = (NpyHeader){0};
    if (!find_dictionary(start, length, &text, error)) {
        return false;
    }
    bool understood = take_dictionary(&text, &found);
    size_t bytes = found.item_size;
    size_t long_axes = 0;
    for (size_t i = 0; understood && i < found.shape.count; i++) {
        understood = multiply_size(&bytes, found.shape.lengths[i]);
        long_axes += found.shape.lengths[i] > 1;
    }
    if (!understood) {
        return FAIL(error, ERROR_USAGE,
                    "its header cannot be understood, from byte %zu; save it again with np.save",
                    (size_t)(text.at - start));
    }
    *header = (NpyHeader){(size_t)(found.dtype.at - start),
                          (size_t)(found.dtype.end - start),
                          found.item_size,
                          found.shape,
                          (size_t)(text.end - start),
                          bytes};
    const char *problem = NULL;
    if (found.has_objects) {
        problem = "it holds pickled Python objects; save numbers, as with a.astype(np.float32)";
    } else if (found.is_fortran && long_axes > 1) {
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
              read_up_to(file, 2 * MAX_HEADER, contents, error) &&
              npy_read_header(text_string(contents), contents->length, header, error) &&
              read_up_to(file, header->offset + header->bytes, contents, error) &&
              is_whole(header, contents->length, error);
    if (file >= 0) {
        close(file);
    }
    return ok;
}
