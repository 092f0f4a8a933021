// Preprocessing and compiling, with the real NVRTC and nvcc.
#include "base/format.h"
#include "compiler/toolchain.h"
#include "support/shell.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

TestSuite(toolchain, .init = enter_scratch_folder, .fini = leave_scratch_folder);

#define KERNEL(body) "__global__ void k(float *a) { " body " }\n"
#define WORD(word)                                                                                 \
    { (const char *[]){word}, 1 }

static void put(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void hide_nvcc(void) {
    setenv("CUDACXX", "./no-nvcc", 1);
}

// What the helpers return lasts until their next call.
static Preprocessed preprocessed(SourceFile file) {
    static Preprocessed out;
    Error error = {0};
    text_free(&out.text);
    cr_assert(source_preprocess(&file, 80, &out, &error), "%s", error.text);
    return out;
}

static Compiled compiled_for(SourceFile file, int architecture) {
    static Compiled out;
    Error error = {0};
    text_free(&out.ptx);
    text_free(&out.image);
    cr_assert(source_compile(&file, preprocessed(file).compiler, "", architecture, &out, &error),
              "%s", error.text);
    return out;
}

static const char *ptx_of(const char *text) {
    return compiled_for((SourceFile){.path = "k.cu", .text = text}, 0).ptx.data;
}

static const char *refusal_of(SourceFile file) {
    static Error error;
    Preprocessed out;
    Compiled code = {0};
    error_clear(&error);
    cr_assert_not(source_preprocess(&file, 0, &out, &error) &&
                  source_compile(&file, out.compiler, "", 0, &code, &error));
    cr_assert_eq(error.kind, ERROR_USAGE, "%s", error.text);
    text_free(&out.text);
    text_free(&code.ptx);
    text_free(&code.image);
    return error.text;
}

static const char *refusal(const char *text) {
    return refusal_of((SourceFile){.path = "k.cu", .text = text});
}

Test(toolchain, both_compilers_list_only_the_users_lines) {
    shell(0, "mkdir far");
    put("far/own.h", "\nint own = SIZE;\n");
    for (Compiler compiler = BY_NVRTC; compiler <= BY_NVCC; compiler++) {
        Text text = {0};
        text_add(&text,
                 "#include <%s>\n#include <cuda_fp16.h>\n#include <own.h>\n#if 0\nhidden\n#endif\n"
                 "#pragma memstrat in a\nint arch = __CUDA_ARCH__;\n",
                 compiler == BY_NVCC ? "iostream" : "cmath");
        Preprocessed out =
            preprocessed((SourceFile){"k.cu", text.data, WORD("far"), WORD("SIZE=3")});
        cr_assert_eq(out.compiler, compiler);
        cr_assert_str_eq(out.text.data, "#line 2 \"far/own.h\"\nint own = 3;\n#line 7 \"k.cu\"\n"
                                        "#pragma memstrat in a\nint arch = 800;\n");
        text_free(&text);
    }
}

Test(toolchain, a_whole_program_compiles_wherever_it_lies_and_leaves_nothing) {
    shell(0, "mkdir -p 'a, $(b) \"c\"/in' temp");
    put("a, $(b) \"c\"/up.h", "#define UP 2.0f\n");
    put("up.h", "#error not this one\n");
    setenv("TMPDIR", "temp", 1);
    signal(SIGCHLD, SIG_IGN);
    SourceFile file = {.path = "a, $(b) \"c\"/in/k.cu",
                       .text = "#include \"../up.h\"\n" KERNEL("*a = UP;") //
                       "int main() { k<<<1, 1>>>(0); }"};
    cr_assert_eq(preprocessed(file).compiler, BY_NVCC);
    assert_contains(preprocessed(file).text.data, "#line 2 \"a, $(b) \\\"c\\\"/in/k.cu\"");
    cr_assert_eq(memcmp(compiled_for(file, 80).image.data, "\177ELF", 4), 0);
    put("a, $(b) \"c\"/up.h", "\n#define UP 2\nint wrong = missing;\n");
    assert_contains(refusal_of(file), "a, $(b) \"c\"/in/../up.h(3): error");
    signal(SIGCHLD, SIG_DFL);
    shell(0, "rmdir temp");
}

Test(toolchain, nvcc_takes_what_nvrtc_cannot_compile) {
    assert_contains(ptx_of(KERNEL("*a = 1;") "void wait() { cudaThreadSynchronize(); }"), ".entry");
}

Test(toolchain, mistakes_name_the_users_line) {
    cr_assert_str_eq(refusal("\n" KERNEL("uint8_t b = y;")),
                     "k.cu(2): error: identifier \"y\" is undefined");
    assert_contains(refusal("#include <vector>\n#include \"absent.h\"\n"), "k.cu:2:");
    assert_contains(refusal("#include \"absent.h\"\n"), "k.cu:1:");
    assert_contains(refusal_of((SourceFile){"k.cu", "", .macros = WORD("=3")}), "NAME=VALUE");
    setenv("CUDAHOSTCXX", "false", 1);
    assert_contains(refusal("#include <vector>\n"), "needs a g++ that it supports");
    hide_nvcc();
    assert_lacks(refusal(KERNEL("y;")), "nvcc");
    const char *text = refusal("#include <vector>\n");
    assert_contains(text, "source file \"vector\"");
    assert_contains(text, "install the CUDA toolkit");
    assert_contains(refusal("int main() { return cudaStreamQuery(0); }"), "need nvcc");
}

Test(toolchain, nvrtc_alone_has_the_standard_headers) {
    hide_nvcc();
    const char *ptx =
        ptx_of("#define T float\n#include <cmath>\n#include <limits>\n#include <cstdint>\n"
               "#include <float.h>\n#include <limits.h>\n#include <cstdio>\n#include <cstdlib>\n"
               "template <class U> using L = std::numeric_limits<U>;\n"
               "static_assert(L<int>::min() == INT_MIN && L<std::uint32_t>::max() == UINT32_MAX);\n"
               "static_assert(L<int64_t>::max() == INT64_MAX && L<T>::lowest() == -FLT_MAX);\n"
               "static_assert(L<T>::epsilon() == 1.1920929e-7f && FLT_MAX == 3.40282347e38f);\n"
               "static_assert(sizeof(std::sqrt(2.f)) == 4 && sizeof(std::sqrt(2)) == 8);\n"
               "static_assert(sizeof(INFINITY) == 4 && sizeof(NAN) == 4);\n"
               "__device__ T special[] = {INFINITY, -L<T>::infinity(), M_PI};\n" //
               KERNEL("a[0] = NAN; a[1] = L<T>::quiet_NaN();"));
    assert_contains(ptx, "{0, 0, 128, 127, 0, 0, 128, 255, 219, 15, 73, 64}");
    assert_contains(ptx, "2143289344"); // A quiet NaN.
}

Test(toolchain, standard_names_need_no_include_and_clash_with_nothing) {
    static const char *const sources[] = {
        KERNEL("*a = int8_t(*a) + uint64_t(M_PI) + uint(INT_MAX);"),
        "typedef unsigned long long uint64_t;\n" KERNEL("*a = uint64_t(*a) + uint8_t(1);"),
        "namespace n { typedef long long int64_t; }\nusing namespace n;\n" KERNEL("int64_t b;"),
        "#include <cmath>\n#include <stdint.h>\nint64_t early();\n#include <cuda/std/cstdint>\n" //
        KERNEL("*a = std::sqrt(*a) + cuda::std::int64_t(1);")};
    hide_nvcc();
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        assert_contains(ptx_of(sources[i]), ".entry");
    }
}

