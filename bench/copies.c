// Times memstrat_upload and memstrat_download beside cudaMemcpy, of the same pageable memory and of
// pinned memory. It prints a line of JSON for each size and direction, for targets.py.
#include "base/clock.h"
#include "base/median.h"

#include <cuda_runtime_api.h>
#include <memstrat/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { PLAIN, DROP_IN, PINNED, CONTENDERS } Contender;
typedef enum { UP, DOWN, DIRECTIONS } Direction;
enum { MAX_TRIAL_ROUNDS = 201 };

static const struct {
    size_t kib;
    size_t rounds;
} sizes[] = {
    {4, MAX_TRIAL_ROUNDS},   {16, MAX_TRIAL_ROUNDS},
    {64, MAX_TRIAL_ROUNDS},  {256, MAX_TRIAL_ROUNDS},
    {512, MAX_TRIAL_ROUNDS}, {1 << 10, 101},
    {4 << 10, 31},           {16 << 10, 15},
    {256 << 10, 5},          {1 << 20, 3},
};

typedef struct {
    void *device;
    void *pageable;
    void *pinned;
    uint32_t next_word; // No two trips carry the same data, so stale data is a wrong result.
} Bench;

static bool require(bool condition, const char *complaint) {
    if (!condition) {
        fprintf(stderr, "bench-copies: %s\n", complaint);
    }
    return condition;
}

static bool cuda_ok(cudaError_t error) {
    return error == cudaSuccess || require(false, cudaGetErrorString(error));
}

static bool memstrat_ok(memstrat_code code) {
    return code == MEMSTRAT_SUCCESS || require(false, memstrat_last_error());
}

// Either kind of upload may return before its data has arrived.
static bool upload(Contender who, void *device, const void *host, size_t bytes) {
    bool ok = who == DROP_IN ? memstrat_ok(memstrat_upload(device, host, bytes, NULL))
                             : cuda_ok(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    return ok && cuda_ok(cudaStreamSynchronize(NULL));
}

static bool download(Contender who, void *host, const void *device, size_t bytes) {
    return who == DROP_IN ? memstrat_ok(memstrat_download(host, device, bytes, NULL))
                          : cuda_ok(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
}

static void count_from(uint32_t first, uint32_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        words[i] = first + (uint32_t)i;
    }
}

static bool counts_from(uint32_t first, const uint32_t *words, size_t count) {
    uint32_t differences = 0;
    for (size_t i = 0; i < count; i++) {
        differences |= words[i] ^ (first + (uint32_t)i);
    }
    return differences == 0;
}

// The host writes its whole buffer just before each of the two copies.
static bool round_trip(Bench *bench, Contender who, size_t bytes, double *up_s, double *down_s) {
    uint32_t *host = who == PINNED ? bench->pinned : bench->pageable;
    uint32_t first = ++bench->next_word;
    count_from(first, host, bytes / sizeof *host);
    int64_t start = clock_now();
    bool ok = upload(who, bench->device, host, bytes);
    *up_s = seconds_since(start);

    memset(host, 0xFB, bytes);
    start = clock_now();
    ok = ok && download(who, host, bench->device, bytes);
    *down_s = seconds_since(start);
    return ok && require(counts_from(first, host, bytes / sizeof *host), "a copy came back wrong");
}

static bool compete(Bench *bench, size_t bytes, size_t rounds) {
    double seconds[DIRECTIONS][CONTENDERS][MAX_TRIAL_ROUNDS];
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < CONTENDERS; turn++) {
            Contender who = (round + turn) % CONTENDERS;
            if (!round_trip(bench, who, bytes, &seconds[UP][who][round],
                            &seconds[DOWN][who][round])) {
                return false;
            }
        }
    }
    for (size_t way = 0; way < DIRECTIONS; way++) {
        printf("{\"direction\": \"%s\", \"bytes\": %zu, \"plain_s\": %g, \"drop_in_s\": %g, "
               "\"pinned_s\": %g}\n",
               way == UP ? "upload" : "download", bytes, median_of(seconds[way][PLAIN], rounds),
               median_of(seconds[way][DROP_IN], rounds), median_of(seconds[way][PINNED], rounds));
    }
    return fflush(stdout) == 0;
}

int main(void) {
    size_t count = sizeof sizes / sizeof *sizes;
    size_t largest = sizes[count - 1].kib << 10;
    Bench bench = {.pageable = malloc(largest)};
    bool ok = require(bench.pageable != NULL, "out of memory") &&
              cuda_ok(cudaMalloc(&bench.device, largest)) &&
              cuda_ok(cudaMallocHost(&bench.pinned, largest));
    for (size_t i = 0; ok && i < count; i++) {
        ok = compete(&bench, sizes[i].kib << 10, sizes[i].rounds);
    }
    ok = ok && cuda_ok(cudaFreeHost(bench.pinned)) && cuda_ok(cudaFree(bench.device));
    free(bench.pageable);
    return !ok;
}
