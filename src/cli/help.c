#include "cli/options.h"

#include "base/escape.h"
#include "base/format.h"

#include <string.h>

enum { HELP_WIDTH = 80, HELP_INDENT = 24 };

void describe_option(const Option *option, Text *out) {
    text_put(out, option->help);
    ValueRule rule = option_rule(option);
    bool counted = rule.quantity == AS_COUNT || rule.quantity == AS_WORK;
    if (counted && (option->takes == TAKES_VALUE || option->takes == TAKES_LIST)) {
        text_add(out, " At most %zu.", rule.maximum);
    }
}

static void put_entry(Text *out, const char *term, const char *text) {
    text_add(out, "  %-*s", HELP_INDENT - 3, term);
    size_t column = max_size(HELP_INDENT - 1, strlen(term) + 2);
    while (*text) {
        size_t length = strcspn(text, " ");
        if (column + 1 + length > HELP_WIDTH) {
            text_add(out, "\n%*s", HELP_INDENT - 1, "");
            column = HELP_INDENT - 1;
        }
        text_add(out, " %.*s", (int)length, text);
        column += 1 + length;
        text += length + (text[length] == ' ');
    }
    text_put(out, "\n");
}

static void put_options(Text *out, const Options *options) {
    Text description = {0};
    Text lists = {0};
    text_add(out, "\nOptions of %s:\n", command_table[options->command].name);
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (!option_applies(option, options->command) || !option_is_offered(option, options)) {
            continue;
        }
        text_clear(&description);
        describe_option(option, &description);
        Label term =
            label_of("--%s %s", option->name, option->placeholder ? option->placeholder : "");
        put_entry(out, term.text, text_string(&description));
        if (option->takes == TAKES_LIST) {
            text_add(&lists, " --%s", option->name);
        }
    }
    if (options->command == SWEEP) {
        text_add(out,
                 "\nThese take lists (1,2,8) and ranges (4K..1G in steps of 4x, 4K..1G:2 of 2x):\n"
                 " %s\nThe grid may have %d cases.\n",
                 text_string(&lists), MAX_CASES);
    }
    out->failed |= description.failed || lists.failed;
    text_free(&description);
    text_free(&lists);
}

static void put_strategies(Text *out) {
    text_put(out, "\nStrategies:\n");
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        put_entry(out, strategy_list[i].name, strategy_list[i].summary);
    }
    text_put(out, "\nK, M, G and KiB, MiB, GiB are binary; KB, MB, GB are decimal.\n");
}

void write_help(const char *program, const Options *options, Text *out) {
    const CommandInfo *command = &command_table[options->command];
    text_put(out, "Usage: ");
    escape_terminal(out, program);
    if (options->command_named) {
        text_add(out, " %s [OPTIONS]%s%s\n\n%s\n", command->name, command->operands[0] ? " " : "",
                 command->operands, command->summary);
    } else {
        text_put(out,
                 " [COMMAND] [OPTIONS]\n\nTimes and checks each way of getting data to the GPU "
                 "and back, on ");
        escape_terminal(out, options->request.pipeline->name);
        text_put(out, ".\n\nCommands, each with its own --help:\n");
        for (size_t i = 0; i < COMMAND_COUNT; i++) {
            put_entry(out, command_table[i].name, command_table[i].summary);
        }
    }
    put_options(out, options);
    if (options->command <= TIMELINE || options->command == CODE) {
        put_strategies(out);
    }
    if (options->command == PROFILE) {
        text_put(out,
                 "\nThe program keeps its input and output, and the report follows on standard\n"
                 "error. The exit status is the program's, or 127 if it was not found.\n");
        return;
    }
    text_put(out,
             "\nExit status: 0 all that ran was right; 1 a wrong result, a failed strategy or a\n"
             "failed write; 2 bad usage or an unreadable input; 3 nothing could run on a GPU;\n"
             "4 compare or fleet found what --fail-above forbids.\n");
}
