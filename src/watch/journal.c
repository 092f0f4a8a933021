#include "watch/journal.h"

#include "base/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFERED_EVENTS = 8192 };

// Global because there is one for the process, and CUPTI's callbacks take no context.
static struct {
    pthread_mutex_t lock;
    atomic_bool is_open;
    char path[PATH_MAX];
    size_t count;
    Event events[BUFFERED_EVENTS];
} journal;

uint64_t journal_now(void) {
    return (uint64_t)clock_now();
}

// No descriptor is kept, as the program may close it and give its number to a file of its own.
// After a failure the trace stays partial.
static void write_out(void) {
    size_t bytes = journal.count * sizeof(Event);
    journal.count = 0;
    int file = bytes > 0 ? open(journal.path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (bytes > 0 && (file < 0 || write(file, journal.events, bytes) != (ssize_t)bytes)) {
        journal.is_open = false;
    }
    if (file >= 0) {
        close(file);
    }
}

static void forget(void) {
    journal.is_open = false;
}

bool journal_open(void) {
    const char *folder = getenv(TRACE_FOLDER_VARIABLE);
    if (!folder || snprintf(journal.path, PATH_MAX, "%s/XXXXXX" TRACE_SUFFIX, folder) >= PATH_MAX) {
        return false;
    }
    int file = mkostemps(journal.path, (int)strlen(TRACE_SUFFIX), O_CLOEXEC);
    journal.is_open = file >= 0 && close(file) == 0 &&
                      pthread_mutex_init(&journal.lock, NULL) == 0 &&
                      pthread_atfork(NULL, NULL, forget) == 0;
    return journal.is_open;
}

bool journal_is_open(void) {
    return journal.is_open;
}

static void add(const Event *event, const char *text, size_t length, bool flushes) {
    size_t slots = divide_up(length, sizeof(Event));
    if (!journal.is_open) { // A forked child may have inherited the lock.
        return;
    }
    pthread_mutex_lock(&journal.lock);
    if (journal.is_open && journal.count + 1 + slots > BUFFERED_EVENTS) {
        write_out();
    }
    if (journal.is_open && event) {
        journal.events[journal.count++] = *event;
    }
    if (journal.is_open && slots > 0) {
        journal.events[journal.count + slots - 1] = (Event){0};
        memcpy(&journal.events[journal.count], text, length);
        journal.count += slots;
    }
    if (journal.is_open && flushes) {
        write_out();
        journal.is_open = journal.is_open && !event;
    }
    pthread_mutex_unlock(&journal.lock);
}

void journal_add(const Event *event) {
    add(event, NULL, 0, false);
}

void journal_add_text(Event event, const char *text, size_t length) {
    event.bytes = min_size(length, LONGEST_EVENT_TEXT);
    add(&event, text, event.bytes, false);
}

void journal_flush(void) {
    add(NULL, NULL, 0, true);
}

void journal_close(void) {
    uint64_t now = journal_now();
    add(&(Event){EVENT_END, .start = now, .end = now}, NULL, 0, true);
}
