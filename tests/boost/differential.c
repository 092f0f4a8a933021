// Usage: differential ROUTE FIRST_SEED SEEDS. Makes random sequences of copies, and prints every
// return code and hashes of the memory. The sequences have no races, so two runs print the same.
#include "base/common.h"
#include "boost/calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MEBIBYTE ((size_t)1 << 20)
#define CAPACITY (42 * MEBIBYTE)
#define SHOW(call) printf("%.*s %d\n", (int)strcspn(#call, "("), #call, (int)(call))

enum { STEPS = 80, MAX_BATCH = 4, DEVICE_BUFFERS = 2 };
enum { PAGEABLE, ALSO_PAGEABLE, MAPPED_FILE, PINNED, PARTLY_PINNED, HOST_BUFFERS };
enum { DEFAULT, LEGACY, PER_THREAD, BLOCKING, NON_BLOCKING, ALSO_NON_BLOCKING, STREAMS, IDLE };
typedef enum { TYPED, UNIFIED, ROWS, UNALIGNED_ROWS, FORMS } Form;
typedef enum { SOUND, PAST_THE_END, NO_DEVICE_ADDRESS, BAD_SHAPE, FLAWS } Flaw;

typedef struct {
    char *host;
    CUdeviceptr address;
    size_t user; // The stream behind whose work the buffer is free.
} Buffer;

typedef struct {
    Buffer *host, *device;
    size_t host_at, device_at, size, stream;
    bool up, waits;
    Form form;
    Flaw flaw;
} Copy;

typedef struct {
    char *at;
    size_t size;
    uint64_t value;
} Job;

static Calls cu;
static Buffer hosts[HOST_BUFFERS], devices[DEVICE_BUFFERS];
static CUstream streams[STREAMS];
static CUevent event;
static Job jobs[STEPS];
static uint64_t state;

static size_t below(size_t limit) {
    state += 0x9E3779B97F4A7C15U;
    return mix64(state) % limit;
}

static void fill(void *data) {
    Job job = *(Job *)data;
    for (size_t i = 0; i + 8 <= job.size; i += 8) {
        job.value = job.value * 0x9E3779B97F4A7C15U + 1;
        memcpy(job.at + i, &job.value, 8);
    }
}

static void hash(void *data) {
    Job *job = data;
    uint64_t sum = 0;
    uint64_t word = 0;
    for (size_t i = 0; i + 8 <= job->size; i += 8) {
        memcpy(&word, job->at + i, 8);
        sum = ((sum << 23 | sum >> 41) ^ word) * 0x9E3779B97F4A7C15U;
    }
    memcpy(&word, job->at + job->size / 8 * 8, job->size % 8);
    job->value = sum ^ word;
}

static void show_hash(const Buffer *buffer, size_t at, size_t size) {
    Job job = {buffer->host + at, size};
    hash(&job);
    printf("hash %016" PRIx64 "\n", job.value);
}

static void refill(const Buffer *buffer, size_t at, size_t size) {
    fill(&(Job){buffer->host + at, size, below(SIZE_MAX)});
}

static bool is_legacy(size_t stream) {
    return stream == LEGACY || (stream == DEFAULT && !cu.per_thread);
}

static void settle(Buffer *buffer) {
    if (buffer->user != IDLE && below(2)) {
        SHOW(cu.StreamSynchronize(streams[buffer->user]));
    } else if (buffer->user != IDLE) {
        SHOW(cu.EventRecord(event, streams[buffer->user]));
        SHOW(cu.EventSynchronize(event));
    }
    buffer->user = IDLE;
}

// The legacy stream orders itself with the blocking ones, if the next call does queue something.
static void hand_over(Buffer *buffer, size_t stream, bool queues) {
    size_t user = buffer->user;
    bool implied =
        queues && user <= BLOCKING && stream <= BLOCKING && (is_legacy(user) || is_legacy(stream));
    if (user != IDLE && user != stream && !implied) {
        SHOW(cu.EventRecord(event, streams[user]));
        SHOW(cu.StreamWaitEvent(streams[stream], event, 0));
    }
    buffer->user = stream;
}

static size_t random_size(void) {
    static const size_t limits[] = {1, 1 << 16, 2 << 20, 4 << 20, 4 << 20, 9 << 20, 9 << 20};
    switch (below(12)) {
    case 0:
        return 40 * MEBIBYTE - below(2) * below(30 * MEBIBYTE);
    case 1:
    case 2:
        return (MEBIBYTE << below(5)) + below(3) - 1;
    default:
        return below(limits[below(sizeof limits / sizeof *limits)]);
    }
}

