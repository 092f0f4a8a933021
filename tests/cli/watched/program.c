// A program to profile, which behaves as its argument says.
#include "driver.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 20, THREADS = 4, FLUSHED_AFTER_US = 500000 };

static char input[MIB];
static char output[MIB / 2];

static void *work(void *nothing) {
    uint64_t device = driver_allocate(sizeof input);
    for (size_t i = 0; i < ROUNDS; i++) {
        driver_upload(device, input, sizeof input);
        driver_run_kernel();
        driver_download(output, device, sizeof output);
    }
    driver_free(device);
    return nothing;
}

// More events than the watcher holds at once, each from another place on the host.
static void upload_a_burst(void) {
    uint64_t device = driver_allocate(sizeof input);
    for (size_t at = 0; at < sizeof input; at += 64) {
        driver_upload(device, input + at, 64);
    }
    driver_free(device);
}

static void work_in_threads(void) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, work, NULL);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void bounce_pages(void) {
    uint64_t managed = driver_allocate_managed(MIB);
    for (size_t i = 0; i < ROUNDS; i++) {
        driver_count(ABI_DEVICE_FAULTS, managed, 3);
        driver_count(ABI_MIGRATED_TO_DEVICE, managed, MIB);
        driver_run_kernel();
        driver_count(ABI_HOST_FAULT, managed, 0);
        driver_count(ABI_MIGRATED_TO_HOST, managed, MIB / 2);
    }
    driver_free(managed);
}

int main(int argc, char **argv) {
    const char *what = argc > 1 ? argv[1] : "";
    if (strcmp(what, "taken") == 0) {
        driver_subscribe_another_tool();
    }
    driver_start();
    driver_drop_records(strcmp(what, "drop") == 0 ? 7 : 0);
    if (strcmp(what, "threads") == 0) {
        work_in_threads();
    } else if (strcmp(what, "managed") == 0) {
        bounce_pages();
    } else if (strcmp(what, "late") == 0) {
        driver_deliver_late(10);
        bounce_pages();
    } else if (strcmp(what, "silent") == 0) {
        uint64_t managed = driver_allocate_managed(MIB);
        driver_run_kernel();
        driver_free(managed);
    } else if (strcmp(what, "burst") == 0) {
        upload_a_burst();
    } else if (strcmp(what, "idle") != 0) {
        work(NULL);
    }
    if (strcmp(what, "fork") == 0) {
        if (fork() == 0) {
            return 0;
        }
        wait(NULL);
    } else if (strcmp(what, "crash") == 0) {
        usleep(FLUSHED_AFTER_US);
        raise(SIGKILL);
    } else if (strcmp(what, "ctrl-c") == 0) {
        usleep(FLUSHED_AFTER_US);
        kill(getppid(), SIGINT);
        raise(SIGINT);
    }
    return 0;
}
