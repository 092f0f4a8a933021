// --kernel, as a user meets it. tests/strategies/kernel_file_test.c checks what such kernels
// compute.
#include "support/shell.h"

#define PRODUCT "__device__ void element(const float &x, const double &y, float &z) { z = x * y; }"
#define SMALL " --size 16K --strategy explicit,streams --chunks 3 --streams 2" QUICK

static void start(void) {
    enter_scratch_folder();
    shell(0, "echo '" PRODUCT "' >k.cu");
}

TestSuite(kernel_files, .init = start, .fini = leave_scratch_folder);

Test(kernel_files, a_mistake_exits_2_with_its_place_before_a_gpu_is_looked_for) {
    static const char *const cases[][2] = {
        {"\\n__device__ void element(const float &x, float &z) { z = y; }",
         "bad.cu(2): error: identifier \"y\" is undefined"},
        {"__device__ void element(const float &x, float &z { }", "bad.cu(1): error"},
        {"#include \"gone.h\"", "gone.h"},
        {"#pragma memstrat hallo x 1\\n" PRODUCT,
         "bad.cu(1): unknown pragma 'hallo'; did you mean 'halo'"},
        {"\\n#pragma memstrat in_place q\\n" PRODUCT,
         "bad.cu(2): element has no parameter called 'q'"},
        {"#pragma memstrat halo x 1\\n" PRODUCT, "x must be a pointer"},
        {"__device__ void element(const float &x, float &z, float a) { z = a * x; }",
         "the scalar a has no value"},
        {"__device__ void element(const float &x) { }", "has no output"},
        {"__global__ void a(float *x, int n) {}\\n__global__ void b(float *x, int n) {}",
         "several kernels"},
        {"__global__ void a(const float *x, float *y) {}", "number of elements"},
        {"__global__ void a(const float *x, float *y, int size, int n) {}",
         "only one of size and n"},
        {"#pragma memstrat kernel a\\n#pragma memstrat kernel b\\n" PRODUCT,
         "the kernel is a already"},
        {"#pragma memstrat uncut\\n#pragma memstrat elementwise\\n" PRODUCT,
         "bad.cu(2): elementwise contradicts bad.cu(1)"},
        {"#pragma memstrat out z\\n#pragma memstrat in_place z\\n" PRODUCT, "z has a role already"},
        {"", "neither"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(
            shell(2, "echo -e '%s' >bad.cu; CUDA_VISIBLE_DEVICES= memstrat --kernel bad.cu",
                  cases[i][0])
                .err,
            cases[i][1]);
    }
    assert_contains(shell(2, "memstrat --kernel gone.cu").err, "gone.cu: No such file");
    assert_contains(shell(2, "memstrat-sim --kernel k.cu --json k.cu").err, "is an input");
    shell(3, "CUDA_VISIBLE_DEVICES= memstrat --kernel k.cu");
}

Test(kernel_files, a_missing_or_too_new_compiler_gets_its_fix) {
    assert_contains(shell(3, "MEMSTRAT_NVRTC=/no/such memstrat --kernel k.cu").err,
                    "set MEMSTRAT_NVRTC");
    assert_contains(shell(3, "MEMSTRAT_SIM_DEVICE=old-driver memstrat-sim --kernel k.cu").err,
                    "is newer than the driver, which supports CUDA 11.4; update");
}

Test(kernel_files, the_hash_follows_the_source_and_its_includes_but_not_how_it_was_saved) {
    shell(0,
          "mkdir a b c; for d in a b c; do echo '#define K 2' >$d/k.h\n"
          "printf '#include \"k.h\"\\n#pragma memstrat scalar s 1\\n__device__ void element(const "
          "int &x, int &z, int s) { z = K * x + s; }\\n' >$d/scale.cu; done\n"
          "sed -i 's/$/\\r/; 1s/^/\\xEF\\xBB\\xBF/' b/*; echo '#define K 3' >c/k.h\n"
          "memstrat-sim --kernel a/scale.cu" SMALL
          "--json a.json; memstrat-sim sweep --kernel b/scale.cu" SMALL "--json b.json\n"
          "memstrat-sim timeline --kernel c/scale.cu" SMALL
          "--json c.json; memstrat-sim advise --kernel a/scale.cu --set s=5" SMALL "--json d.json");
    cr_assert_str_eq(text_at("a.json", "pipeline"), "scale");
    cr_assert_str_eq(text_at("a.json", "source_hash"), text_at("b.json", "source_hash"));
    cr_assert_str_neq(text_at("a.json", "cases.0.results.0.checksum"),
                      text_at("d.json", "cases.0.results.0.checksum"));
    assert_contains(shell(0, "memstrat compare a.json c.json").out, "the kernel's source differs");
    assert_contains(shell(0, "memstrat advise --from a.json --kernel c/scale.cu").out,
                    "another version of the source");
    assert_lacks(shell(0, "memstrat advise --from a.json --kernel b/scale.cu").out, "Warning");
}

Test(kernel_files, a_doubtful_declaration_is_refused_with_its_fix) {
    static const char *const cases[][2] = {
        {"--declare 'steps 1,000'", "write numbers without commas"},
        {"--declare 'grid 1,000' --declare 'block 1'", "a dimension cannot be '000'"},
        {"--declare 'grid 4'", "needs both"},
        {"--declare 'grid 1' --declare 'block 1, 1, 65'", "must be from 1 to 64"},
        {"--declare 'block 2048'", "must be from 1 to 1024"},
        {"--declare 'length y rows'", "'rows' is neither n nor an integer scalar"},
        {"--declare 'length y (n'", "lacks a closing parenthesis"},
        {"--declare 'range x 2 1'", "its low end first"},
        {"--declare 'in y' --declare 'sum y'", "has a role already"},
        {"--declare 'kernel f g'", "kernel takes one name, and not also 'g'"},
        {"--declare 'kernel f,g'", "not also 'g'"},
        {"--declare 'kernel f<1, 2> g'", "not also 'g'"},
        {"--declare 'out x'", "x is const"},
        {"--declare 'out k'", "k is passed by value"},
        {"--declare 'frozen x'", "only a constant can be frozen"},
        {"--declare 'length y n' --declare elementwise", "contradicts"},
        {"--declare 'width a'", "a cannot be a width"},
        {"--declare 'width x'", "x cannot be a width"},
        {"--declare 'width x k' --set k=0", "k is a width, so it must be from 1"},
        {"--declare 'constant gone'", "no such __constant__ variable"},
        {"--set k=300", "k is an integer of 8 bits, and cannot be 300"},
        {"--set k=-1", "cannot be -1"},
        {"--set k=1.5", "cannot be 1.5"},
        {"--set a=1/3", "an expression divides whole numbers"},
        {"--set 'p={300, 1}'", "truncation"},
        {"--set 'p={-1, 1}'", "change of sign"},
        {"--set 'p={2.5, 1}'", "narrowing"},
        {"--set a=1e60", "cannot be 1e60"},
        {"--set a=16777217", "cannot be 16777217"},
        {"-DTILED", "#pragma memstrat shared BYTES"},
        {"-I . -D SLIP", "slip.h(1): unknown pragma 'memstart'"},
    };
    shell(
        0,
        "echo '#pragma memstart steps 2' >slip.h; cat >k.cu <<END\n"
        "#ifdef SLIP\n#include <slip.h>\n#endif\n#pragma memstrat scalar k 1\n#pragma memstrat "
        "scalar p {1, 2}\n#pragma "
        "memstrat scalar a 1\n"
        "__global__ void f(const float *x, float *y, int n, unsigned char k, float a, uchar2 p) {\n"
        "#ifdef TILED\nextern __shared__ float tile[]; x = tile;\n#endif\n*y = *x; }\nEND\n");
    shell(3, "CUDA_VISIBLE_DEVICES= memstrat --kernel k.cu");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(shell(2, "memstrat --kernel k.cu %s", cases[i][0]).err, cases[i][1]);
    }
    assert_contains(shell(2, "memstrat --declare uncut").err, "need a --kernel");
}

