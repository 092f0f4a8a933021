// --kernel, as a user meets it. tests/strategies/kernel_file_test.c checks what such kernels
// compute.
#include "support/shell.h"

#define PRODUCT "__device__ void element(const float &x, const double &y, float &z) { z = x * y; }"
#define SMALL " --size 16K --strategy explicit,streams --chunks 3 --streams 2" QUICK

static void start(void) {
    enter_scratch_folder();
    if (strstr(shell(0, "echo '" PRODUCT
                        "' >k.cu; MEMSTRAT_SIM_DEVICE=none memstrat-sim --kernel k.cu; true")
                   .err,
               "NVRTC")) {
        leave_scratch_folder();
        cr_skip_test("no NVRTC");
    }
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
        {"__global__ void a(const float *x, float *y, int k, int n) {}", "only one of k and n"},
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

Test(kernel_files, a_missing_or_too_new_compiler_gets_its_cure) {
    assert_contains(shell(3, "MEMSTRAT_NVRTC=/no/such memstrat --kernel k.cu").err,
                    "set MEMSTRAT_NVRTC");
    assert_contains(shell(3, "MEMSTRAT_SIM_DEVICE=old-driver memstrat-sim --kernel k.cu").err,
                    "is newer than the driver, which supports CUDA 11.4; update");
}

Test(kernel_files, the_hash_follows_the_source_and_its_includes_but_not_how_it_was_saved) {
    shell(0,
          "set -e; mkdir a b c; for d in a b c; do echo '#define K 2' >$d/k.h\n"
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

Test(kernel_files, a_doubtful_declaration_is_refused_with_its_cure) {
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

Test(kernel_files, constant_memory_that_nothing_sets_gets_a_warning) {
    shell(0, "echo '__constant__ float gain; __device__ void element(const float &x, float &y) { y "
             "= x + gain; }' >k.cu");
    assert_contains(shell(3, "CUDA_VISIBLE_DEVICES= memstrat --kernel k.cu").err,
                    "#pragma memstrat constant gain");
    assert_lacks(
        shell(3, "CUDA_VISIBLE_DEVICES= memstrat --kernel k.cu --declare 'constant gain'").err,
        "warning");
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
