/* libmemstrat-runtime: run your kernel on your own host buffers, by the fastest route.
 *
 *     memstrat_plan_create(&pipeline, &options, &plan);     once
 *     memstrat_plan_execute(plan, inputs, outputs, count);  as often as you like
 *     memstrat_plan_destroy(plan);
 *
 * The library never exits, handles signals or changes your threads' affinity, and prints only what
 * MEMSTRAT_LOG=plan asks for. Every function leaves the current CUDA device as it found it.
 * Different plans may be used from different threads at once; one plan takes one call at a time.
 *
 * THE CONTRACT. Strategies cut the arrays into ranges and launch them in any order. So element i of
 * the outputs depends only on element i of the inputs, and the kernel writes every output element
 * without reading it and leaves the inputs alone. A memstrat_role relaxes this for one array, and
 * MEMSTRAT_UNCUT for the order. A plan tests what the pipeline promises; see memstrat_check.
 *
 * CALLBACKS are called from several threads at once, on different ranges. They must return: a C++
 * exception or a longjmp that leaves one ends the process or leaves GPU work running on your
 * buffers. Catch exceptions inside; `launch` and the hooks report failure by returning a
 * cudaError_t.
 *
 * Structs that you pass start with their own size, so that a program keeps working with later
 * libraries. Start each from its MEMSTRAT_*_INIT; a field left at zero takes its default. */
#ifndef MEMSTRAT_RUNTIME_H
#define MEMSTRAT_RUNTIME_H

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
#define MEMSTRAT_MAX_ELEMENT_SIZE 1073741824
#define MEMSTRAT_MAX_IN_FLIGHT 16
#define MEMSTRAT_MAX_ARGUMENT_SIZE 4096
#define MEMSTRAT_UNCUT SIZE_MAX /* For memstrat_pipeline.range_multiple. */

struct CUstream_st; /* What cudaStream_t points to. */

/* Elements [first, first + count) of every array. Each pointer already points at element `first`,
 * so index it from 0; constants and reductions are always whole. Beyond what its type needs, a
 * pointer's alignment is not promised. */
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

    size_t before; /* How many elements the arrays have before this range, */
    size_t after;  /* and after it. A halo reaches no further than these. */
    size_t step;   /* Counts the launches on this range within one execution, from 0. */
    void *context; /* In `launch`, what `open_range` gave for this count and stream. */
    int device;    /* In `launch`, the current device. */

    const void *arguments; /* Those of this execution. They last until it ends. */
} memstrat_range;

/* How an output is compared, and how a reduction is summed. An element may hold several values. */
typedef enum memstrat_type {
    MEMSTRAT_BYTES, /* Byte for byte. */
    MEMSTRAT_FLOAT, /* Bit for bit or within the tolerance; a NaN matches only a NaN. */
    MEMSTRAT_DOUBLE,
    MEMSTRAT_INT32, /* Signed or not; always exact. */
    MEMSTRAT_INT64,
    MEMSTRAT_HALF, /* These two are compared like floats. Their reductions need `combine`. */
    MEMSTRAT_BFLOAT16
} memstrat_type;

typedef enum memstrat_role_kind {
    MEMSTRAT_PLAIN,
    /* An input of which a range may also read `length` elements on each side. */
    MEMSTRAT_HALO,
    /* An input of `length` elements that every range sees whole. Each execution compares it with
     * a copy of what the GPU has, and uploads it if it has changed. */
    MEMSTRAT_CONSTANT,
    /* An output that is also read: it is uploaded, changed and downloaded. */
    MEMSTRAT_IN_PLACE,
    /* An output of `length` elements. A range adds into the partial result that it is given, which
     * other ranges may have added into before it. The library combines the partial results. */
    MEMSTRAT_REDUCTION,
    /* A constant that is not compared. You promise that it is as it was for as long as executions
     * pass the same address, unless you call memstrat_plan_refresh. */
    MEMSTRAT_FROZEN
} memstrat_role_kind;

typedef struct memstrat_role {
    memstrat_role_kind kind;
    size_t length;
    const void *identity; /* Of a reduction: the one element that it starts from. NULL for zeros. */
} memstrat_role;

/* Options that mean something only if the pipeline reads them from the range. The command line
 * refuses those that a pipeline does not name. */
enum { MEMSTRAT_USES_WORK = 1, MEMSTRAT_USES_TOUCH = 2, MEMSTRAT_USES_BLOCK = 4 };

