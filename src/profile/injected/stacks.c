#include "profile/injected/stacks.h"

#include "base/events.h"
#include "profile/injected/journal.h"
#include "profile/injected/native_frames.h"
#include "profile/injected/python_frames.h"
#include "profile/injected/stack_text.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_STACKS = 1 << 14, TABLE_SIZE = 2 * MAX_STACKS, MAX_REMEMBERED = 128 };
// A thread waits this many times as long as it took to read the main thread before it reads again.
// A first reading, which looks at files, takes far longer than the others.
enum { READING_PAUSE = 20, MAX_READING_NS = 500000 };

// Written under the lock and read without it. A key is stored last, once its text is written.
static struct {
    _Atomic uint64_t key;
    uint32_t id;
} table[TABLE_SIZE];
static _Atomic uint32_t stack_count;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    Text main_lines; // Where the main thread stood.
    uint64_t main_key;
    uint64_t next_reading;
    size_t added;
    struct {
        const char *top;
        NativeStack *stack;
    } native[MAX_REMEMBERED]; // Unwinding is slow.
} Remembered;

static pthread_key_t remembered_key;
static bool can_remember;

static void forget(void *data) {
    Remembered *known = data;
    for (size_t i = 0; i < MAX_REMEMBERED; i++) {
        free(known->native[i].stack);
    }
    text_free(&known->main_lines);
    free(known);
}

__attribute__((constructor)) static void stacks_start(void) {
    can_remember = pthread_key_create(&remembered_key, forget) == 0;
    python_frames_start();
}

static Remembered *remembered(void) {
    Remembered *known = can_remember ? pthread_getspecific(remembered_key) : NULL;
    if (!known && can_remember) {
        known = calloc(1, sizeof *known);
        if (pthread_setspecific(remembered_key, known) != 0) {
            free(known);
            return NULL;
        }
    }
    return known;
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

static const NativeStack *native_stack(Remembered *known, const char *top, bool in_python) {
    for (size_t i = 0; i < min_size(known->added, MAX_REMEMBERED); i++) {
        if (known->native[i].top == top && native_is_in_place(known->native[i].stack, top)) {
            return known->native[i].stack;
        }
    }
    NativeStack *stack = native_unwind(top);
    if (stack) {
        stack->is_all_library = in_python && native_is_all_library(stack);
        size_t index = known->added++ % MAX_REMEMBERED;
        free(known->native[index].stack);
        known->native[index].stack = stack;
        known->native[index].top = stack->count > 0 && native_is_in_place(stack, top) ? top : NULL;
    }
    return stack;
}

// A library's thread works for the line at which the main thread stands. One that a library started
// for a single job, such as a DataLoader's pinning thread, stays with the first such line.
static void find_main_thread(Remembered *known, const PythonStack *python) {
    uint64_t now = journal_now();
    bool has_one_job = python->count > 0 && !python->is_in_pool;
    if (now >= known->next_reading && !(has_one_job && known->main_lines.length > 0)) {
        text_clear(&known->main_lines);
        python_say_main_thread(&known->main_lines);
        known->main_key = stack_key_of(text_string(&known->main_lines), known->main_lines.length);
        uint64_t took = journal_now() - now;
        known->next_reading = now + READING_PAUSE * min_size(took, MAX_READING_NS);
    }
}

static uint32_t number_of_stack(const char *top) {
    PythonStack python;
    bool in_python = python_stack_of_thread(&python);
    Remembered *known = python.count > 0 && python.own_count > 0 ? NULL : remembered();
    const NativeStack *native = !python.count && known ? native_stack(known, top, in_python) : NULL;
    if (!native && !python.count) {
        return 0;
    }
    uint64_t key = native ? native->key : python_stack_key(&python);
    bool needs_main = native ? native->is_all_library : known != NULL;
    if (needs_main) {
        find_main_thread(known, &python);
        key = stack_key_add(key, known->main_key);
    }
    size_t index = 0;
    uint32_t id = look_up(key | 1, &index);
    if (id == 0 && stack_count < MAX_STACKS) {
        Text text = {0};
        if (native) {
            native_say(native, false, &text);
            python_say_unreadable(&text);
        } else { // A compiled method leaves no frame in Python, so only its module tells whose it
                 // is.
            NativeStack *below = native_unwind(top);
            if (below) {
                native_say(below, true, &text);
            }
            free(below);
            python_stack_say(&python, &text);
        }
        text_put(&text, needs_main ? text_string(&known->main_lines) : "");
        id = add_stack(key | 1, &text);
        text_free(&text);
    }
    return id;
}

__attribute__((noinline)) uint32_t stack_of_caller(void) {
    int programs_errno = errno;
    uint32_t id = number_of_stack(__builtin_frame_address(0));
    errno = programs_errno;
    return id;
}
