#include "profile/routes.h"

#include "base/clock.h"
#include "base/median.h"
#include "measure/machine.h"
#include "measure/pcie_timer.h"
#include "memstrat/memstrat.h"
#include "platform/memory.h"
#include "platform/system.h"
#include "profile/fixes.h"
#include "staging/drop_in.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

// Below the first a copy's time is mostly the call's, and above the second its rate is steady.
#define SMALLEST_SAMPLE (2 * MIB)
#define MAX_SAMPLE (256 * MIB)
#define MAX_PIN (64 * MIB)
#define SIMULATED_SAMPLE (4 * MIB)
#define TINY_COPY ((size_t)4)
// A route stops at the fewest runs once it has taken this long.
#define BUDGET_A_ROUTE_S 0.03
enum { FEWEST_RUNS = 3, MAX_RUNS = 51 };

typedef enum { PINNED, PAGEABLE, DROP_IN, FRESH, PINNING, ROUTE_COUNT } TimedRoute;

// The size at which to time each route, which is that of its costliest site; 0 if none needs it.
typedef struct {
    size_t bytes[ROUTE_COUNT][LANE_COUNT];
    double cost_s[ROUTE_COUNT][LANE_COUNT];
    size_t largest;
} NeededTimings;

typedef struct {
    PcieTimer timer; // On the default stream, as a program would be.
    Buffer pageable;
} RouteBuffers;

static void need(NeededTimings *needs, TimedRoute route, Lane lane, const Site *site,
                 size_t bytes) {
    if (site->alone_s > needs->cost_s[route][lane]) {
        needs->cost_s[route][lane] = site->alone_s;
        needs->bytes[route][lane] = max_size(bytes, SMALLEST_SAMPLE);
        needs->largest = max_size(needs->largest, needs->bytes[route][lane]);
    }
}

static NeededTimings needs_of(const Profile *profile) {
    NeededTimings needs = {0};
    for (size_t i = 0; i < profile->site_count; i++) {
        const Site *site = &profile->sites[i];
        if (!site_is_copy(site) || !site_matters(profile, site)) {
            continue;
        }
        Lane lane = site_lane(site);
        bool joins = site_could_join(site);
        size_t bytes = joins ? site->bytes : site->largest_bytes;
        if (joins || site->memory == HOST_PAGEABLE) {
            need(&needs, PINNED, lane, site, bytes);
        }
        if (site->memory == HOST_PAGEABLE) {
            TimedRoute own = site_fills_fresh_memory(site) ? FRESH : DROP_IN;
            need(&needs, joins ? PAGEABLE : own, lane, site, bytes);
            need(&needs, PINNING, UPLOAD, site, min_size(site->distinct_bytes, MAX_PIN));
        }
    }
    return needs;
}

// As a program would, and not by the quicker way of pinned_allocate.
static bool pin_and_free(size_t bytes, Error *error) {
    void *data = NULL;
    return ALLOCATED(error, cudaHostAlloc(&data, bytes, cudaHostAllocDefault), "pinned host",
                     bytes) &&
           CUDA_OK(error, cudaFreeHost(data));
}

static bool queue_copy(const RouteBuffers *buffers, TimedRoute route, Lane lane, void *host,
                       size_t bytes, Error *error) {
    char *device = buffers->timer.device.buffers[0].data;
    enum cudaMemcpyKind kind = lane == UPLOAD ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    Strided array;
    strided_begin(&array, host, bytes);
    return route == DROP_IN || route == FRESH
               ? transfer(device, &array, kind, NULL, 1, error)
               : CUDA_OK(error, cudaMemcpyAsync(lane == UPLOAD ? device : host,
                                                lane == UPLOAD ? host : device, bytes, kind, NULL));
}

static bool time_once(const RouteBuffers *buffers, TimedRoute route, Lane lane, size_t bytes,
                      double *seconds, Error *error) {
    void *host = route == PINNED ? buffers->timer.host.buffers[0].data : buffers->pageable.data;
    if (route == FRESH) { // malloc might hand back pages that it has used before.
        host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (host == MAP_FAILED) {
            return FAIL_NO_MEMORY(error);
        }
    }
    int64_t start = clock_now();
    bool ok = route == PINNING ? pin_and_free(bytes, error)
                               : queue_copy(buffers, route, lane, host, bytes, error);
    ok = ok && pcie_timer_stop(&buffers->timer, start, route == PINNING ? 0 : 1, seconds, error);
    if (route == FRESH) {
        munmap(host, bytes);
    }
    return ok;
}

// `first_s` is the time of the warm-up.
static bool time_route(const RouteBuffers *buffers, TimedRoute route, Lane lane, size_t bytes,
                       double *first_s, double *median_s, Error *error) {
    double seconds[MAX_RUNS] = {0};
    size_t runs = 0;
    bool ok = time_once(buffers, route, lane, bytes, first_s, error);
    int64_t start = clock_now();
    while (ok && runs < MAX_RUNS &&
           (runs < FEWEST_RUNS || seconds_since(start) < BUDGET_A_ROUTE_S)) {
        ok = time_once(buffers, route, lane, bytes, &seconds[runs++], error);
    }
    *median_s = ok ? median_of(seconds, runs) : NAN;
    return ok;
}