/* How a plan tests the contract on your own data, before it writes any output. */
typedef enum memstrat_check {
    MEMSTRAT_CHECK_DEFAULT, /* MEMSTRAT_CHECK_SAMPLE, unless the other `check` field is set. */
    /* At the first execution, and at one with a much larger count. A kernel whose result changes
     * when it is cut is run whole from then on. One that breaks a role is refused. */
    MEMSTRAT_CHECK_SAMPLE,
    /* That, and every execution is compared in full with one launch on whole arrays. */
    MEMSTRAT_CHECK_ALWAYS,
    MEMSTRAT_CHECK_NEVER
} memstrat_check;

/* A plan needs only the sizes and `launch`. Measuring also needs `fill`. */
typedef struct memstrat_pipeline {
    size_t struct_size;
    const char *name;

    /* Bytes an element. Each list ends at its first 0. There must be an output, and an input
     * unless an output is in place. */
    size_t input_sizes[MEMSTRAT_MAX_ARRAYS];
    size_t output_sizes[MEMSTRAT_MAX_ARRAYS];
    memstrat_type output_types[MEMSTRAT_MAX_ARRAYS];

    /* Writes the inputs and the in-place outputs, in host memory, as a function of position and
     * seed alone. Pointers to arrays that it need not write are NULL. Constants come in a call of
     * their own, with a count of 0. */
    void (*fill)(const memstrat_range *range);
    /* Queues the kernel on `stream` without waiting, and returns cudaGetLastError(). */
    int (*launch)(const memstrat_range *range, struct CUstream_st *stream);
    /* Optional: does on the host what one launch does. It makes `cpu` and `hybrid` possible.
     * Without it, measured strategies are checked against `explicit`. */
    void (*expect)(const memstrat_range *range);
    void *user;

    /* Finite values match if |got - expected| <= absolute + relative * |expected|. A sum is
     * judged by the size of its terms instead; see docs/method.md. */
    double absolute_tolerance;
    double relative_tolerance;
    uint64_t uses; /* MEMSTRAT_USES_* */

    memstrat_role input_roles[MEMSTRAT_MAX_ARRAYS];
    memstrat_role output_roles[MEMSTRAT_MAX_ARRAYS];
    /* Folds a whole partial result of the reduction `output` into another, in host memory. It may
     * be NULL for a sum of the type in output_types. */
    void (*combine)(void *into, const void *partial, size_t output, void *user);

    /* Every range's first and count are multiples of this. MEMSTRAT_UNCUT gives one range only. */
    size_t range_multiple;

    /* An execution launches the kernel `steps` times on data that stays on the GPU. After every
     * `host_every` of them but the last, `host_step` may read and change the in-place outputs of
     * the leading `host_share` (above 0, up to 1) of the elements, in host memory. */
    size_t steps;
    size_t host_every;
    double host_share;
    void (*host_step)(const memstrat_range *range);

    /* Optional hooks, which return 0 or a cudaError_t. The first pair runs once for the device of a
     * plan or a measurement, with that device current. The second runs once for each distinct
     * count and stream that `launch` will see: when the plan is made, and on the first execution
     * with a count that is smaller than the plan's. */
    int (*open_device)(int device, void *user);
    void (*close_device)(int device, void *user);
    int (*open_range)(size_t count, struct CUstream_st *stream, void *user, void **context);
    void (*close_range)(void *context, void *user);

    /* Set it if `launch` queues the same work whenever it gets the same range. A plan may then
     * record it in a CUDA graph and replay that. Call memstrat_plan_refresh after a change. */
    int replayable;
    /* Optional: identifies the kernel's source. Records keep it, and comparisons heed it. */
    const char *source_hash;

    /* Values that may differ for each execution, such as a kernel's scalars. `arguments` points to
     * the usual ones, and may be NULL for zeros. Callbacks find them in their range. */
    size_t argument_size; /* Bytes, up to MEMSTRAT_MAX_ARGUMENT_SIZE. */
    const void *arguments;
    /* Set it to have `launch` and `open_range` called only from the thread that executes or
     * submits, never on the default stream, and with pointers to device or managed memory. */
    int launches_from_caller;

    /* Optional, with MEMSTRAT_UNCUT: how many elements an array has when the count is `count`.
     * `array` counts the inputs and then the outputs. Not asked about constants and reductions.
     * 0 means that the pipeline cannot take that count. */
    size_t (*length)(size_t count, size_t array, void *user);

    memstrat_check check; /* The stricter of this and memstrat_plan_options.check counts. */
    /* Optional: the arrays' names. Messages then use them, and give their fixes as pragmas. */
    const char *input_names[MEMSTRAT_MAX_ARRAYS];
    const char *output_names[MEMSTRAT_MAX_ARRAYS];
    /* Optional, for outputs of structs: their alignment, so that the checks allow for padding. */
    size_t output_alignments[MEMSTRAT_MAX_ARRAYS];
    /* Optional: set for outputs of signed integers, so that messages show them with their sign. */
    int output_is_signed[MEMSTRAT_MAX_ARRAYS];
    /* Optional: an output's own tolerance, both absolute and relative, in place of the two above.
     */
    double output_tolerances[MEMSTRAT_MAX_ARRAYS];
    /* Optional, with MEMSTRAT_UNCUT and no `length`: lets the check launch the kernel on parts of
     * the arrays, which is how it finds a reduction that lacks atomics or is of another kind. */
    int checks_in_parts;
} memstrat_pipeline;
#define MEMSTRAT_PIPELINE_INIT MEMSTRAT_SIZED(memstrat_pipeline)

