// The program that compiles, and how a kernel file may be saved.
#include "support/shell.h"

TestSuite(compiling, .init = enter_scratch_folder, .fini = leave_scratch_folder);

#define MISTAKE "echo '__device__ void element(const int &x, int &y) { y = z; }'"

Test(compiling, a_missing_or_broken_helper_is_named) {
    shell(0, MISTAKE " >k.cu; cp \"$(command -v memstrat-sim)\" .");
    assert_contains(shell(1, "./memstrat-sim --kernel k.cu").err,
                    "needs memstrat-compile, which is missing; copy it into");
    assert_contains(shell(1, "cp /bin/true memstrat-compile; ./memstrat-sim --kernel k.cu").err,
                    "memstrat-compile gave no answer");
    assert_contains(
        shell(2, "cp \"$(command -v memstrat-compile)\" .; ./memstrat-sim --kernel k.cu").err,
        "k.cu(1): error");
    assert_contains(shell(1, "echo | memstrat-compile").err, "is a part of memstrat");
}

Test(compiling, utf16_needs_its_byte_order_mark) {
    assert_contains(shell(2, MISTAKE " | iconv -t UTF-16 >k.cu; memstrat --kernel k.cu").err,
                    "k.cu(1): error: identifier \"z\"");
    assert_contains(shell(2, MISTAKE " | iconv -t UTF-16LE >k.cu; memstrat --kernel k.cu").err,
                    "UTF-16 with no byte order mark; save it as UTF-8");
    assert_contains(shell(2, "echo {} | iconv -t UTF-16BE | memstrat report -").err,
                    "UTF-16 with no byte order mark; save it as UTF-8");
}
