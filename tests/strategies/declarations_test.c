// What each declaration does to a kernel, against results worked out here.
#include "compiler/kernel.h"
#include "compiler/types.h"
#include "support/measuring.h"

#include <math.h>

enum { COUNT = 96 };

TestSuite(declarations, .init = require_gpu);

#define DECLARE(...)                                                                               \
    (Words) {                                                                                      \
        (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))                   \
    }

static void run(const char *source, Words declarations, const void *const *inputs,
                void *const *outputs) {
    Error error = {0};
    Kernel *kernel = kernel_open(&(KernelSource){{"test.cu", source}, declarations}, &error);
    cr_assert_not_null(kernel, "%s", error.text);
    memstrat_plan_options options = {.struct_size = sizeof options,
                                     .elements = COUNT,
                                     .tuning =
                                         "memstrat-1 strategy=streams-staged slot=128 threads=2"};
    memstrat_plan *plan = NULL;
    bool is_uncut = kernel->for_plans.range_multiple == MEMSTRAT_UNCUT;
    options.tuning = is_uncut ? "memstrat-1 strategy=explicit" : options.tuning;
    cr_assert(memstrat_plan_create(&kernel->for_plans, &options, &plan) == MEMSTRAT_SUCCESS &&
                  memstrat_plan_execute(plan, inputs, outputs, COUNT) == MEMSTRAT_SUCCESS,
              "%s", memstrat_last_error());
    memstrat_plan_destroy(plan);
    kernel_close(kernel);
}

static const int *counting(int values[COUNT]) {
    for (int i = 0; i < COUNT; i++) {
        values[i] = i;
    }
    return values;
}

Test(declarations, a_grid_of_three_dimensions_and_shared_memory) {
    int x[COUNT];
    int y[COUNT];
    run("template <class T> __global__ void mirror(const T *x, T *y, int rows) {\n"
        "  extern __shared__ int tile[];\n"
        "  int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;\n"
        "  int b = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;\n"
        "  tile[t] = x[8 * b + t]; __syncthreads(); y[8 * b + t] = tile[7 - t] + 1000 * rows; }",
        DECLARE("kernel mirror<int>", "scalar rows n / 32", "grid 2, rows, 2", "block 2, 2, 2",
                "shared 4 * 8"),
        (const void *[]){counting(x)}, (void *[]){y});
    for (int i = 0; i < COUNT; i++) {
        cr_assert_eq(y[i], (i ^ 7) + 3000, "element %d", i);
    }
}

Test(declarations, minima_and_maxima_of_either_sign_beside_a_sum) {
    int x[COUNT];
    float low = 0;
    int high = 0;
    unsigned long long top = 0;
    double total = 0;
    run("__device__ void element(const int &x, float &low, int &high, unsigned long long &top, "
        "double &total) {\n"
        "  int v = (x - 50) * (x - 50); low = fminf(low, v + 2); high = max(high, -v - 3);\n"
        "  unsigned long long u = (1ULL << 63) - 40 + x; top = u > top ? u : top; total += x; }",
        DECLARE("min low", "max high", "max top", "sum total", "block 20"),
        (const void *[]){counting(x)}, (void *[]){&low, &high, &top, &total});
    cr_assert(low == 2 && high == -3, "%g and %d", low, high);
    cr_assert_eq(top, (1ULL << 63) - 40 + COUNT - 1);
    cr_assert_eq(total, COUNT * (COUNT - 1) / 2.0);
}

Test(declarations, scalars_arrive_exactly) {
    int x[COUNT];
    unsigned long long y[COUNT];
    float z[COUNT];
    run("struct Gain { char step; double by; };\n"
        "__device__ void element(const int &x, unsigned long long &y, float &z, unsigned long long "
        "key, long long low, float cap, Gain gain, int2 pair) {\n"
        "  y = key + x + (low + 9223372036854775807LL); z = fminf(cap, gain.step + gain.by * x) + "
        "pair.x * pair.y; }",
        DECLARE("scalar key 0x9E3779B97F4A7C15", "scalar low -9223372036854775807",
                "scalar cap inf", "scalar gain {3, 0.5}", "scalar pair {-2, 5}"),
        (const void *[]){counting(x)}, (void *[]){y, z});
    for (unsigned i = 0; i < COUNT; i++) {
        cr_assert(y[i] == 0x9E3779B97F4A7C15 + i && z[i] == 3 + 0.5 * i - 10, "element %u", i);
    }
}

