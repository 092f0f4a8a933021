// Reads NumPy's .npy files, of versions 1 to 3. It takes only one array, in row-major order.
// No error names the file.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "compiler/dtype.h"

#include <sys/stat.h>

typedef struct {
    size_t dtype_start; // The part of the file that dtype.h reads.
    size_t dtype_end;
    size_t item_size;
    Axes shape;
    size_t offset; // Where the items start in the file,
    size_t bytes;  // and how much they take.
} NpyHeader;

// `start` has the whole file, or more than its first 2 MiB.
bool npy_read_header(const char *start, size_t length, NpyHeader *header, Error *error);
// Reads the file into `contents`, which is to be freed whatever is returned.
bool npy_load(const char *path, NpyHeader *header, Text *contents, struct stat *identity,
              Error *error);
