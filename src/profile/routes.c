#include "profile/routes.h"

#include "base/clock.h"
#include "base/median.h"
#include "base/thresholds.h"
#include "measure/machine.h"
#include "measure/pcie_timer.h"
#include "memstrat/memstrat.h"
#include "platform/memory.h"
#include "platform/system.h"
#include "profile/fixes.h"
#include "profile/sites.h"
#include "staging/drop_in.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

// Below the first nothing is staged, and above the second its rate is steady.
#define SMALLEST_SAMPLE COPY_BY_DRIVER
#define MAX_SAMPLE (256 * MIB)
#define MAX_PIN (64 * MIB)
#define SIMULATED_SAMPLE (4 * MIB)
#define TINY_COPY ((size_t)4)
// A route stops at the fewest runs once it has taken this long.
#define BUDGET_A_ROUTE_S 0.03
// Long enough for the copying threads to fall asleep.
#define MAX_PAUSE_S 1e-3
enum { FEWEST_RUNS = 3, MAX_RUNS = 51 };

typedef enum { PINNED, PAGEABLE, DROP_IN, FRESH, PINNING, FILLING, ROUTE_COUNT } TimedRoute;

// The calls that a route would make. Their time is that of as many calls of the mean size.
typedef struct {
    size_t bytes;
    size_t count;
} RouteCalls;

typedef struct {
    RouteCalls calls[ROUTE_COUNT][LANE_COUNT];
    size_t host_bytes;   // That the staged copies range over, which decides what the caches hold.
    double pause_s;      // Between two of them.
    bool has_huge_pages; // In new arrays, as NumPy asks for them.
} NeededTimings;

typedef struct {
    PcieTimer timer; // On the default stream, as a program would be.
    Buffer pageable;
    NeededTimings needs;
} RouteBuffers;

static void need(NeededTimings *needs, TimedRoute route, Lane lane, size_t bytes, size_t count) {
    needs->calls[route][lane].bytes += bytes;
    needs->calls[route][lane].count += count;
}

static size_t sample_bytes(RouteCalls calls) {
    return calls.count ? max_size(calls.bytes / calls.count, SMALLEST_SAMPLE) : 0;
}

static void need_for_lines(NeededTimings *needs, const Site *site) {
    Lane lane = site_lane(site);
    bool joins = site_could_join(site);
    if (joins || site->memory == HOST_PAGEABLE) {
        need(needs, PINNED, lane, site->bytes, joins ? 1 : site->count);
    }
    if (site->memory == HOST_PAGEABLE) {
        need(needs, PAGEABLE, lane, joins ? site->bytes : 0, joins);
        need(needs, PINNING, UPLOAD, min_size(site->distinct_bytes, MAX_PIN), 1);
    }
}

static void need_for_staging(NeededTimings *needs, const Profile *profile) {
    double copying_s = 0;
    size_t numpy_bytes = 0;
    for (const Site *site = profile->sites; site < profile->sites + profile->site_count; site++) {
        if (site_could_drop_in(site)) {
            need(needs, DROP_IN, UPLOAD, site->bytes, site->count);
            needs->host_bytes += site->distinct_bytes;
            copying_s += site->alone_s + site->filling_s;
        } else if (site_could_boost(profile, site)) {
            need(needs, DROP_IN, site_lane(site), site->large_bytes, site->large_count);
            needs->host_bytes += site->distinct_bytes;
            copying_s += site->large_s;
            need(needs, PAGEABLE, site_lane(site), site->large_bytes, site->large_count);
            if (site->kind == SITE_DOWNLOAD) {
                need(needs, FRESH, DOWNLOAD, site->large_bytes, site->large_count);
                bool is_numpy = site_is_in_python(site) && !same_text(site->place.library, "torch");
                numpy_bytes += is_numpy ? site->large_bytes : 0;
            }
        }
    }
    size_t count = needs->calls[DROP_IN][UPLOAD].count + needs->calls[DROP_IN][DOWNLOAD].count;
    double between_s = profile->wall_s - profile->part_s[PART_START_UP] - copying_s;
    needs->pause_s = fmin(MAX_PAUSE_S, between_s / (double)count);
    needs->has_huge_pages = numpy_bytes > needs->calls[FRESH][DOWNLOAD].bytes / 2;
}

// As boost judges it. Where it cannot, those routes have no rate, and so no saving.
static bool staging_can_gain(const Gpu *gpu) {
    return pool_threads_allowed() > 1 && !gpu->facts.integrated && !gpu->facts.host_page_tables;
}

static NeededTimings needs_of(const Gpu *gpu, const Profile *profile) {
    NeededTimings needs = {0};
    for (const Site *site = profile->sites; site < profile->sites + profile->site_count; site++) {
        if (site_is_copy(site) && site_matters(profile, site)) {
            need_for_lines(&needs, site);
        }
        if (site->library_staged_bytes >= COPY_BY_DRIVER || site_is_unjudged(profile, site)) {
            need(&needs, FILLING, UPLOAD, site->bytes, site->count);
        }
    }
    if (staging_can_gain(gpu)) {
        need_for_staging(&needs, profile);
    }
    return needs;
}

