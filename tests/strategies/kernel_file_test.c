// Kernels compiled at run time, against their results worked out here.
#include "compiler/kernel.h"
#include "support/measuring.h"

#include <math.h>

enum { COUNT = 3001 };

TestSuite(kernel_file, .init = require_gpu);

static Kernel *compiled(const char *source, const char *scalars) {
    Error error = {0};
    Kernel *kernel = kernel_open(&(KernelSource){{"test.cu", source}, .settings = scalars}, &error);
    cr_assert_not_null(kernel, "%s", error.text);
    return kernel;
}

// In small chunks, so that ranges have neighbours.
static void execute(Kernel *kernel, const void *const *inputs, void *const *outputs, size_t count) {
    memstrat_plan_options options = {.struct_size = sizeof options,
                                     .elements = count,
                                     .tuning =
                                         "memstrat-1 strategy=streams-staged slot=4000 threads=2"};
    memstrat_plan *plan = NULL;
    cr_assert(memstrat_plan_create(&kernel->pipeline, &options, &plan) == MEMSTRAT_SUCCESS &&
                  memstrat_plan_execute(plan, inputs, outputs, count) == MEMSTRAT_SUCCESS,
              "%s", memstrat_last_error());
    memstrat_plan_destroy(plan);
    Request request = quick_request(&kernel->pipeline, count);
    set_tuning(&request, (Tuning){.chunks = 5, .streams = 2});
    choose(&request, "explicit,streams,zero-copy");
    assert_all_agree(&request, kernel->pipeline.name);
    kernel_close(kernel);
}

Test(kernel_file, an_element_function_with_every_role) {
    Kernel *kernel =
        compiled("#pragma memstrat halo x 1\n#pragma memstrat constant table 4\n#pragma memstrat "
                 "in_place y\n#pragma memstrat sum total\n#pragma memstrat scalar a 1\n"
                 "__device__ void element(const float *x, const double *table, int &y, long long "
                 "&total, double (&z)[2], float a, size_t index, size_t before, size_t after) {\n"
                 "  y += int(index); total += y; z[0] = a * ((before ? x[-1] : 0) + (after ? x[1] "
                 ": 0)); z[1] = table[index % 4];\n}\n",
                 "a=2");
    static float x[COUNT];
    static int y[COUNT];
    static double z[COUNT][2];
    const double table[] = {5, 6, 7, 8};
    long long total = -1;
    for (int i = 0; i < COUNT; i++) {
        x[i] = (float)i;
        y[i] = 3;
    }
    execute(kernel, (const void *[]){x, table}, (void *[]){y, &total, z}, COUNT);
    cr_assert_eq(total, 3 * COUNT + COUNT * (COUNT - 1) / 2);
    for (int i = 0; i < COUNT; i++) {
        double sides = (i > 0 ? i - 1 : 0) + (i < COUNT - 1 ? i + 1 : 0);
        cr_assert(y[i] == 3 + i && z[i][0] == 2 * sides && z[i][1] == table[i % 4], "element %d",
                  i);
    }
}

Test(kernel_file, an_existing_global_kernel_on_rows) {
    Kernel *kernel = compiled("#include <cuda_runtime.h>\n#pragma memstrat in a\n#pragma memstrat "
                              "width 3\n#pragma memstrat scalar k -4\n"
                              "extern \"C\" __global__ void __launch_bounds__(256) scale(float "
                              "*__restrict__ a, /* b, */ uchar4 *b, int k, int n) {\n"
                              "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n  if (i < 3 * n) "
                              "b[i] = make_uchar4(a[i] - k, 1, 2, 3);\n}\n",
                              NULL);
    cr_assert_str_eq(kernel->pipeline.name, "scale");
    static float a[3 * COUNT];
    static unsigned char b[3 * COUNT][4];
    for (int i = 0; i < 3 * COUNT; i++) {
        a[i] = (float)(i % 200);
    }
    execute(kernel, (const void *[]){a}, (void *[]){b}, COUNT);
    for (int i = 0; i < 3 * COUNT; i++) {
        cr_assert(b[i][0] == i % 200 + 4 && b[i][3] == 3, "value %d", i);
    }
}

static memstrat_plan *plan_in_one_piece(const Kernel *kernel, size_t count) {
    memstrat_plan_options options = {
        .struct_size = sizeof options, .elements = count, .strategy = "explicit", .quick = 1};
    memstrat_plan *plan = NULL;
    cr_assert_eq(memstrat_plan_create(&kernel->pipeline, &options, &plan), MEMSTRAT_SUCCESS, "%s",
                 memstrat_last_error());
    return plan;
}

static const char short_count[] =
    "#pragma memstrat scalar a 2\n"
    "__global__ void scale(const int *x, int *y, short n, int a) {\n"
    "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n  if (i < n) y[i] = a * x[i];\n}\n";

Test(kernel_file, a_count_that_its_parameter_cannot_hold_is_a_failure) {
    enum { MOST = 32767 };
    static int x[MOST + 1] = {[MOST - 1] = 5};
    static int y[MOST + 1];
    Kernel *kernel = compiled(short_count, NULL);
    memstrat_plan *plan = plan_in_one_piece(kernel, MOST + 1);
    cr_assert_eq(memstrat_plan_execute(plan, (const void *[]){x}, (void *[]){y}, MOST),
                 MEMSTRAT_SUCCESS);
    cr_assert_eq(y[MOST - 1], 10);
    cr_assert_eq(memstrat_plan_execute(plan, (const void *[]){x}, (void *[]){y}, MOST + 1),
                 MEMSTRAT_CALL_FAILED);
    memstrat_plan_destroy(plan);
    kernel_close(kernel);
}

Test(kernel_file, plans_share_the_compiled_code_until_the_last_has_gone) {
    Kernel *kernel = compiled(short_count, NULL);
    memstrat_plan *first = plan_in_one_piece(kernel, 1);
    const KernelModule *module = kernel->loaded[0].module;
    memstrat_plan *second = plan_in_one_piece(kernel, 1);
    cr_assert_eq(kernel->loaded[0].module, module);
    memstrat_plan_destroy(first);
    int x = 7;
    int y = 0;
    cr_assert_eq(memstrat_plan_execute(second, (const void *[]){&x}, (void *[]){&y}, 1),
                 MEMSTRAT_SUCCESS);
    cr_assert_eq(y, 14);
    memstrat_plan_destroy(second);
    cr_assert_null(kernel->loaded[0].module);
    kernel_close(kernel);
}

Test(kernel_file, inputs_are_finite_and_follow_the_seed) {
    Kernel *kernel = compiled("__device__ void element(const float &x, const double &y, const "
                              "short &k, float &z) { z = x * y + k; }",
                              NULL);
    float x[2][100];
    double y[100];
    short k[100];
    for (uint64_t seed = 0; seed < 2; seed++) {
        kernel->pipeline.fill(&(memstrat_range){
            .count = 100, .inputs = {x[seed], y, k}, .user = kernel, .seed = seed});
        for (size_t i = 0; i < 100; i++) {
            cr_assert(x[seed][i] > 0 && x[seed][i] <= 1 && y[i] > 0 && y[i] <= 1 && k[i] >= 1 &&
                      k[i] <= 100);
        }
    }
    cr_assert(x[0][0] != x[1][0] && x[0][0] != x[0][1]);
    kernel_close(kernel);
}
