// What is generated from the option table, and what the library exports.
#include "support/shell.h"

TestSuite(manuals, .init = enter_scratch_folder, .fini = leave_scratch_folder);

Test(manuals, each_command_has_help_that_fits_80_columns) {
    Printed all = shell(
        0,
        "for c in '' run sweep advise timeline report compare devices fleet code profile boost; do "
        "memstrat $c --help || exit; done");
    cr_assert(occurrences(all.out, "Usage: memstrat ") == 12 && longest_line(all.out) <= 80);
    assert_contains(shell(0, "memstrat compare -h").out, "--fail-above");
    assert_contains(shell(2, "memstrat --json -h").err, "needs a value");
    assert_lacks(shell(0, "memstrat help report").out, "--size");
}

Test(manuals, short_help_fits_60_lines_and_has_every_command_but_no_tuning) {
    shell(
        0,
        "for c in '' run sweep advise timeline report compare devices fleet code profile boost; do "
        "memstrat $c -h > h && test $(wc -l < h) -le 60 && ! grep -E -e '--chunks|.{81}' h "
        "|| exit; done");
    const char *help = shell(0, "memstrat -h").out;
    static const char *const due[] = {"\n  run ", "\n  profile ", "\n  --size ", "\n  --kernel ",
                                      "\n  --help "};
    for (size_t i = 0; i < COUNT_OF(due); i++) {
        assert_contains(help, due[i]);
    }
}

Test(manuals, long_help_has_every_option_and_the_tuning_last) {
    cr_assert_str_eq(shell(0, "memstrat --help | grep -oP '^  \\K--[a-z-]+'").out,
                     shell(0, "memstrat-manuals markdown | grep -oP '^. `\\K--[a-z-]+'").out);
    const char *last = shell(0, "memstrat --help | tac | sed -n '1,/^[A-Z].*:$/p'").out;
    assert_contains(last, "Tuning");
    assert_contains(last, "--chunks");
    assert_lacks(last, "--json");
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
        {"boost --c", "--compare"},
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

static const char *declared_in(const char *headers) {
    return shell(0,
                 "cd \"$SOURCE/include/memstrat\"; cat %s | grep -E '^[a-z]' | grep -oE "
                 "'\\bmemstrat_[a-z_]+\\(' | tr -d '(' | sort",
                 headers)
        .out;
}

static const char *defined_in(const char *library) {
    return shell(0,
                 "cd \"$BUILD\"; nm --defined-only %s | awk 'NF == 3 && $2 != \"A\" {print $3}' | "
                 "cut -d@ -f1 | sort",
                 library)
        .out;
}

Test(manuals, each_library_exports_its_headers_and_nothing_else) {
    cr_assert_str_eq(defined_in("-D libmemstrat.so"), declared_in("*.h"));
    cr_assert_str_eq(defined_in("-D libmemstrat-runtime.so"), declared_in("runtime.h"));
    cr_assert_str_eq(defined_in("-g src/libmemstrat-runtime.a"), declared_in("runtime.h"));
    cr_assert_eq(occurrences(shell(0, "nm -D \"$BUILD/libmemstrat.so\"").out, "@@MEMSTRAT_1\n"), 8);
}

Test(manuals, the_runtime_library_has_no_json_and_never_prints_exits_or_binds) {
    // nvcc gives each device function a stub on the host that exits, and that nothing calls.
    // Only the log, which MEMSTRAT_LOG turns on, may know standard error.
    const char *imports =
        shell(0, "cd \"$BUILD/src\"; nm -u libmemstrat-runtime.a | grep -vE ' (exit|stderr)$'\n"
                 "nm -uA libmemstrat_{plans,strategies,verify,engine,staging,platform,base}.a | "
                 "grep -vE 'affinity|:log.c.o:.* stderr$'")
            .out;
    assert_contains(imports, " cudaMemcpy\n");
    static const char *const forbidden[] = {" json_",     " stdout", " stderr",
                                            " printf",    " puts",   " exit",
                                            " sigaction", " signal", " sched_setaffinity"};
    for (size_t i = 0; i < COUNT_OF(forbidden); i++) {
        assert_lacks(imports, forbidden[i]);
    }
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

Test(manuals, the_command_for_unified_memory_in_the_readme_runs_and_traces_all_of_it) {
    shell(0, "MEMSTRAT_SIM_DEVICE=hmm memstrat-sim $(grep -oP '(?<=run.sh )timeline --work[^`]*' "
             "\"$SOURCE/README.md\") --size 1M" QUICK "--json r.json");
    cr_assert_eq(occurrences(file_text("r.json"), "\"to_gpu_bytes\": 2097152"),
                 MEMSTRAT_MANAGED ? 2 : 0);
    cr_assert_eq(occurrences(file_text("r.json"), "\"status\": \"ok\""), MEMSTRAT_MANAGED ? 10 : 6);
}
