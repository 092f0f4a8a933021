#include "profile/frames.h"

#include "base/tool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

static bool read_frame(char *line, const SourceFrame *callee, SourceFrame *frame) {
    const char *kind = strsep(&line, "\t");
    bool is_python = strcmp(kind, "P") == 0;
    char *number = strsep(&line, "\t");
    char *function = is_python ? strsep(&line, "\t") : NULL;
    if (!line || (!is_python && strcmp(kind, "N") != 0)) {
        return false;
    }
    const char *path = unescape(line);
    if (is_python) {
        *frame = (SourceFrame){.file = path, .function = unescape(function)};
        frame->line = strtoul(number, &number, 10);
        frame->length = *number == ',' ? strtoul(number + 1, NULL, 10) : SIZE_MAX;
        return true;
    }
    *frame = (SourceFrame){.module = *path    ? path
                                     : callee ? callee->module
                                              : NULL,
                           .address = strtoull(number, NULL, 16)};
    return frame->module != NULL;
}

static int compare_frames(const void *left, const void *right) {
    const SourceFrame *a = *(SourceFrame *const *)left;
    const SourceFrame *b = *(SourceFrame *const *)right;
    int order = (a->module != NULL) - (b->module != NULL);
    order = order ? order : a->module ? strcmp(a->module, b->module) : strcmp(a->file, b->file);
    return order ? order : (a->address > b->address) - (a->address < b->address);
}

const char *plain_name(const char *function, Arena *memory) {
    char *name = arena_copy(memory, function, strlen(function));
    if (!name) {
        return "";
    }
    char *to = name;
    char *part = name;
    *to = '\0';
    size_t depth = 0;
    for (const char *at = function; *at; at++) {
        if (depth == 0 && strncmp(at, "operator", strlen("operator")) == 0 && to == part) {
            size_t length = strlen("operator") + strspn(at + strlen("operator"), "=[]+-*/!");
            to = mempcpy(to, at, length);
            break;
        }
        if (depth == 0 && *at == '(' && to != part && strcmp(part, "decltype ") != 0) {
            break;
        }
        if (*at == '<' || *at == '(') {
            depth++;
        } else if (depth > 0) {
            depth -= *at == '>' || *at == ')';
        } else if (*at == ' ' &&
                   strcmp(part, "decltype") != 0) { // What came before was the return type.
            to = part = name;
        } else if (*at == ':' && at[1] == ':') {
            at++;
            bool is_inner = to == part || strncmp(part, "THRUST_", 7) == 0 ||
                            strncmp(part, "_V_", 3) == 0 || strncmp(part, "detail", 6) == 0;
            to = part = is_inner ? part : mempcpy(to, "::", 2);
        } else {
            *to++ = *at;
        }
        *to = '\0';
    }
    *to = '\0';
    size_t length = (size_t)(to - part);
    if (length + 2 <= (size_t)(part - name) && strncmp(part - 2 - length, part, length) == 0) {
        part[-2] = '\0'; // A constructor goes by its class.
    }
    return name;
}

static void name_frame(SourceFrame *frame, const char *function, char *file, Arena *memory) {
    char *colon = strrchr(file, ':');
    frame->line = colon ? strtoul(colon + 1, NULL, 10) : 0;
    frame->file = frame->line ? file : NULL;
    if (colon) {
        *colon = '\0';
    }
    frame->function = strcmp(function, "??") != 0 ? function : NULL;
    const char *name = plain_name(function, memory);
    frame->is_library = frame->file ? is_library_header(file) : is_library_function(name);
    bool is_thrust = strncmp(name, "thrust::", 8) == 0 || strstr(file, "/thrust/");
    frame->library = frame->is_library && is_thrust ? "thrust" : NULL;
}

// An answer is a line that starts with "0x", and then a function and a FILE:LINE for each inlined
// call, innermost first.
static const SourceFrame *read_answer(char **rest, Arena *memory) {
    SourceFrame *first = NULL;
    (void)strsep(rest, "\n");
    for (SourceFrame **link = &first; *rest && **rest && strncmp(*rest, "0x", 2) != 0;) {
        const char *function = strsep(rest, "\n");
        char *file = strsep(rest, "\n");
        if (file && (*link = arena_allocate(memory, 1, sizeof **link))) {
            name_frame(*link, function, file, memory);
            link = &(*link)->caller;
        }
    }
    return first;
}