typedef struct {
    const char *source;
    const char *options;
    const char *refusal; // NULL if it is accepted.
} Trial;

// With no GPU, a kernel that is accepted gets as far as exit status 3.
static void try_all(const Trial *trials, size_t count) {
    for (const Trial *trial = trials; trial < trials + count; trial++) {
        Printed run = shell(trial->refusal ? 2 : 3,
                            "echo '%s' >k.cu; CUDA_VISIBLE_DEVICES= memstrat --kernel k.cu %s",
                            trial->source, trial->options);
        if (trial->refusal) {
            assert_contains(run.err, trial->refusal);
        }
    }
}

#define OF_X(body) "__device__ void element(const float &x, float &y) { " body " }"
#define KERNEL(parameters, body)                                                                   \
    "__global__ void k(const float *x, float *y, " parameters                                      \
    ") { int i = blockIdx.x * blockDim.x + threadIdx.x; " body " }"

Test(kernel_files, a_variable_that_is_read_but_never_set_is_refused) {
    static const Trial trials[] = {
        {"__constant__ float gain;" OF_X("y = x + gain;"), "", "#pragma memstrat constant gain"},
        {"__constant__ float gain;" OF_X("y = x + gain;"), "--declare 'constant gain'"},
        {"__device__ float gain;" OF_X("y = x + gain;"), "", "reads gain, which nothing sets"},
        {"__managed__ float gain;" OF_X("y = x + gain;"), "", "reads gain,"},
        {"namespace f { __device__ float a[2] = {1, 2}, t[8]; }" OF_X("y = f::t[int(x)];"), "",
         "reads t,"},
        {"static __constant__ float t[8]; int main() {}" OF_X("y = t[int(x)];"), "", "reads t,"},
        {"__device__ float a, b; __device__ __noinline__ float f() { return b; }" KERNEL(
             "int n", "y[i] = a + f();"),
         "", "reads a, b,"},
        {"__device__ int next;" OF_X("y = atomicAdd(&next, 1);"), "", "reads and changes next,"},
        {"__device__ int next = 5;" OF_X("y = atomicAdd(&next, 1);"), "", "constant next"},
        {"__device__ int next = 5;" OF_X("y = atomicAdd(&next, 1);"), "--declare 'constant next'"},
        {"__device__ float t[2] = {1, 2}; __device__ __noinline__ float at(const float *p) { "
         "return *p; }" OF_X("y = at(t + (x > 0));"),
         ""},
        {"__device__ float gain = 0, t[2] = {};" OF_X("y = t[int(x)] + gain;"), ""},
        {"__device__ int seen, last;" OF_X("atomicAdd(&seen, 1); last = y = x;"), ""},
        {"__device__ float g; __device__ __noinline__ float f() { return g; } __global__ void "
         "other(float *y) { *y = f(); }" OF_X("y = sin((double)x);"),
         ""},
    };
    try_all(trials, COUNT_OF(trials));
}

