// A program that follows the docs of release 1.2, built against that release's headers. They lie
// beside it, and neither they nor it ever change. ctest runs it on the simulator, and
// tests/package_check.sh with the installed library.
#include "gpu.h"
#include "memstrat.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 100003, TABLE = 16, FRAMES = 3, FIRST = 1000, STEP = 3, UNWRITTEN = -1 };

static const char *subject = "";

static void require(bool holds, const char *what, int line) {
    if (!holds) {
        fprintf(stderr, "client.c:%d, %s: not so: %s\nlast error: %s\n", line, subject, what,
                memstrat_last_error());
        exit(1);
    }
}
#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define SUCCEEDS(call) REQUIRE((call) == MEMSTRAT_SUCCESS)

// y = table[x % TABLE] + step * position, where step is the argument. total is the sum of x.
static void compute(const memstrat_range *range, const int *x, const int *table, int *y,
                    long long *total) {
    for (size_t i = 0; x && table && y && total && i < range->count; i++) {
        y[i] = table[x[i] % TABLE] + *(const int *)range->arguments * (int)(range->first + i);
        *total += x[i];
    }
}

static void expect(const memstrat_range *range) {
    compute(range, range->inputs[0], range->inputs[1], range->outputs[0], range->outputs[1]);
}

static void kernel(const memstrat_range *range) {
    compute(range, gpu_bytes(range->inputs[0], range->count * sizeof(int), false),
            gpu_bytes(range->inputs[1], TABLE * sizeof(int), false),
            gpu_bytes(range->outputs[0], range->count * sizeof(int), true),
            gpu_bytes(range->outputs[1], sizeof(long long), true));
}

static int launch(const memstrat_range *range, struct CUstream_st *stream) {
    return gpu_launch(kernel, range, stream);
}

static void fill(const memstrat_range *range) {
    for (size_t i = 0; range->inputs[0] && i < range->count; i++) {
        ((int *)range->inputs[0])[i] = (int)((range->first + i + range->seed) % 1000);
    }
    for (int i = 0; range->inputs[1] && i < TABLE; i++) {
        ((int *)range->inputs[1])[i] = i * i;
    }
}

// What follows a struct must not be read as its later fields.
#define FOLLOWED_BY_JUNK(type, name)                                                               \
    struct {                                                                                       \
        type known;                                                                                \
        char after[1024];                                                                          \
    }(name) = {MEMSTRAT_SIZED(type), {0}};                                                         \
    memset((name).after, 0xFF, sizeof(name).after)

typedef struct {
    int *x;
    int *table;
    int *y;
    long long total;
    int step;
    const void *inputs[2];
    void *outputs[2];
} Frame;

static void point_at(Frame *frame, int *x, int *table, int *y) {
    REQUIRE(x && y);
    frame->inputs[0] = frame->x = x;
    frame->inputs[1] = frame->table = table;
    frame->outputs[0] = frame->y = y;
    frame->outputs[1] = &frame->total;
}

static void renew(Frame *frame) {
    static int turn;
    turn++;
    for (int i = 0; i < COUNT; i++) {
        frame->x[i] = (i + turn) % 997;
        frame->y[i] = UNWRITTEN;
    }
    frame->total = UNWRITTEN;
    frame->step = STEP;
}

static bool is_right(const Frame *frame, int count) {
    long long total = 0;
    for (int i = 0; i < COUNT; i++) {
        int right =
            i < count ? frame->table[frame->x[i] % TABLE] + frame->step * (FIRST + i) : UNWRITTEN;
        if (frame->y[i] != right) {
            return false;
        }
        total += i < count ? frame->x[i] : 0;
    }
    return frame->total == total;
}

static bool executes(memstrat_plan *plan, Frame *frame, int count) {
    renew(frame);
    SUCCEEDS(memstrat_plan_execute(plan, frame->inputs, frame->outputs, (size_t)count));
    return is_right(frame, count);
}

static void use_frames_in_flight(memstrat_plan *plan, Frame *frames) {
    uint64_t tickets[FRAMES];
    for (int i = 0; i < FRAMES; i++) {
        renew(&frames[i]);
        SUCCEEDS(
            memstrat_plan_submit(plan, frames[i].inputs, frames[i].outputs, COUNT, &tickets[i]));
    }
    for (int i = FRAMES; i-- > 0;) {
        SUCCEEDS(memstrat_plan_wait(plan, tickets[i]));
        REQUIRE(is_right(&frames[i], COUNT));
    }
}

static void use_arguments(memstrat_plan *plan, Frame *frames) {
    uint64_t tickets[FRAMES];
    for (int i = 0; i < FRAMES; i++) {
        renew(&frames[i]);
        int step = frames[i].step = STEP + 1 + i;
        FOLLOWED_BY_JUNK(memstrat_execution, execution);
        execution.known.inputs = frames[i].inputs;
        execution.known.outputs = frames[i].outputs;
        execution.known.count = COUNT;
        execution.known.arguments = &step;
        execution.known.constants = 1;
        SUCCEEDS(i == 0 ? memstrat_plan_execute_with(plan, &execution.known)
                        : memstrat_plan_submit_with(plan, &execution.known, &tickets[i]));
    }
    for (int i = 0; i < FRAMES; i++) {
        REQUIRE(i == 0 || memstrat_plan_wait(plan, tickets[i]) == MEMSTRAT_SUCCESS);
        REQUIRE(is_right(&frames[i], COUNT));
    }
}

