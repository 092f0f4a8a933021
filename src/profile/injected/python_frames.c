// A thread's own frames stand still while it is in a call, and keep their code alive. Nothing here
// changes a reference count or allocates in Python.
#include "profile/injected/python_frames.h"

#include "base/events.h"
#include "base/loader.h"
#include "profile/injected/stack_text.h"

#include <dlfcn.h>
#include <string.h>

// Offsets that these versions share: in any object, a type, bytes, a string, code and a frame.
enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16, TYPE_SIZE = 32, BYTES_DATA = 32 };
enum { STRING_HASH = 24, STRING_STATE = 32, STATE_COMPACT = 0x20, STATE_ASCII = 0x40 };
enum { CODE_FILE = 112, CODE_NAME = 120, CODE_LINES = 136, FRAME_INSTRUCTION = 56 };
// Owners from here on mark an entry from C, and have no code of the program's.
enum { FIRST_HIDDEN_OWNER = 3 };
enum { OLDEST_VERSION = 0x030B, MAX_HASHED_BYTES = 256 };

typedef struct {
    size_t thread_frame;
    int c_frame_frame; // Before 3.13 the thread points to a C frame, which points to Python's.
    size_t frame_code, frame_previous, frame_owner;
    size_t code_first_line;
    size_t ascii_data, wide_data;
} Layout;

static const Layout layouts[] = {
    {56, 8, 32, 48, 69, 72, 48, 72}, // 3.11
    {56, 0, 0, 8, 70, 68, 40, 56},   // 3.12
    {72, -1, 0, 8, 70, 68, 40, 56},  // 3.13
    {72, -1, 0, 8, 74, 68, 40, 56},  // 3.14
};

static struct {
    const Layout *layout; // NULL without a Python that we know.
    const char *code_type;
    const char *(*this_thread)(void);
    int (*is_finalizing)(void);
    int (*line_at)(const char *code, int offset);
} python;

typedef struct {
    const char *code;
    int offset;
} PythonFrame;

typedef struct {
    const char *data;
    size_t length;
    size_t width;
} String;

static const char *pointer_at(const char *object, size_t offset) {
    const char *value = NULL;
    memcpy((void *)&value, object + offset, sizeof value);
    return value;
}

static uint64_t word_at(const char *object, size_t offset, size_t size) {
    uint64_t value = 0;
    memcpy(&value, object + offset, size);
    return value;
}

// dlsym takes the loader's lock, which is not safe to wait for inside a call of CUDA.
__attribute__((constructor)) static void find_python(void) {
    const unsigned long *version = dlsym(RTLD_DEFAULT, "Py_Version");
    size_t index = version ? (*version >> 16) - OLDEST_VERSION : SIZE_MAX;
    python.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    const Import imports[] = {
        {"PyGILState_GetThisThreadState", (void *)&python.this_thread},
        {"PyCode_Addr2Line", (void *)&python.line_at},
        {"Py_IsFinalizing", (void *)&python.is_finalizing, .older_name = "_Py_IsFinalizing"},
    };
    // A free-threaded build has another header in its objects, with the type elsewhere.
    if (index < COUNT_OF(layouts) && python.code_type &&
        pointer_at(python.code_type, OBJECT_TYPE) == dlsym(RTLD_DEFAULT, "PyType_Type") &&
        library_import(RTLD_DEFAULT, imports, COUNT_OF(imports))) {
        python.layout = &layouts[index];
    }
    (void)dlerror();
}

// Innermost first. A Python that is ending frees the frames of its other threads.
static size_t find_frames(PythonFrame frames[MAX_FRAMES]) {
    const Layout *layout = python.layout;
    const char *thread = layout && !python.is_finalizing() ? python.this_thread() : NULL;
    const char *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;
    if (frame && layout->c_frame_frame >= 0) {
        frame = pointer_at(frame, (size_t)layout->c_frame_frame);
    }
    size_t count = 0;
    for (; frame && count < MAX_FRAMES; frame = pointer_at(frame, layout->frame_previous)) {
        if (frame[layout->frame_owner] >= FIRST_HIDDEN_OWNER) {
            continue;
        }
        const char *code = pointer_at(frame, layout->frame_code);
        code = code ? code - ((uintptr_t)code & 3) : NULL; // 3.14 tags its references.
        if (code && pointer_at(code, OBJECT_TYPE) == python.code_type) {
            const char *start = code + word_at(python.code_type, TYPE_SIZE, sizeof(size_t));
            frames[count++] =
                (PythonFrame){code, (int)(pointer_at(frame, FRAME_INSTRUCTION) - start)};
        }
    }
    return count;
}

// Empty for a subclass of str, which keeps its letters elsewhere.
static String string_of(const char *object) {
    unsigned state = (unsigned char)object[STRING_STATE];
    return (String){
        object + (state & STATE_ASCII ? python.layout->ascii_data : python.layout->wide_data),
        state & STATE_COMPACT ? word_at(object, OBJECT_LENGTH, sizeof(size_t)) : 0, state >> 2 & 7};
}

static uint64_t hash_words(const char *bytes, size_t length) {
    uint64_t key = length;
    size_t at = 0;
    for (; at + sizeof key <= length; at += sizeof key) {
        key = stack_key_add(key, word_at(bytes, at, sizeof key));
    }
    for (; at < length; at++) {
        key = stack_key_add(key, (unsigned char)bytes[at]);
    }
    return key;
}

static uint64_t hash_string(const char *object) {
    uint64_t known = word_at(object, STRING_HASH, sizeof known);
    String string = string_of(object);
    return known != UINT64_MAX ? known : hash_words(string.data, string.length * string.width);
}

// Freed code leaves its address to other code, so the key is made of what the code holds.
uint64_t python_frames_key(void) {
    PythonFrame frames[MAX_FRAMES];
    size_t count = find_frames(frames);
    uint64_t key = count;
    for (size_t i = 0; i < count; i++) {
        const char *code = frames[i].code;
        const char *lines = pointer_at(code, CODE_LINES);
        size_t length = word_at(lines, OBJECT_LENGTH, sizeof length);
        uint64_t first_line = word_at(code, python.layout->code_first_line, sizeof(int));
        key = stack_key_add(key, first_line << 32 | (uint32_t)frames[i].offset);
        key = stack_key_add(key, hash_string(pointer_at(code, CODE_FILE)));
        key = stack_key_add(key, hash_string(pointer_at(code, CODE_NAME)));
        key = stack_key_add(
            key, length + hash_words(lines + BYTES_DATA, min_size(length, MAX_HASHED_BYTES)));
    }
    return count ? key | 1 : 0;
}

// Python's own encoder would allocate.
static void say_string(const char *object, Text *text) {
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    String string = string_of(object);
    for (size_t i = 0; i < string.length; i++) {
        uint64_t letter = word_at(string.data, i * string.width, string.width);
        int more = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
        stack_text_add(text, (char)(leads[more] | letter >> (6 * more)));
        while (more-- > 0) {
            stack_text_add(text, (char)(0x80 | (letter >> (6 * more) & 0x3F)));
        }
    }
}

void python_frames_say(Text *text) {
    PythonFrame frames[MAX_FRAMES];
    size_t count = find_frames(frames);
    for (size_t i = 0; i < count; i++) {
        int line = python.line_at(frames[i].code, frames[i].offset);
        text_add(text, "P\t%d\t", line > 0 ? line : 0);
        say_string(pointer_at(frames[i].code, CODE_NAME), text);
        text_put(text, "\t");
        say_string(pointer_at(frames[i].code, CODE_FILE), text);
        text_put(text, "\n");
    }
}
