// Times memstrat_upload and memstrat_download beside cudaMemcpy, and prints lines of JSON for
// copy_rows.py. Its argument names the measurement:
//
//   small, large                  one buffer of each size, also beside a copy of pinned memory
//   series                        many buffers in a row, in anonymous memory and in a mapped file
//   first-plain, first-drop-in    the first copy of the process
#include "base/clock.h"
#include "base/common.h"
#include "base/median.h"

#include <cuda_runtime_api.h>
#include <memstrat/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef enum { PLAIN, DROP_IN, PINNED, CONTENDERS } Contender;
typedef enum { UP, DOWN, DIRECTIONS } Direction;
enum { MAX_TRIAL_ROUNDS = 201, SERIES_BUFFERS = 200, SERIES_ROUNDS = 3, POISON = 0xFB };

typedef struct {
    size_t kib;
    size_t rounds;
} Size;

static const Size small_sizes[] = {
    {4, MAX_TRIAL_ROUNDS},   {16, MAX_TRIAL_ROUNDS},  {64, MAX_TRIAL_ROUNDS},
    {256, MAX_TRIAL_ROUNDS}, {512, MAX_TRIAL_ROUNDS},
};
static const Size large_sizes[] = {
    {1 << 10, 101}, {4 << 10, 31}, {16 << 10, 15}, {64 << 10, 9}, {256 << 10, 5}, {1 << 20, 3},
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

    memset(host, POISON, bytes);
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

static bool by_size(const Size *sizes, size_t count) {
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
    return ok;
}

// The buffers of a series lie one after another in each of these.
typedef struct {
    size_t bytes;
    void *device;
    void *source;
    char *back;
    FILE *file; // It holds what `source` does.
} Series;

// From 1 to 32 MiB, again and again.
static size_t buffer_bytes(size_t index) {
    return MIB << index % 6;
}

static bool copy_series(const Series *series, Contender who, Direction way, char *host,
                        double *seconds) {
    char *device = series->device;
    bool ok = true;
    int64_t start = clock_now();
    for (size_t i = 0, at = 0; ok && i < SERIES_BUFFERS; at += buffer_bytes(i++)) {
        ok = way == UP ? upload(who, device + at, host + at, buffer_bytes(i))
                       : download(who, host + at, device + at, buffer_bytes(i));
    }
    *seconds = seconds_since(start);
    return ok;
}

// Each trip maps the file anew, so it takes the page faults of a program that has just opened it.
static bool series_trip(const Series *series, Contender who, bool mapped, double *up_s,
                        double *down_s) {
    char *from = mapped ? mmap(NULL, series->bytes, PROT_READ, MAP_SHARED, fileno(series->file), 0)
                        : series->source;
    if (!require(from != MAP_FAILED, "cannot map the file")) {
        return false;
    }
    for (size_t at = 0; at < series->bytes; at += 4 * KIB) {
        memset(series->back + at, POISON, sizeof(uint32_t));
    }
    bool ok =
        cuda_ok(cudaMemsetAsync(series->device, POISON, series->bytes, NULL)) &&
        cuda_ok(cudaStreamSynchronize(NULL)) && copy_series(series, who, UP, from, up_s) &&
        copy_series(series, who, DOWN, series->back, down_s) &&
        require(memcmp(series->back, series->source, series->bytes) == 0, "a copy came back wrong");
    if (mapped) {
        munmap(from, series->bytes);
    }
    return ok;
}

static bool compete_in_series(const Series *series, bool mapped) {
    double seconds[DIRECTIONS][PINNED][SERIES_ROUNDS];
    for (size_t round = 0; round < SERIES_ROUNDS; round++) {
        for (size_t turn = 0; turn < PINNED; turn++) {
            Contender who = (round + turn) % PINNED;
            if (!series_trip(series, who, mapped, &seconds[UP][who][round],
                             &seconds[DOWN][who][round])) {
                return false;
            }
        }
    }
    for (size_t way = 0; way <= (mapped ? UP : DOWN); way++) {
        printf("{\"direction\": \"%s\", \"mapped\": %d, \"plain_s\": %g, \"drop_in_s\": %g}\n",
               way == UP ? "upload" : "download", mapped,
               median_of(seconds[way][PLAIN], SERIES_ROUNDS),
               median_of(seconds[way][DROP_IN], SERIES_ROUNDS));
    }
    return fflush(stdout) == 0;
}

static bool in_series(void) {
    size_t bytes = 0;
    for (size_t i = 0; i < SERIES_BUFFERS; i++) {
        bytes += buffer_bytes(i);
    }
    Series series = {bytes, .source = malloc(bytes), .back = malloc(bytes), .file = tmpfile()};
    bool ok = require(series.source && series.back, "out of memory") &&
              require(series.file != NULL, "cannot make a temporary file") &&
              cuda_ok(cudaMalloc(&series.device, bytes));
    if (ok) {
        count_from(1, series.source, bytes / sizeof(uint32_t));
    }
    ok = ok && compete_in_series(&series, false) &&
         require(fwrite(series.source, bytes, 1, series.file) == 1 && fflush(series.file) == 0,
                 "cannot write the temporary file") &&
         compete_in_series(&series, true) && cuda_ok(cudaFree(series.device));
    if (series.file) {
        fclose(series.file);
    }
    free(series.back);
    free(series.source);
    return ok;
}

// cudaMalloc makes the context, so the time holds only the copy and its own set-up.
static bool first_copy(Contender who) {
    size_t bytes = 64 * MIB;
    Bench bench = {.pageable = malloc(bytes)};
    double up_s = 0;
    double down_s = 0;
    bool ok = require(bench.pageable != NULL, "out of memory") &&
              cuda_ok(cudaMalloc(&bench.device, bytes)) &&
              round_trip(&bench, who, bytes, &up_s, &down_s) && cuda_ok(cudaFree(bench.device));
    free(bench.pageable);
    return ok && printf("{\"upload_s\": %g}\n", up_s) > 0;
}

static bool measure(const char *what) {
    if (strcmp(what, "small") == 0) {
        return by_size(small_sizes, sizeof small_sizes / sizeof *small_sizes);
    }
    if (strcmp(what, "large") == 0) {
        return by_size(large_sizes, sizeof large_sizes / sizeof *large_sizes);
    }
    if (strcmp(what, "series") == 0) {
        return in_series();
    }
    bool plain = strcmp(what, "first-plain") == 0;
    return require(plain || strcmp(what, "first-drop-in") == 0,
                   "name one of small, large, series, first-plain and first-drop-in") &&
           first_copy(plain ? PLAIN : DROP_IN);
}

int main(int argc, char **argv) {
    return !measure(argc == 2 ? argv[1] : "");
}
