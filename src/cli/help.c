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

void describe_commands(const Option *option, Text *out) {
    const char *separator = "";
    for (Command command = 0; command < COMMAND_COUNT; command++) {
        if (option_applies(option, command)) {
            text_add(out, "%s%s", separator, command_table[command].name);
            separator = ", ";
        }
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

static bool is_shown(const Option *option, const Options *options) {
    bool whole_program = !options->command_named && !options->brief_help;
    return (whole_program || option_applies(option, options->command)) &&
           option_is_offered(option, options) && (option->brief || !options->brief_help);
}

static void put_option(Text *out, const Option *option, const Options *options) {
    Text description = {0};
    if (options->brief_help) {
        text_put(&description, option->brief);
    } else {
        describe_option(option, &description);
    }
    if (!option_applies(option, options->command)) {
        text_put(&description, " For ");
        describe_commands(option, &description);
        text_put(&description, ".");
    }
    Label term = label_of("--%s%s%s", option->name, option->placeholder ? " " : "",
                          option->placeholder ? option->placeholder : "");
    put_entry(out, term.text, text_string(&description));
    text_free_for(&description, out);
}

static void put_options(Text *out, const Options *options) {
    const char *heading = options->brief_help ? "Everyday options" : NULL;
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        heading = option->heading && !options->brief_help ? option->heading : heading;
        if (is_shown(option, options)) {
            if (heading) {
                text_add(out, "\n%s:\n", heading);
                heading = NULL;
            }
            put_option(out, option, options);
        }
    }
}

static void put_lists(Text *out, const Options *options) {
    text_put(out,
             "\nThese take lists (1,2,8) and ranges (4K..1G in steps of 4x, 4K..1G:2 of 2x):\n ");
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (option->takes == TAKES_LIST && is_shown(option, options)) {
            text_add(out, " --%s", option->name);
        }
    }
    text_add(out, "\nThe grid may have %d cases.\n", MAX_CASES);
}

static void put_first_steps(Text *out) {
    text_put(out,
             "\nFind where a program loses time, boost it, or compare strategies and use one:\n"
             "  memstrat profile -- ./app\n"
             "  memstrat boost -- ./app\n"
             "  memstrat --kernel mine.cu\n"
             "  memstrat code --strategy streams\n");
}

static void put_strategies(Text *out) {
    text_put(out, "\nStrategies:\n");
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        put_entry(out, strategy_list[i].name, strategy_list[i].summary);
    }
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
        text_put(out, ".\n\nCommands, each with its own -h and --help:\n");
        for (size_t i = 0; i < COMMAND_COUNT; i++) {
            put_entry(out, command_table[i].name, command_table[i].summary);
        }
    }
    if (!options->command_named && options->builtins) {
        put_first_steps(out);
    }
    if (!options->brief_help && (options->command <= TIMELINE || options->command == CODE)) {
        put_strategies(out);
    }
    put_options(out, options);
    if (options->command == SWEEP) {
        put_lists(out, options);
    }
    if (runs_a_program(options->command)) {
        text_put(out,
                 "\nThe program keeps its input and output, and the report follows on standard\n"
                 "error. The exit status is the program's, or 127 if it was not found.\n");
        text_put(
            out,
            options->command == BOOST
                ? "--compare hides the output, and exits 1 if boost changed it or the status.\n"
                : "");
    } else if (!options->brief_help) {
        text_put(
            out,
            "\nK, M, G and KiB, MiB, GiB are binary; KB, MB, GB are decimal.\n"
            "\nExit status: 0 all that ran was right; 1 a wrong result, or a failed strategy,\n"
            "write or --require; 2 bad usage or an unreadable input; 3 nothing could run on a\n"
            "GPU; 4 compare or fleet found what --fail-above forbids.\n");
    }
}
