// Usage: scenarios NAME. Situations in which other preloaded libraries have failed, in a program
// that links the driver. Each checks its bytes, and prints what the driver may choose.
#include "boost/calls.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define CHECK(call) require((call) == CUDA_SUCCESS, #call, __LINE__)

// The driver returns from a small asynchronous upload at once, even on a busy stream.
enum { SMALL = 3 << 19, MEDIUM = 8 << 20, LARGE = 40 << 20, MAX_THREADS = 24 };

static CUcontext context;
static char *program;

static void require(bool holds, const char *text, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s failed\n", line, text);
        abort();
    }
}

static void use_gpu(CUdevice device) {
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
}

static CUstream new_stream(unsigned flags) {
    CUstream stream = NULL;
    CHECK(cuStreamCreate(&stream, flags));
    return stream;
}

typedef struct {
    unsigned *sent, *received;
    CUdeviceptr device;
    size_t size;
} Trip;

static void renew(Trip trip) {
    static atomic_uint trips;
    unsigned salt = ++trips * 2654435761U;
    for (unsigned i = 0; i < trip.size / sizeof i; i++) {
        trip.sent[i] = salt + i;
    }
}

static Trip new_trip(size_t size) {
    Trip trip = {malloc(size), malloc(size), 0, size};
    REQUIRE(trip.sent && trip.received);
    CHECK(cuMemAlloc(&trip.device, size));
    renew(trip);
    return trip;
}

static void come_back(Trip trip, CUstream stream) {
    CHECK(cuMemcpyDtoHAsync(trip.received, trip.device, trip.size, stream));
    REQUIRE(memcmp(trip.sent, trip.received, trip.size) == 0);
}

static void travel(Trip trip, CUstream stream) {
    renew(trip);
    CHECK(cuMemcpyHtoDAsync(trip.device, trip.sent, trip.size, stream));
    come_back(trip, stream);
}

static void end_trip(Trip trip) {
    free(trip.sent);
    free(trip.received);
}

// Two copies, large enough for staging to begin.
static void round_trip(void) {
    Trip trip = new_trip(LARGE);
    travel(trip, NULL);
    end_trip(trip);
}

static sem_t gate;
static atomic_bool gave_up;

static void wait_at_gate(void *unused) {
    (void)unused;
    struct timespec limit = {time(NULL) + 3};
    gave_up = sem_timedwait(&gate, &limit) != 0;
}

// The work on `held` waits for this thread, so an upload that waits for that work never ends.
static void upload_behind_gate(const char *name, CUstream held, CUstream stream, size_t size) {
    Trip trip = new_trip(size);
    CHECK(cuCtxSynchronize());
    REQUIRE(sem_init(&gate, 0, 0) == 0);
    CHECK(cuLaunchHostFunc(held, wait_at_gate, NULL));
    CHECK(cuMemcpyHtoDAsync(trip.device, trip.sent, size, stream));
    sem_post(&gate);
    CHECK(cuCtxSynchronize());
    printf("%s: %s\n", name, gave_up ? "deadlock" : "returned");
    come_back(trip, stream);
    end_trip(trip);
}

static void no_deadlock(void) {
    CUstream blocking = new_stream(0);
    CUstream apart = new_stream(CU_STREAM_NON_BLOCKING);
    upload_behind_gate("the set-up, beside a busy stream", blocking, apart, LARGE);
    upload_behind_gate("a busy stream", apart, apart, SMALL);
    upload_behind_gate("the busy legacy stream", NULL, NULL, SMALL);
    upload_behind_gate("blocking behind legacy", NULL, blocking, SMALL);
    upload_behind_gate("per-thread behind legacy", NULL, CU_STREAM_PER_THREAD, SMALL);
    upload_behind_gate("legacy behind blocking", blocking, NULL, SMALL);
    upload_behind_gate("beside the busy legacy stream", NULL, apart, SMALL);
}

static void renew_late(void *trip) {
    usleep(20000);
    renew(*(Trip *)trip);
}