// Most lie near the start, so that they overlap, and an error in their order shows.
static size_t random_offset(size_t size) {
    size_t offset = below(below(4) ? 8192 : CAPACITY - MEBIBYTE - size);
    return below(2) ? offset : offset / 4096 * 4096;
}

static Copy random_copy(void) {
    Copy copy = {.size = random_size()};
    copy.host = &hosts[below(HOST_BUFFERS)];
    copy.device = &devices[below(DEVICE_BUFFERS)];
    copy.host_at = random_offset(copy.size);
    copy.device_at = random_offset(copy.size);
    copy.up = below(2);
    copy.waits = below(3) == 0;
    copy.stream = copy.waits ? DEFAULT : below(STREAMS);
    copy.form = (Form)below(FORMS);
    copy.flaw = below(8) ? SOUND : (Flaw)below(FLAWS);
    return copy;
}

static CUdeviceptr device_address(const Copy *copy) {
    if (copy->flaw == PAST_THE_END) {
        return copy->device->address + CAPACITY - copy->size / 2 - 1;
    }
    bool missing = copy->flaw == NO_DEVICE_ADDRESS && copy->form == TYPED;
    return missing ? 0 : copy->device->address + copy->device_at;
}

// The rows stay within the copy's bytes on both sides.
static CUDA_MEMCPY2D random_rows(const Copy *copy) {
    size_t pitch = (size_t)512 << below(13);
    size_t width = below(2) ? pitch : pitch - below(pitch / 2);
    size_t host_pitch = width + below(2) * below(pitch - width + 1);
    size_t height = copy->size / pitch;
    size_t y = height > 1 ? below(2) : 0;
    size_t x = below(host_pitch - width + 1);
    char *host = copy->host->host + copy->host_at;
    CUdeviceptr device = device_address(copy);
    host_pitch = copy->flaw == BAD_SHAPE ? width - 1 : host_pitch;
    CUmemorytype host_type = copy->flaw || below(3) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_UNIFIED;
    CUmemorytype type = host_type == CU_MEMORYTYPE_HOST ? CU_MEMORYTYPE_DEVICE : host_type;
    printf("rows %zu of %zu, pitches %zu %zu, at %zu %zu\n", height - y, width, host_pitch, pitch,
           x, y);
    if (copy->up) {
        return (CUDA_MEMCPY2D){
            x,      y,    host_type, host,  (CUdeviceptr)host, NULL, host_pitch, 0, y, type, NULL,
            device, NULL, pitch,     width, height - y};
    }
    return (CUDA_MEMCPY2D){0,     y,          type,  NULL,      device, NULL,
                           pitch, x,          y,     host_type, host,   (CUdeviceptr)host,
                           NULL,  host_pitch, width, height - y};
}

static void describe(const Copy *copy, const char *what) {
    printf("%s %s of %zu, host %td at %zu, device %td at %zu, stream %zu, form %d, flaw %d\n", what,
           copy->up ? "up" : "down", copy->size, copy->host - hosts, copy->host_at,
           copy->device - devices, copy->device_at, copy->stream, copy->form, copy->flaw);
}

static CUresult issue(const Copy *copy) {
    char *host = copy->host->host + copy->host_at;
    CUdeviceptr device = device_address(copy);
    CUstream stream = streams[copy->stream];
    size_t size = copy->size;
    describe(copy, copy->waits ? "copy" : "asynchronous copy");
    if (copy->form == UNIFIED) {
        CUdeviceptr to = copy->up ? device : (CUdeviceptr)host;
        CUdeviceptr from = copy->up ? (CUdeviceptr)host : device;
        return copy->waits ? cu.Memcpy(to, from, size) : cu.MemcpyAsync(to, from, size, stream);
    }
    if (copy->form == TYPED && copy->up) {
        return copy->waits ? cu.MemcpyHtoD(device, host, size)
                           : cu.MemcpyHtoDAsync(device, host, size, stream);
    }
    if (copy->form == TYPED) {
        return copy->waits ? cu.MemcpyDtoH(host, device, size)
                           : cu.MemcpyDtoHAsync(host, device, size, stream);
    }
    CUDA_MEMCPY2D rows = random_rows(copy);
    if (!copy->waits) {
        return cu.Memcpy2DAsync(&rows, stream);
    }
    return copy->form == ROWS ? cu.Memcpy2D(&rows) : cu.Memcpy2DUnaligned(&rows);
}

