// A thread's own frames stand still while it is in a call, and keep their code alive. Another
// thread's may be freed at any moment, so the kernel copies them, and a race ends in a miss.
// Nothing here changes a reference count or allocates in Python.
#include "profile/injected/python_frames.h"

#include "base/loader.h"
#include "profile/injected/stack_text.h"
#include "profile/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

// Offsets that these versions share. Those in objects leave out a free-threaded build's `header`.
enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16, TYPE_SIZE = 32, BYTES_DATA = 32 };
enum { STRING_HASH = 24, STRING_STATE = 32, STATE_COMPACT = 8, STATE_ASCII = 16 };
enum { CODE_FILE = 112, CODE_NAME = 128, CODE_LINES = 136, CODE_BYTES = 144 };
enum { THREAD_NEXT = 8, FRAME_INSTRUCTION = 56, FRAME_COPY = 72, FRAME_BYTES = 80 };
enum { FREE_THREADED_HEADER = 16, MAX_READINGS = 3 };
// Owners from here on mark an entry from C, and have no code of the program's.
enum { FIRST_HIDDEN_OWNER = 3 };

enum { MAX_OWN_FRAMES = 5, MAX_LIBRARY_FRAMES = 16, MAX_DEPTH = 1 << 14, MAX_HASHED_BYTES = 256 };
enum { MAX_FILES = 1 << 13, MAX_PROBES = 16, RECENT_FILES = 8, CHUNK_BYTES = 512 };
enum { PASSED_FRAMES = 8 }; // A power of two above MAX_CALLEE_FRAMES.
// What is known of a file: bits of its path's hash, and below them these.
enum { FILE_PACKAGE = 0x3F, FILE_IS_OWN = 0x40, FILE_IS_POOL = 0x80, FILE_FACTS = 0xFF };

typedef struct {
    unsigned long version;
    size_t header;
    size_t thread_frame;
    int c_frame_frame; // Before 3.13 the thread points to a C frame, which points to Python's.
    size_t frame_code, frame_previous, frame_owner;
    size_t code_first_line;
    size_t ascii_data, wide_data;
    unsigned state_shift;
    bool has_copies; // Each thread runs its own copy of the bytecode.
} Layout;

static const Layout layouts[] = {
    {0x030B, 0, 56, 8, 32, 48, 69, 72, 48, 72, 2},
    {0x030C, 0, 56, 0, 0, 8, 70, 68, 40, 56, 2},
    {0x030D, 0, 72, -1, 0, 8, 70, 68, 40, 56, 2},
    {0x030E, 0, 72, -1, 0, 8, 74, 68, 40, 56, 2},
    {0x030F, 0, 72, -1, 0, 8, 74, 68, 40, 56, 2},
    {0x030D, FREE_THREADED_HEADER, 72, -1, 0, 8, 70, 68, 40, 56, 2},
    {0x030E, FREE_THREADED_HEADER, 72, -1, 0, 8, 78, 68, 40, 56, 8, true},
};

static struct {
    const Layout *layout; // NULL without a Python that we know.
    const char *code_type;
    size_t bytecode; // Its offset in a code object.
    const char *(*this_thread)(void);
    const char *(*version)(void);
    int (*is_finalizing)(void);
    const char *(*main_interpreter)(void);
    const char *(*newest_thread)(const char *interpreter);
} python;

static _Atomic uint64_t files[MAX_FILES];

typedef struct {
    pid_t process; // 0 for this thread's frames, which are read in place.
    bool missed;
} Reader;