typedef enum memstrat_code {
    MEMSTRAT_SUCCESS,
    MEMSTRAT_BAD_ARGUMENT, /* Nothing was written. */
    MEMSTRAT_UNAVAILABLE,  /* This machine cannot do it, or has no room for it. */
    MEMSTRAT_CALL_FAILED,  /* The outputs are undefined, but the plan can be used again. */
    MEMSTRAT_CONTEXT_LOST  /* A kernel faulted, and CUDA is unusable until the process ends. */
} memstrat_code;

/* The cause of this thread's latest failure, until its next one; "" if there was none. */
const char *memstrat_last_error(void);

typedef enum memstrat_memory {
    MEMSTRAT_ANY_MEMORY, /* That of `inputs` and `outputs`, else the strategy's own, else malloc. */
    MEMSTRAT_MALLOC_MEMORY,
    MEMSTRAT_PINNED_MEMORY,
    MEMSTRAT_MANAGED_MEMORY
} memstrat_memory;

typedef struct memstrat_plan_options {
    size_t struct_size;
    size_t elements;        /* Required: the largest count of an execution. */
    const char *strategy;   /* A name from docs/strategies.md. Default: "auto". */
    memstrat_memory memory; /* The kind of buffers to plan for. Others still work, more slowly. */
    size_t runs;            /* Expected executions, to weigh set-up. Default: very many. */
    int quick;              /* Make no trials. */
    const char *tuning;     /* A line from memstrat_plan_tuning or `advise`; no trials are made. */

    /* Optional: buffers of `elements` to bind the plan to, as memstrat_plan_bind does. Trials run
     * on a copy of these inputs; else on what `fill` gives; else on zeros. */
    const void *const *inputs;
    void *const *outputs;
    /* Allows `auto` to pin bound buffers in place. Do not free them while they are bound. */
    int may_pin;

    size_t device;        /* Default: 0. */
    size_t threads;       /* Host threads. Default: tuned, up to the allowed cores. */
    size_t device_memory; /* Bytes that the plan may take. Default: what is free. */
    size_t first;         /* Added to every range's `first`, to share one job among plans. */
    size_t passes;        /* Launches on each range. Default: 1. */
    size_t in_flight;     /* Executions that memstrat_plan_submit can overlap. Default: none. */
    unsigned work;        /* These three are handed on in each range. */
    unsigned block;
    double touch;
    memstrat_check check; /* The stricter of this and memstrat_pipeline.check counts. */
} memstrat_plan_options;
#define MEMSTRAT_PLAN_OPTIONS_INIT MEMSTRAT_SIZED(memstrat_plan_options)

typedef struct memstrat_plan memstrat_plan;

/* Never writes to your buffers, and never allocates managed memory. The plan keeps a copy of
 * `pipeline`, but not of what that points to. `*plan` is NULL after a failure. */
memstrat_code memstrat_plan_create(const memstrat_pipeline *pipeline,
                                   const memstrat_plan_options *options, memstrat_plan **plan);

