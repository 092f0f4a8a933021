#include "cli/options.h"

#include "base/format.h"
#include "base/names.h"

#include <string.h>

typedef struct {
    Options *options;
    char **next; // The arguments that are left.
    char **end;
    bool given[OPTION_COUNT];
} Parser;

static bool store(Options *options, const Option *option, const char *value, Error *error) {
    void *slot = (char *)options + option->offset;
    switch (option->takes) {
    case TAKES_VALUE:
        return parse_value(value, option->rule, slot, error);
    case TAKES_LIST:
        if (options->command == SWEEP) {
            return parse_list(value, option->rule, slot, error);
        }
        ((List *)slot)->count = 1;
        return !strstr(value, "..")
                   ? parse_value(value, option->rule, ((List *)slot)->values, error)
                   : FAIL(error, ERROR_USAGE, "only sweep takes a range");
    case TAKES_NAME: {
        size_t index = name_require(value, option->names, option->rule.maximum, "name", "", error);
        *(unsigned *)slot = (unsigned)index;
        return index != NAME_NOT_FOUND;
    }
    case TAKES_STRATEGIES:
        return flag_strategies(value, slot, error);
    default:
        *(const char **)slot = value;
        return value[0] || FAIL(error, ERROR_USAGE, "the path is empty");
    }
}

static bool take_value(Parser *parser, const Option *option, const char *value, Error *error) {
    if (option->takes == TAKES_NOTHING) {
        *((bool *)parser->options + option->offset) = true;
        return !value || FAIL(error, ERROR_USAGE, "--%s takes no value", option->name);
    }
    if (!value && (parser->next == parser->end || strncmp(*parser->next, "--", 2) == 0)) {
        return FAIL(error, ERROR_USAGE, "--%s needs a value: %s", option->name,
                    option->placeholder);
    }
    value = value ? value : *parser->next++;
    Label joined;
    if (option->rule.quantity == AS_BYTES && parser->next < parser->end &&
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
    const char *name = strcmp(argument, "-h") == 0 ? "help" : argument + 1 + (argument[1] == '-');
    const char *equals = strchr(name, '=');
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
    if (option->needs & ~options->request.pipeline->uses) {
        return FAIL(error, ERROR_USAGE, "--%s belongs to vector add; %s has no such setting",
                    option->name, options->request.pipeline->name);
    }
    parser->given[index] = true;
    return take_value(parser, option, equals ? equals + 1 : NULL, error);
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
    if (options->input_count < command->most_operands) {
        options->inputs[options->input_count++] = argument;
        return true;
    }
    if (command->most_operands > 0) {
        return FAIL(error, ERROR_USAGE, "%s takes at most %zu files", command->name,
                    command->most_operands);
    }
    return FAIL(error, ERROR_USAGE, "unexpected argument '%.80s'%s", argument,
                options->command_named ? "" : "; a command goes first");
}

static bool check_together(const Parser *parser, Error *error) {
    const Options *options = parser->options;
    const CommandInfo *command = &command_table[options->command];
    if (options->input_count < command->fewest_operands) {
        return FAIL(error, ERROR_USAGE, "%s needs %s", command->name, command->operands);
    }
    if (options->sizes.count && options->request.axes[AXIS_ELEMENTS].count) {
        return FAIL(error, ERROR_USAGE, "give --size or --elements, not both");
    }
    if (options->input_count > 1 && options->paths[JSON_FORM]) {
        return FAIL(error, ERROR_USAGE, "--json holds one record, and %zu were given",
                    options->input_count);
    }
    for (size_t i = 0; options->from && i < OPTION_COUNT; i++) {
        if (parser->given[i] && !(option_table[i].commands & WITH_FROM)) {
            return FAIL(error, ERROR_USAGE,
                        "--%s does not apply with --from, which measures nothing",
                        option_table[i].name);
        }
    }
    return true;
}

static void settle_strategies(Options *options) {
    if (!memchr(options->chosen, true, sizeof options->chosen)) {
        memset(options->chosen, options->command != TIMELINE, sizeof options->chosen);
        options->chosen[INDEX_OF_explicit_pinned] = options->chosen[INDEX_OF_streams] = true;
    }
    // Whoever skips `managed` wants no managed memory at all.
    options->skipped[INDEX_OF_managed_on_demand] |= options->skipped[INDEX_OF_managed_prefetch];
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        bool suits = !options->host_data || (strategy_catalogue[i].traits & MALLOC_DATA);
        options->request.strategies[i] = options->chosen[i] && !options->skipped[i] && suits;
    }
}

static void settle_request(Options *options) {
    Request *request = &options->request;
    settle_strategies(options);
    request->sweep_sizes = options->command == SWEEP;
    request->trace = options->command == TIMELINE || options->paths[TRACE_FORM];
    if (options->budget_us) {
        request->sampling.budget_s = (double)options->budget_us / 1e6;
    }
    if (options->command == TIMELINE && (request->pipeline->uses & MEMSTRAT_USES_WORK) &&
        request->axes[AXIS_WORK].count == 0) {
        request->axes[AXIS_WORK] = list_of_one(WORK_BALANCED);
    }
}

bool parse_options(const memstrat_pipeline *pipeline, int argc, char **argv, Options *options,
                   Error *error) {
    *options = (Options){.request = request_for(pipeline), .runs = 1000, .fail_above = SIZE_MAX};
    Parser parser = {options, argv + (argc > 0), argv + argc, {0}};
    bool ok = take_command(&parser, error);
    bool operands_only = false;
    while (ok && parser.next < parser.end) {
        const char *argument = *parser.next++;
        if (operands_only || argument[0] != '-' || argument[1] == '\0') {
            ok = take_operand(options, argument, error);
        } else if (strcmp(argument, "--") == 0) {
            operands_only = true;
        } else {
            ok = take_option(&parser, argument, error);
        }
    }
    settle_request(options);
    return ok && (options->help || options->version || check_together(&parser, error));
}

bool resolve_sizes(Options *options, size_t element_bytes, Error *error) {
    List *elements = &options->request.axes[AXIS_ELEMENTS];
    for (size_t i = 0; i < options->sizes.count; i++) {
        size_t size = options->sizes.values[i];
        if (size < element_bytes) {
            return FAIL(error, ERROR_USAGE, "--size: %s is less than one element of %zu bytes",
                        format_bytes(size).text, element_bytes);
        }
        elements->values[elements->count++] = size / element_bytes;
    }
    return true;
}
