#include "base/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

static bool starts_with(const char *bytes, size_t length, const char *mark) {
    return length >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

static const char *utf16_encoding(const char *bytes, size_t length) {
    if (starts_with(bytes, length, "\xFF\xFE")) {
        return "UTF-16LE";
    }
    return starts_with(bytes, length, "\xFE\xFF") ? "UTF-16BE" : NULL;
}

static bool convert(const char *encoding, const char *bytes, size_t length, Text *utf8,
                    Error *error) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        return FAIL(error, ERROR_USAGE, "this system cannot read %s; save it as UTF-8", encoding);
    }
    char *next = (char *)bytes;
    size_t left = length;
    bool valid = true;
    while (valid && left > 0) {
        char block[4096];
        char *end = block;
        size_t room = sizeof block;
        valid = iconv(converter, &next, &left, &end, &room) != (size_t)-1 || errno == E2BIG;
        text_append(utf8, block, sizeof block - room);
    }
    iconv_close(converter);
    return valid || FAIL(error, ERROR_USAGE, "byte %zu: the %s text is broken or cut short",
                         length - left, encoding);
}

bool decode_to_utf8(const char *bytes, size_t length, Text *utf8, Error *error) {
    static const char mark[] = "\xEF\xBB\xBF";
    const char *encoding = utf16_encoding(bytes, length);
    if (!encoding && memchr(bytes, 0, min_size(length, 2))) {
        return FAIL(error, ERROR_USAGE,
                    "the file is not text, or is UTF-16 with no byte order mark; save it as UTF-8");
    }
    if (!encoding) {
        text_append(utf8, bytes, length);
    } else if (!convert(encoding, bytes, length, utf8, error)) {
        return false;
    }
    if (utf8->failed) {
        return FAIL_NO_MEMORY(error);
    }
    size_t marks = 0; // A file that passed through two tools can have two.
    while (starts_with(utf8->data + marks, utf8->length - marks, mark)) {
        marks += strlen(mark);
    }
    utf8->length -= marks;
    memmove(utf8->data, utf8->data + marks, utf8->length + 1);
    return true;
}
