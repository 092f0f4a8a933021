// The library that the driver loads into a program that is being profiled. Whatever fails here, the
// program goes on as if it were alone.
#include "base/loader.h"
#include "profile/injected/calls.h"
#include "profile/injected/flusher.h"
#include "profile/injected/journal.h"
#include "profile/injected/records.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static CuptiFunctions cupti;

static bool start(void *library, Error *why) {
    const Import imports[] = {
        {"cuptiActivityRegisterTimestampCallback", (void *)&cupti.use_clock},
        {"cuptiGetCallbackName", (void *)&cupti.name_of_call},
        {"cuptiEnableCallback", (void *)&cupti.enable_call},
    };
    // Subscribing comes first, as it finds out about another profiler before its records are taken.
    return (library_import(library, imports, COUNT_OF(imports)) ||
            FAIL(why, ERROR_UNAVAILABLE, "the CUPTI library is too old")) &&
           cupti_succeeded(&cupti, calls_start(&cupti), why) &&
           cupti_succeeded(&cupti, records_start(&cupti), why) && flusher_start(why);
}

static void watch(void) {
    uint64_t began = journal_now();
    if (!journal_open()) {
        return;
    }
    Error why = {0};
    void *library = cupti_load(&cupti, &why);
    journal_add(&(Event){EVENT_START, .id = (uint32_t)getpid(), .start = began, .end = began,
                         .bytes = library && dlsym(library, "memstrat_simulator"),
                         .address = TRACE_MAGIC});
    if (!library || !start(library, &why)) {
        journal_add_text((Event){EVENT_REFUSAL}, why.text, strlen(why.text));
        journal_close();
        return;
    }
    journal_add(
        &(Event){CALL_SET_UP, .lane = (uint32_t)gettid(), .start = began, .end = journal_now()});
    journal_flush();
}

int InitializeInjection(void); // NOLINT(readability-identifier-naming): the driver's name.
int InitializeInjection(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch);
    return 1;
}
