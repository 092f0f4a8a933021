#include "profile/places.h"

#include "base/tool.h"
#include "profile/libraries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAMELESS_FRAMES = 8 };

typedef struct {
    const char *module; // NULL in Python.
    uint64_t address;
    const char *file;
    size_t line;
    const char *function;
    const char *library;
    bool is_library;
} SourceFrame;

static char *unescape(char *name) {
    char *to = name;
    for (const char *from = name; *from; from++) {
        if (*from == '\\' && from[1]) {
            from++;
            *to++ = (char)(*from == 't' ? '\t' : *from == 'n' ? '\n' : *from);
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return name;
}

static bool read_frame(char *line, SourceFrame *frame) {
    const char *kind = strsep(&line, "\t");
    bool is_python = strcmp(kind, "P") == 0;
    const char *number = strsep(&line, "\t");
    char *function = is_python ? strsep(&line, "\t") : NULL;
    if (!line || (!is_python && strcmp(kind, "N") != 0)) {
        return false;
    }
    const char *path = unescape(line);
    *frame = is_python ? (SourceFrame){.file = path,
                                       .line = strtoul(number, NULL, 10),
                                       .function = unescape(function)}
                       : (SourceFrame){.module = path, .address = strtoull(number, NULL, 16)};
    return true;
}

static int compare_frames(const void *left, const void *right) {
    const SourceFrame *a = *(SourceFrame *const *)left;
    const SourceFrame *b = *(SourceFrame *const *)right;
    int order = (a->module != NULL) - (b->module != NULL);
    order = order ? order : a->module ? strcmp(a->module, b->module) : strcmp(a->file, b->file);
    return order ? order : (a->address > b->address) - (a->address < b->address);
}

// Takes the innermost of the calls at one address that is not in a library's header.
static void read_answer(char **rest, SourceFrame *frame) {
    (void)strsep(rest, "\n");
    bool found = false;
    while (*rest && **rest && strncmp(*rest, "0x", 2) != 0) {
        const char *function = strsep(rest, "\n");
        char *file = strsep(rest, "\n");
        char *colon = file ? strrchr(file, ':') : NULL;
        if (found || !colon) {
            continue;
        }
        *colon = '\0';
        frame->line = strtoul(colon + 1, NULL, 10);
        frame->file = frame->line ? file : NULL;
        frame->function = strcmp(function, "??") != 0 ? function : NULL;
        frame->is_library = frame->file ? is_library_header(file) : is_library_function(function);
        found = !frame->is_library;
    }
}

// The frames are of one module, in the order of their addresses.
static void look_up(SourceFrame **frames, size_t count, Arena *scratch) {
    Text addresses = {0};
    Text answer = {0};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || frames[i]->address != frames[i - 1]->address) {
            text_add(&addresses, "%" PRIx64 "\n", frames[i]->address);
        }
    }
    // For each address it prints a line that starts with "0x", and then a function and a FILE:LINE
    // for each inlined call, innermost first. Without binutils the answer stays empty.
    const char *const words[] = {"addr2line",       "-a", "-f", "-i", "-C", "-e",
                                 frames[0]->module, NULL};
    (void)tool_run(&(Tool){words, .input = &addresses, .limit = GIB}, &answer, &(int){0});
    char *rest = arena_copy(scratch, text_string(&answer), answer.length);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || frames[i]->address != frames[i - 1]->address) {
            read_answer(&rest, frames[i]);
        } else {
            *frames[i] = *frames[i - 1];
        }
    }
    scratch->failed |= addresses.failed || answer.failed;
    text_free(&addresses);
    text_free(&answer);
}

static const char *path_of(const SourceFrame *frame) {
    return frame->module ? frame->module : frame->file;
}

