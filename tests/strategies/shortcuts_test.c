// What a plan may assume of a kernel, from its types, its compiled code and its declarations.
#include "compiler/kernel.h"

#include <criterion/criterion.h>

TestSuite(shortcuts);

#define ELEMENT(parameters, body) "__device__ void element(" parameters ") { " body " }"
#define OF_X(body) ELEMENT("const float &x, float &y", body)
#define ADD                                                                                        \
    "__global__ void add(const float *x, float *y, int n) {\n"                                     \
    "  int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = x[i] + 1; }"
#define PRAGMA(words) "#pragma memstrat " words "\n"
#define PAIR "struct Pair { float a; int b; };\n"

static Kernel *compiled(const char *source, const char *outside) {
    Error error = {0};
    Kernel *kernel =
        kernel_open(&(KernelSource){{"test.cu", source}, {&outside, outside != NULL}}, &error);
    cr_assert_not_null(kernel, "%s: %s", source, error.text);
    return kernel;
}

Test(shortcuts, an_output_is_uploaded_unless_its_old_value_cannot_matter) {
    // The source, and the outputs that must be uploaded.
    static const char *const cases[][2] = {
        {ELEMENT("const float &x, const double &y, float &z", "z = x * y;"), ""},
        {OF_X("if (x > 0) y = sinf(x); else y = 0;"), ""},
        {OF_X("y = 0; for (int i = 0; i < x; i++) y += i;"), ""},
        {ELEMENT("const float &x, float4 &y", "y = make_float4(x, 1, 2, 3);"), ""},
        {PAIR ELEMENT("const Pair &x, Pair &y", "y = x;"), ""},
        {PAIR ELEMENT("const float &x, Pair &y", "y.a = x; y.b = 2;"), ""},
        {ELEMENT("const float &x, float (&y)[16]", "for (int i = 0; i < 16; i++) y[i] = x + i;"),
         ""},
        {"#include <cuda_fp16.h>\n" ELEMENT("const __half &x, __half &y", "y = __hmul(x, x);"), ""},
        {PRAGMA("sum t") ELEMENT("const float &x, float &y, float &t", "y = x; t += x;"), ""},
        {OF_X("y = x;") "\nint main() {}", ""},
        {PRAGMA("out y") ADD, ""},
        {ADD, "y"},
        {OF_X("if (x >= 0) y = sqrtf(x);"), "y"},
        {OF_X("if (x >= 0) y = sqrtf(x);") "\nint main() {}", "y"},
        {OF_X(""), "y"},
        {OF_X("atomicAdd(&y, x);"), "y"},
        {OF_X("if (x > 0) atomicAdd(&y, x); else y = 0;"), "y"},
        {OF_X("y = __ldg(&y) + x;"), "y"},
        {OF_X("if (x < 0) asm volatile(\"exit;\"); y = x;"), "y"},
        {PRAGMA("scalar beta 0")
             ELEMENT("const float &x, float &y, float beta", "y = x + beta * y;"),
         "y"},
        {ELEMENT("const float &x, float &y, size_t index", "if (index) y = x;"), "y"},
        {PAIR ELEMENT("const float &x, Pair &y", "y.a = x;"), "y"},
        {ELEMENT("const int &x, int (&y)[4]", "y[x & 3] = 1;"), "y"},
        {ELEMENT("const int &x, int (&y)[100000]", "y[0] = x;"), "y"},
        {"struct Bits { unsigned a : 3, b : 29; };" ELEMENT("const int &x, Bits &y", "y.b = x;"),
         "y"},
        {ELEMENT("const float &x, float &y, float &z", "z = y; y = x;"), "y"},
        {ELEMENT("const float &x, float &y, float &z", "(x > 0 ? y : z) = x;"), "y z"},
        {"__device__ __noinline__ void set(float &y, float x) { if (x > 0) y = x; }\n" OF_X(
             "set(y, x);"),
         "y"},
        {PRAGMA("width 2") OF_X("y = x;"), "y"},
        {ELEMENT("const float &x, float *y", "*y = x;"), "y"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Kernel *kernel = compiled(cases[i][0], NULL);
        cr_expect_str_eq(text_string(&kernel->lacks_out), cases[i][1], "%s", cases[i][0]);
        cr_expect_eq(kernel->for_plans.output_roles[0].kind,
                     cases[i][1][0] ? MEMSTRAT_IN_PLACE : MEMSTRAT_PLAIN, "%s", cases[i][0]);
        cr_expect_eq(kernel->pipeline.output_roles[0].kind, MEMSTRAT_PLAIN);
        kernel_close(kernel);
    }
}

Test(shortcuts, arrays_are_cut_only_where_that_is_known_to_be_safe) {
    static const struct {
        bool is_cut;
        const char *source;
        const char *outside;
    } cases[] = {
        {true, OF_X("y = sin((double)x) + sinf(x);")},
        {true, OF_X("if (x < 0) printf(\"%f\", x); y = x;")},
        {true, "#include <assert.h>\n" OF_X("assert(x > 0); y = x;")},
        {true, "__device__ float t[2] = {1, 2};" OF_X("y = t[x > 0];")},
        {true, ELEMENT("const float &x, float &t, size_t index", "t += x * index;"), "sum t"},
        {true, ELEMENT("const int &x, const int *t, int &y", "y = t[x & 3];"), "constant t 4"},
        {true, ELEMENT("const int *x, int &y, int before, int after", "y = x[after > 0];"),
         "halo x 1"},
        {true, ADD, "elementwise"},
        {true, PRAGMA("uncut") ADD, "elementwise"},
        {true, OF_X("y = x + 0.f * threadIdx.x;"), "elementwise"},
        {false, ADD},
        {false, PRAGMA("elementwise") ADD, "uncut"},
        {false, PRAGMA("elementwise") ADD, "length y n"},
        {false, ELEMENT("const float *x, float &y", "y = *x;")},
        {false, OF_X("y = x + threadIdx.x;")},
        {false, OF_X("y = x * gridDim.x;")},
        {false,
         "__device__ __noinline__ int block() { return blockIdx.x; }" OF_X("y = x + block();")},
        {false, OF_X("y = __shfl_down_sync(~0U, x, 1);")},
        {false, OF_X("y = __ballot_sync(~0U, x > 0);")},
        {false, OF_X("__shared__ float s; if (x > 0) s = x; __syncthreads(); y = s;")},
        {false,
         PRAGMA("constant next") "__device__ int next;" OF_X("y = x + atomicAdd(&next, 1);")},
        {false, "__device__ float t[2] = {1, 2};" OF_X("y = t[x > 0] = x;")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Kernel *kernel = compiled(cases[i].source, cases[i].outside);
        cr_expect_eq(kernel->for_plans.range_multiple, cases[i].is_cut ? 0 : MEMSTRAT_UNCUT, "%s",
                     cases[i].source);
        cr_expect_eq(kernel->lacks_elementwise, !cases[i].is_cut && !cases[i].outside, "%s",
                     cases[i].source);
        kernel_close(kernel);
    }
}

Test(shortcuts, a_kernel_is_not_cut_where_n_may_mean_the_whole_arrays) {
    static const struct {
        bool is_cut;
        const char *a;
        const char *b;
    } cases[] = {{true, "n", "2"},      {true, "3 * n", "2"}, {true, "b * n", "2"},
                 {false, "n / 4", "2"}, {false, "n", "n"},    {false, "n", "2 * a"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Kernel *kernel =
            compiled(label_of(PRAGMA("scalar a %s")
                                  PRAGMA("scalar b %s") "__global__ void k(const int *x, int "
                                                        "*y, int a, int b) { *y = *x; }",
                              cases[i].a, cases[i].b)
                         .text,
                     "elementwise");
        cr_expect_eq(kernel->pipeline.range_multiple, cases[i].is_cut ? 0 : MEMSTRAT_UNCUT, "%zu",
                     i);
        cr_expect_eq(kernel->for_plans.range_multiple, kernel->pipeline.range_multiple);
        kernel_close(kernel);
    }
}

Test(shortcuts, only_a_constant_that_is_declared_so_is_frozen) {
    static const char source[] = PRAGMA("frozen a c") PRAGMA("constant a 4") PRAGMA("constant b 4")
        PRAGMA("constant c") "__constant__ int c;" ELEMENT(
            "const int &x, const int *a, const int *b, int &y", "y = a[x] + b[x] + c;");
    Kernel *kernel = compiled(source, NULL);
    const memstrat_pipeline *both[] = {&kernel->pipeline, &kernel->for_plans};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        const memstrat_role *roles = both[i]->input_roles;
        cr_expect(roles[1].kind == MEMSTRAT_FROZEN && roles[2].kind == MEMSTRAT_CONSTANT &&
                  roles[3].kind == MEMSTRAT_FROZEN);
    }
    kernel_close(kernel);
    kernel = compiled(source, "in a");
    cr_expect_eq(kernel->for_plans.input_roles[1].kind, MEMSTRAT_PLAIN);
    kernel_close(kernel);
}

Test(shortcuts, an_array_that_is_read_and_written_needs_no_other_input) {
    Kernel *kernel = compiled(ELEMENT("float &x", "x *= 2;"), NULL);
    cr_expect(kernel->pipeline.output_roles[0].kind == MEMSTRAT_IN_PLACE &&
              kernel->for_plans.output_roles[0].kind == MEMSTRAT_IN_PLACE);
    cr_expect_null(kernel->lacks_out.data);
    kernel_close(kernel);
}
