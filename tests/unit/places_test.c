#include "profile/places.h"
#include "support/shell.h"

#include <criterion/criterion.h>
#include <string.h>

#define FIXTURES "\"$SOURCE\"/tests/fixtures/stacks/"

static Arena memory;
static CodePlace places[4];

static void finish(void) {
    arena_free(&memory);
    leave_scratch_folder();
}

TestSuite(places, .init = enter_scratch_folder, .fini = finish);

static void build_probe(void) {
    shell(0, "cc -shared -fPIC -D_GNU_SOURCE -DMEMSTRAT_BIN_TO_LIB='\".\"' -I\"$SOURCE\"/include "
             "-I\"$SOURCE\"/src " FIXTURES "probe.c "
             "\"$SOURCE\"/src/profile/injected/stacks.c "
             "\"$SOURCE\"/src/profile/injected/python_frames.c "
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
    cr_expect_eq(places[0].line, 5, "a function with lines is the person's, whatever its name");

    find_in_program("");
    cr_expect_null(places[0].file);
    cr_expect_str_eq(places[0].function, "upload");
    cr_expect_str_eq(places[1].function, "main");

    find_in_program("-s");
    cr_expect_null(places[0].function);
    cr_expect_eq(strncmp(places[0].address, "app+0x", 6), 0);
    cr_expect_str_neq(places[0].address, places[1].address);
}

Test(places, are_lines_of_python) {
    if (strcmp(
            shell(0, "python3 -c 'import sys; print((3, 11) <= sys.version_info < (3, 15))' || :")
                .out,
            "True\n") != 0) {
        cr_skip_test("needs Python 3.11 to 3.14");
    }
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
    cr_expect_null(places[2].address);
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