static void put_answer(SourceFrame *frame, const SourceFrame *answer, Arena *memory) {
    for (SourceFrame was = *frame; answer && frame;
         answer = answer->caller, frame = frame->caller) {
        *frame = *answer;
        frame->module = was.module;
        frame->address = was.address;
        frame->caller = answer->caller ? arena_allocate(memory, 1, sizeof *frame) : was.caller;
    }
}

// Only LLVM's tool reads optimised code that was built with -gsplit-dwarf. Neither may ask a server
// for debug files. Without either, the answer stays empty.
static void ask_for_lines(const char *module, const Text *addresses, Text *answer) {
    const char *words[] = {"llvm-addr2line", "-a", "-f", "-i", "-C", "-e", module, NULL};
    const char **environment = environment_with((const char *[]){"DEBUGINFOD_URLS=", NULL});
    answer->failed |= !environment;
    Tool tool = {words, environment, .input = addresses, .limit = GIB};
    if (environment && (tool_run(&tool, answer, &(int){0}) != 0 || answer->length == 0)) {
        words[0] = "addr2line";
        text_clear(answer);
        (void)tool_run(&tool, answer, &(int){0});
    }
    free((void *)environment);
}

// The frames are of one module, in the order of their addresses.
static void look_up(SourceFrame **frames, size_t count, Arena *memory) {
    Text addresses = {0};
    Text answers = {0};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || frames[i]->address != frames[i - 1]->address) {
            text_add(&addresses, "%" PRIx64 "\n", frames[i]->address);
        }
    }
    ask_for_lines(frames[0]->module, &addresses, &answers);
    char *rest = arena_copy(memory, text_string(&answers), answers.length);
    const SourceFrame *answer = NULL;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || frames[i]->address != frames[i - 1]->address) {
            answer = read_answer(&rest, memory);
        }
        put_answer(frames[i], answer, memory);
    }
    memory->failed |= addresses.failed || answers.failed;
    text_free(&addresses);
    text_free(&answers);
}

static const char *path_of(const SourceFrame *frame) {
    return frame->module ? frame->module : frame->file;
}

static void describe_frames(SourceFrame **frames, size_t count, Arena *memory) {
    qsort((void *)frames, count, sizeof(SourceFrame *), compare_frames);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *path = path_of(frames[first]);
        bool is_native = frames[first]->module != NULL;
        Origin origin = origin_of(path);
        bool is_library = is_native ? is_library_module(path) : origin.kind != CODE_OWN;
        const char *library = is_library ? array_library_of(path) : NULL;
        for (; end < count && strcmp(path_of(frames[end]), path) == 0 &&
               (frames[end]->module != NULL) == is_native;
             end++) {
            frames[end]->origin = origin;
            frames[end]->is_library = is_library;
            frames[end]->library = library;
        }
        if (is_native && !is_library) {
            look_up(frames + first, end - first, memory);
        }
    }
}

const SourceFrame **frames_read(const char *const *texts, size_t count, Arena *memory) {
    size_t lines = count;
    for (size_t i = 0; i < count; i++) {
        for (const char *at = texts[i]; at && *at; at++) {
            lines += *at == '\n';
        }
    }
    SourceFrame *frames = arena_allocate(memory, lines + 1, sizeof *frames);
    SourceFrame **sorted = (SourceFrame **)arena_allocate(memory, lines + 1, sizeof(SourceFrame *));
    const SourceFrame **stacks =
        (const SourceFrame **)arena_allocate(memory, count + 1, sizeof(SourceFrame *));
    if (!frames || !sorted || !stacks) {
        return NULL;
    }
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        SourceFrame *callee = NULL;
        for (char *rest = texts[i] ? arena_copy(memory, texts[i], strlen(texts[i])) : NULL; rest;) {
            if (!read_frame(strsep(&rest, "\n"), callee, &frames[used])) {
                continue;
            }
            if (callee) {
                callee->caller = &frames[used];
            } else {
                stacks[i] = &frames[used];
            }
            callee = sorted[used] = &frames[used];
            used++;
        }
    }
    describe_frames(sorted, used, memory);
    return memory->failed ? NULL : stacks;
}