Test(toolchain, a_header_of_the_users_may_have_a_standard_name) {
    shell(0, "mkdir sub");
    put("sub/limits.h", "#define MOST 7\n");
    put("sub/all.h", "#include \"limits.h\"\n#include <limits.h>\n");
    hide_nvcc();
    assert_contains(ptx_of("#include \"sub/all.h\"\nstatic_assert(MOST < INT_MAX);" KERNEL("")),
                    ".entry");
}

Test(toolchain, code_is_for_the_gpu_or_ptx_for_a_newer_one) {
    static const char *const texts[] = {KERNEL("atomicAdd((double *)a, 1.0);"),
                                        KERNEL("atomicAdd((double *)a, 1.0);") "int main() {}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        SourceFile file = {.path = "k.cu", .text = texts[i]};
        assert_contains(compiled_for(file, 0).ptx.data, ".target sm_90");
        assert_contains(compiled_for(file, 86).ptx.data, ".target sm_86");
        Compiled newer = compiled_for(file, 990);
        cr_assert_str_eq(newer.image.data, newer.ptx.data);
        cr_assert_geq(strtol(strstr(newer.ptx.data, ".target sm_") + 11, NULL, 10), 90);
    }
}

Test(toolchain, the_hash_covers_what_is_included_however_it_was_saved) {
    shell(0, "mkdir -p far/sub");
    put("far/sub/inner.h", "#define INNER 1\n");
    const char *const texts[] = {
        "#include <sub/outer.h>\n#include <sub/outer.h>\n" KERNEL("*a = f();"),
        "#include <vector>\n#include <sub/outer.h>\n" KERNEL("*a = f();")};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        SourceFile file = {"k.cu", texts[i], .folders = WORD("far")};
        put("far/sub/outer.h",
            "#pragma once\n#include \"inner.h\"\n__device__ int f() { return INNER; }\n");
        uint64_t plain = preprocessed(file).hash;
        // CRLF, then a byte order mark, then CR.
        const char *const changes[] = {"s/\\n/\\r&/g", "s/^/\\xEF\\xBB\\xBF/", "s/\\n//g"};
        for (size_t j = 0; j < COUNT_OF(changes); j++) {
            shell(0, "sed -zi '%s' far/sub/outer.h", changes[j]);
            cr_assert_eq(preprocessed(file).hash, plain);
            assert_contains(preprocessed(file).text.data, "#line 3 \"far/sub/outer.h\"");
            assert_contains(compiled_for(file, 0).ptx.data, ".entry");
        }
        shell(0, "echo >> far/sub/inner.h");
        uint64_t changed = preprocessed(file).hash;
        cr_assert_neq(changed, plain);
        file.macros = (Words)WORD("UNUSED");
        cr_assert_neq(preprocessed(file).hash, changed);
    }
}

