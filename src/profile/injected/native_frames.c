#include "profile/injected/native_frames.h"

#include "profile/injected/stack_text.h"
#include "profile/libraries.h"

#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

enum { MAX_DEPTH = 1024 };

typedef struct {
    const char *top;
    NativeStack *stack;
} Unwinding;

// x86-64 keeps a return address just below the caller's frame. Where that is not so, no stack is
// ever in place, and each is unwound.
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data) {
    const Unwinding *unwinding = data;
    NativeStack *stack = unwinding->stack;
    uintptr_t address = _Unwind_GetIP(context);
    uintptr_t slot = _Unwind_GetCFA(context) - sizeof address - (uintptr_t)unwinding->top;
    bool is_ours = stack->count == 0 && (intptr_t)slot < 0;
    if (address && !is_ours) {
        int is_interrupted = 0;
        (void)_Unwind_GetIPInfo(context, &is_interrupted);
        if (is_interrupted || slot > UINT32_MAX) { // What follows may be on another stack.
            return _URC_END_OF_STACK;
        }
        stack->key = stack_key_add(stack->key, address);
        stack->frames[stack->count].slot = slot;
        stack->frames[stack->count++].address = address;
    }
    return stack->count < MAX_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

NativeStack *native_unwind(const char *top) {
    NativeStack *stack = malloc(sizeof *stack + MAX_DEPTH * sizeof *stack->frames);
    if (!stack) {
        return NULL;
    }
    *stack = (NativeStack){0};
    _Unwind_Backtrace(add_frame, &(Unwinding){top, stack});
    NativeStack *fitted = realloc(stack, sizeof *stack + stack->count * sizeof *stack->frames);
    return fitted ? fitted : stack;
}

// From the inside out, so that each slot that is read belongs to a frame that is known to be there.
__attribute__((no_sanitize("address", "thread"))) bool native_is_in_place(const NativeStack *stack,
                                                                          const char *top) {
    for (size_t i = 0; i < stack->count; i++) {
        if (*(const uintptr_t *)(const void *)(top + stack->frames[i].slot) !=
            stack->frames[i].address) {
            return false;
        }
    }
    return true;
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
static Module module_of(const NativeStack *stack, size_t index) {
    Module module = {.address = stack->frames[index].address - 1};
    (void)dl_iterate_phdr(find_module, &module);
    return module;
}

// NULL for a path that is plain already.
static char *resolved(const char *path) {
    return path[0] == '/' && strncmp(path, "/proc/", 6) != 0 ? NULL : realpath(path, NULL);
}

bool native_is_all_library(const NativeStack *stack) {
    const char *previous = NULL;
    bool is_library = true;
    for (size_t i = 0; is_library && i < stack->count; i++) {
        const char *path = module_of(stack, i).path;
        if (path && path != previous) {
            char *real = resolved(path);
            is_library = is_library_module(real ? real : path);
            free(real);
            previous = path;
        }
    }
    return is_library;
}

void native_say(const NativeStack *stack, bool is_below_python, Text *text) {
    const char *previous = NULL;
    bool wants_all = false;
    for (size_t i = 0; i < stack->count; i++) {
        Module module = module_of(stack, i);
        if (module.path && module.path != previous) {
            char *real = resolved(module.path);
            const char *path = real ? real : module.path;
            if (is_below_python && is_python_module(path)) {
                free(real);
                return;
            }
            wants_all = !is_below_python && !is_library_module(path);
            text_add(text, "N\t%" PRIxPTR "\t", module.address);
            for (const char *at = path; *at; at++) {
                stack_text_add(text, *at);
            }
            text_put(text, "\n");
            free(real);
            previous = module.path;
        } else if (module.path && wants_all) {
            text_add(text, "N\t%" PRIxPTR "\t\n", module.address);
        }
    }
}
