// Files, through the reader of .npy headers and the check of their types.
#include "cli/npy.h"
#include "compiler/array_rules.h"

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
               (header.bytes > 0 && header.bytes % header.item_size != 0)) {
        abort();
    } else {
        GivenArray array = {"x", 32, PAIRED_INPUT, header.item_size, header.shape};
        Literal dtype = {(const char *)data + header.dtype_start,
                         (const char *)data + header.dtype_end};
        if (!array_check_type(&array, dtype, "[('a', '<f4'), ('b', '<f4', (3,))]", &error) &&
            !error.text[0]) {
            abort();
        }
    }
    return 0;
}
