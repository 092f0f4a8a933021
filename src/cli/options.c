#include "cli/options.h"

#include "base/format.h"
#include "base/names.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Options *options;
    char **next; // The arguments that are left.
    char **end;
    bool given[OPTION_COUNT];
} Parser;

static bool add_word(WordList *list, const char *word, Error *error) {
    if (list->count == COUNT_OF(list->items)) {
        return FAIL(error, ERROR_USAGE, "it may be given at most %zu times", list->count);
    }
    list->items[list->count++] = word;
    return word[0] || FAIL(error, ERROR_USAGE, "the value is empty");
}

static bool store(Options *options, const Option *option, const char *value, Error *error) {
    void *slot = (char *)options + option_offset(option);
    ValueRule rule = option_rule(option);
    switch (option->takes) {
    case TAKES_VALUE:
        return parse_value(value, rule, slot, error);
    case TAKES_LIST:
        *(List *)slot = (List){0};
        if (options->command == SWEEP) {
            return parse_list(value, rule, slot, error);
        }
        ((List *)slot)->count = 1;
        if (strpbrk(value, ",") && parse_list(value, rule, &(List){0}, &(Error){0}) &&
            strspn(strchr(value, ',') + 1, "0123456789") != 3) {
            return FAIL(error, ERROR_USAGE, "only sweep takes a list; write decimals with a point");
        }
        return !strstr(value, "..") ? parse_value(value, rule, ((List *)slot)->values, error)
                                    : FAIL(error, ERROR_USAGE, "only sweep takes a range");
    case TAKES_DEVICES:
        options->devices.count = 0;
        options->all_devices = strcasecmp(value, "all") == 0;
        return options->all_devices ||
               ((!strstr(value, "..") ||
                 FAIL(error, ERROR_USAGE, "give all, or numbers with commas between")) &&
                parse_list(value, rule, slot, error));
    case TAKES_NAME: {
        size_t index = name_require(value, option->names, rule.maximum, "name", "", error);
        *(unsigned *)slot = (unsigned)index;
        return index != NAME_NOT_FOUND;
    }
    case TAKES_STRATEGIES:
        return flag_strategies(value, slot, error);
    case TAKES_WORDS:
        return add_word(slot, value, error);
    default:
        *(const char **)slot = value;
        return value[0] || FAIL(error, ERROR_USAGE, "the %s is empty",
                                option->takes == TAKES_PATH ? "path" : "value");
    }
}

static bool take_value(Parser *parser, const Option *option, const char *value, Error *error) {
    if (option->takes == TAKES_NOTHING) {
        *((bool *)parser->options + option->offset) = true;
        return !value || FAIL(error, ERROR_USAGE, "--%s takes no value", option->name);
    }
    if (!value && (parser->next == parser->end || strncmp(*parser->next, "--", 2) == 0 ||
                   strcmp(*parser->next, "-h") == 0)) {
        return FAIL(error, ERROR_USAGE, "--%s needs a value: %s", option->name,
                    option->placeholder);
    }
    value = value ? value : *parser->next++;
    Label joined;
    if (option_rule(option).quantity == AS_BYTES && parser->next < parser->end &&
        is_byte_unit(*parser->next) && strlen(value) < sizeof joined.text / 2) {
        joined = label_of("%s %s", value, *parser->next++);
        value = joined.text;
    }
    Error why = {0};
    return store(parser->options, option, value, &why) ||
           FAIL(error, ERROR_USAGE, "--%s: %s", option->name, why.text);
}

static bool take_option(Parser *parser, const char *argument, Error *error) {
    const char *names[OPTION_COUNT];
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        names[i] = option_table[i].name;
    }
    bool brief = strcmp(argument, "-h") == 0;
    parser->options->brief_help |= brief;
    const char *name = brief ? "help" : argument + 1 + (argument[1] == '-');
    const char *equals = strchr(name, '=');
    const char *value = equals ? equals + 1 : NULL;
    if (argument[1] == 'I' || argument[1] == 'D') { // As a compiler takes them.
        name = argument[1] == 'I' ? "include" : "define";
        value = argument[2] ? argument + 2 : NULL;
    }
    size_t index = name_require(label_of("%.*s", (int)strcspn(name, "="), name).text, names,
                                OPTION_COUNT, "option", "--", error);
    if (index == NAME_NOT_FOUND) {
        return false;
    }
    const Option *option = &option_table[index];
    const Options *options = parser->options;
    if (!option_applies(option, options->command)) {
        return FAIL(error, ERROR_USAGE, "--%s does not apply to %s", option->name,
                    command_table[options->command].name);
    }
    parser->given[index] = true;
    return take_value(parser, option, value, error);
}

