// The ways to a function of the driver. The runtime takes cuGetProcAddress with dlsym and all else
// from that; other programs use dlsym throughout, or link.
#include "boost/boost.h"

#include <dlfcn.h>
#include <string.h>

typedef void *(*Dlsym)(void *handle, const char *symbol);

// POSIX lets these be converted, and ISO C has no cast for it.
typedef union {
    void *address;
    AnyFunction function;
    Dlsym dlsym;
} Pointer;

// A sanitizer asks before any constructor has run.
static Dlsym libc_dlsym(void) {
#ifdef __x86_64__
    static const char version[] = "GLIBC_2.2.5";
#else
    static const char version[] = "GLIBC_2.17";
#endif
    return (Pointer){dlvsym(RTLD_NEXT, "dlsym", version)}.dlsym;
}

// What lies behind this library. As a jump, the call would ask for what lies behind our caller.
static Pointer behind_us(const char *symbol) {
    void *volatile found = libc_dlsym()(RTLD_NEXT, symbol);
    return (Pointer){found};
}

// It may be the hook of another preloaded library, which dlvsym does not see.
static Dlsym next_dlsym(void) {
    static _Atomic(Dlsym) next;
    if (!next) {
        next = behind_us("dlsym").dlsym;
    }
    return next;
}

// The handle is kept, so that the driver stays where our pointers lead.
AnyFunction driver_function(const char *symbol) {
    static void *_Atomic driver;
    if (!driver) {
        driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    }
    return driver ? (Pointer){next_dlsym()(driver, symbol)}.function : NULL;
}

// A hook stands for one function only, so no chain of preloaded libraries can lead in a circle.
static bool stand_for(Hook *hook, Way way, AnyFunction function) {
    static atomic_bool counted;
    if (!atomic_exchange(&counted, true)) {
        boost_tally()->used_cuda++;
    }
    AnyFunction earlier = NULL;
    return atomic_compare_exchange_strong(&hook->next[way], &earlier, function) ||
           earlier == function;
}

// A driver that a Python extension has linked is not among the libraries that RTLD_NEXT searches.
AnyFunction hook_next(Hook *hook, Way way) {
    if (!hook->next[way]) {
        AnyFunction function = behind_us(hook->symbol).function;
        function = function ? function : driver_function(hook->symbol);
        if (function) {
            stand_for(hook, way, function);
        }
    }
    return hook->next[way];
}

// The version that a caller asks for may be newer than any that we know. So the result is told by
// whether the driver gives the same for one of ours.
void hook_what_was_found(const char *name, void **found, AskDriver ask, void *context) {
    AnyFunction function = (Pointer){*found}.function;
    bool is_ours = false;
    for (Hook *const *each = boost_hooks; *each; each++) {
        Hook *hook = *each;
        void *same = NULL;
        if (strcmp(name, hook->name) != 0) {
            continue;
        }
        is_ours = true;
        if (function == hook->ours[BY_LINKING] || function == hook->ours[BY_PROC_ADDRESS]) {
            return;
        }
        if (ask(context, name, &same, hook->version,
                hook->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                 : CU_GET_PROC_ADDRESS_LEGACY_STREAM) == CUDA_SUCCESS &&
            same == *found) {
            if (stand_for(hook, BY_PROC_ADDRESS, function)) {
                *found = (Pointer){.function = hook->ours[BY_PROC_ADDRESS]}.address;
            }
            return;
        }
    }
    boost_tally()->unknown += is_ours;
}

// The caller's own look-up comes last, as dlerror tells of the latest.
__attribute__((noinline)) static void *look_up(Hook *hook, void *handle) {
    AnyFunction drivers = driver_function(hook->symbol);
    bool exists = hook_next(hook, BY_LINKING) != NULL;
    Pointer found = {next_dlsym()(handle, hook->symbol)};
    if (found.function == hook->ours[BY_LINKING] &&
        !exists) { // We offer nothing that is not there.
        found = behind_us(hook->symbol);
    } else if (drivers && found.function == drivers && stand_for(hook, BY_DLSYM, drivers)) {
        found.function = hook->ours[BY_DLSYM];
    }
    return found.address;
}

// Not by strcmp, which may be a sanitizer's that is just asking for the real one.
static bool is_same(const char *one, const char *other) {
    while (*one && *one == *other) {
        one++, other++;
    }
    return *one == *other;
}

// Whether a look-up could end at our function, though it has nothing to stand for.
__attribute__((noinline)) static bool is_only_ours(Hook *hook) {
    return !hook_next(hook, BY_LINKING) &&
           (Pointer){libc_dlsym()(RTLD_DEFAULT, hook->symbol)}.function == hook->ours[BY_LINKING];
}

// The last call must be a jump, as the real dlsym tells by its return address who is asking.
void *boost_dlsym(void *handle, const char *symbol) __asm__("dlsym");
void *boost_dlsym(void *handle, const char *symbol) {
    for (Hook *const *hook = boost_hooks; symbol[0] == 'c' && *hook; hook++) {
        if (is_same(symbol, (*hook)->symbol) && (handle != RTLD_NEXT || is_only_ours(*hook))) {
            return look_up(*hook, handle);
        }
    }
    return next_dlsym()(handle, symbol);
}

// AddressSanitizer refuses to start behind a preloaded library. We replace nothing that it does.
const char *boost_asan_options(void) __asm__("__asan_default_options");
const char *boost_asan_options(void) {
    return "verify_asan_link_order=0";
}
