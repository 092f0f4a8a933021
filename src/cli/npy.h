// Reads NumPy's .npy files, of versions 1 to 3. It takes only what a kernel can use as it lies: one
// array, little-endian and in row-major order. No error names the file.
#pragma once

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

#include <sys/stat.h>

enum { NPY_STRUCTURED = '{' };

typedef struct {
    char kind;   // NumPy's letter, such as 'f', or NPY_STRUCTURED.
    size_t size; // Of an item.
} NpyType;

typedef struct {
    NpyType type;
    size_t offset; // Where the items start in the file,
    size_t bytes;  // and how much they take.
} NpyHeader;

// `start` has the whole file, or more than its first 2 MiB.
bool npy_read_header(const char *start, size_t length, NpyHeader *header, Error *error);
// Reads the file into `contents`, which is to be freed whatever is returned.
bool npy_load(const char *path, NpyHeader *header, Text *contents, struct stat *identity,
              Error *error);
// As NumPy calls it, such as "float32".
Label npy_type_name(NpyType type);