static void use_constants_and_binding(memstrat_plan *plan, Frame *frame) {
    int other[TABLE] = {5, 4, 3, 2, 1};
    Frame moved;
    point_at(&moved, frame->x, other, frame->y);
    REQUIRE(executes(plan, &moved, COUNT)); // A new address is noticed without a refresh.
    SUCCEEDS(memstrat_plan_bind(plan, frame->inputs, frame->outputs));
    for (int i = 0; i < 2; i++) {
        REQUIRE(executes(plan, frame, COUNT));
        frame->table[i] += 100;
        SUCCEEDS(memstrat_plan_refresh(plan));
        REQUIRE(executes(plan, frame, COUNT));
    }
    SUCCEEDS(memstrat_plan_bind(plan, NULL, NULL));
}

static void use_pinned_memory(memstrat_plan *plan, Frame *frame) {
    Frame own;
    point_at(&own, memstrat_alloc(plan, COUNT * sizeof(int)), frame->table,
             memstrat_alloc(gpu_is_there() ? NULL : plan, COUNT * sizeof(int)));
    REQUIRE(executes(plan, &own, COUNT));
    memstrat_free(own.x);
    memstrat_free(own.y);
    if (!gpu_is_there()) {
        REQUIRE(memstrat_pin(frame->x, COUNT * sizeof(int)) == MEMSTRAT_UNAVAILABLE);
        return;
    }
    SUCCEEDS(memstrat_pin(frame->x, COUNT * sizeof(int)));
    REQUIRE(executes(plan, frame, COUNT));
    SUCCEEDS(memstrat_unpin(frame->x));
}

static void be_refused(memstrat_plan *plan, Frame *frame) {
    renew(frame);
    REQUIRE(memstrat_plan_execute(plan, frame->inputs, frame->outputs, COUNT + 1) ==
            MEMSTRAT_BAD_ARGUMENT);
    REQUIRE(*memstrat_last_error() && frame->y[0] == UNWRITTEN && frame->total == UNWRITTEN);
}

static void use_plan(const memstrat_pipeline *pipeline, const char *strategy, const char *tuning) {
    subject = tuning ? tuning : strategy;
    int table[TABLE] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53};
    Frame frames[FRAMES];
    for (int i = 0; i < FRAMES; i++) {
        point_at(&frames[i], malloc(COUNT * sizeof(int)), table, malloc(COUNT * sizeof(int)));
    }
    FOLLOWED_BY_JUNK(memstrat_plan_options, options);
    options.known.elements = COUNT;
    options.known.strategy = strategy;
    options.known.tuning = tuning;
    options.known.first = FIRST;
    options.known.in_flight = FRAMES;
    memstrat_plan *plan = NULL;
    SUCCEEDS(memstrat_plan_create(pipeline, &options.known, &plan));
    const char *chosen = memstrat_plan_strategy(plan);
    REQUIRE(!strategy || strcmp(strategy, "auto") == 0 || strcmp(strategy, chosen) == 0);
    REQUIRE(!tuning || strstr(tuning, chosen));
    REQUIRE(strstr(memstrat_plan_tuning(plan), chosen));

    REQUIRE(executes(plan, &frames[0], COUNT));
    REQUIRE(executes(plan, &frames[1], 777));
    be_refused(plan, &frames[0]);
    use_frames_in_flight(plan, frames);
    use_arguments(plan, frames);
    use_constants_and_binding(plan, &frames[0]);
    use_pinned_memory(plan, &frames[1]);
    REQUIRE(!memstrat_plan_warning(plan));
    memstrat_plan_destroy(plan);
    for (int i = 0; i < FRAMES; i++) {
        free(frames[i].x);
        free(frames[i].y);
    }
}

// Right only on whole arrays, as it takes every range for the first.
static int launch_as_first(const memstrat_range *range, struct CUstream_st *stream) {
    memstrat_range moved = *range;
    moved.first = FIRST;
    return launch(&moved, stream);
}

static void use_checks(memstrat_pipeline pipeline, memstrat_check check) {
    subject = "checks";
    static int x[COUNT];
    static int y[COUNT];
    int table[TABLE] = {1, 2, 3};
    Frame frame;
    point_at(&frame, x, table, y);
    pipeline.launch = launch_as_first;
    pipeline.expect = NULL;
    pipeline.check = check;
    memstrat_plan_options options = MEMSTRAT_PLAN_OPTIONS_INIT;
    options.elements = COUNT;
    options.quick = 1;
    memstrat_plan *plan = NULL;
    SUCCEEDS(memstrat_plan_create(&pipeline, &options, &plan));
    REQUIRE(executes(plan, &frame, COUNT) && memstrat_plan_warning(plan));
    memstrat_plan_destroy(plan);
}