static size_t largest_sample(const NeededTimings *needs) {
    size_t largest = 0;
    for (TimedRoute route = 0; route < ROUTE_COUNT; route++) {
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            largest = max_size(largest, sample_bytes(needs->calls[route][lane]));
        }
    }
    return largest;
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

// Each run takes the next stretch of as much memory as the program's copies ranged over.
static void *host_memory(const RouteBuffers *buffers, TimedRoute route, size_t bytes, size_t run) {
    if (route == PINNED) {
        return buffers->timer.host.buffers[0].data;
    }
    if (route == FRESH) { // malloc might hand back pages that it has used before.
        void *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (host != MAP_FAILED && buffers->needs.has_huge_pages) {
            (void)madvise(host, bytes, MADV_HUGEPAGE);
        }
        return host == MAP_FAILED ? NULL : host;
    }
    size_t range = min_size(buffers->needs.host_bytes, buffers->pageable.bytes);
    return (char *)buffers->pageable.data + run % max_size(1, range / bytes) * bytes;
}

static bool time_once(const RouteBuffers *buffers, TimedRoute route, Lane lane, size_t bytes,
                      size_t run, double *seconds, Error *error) {
    void *host = host_memory(buffers, route, bytes, run);
    if (!host) {
        return FAIL_NO_MEMORY(error);
    }
    int64_t paused = clock_now();
    while ((route == DROP_IN || route == FRESH) && seconds_since(paused) < buffers->needs.pause_s) {
        // Busy, as the program was.
    }
    int64_t start = clock_now();
    bool ok = true;
    if (route == FILLING) {
        memcpy(buffers->timer.host.buffers[0].data, host, bytes);
    } else {
        ok = route == PINNING ? pin_and_free(bytes, error)
                              : queue_copy(buffers, route, lane, host, bytes, error);
    }
    ok = ok && pcie_timer_stop(&buffers->timer, start, route < PINNING ? 1 : 0, seconds, error);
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
    bool ok = time_once(buffers, route, lane, bytes, 0, first_s, error);
    int64_t start = clock_now();
    while (ok && runs < MAX_RUNS &&
           (runs < FEWEST_RUNS || seconds_since(start) < BUDGET_A_ROUTE_S)) {
        ok = time_once(buffers, route, lane, bytes, runs + 1, &seconds[runs], error);
        runs++;
    }
    *median_s = ok ? median_of(seconds, runs) : NAN;
    return ok;
}

static bool time_routes(const RouteBuffers *buffers, Routes *routes, Error *error) {
    double *const rates[ROUTE_COUNT][LANE_COUNT] = {
        [PINNED] = {&routes->pinned_bytes_per_s[UPLOAD], NULL,
                    &routes->pinned_bytes_per_s[DOWNLOAD]},
        [PAGEABLE] = {&routes->pageable_bytes_per_s[UPLOAD], NULL,
                      &routes->pageable_bytes_per_s[DOWNLOAD]},
        [DROP_IN] = {&routes->drop_in_bytes_per_s[UPLOAD], NULL,
                     &routes->drop_in_bytes_per_s[DOWNLOAD]},
        [FRESH] = {[DOWNLOAD] = &routes->fresh_bytes_per_s},
        [PINNING] = {[UPLOAD] = &routes->pin_bytes_per_s},
        [FILLING] = {[UPLOAD] = &routes->fill_bytes_per_s},
    };
    double first_s = 0;
    bool ok =
        time_route(buffers, PINNED, DOWNLOAD, TINY_COPY, &first_s, &routes->small_copy_s, error);
    for (TimedRoute route = 0; route < ROUTE_COUNT; route++) {
        for (Lane lane = 0; ok && lane < LANE_COUNT; lane++) {
            size_t bytes = min_size(sample_bytes(buffers->needs.calls[route][lane]),
                                    buffers->timer.device.arrays.count);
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
    NeededTimings needs = needs_of(gpu, profile);
    size_t largest = largest_sample(&needs);
    size_t free_bytes = 0;
    if (largest == 0 || !gpu_free_memory(gpu, &free_bytes, error)) {
        return largest == 0;
    }
    // The host holds a pinned, a pageable and a fresh buffer.
    size_t room = min_size(free_bytes / 2, system_available_memory("") / 6);
    room = min_size(room, gpu_is_simulated ? SIMULATED_SAMPLE : MAX_SAMPLE);
    size_t bytes = min_size(largest, room);
    size_t pageable_bytes = min_size(max_size(largest, needs.host_bytes), room);
    if (bytes < SMALLEST_SAMPLE) {
        return FAIL(error, ERROR_UNAVAILABLE, "too little memory is free to time PCIe");
    }
    RouteBuffers buffers = {.needs = needs};
    if (pcie_timer_open_bytes(&buffers.timer, &(Job){.gpu = gpu, .threads = pool_threads_allowed()},
                              bytes, bytes, DEFAULT_STREAM, error) &&
        device_fill(&buffers.timer.device.buffers[0], 1, error) &&
        pageable_allocate(&buffers.pageable, pageable_bytes, error)) {
        memset(buffers.pageable.data, 1, pageable_bytes);
        memset(buffers.timer.host.buffers[0].data, 1, buffers.timer.host.arrays.count);
        time_routes(&buffers, &profile->routes, error);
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
