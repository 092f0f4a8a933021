#include "profile/injected/stacks.h"

#include "base/events.h"
#include "profile/injected/journal.h"
#include "profile/injected/python_frames.h"
#include "profile/injected/stack_text.h"

#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

enum { MAX_STACKS = 1 << 14, TABLE_SIZE = 2 * MAX_STACKS, MAX_REMEMBERED = 128 };

// Written under the lock and read without it. A key is stored last, once its text is written.
static struct {
    _Atomic uint64_t key;
    uint32_t id;
} table[TABLE_SIZE];
static _Atomic uint32_t stack_count;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

// Unwinding is slow. A stack is the same as before if it is as deep, and the same return addresses
// lie in the same slots.
typedef struct {
    const char *top;
    uint32_t id;
    uint32_t count;
    uint32_t slots[MAX_FRAMES]; // In bytes from `top`.
    uintptr_t returns[MAX_FRAMES];
} NativeStack;

typedef struct {
    size_t added;
    NativeStack stacks[MAX_REMEMBERED];
} Remembered;

static pthread_key_t remembered_key;
static bool can_remember;

__attribute__((constructor)) static void make_key(void) {
    can_remember = pthread_key_create(&remembered_key, free) == 0;
}

// Returns 0 for a new key, with `index` at the free place for it.
static uint32_t look_up(uint64_t key, size_t *index) {
    for (*index = mix64(key) % TABLE_SIZE;; *index = (*index + 1) % TABLE_SIZE) {
        uint64_t found = atomic_load(&table[*index].key);
        if (found == key || found == 0) {
            return found ? table[*index].id : 0;
        }
    }
}

static uint32_t add_stack(uint64_t key, const Text *text) {
    const char *lines = text_string(text);
    const char *last = memrchr(lines, '\n', min_size(text->length, MAX_EVENT_TEXT - 1));
    if (!last || text->failed) {
        return 0;
    }
    pthread_mutex_lock(&table_lock);
    size_t index = 0;
    uint32_t id = look_up(key, &index);
    if (id == 0 && stack_count < MAX_STACKS) {
        id = ++stack_count;
        journal_add_text((Event){.kind = EVENT_STACK, .stack = id}, lines,
                         (size_t)(last + 1 - lines));
        table[index].id = id;
        atomic_store(&table[index].key, key);
    }
    pthread_mutex_unlock(&table_lock);
    return id;
}

typedef struct {
    uintptr_t address;
    const char *path;
} Module;

static int find_module(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    Module *module = data;
    uintptr_t address = module->address - info->dlpi_addr;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &info->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && address - part->p_vaddr < part->p_memsz) {
            *module = (Module){address, info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe"};
            return 1;
        }
    }
    return 0;
}

// dladdr would wait for a thread in dlopen, whose constructors may be waiting for CUDA.
static void say_native(const NativeStack *stack, Text *text) {
    for (size_t i = 0; i < stack->count; i++) {
        Module module = {.address = stack->returns[i] - 1};
        if (dl_iterate_phdr(find_module, &module)) {
            bool is_plain = module.path[0] == '/' && strncmp(module.path, "/proc/", 6) != 0;
            char *real = is_plain ? NULL : realpath(module.path, NULL);
            text_add(text, "N\t%" PRIxPTR "\t", module.address);
            for (const char *at = real ? real : module.path; *at; at++) {
                stack_text_add(text, *at);
            }
            text_put(text, "\n");
            free(real);
        }
    }
}

// `native` is NULL for Python's frames.
static uint32_t number_of(uint64_t key, const NativeStack *native) {
    size_t index = 0;
    uint32_t id = look_up(key, &index);
    if (id == 0 && stack_count < MAX_STACKS) {
        Text text = {0};
        if (native) {
            say_native(native, &text);
        } else {
            python_frames_say(&text);
        }
        id = add_stack(key, &text);
        text_free(&text);
    }
    return id;
}

// x86-64 keeps a return address just below the caller's frame. Where that is not so, no stack is
// ever in place, and each is unwound.
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data) {
    NativeStack *stack = data;
    uintptr_t address = _Unwind_GetIP(context);
    uintptr_t slot = _Unwind_GetCFA(context) - sizeof address - (uintptr_t)stack->top;
    bool is_ours = stack->count == 0 && (intptr_t)slot < 0;
    if (address && !is_ours) {
        int is_interrupted = 0;
        (void)_Unwind_GetIPInfo(context, &is_interrupted);
        if (is_interrupted || slot > UINT32_MAX) { // What follows may be on another stack.
            return _URC_END_OF_STACK;
        }
        stack->slots[stack->count] = (uint32_t)slot;
        stack->returns[stack->count++] = address;
    }
    return stack->count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// From the inside out, so that each slot that is read belongs to a frame that is known to be there.
__attribute__((no_sanitize("address", "thread"))) static bool
is_in_place(const NativeStack *stack) {
    for (size_t i = 0; i < stack->count; i++) {
        if (*(const uintptr_t *)(const void *)(stack->top + stack->slots[i]) != stack->returns[i]) {
            return false;
        }
    }
    return true;
}

static uint32_t native_stack(const char *top) {
    Remembered *known = can_remember ? pthread_getspecific(remembered_key) : NULL;
    for (size_t i = 0; known && i < min_size(known->added, MAX_REMEMBERED); i++) {
        if (known->stacks[i].top == top && is_in_place(&known->stacks[i])) {
            return known->stacks[i].id;
        }
    }
    NativeStack stack = {.top = top};
    _Unwind_Backtrace(add_frame, &stack);
    uint64_t key = 0;
    for (size_t i = 0; i < stack.count; i++) {
        key = stack_key_add(key, stack.returns[i]);
    }
    stack.id = number_of(key | 1, &stack);
    if (!known && can_remember) {
        known = calloc(1, sizeof *known);
        if (pthread_setspecific(remembered_key, known) != 0) {
            free(known);
            known = NULL;
        }
    }
    if (known && stack.count > 0 && is_in_place(&stack)) {
        known->stacks[known->added++ % MAX_REMEMBERED] = stack;
    }
    return stack.id;
}

__attribute__((noinline)) uint32_t stack_of_caller(void) {
    int programs_errno = errno;
    uint64_t key = python_frames_key();
    uint32_t id = key ? number_of(key, NULL) : native_stack(__builtin_frame_address(0));
    errno = programs_errno;
    return id;
}
