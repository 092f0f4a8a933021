// What is generated from the option table, and what the library exports.
#include "support/shell.h"

TestSuite(manuals, .init = enter_scratch_folder, .fini = leave_scratch_folder);

Test(manuals, each_command_has_help_that_fits_80_columns) {
    Printed all = shell(0, "for c in '' run sweep advise timeline report compare devices; do "
                           "memstrat $c --help || exit; done");
    cr_assert(occurrences(all.out, "Usage: memstrat ") == 8 && longest_line(all.out) <= 80);
    assert_contains(shell(0, "memstrat compare -h").out, "--fail-above");
    assert_lacks(shell(0, "memstrat help report").out, "--size");
}

Test(manuals, the_docs_and_the_man_page_have_every_option) {
    assert_contains(file_text(SOURCE_FOLDER "/docs/command-line.md"),
                    shell(0, "memstrat-manuals markdown").out);
    assert_contains(file_text(BUILD_FOLDER "/memstrat.1"), "\\-\\-fail\\-above");
}

Test(manuals, bash_completes_commands_options_and_strategies) {
    static const char *const cases[][2] = {
        {"sw", "sweep"},
        {"compare --fa", "--fail-above"},
        {"--strategy cpu,zero", "cpu,zero-copy"},
        {"run --schedule p", "per-engine"},
        {"report --si", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Printed run =
            shell(0,
                  ". \"$BUILD/memstrat.bash\"; COMP_WORDS=(memstrat %s)\n"
                  "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _memstrat; echo -n \"${COMPREPLY[*]}\"",
                  cases[i][0]);
        cr_assert_str_eq(run.out, cases[i][1]);
    }
}

Test(manuals, the_library_exports_the_header_and_nothing_else) {
    Printed exported = shell(0, "nm -D --defined-only \"$BUILD/libmemstrat.so\" | awk '$2 != \"A\" "
                                "{print $3}' | cut -d@ -f1 | sort");
    cr_assert_str_eq(exported.out,
                     "memstrat_main\nmemstrat_measure\nmemstrat_results_count\n"
                     "memstrat_results_error\nmemstrat_results_free\nmemstrat_results_get\n"
                     "memstrat_results_json\nmemstrat_version\n");
}

// A console block is "$ command", what it prints, and the closing fence.
Test(manuals, what_the_docs_quote_is_what_memstrat_prints) {
    const char *docs = shell(0, "cat \"$SOURCE\"/docs/*.md").out;
    static const char opening[] = "```console\n$ ";
    cr_assert_gt(occurrences(docs, opening), 0);
    for (const char *at = strstr(docs, opening); at; at = strstr(at, opening)) {
        const char *command = at + strlen(opening);
        int length = (int)strcspn(command, "\n");
        const char *printed = shell(0, "cd \"$SOURCE\" && %.*s", length, command).out;
        const char *quoted = command + length + 1;
        at = strstr(quoted, "```");
        cr_assert(at == quoted + strlen(printed) && strncmp(quoted, printed, strlen(printed)) == 0,
                  "%.*s now prints:\n%s", length, command, printed);
    }
}