Test(declarations, the_users_names_and_macros_are_left_alone) {
    int x[COUNT];
    int y[COUNT];
    run("#define T int\n#define i 4\n#define count 5\n#define ARRAYS const T &x, T &y\n"
        "#if 0\n#pragma memstrat steps 9\n__device__ void element(ARRAYS, T b, T a) {}\n#endif\n"
        "#pragma memstrat scalar a 7\n#pragma memstrat scalar b 1\n#pragma memstrat in_place y\n"
        "__device__ void element(ARRAYS, T a, T b, size_t index = 0) { y += a * x + b + i * index; "
        "}",
        DECLARE("scalar b 2"), (const void *[]){counting(x)}, (void *[]){(int *)counting(y)});
    for (int i = 0; i < COUNT; i++) {
        cr_assert_eq(y[i], 12 * i + 2, "element %d", i);
    }
}

Test(declarations, a_constant_variable_is_an_input) {
    int x[COUNT];
    int y[COUNT];
    run("namespace filter { __constant__ int weights[2]; }\n"
        "__global__ void apply(const int *x, int *y, int n) { int i = blockIdx.x * blockDim.x + "
        "threadIdx.x;\n"
        "  if (i < n) y[i] = filter::weights[0] * x[i] + filter::weights[1]; }",
        DECLARE("constant filter::weights"), (const void *[]){counting(x), (int[]){3, -1}},
        (void *[]){y});
    for (int i = 0; i < COUNT; i++) {
        cr_assert_eq(y[i], 3 * i - 1, "element %d", i);
    }
}

Test(declarations, generated_inputs_keep_to_their_range_and_reach_its_ends) {
    Error error = {0};
    Kernel *kernel = kernel_open(
        &(KernelSource){
            {"test.cu",
             "__device__ void element(const int &k, const float &x, float &y) { y = k * x; }"},
            DECLARE("range k -1 n / 32", "range x -3 -2.5")},
        &error);
    cr_assert_not_null(kernel, "%s", error.text);
    int k[COUNT];
    float x[COUNT];
    unsigned seen = 0;
    kernel->pipeline.fill(&(memstrat_range){.count = COUNT, .inputs = {k, x}, .user = kernel});
    for (size_t i = 0; i < COUNT; i++) {
        cr_assert(k[i] >= -1 && k[i] <= 3 && x[i] >= -3 && x[i] <= -2.5);
        seen |= 1U << (k[i] + 1);
    }
    cr_assert_eq(seen, 31);
    kernel_close(kernel);
}

Test(declarations, an_enum_is_its_integer_and_division_goes_as_in_c) {
    int x[COUNT];
    int y[COUNT];
    run("enum class Mode : short { OFF, DOUBLE = 2 };\n"
        "__device__ void element(const int &x, int &y, Mode mode, int k) { y = mode == "
        "Mode::DOUBLE ? 2 * x + k : 0; }",
        DECLARE("scalar mode 2", "scalar k -n / 010 * 10 - 7 % 4 - 1"),
        (const void *[]){counting(x)}, (void *[]){y});
    cr_assert_eq(y[5], 10 - 90 - 3 - 1);
}

Test(declarations, n_is_the_whole_count_in_a_function_that_is_cut) {
    int x[COUNT];
    int y[COUNT];
    run("__device__ void element(const int &x, int &y, int last) { y = last - x; }",
        DECLARE("scalar last n - 1"), (const void *[]){counting(x)}, (void *[]){y});
    for (int i = 0; i < COUNT; i++) {
        cr_assert_eq(y[i], COUNT - 1 - i, "element %d", i);
    }
}

Test(declarations, a_width_may_be_a_scalar) {
    int x[COUNT];
    int y[COUNT][3];
    run("__device__ void element(const int &x, int *y, int C) { for (int j = 0; j < C; j++) y[j] = "
        "x + j; }",
        DECLARE("width y C", "scalar C 3", "elementwise"), (const void *[]){counting(x)},
        (void *[]){y});
    for (int i = 0; i < 3 * COUNT; i++) {
        cr_assert_eq(y[i / 3][i % 3], i / 3 + i % 3, "value %d", i);
    }
}

Test(declarations, a_half_rounds_a_tie_to_even) {
    ParameterType half = {.kind = FLOAT_VALUES, .value_size = 2, .size = 2};
    uint16_t bits[2];
    number_store(&half, 2049, &bits[0]);
    number_store(&half, 2051, &bits[1]);
    cr_assert(bits[0] == 0x6800 && bits[1] == 0x6802);
}