Test(toolchain, a_source_may_have_cr_line_ends) {
    hide_nvcc();
    uint64_t plain = preprocessed((SourceFile){"k.cu", "// Two.\n#define K 2\nint k = K;\n"}).hash;
    Preprocessed out = preprocessed((SourceFile){"k.cu", "// Two.\r#define K 2\rint k = K;\r"});
    cr_assert_str_eq(out.text.data, "#line 3 \"k.cu\"\nint k = 2;\n");
    cr_assert_eq(out.hash, plain);
}

Test(toolchain, a_header_that_the_compiler_would_misread_is_named_with_the_cause) {
    put("plain.h", "// Two.\n#define K 2\n");
    shell(0, "iconv -t UTF-16 plain.h >wide.h; iconv -t UTF-16LE plain.h >bare.h\n"
             "tr '\\n' '\\r' <plain.h >cr.h; sed '1s/^/\\xEF\\xBB\\xBF/' plain.h >marked.h");
    assert_contains(refusal("#include \"wide.h\"\n"), "wide.h is in UTF-16");
    assert_contains(refusal("#include <vector>\n#include \"bare.h\"\n"), "bare.h is in UTF-16");
    hide_nvcc();
    assert_contains(refusal("#include \"wide.h\"\n"), "wide.h is in UTF-16");
    assert_contains(refusal("#include \"cr.h\"\n"), "cr.h has CR line ends");
    assert_contains(refusal("#include \"marked.h\"\n"), "marked.h has a byte order mark");
}

Test(toolchain, the_hash_is_that_of_release_1_1) {
    shell(0, "mkdir sub");
    put("sub/a.h", "#include \"c.h\"\n");
    put("sub/c.h", "int c;\n");
    put("b.h", "int b;\n");
    const char *text = "#include <math.h>\n#include \"sub/a.h\"\n#if 0\n#include \"b.h\"\n#endif\n";
    cr_assert_eq(preprocessed((SourceFile){.path = "k.cu", .text = text}).hash,
                 0x300ADB10B2DAE826U);
}

