#include "profile/injected/fingerprints.h"

#include "profile/injected/journal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { SAMPLES = 48, SAMPLE_BYTES = 64, MAX_EXPECTED = 32, FINGERPRINT_BITS = 44 };

static _Thread_local struct {
    size_t count;
    unsigned frees; // As they were when the first was added.
    Download downloads[MAX_EXPECTED];
} expected;

static atomic_uint frees;
static pthread_mutex_t sampling = PTHREAD_MUTEX_INITIALIZER; // It holds up a free.

// Both ends are sampled. The rest lie unevenly, or they could all fall in one column of an array.
static uint64_t offset_of(size_t sample, uint64_t last) {
    uint64_t stride = last / SAMPLES;
    return sample == SAMPLES - 1
               ? last
               : (sample * stride + mix64(sample) % stride) / SAMPLE_BYTES * SAMPLE_BYTES;
}

uint64_t fingerprint_of(uint64_t address, uint64_t bytes) {
    uint64_t samples[SAMPLES][SAMPLE_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; i < SAMPLES; i++) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers.
        memcpy(samples[i], (const void *)(address + offset_of(i, bytes - sizeof *samples)),
               sizeof *samples);
    }
    uint64_t hash = bytes;
    size_t changes = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        changes += i > 0 && memcmp(samples[i], samples[i - 1], sizeof *samples) != 0;
        for (size_t word = 0; word < COUNT_OF(samples[i]); word++) {
            hash = mix64(hash + samples[i][word]);
        }
    }
    return changes >= SAMPLES / 4 ? hash >> (64 - FINGERPRINT_BITS) : 0;
}

// The oldest gives way, as a program that waits by events never ends them.
void download_expect(Download download) {
    unsigned now = frees;
    expected.count = expected.frees == now ? expected.count : 0;
    expected.frees = now;
    if (expected.count == MAX_EXPECTED) {
        memmove(expected.downloads, expected.downloads + 1, --expected.count * sizeof download);
    }
    expected.downloads[expected.count++] = download;
}

bool download_is_expected_in(uint64_t address, uint64_t bytes) {
    for (const Download *one = expected.downloads; one < expected.downloads + expected.count;
         one++) {
        if (one->address < address + bytes && address < one->address + one->bytes) {
            return true;
        }
    }
    return false;
}

void downloads_have_arrived(const uint64_t *stream) {
    size_t count = expected.count;
    expected.count = 0;
    for (size_t i = 0; i < count; i++) {
        Download one = expected.downloads[i];
        if (stream && one.stream != *stream) {
            expected.downloads[expected.count++] = one;
            continue;
        }
        uint64_t now = journal_now();
        pthread_mutex_lock(&sampling);
        uint64_t fingerprint = expected.frees == frees ? fingerprint_of(one.address, one.bytes) : 0;
        pthread_mutex_unlock(&sampling);
        journal_add(&(Event){CALL_COPY, .flags = COPY_ARRIVAL, .id = one.id, .start = now,
                             .end = now, .fingerprint = fingerprint});
    }
}

void downloads_forget(void) {
    pthread_mutex_lock(&sampling);
    frees++;
    pthread_mutex_unlock(&sampling);
}