Test(kernel_files, only_a_name_that_means_a_count_gets_the_count) {
    static const Trial trials[] = {
        {KERNEL("int offset", "y[i] = x[i] + offset;"), "", "the scalar offset has no value"},
        {KERNEL("int offset, int n", "y[i] = x[i] + offset;"), "",
         "the scalar offset has no value"},
        {KERNEL("int rows", "y[i] = x[i];"), "", "scalar NAME n"},
        {KERNEL("int m, int size", "y[i] = x[i];"), "--set m=n", "the scalar size has no value"},
        {KERNEL("int rows", "y[i] = x[i];"), "--declare 'width 4'"},
        {KERNEL("int m", "y[i] = x[i];"), "--declare 'scalar m n'"},
        {KERNEL("int numElements", "y[i] = x[i];"), ""},
        {KERNEL("size_t N", "y[i] = x[i];"), ""},
    };
    try_all(trials, COUNT_OF(trials));
}

Test(kernel_files, a_halo_needs_to_know_both_ends) {
    static const Trial trials[] = {
        {"__device__ void element(const float *x, float &y) { y = x[1]; }", "--declare 'halo x 1'",
         "size_t before and size_t after"},
        {"__device__ void element(const float *x, float &y, int before) { y = x[1]; }",
         "--declare 'halo x 1' --declare uncut", "cannot tell where the array ends"},
        {KERNEL("int n", "if (i < n) y[i] = x[i - 1];"), "--declare 'halo x 1'", "x has a halo"},
        {KERNEL("int n, int before, int after", "if (i < n) y[i] = x[i];"), "--declare 'halo x 1'"},
    };
    try_all(trials, COUNT_OF(trials));
}

#define SOFTMAX                                                                                    \
    KERNEL("int N, int C", "if (i >= N) return; float s = 0;"                                      \
                           "for (int j = 0; j < C; j++) s += expf(x[i * C + j]);"                  \
                           "for (int j = 0; j < C; j++) y[i * C + j] = expf(x[i * C + j]) / s;")
#define TRANSPOSE                                                                                  \
    KERNEL("int w, int h", "int j = blockIdx.y * blockDim.y + threadIdx.y;"                        \
                           "if (i < w && j < h) y[i * h + j] = x[j * w + i];")

