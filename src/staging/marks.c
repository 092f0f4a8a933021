#include "staging/marks.h"

#include "base/events.h"
#include "base/loader.h"

#include <pthread.h>
#include <stdlib.h>

static __typeof__(memstrat_watch_mark) *mark;

static void find_watcher(void) {
    const char *path = getenv(INJECTION_VARIABLE);
    void *watcher = path ? library_if_loaded(path) : NULL;
    if (watcher) {
        (void)library_import(watcher, &(Import){"memstrat_watch_mark", (void *)&mark}, 1);
    }
}

bool mark_copy_begin(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_watcher);
    if (mark) {
        mark(true, NULL, 0);
    }
    return mark != NULL;
}

void mark_copy_end(const void *host, size_t bytes) {
    if (mark) {
        mark(false, host, bytes);
    }
}
