// Files, through the reader of .npy headers.
#include "cli/npy.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    NpyHeader header;
    Error error = {0};
    if (!npy_read_header((const char *)data, size, &header, &error)) {
        if (error.kind != ERROR_USAGE || !error.text[0]) {
            abort();
        }
    } else if (header.offset > size || header.offset + header.bytes < header.bytes ||
               (header.bytes > 0 && header.bytes % header.type.size != 0) ||
               !npy_type_name(header.type).text[0]) {
        abort();
    }
    return 0;
}