static void use_copies(void) {
    subject = "copies";
    enum { BYTES = (5 << 20) + 3 };
    static char there[BYTES];
    static char back[BYTES];
    for (int i = 0; i < BYTES; i++) {
        there[i] = (char)(i % 127);
    }
    void *device = gpu_allocate(BYTES);
    SUCCEEDS(memstrat_upload(device, there, BYTES, NULL));
    SUCCEEDS(memstrat_download(back, device, BYTES, NULL));
    REQUIRE(memcmp(there, back, BYTES) == 0);
    gpu_free(device);
}

static void measure(const memstrat_pipeline *pipeline) {
    subject = "memstrat_measure";
    FOLLOWED_BY_JUNK(memstrat_options, options);
    options.known.elements = COUNT;
    options.known.repeats = 2;
    options.known.strategies = gpu_is_there() ? "cpu,explicit,streams,streams-staged" : "cpu";
    memstrat_results *results = NULL;
    REQUIRE(memstrat_measure(pipeline, &options.known, &results) == MEMSTRAT_EXIT_OK);
    size_t count = memstrat_results_count(results);
    REQUIRE(count == (gpu_is_there() ? 4 : 1) && !memstrat_results_get(results, count));
    for (size_t i = 0; i < count; i++) {
        const memstrat_result *result = memstrat_results_get(results, i);
        REQUIRE(result->status == MEMSTRAT_OK && !result->reason);
        REQUIRE(strstr(options.known.strategies, result->strategy));
        REQUIRE(0 < result->low_s && result->low_s <= result->median_s);
        REQUIRE(result->median_s <= result->high_s && result->setup_s >= 0);
    }
    REQUIRE(!memstrat_results_error(results));
    REQUIRE(strstr(memstrat_results_json(results), "\"source_hash\": \"client-1.2\""));
    memstrat_results_free(results);
}

#define ARRAYS " elements=100003 arrays=in4,constant4x16,out4,reduction8x1"
#define GPU " gpu=" GPU_IN_TUNINGS

int main(int argc, char **argv) {
    static const char *const strategies[] = {"auto",      "explicit",       "explicit-pinned",
                                             "streams",   "streams-staged", "streams-registered",
                                             "zero-copy", "hybrid"};
    // As releases 1.1 and 1.2 wrote them.
    static const char *const tunings[] = {
        "memstrat-1 strategy=cpu threads=1" ARRAYS,
        "memstrat-1 strategy=streams schedule=round-robin chunk-sizes=equal chunks=1 streams=1 "
        "copies=kernel direct=outputs graph=off" ARRAYS GPU,
        "memstrat-1 strategy=streams-staged copies=engine direct=outputs slot=450560 "
        "threads=1" ARRAYS GPU,
        "memstrat-1 strategy=streams-staged direct=all slot=450560 threads=1" ARRAYS GPU,
        "memstrat-1 strategy=zero-copy" ARRAYS GPU,
        "memstrat-1 strategy=explicit-pinned" ARRAYS GPU,
        "memstrat-1 strategy=hybrid threads=1 gpu-share=23000" ARRAYS GPU,
    };
    int step = STEP;
    FOLLOWED_BY_JUNK(memstrat_pipeline, old);
    memstrat_pipeline *pipeline = &old.known;
    pipeline->name = "client";
    pipeline->input_sizes[0] = pipeline->input_sizes[1] = pipeline->output_sizes[0] = sizeof(int);
    pipeline->output_sizes[1] = sizeof(long long);
    pipeline->output_types[1] = MEMSTRAT_INT64;
    pipeline->input_roles[1] = (memstrat_role){MEMSTRAT_CONSTANT, TABLE, NULL};
    pipeline->output_roles[1] = (memstrat_role){MEMSTRAT_REDUCTION, 1, NULL};
    pipeline->fill = fill;
    pipeline->launch = launch;
    pipeline->expect = expect;
    pipeline->argument_size = sizeof step;
    pipeline->arguments = &step;
    pipeline->replayable = 1;
    pipeline->source_hash = "client-1.2";
    if (argc > 1) {
        return memstrat_main(pipeline, argc, argv);
    }

    use_plan(pipeline, "cpu", NULL);
    for (size_t i = 0; gpu_is_there() && i < sizeof strategies / sizeof *strategies; i++) {
        use_plan(pipeline, strategies[i], NULL);
    }
    for (size_t i = 0; i < (gpu_is_there() ? sizeof tunings / sizeof *tunings : 1); i++) {
        use_plan(pipeline, NULL, tunings[i]);
    }
    if (gpu_is_there()) {
        use_checks(*pipeline, MEMSTRAT_CHECK_SAMPLE);
        use_checks(*pipeline, MEMSTRAT_CHECK_ALWAYS);
        use_copies();
    }
    memstrat_release_staging();
    measure(pipeline);
    REQUIRE(gpu_was_treated_well());
    printf("verified with memstrat %s\n", memstrat_version());
    return 0;
}
