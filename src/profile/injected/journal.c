#include "profile/injected/journal.h"

#include "base/clock.h"
#include "profile/write_failures.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// The pages past the first batch are touched only while the file cannot be written.
enum { BATCH_EVENTS = 8192, MAX_KEPT_EVENTS = 128 * BATCH_EVENTS };

// Global because there is one for the process, and CUPTI's callbacks take no context.
static struct {
    pthread_mutex_t lock;
    atomic_bool is_open;
    bool has_file;
    bool is_marked;
    bool is_failing;
    bool has_lost;
    WriteFailures *failures; // Or NULL.
    char path[PATH_MAX];
    size_t file_bytes;
    size_t written_bytes; // Of the events.
    size_t write_at;      // A count.
    size_t count;
    Event events[MAX_KEPT_EVENTS];
} journal;

uint64_t journal_now(void) {
    return (uint64_t)clock_now();
}

// No descriptor is kept, as the program may close it and give its number to a file of its own.
static int open_file(void) {
    if (journal.has_file) {
        return open(journal.path, O_WRONLY | O_APPEND | O_CLOEXEC);
    }
    char path[PATH_MAX]; // A failure spoils the pattern.
    memcpy(path, journal.path, PATH_MAX);
    int file = mkostemps(path, (int)strlen(TRACE_SUFFIX), O_CLOEXEC);
    if (file >= 0) {
        memcpy(journal.path, path, PATH_MAX);
        journal.has_file = true;
    }
    return file;
}

// Returns 0, or the errno of the failure.
static int write_rest(int file) {
    while (journal.written_bytes < journal.count * sizeof(Event)) {
        struct rlimit limit;
        if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && journal.file_bytes >= limit.rlim_cur) {
            return EFBIG; // The write would bring a SIGXFSZ.
        }
        ssize_t bytes = write(file, (const char *)journal.events + journal.written_bytes,
                              journal.count * sizeof(Event) - journal.written_bytes);
        if (bytes <= 0) {
            return bytes < 0 ? errno : ENOSPC;
        }
        journal.written_bytes += (size_t)bytes;
        journal.file_bytes += (size_t)bytes;
    }
    journal.count = journal.written_bytes = 0;
    return 0;
}

static void tell_profiler(int cause) {
    bool is_failing = cause != 0 || journal.has_lost;
    if (journal.failures && cause != 0) {
        journal.failures->cause = cause;
    }
    if (journal.failures && is_failing != journal.is_failing) {
        journal.failures->processes += is_failing ? 1 : -1;
    }
    journal.is_failing = is_failing;
}

static void write_out(void) {
    if (journal.count == 0) {
        return;
    }
    int file = open_file();
    int cause = file < 0 ? errno : write_rest(file);
    if (file >= 0) {
        close(file);
    }
    tell_profiler(cause);
    journal.write_at = journal.count + BATCH_EVENTS;
    if (cause == ENOENT) { // The process has outlived the profile.
        journal.is_open = false;
    }
}

static WriteFailures *find_failures(const char *folder) {
    const char *number = getenv(WRITE_FAILURES_VARIABLE);
    WriteFailures *failures = number ? attach_write_failures((int)strtol(number, NULL, 10)) : NULL;
    if (failures && failures->key != write_failures_key(folder)) {
        shmdt(failures);
        return NULL;
    }
    return failures;
}

static void forget(void) {
    journal.is_open = false;
}

bool journal_open(void) {
    const char *folder = getenv(TRACE_FOLDER_VARIABLE);
    if (!folder || snprintf(journal.path, PATH_MAX, "%s/XXXXXX" TRACE_SUFFIX, folder) >= PATH_MAX) {
        return false;
    }
    journal.failures = find_failures(folder);
    journal.write_at = BATCH_EVENTS;
    journal.is_open =
        pthread_mutex_init(&journal.lock, NULL) == 0 && pthread_atfork(NULL, NULL, forget) == 0;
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
    if (journal.count >= journal.write_at) {
        write_out();
    }
    if (journal.count + 1 + slots > MAX_KEPT_EVENTS) {
        journal.has_lost = true;
        return;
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

static void mark(bool is_whole, bool stays_open) {
    uint64_t now = journal_now();
    if (lock()) {
        if (is_whole ? !journal.has_lost : journal.is_marked) {
            append(&(Event){EVENT_END, .id = !is_whole, .start = now, .end = now}, NULL, 0);
        }
        journal.is_marked = is_whole;
        write_out();
        journal.is_open = journal.is_open && stays_open;
        pthread_mutex_unlock(&journal.lock);
    }
}

void journal_mark_whole(void) {
    mark(true, true);
}

void journal_unmark(void) {
    mark(false, true);
}

void journal_close(void) {
    mark(true, false);
}