static bool take_command(Parser *parser, Error *error) {
    Options *options = parser->options;
    if (parser->next < parser->end && strcmp(*parser->next, "help") == 0) {
        options->help = true;
        parser->next++;
    }
    if (parser->next == parser->end || (*parser->next)[0] == '-') {
        return true;
    }
    const char *names[COMMAND_COUNT];
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        names[i] = command_table[i].name;
    }
    size_t index = name_require(*parser->next++, names, COMMAND_COUNT, "command", "", error);
    options->command_named = index != NAME_NOT_FOUND;
    options->command = options->command_named ? (Command)index : RUN;
    return options->command_named;
}

static bool take_operand(Options *options, const char *argument, Error *error) {
    const CommandInfo *command = &command_table[options->command];
    if (options->input_count < command->max_operands) {
        options->inputs[options->input_count++] = argument;
        options->json_comes_first = options->paths[JSON_FORM] != NULL;
        return true;
    }
    if (command->max_operands > 0) {
        return FAIL(error, ERROR_USAGE, "%s takes at most %zu files", command->name,
                    command->max_operands);
    }
    return FAIL(error, ERROR_USAGE, "unexpected argument '%.80s'%s", argument,
                options->command_named ? "" : "; a command goes first");
}

static bool is_given(const Parser *parser, const char *name) {
    size_t index = 0;
    while (strcmp(option_table[index].name, name) != 0) {
        index++;
    }
    return parser->given[index];
}

static bool check_offered(const Parser *parser, Error *error) {
    const Options *options = parser->options;
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (!parser->given[option - option_table] || option_is_offered(option, options)) {
            continue;
        }
        if (option->needs == NEEDS_BUILTINS) {
            return FAIL(error, ERROR_USAGE,
                        "--%s belongs to the memstrat command; this program measures %s",
                        option->name, options->request.pipeline->name);
        }
        return FAIL(error, ERROR_USAGE, "--%s belongs to %s; %s has no such setting", option->name,
                    option->needs == NEEDS_HOST_STEP ? "solver and to kernel files" : "vector add",
                    options->kernel ? "a kernel file" : options->request.pipeline->name);
    }
    if (options->kernel && is_given(parser, "pipeline")) {
        return FAIL(error, ERROR_USAGE, "give --pipeline or --kernel, not both");
    }
    if (!options->kernel &&
        options->declarations.count + options->include_folders.count + options->macros.count > 0) {
        return FAIL(error, ERROR_USAGE, "--declare, -I and -D need a --kernel");
    }
    return !options->scalars || options->kernel ||
           FAIL(error, ERROR_USAGE, "--set gives the scalars of a --kernel");
}

static bool check_boost(const Parser *parser, Error *error) {
    const Options *options = parser->options;
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const char *name = option_table[i].name;
        if (parser->given[i] && options->compare == (strcmp(name, "quiet") == 0)) {
            return FAIL(error, ERROR_USAGE, "--%s %s --compare", name,
                        options->compare ? "does not apply with" : "needs");
        }
    }
    size_t runs = options->request.sampling.repeats;
    return runs == 0 || runs >= MIN_PROGRAM_RUNS ||
           FAIL(error, ERROR_USAGE, "--repeats: a spread needs at least %d runs each way",
                MIN_PROGRAM_RUNS);
}