static bool time_routes(const RouteBuffers *buffers, const NeededTimings *needs, Routes *routes,
                        Error *error) {
    double *const rates[ROUTE_COUNT][LANE_COUNT] = {
        [PINNED] = {&routes->pinned_bytes_per_s[UPLOAD], NULL,
                    &routes->pinned_bytes_per_s[DOWNLOAD]},
        [PAGEABLE] = {&routes->pageable_bytes_per_s[UPLOAD], NULL,
                      &routes->pageable_bytes_per_s[DOWNLOAD]},
        [DROP_IN] = {&routes->drop_in_bytes_per_s[UPLOAD], NULL,
                     &routes->drop_in_bytes_per_s[DOWNLOAD]},
        [FRESH] = {[DOWNLOAD] = &routes->fresh_bytes_per_s},
        [PINNING] = {[UPLOAD] = &routes->pin_bytes_per_s},
    };
    double first_s = 0;
    bool ok =
        time_route(buffers, PINNED, DOWNLOAD, TINY_COPY, &first_s, &routes->small_copy_s, error);
    for (TimedRoute route = 0; route < ROUTE_COUNT; route++) {
        for (Lane lane = 0; ok && lane < LANE_COUNT; lane++) {
            size_t bytes = min_size(needs->bytes[route][lane], buffers->timer.device.arrays.count);
            if (bytes == 0 || !rates[route][lane]) {
                continue;
            }
            double median_s = NAN;
            ok = time_route(buffers, route, lane, bytes, &first_s, &median_s, error);
            *rates[route][lane] = (double)bytes / median_s;
            if ((route == DROP_IN || route == FRESH) && isnan(routes->drop_in_setup_s)) {
                routes->drop_in_setup_s = fmax(0, first_s - median_s);
            }
        }
    }
    return ok;
}

static bool measure_routes(const Gpu *gpu, Profile *profile, Error *error) {
    NeededTimings needs = needs_of(profile);
    size_t free_bytes = 0;
    if (needs.largest == 0 || !gpu_free_memory(gpu, &free_bytes, error)) {
        return needs.largest == 0;
    }
    // The host holds a pinned, a pageable and a fresh buffer.
    size_t room = min_size(free_bytes / 2, system_available_memory("") / 6);
    size_t bytes =
        min_size(min_size(needs.largest, room), gpu_is_simulated ? SIMULATED_SAMPLE : MAX_SAMPLE);
    if (bytes < SMALLEST_SAMPLE) {
        return FAIL(error, ERROR_UNAVAILABLE, "too little memory is free to time PCIe");
    }
    RouteBuffers buffers = {0};
    if (pcie_timer_open_bytes(&buffers.timer, &(Job){.gpu = gpu, .threads = pool_threads_allowed()},
                              bytes, bytes, DEFAULT_STREAM, error) &&
        device_fill(&buffers.timer.device.buffers[0], 1, error) &&
        pageable_allocate(&buffers.pageable, bytes, error)) {
        memset(buffers.pageable.data, 1, bytes);
        memset(buffers.timer.host.buffers[0].data, 1, buffers.timer.host.arrays.count);
        time_routes(&buffers, &needs, &profile->routes, error);
    }
    memstrat_release_staging();
    buffer_free(&buffers.pageable, error);
    return pcie_timer_close(&buffers.timer, error);
}

static bool find_gpu(const unsigned char uuid[16], size_t *index, Error *error) {
    size_t count = 0;
    bool ok = gpu_count(&count, error);
    for (size_t i = 0; ok && i < count; i++) {
        struct cudaDeviceProp card;
        ok = CUDA_OK(error, cudaGetDeviceProperties(&card, (int)i));
        if (ok && memcmp(card.uuid.bytes, uuid, sizeof card.uuid.bytes) == 0) {
            *index = i;
            break;
        }
    }
    return ok;
}

// A machine that is asked for no strategy opens no GPU, and is described all the same.
static void describe_run(Record *record) {
    record->format = RECORD_FORMAT;
    record->version = MEMSTRAT_VERSION;
    record->created = arena_string(&record->memory, format_now().text);
    record->simulated |= gpu_is_simulated;
    record->device = (Device){.copy_engines = NAN, .peak_bytes_per_s = NAN};
    record->conditions.other_processes = NAN;
    Machine machine;
    const memstrat_pipeline none = {0};
    machine_open(&machine, &(Request){.pipeline = &none, .rank = NAN}, record, &(Error){0});
    machine_close(&machine);
}

void profile_add_fixes(Record *record, const unsigned char device_uuid[16]) {
    Profile *profile = &record->profile;
    Error error = {0};
    size_t index = 0;
    Gpu gpu;
    describe_run(record);
    profile->routes = routes_unmeasured();
    if (profile->processes > 0 && find_gpu(device_uuid, &index, &error) &&
        gpu_describe(index, &record->memory, &gpu, &error)) {
        record->device = gpu.facts;
        int previous = -1;
        if (gpu_enter(&gpu, &previous, &error)) {
            measure_routes(&gpu, profile, &error);
        }
        gpu_leave(previous, &error);
    }
    if (error.kind != ERROR_NONE) {
        profile->routes = routes_unmeasured();
        profile->routes.error = arena_string(&record->memory, error.text);
    }
    fixes_choose(profile);
}
