// A program to profile that copies real data through libcuda.c, as its argument says. A comment at
// the end of a line names that line for the tests.
#include "driver.h"

#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CHECK(call) ((call) ? abort() : (void)0)

enum { ROUNDS = 4 };

static CUdeviceptr device;

static uint64_t *host_memory(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory == MAP_FAILED);
    return memory;
}

static void fill(uint64_t *host, size_t bytes, uint64_t seed) {
    for (size_t i = 0; i < bytes / sizeof *host; i++) {
        host[i] = mix64(i + (seed << 32));
    }
}

static void upload_again(void) {
    uint64_t *buffer = host_memory(MIB);
    uint64_t *sparse = host_memory(MIB);
    for (size_t i = 0; i < ROUNDS; i++) {
        uint64_t *another = host_memory(MIB);
        fill(another, MIB, 0);
        CHECK(cuMemcpyHtoDAsync(device, another, MIB, NULL)); // same
        CHECK(cuMemcpyHtoDAsync(device, another, KIB, NULL)); // small
        fill(buffer, MIB, i + 1);
        CHECK(cuMemcpyHtoDAsync(device, buffer, MIB, NULL)); // new
        sparse[i + 100] = 1;
        CHECK(cuMemcpyHtoDAsync(device, sparse, MIB, NULL)); // sparse
    }
}

static void return_data(bool pins) {
    uint64_t *input = host_memory(MIB);
    uint64_t *between = host_memory(MIB);
    CHECK(pins && cuMemHostRegister(between, MIB, 0));
    for (size_t i = 0; i < ROUNDS; i++) {
        fill(input, MIB, i);
        CHECK(cuMemcpyHtoDAsync(device, input, MIB, NULL));
        CHECK(cuMemcpyDtoHAsync(between, device, MIB, NULL)); // down
        CHECK(cuStreamSynchronize(NULL));
        between[0] += i == 0;
        between[MIB / sizeof *between - 1] += i == 1;
        CHECK(cuMemcpyHtoDAsync(device, between, MIB, NULL)); // back
        CHECK(cuStreamSynchronize(NULL));
    }
}

// The data arrives only after the wait for another stream.
static void download_beside_another_stream(void) {
    uint64_t *host = host_memory(MIB);
    const AbiCopy down = {.direction = ABI_COPY_TO_HOST, .destination = ABI_PINNED, .bytes = MIB};
    CHECK(cuMemHostRegister(host, MIB, 0));
    driver_tell("cuMemcpyDtoHAsync_v2", (uint64_t[]){(uintptr_t)host, device, MIB, 7}, &down);
    driver_tell("cuStreamSynchronize", (uint64_t[]){8}, NULL);
    fill(host, MIB, 0);
    driver_tell("cuStreamSynchronize", (uint64_t[]){7}, NULL);
    CHECK(cuMemcpyHtoDAsync(device, host, MIB, NULL)); // arrived
    CHECK(cuStreamSynchronize(NULL));
    CHECK(cuMemcpyDtoHAsync(host_memory(MIB), device, MIB, NULL)); // stays down
}

// To read any of this memory would be a crash.
static void copy_what_cannot_be_read(void) {
    uint64_t *gone = host_memory(MIB);
    CHECK(cuMemHostRegister(gone, MIB, 0));
    CHECK(cuMemcpyDtoHAsync(gone, device, MIB, NULL)); // gone
    CHECK(cuMemHostUnregister(gone));
    CHECK(munmap(gone, MIB));
    CHECK(cuStreamSynchronize(NULL));
    driver_tell("cuMemcpyAsync", (uint64_t[]){device, device + MIB, MIB, 0}, NULL);
    driver_fail_next_call();
    driver_tell("cuMemcpyHtoD_v2", (uint64_t[]){device, (uintptr_t)gone, MIB}, NULL);
    driver_fail_next_call();
    driver_tell("cuMemAlloc_v2", (uint64_t[]){0, MIB}, NULL);
}

static void copy_much(void) {
    uint64_t *input = host_memory(16 * MIB);
    uint64_t *output = host_memory(16 * MIB);
    fill(input, 16 * MIB, 0);
    for (size_t i = 0; i < ROUNDS; i++) {
        CHECK(cuMemcpyHtoDAsync(device, input, 16 * MIB, NULL)); // much up
        CHECK(cuMemcpyDtoHAsync(output, device, 8 * MIB, NULL)); // much down
    }
    CHECK(memcmp(input, output, 8 * MIB) != 0);
}

// The simulated driver has none of these, so CUPTI is only told of them.
static void use_newer_calls(void) {
    uint64_t host = (uintptr_t)host_memory(MIB);
    const AbiCopy up = {.direction = ABI_COPY_TO_DEVICE, .source = ABI_PAGEABLE, .bytes = MIB};
    const uint64_t operands[10] = {1, host, [5] = 1, device};
    for (uint64_t handle = 1; handle <= ROUNDS; handle++) {
        driver_tell("cuMemcpyWithAttributesAsync", (uint64_t[5]){device, host, MIB}, &up); // line
        driver_tell("cuMemcpy3DBatchAsync_v2", (uint64_t[]){1, (uintptr_t)operands}, &up); // batch
        driver_tell("cuMemcpy3DWithAttributesAsync", (uint64_t[]){(uintptr_t)operands}, &up); // 3-D
        driver_tell("cuMemCreate", (uint64_t[]){(uintptr_t)&handle, MIB}, NULL); // create
        driver_tell("cuMemMap", (uint64_t[]){handle * MIB, MIB, 0, handle}, NULL);
        driver_tell("cuMemSetAccess", (uint64_t[]){handle * MIB, MIB}, NULL);
        driver_tell("cuMemRelease", &handle, NULL);
        if (handle % 2 == 0) {
            driver_tell("cuMemUnmap", (uint64_t[]){(handle - 1) * MIB, 2 * MIB}, NULL);
        }
    }
    uint64_t starts[2] = {driver_allocate_managed(MIB)};
    starts[1] = driver_allocate_managed(MIB); // managed
    const uint64_t sizes[] = {MIB, MIB};
    driver_tell("cuMemPrefetchBatchAsync", (uint64_t[]){(uintptr_t)starts, (uintptr_t)sizes, 2},
                NULL);
}

int main(int argc, char **argv) {
    const char *what = argc > 1 ? argv[1] : "";
    CUcontext context = NULL;
    CHECK(cuInit(0));
    driver_start();
    CHECK(cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
          cuMemAlloc(&device, 16 * MIB));
    if (strcmp(what, "again") == 0) {
        upload_again();
    } else if (strcmp(what, "unreadable") == 0) {
        copy_what_cannot_be_read();
    } else if (strcmp(what, "streams") == 0) {
        download_beside_another_stream();
    } else if (strcmp(what, "much") == 0) {
        copy_much();
    } else if (strcmp(what, "newer") == 0) {
        use_newer_calls();
    } else {
        return_data(strcmp(what, "pinned") == 0);
    }
    return 0;
}
