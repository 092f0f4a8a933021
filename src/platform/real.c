// Linked only with the real runtime; the simulator in tests/sim/ has its own definition.
#include "platform/gpu_clock.h"

#include "base/clock.h"
#include "base/loader.h"

#include <cuda.h>
#include <errno.h>
#include <pthread.h>

const bool gpu_is_simulated = false;

static void *open_driver(void) {
    return library_if_loaded("libcuda.so.1");
}

bool gpu_driver_is_loaded(void) {
    return open_driver() != NULL;
}

// The runtime cannot say where an allocation ends. Found once, as every execution asks.
static __typeof__(cuPointerGetAttribute) *ask_driver;

static void find_function(void) {
    void *driver = open_driver();
    (void)(driver &&
           library_import(driver, &(Import){"cuPointerGetAttribute", (void *)&ask_driver}, 1));
}

uint64_t gpu_allocation_id(const void *address) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned long long id = 0;
    bool ok = pthread_once(&once, find_function) == 0 && ask_driver &&
              ask_driver(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, (CUdeviceptr)address) == CUDA_SUCCESS;
    return ok ? id : 0;
}

int64_t gpu_clock_now(void) {
    return clock_now();
}

void gpu_clock_sleep(int64_t duration_ns) {
    struct timespec left = {duration_ns / 1000000000, duration_ns % 1000000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

void gpu_clock_count_host_work(double bytes) {
    (void)bytes;
}
