#include "profile/injected/journal.h"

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

// False, with nothing locked, if the journal is closed.
static bool lock(void) {
    if (!journal.is_open) { // A forked child may have inherited the lock.
        return false;
    }
    pthread_mutex_lock(&journal.lock);
    if (!journal.is_open) {
        pthread_mutex_unlock(&journal.lock);
        return false;
    }
    return true;
}

static void append(const Event *event, const char *text, size_t length) {
    size_t slots = divide_up(length, sizeof(Event));
    if (journal.count + 1 + slots > BUFFERED_EVENTS) {
        write_out();
    }
    journal.events[journal.count++] = *event;
    if (slots > 0) {
        journal.events[journal.count + slots - 1] = (Event){0};
        memcpy(&journal.events[journal.count], text, length);
        journal.count += slots;
    }
}

void journal_add(const Event *event) {
    if (lock()) {
        append(event, NULL, 0);
        pthread_mutex_unlock(&journal.lock);
    }
}

void journal_add_text(Event event, const char *text, size_t length) {
    event.bytes = min_size(length, MAX_EVENT_TEXT);
    if (lock()) {
        append(&event, text, event.bytes);
        pthread_mutex_unlock(&journal.lock);
    }
}

void journal_flush(void) {
    if (lock()) {
        write_out();
        pthread_mutex_unlock(&journal.lock);
    }
}

void journal_close(void) {
    uint64_t now = journal_now();
    if (lock()) {
        append(&(Event){EVENT_END, .start = now, .end = now}, NULL, 0);
        if (journal.is_open) { // A trace that has just lost events must not be marked as whole.
            write_out();
        }
        journal.is_open = false;
        pthread_mutex_unlock(&journal.lock);
    }
}
