// The command line. One table drives the parser, --help, the man page and bash completion.
#pragma once

#include "base/text.h"
#include "measure/request.h"

typedef enum {
    RUN,
    SWEEP,
    ADVISE,
    TIMELINE,
    REPORT,
    COMPARE,
    DEVICES,
    FLEET,
    CODE,
    PROFILE,
    BOOST,
    COMMAND_COUNT
} Command;

static inline bool runs_a_program(Command command) {
    return command == PROFILE || command == BOOST;
}

typedef struct {
    const char *name;
    const char *operands;
    size_t min_operands;
    size_t max_operands;
    const char *summary;
} CommandInfo;

typedef enum {
    JSON_FORM,
    CSV_FORM,
    MARKDOWN_FORM,
    HTML_FORM,
    TRACE_FORM,
    JUNIT_FORM,
    FORM_COUNT
} Form;

enum { MAX_REPEATS_OF_AN_OPTION = 256 };

// The values of an option that may be repeated, in their order.
typedef struct {
    const char *items[MAX_REPEATS_OF_AN_OPTION];
    size_t count;
} WordList;

typedef struct {
    Command command;
    bool command_named;
    bool help;
    bool brief_help;
    bool version;
    const char **inputs; // Up to a NULL.
    size_t input_count;

    const memstrat_pipeline *const *builtins; // NULL in a user's own program.
    unsigned builtin;
    const char *kernel;
    const char *scalars;
    WordList declarations;
    WordList include_folders;
    WordList macros;
    WordList input_files;
    WordList expected_files;
    bool names_pipeline; // It is the user's own, or an option chose it.
    List devices;
    bool all_devices;
    bool together;
    bool resume;
    bool quiet;
    bool compare;

    Request request;
    bool chosen[STRATEGY_COUNT];
    bool skipped[STRATEGY_COUNT];
    bool required[STRATEGY_COUNT];
    size_t budget_us;

    size_t runs;
    unsigned host_data; // 1 for malloc.
    const char *from;
    size_t fail_above; // In millionths; SIZE_MAX if not given.

    const char *paths[FORM_COUNT];
    bool json_comes_first; // Before an operand, where a glob would put its first match.
    const char *svg_folder;
} Options;

typedef enum {
    TAKES_NOTHING,
    TAKES_VALUE,
    TAKES_LIST,
    TAKES_NAME,
    TAKES_STRATEGIES,
    TAKES_DEVICES,
    TAKES_TEXT,
    TAKES_WORDS, // Each use adds to a WordList.
    TAKES_PATH
} Takes;

// In Option.commands: `advise --from` accepts it, although nothing is measured.
#define WITH_FROM (1U << COMMAND_COUNT)

// In Option.needs, beside MEMSTRAT_USES_*.
#define NEEDS_BUILTINS ((uint64_t)1 << 62)
#define NEEDS_HOST_STEP ((uint64_t)1 << 61)

typedef struct {
    const char *name;
    const char *placeholder;
    const char *help;
    unsigned commands;         // A bit for each Command.
    Takes takes;               // A list is one value outside `sweep`.
    const RequestField *field; // If it fills in one of the request's, which has the next two.
    size_t offset;             // In Options.
    ValueRule rule;            // For a name, `maximum` is the number of names.
    const char *const *names;
    uint64_t needs;      // MEMSTRAT_USES_*
    const char *brief;   // One line for -h, which shows no option without it.
    const char *heading; // Of the group that begins with this option.
} Option;

static inline size_t option_offset(const Option *option) {
    return option->field ? offsetof(Options, request) + option->field->offset : option->offset;
}

static inline ValueRule option_rule(const Option *option) {
    return option->field ? option->field->rule : option->rule;
}

static inline bool option_applies(const Option *option, Command command) {
    return (option->commands & 1U << command) != 0;
}

// Whether the program, or the pipeline that was chosen, has what the option needs.
bool option_is_offered(const Option *option, const Options *options);

enum { OPTION_COUNT = 57 };

extern const CommandInfo command_table[COMMAND_COUNT];
extern const Option option_table[OPTION_COUNT];

// On failure, `options->command` still tells whose help to point to.
// Free the options either way.
bool parse_options(const memstrat_pipeline *pipeline, const memstrat_pipeline *const *builtins,
                   int argc, char **argv, Options *options, Error *error);
void options_free(Options *options);
// The question that `advise` or `code` asks of a record.
Situation situation_for(const Options *options, Workload workload);

// The names of the commands that take the option, with commas between.
void describe_commands(const Option *option, Text *out);
// The help text, with the limits that the table sets.
void describe_option(const Option *option, Text *out);
// For the whole program if no command was named.
void write_help(const char *program, const Options *options, Text *out);
