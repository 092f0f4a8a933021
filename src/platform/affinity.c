#include "platform/affinity.h"

#include "base/loader.h"
#include "base/own_thread.h"
#include "platform/system.h"

#include <ctype.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_RUNTIMES = 16 };

cpu_set_t cores_in_list(const char *list) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (char *at = (char *)list; isdigit((unsigned char)*at); at += *at == ',') {
        size_t first = strtoul(at, &at, 10);
        size_t last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (size_t core = first; core <= last && core < CPU_SETSIZE; core++) {
            CPU_SET(core, &cores);
        }
    }
    return cores;
}

size_t physical_cores_in(const char *root, const cpu_set_t *cores) {
    cpu_set_t counted;
    CPU_ZERO(&counted);
    size_t count = 0;
    for (size_t core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, cores) && !CPU_ISSET(core, &counted)) {
            Label path =
                label_of("/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", core);
            cpu_set_t siblings = cores_in_list(system_read(root, path.text, "").text);
            CPU_OR(&counted, &counted, &siblings);
            count++;
        }
    }
    return count;
}

cpu_set_t affinity_of(pid_t process) {
    cpu_set_t cores;
    if (sched_getaffinity(process, sizeof cores, &cores) != 0) {
        memset(&cores, 0xFF, sizeof cores);
    }
    return cores;
}

typedef struct {
    int (*job_cores)(void);
    int (*places)(void);
    int (*size_of)(int place);
    void (*list)(int place, int *cores);
    const cpu_set_t *affinity;
    cpu_set_t *cores;
} OpenMp;

// On a thread of its own, as asking can change the affinity of the one that asks.
static void *ask_for_places(void *context) {
    const OpenMp *omp = context;
    cpu_set_t all = *omp->cores;
    bool held = false;
    for (int place = 0; place < omp->places() && omp->size_of(place) <= CPU_SETSIZE; place++) {
        int members[CPU_SETSIZE];
        cpu_set_t one;
        CPU_ZERO(&one);
        omp->list(place, members);
        for (int i = omp->size_of(place); i-- > 0;) {
            CPU_SET((size_t)members[i], &one);
        }
        held |= CPU_EQUAL(&one, omp->affinity);
        CPU_OR(&all, &all, &one);
    }
    // libgomp takes a list of cores unchecked. The kernel leaves out those that are not ours.
    if (held && CPU_COUNT(&all) > omp->job_cores() &&
        pthread_setaffinity_np(pthread_self(), sizeof all, &all) == 0) {
        all = affinity_of(0);
    }
    if (held && omp->job_cores() > CPU_COUNT(omp->affinity)) {
        *omp->cores = all;
    }
    return NULL;
}

static void add_places_if_held(void *runtime, const cpu_set_t *affinity, cpu_set_t *cores) {
    OpenMp omp = {.affinity = affinity, .cores = cores};
    const Import imports[] = {
        {"omp_get_num_procs", (void *)&omp.job_cores},
        {"omp_get_num_places", (void *)&omp.places},
        {"omp_get_place_num_procs", (void *)&omp.size_of},
        {"omp_get_place_proc_ids", (void *)&omp.list},
    };
    pthread_t thread;
    if (runtime && library_import(runtime, imports, COUNT_OF(imports)) &&
        own_thread_start(&thread, ask_for_places, &omp) == 0) {
        pthread_join(thread, NULL);
    }
}

typedef struct {
    char *paths[MAX_RUNTIMES];
    size_t count;
} Runtimes;

// Wheels load private copies, with names such as libgomp-a34b3233.so.1. They are opened later, as
// dlopen in here could deadlock with another thread's.
static int note_runtime(struct dl_phdr_info *object, size_t size, void *context) {
    static const char *const names[] = {"libgomp", "libomp", "libiomp", "libnvomp"};
    (void)size;
    Runtimes *found = context;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strncmp(basename(object->dlpi_name), names[i], strlen(names[i])) == 0) {
            found->paths[found->count++] = strdup(object->dlpi_name);
        }
    }
    return found->count == MAX_RUNTIMES;
}

cpu_set_t affinity_without_openmp(const cpu_set_t *affinity) {
    cpu_set_t cores = *affinity;
    cpu_set_t inherited = affinity_of(getppid());
    if (getppid() != 0 && CPU_EQUAL(&inherited, affinity)) {
        return cores;
    }
    Runtimes found = {0};
    dl_iterate_phdr(note_runtime, &found);
    add_places_if_held(library_if_loaded(NULL), affinity, &cores); // One linked statically.
    for (size_t i = 0; i < found.count; i++) {
        add_places_if_held(library_if_loaded(found.paths[i]), affinity, &cores);
        free(found.paths[i]);
    }
    return cores;
}
