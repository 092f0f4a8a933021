#include "base/format.h"
#include "profile/frames.h"
#include "profile/places.h"
#include "support/shell.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#define FIXTURES "\"$SOURCE\"/tests/fixtures/stacks/"

static Arena memory;
static CodePlace places[64];

static void finish(void) {
    arena_free(&memory);
    leave_scratch_folder();
}

TestSuite(places, .init = enter_scratch_folder, .fini = finish);

static void build_probe(void) {
    shell(0, "cc -shared -fPIC -D_GNU_SOURCE -DMEMSTRAT_BIN_TO_LIB='\".\"' -I\"$SOURCE\"/include "
             "-I\"$SOURCE\"/src " FIXTURES "probe.c "
             "\"$SOURCE\"/src/profile/injected/stacks.c "
             "\"$SOURCE\"/src/profile/injected/*_frames.c \"$SOURCE\"/src/profile/libraries.c "
             "\"$SOURCE\"/src/base/*.c -lm -pthread -ldl -o libmemstrat-watch.so");
}

static void find_printed(Printed printed, size_t expected) {
    const char *texts[COUNT_OF(places)];
    size_t count = 0;
    cr_assert_eq(occurrences(printed.out, "\f"), expected, "%s", printed.out);
    char *rest = arena_allocate(&memory, strlen(printed.out) + 1, 1);
    memcpy(rest, printed.out, strlen(printed.out) + 1);
    while (count < expected) {
        texts[count++] = strsep(&rest, "\f");
    }
    places_find(texts, count, places, &memory);
}

static void find_in_program(const char *flags) {
    find_printed(
        shell(0, "cc %s " FIXTURES "program.c ./libmemstrat-watch.so -o app && ./app", flags), 2);
}

Test(places, are_as_exact_as_the_program_allows) {
    build_probe();
    find_in_program("-g");
    cr_expect(strstr(places[0].file, "/stacks/program.c"));
    cr_expect_str_eq(places[0].callee, "cudaMemcpy", "with lines it is the person's wrapper");
    cr_expect_eq(places[0].line, 9);
    cr_expect_eq(places[1].line, 16);

    find_in_program("");
    cr_expect_null(places[0].file);
    cr_expect_str_eq(places[0].function, "upload");
    cr_expect_str_eq(places[1].function, "main");

    find_in_program("-s");
    cr_expect_null(places[0].function);
    cr_expect_eq(strncmp(places[0].address, "app+0x", 6), 0);
    cr_expect_str_neq(places[0].address, places[1].address);
}

// Each place, in turn, must be a line of the fixture whose comment after "=> " is its callee and
// its library. Returns how many there are.
static size_t expect_marked_lines(Printed printed) {
    size_t count = occurrences(printed.out, "\f");
    cr_assert_leq(count, COUNT_OF(places));
    find_printed(printed, count);
    for (size_t i = 0; i < count; i++) {
        const CodePlace *place = &places[i];
        cr_assert(place->file, "stack %zu of %s", i, printed.out);
        Label mark = label_of("=> %s, %s\n", place->callee ? place->callee : "none",
                              place->library ? place->library : "none");
        const char *line = shell(0, "sed -n %zup '%s'", place->line, place->file).out;
        cr_expect(strstr(line, mark.text), "%s:%zu has no %s", place->file, place->line, mark.text);
    }
    return count;
}

Test(places, are_the_callers_of_a_wrapper_at_any_depth_however_it_was_built) {
    build_probe();
    shell(0, "mkdir binutils && ln -s \"$(command -v addr2line)\" binutils");
    shell(0, "echo 'unsigned probe(void); unsigned below(int n) { return n ? below(n - 1) + 0 * n "
             ": probe(); }' | cc -xc -shared -fPIC - -o libcudnn.so");
    const char *const flags[] = {"-g", "-g -O2", "-g -gsplit-dwarf", "-g -O2 -gsplit-dwarf"};
    bool has_llvm = *shell(0, "command -v llvm-addr2line || :").out;
    for (size_t i = 0; i < COUNT_OF(flags) - !has_llvm; i++) {
        Printed printed = shell(0,
                                "cc %s -fno-optimize-sibling-calls " FIXTURES "wrappers.c "
                                "./libcudnn.so ./libmemstrat-watch.so -o app && ./app",
                                flags[i]);
        cr_expect_eq(expect_marked_lines(printed), 7, "%s", flags[i]);
    }
    Printed printed = shell(0, "cc -g -O2 -fno-optimize-sibling-calls " FIXTURES "wrappers.c "
                               "./libcudnn.so ./libmemstrat-watch.so -o app && "
                               "objcopy --only-keep-debug app app.debug && "
                               "objcopy -S --add-gnu-debuglink=app.debug app && ./app");
    cr_expect_eq(expect_marked_lines(printed), 7);
    setenv("PATH", "binutils", 1);
    find_printed(printed, 7);
    cr_expect_str_eq(places[0].callee, "upload");
    cr_expect_eq(places[1].line, places[0].line + 1);
}

