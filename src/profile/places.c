#include "profile/places.h"

#include "base/text.h"
#include "profile/frames.h"
#include "profile/tables.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_NAMELESS_FRAMES = 8 };
// A wrapper's length, and the lines from its first call of CUDA to its last.
enum { MAX_WRAPPER_LINES = 10, MAX_WRAPPER_SPAN = 3 };
enum { MAX_WRAPPER_CALLERS = 12, MAX_WRAPPER_DEPTH = 3 };

typedef struct {
    const SourceFrame *first;
    const SourceFrame *site;    // May be NULL.
    const SourceFrame *wrapper; // That the site called; the site itself if it has too many callers.
} Stack;

static bool share_module(const SourceFrame *a, const SourceFrame *b) {
    return a->module && b->module && strcmp(a->module, b->module) == 0;
}

// A static CUDA runtime has no lines, and some of it has no names. So a frame gives way to one
// further out in its module of which more is known.
static const SourceFrame *own_frame(const SourceFrame *first) {
    const SourceFrame *best = NULL;
    for (const SourceFrame *frame = first; frame && !(best && best->file); frame = frame->caller) {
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

static bool share_package(const SourceFrame *a, const SourceFrame *b) {
    size_t length = a->origin.name_length;
    return a->origin.package && b->origin.package && length == b->origin.name_length &&
           strncmp(a->origin.package, b->origin.package, length) == 0;
}

// With no line of the person's, the outermost package stands for the program, unless that was
// given to `python -c`.
static const SourceFrame *telling_frame(const SourceFrame *first) {
    const SourceFrame *outermost = NULL;
    const SourceFrame *inner = first;
    for (const SourceFrame *frame = first; frame; inner = frame, frame = frame->caller) {
        bool is_command = !frame->module && strcmp(frame->file, "<string>") == 0 &&
                          !frame->caller && inner->origin.kind != CODE_STANDARD;
        if (frame->module ? !is_system_module(frame->module)
                          : frame->origin.package || is_command) {
            outermost = frame;
        }
    }
    for (const SourceFrame *frame = first; outermost && frame; frame = frame->caller) {
        if (outermost->module ? share_module(frame, outermost)
                              : !frame->module && share_package(frame, outermost)) {
            return frame;
        }
    }
    return outermost;
}

static const SourceFrame *site_of(const SourceFrame *first) {
    const SourceFrame *python = first;
    while (python && python->module) {
        python = python->caller;
    }
    // The reason for having no lines comes last, and gives way to the person's own machine code.
    const SourceFrame *own = own_frame(python && *python->file ? python : first);
    return own ? own : telling_frame(first);
}

static uint64_t key_of(const char *file, const char *function, size_t number) {
    uint64_t key = hash_add(number, file, strlen(file));
    return function ? hash_add(key, function, strlen(function)) : key;
}

static bool is_own_line(const SourceFrame *frame) {
    return frame && !frame->is_library && frame->file && frame->function;
}

// Of the name of the function that a comprehension is in, or else of the whole name.
static size_t outer_length(const char *function) {
    const char *end = strstr(function, ".<locals>.");
    return end && matches_pattern(function, "*<@(*comp|genexpr)>") ? (size_t)(end - function)
                                                                   : strlen(function);
}

// A comprehension and a recursive call are part of their function.
static const SourceFrame *whole_function(const SourceFrame *frame) {
    size_t length = outer_length(frame->function);
    while (is_own_line(frame->caller) && strcmp(frame->file, frame->caller->file) == 0 &&
           outer_length(frame->caller->function) == length &&
           strncmp(frame->function, frame->caller->function, length) == 0) {
        frame = frame->caller;
    }
    return frame;
}

// The frame `depth` calls out from the site, if only short functions of the person's lie between.
static const SourceFrame *caller_at(const Stack *stack, size_t depth, const SourceFrame **wrapper) {
    const SourceFrame *frame = stack->site;
    for (; depth > 0 && is_own_line(frame); depth--) {
        *wrapper = whole_function(frame);
        frame = (*wrapper)->length <= MAX_WRAPPER_LINES ? (*wrapper)->caller : NULL;
    }
    return is_own_line(frame) ? frame : NULL;
}

// A function that reaches CUDA from lines far apart counts as long. In C nothing else tells.
static void measure_functions(const Stack *stacks, size_t count, bool *failed) {
    HashTable bounds = {0};
    for (size_t i = 0; i < 2 * count; i++) {
        for (const SourceFrame *frame = stacks[i % count].site; is_own_line(frame);) {
            SourceFrame *whole = (SourceFrame *)whole_function(frame);
            uint64_t key = key_of(whole->file, whole->function, 0);
            size_t low = table_get(&bounds, key);
            size_t high = table_get(&bounds, key + 1);
            if (i < count) {
                table_set(&bounds, key, (uint32_t)(low ? min_size(low, frame->line) : frame->line),
                          failed);
                table_set(&bounds, key + 1, (uint32_t)max_size(high, frame->line), failed);
            } else if (high - low >= MAX_WRAPPER_SPAN) {
                whole->length = SIZE_MAX;
            }
            frame = whole->caller;
        }
    }
    free(bounds.slots);
}

// The line of a short function that a few of the person's lines call directly gives way to those.
// Many callers would each look too cheap to fix, and the function is then the place for the fix.
static void tell_callers_apart(Stack *stacks, size_t count, bool *failed) {
    measure_functions(stacks, count, failed);
    for (size_t depth = 1; depth <= MAX_WRAPPER_DEPTH; depth++) {
        HashTable callers = {0}; // How many a line has, and whether one was counted.
        for (size_t i = 0; i < 2 * count; i++) {
            Stack *stack = &stacks[i % count];
            const SourceFrame *wrapper = NULL;
            const SourceFrame *caller = stack->wrapper ? NULL : caller_at(stack, depth, &wrapper);
            if (!caller || !stack->site) {
                continue;
            }
            uint64_t line = key_of(stack->site->file, NULL, stack->site->line);
            uint64_t pair = mix64(line) + key_of(caller->file, NULL, caller->line);
            uint32_t number = table_get(&callers, line);
            if (i < count && !table_get(&callers, pair)) {
                table_set(&callers, pair, 1, failed);
                table_set(&callers, line, number + 1, failed);
            } else if (i >= count && number > 1) {
                *stack = number <= MAX_WRAPPER_CALLERS
                             ? (Stack){stack->first, caller, wrapper}
                             : (Stack){stack->first, stack->site, stack->site};
            }
        }
        free(callers.slots);
    }
}

static const char *last_part(const char *function) {
    const char *dot = strrchr(function, '.');
    return dot ? dot + 1 : function;
}

// Decorators and private helpers lie between a line and the function that it names.
static int plainness(const SourceFrame *frame) {
    if (frame->module || !frame->origin.package) {
        return 0;
    }
    return strchr(frame->function, '<') || matches_pattern(last_part(frame->function), "_!(_*__)")
               ? 1
               : 2;
}

// Such as "torch.nn.Module.cuda", as packages export their functions from near the top.
static void say_python_callee(const SourceFrame *frame, Text *text) {
    static const char *const modules[][2] = {{"torch/nn/*", "torch.nn"},
                                             {"torch/utils/data/*", "torch.utils.data"},
                                             {"?(numba_cuda/)numba/cuda/*", "numba.cuda"},
                                             {"jax/_src/numpy/*", "jax.numpy"},
                                             {"safetensors/torch.py", "safetensors.torch"}};
    size_t i = 0;
    while (i < COUNT_OF(modules) && !matches_pattern(frame->origin.package, modules[i][0])) {
        i++;
    }
    text_append(text, i < COUNT_OF(modules) ? modules[i][1] : frame->origin.package,
                i < COUNT_OF(modules) ? strlen(modules[i][1]) : frame->origin.name_length);
    const char *name = frame->function;
    const char *method = last_part(name);
    size_t length = strlen(name);
    if (method != name && matches_pattern(method, "__@(init|new|call)__")) {
        length = (size_t)(method - 1 - name);
    } else if (strchr(name, '<') || (*name == '_' && *method != '_')) {
        length = strlen(name = method);
    }
    if (*name != '<') { // Else the package was being imported.
        text_add(text, ".%.*s", (int)length, name);
    }
}

static const char *callee_of(const Stack *stack, Arena *scratch) {
    const SourceFrame *site = stack->site;
    if (stack->wrapper && stack->wrapper != site) {
        return site->module ? plain_name(stack->wrapper->function, scratch)
                            : stack->wrapper->function;
    }
    size_t distance = 0;
    for (const SourceFrame *frame = stack->first; frame != site; frame = frame->caller) {
        distance++;
    }
    const SourceFrame *best = NULL;
    for (const SourceFrame *frame = stack->first; frame != site;
         frame = frame->caller, distance--) {
        if (site->module ? distance == 1 && frame->function
                         : distance <= MAX_CALLEE_FRAMES && plainness(frame) > 0 &&
                               (!best || plainness(frame) >= plainness(best))) {
            best = frame;
        }
    }
    if (!best || best->module) {
        return best ? plain_name(best->function, scratch) : NULL;
    }
    Text text = {0};
    say_python_callee(best, &text);
    const char *name = arena_string(scratch, text_string(&text));
    scratch->failed |= text.failed;
    text_free(&text);
    return name;
}

// In a stripped program nothing shows where a static runtime ends, so the callers are listed too.
static void say_address(const SourceFrame *frame, Text *text) {
    const char *slash = strrchr(frame->module, '/');
    text_add(text, "%s+0x%" PRIx64, slash ? slash + 1 : frame->module, frame->address);
    size_t listed = 1;
    for (const SourceFrame *next = frame->caller; !frame->function && next; next = next->caller) {
        if (share_module(frame, next) && listed++ < MAX_NAMELESS_FRAMES) {
            text_add(text, " < 0x%" PRIx64, next->address);
        }
    }
}

static CodePlace place_of(const Stack *stack, Arena *scratch, Arena *memory) {
    const SourceFrame *site = stack->site;
    CodePlace place = {0};
    const SourceFrame *end = site ? site->caller : NULL;
    for (const SourceFrame *frame = stack->first; frame != end && !place.library;
         frame = frame->caller) {
        place.library = frame->library;
    }
    if (!site) {
        return place;
    }
    const char *callee = callee_of(stack, scratch);
    bool is_script = !site->module && *site->file;
    place.callee = callee ? arena_string(memory, callee) : NULL;
    place.file = site->file && *site->file ? arena_string(memory, site->file) : NULL;
    place.line = site->line;
    if (site->function) {
        place.function =
            arena_string(memory, is_script ? last_part(site->function) : site->function);
    }
    if (site->module) {
        Text address = {0};
        say_address(site, &address);
        place.address = arena_string(memory, text_string(&address));
        memory->failed |= address.failed;
        text_free(&address);
    }
    return place;
}

void places_find(const char *const *texts, size_t count, CodePlace *places, Arena *memory) {
    Arena scratch = {0};
    const SourceFrame **firsts = frames_read(texts, count, &scratch);
    Stack *stacks = firsts ? arena_allocate(&scratch, count + 1, sizeof *stacks) : NULL;
    for (size_t i = 0; stacks && i < count; i++) {
        stacks[i] = (Stack){firsts[i], site_of(firsts[i])};
    }
    if (stacks) {
        tell_callers_apart(stacks, count, &scratch.failed);
    }
    for (size_t i = 0; i < count; i++) {
        places[i] = stacks ? place_of(&stacks[i], &scratch, memory) : (CodePlace){0};
    }
    memory->failed |= scratch.failed;
    arena_free(&scratch);
}