static void describe_frames(SourceFrame **frames, size_t count, Arena *scratch) {
    qsort((void *)frames, count, sizeof(SourceFrame *), compare_frames);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *path = path_of(frames[first]);
        bool is_native = frames[first]->module != NULL;
        bool is_library = is_native ? is_library_module(path) : is_library_script(path);
        const char *library = array_library_of(path);
        for (; end < count && strcmp(path_of(frames[end]), path) == 0 &&
               (frames[end]->module != NULL) == is_native;
             end++) {
            frames[end]->is_library = is_library;
            frames[end]->library = library;
        }
        if (is_native && !is_library) {
            look_up(frames + first, end - first, scratch);
        }
    }
}

static bool share_module(const SourceFrame *a, const SourceFrame *b) {
    return a->module && b->module && strcmp(a->module, b->module) == 0;
}

// A static CUDA runtime has no lines, and some of it has no names. So a frame gives way to one
// further out in its module of which more is known.
static const SourceFrame *own_frame(const SourceFrame *first, const SourceFrame *end) {
    const SourceFrame *best = NULL;
    for (const SourceFrame *frame = first; frame < end && !(best && best->file); frame++) {
        if (frame->is_library) {
            continue;
        }
        if (best && !share_module(best, frame)) {
            break;
        }
        if (!best || frame->file || (frame->function && !best->function)) {
            best = frame;
        }
    }
    return best;
}

// In a stripped program nothing shows where a static runtime ends, so the callers are listed too.
static void say_address(const SourceFrame *frame, const SourceFrame *end, Text *text) {
    const char *slash = strrchr(frame->module, '/');
    text_add(text, "%s+0x%" PRIx64, slash ? slash + 1 : frame->module, frame->address);
    size_t listed = 1;
    for (const SourceFrame *caller = frame + 1; !frame->function && caller < end; caller++) {
        if (share_module(frame, caller) && listed++ < MAX_NAMELESS_FRAMES) {
            text_add(text, " < 0x%" PRIx64, caller->address);
        }
    }
}

static CodePlace place_of(const SourceFrame *first, const SourceFrame *end, Arena *memory) {
    const SourceFrame *own = own_frame(first, end);
    CodePlace place = {0};
    for (const SourceFrame *frame = first; frame < (own ? own : end); frame++) {
        place.library = frame->library ? frame->library : place.library;
    }
    if (own) {
        place.file = own->file ? arena_string(memory, own->file) : NULL;
        place.line = own->line;
        place.function = own->function ? arena_string(memory, own->function) : NULL;
    }
    if (own && own->module) {
        Text address = {0};
        say_address(own, end, &address);
        place.address = arena_string(memory, text_string(&address));
        memory->failed |= address.failed;
        text_free(&address);
    }
    return place;
}

void places_find(const char *const *texts, size_t count, CodePlace *places, Arena *memory) {
    size_t lines = count;
    for (size_t i = 0; i < count; i++) {
        places[i] = (CodePlace){0};
        for (const char *at = texts[i]; at && *at; at++) {
            lines += *at == '\n';
        }
    }
    Arena scratch = {0};
    SourceFrame *frames = arena_allocate(&scratch, lines + 1, sizeof *frames);
    SourceFrame **sorted =
        (SourceFrame **)arena_allocate(&scratch, lines + 1, sizeof(SourceFrame *));
    size_t *starts = arena_allocate(&scratch, count + 1, sizeof *starts);
    if (frames && sorted && starts) {
        size_t used = 0;
        for (size_t i = 0; i < count; i++) {
            for (char *rest = texts[i] ? arena_copy(&scratch, texts[i], strlen(texts[i])) : NULL;
                 rest;) {
                sorted[used] = &frames[used];
                used += read_frame(strsep(&rest, "\n"), &frames[used]);
            }
            starts[i + 1] = used;
        }
        describe_frames(sorted, used, &scratch);
        for (size_t i = 0; i < count; i++) {
            places[i] = place_of(frames + starts[i], frames + starts[i + 1], memory);
        }
    }
    memory->failed |= scratch.failed;
    arena_free(&scratch);
}