Test(places, lie_past_the_templates_of_thrust) {
    if (!*shell(0, "command -v nvcc || :").out) {
        cr_skip_test("needs nvcc on the PATH");
    }
    build_probe();
    Printed printed =
        shell(0, "cc -shared -fPIC " FIXTURES "runtime.c \"$PWD\"/libmemstrat-watch.so "
                 "-o libcudart-fake.so && nvcc -g -O2 " FIXTURES "thrust.cu -L. -lcudart-fake "
                 "-Xlinker=--wrap=cuda{Malloc,Free,MemcpyAsync,StreamSynchronize,GetLastError} "
                 "-o app && LD_LIBRARY_PATH=. ./app");
    cr_expect_eq(expect_marked_lines(printed), 3);
}

Test(places, name_the_functions_of_cpp_plainly) {
    static const char *const names[][2] = {
        {"float* thrust::THRUST_300001_SM_900_NS::copy<a<b>, float*>(a<b>, float*)",
         "thrust::copy"},
        {"thrust::THRUST_1_NS::device_vector<float, a<float> >::device_vector<b>(b, b)",
         "thrust::device_vector"},
        {"thrust::host_vector<int>& thrust::host_vector<int>::operator=<a>(a const&)",
         "thrust::host_vector::operator="},
        {"thrust::reference<float>::operator float() const", "thrust::reference::operator"},
        {"void (anonymous namespace)::upload<int>(int)", "upload"},
        {"(anonymous namespace)::upload(int)", "upload"},
        {"cudaMemcpy", "cudaMemcpy"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        cr_expect_str_eq(plain_name(names[i][0], &memory), names[i][1]);
    }
}

static void need_python(void) {
    if (*shell(0, "python3 -c 'import sys; print(int((3, 11) <= sys.version_info < (3, 16)))' || :")
             .out != '1') {
        cr_skip_test("needs Python 3.11 to 3.15");
    }
}

// One package under several names, installed in each of the ways.
static void install_packages(void) {
    need_python();
    build_probe();
    shell(0, "mkdir -p site-packages/cupy site-packages/numba/cuda site-packages/jaxlib bin "
             "tool target/aimed target/aimed-1.dist-info && "
             "for to in site-packages/cupy site-packages/numba/cuda tool target/aimed; do "
             "cp " FIXTURES "package.py $to/__init__.py; done && "
             "echo aimed/__init__.py,, > target/aimed-1.dist-info/RECORD && "
             "cp " FIXTURES
             "beneath.py target && python3 -m zipfile -c tool.egg tool && rm -r tool && "
             "cc -shared -fPIC " FIXTURES "compiled.c \"$PWD\"/libmemstrat-watch.so -pthread "
             "-o site-packages/jaxlib/compiled.so");
}

Test(places, are_the_persons_lines_beneath_packages_threads_and_wrappers) {
    install_packages();
    Printed printed = shell(0, "PYTHONPATH=site-packages:tool.egg python3 target/beneath.py");
    cr_expect_eq(expect_marked_lines(printed), 21);
}

Test(places, are_in_the_installed_tool_that_was_run) {
    install_packages();
    shell(0,
          "mkdir site-packages/app && printf 'import cupy\\ndef main():\\n cupy.asarray(600)\\n' "
          "> site-packages/app/cli.py && "
          "printf 'from app.cli import main\\nmain()\\n' > site-packages/app/__main__.py && "
          "printf 'import app.cli, sys\\nsys.argv[0] = \"app\"\\napp.cli.main()\\n' > bin/app");
    find_printed(shell(0, "export PYTHONPATH=site-packages; python3 -m app && python3 bin/app && "
                          "python3 -c 'import cupy; cupy.asarray()'"),
                 3);
    for (size_t i = 0; i < 3; i++) {
        assert_contains(places[i].file, i < 2 ? "/app/cli.py" : "<string>");
        cr_expect_eq(places[i].line, i < 2 ? 3 : 1);
        cr_expect_str_eq(places[i].callee, "cupy.asarray");
    }
}

Test(places, survive_a_main_thread_that_keeps_moving) {
    install_packages();
    assert_contains(shell(0, "PYTHONPATH=site-packages python3 " FIXTURES "moving.py").out,
                    "moving.py\n");
}

Test(places, keep_a_wrapper_whole_that_has_very_many_callers) {
    const char *texts[20];
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        texts[i] =
            arena_string(&memory, label_of("P\t2,2\tf\t/a.py\nP\t%zu,99\tg\t/a.py\n", 10 + i).text);
    }
    places_find(texts, COUNT_OF(texts), places, &memory);
    cr_expect(places[0].line == 2 && places[19].line == 2 && !places[0].callee);
    places_find(texts, 12, places, &memory);
    cr_expect(places[0].line == 10 && places[11].line == 21);
}