static void copy_once(void) {
    Copy copy = random_copy();
    bool pageable = copy.host < &hosts[PINNED];
    bool partly = copy.host == &hosts[PARTLY_PINNED];
    bool queues = copy.size > 0 && !copy.flaw && !partly && copy.form <= UNIFIED;
    // Only a large synchronous upload is sure to read pageable memory after the earlier work.
    bool ordered = queues && (!copy.up || (copy.waits && copy.size >= 4 * MEBIBYTE));
    if (partly || (pageable && !ordered)) {
        settle(copy.host);
    }
    hand_over(copy.host, copy.stream, queues);
    hand_over(copy.device, copy.stream, queues);
    if (ordered && copy.up) {
        static Job source; // The last one has run, as the copy waits for it.
        source = (Job){copy.host->host + copy.host_at, copy.size, below(SIZE_MAX)};
        SHOW(cu.LaunchHostFunc(streams[copy.stream], fill, &source));
    }
    SHOW(issue(&copy));
    if (pageable || (copy.waits && queues)) { // The host's side is done with on return.
        copy.host->user = IDLE;
        (copy.up ? refill : show_hash)(copy.host, copy.host_at, copy.size);
    }
}

static void copy_batch(void) {
    Copy copy = random_copy();
    copy.stream = below(8) ? PER_THREAD + below(STREAMS - PER_THREAD) : below(STREAMS);
    copy.form = UNIFIED;
    BatchAttributes attributes = {copy.up ? IN_STREAM_ORDER + (int)below(3) : IN_STREAM_ORDER};
    if (attributes.order != IN_STREAM_ORDER || copy.host != &hosts[PINNED]) {
        settle(copy.host);
    }
    hand_over(copy.host, copy.stream, false);
    hand_over(copy.device, copy.stream, false);
    if (copy.up && attributes.order == IN_STREAM_ORDER && copy.host != &hosts[PARTLY_PINNED]) {
        static Job source; // The last one has run, as the batch is waited for.
        source = (Job){copy.host->host + copy.host_at, copy.size, below(SIZE_MAX)};
        SHOW(cu.LaunchHostFunc(streams[copy.stream], fill, &source));
    }
    CUdeviceptr to[MAX_BATCH];
    CUdeviceptr from[MAX_BATCH];
    size_t sizes[MAX_BATCH];
    size_t count = 1 + below(MAX_BATCH);
    for (size_t i = 0, at = 0; i < count; at += sizes[i++]) {
        bool up = copy.up && (attributes.order != IN_STREAM_ORDER || below(4));
        sizes[i] = i + 1 == count ? copy.size - at : below(copy.size - at + 1);
        (up ? to : from)[i] = device_address(&copy) + at;
        (up ? from : to)[i] = copy.host->address + copy.host_at + at;
        if (copy.flaw == PAST_THE_END) { // Further ones would begin outside the allocation.
            sizes[i] = copy.size;
            count = 1;
        }
    }
    attributes.order = copy.flaw == BAD_SHAPE ? 0 : attributes.order;
    describe(&copy, "batch");
    size_t first = 0;
    size_t failed = 0;
    CUstream stream = streams[copy.stream];
    CUresult result = CUDA_ERROR_NOT_FOUND;
    if (cu.batch_13 && (below(2) || !cu.batch_12)) {
        result = cu.batch_13(to, from, sizes, count, &attributes, &first, 1, stream);
    } else if (cu.batch_12) {
        result = cu.batch_12(to, from, sizes, count, &attributes, &first, 1, &failed, stream);
    }
    printf("%zu in order %d: %d at %zu\n", count, attributes.order, result, result ? failed : 0);
    if (attributes.order == DURING_THE_CALL) {
        refill(copy.host, copy.host_at, copy.size);
    } else {
        settle(copy.host);
        show_hash(copy.host, copy.host_at, copy.size);
    }
}

// It stands for a kernel.
static void copy_on_device(void) {
    Copy copy = random_copy();
    Buffer *source = &devices[copy.device == devices];
    hand_over(source, copy.stream, copy.size > 0);
    hand_over(copy.device, copy.stream, copy.size > 0);
    SHOW(cu.MemcpyAsync(copy.device->address + copy.device_at, source->address + copy.host_at,
                        copy.size, streams[copy.stream]));
}

static void run_on_host(Job *job) {
    Copy copy = random_copy();
    *job = (Job){copy.host->host + copy.host_at, copy.size, below(SIZE_MAX)};
    hand_over(copy.host, copy.stream, true);
    SHOW(cu.LaunchHostFunc(streams[copy.stream], copy.up ? fill : hash, job));
}

