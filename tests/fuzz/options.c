// Command lines, one argument a line, through the parser and into cases.
#include "cli/options.h"
#include "measure/request.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_ranges(const Options *options) {
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        const List *list = (const void *)((const char *)options + option_offset(option));
        for (size_t i = 0; option->takes == TAKES_LIST && i < list->count; i++) {
            size_t value = list->values[i];
            bool balanced = option_rule(option).quantity == AS_WORK && value == WORK_BALANCED;
            if (!balanced &&
                (value < option_rule(option).minimum || value > option_rule(option).maximum)) {
                abort();
            }
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const memstrat_pipeline pipeline = {
        .name = "fuzzed", .input_sizes = {4}, .output_sizes = {12}, .uses = UINT64_MAX};
    char *line = strndup((const char *)data, size);
    char *argv[32] = {"memstrat"};
    int argc = 1;
    for (char *rest = line; rest && argc < (int)COUNT_OF(argv); argc++) {
        argv[argc] = strsep(&rest, "\n");
    }
    Options options;
    Error error = {0};
    if (!parse_options(&pipeline, NULL, argc, argv, &options, &error)) {
        if (error.kind != ERROR_USAGE || !error.text[0]) {
            abort();
        }
    } else if (!options.help && !options.version &&
               request_resolve_sizes(&options.request, 12, 1, &error) &&
               request_check(&options.request, &error)) {
        check_ranges(&options);
        request_case(&options.request, request_case_count(&options.request) - 1);
    }
    options_free(&options);
    free(line);
    return 0;
}
