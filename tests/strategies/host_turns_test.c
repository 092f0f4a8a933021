// The turn that stands in for the host's code when a kernel file is measured.
#include "cli/kernel_data.h"
#include "support/measuring.h"

enum { COUNT = 1001, ROW = 1100, STEPS = 7, EVERY = 2, SHARE = 251 };

TestSuite(host_turns, .init = require_gpu);

// Rows longer than a page, indices, a halo, a plain output and a sum.
static const char source[] =
    "#pragma memstrat in_place row k\n#pragma memstrat halo x 1\n#pragma memstrat sum total\n"
    "#pragma memstrat constant next 101\n"
    "__device__ void element(const int *x, const int *next, unsigned (&row)[1100],\n"
    "                        unsigned char &k, int &z, long long &total, size_t before,\n"
    "                        size_t after) {\n"
    "  k = (next[k] + x[before ? -1 : 0]) % 100 + 1;\n"
    "  row[0] = 3 * row[0] + k; row[1099] += row[0]; z = k; total += k;\n}\n";

static Kernel *with_turns(Request *request) {
    Error error = {0};
    Kernel *kernel = kernel_open(&(KernelSource){{"test.cu", source}}, &error);
    cr_assert_not_null(kernel, "%s", error.text);
    *request = quick_request(NULL, COUNT);
    request->steps = STEPS;
    request->host_every = EVERY;
    request->host_share = WHOLE_SHARE / 4;
    cr_assert(request_settle_host_turns(request, kernel, &error), "%s", error.text);
    request_take_kernel(request, kernel);
    return kernel;
}

Test(host_turns, every_strategy_agrees_and_no_plan_gets_them) {
    Request request;
    Kernel *kernel = with_turns(&request);
    assert_all_agree(&request, "host turns");
    request.in_flight = 2;
    assert_all_agree(&request, "host turns in frames");
    cr_assert(!kernel->for_plans.host_step && !kernel->for_plans.host_every);
    kernel_close(kernel);
}

typedef struct {
    unsigned row[COUNT][ROW];
    unsigned char k[COUNT];
    long long total;
} State;

static void step_on_host(State *state, const int *x, const int *next) {
    for (size_t i = 0; i < COUNT; i++) {
        state->k[i] = (unsigned char)((next[state->k[i]] + x[i ? i - 1 : 0]) % 100 + 1);
        state->row[i][0] = 3 * state->row[i][0] + state->k[i];
        state->row[i][ROW - 1] += state->row[i][0];
        state->total += state->k[i];
    }
}

static void turn_on_host(State *state) {
    static State old;
    old = *state;
    for (size_t i = 0; i < SHARE; i++) {
        state->k[i] = old.k[(i + 1) % SHARE];
        memcpy(state->row[i], old.row[(i + 1) % SHARE], sizeof old.row[0]);
    }
}

// The other strategies are checked against explicit, which is checked here.
Test(host_turns, the_result_is_that_of_a_plain_loop) {
    static State got;
    static State right;
    static int x[COUNT];
    static int z[COUNT];
    int next[101];
    for (size_t i = 0; i < COUNT; i++) {
        x[i] = (int)(mix64(i) % 50);
        next[i % 101] = (int)(i * 7 % 101);
        got.k[i] = (unsigned char)(mix64(i + COUNT) % 101);
        for (size_t j = 0; j < ROW; j++) {
            got.row[i][j] = (unsigned)(i * ROW + j);
        }
    }
    right = got;
    for (size_t done = 1; done <= STEPS; done++) {
        step_on_host(&right, x, next);
        if (done % EVERY == 0 && done < STEPS) {
            turn_on_host(&right);
        }
    }
    Request request;
    Kernel *kernel = with_turns(&request);
    memstrat_pipeline pipeline = kernel->pipeline;
    pipeline.steps = STEPS;
    pipeline.host_share = 0.25;
    memstrat_plan_options options = {
        .struct_size = sizeof options, .elements = COUNT, .strategy = "explicit", .quick = 1};
    memstrat_plan *plan = NULL;
    cr_assert(memstrat_plan_create(&pipeline, &options, &plan) == MEMSTRAT_SUCCESS &&
                  memstrat_plan_execute(plan, (const void *[]){x, next},
                                        (void *[]){got.row, got.k, z, &got.total},
                                        COUNT) == MEMSTRAT_SUCCESS,
              "%s", memstrat_last_error());
    cr_assert(memcmp(got.row, right.row, sizeof got.row) == 0 &&
              memcmp(got.k, right.k, sizeof got.k) == 0 && got.total == right.total);
    memstrat_plan_destroy(plan);
    kernel_close(kernel);
}