// A replay must use the host's memory as it is then. Another stream copies during the capture.
static void capture_and_replay(void) {
    Copy copy = random_copy();
    Copy beside = random_copy();
    copy.stream = BLOCKING + below(2);
    copy.host = &hosts[ALSO_PAGEABLE + below(3)];
    beside.stream = ALSO_NON_BLOCKING;
    beside.host = &hosts[PAGEABLE];
    beside.device = &devices[copy.device == devices];
    copy.waits = beside.waits = false;
    copy.flaw = beside.flaw = SOUND;
    settle(copy.host);
    settle(beside.host);
    hand_over(copy.device, copy.stream, false);
    hand_over(beside.device, beside.stream, false);
    CUstream stream = streams[copy.stream];
    CUgraph graph = NULL;
    CUgraphExec ready = NULL;
    SHOW(cu.StreamBeginCapture(stream, (CUstreamCaptureMode)below(3)));
    SHOW(issue(&copy));
    SHOW(issue(&beside));
    SHOW(cu.StreamEndCapture(stream, &graph));
    if (!graph) {
        return;
    }
    SHOW(cu.GraphInstantiateWithFlags(&ready, graph, 0));
    for (int replay = 0; ready && replay < 2; replay++) {
        refill(copy.host, copy.host_at, copy.size);
        SHOW(cu.GraphLaunch(ready, stream));
        SHOW(cu.StreamSynchronize(stream));
        show_hash(copy.host, copy.host_at, copy.size);
    }
    SHOW(cu.GraphExecDestroy(ready));
    SHOW(cu.GraphDestroy(graph));
}

static void run_seed(uint64_t seed) {
    printf("seed %" PRIu64 "\n", seed);
    state = mix64(seed);
    memset(jobs, 0, sizeof jobs);
    for (size_t step = 0; step < STEPS; step++) {
        size_t choice = below(20);
        if (choice < 11) {
            copy_once();
        } else if (choice < 14) {
            run_on_host(&jobs[step]);
        } else if (choice < 16) {
            copy_batch();
        } else if (choice < 17) {
            copy_on_device();
        } else if (choice < 18) {
            capture_and_replay();
        } else {
            settle(&devices[below(DEVICE_BUFFERS)]);
        }
    }
    for (Buffer *host = hosts; host < hosts + HOST_BUFFERS; host++) {
        settle(host);
        show_hash(host, 0, CAPACITY);
    }
    for (Buffer *device = devices; device < devices + DEVICE_BUFFERS; device++) {
        settle(device);
        SHOW(cu.MemcpyDtoH(hosts[PINNED].host, device->address, CAPACITY));
        show_hash(&hosts[PINNED], 0, CAPACITY);
    }
    for (Job *job = jobs; job < jobs + STEPS; job++) {
        if (job->at) {
            printf("host function %016" PRIx64 "\n", job->value);
        }
    }
}

static bool allocate(void) {
    FILE *file = tmpfile();
    bool failed = !file || ftruncate(fileno(file), CAPACITY);
    for (size_t i = 0; !failed && i < HOST_BUFFERS; i++) {
        void *memory = MAP_FAILED;
        if (i == PINNED) {
            failed = cu.MemHostAlloc(&memory, CAPACITY, 0);
        } else if (i == MAPPED_FILE) {
            memory = mmap(NULL, CAPACITY, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file), 0);
        } else {
            memory = mmap(NULL, CAPACITY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        }
        if (failed || memory == MAP_FAILED) {
            return false;
        }
        hosts[i] = (Buffer){memory, (CUdeviceptr)memory, IDLE};
        refill(&hosts[i], 0, CAPACITY);
    }
    // Copies begin in a pinned part, end in one, or span one.
    failed = failed || cu.MemHostRegister(hosts[PARTLY_PINNED].host, 4096, 0) ||
             cu.MemHostRegister(hosts[PARTLY_PINNED].host + 3 * MEBIBYTE, 2 * MEBIBYTE, 0);
    for (Buffer *device = devices; device < devices + DEVICE_BUFFERS; device++) {
        device->user = IDLE;
        failed = failed || cu.MemAlloc(&device->address, CAPACITY) ||
                 cu.MemcpyHtoD(device->address, hosts[PINNED].host, CAPACITY);
    }
    streams[LEGACY] = CU_STREAM_LEGACY;
    streams[PER_THREAD] = CU_STREAM_PER_THREAD;
    for (size_t i = BLOCKING; i < STREAMS; i++) {
        failed = failed || cu.StreamCreate(&streams[i], i == BLOCKING ? 0 : CU_STREAM_NON_BLOCKING);
    }
    return !failed && !cu.EventCreate(&event, CU_EVENT_DISABLE_TIMING);
}

int main(int count, char **arguments) {
    if (count != 4) {
        fputs("Usage: differential ROUTE FIRST_SEED SEEDS\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    CUresult started = start_cuda(arguments[1], &cu);
    printf("start %d\n", started);
    if (started || !allocate()) {
        return 1;
    }
    uint64_t first = strtoull(arguments[2], NULL, 10);
    for (uint64_t i = 0; i < strtoull(arguments[3], NULL, 10); i++) {
        run_seed(first + i);
    }
    return 0;
}
