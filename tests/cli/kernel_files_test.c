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