Test(kernel_files, one_message_names_all_that_a_kernel_of_rows_lacks) {
    static const Trial trials[] = {
        {TRANSPOSE, "", "the scalars w and h have no value"},
        {TRANSPOSE, "",
         "Also, k reads blockIdx.y or threadIdx.y, so it needs #pragma memstrat grid"},
        {TRANSPOSE, "--set w=32,h=n/32 --declare 'grid 2, h / 16' --declare 'block 16, 16'"},
        {KERNEL("int n", "y[blockIdx.y * n + i] = x[i];"), "", "#pragma memstrat grid"},
        {KERNEL("int n", "y[blockIdx.y * n + i] = x[i];"), "--declare 'block 256'"},
        {"#include <cooperative_groups.h>\n" KERNEL(
             "int n", "i = cooperative_groups::this_grid().thread_rank(); if (i < n) y[i] = x[i];"),
         ""},
        {SOFTMAX, "", "scalar C 2. Also, k steps through an array by C values"},
        {SOFTMAX, "--declare 'scalar C 64'", "#pragma memstrat width C"},
        {SOFTMAX, "--declare 'scalar C 64' --declare 'width x C'", "#pragma memstrat width C"},
        {SOFTMAX, "--declare 'width C' --declare 'scalar C 64'"},
        {SOFTMAX, "--set C=64,N=n/C"},
        {KERNEL("int n, int k", "if (i < n / k) y[i] = x[i * k];"), "--set k=2"},
        {KERNEL("int n, int k", "if (i * k < n) y[i * k] = x[i * k];"), "--set k=2"},
        {KERNEL("int n, int k", "if (i < n) y[i] = x[i * k % n] + x[i / k * k] + i * k;"),
         "--set k=2"},
    };
    try_all(trials, COUNT_OF(trials));
}

// The simulator's times get no advice, so its records are passed off as a GPU's.
static const char *advice_for(const char *options) {
    return shell(0,
                 "memstrat-sim --kernel k.cu --size 16K %s" QUICK "--json r.json >log\n"
                 "sed -i 's/\"simulated\": true/\"simulated\": false/' r.json\n"
                 "memstrat report r.json | grep '^ *#pragma' >run || true\n"
                 "memstrat advise --from r.json | grep '^ *#pragma' >advice || true\n"
                 "rm r.json; cmp run advice; cat advice",
                 options)
        .out;
}

Test(kernel_files, advice_prints_the_declarations_that_are_lacking_and_were_borne_out) {
    cr_assert_str_empty(advice_for("--strategy streams --chunks 3"));
    shell(0, "echo '" KERNEL("int n", "if (i < n) y[i] = x[i] + ADDED;") "' >k.cu");
    cr_assert_str_eq(advice_for("-DADDED=1 --strategy streams --chunks 3"),
                     "    #pragma memstrat elementwise\n    #pragma memstrat out y\n");
    cr_assert_str_eq(advice_for("-DADDED=1 --strategy streams --chunks 3 --declare 'out y'"),
                     "    #pragma memstrat elementwise\n");
    cr_assert_str_eq(advice_for("-DADDED=1 --strategy explicit"), "    #pragma memstrat out y\n");
    cr_assert_str_eq(advice_for("-DADDED=i --strategy explicit,streams"),
                     "    #pragma memstrat out y\n");
}

Test(kernel_files, a_number_in_braces_must_fit_its_field) {
    static const char *const cases[][2] = {
        {"'p={1e30 * 1e30, 1}'", "does not fit"},
        {"'p={1e30f * 1e30f, 1}'", "out of range"},
        {"'p={1e30f * 1e30f, 1}' -DHOST", "error"},
        {"'p={1e-30f * 1e-30f, 1}' -DHOST", "error"},
        {"'p={-1, 3e38f+3e38f}'", "out of range"},
        {"'p={1/2, 1}'", "divides whole numbers"},
        {"'q={1, 1 << 40}'", "shift count"},
        {"'q={1, 2.5 * (1 / 2)}' -DHOST", "divides whole numbers"},
        {"'q={1, 2147483647 + 1}'", "a value of q overflows"},
        {"'p={16777217, 1}'", "cannot be represented"},
        {"'p={1, -1e60}' -DHOST", "does not fit"},
        {"'q={1e60, 1}' -DHOST", "does not fit"},
        {"'q={1e-60, 1}' -DHOST", "does not fit"},
        {"'q={1, 1e999}' -DHOST", "1e999 does not fit"},
        {"'q={1e-60f, 1}' -DHOST", "1e-60f does not fit"},
    };
    shell(0, "cat >k.cu <<END\nstruct Q { float a; double b; };\n"
             "#pragma memstrat scalar p {-1e-3f / 3, 8 / 2 - .5e+1f}\n#pragma memstrat scalar q "
             "{3.4028235e38, "
             "1e60}\n"
             "__device__ void element(const float &x, float &y, float2 p, Q q) { y = x; }\n"
             "#ifdef HOST\nint main() {}\n#endif\nEND\n");
    shell(3, "CUDA_VISIBLE_DEVICES= memstrat --kernel k.cu -DHOST");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(shell(2, "memstrat --kernel k.cu --set %s", cases[i][0]).err, cases[i][1]);
    }
}
