/* libmemstrat: measure and check every way of moving data to a GPU and back, on your own kernel.
 * It also holds all of libmemstrat-runtime, whose header describes pipelines and their contract. */
#ifndef MEMSTRAT_MEMSTRAT_H
#define MEMSTRAT_MEMSTRAT_H

#include "runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum memstrat_exit {
    MEMSTRAT_EXIT_OK = 0,         /* All that ran was right. */
    MEMSTRAT_EXIT_FAILED = 1,     /* A wrong result, or a failed strategy, write or --require. */
    MEMSTRAT_EXIT_USAGE = 2,      /* Bad usage or an unreadable input. */
    MEMSTRAT_EXIT_NO_GPU = 3,     /* Nothing could run on a GPU. */
    MEMSTRAT_EXIT_REGRESSION = 4, /* `compare` or `fleet` found what --fail-above forbids. */
} memstrat_exit;

/* The whole command line for your pipeline. Return its result from main: a memstrat_exit, or 128
 * plus the signal's number after a signal such as SIGINT, which it handles while it measures. */
int memstrat_main(const memstrat_pipeline *pipeline, int argc, char **argv);

typedef struct memstrat_options {
    size_t struct_size;
    size_t elements;        /* Default: 256 MiB in the widest array, less on a small card. */
    const char *strategies; /* Names with commas between. Default: all. */
    size_t repeats;         /* Timed runs. Default: until the interval is tight. */
    size_t chunks;          /* For `streams`. Default: tuned. */
    size_t streams;
    size_t device_memory; /* Bytes that a strategy may take. Default: what is free. */
    size_t device;
    size_t seed;
} memstrat_options;
#define MEMSTRAT_OPTIONS_INIT MEMSTRAT_SIZED(memstrat_options)

typedef enum memstrat_status {
    MEMSTRAT_OK,
    MEMSTRAT_SKIPPED,
    MEMSTRAT_WRONG,
    MEMSTRAT_FAILED
} memstrat_status;

/* Filled in by the library and owned by its memstrat_results. Later libraries may append fields. */
typedef struct memstrat_result {
    size_t struct_size;
    const char *strategy;
    const char *reason; /* NULL when the status is MEMSTRAT_OK. */
    memstrat_status status;
    double median_s; /* Seconds; NaN where nothing was measured. */
    double low_s;    /* The median's 95% interval, given six runs or more; else their range. */
    double high_s;
    double setup_s;
} memstrat_result;

typedef struct memstrat_results memstrat_results;

/* Measures without printing, exiting, handling signals or binding to a NUMA node. It makes the
 * chosen device current. `options` may be NULL. Free `*results` whatever is returned; the
 * functions below accept the NULL that it is when memory ran out. */
memstrat_exit memstrat_measure(const memstrat_pipeline *pipeline, const memstrat_options *options,
                               memstrat_results **results);

size_t memstrat_results_count(const memstrat_results *results);
/* NULL past the end. */
const memstrat_result *memstrat_results_get(const memstrat_results *results, size_t index);
/* Why memstrat_measure did not return MEMSTRAT_EXIT_OK, or NULL if it did. */
const char *memstrat_results_error(const memstrat_results *results);
/* The record, as --json writes it, or NULL if nothing was measured. */
const char *memstrat_results_json(const memstrat_results *results);
void memstrat_results_free(memstrat_results *results);

#ifdef __cplusplus
}
#endif
#endif
