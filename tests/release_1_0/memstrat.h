/* memstrat: compare ways of moving data to a GPU and back, on your own kernel.
 *
 * THE CONTRACT. Element i of the outputs depends only on element i of the inputs, and the kernel
 * writes every output element without reading it and leaves the inputs alone. Strategies cut the
 * arrays into ranges and launch them in any order, so a kernel that looks at its neighbours gives
 * a result that is reported as wrong.
 *
 * Structs that you pass start with their own size, so that a program keeps working with later
 * libraries. Start each from its MEMSTRAT_*_INIT; a field left at zero takes its default. */
#ifndef MEMSTRAT_MEMSTRAT_H
#define MEMSTRAT_MEMSTRAT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#define MEMSTRAT_SIZED(type)                                                                       \
    ([] {                                                                                          \
        type memstrat_zeroed{};                                                                    \
        memstrat_zeroed.struct_size = sizeof(type);                                                \
        return memstrat_zeroed;                                                                    \
    }())
#else
#define MEMSTRAT_SIZED(type)                                                                       \
    { .struct_size = sizeof(type) }
#endif

#define MEMSTRAT_MAX_ARRAYS 8
#define MEMSTRAT_MAX_ELEMENT_SIZE 4096

struct CUstream_st; /* What cudaStream_t points to. */

/* Elements [first, first + count) of every array. Each pointer already points at element `first`,
 * so index it from 0. Beyond what its type needs, a pointer's alignment is not promised. */
typedef struct memstrat_range {
    size_t struct_size;
    size_t first;
    size_t count;
    void *inputs[MEMSTRAT_MAX_ARRAYS];
    void *outputs[MEMSTRAT_MAX_ARRAYS];
    void *user;     /* memstrat_pipeline.user */
    uint64_t seed;  /* For `fill`; it changes from one run to the next. */
    double touch;   /* --touch as a fraction; 1 without MEMSTRAT_USES_TOUCH. */
    unsigned work;  /* --work; 0 without MEMSTRAT_USES_WORK. */
    unsigned block; /* --block; 0 leaves the choice to `launch`. */
} memstrat_range;

/* How an output is compared. An element may hold several floats or doubles. */
typedef enum memstrat_type {
    MEMSTRAT_BYTES, /* Byte for byte. */
    MEMSTRAT_FLOAT, /* Bit for bit or within the tolerance; a NaN matches only a NaN. */
    MEMSTRAT_DOUBLE
} memstrat_type;

/* Options that mean something only if the pipeline reads them from the range. The command line
 * refuses those that a pipeline does not name. */
enum { MEMSTRAT_USES_WORK = 1, MEMSTRAT_USES_TOUCH = 2, MEMSTRAT_USES_BLOCK = 4 };

/* All three functions are called from several threads at once, on different ranges. */
typedef struct memstrat_pipeline {
    size_t struct_size;
    const char *name;

    /* Bytes an element. Each list ends at its first 0 and needs at least one array. */
    size_t input_sizes[MEMSTRAT_MAX_ARRAYS];
    size_t output_sizes[MEMSTRAT_MAX_ARRAYS];
    memstrat_type output_types[MEMSTRAT_MAX_ARRAYS];

    /* Writes the inputs, in host memory, as a function of position and seed alone. The
     * range has no outputs. */
    void (*fill)(const memstrat_range *range);
    /* Queues the kernel on `stream` without waiting, and returns cudaGetLastError(). */
    int (*launch)(const memstrat_range *range, struct CUstream_st *stream);
    /* Optional: computes the outputs on the host. It is also the `cpu` strategy. Without it,
     * strategies are checked against `explicit` and `cpu` is skipped. */
    void (*expect)(const memstrat_range *range);
    void *user;

    /* Finite values match if |got - expected| <= absolute + relative * |expected|. */
    double absolute_tolerance;
    double relative_tolerance;
    uint64_t uses; /* MEMSTRAT_USES_* */
} memstrat_pipeline;
#define MEMSTRAT_PIPELINE_INIT MEMSTRAT_SIZED(memstrat_pipeline)

typedef enum memstrat_exit {
    MEMSTRAT_EXIT_OK = 0,         /* All that ran was right. */
    MEMSTRAT_EXIT_FAILED = 1,     /* A wrong result, a failed strategy or a failed write. */
    MEMSTRAT_EXIT_USAGE = 2,      /* Bad usage or an unreadable input. */
    MEMSTRAT_EXIT_NO_GPU = 3,     /* Nothing could run on a GPU. */
    MEMSTRAT_EXIT_REGRESSION = 4, /* `compare --fail-above` found a regression. */
} memstrat_exit;

/* The whole command line for your pipeline. Return its result from main: a memstrat_exit, or 128
 * plus the signal's number after SIGINT or SIGTERM, which it handles while it measures. */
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

const char *memstrat_version(void);

#ifdef __cplusplus
}
#endif
#endif