Test(places, give_the_reason_for_a_python_that_cannot_be_read) {
    const char *const texts[] = {"N\t1\t/v/libtorch_cuda.so\nN\t2\t/v/bin/python3.10\n"
                                 "P\t0\tno lines in Python 3.10.4\t\n"};
    places_find(texts, 1, places, &memory);
    cr_expect_null(places[0].file);
    cr_expect_str_eq(places[0].function, "no lines in Python 3.10.4");
    cr_expect_str_eq(places[0].library, "torch");
}

Test(places, are_lines_of_python) {
    need_python();
    build_probe();
    find_printed(shell(0, "python3 " FIXTURES "script.py"), 3);
    cr_expect(strstr(places[0].file, "/stacks/script.py"));
    cr_expect_str_eq(places[0].function, "upload");
    cr_expect_eq(places[0].line, 9);
    cr_expect_null(places[0].address);
    cr_expect_str_eq(places[1].file, "é\t€.py");
    cr_expect_eq(places[1].line, 1);
    cr_expect_eq(places[2].line, 2);
}

Test(places, lie_past_the_libraries) {
    const char *const texts[] = {
        ("P\t1\tto\t/v/lib/python3.12/site-packages/torch/nn/module.py\n"
         "P\t2\tinner\t/usr/lib/python3.12/contextlib.py\n"
         "P\t3\tstep\t/home/torch/train.py\n"),
        ("N\t1\t/usr/lib/libcuda.so.1\nN\t2\t/x/libcudart-9335f6a2.so.12\n"
         "N\t3\t/x/libcublasLt.so.12\nN\t1a\t/missing/libcustom.so\n"),
        "N\t1\t/v/site-packages/jax_plugins/xla.so\nN\t2\t/lib/libc.so.6\n"};
    places_find(texts, COUNT_OF(texts), places, &memory);
    cr_expect_str_eq(places[0].file, "/home/torch/train.py");
    cr_expect_str_eq(places[0].library, "torch");
    cr_expect_str_eq(places[1].address, "libcustom.so+0x1a");
    cr_expect_null(places[1].library);
    cr_expect_str_eq(places[2].address, "xla.so+0x1");
    cr_expect_str_eq(places[2].library, "jax");
}

Test(places, pass_over_lines_that_are_no_frames) {
    const char *const texts[] = {"", "P\nP\t1\nP\t1\tf\nN\t1\n\t\t\t\nX\t1\tf\n",
                                 "N\nP\t7\tf\ta\\"};
    places_find(texts, COUNT_OF(texts), places, &memory);
    cr_expect(!places[0].file && !places[0].address && !places[1].file && !places[1].address);
    cr_expect_eq(places[2].line, 7);
    cr_expect_not(memory.failed);
}