/* Returns when the outputs are in host memory. The buffers may be malloc, pinned or managed memory,
 * and may differ from call to call. It allocates nothing, unless it makes a check or one of them is
 * pinned only in part. An output may overlap no other array; inputs may overlap each other. */
memstrat_code memstrat_plan_execute(memstrat_plan *plan, const void *const *inputs,
                                    void *const *outputs, size_t count);

/* Starts an execution; without `in_flight`, most strategies also finish it. It first waits if
 * `in_flight` are under way, and for any that writes what this one uses or uses what it writes.
 * Leave the buffers alone until the ticket has been waited for. A failure that nobody waited for is
 * returned by the submit that needs its place, which then starts nothing. */
memstrat_code memstrat_plan_submit(memstrat_plan *plan, const void *const *inputs,
                                   void *const *outputs, size_t count, uint64_t *ticket);
memstrat_code memstrat_plan_wait(memstrat_plan *plan, uint64_t ticket);

/* One execution in full, for what the two functions above cannot say. */
typedef struct memstrat_execution {
    size_t struct_size;
    const void *const *inputs;
    void *const *outputs;
    size_t count;
    size_t first; /* Added to memstrat_plan_options.first. */
    const void
        *arguments; /* The pipeline's argument_size bytes, which are copied. Default: its own. */
    /* Your own name for the contents of the constants. They are not looked at again while it and
     * their addresses stay the same. Default: they are compared, unless they are frozen. */
    uint64_t constants;
} memstrat_execution;
#define MEMSTRAT_EXECUTION_INIT MEMSTRAT_SIZED(memstrat_execution)

memstrat_code memstrat_plan_execute_with(memstrat_plan *plan, const memstrat_execution *execution);
memstrat_code memstrat_plan_submit_with(memstrat_plan *plan, const memstrat_execution *execution,
                                        uint64_t *ticket);

/* Gets ready for buffers of the plan's full length that will be used often: uploads the constants,
 * and where the strategy does so, pins the buffers or records a graph. NULL for both unbinds. */
memstrat_code memstrat_plan_bind(memstrat_plan *plan, const void *const *inputs,
                                 void *const *outputs);
/* Call it after changing the contents of a frozen constant, or anything but the arguments that a
 * replayable `launch` reads. */
memstrat_code memstrat_plan_refresh(memstrat_plan *plan);

/* The strategy that ran last, which is the planned one unless the buffers did not suit it or the
 * CPU fell behind. */
const char *memstrat_plan_strategy(const memstrat_plan *plan);
/* One line of text for memstrat_plan_options.tuning. It lasts as long as the plan. */
const char *memstrat_plan_tuning(const memstrat_plan *plan);
/* NULL, until a check has made the plan give up a shortcut: it then runs its kernel whole, or
 * uploads the outputs too. It says why, and lasts as long as the plan. */
const char *memstrat_plan_warning(const memstrat_plan *plan);
/* Waits for submitted work, and leaves a failure that nobody waited for in memstrat_last_error.
 * Accepts NULL. */
void memstrat_plan_destroy(memstrat_plan *plan);

/* Host memory of the kind that the plan likes best, or pinned memory if `plan` is NULL. It is
 * managed only for a plan made for managed memory. It may outlive the plan. NULL on failure. */
void *memstrat_alloc(const memstrat_plan *plan, size_t bytes);
void memstrat_free(void *memory);

/* Pins an existing buffer in place. Unpin it before it is freed, and not while a plan is
 * working on it. Pins are counted, and memory that is pinned already is left as it is. */
memstrat_code memstrat_pin(void *memory, size_t bytes);
memstrat_code memstrat_unpin(void *memory);

/* In place of cudaMemcpy, with no plan. Each is ordered after the stream's earlier work and before
 * its later work, and returns when the host buffer may be used. That may have any size and
 * alignment, and be malloc, pinned, partly pinned or file-backed memory. Any thread may call them.
 * The stream is NULL or one of the GPU that has the memory, and may not be recording a graph. */
memstrat_code memstrat_upload(void *device, const void *host, size_t bytes,
                              struct CUstream_st *stream);
memstrat_code memstrat_download(void *host, const void *device, size_t bytes,
                                struct CUstream_st *stream);
/* Those two keep 64 MiB of pinned memory for each stream that copies at the same time, and at most
 * 256 MiB for a GPU. This frees what no call is using. */
void memstrat_release_staging(void);

const char *memstrat_version(void);

#ifdef __cplusplus
}
#endif
#endif
