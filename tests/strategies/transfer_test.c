// The drop-in copies.
#include "support/measuring.h"
#include "support/on_threads.h"
#include "support/random.h"
#include "support/text_checks.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

TestSuite(transfer, .init = require_gpu, .fini = memstrat_release_staging);

enum { GUARD = 64, THREADS = 6 };
#define ROOM (9 * MIB)

typedef enum { FROM_MALLOC, PINNED, FIRST_HALF_PINNED, LAST_HALF_PINNED, MAPPED_FILE, KINDS } Kind;

static char *host_open(Kind kind) {
    FILE *file = kind == MAPPED_FILE ? tmpfile() : NULL;
    cr_assert(kind != MAPPED_FILE || (file && ftruncate(fileno(file), ROOM) == 0));
    char *host = mmap(NULL, ROOM, PROT_READ | PROT_WRITE,
                      file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file ? fileno(file) : -1, 0);
    cr_assert(host != MAP_FAILED && (!file || fclose(file) == 0));
    if (kind >= PINNED && kind <= LAST_HALF_PINNED) {
        cr_assert_eq(memstrat_pin(host + (kind == LAST_HALF_PINNED ? ROOM / 2 : 0),
                                  kind == PINNED ? ROOM : ROOM / 2),
                     MEMSTRAT_SUCCESS);
    }
    return host;
}

static void host_close(char *host, Kind kind) {
    if (kind >= PINNED && kind <= LAST_HALF_PINNED) {
        cr_assert_eq(memstrat_unpin(host + (kind == LAST_HALF_PINNED ? ROOM / 2 : 0)),
                     MEMSTRAT_SUCCESS);
    }
    munmap(host, ROOM);
}

static char byte_at(size_t index, uint64_t seed) {
    return (char)((index * 0x9E3779B1U >> 13) + seed);
}

// The source is spoilt as soon as the upload returns. The data then moves on the GPU, by work that
// must follow the upload and precede the download.
static void round_trip(char *host, char *device, cudaStream_t stream, uint64_t seed) {
    Random random = {seed};
    size_t bytes =
        seed % 2 ? random_magnitude(&random, 20) : random_between(&random, MIB, ROOM - 2 * KIB);
    char *start = host + (ROOM - bytes) / 2 + random_between(&random, 0, 255);
    char *there = device + random_between(&random, 0, 255);
    for (size_t i = 0; i < bytes; i++) {
        start[i] = byte_at(i, seed);
    }
    cr_assert_eq(memstrat_upload(there, start, bytes, stream), MEMSTRAT_SUCCESS, "%s",
                 memstrat_last_error());
    memset(start - GUARD, 0x5A, bytes + 2 * (size_t)GUARD);
    cr_assert_eq(cudaMemcpyAsync(there + ROOM, there, bytes, cudaMemcpyDeviceToDevice, stream),
                 cudaSuccess);
    cr_assert_eq(memstrat_download(start, there + ROOM, bytes, stream), MEMSTRAT_SUCCESS, "%s",
                 memstrat_last_error());
    bool right = true;
    for (size_t i = 0; i < bytes; i++) {
        right &= start[i] == byte_at(i, seed);
    }
    for (size_t i = 0; i < GUARD; i++) {
        right &= *(start - 1 - i) == 0x5A && start[bytes + i] == 0x5A;
    }
    cr_assert(right, "seed %zu, %zu bytes", (size_t)seed, bytes);
}

static void *make_trips(void *number) {
    size_t index = *(size_t *)number;
    Kind kind = (Kind)(index % KINDS);
    char *host = host_open(kind);
    void *device = NULL;
    cudaStream_t stream = NULL;
    cr_assert(
        cudaMalloc(&device, 2 * ROOM) == cudaSuccess &&
        (index == 0 || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess));
    for (uint64_t trip = 0; trip < 10; trip++) {
        round_trip(host, device, stream, 100 * index + trip);
    }
    cr_assert((!stream || cudaStreamDestroy(stream) == cudaSuccess) &&
              cudaFree(device) == cudaSuccess);
    host_close(host, kind);
    return NULL;
}

// More threads than there are bounce buffers.
Test(transfer, any_size_alignment_and_memory_from_any_thread_in_stream_order) {
    run_on_threads(THREADS, make_trips);
    memstrat_release_staging();
    make_trips(&(size_t){FIRST_HALF_PINNED});
}

static void assert_refused(memstrat_code code, const char *words) {
    cr_assert_eq(code, MEMSTRAT_BAD_ARGUMENT, "%s", words);
    assert_contains(memstrat_last_error(), words);
}

Test(transfer, mistakes_are_named) {
    char *host = host_open(FROM_MALLOC);
    void *device = NULL;
    cudaStream_t stream = NULL;
    cudaGraph_t graph = NULL;
    cr_assert(cudaMalloc(&device, 2 * MIB) == cudaSuccess &&
              cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    cr_assert_eq(memstrat_upload(NULL, NULL, 0, NULL), MEMSTRAT_SUCCESS);
    assert_refused(memstrat_upload(device, NULL, 1, NULL), "host pointer is NULL");
    assert_refused(memstrat_upload(host, device, 100, NULL), "destination comes first");
    assert_refused(memstrat_download(host, host + 4 * MIB, 2 * MIB, NULL), "not device memory");
    assert_refused(memstrat_upload(device, host, 64 * GIB, NULL), "past the end");
    cr_assert_eq(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaSuccess);
    assert_refused(memstrat_upload(device, host, 2 * MIB, stream), "recording a graph");
    cr_assert(cudaStreamEndCapture(stream, &graph) == cudaSuccess &&
              cudaGraphDestroy(graph) == cudaSuccess && cudaStreamDestroy(stream) == cudaSuccess &&
              cudaFree(device) == cudaSuccess);
    host_close(host, FROM_MALLOC);
}

Test(transfer, works_again_after_the_device_was_reset) {
    size_t number = FROM_MALLOC;
    make_trips(&number);
    cr_assert_eq(cudaDeviceReset(), cudaSuccess);
    make_trips(&number);
}