// A synchronous upload reads its source only after the work that its stream waits for.
static void late_source(void) {
    Trip trip = new_trip(LARGE);
    CUstream writers[] = {NULL, new_stream(0), CU_STREAM_PER_THREAD};
    for (size_t i = 0; i < 3; i++) {
        CHECK(cuLaunchHostFunc(writers[i], renew_late, &trip));
        CHECK(cuMemcpyHtoD(trip.device, trip.sent, trip.size));
        come_back(trip, NULL);
    }
    CHECK(cuLaunchHostFunc(NULL, renew_late, &trip));
    CHECK(cuMemcpyHtoDAsync(trip.device, trip.sent, trip.size, writers[1]));
    CHECK(cuCtxSynchronize());
    come_back(trip, NULL);
    end_trip(trip);
}

static void *upload_on_thread(void *trip) {
    CHECK(cuCtxSetCurrent(context));
    (void)cuMemcpyHtoD(((Trip *)trip)->device, ((Trip *)trip)->sent, LARGE);
    return NULL;
}

static void *upload_when_cancelled(void *trip) {
    pthread_cancel(pthread_self());
    return upload_on_thread(trip);
}

// Either makes the first large copy, which sets up the most.
static void on_odd_thread(void *(*run)(void *), size_t stack_bytes) {
    Trip trip = new_trip(LARGE);
    pthread_t thread;
    pthread_attr_t attributes;
    REQUIRE(pthread_attr_init(&attributes) == 0 &&
            pthread_attr_setstacksize(&attributes, stack_bytes) == 0 &&
            pthread_create(&thread, &attributes, run, &trip) == 0 &&
            pthread_join(thread, NULL) == 0);
    travel(trip, NULL);
    end_trip(trip);
}

static void cancelled(void) {
    on_odd_thread(upload_when_cancelled, 1 << 20);
}

static void small_stack(void) {
    on_odd_thread(upload_on_thread, 24 << 10);
}

// The driver leaves little of a synchronous upload unfinished, so a staged one must leave none.
static void finished_on_return(void) {
    Trip trip = new_trip(LARGE);
    CHECK(cuMemcpyHtoD(trip.device, trip.sent, trip.size));
    const char *preloads = getenv("LD_PRELOAD");
    REQUIRE(!preloads || !strstr(preloads, "memstrat-boost") ||
            cuStreamQuery(NULL) == CUDA_SUCCESS);
    come_back(trip, NULL);
    end_trip(trip);
}

static pthread_barrier_t barrier;

static void *travel_in_thread(void *size) {
    CHECK(cuCtxSetCurrent(context));
    Trip trip = new_trip(*(size_t *)size);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    travel(trip, stream);
    travel(trip, stream);
    end_trip(trip);
    return NULL;
}

// A stream, if given, is captured in the global mode while they copy.
static void run_threads(unsigned count, size_t size, CUstream captured) {
    pthread_t threads[MAX_THREADS];
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (unsigned i = 0; i < count; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, travel_in_thread, &size) == 0);
    }
    pthread_barrier_wait(&barrier);
    if (captured) {
        CHECK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    }
    pthread_barrier_wait(&barrier);
    for (unsigned i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void threads(void) {
    round_trip();
    run_threads(MAX_THREADS, MEDIUM, NULL);
}

static void capture(void) {
    Trip trip = new_trip(LARGE);
    CUstream stream = new_stream(0);
    CUgraph graph = NULL;
    CUgraphExec ready = NULL;
    run_threads(1, LARGE, stream);
    CHECK(cuMemcpyHtoDAsync(trip.device, trip.sent, trip.size, stream));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&ready, graph, 0));
    renew(trip);
    CHECK(cuGraphLaunch(ready, stream));
    come_back(trip, stream);
    CHECK(cuGraphExecDestroy(ready));
    CHECK(cuGraphDestroy(graph));
    end_trip(trip);
}

static void two_gpus(void) {
    int count = 0;
    CHECK(cuDeviceGetCount(&count));
    Trip first = new_trip(LARGE);
    CUstream first_stream = new_stream(0);
    for (int i = 0; i < 4; i++) {
        use_gpu(i % 2 % count);
        round_trip();
    }
    travel(first, first_stream); // The other GPU is current.
    end_trip(first);
}

// The program's pinned memory may get an address that the library had before the reset.
static void reset(void) {
    static const char zeros[SMALL];
    for (int i = 0; i < 3; i++) {
        void *pinned = NULL;
        CHECK(cuMemHostAlloc(&pinned, SMALL, 0));
        memset(pinned, 0, SMALL);
        round_trip();
        REQUIRE(memcmp(pinned, zeros, SMALL) == 0);
        CHECK(cuDevicePrimaryCtxReset(0));
        use_gpu(0);
    }
}