typedef struct {
    const char *data;
    size_t length;
    size_t width;
    uint64_t hash; // UINT64_MAX if Python has made none.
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

// The bytes at an address, or zeros after a miss.
static const char *view(Reader *reader, const char *address, size_t size, char *copy) {
    if (!reader->process) {
        return address;
    }
    if (reader->missed ||
        process_vm_readv(reader->process, &(struct iovec){copy, size}, 1,
                         &(struct iovec){(void *)address, size}, 1, 0) != (ssize_t)size) {
        reader->missed = true;
        memset(copy, 0, size);
    }
    return copy;
}

static const char *follow(Reader *reader, const char *object, size_t offset) {
    char copy[sizeof(char *)];
    return object ? pointer_at(view(reader, object + offset, sizeof copy, copy), 0) : NULL;
}

void python_frames_start(void) {
    const unsigned long *version = dlsym(RTLD_DEFAULT, "Py_Version");
    python.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    const Import imports[] = {
        {"PyGILState_GetThisThreadState", (void *)&python.this_thread},
        {"Py_GetVersion", (void *)&python.version},
        {"Py_IsFinalizing", (void *)&python.is_finalizing, .older_name = "_Py_IsFinalizing"},
        {"PyInterpreterState_Main", (void *)&python.main_interpreter},
        {"PyInterpreterState_ThreadHead", (void *)&python.newest_thread},
    };
    if (python.code_type && library_import(RTLD_DEFAULT, imports, COUNT_OF(imports)) && version) {
        const void *type = dlsym(RTLD_DEFAULT, "PyType_Type");
        for (const Layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
            if (layout->version == *version >> 16 &&
                pointer_at(python.code_type, layout->header + OBJECT_TYPE) == type) {
                python.layout = layout;
                python.bytecode =
                    word_at(python.code_type, layout->header + TYPE_SIZE, sizeof(size_t));
            }
        }
    }
    (void)dlerror();
}

// Empty for a subclass of str, which keeps its letters elsewhere.
static String string_of(Reader *reader, const char *object) {
    const Layout *layout = python.layout;
    char copy[STRING_STATE + sizeof(uint32_t)];
    const char *head = view(reader, object + layout->header, sizeof copy, copy);
    uint64_t state = word_at(head, STRING_STATE, sizeof(uint32_t)) >> layout->state_shift;
    size_t length = state & STATE_COMPACT ? word_at(head, OBJECT_LENGTH, sizeof length) : 0;
    return (String){object + layout->header +
                        (state & STATE_ASCII ? layout->ascii_data : layout->wide_data),
                    min_size(length, PATH_MAX), state & 4 ? 4 : 1 + (state >> 1 & 1),
                    word_at(head, STRING_HASH, sizeof(uint64_t))};
}

static uint64_t hash_string(Reader *reader, const char *object) {
    String string = string_of(reader, object);
    if (string.hash != UINT64_MAX) {
        return string.hash;
    }
    char copy[CHUNK_BYTES];
    size_t all = string.length * string.width;
    size_t size = min_size(all, sizeof copy);
    return stack_key_of(view(reader, string.data + all - size, size, copy), size);
}

// Python's own encoder would allocate.
static void say_string(Reader *reader, const char *object, Text *text) {
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    String string = string_of(reader, object);
    char copy[CHUNK_BYTES];
    const char *chunk = NULL;
    for (size_t at = 0, size = string.length * string.width; at < size; at += string.width) {
        if (at % sizeof copy == 0) {
            chunk = view(reader, string.data + at, min_size(size - at, sizeof copy), copy);
        }
        uint64_t letter = word_at(chunk, at % sizeof copy, string.width);
        int more = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
        stack_text_add(text, (char)(leads[more] | letter >> (6 * more)));
        while (more-- > 0) {
            stack_text_add(text, (char)(0x80 | (letter >> (6 * more) & 0x3F)));
        }
    }
}

static __attribute__((noinline)) unsigned find_facts(pid_t process, const char *file, uint64_t key,
                                                     size_t index) {
    Reader reader = {process};
    Text text = {0};
    say_string(&reader, file, &text);
    const char *path = text_string(&text);
    Origin origin = origin_of(path);
    bool is_pool = strstr(path, "/concurrent/futures/") || strstr(path, "/multiprocessing/pool.py");
    unsigned facts = (hash_add(origin.kind, origin.package, origin.name_length) & FILE_PACKAGE) |
                     (origin.kind == CODE_OWN ? FILE_IS_OWN : 0) | (is_pool ? FILE_IS_POOL : 0);
    if (!reader.missed && !text.failed) {
        atomic_store_explicit(&files[index], key - FILE_FACTS + facts, memory_order_relaxed);
    }
    text_free(&text);
    return facts;
}

static unsigned facts_of(Reader *reader, const char *file) {
    uint64_t key = mix64(hash_string(reader, file)) | FILE_FACTS;
    size_t index = (key >> 32) % MAX_FILES;
    for (size_t probes = 0; probes < MAX_PROBES; probes++, index = (index + 1) % MAX_FILES) {
        uint64_t found = atomic_load_explicit(&files[index], memory_order_relaxed);
        if (!found) {
            break;
        }
        if ((found | FILE_FACTS) == key) {
            return found & FILE_FACTS;
        }
    }
    return reader->missed ? 0 : find_facts(reader->process, file, key, index);
}

static const char *code_of(const char *frame) {
    const char *code = pointer_at(frame, python.layout->frame_code);
    return code ? code - ((uintptr_t)code & 3) : NULL; // 3.14 tags its references.
}

// NULL for a frame that Python puts in for itself. One of those, around a constructor, has its name
// for a file.
static const char *file_of(Reader *reader, const char *frame) {
    const char *code = code_of(frame);
    if (frame[python.layout->frame_owner] >= FIRST_HIDDEN_OWNER || !code) {
        return NULL;
    }
    char copy[CODE_BYTES];
    const char *fields = view(reader, code + python.layout->header, sizeof copy, copy);
    return pointer_at(fields, OBJECT_TYPE) == python.code_type &&
                   pointer_at(fields, CODE_FILE) != pointer_at(fields, CODE_NAME)
               ? pointer_at(fields, CODE_FILE)
               : NULL;
}

static const char *innermost_frame(Reader *reader, const char *thread) {
    const char *frame = follow(reader, thread, python.layout->thread_frame);
    int inside = python.layout->c_frame_frame;
    return inside < 0 ? frame : follow(reader, frame, (size_t)inside);
}

static void keep(Reader *reader, const char *frame, PythonStack *stack) {
    char copy[FRAME_BYTES];
    const char *bytes = view(reader, frame, sizeof copy, copy);
    const char *code = code_of(bytes);
    char code_copy[CODE_BYTES];
    const char *fields = view(reader, code + python.layout->header, sizeof code_copy, code_copy);
    const char *start = code + python.bytecode;
    size_t index = python.layout->has_copies ? word_at(bytes, FRAME_COPY, sizeof(int)) : 0;
    if (index) { // Their list is just before the bytecode, and begins with its length.
        start = follow(reader, follow(reader, code, python.bytecode - sizeof code),
                       (1 + index) * sizeof code);
    }
    reader->missed |= pointer_at(fields, OBJECT_TYPE) != python.code_type;
    stack->frames[stack->count++] =
        (PythonFrame){pointer_at(fields, CODE_FILE), pointer_at(fields, CODE_NAME),
                      pointer_at(fields, CODE_LINES),
                      (int)word_at(fields, python.layout->code_first_line, sizeof(int)),
                      (int)((uintptr_t)pointer_at(bytes, FRAME_INSTRUCTION) - (uintptr_t)start)};
}

static void keep_last(Reader *reader, const char *const *passed, size_t count, PythonStack *stack) {
    for (size_t i = count - min_size(count, MAX_CALLEE_FRAMES); i < count; i++) {
        keep(reader, passed[i % PASSED_FRAMES], stack);
    }
}

static void walk(Reader *reader, const char *next, PythonStack *stack) {
    _Static_assert(MAX_LIBRARY_FRAMES + 2 * MAX_CALLEE_FRAMES + MAX_OWN_FRAMES <= MAX_FRAMES, "");
    const char *passed[PASSED_FRAMES];
    size_t passed_count = 0;
    const char *recent[RECENT_FILES] = {0}; // Libraries' files that this walk has met.
    uint64_t packages = 0;
    size_t own = 0;
    stack->count = 0;
    stack->is_in_pool = false;
    for (size_t depth = 0; next && own < MAX_OWN_FRAMES && depth < MAX_DEPTH; depth++) {
        char copy[FRAME_BYTES];
        const char *frame = next;
        const char *bytes = view(reader, frame, sizeof copy, copy);
        next = pointer_at(bytes, python.layout->frame_previous);
        const char *file = file_of(reader, bytes);
        if (!file) {
            continue;
        }
        const char **slot = &recent[((uintptr_t)file >> 4) % RECENT_FILES];
        unsigned facts = *slot == file ? 0 : facts_of(reader, file);
        if (own && !(facts & FILE_IS_OWN)) {
            break;
        }
        uint64_t package = *slot == file ? 0 : UINT64_C(1) << (facts & FILE_PACKAGE);
        passed[passed_count++ % PASSED_FRAMES] = frame;
        if (facts & FILE_IS_OWN || (package & ~packages && stack->count < MAX_LIBRARY_FRAMES)) {
            keep_last(reader, passed, passed_count - 1, stack);
            keep(reader, frame, stack);
            passed_count = 0;
        }
        *slot = facts & FILE_IS_OWN ? NULL : file;
        own += (facts & FILE_IS_OWN) != 0;
        packages |= package;
        stack->is_in_pool |= (facts & FILE_IS_POOL) != 0;
    }
    keep_last(reader, passed, passed_count, stack);
    stack->own_count = own;
}

// A Python that is ending frees the frames of its other threads. Flattening takes the copying
// out of this path.
__attribute__((flatten)) bool python_stack_of_thread(PythonStack *stack) {
    if (!python.layout || python.is_finalizing()) {
        stack->count = 0;
        return false;
    }
    Reader reader = {0};
    walk(&reader, innermost_frame(&reader, python.this_thread()), stack);
    return true;
}

// Freed code leaves its address to other code, so the key is made of what the code holds.
__attribute__((flatten)) uint64_t python_stack_key(const PythonStack *stack) {
    Reader reader = {0};
    uint64_t key = stack->count;
    for (const PythonFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        key = stack_key_add(key, (uint64_t)frame->first_line << 32 | (uint32_t)frame->offset);
        key = stack_key_add(key, hash_string(&reader, frame->file));
        key = stack_key_add(key, hash_string(&reader, frame->name));
        if (frame >= stack->frames + stack->count - stack->own_count) { // It may be edited.
            const char *lines = frame->lines + python.layout->header;
            size_t length = word_at(lines, OBJECT_LENGTH, sizeof length);
            key = stack_key_add(
                key, length + stack_key_of(lines + BYTES_DATA, min_size(length, MAX_HASHED_BYTES)));
        }
    }
    return key;
}

typedef struct {
    int64_t line;
    int64_t start, end; // Of the bytecode that has the line.
    uint64_t change;
    int shift; // Of the next bits of `change`, or -1 if none follow.
} Location;

// Takes a byte of the table that CPython's InternalDocs/code_objects.md describes.
static void advance(Location *at, unsigned byte) {
    enum { STARTS_ENTRY = 0x80, CONTINUES = 0x40, SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
    if (byte & STARTS_ENTRY) {
        unsigned form = byte >> 3 & 15;
        at->start = at->end;
        at->end += 2 * (int64_t)((byte & 7) + 1);
        at->line += form > SAME_LINE && form < NO_COLUMNS ? form - SAME_LINE : 0;
        at->shift = form == NO_COLUMNS || form == LONG_FORM ? 0 : -1;
        at->change = 0;
    } else if (at->shift >= 0 && at->shift < 32) {
        at->change |= (uint64_t)(byte % CONTINUES) << at->shift;
        at->shift = byte & CONTINUES ? at->shift + 6 : -1;
        if (at->shift < 0) {
            at->line += (at->change & 1 ? -1 : 1) * (int64_t)(at->change >> 1);
        }
    }
}

// PyCode_Addr2Line may take a lock, and would fault on code that was freed.
static void say_line(Reader *reader, const PythonFrame *frame, Text *text) {
    const char *table = frame->lines + python.layout->header;
    char copy[CHUNK_BYTES];
    size_t size = word_at(view(reader, table, BYTES_DATA, copy), OBJECT_LENGTH, sizeof size);
    const char *chunk = NULL;
    Location location = {frame->first_line, .shift = -1};
    int64_t found = location.line;
    int64_t last = location.line;
    for (size_t at = 0; at < min_size(size, MIB) && !reader->missed; at++) {
        if (at % sizeof copy == 0) {
            chunk = view(reader, table + BYTES_DATA + at, min_size(size - at, sizeof copy), copy);
        }
        advance(&location, (unsigned char)chunk[at % sizeof copy]);
        found = location.start <= frame->offset ? location.line : found;
        last = location.line > last ? location.line : last;
    }
    text_add(text, "P\t%d,%d\t", found > 0 ? (int)found : 0, (int)(last - frame->first_line + 1));
}

static void say(Reader *reader, const PythonStack *stack, Text *text) {
    for (const PythonFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        say_line(reader, frame, text);
        say_string(reader, frame->name, text);
        text_put(text, "\t");
        say_string(reader, frame->file, text);
        text_put(text, "\n");
    }
}

void python_stack_say(const PythonStack *stack, Text *text) {
    say(&(Reader){0}, stack, text);
}

// The list of threads ends with the oldest.
static const char *main_thread(Reader *reader) {
    const char *interpreter = python.main_interpreter();
    const char *oldest = NULL;
    const char *next = interpreter ? python.newest_thread(interpreter) : NULL;
    for (size_t i = 0; next && i < MAX_DEPTH; i++) {
        oldest = next;
        next = follow(reader, oldest, THREAD_NEXT);
    }
    return oldest;
}

void python_say_main_thread(Text *text) {
    Reader reader = {getpid()};
    const char *thread = gettid() != reader.process ? main_thread(&reader) : NULL;
    if (!thread || reader.missed || thread == python.this_thread()) {
        return;
    }
    PythonStack stack = {0};
    Text lines = {0};
    // A stack that moved may also just seem to end early.
    for (int i = 0; i < MAX_READINGS && (reader.missed || !stack.own_count); i++) {
        reader.missed = false;
        text_clear(&lines);
        walk(&reader, innermost_frame(&reader, thread), &stack);
        say(&reader, &stack, &lines);
    }
    if (!reader.missed) {
        text_put(text, text_string(&lines));
    }
    text_free_for(&lines, text);
}

void python_say_unreadable(Text *text) {
    if (!python.layout && python.version && python.this_thread && python.this_thread()) {
        const char *version = python.version();
        text_add(text, "P\t0\tno lines in Python %.*s\t\n", (int)strcspn(version, " "), version);
    }
}
