#include "platform/allowance.h"

#include "base/loader.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// Long enough to bridge the gap between calls that follow each other, as waking takes longer than
// a small job. It is also all the CPU time that an idle worker spends.
enum { USUAL_SPIN_NS = 200000, ACTIVE_SPIN_NS = 100000000 };

static const char *variable(const char *name) {
    const char *text = getenv(name);
    return text ? text + strspn(text, " \t") : "";
}

// Of a list for nested levels, the first counts. As in OpenMP, nonsense is ignored.
static size_t count_in(const char *name) {
    size_t count = isdigit((unsigned char)*variable(name)) ? strtoul(variable(name), NULL, 10) : 0;
    return count ? count : SIZE_MAX;
}

static size_t stack_bytes(void) {
    static const char units[] = "BKMG";
    char *unit = NULL;
    size_t size = strtoul(variable("OMP_STACKSIZE"), &unit, 10);
    unit += strspn(unit, " ");
    const char *found = strchr(units, *unit ? toupper((unsigned char)*unit) : 'K');
    return found ? size << (10 * (found - units)) : 0;
}

static void add_core(cpu_set_t *cores, long core) {
    if (core >= 0 && core < CPU_SETSIZE) {
        CPU_SET((size_t)core, cores);
    }
}

static long number_after(char **at, char sign, long otherwise) {
    long number = **at == sign ? strtol(*at + 1, at, 10) : otherwise;
    return labs(number) <= CPU_SETSIZE ? number : CPU_SETSIZE;
}

cpu_set_t cores_in_list(const char *list) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (char *at = (char *)list; isdigit((unsigned char)*at); at += strspn(at, ", ")) {
        long first = strtol(at, &at, 10);
        long last = number_after(&at, '-', first);
        long stride = number_after(&at, ':', 1);
        for (long core = first; core <= last && core < CPU_SETSIZE && stride > 0; core += stride) {
            add_core(&cores, core);
        }
    }
    return cores;
}

// Repeats the cores as a following ":length:stride" says.
static void add_interval(cpu_set_t *into, const cpu_set_t *cores, char **at) {
    long length = number_after(at, ':', 1);
    long stride = number_after(at, ':', 1);
    for (long core = 0; core < CPU_SETSIZE; core++) {
        for (long i = 0; CPU_ISSET((size_t)core, cores) && i < length; i++) {
            add_core(into, core + i * stride);
        }
    }
}

// Such as "{0,1},{4:2}:3:8". A name such as "cores" lists none, and so allows all.
static cpu_set_t cores_in_places(char **at, int depth) {
    cpu_set_t all;
    CPU_ZERO(&all);
    while (*(*at += strspn(*at, ", ")) == '{' ? depth == 0 : isdigit((unsigned char)**at)) {
        cpu_set_t one;
        CPU_ZERO(&one);
        if (**at == '{') {
            ++*at;
            one = cores_in_places(at, 1);
            *at += **at == '}';
        } else {
            add_core(&one, strtol(*at, at, 10));
        }
        add_interval(&all, &one, at);
    }
    return all;
}

Allowance allowance_read(void) {
    char *places = (char *)variable("OMP_PLACES");
    const char *affinity = variable("GOMP_CPU_AFFINITY");
    const char *bind = variable("OMP_PROC_BIND");
    const char *policy = variable("OMP_WAIT_POLICY");
    Allowance allowance = {
        .thread_limit = count_in("OMP_THREAD_LIMIT"),
        .stack_bytes = stack_bytes(),
        .spin_ns = strcasecmp(policy, "active") == 0 ? ACTIVE_SPIN_NS : USUAL_SPIN_NS,
        .binds = *bind ? strncasecmp(bind, "false", 5) != 0 : *places || *affinity,
    };
    allowance.threads = min_size(count_in("OMP_NUM_THREADS"), allowance.thread_limit);
    allowance.spin_ns = strcasecmp(policy, "passive") == 0 ? 0 : allowance.spin_ns;
    if (allowance.binds) {
        allowance.places = *places ? cores_in_places(&places, 0) : cores_in_list(affinity);
    }
    return allowance;
}

// An OpenMP runtime of the program's own holds the calling thread to one place, which says nothing
// of the rest.
static void add_places_of_openmp(cpu_set_t *cores) {
    int (*places)(void) = NULL;
    int (*size_of)(int place) = NULL;
    void (*list)(int place, int *cores) = NULL;
    const Import imports[] = {
        {"omp_get_num_places", (void *)&places},
        {"omp_get_place_num_procs", (void *)&size_of},
        {"omp_get_place_proc_ids", (void *)&list},
    };
    bool loaded = library_import(RTLD_DEFAULT, imports, COUNT_OF(imports));
    for (int place = 0; loaded && place < places() && size_of(place) <= CPU_SETSIZE; place++) {
        int members[CPU_SETSIZE];
        list(place, members);
        for (int i = size_of(place); i-- > 0;) {
            add_core(cores, members[i]);
        }
    }
}

cpu_set_t allowance_cores(const Allowance *allowance) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) { // More cores than the set holds.
        memset(&cores, 0xFF, sizeof cores);
    }
    if (!allowance->binds) {
        return cores;
    }
    add_places_of_openmp(&cores);
    cpu_set_t listed;
    CPU_AND(&listed, &cores, &allowance->places);
    return CPU_COUNT(&listed) > 0 ? listed : cores;
}