static bool check_together(const Parser *parser, Error *error) {
    const Options *options = parser->options;
    const CommandInfo *command = &command_table[options->command];
    if (options->input_count < command->min_operands) {
        return FAIL(error, ERROR_USAGE, "%s needs %s", command->name, command->operands);
    }
    if (options->command == BOOST) {
        return check_boost(parser, error);
    }
    if (!request_check_length(&options->request, error)) {
        return false;
    }
    if (options->together && !options->all_devices && options->devices.count == 0) {
        return FAIL(error, ERROR_USAGE, "--together needs --device with all, or a list");
    }
    if (options->command == REPORT && options->input_count > 1 && options->paths[JSON_FORM]) {
        return FAIL(error, ERROR_USAGE, "--json holds one record, and %zu were given",
                    options->input_count);
    }
    for (size_t i = 0; options->from && options->command == ADVISE && i < OPTION_COUNT; i++) {
        if (parser->given[i] && !(option_table[i].commands & WITH_FROM)) {
            return FAIL(error, ERROR_USAGE,
                        "--%s does not apply with --from, which measures nothing",
                        option_table[i].name);
        }
    }
    return check_offered(parser, error);
}

static void settle_strategies(Options *options) {
    bool all = !memchr(options->chosen, true, sizeof options->chosen);
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        const StrategyInfo *info = &strategy_list[i];
        bool usual = options->command != TIMELINE || i == STRATEGY_EXPLICIT_PINNED ||
                     i == STRATEGY_STREAMS || options->required[i] ||
                     (i == STRATEGY_MANAGED && options->kernel && options->request.host_every);
        // Whoever skips `managed` wants no unified memory at all.
        bool skipped =
            options->skipped[i] || (info->migrates && options->skipped[STRATEGY_MANAGED]);
        bool suits = !options->host_data || info->memory == PAGEABLE_MEMORY;
        options->request.strategies[i] = (all ? usual : options->chosen[i]) && !skipped && suits;
    }
}

static void settle_request(const Parser *parser) {
    Options *options = parser->options;
    Request *request = &options->request;
    settle_strategies(options);
    request->pipeline = options->builtins ? options->builtins[options->builtin] : request->pipeline;
    options->names_pipeline = !options->builtins || options->kernel || is_given(parser, "pipeline");
    request->sweep_sizes = options->command == SWEEP;
    request->trace = options->command == TIMELINE || options->paths[TRACE_FORM];
    if (options->budget_us) {
        request->sampling.budget_s = (double)options->budget_us / 1e6;
    }
    if (options->command == TIMELINE && !options->kernel &&
        (request->pipeline->uses & MEMSTRAT_USES_WORK) && request->axes[AXIS_WORK].count == 0) {
        request->axes[AXIS_WORK] = list_of_one(WORK_BALANCED);
    }
}

bool parse_options(const memstrat_pipeline *pipeline, const memstrat_pipeline *const *builtins,
                   int argc, char **argv, Options *options, Error *error) {
    *options = (Options){.builtins = builtins,
                         .request = request_for(pipeline),
                         .runs = 1000,
                         .fail_above = SIZE_MAX};
    options->request.prefix = "--";
    options->inputs = calloc((size_t)argc + 1, sizeof *options->inputs);
    Parser parser = {options, argv + (argc > 0), argv + argc, {0}};
    bool ok = (options->inputs || FAIL_NO_MEMORY(error)) && take_command(&parser, error);
    bool operands_only = false;
    while (ok && parser.next < parser.end) {
        const char *argument = *parser.next++;
        if (operands_only || argument[0] != '-' || argument[1] == '\0') {
            ok = take_operand(options, argument, error);
            operands_only |= runs_a_program(options->command); // The rest is the program's.
        } else if (strcmp(argument, "--") == 0) {
            operands_only = true;
        } else {
            ok = take_option(&parser, argument, error);
        }
    }
    options->builtin = ok ? options->builtin : 0;
    settle_request(&parser);
    return ok && (options->help || options->version || check_together(&parser, error));
}

void options_free(Options *options) {
    free(options->inputs);
    options->inputs = NULL;
}

Situation situation_for(const Options *options, Workload workload) {
    const memstrat_pipeline *own = options->names_pipeline ? options->request.pipeline : NULL;
    return (Situation){workload,
                       options->runs,
                       options->host_data != 0,
                       options->request.settings.device_memory,
                       own ? own->name : NULL,
                       own ? own->source_hash : NULL};
}