static void release(void) {
    for (int i = 0; i < 3; i++) {
        round_trip();
        CHECK(cuDevicePrimaryCtxRelease(0));
        use_gpu(0);
    }
}

// The rows are pageable, but the driver goes by the pointer, which is pinned.
static void rows_past_a_pin(void) {
    enum { PITCH = 1 << 19, PAGE = 4096 };
    Trip trip = new_trip(LARGE);
    travel(trip, NULL);
    char *host = aligned_alloc(PAGE, LARGE);
    CHECK(cuMemHostRegister(host, PAGE, 0));
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = trip.device,
                          .srcPitch = PITCH,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = host,
                          .dstY = 1,
                          .dstPitch = PITCH,
                          .WidthInBytes = PITCH,
                          .Height = LARGE / PITCH - 1};
    printf("%d\n", cuMemcpy2DAsync(&rows, NULL));
    CHECK(cuCtxSynchronize());
}

static void no_context(void) {
    Trip trip = new_trip(LARGE);
    travel(trip, NULL);
    CHECK(cuCtxSetCurrent(NULL));
    printf("%d\n", cuMemcpyHtoD(trip.device, trip.sent, trip.size));
    end_trip(trip);
}

static void await(pid_t child) {
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

// A child of a process that has started CUDA is refused by the driver, and must still end.
static void fork_and_exec(void) {
    Trip trip = new_trip(LARGE);
    travel(trip, NULL);
    pid_t child = fork();
    if (child == 0) {
        printf("%d\n", cuMemcpyHtoD(trip.device, trip.sent, trip.size));
        exit(0);
    }
    await(child);
    travel(trip, NULL);
    child = fork();
    if (child == 0) {
        execl(program, program, "round_trip", (char *)NULL);
        _exit(127);
    }
    travel(trip, NULL);
    await(child);
    end_trip(trip);
}

static const char *home_of(void *function) {
    Dl_info place;
    return function && dladdr(function, &place) ? strrchr(place.dli_fname, '/') + 1 : "nowhere";
}

// The functions that the library does not know must be the driver's own, and none may be made up.
static void look_ups(void) {
    int newest = 0;
    CHECK(cuDriverGetVersion(&newest));
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    const char *names[] = {"cuMemcpyBatchAsync", "cuMemcpyBatchAsync_v2", "cuMemcpyHtoD",
                           "cuMemcpyHtoD_v2",    "cuMemcpyNot",           ""};
    const int versions[] = {0, 2000, 3020, 12000, 12080, 13000, newest, newest + 10};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        printf("%s: %d %d\n", names[i], dlsym(driver, names[i]) != NULL,
               dlsym(RTLD_DEFAULT, names[i]) != NULL);
        for (size_t j = 0; j < sizeof versions / sizeof *versions; j++) {
            void *found = NULL;
            CUdriverProcAddressQueryResult status = 0;
            CUresult result = cuGetProcAddress(names[i], &found, versions[j], 0, &status);
            printf("in %d: %d %d %d\n", versions[j], result, status, found != NULL);
        }
    }
    void *found = NULL;
    CHECK(cuGetProcAddress("cuMemcpyHtoD", &found, 2000, 0, NULL));
    puts(home_of(found));
    CHECK(cuGetProcAddress("cuGetExportTable", &found, 12000, 0, NULL));
    puts(home_of(found));
    if (dlsym(driver, "cuMemcpyHtoD_v3")) {
        CHECK(cuGetProcAddress("cuMemcpyHtoD", &found, newest, 0, NULL));
        puts(home_of(found));
    }
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
#define ONE(name) {#name, name}
        ONE(round_trip),    ONE(no_deadlock), ONE(threads),           ONE(capture),
        ONE(two_gpus),      ONE(reset),       ONE(release),           ONE(no_context),
        ONE(fork_and_exec), ONE(look_ups),    ONE(late_source),       ONE(rows_past_a_pin),
        ONE(cancelled),     ONE(small_stack), ONE(finished_on_return)};
    program = arguments[0];
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            use_gpu(0);
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