Test(toolchain, endless_and_oversized_sources_are_refused) {
    assert_contains(refusal("#include \"/dev/zero\"\n"), "more than 1 GiB of memory");
    shell(0, "head -c 17000000 /dev/zero | tr '\\0' ' ' > big.h");
    assert_contains(refusal("#include \"big.h\"\n"), "larger than 16 MiB");
    assert_contains(ptx_of("#if 0\n#include \"big.h\"\n#endif\n" KERNEL("")), ".entry");
    Text text = {0};
    text_repeat(&text, " ", MAX_FILE_BYTES + 1);
    assert_contains(refusal(text.data), "larger than 16 MiB");
    text_free(&text);
}

// With lower limits than the usual ones, and with each compiler.
Test(toolchain, a_runaway_is_refused_and_leaves_nothing) {
    static const char *const cases[][2] = {
        {"#define A(x) x x x x x x x x\n#define B(x) A(A(A(A(x))))\nB(B(B(B(1))))",
         "preprocessing"},
        {"#include \"twice.h\"\n", "preprocessing"},
        {"template <int N, class T> constexpr int v = v<N - 1, T *> | v<N - 1, T (*)()>;\n"
         "template <class T> constexpr int v<0, T> = 0;\n" KERNEL("*a = (v<60, int>);"),
         "compiling"},
        {"__device__ float t[1 << 28] = {1};\n" KERNEL("*a = t[int(*a)];"), "compiling"}};
    put("twice.h",
        "#if __INCLUDE_LEVEL__ < 99\n#include \"twice.h\"\n#include \"twice.h\"\n#endif\n");
    shell(0, "mkdir temp");
    setenv("TMPDIR", "temp", 1);
    setenv("MEMSTRAT_COMPILE_SECONDS", "4", 1);
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        Text source = {0};
        text_add(&source, "%s%s", i % 2 ? "#include <new>\n" : "", cases[i / 2][0]);
        const char *text = refusal(source.data);
        text_free(&source);
        assert_contains(text, label_of("k.cu: %s it takes more than", cases[i / 2][1]).text);
    }
    shell(0, "rmdir temp");
}

Test(toolchain, the_limits_can_be_set) {
    shell(0, "mkfifo silent.h");
    setenv("MEMSTRAT_COMPILE_SECONDS", "1", 1);
    assert_contains(refusal("#include \"silent.h\"\n"), "raise MEMSTRAT_COMPILE_SECONDS from 1");
    setenv("MEMSTRAT_COMPILE_SECONDS", "1m", 1);
    assert_contains(refusal(""), "must be a number above 0, not '1m'");
    unsetenv("MEMSTRAT_COMPILE_SECONDS");
    setenv("MEMSTRAT_COMPILE_GIB", "0.01", 1);
    assert_contains(refusal("#include <vector>\n"), "raise MEMSTRAT_COMPILE_GIB from 0.01");
}

Test(toolchain, a_program_with_thrust_and_cub_fits_the_limits) {
    assert_contains(ptx_of("#include <cub/cub.cuh>\n#include <thrust/device_vector.h>\n"
                           "#include <thrust/sort.h>\n" KERNEL("") //
                           "int main() { thrust::device_vector<float> v(9);\n"
                           "thrust::sort(v.begin(), v.end()); }"),
                    "RadixSort");
}

static void on_signal(int number, siginfo_t *information, void *context) {
    (void)number, (void)information, (void)context;
}

Test(toolchain, the_programs_signal_handlers_stay_as_they_were) {
    struct sigaction before[SIGSYS] = {0};
    for (int number = 1; number < SIGSYS; number++) {
        sigaction(number, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
                  NULL);
        sigaction(number, NULL, &before[number]);
    }
    ptx_of(KERNEL(""));
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction after;
        sigaction(number, NULL, &after);
        cr_assert(after.sa_sigaction == before[number].sa_sigaction &&
                      after.sa_flags == before[number].sa_flags,
                  "signal %d", number);
    }
}
