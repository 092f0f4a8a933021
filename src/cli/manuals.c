// A build tool: writes the man page, bash completion or the docs' tables from the option table.
#include "base/escape.h"
#include "cli/options.h"

#include <stdio.h>
#include <string.h>

static void escape_roff(Text *out, const char *text) {
    for (; *text; text++) {
        text_add(out, "%s%c", *text == '-' ? "\\" : "", *text);
    }
}

static void put_description(Text *out, const Option *option, void (*escape)(Text *, const char *)) {
    Text description = {0};
    describe_option(option, &description);
    if (option->takes == TAKES_LIST) {
        text_put(&description, " A list in sweep.");
    }
    escape(out, text_string(&description));
    text_free_for(&description, out);
}

static void write_man_page(Text *out) {
    text_put(out,
             ".TH MEMSTRAT 1 \"\" \"memstrat " MEMSTRAT_VERSION "\" \"User Commands\"\n"
             ".SH NAME\nmemstrat \\- compare ways of moving data to a GPU and back\n"
             ".SH SYNOPSIS\n.B memstrat\n.RI [ COMMAND \"] [\" OPTIONS ]\n"
             ".SH DESCRIPTION\nRuns a kernel under several CUDA memory strategies, times "
             "each from host memory to host memory, and checks every run.\n"
             "K, M, G and KiB, MiB, GiB are binary; KB, MB, GB are decimal.\n"
             "A list is values with commas between; A..B is a range in steps of 4x, and A..B:N "
             "in steps of Nx.\n.SH COMMANDS\n");
    for (Command command = 0; command < COMMAND_COUNT; command++) {
        const CommandInfo *info = &command_table[command];
        text_add(out, ".TP\n\\fB%s\\fR %s\n", info->name, info->operands);
        escape_roff(out, info->summary);
        text_put(out, "\n");
    }
    text_put(out, ".SH STRATEGIES\n");
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        text_put(out, ".TP\n.B ");
        escape_roff(out, strategy_list[i].name);
        text_add(out, "\n%s\n", strategy_list[i].summary);
    }
    text_put(out, ".SH OPTIONS\n");
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (option->heading) {
            text_add(out, ".SS %s\n", option->heading);
        }
        text_put(out, ".TP\n\\fB\\-\\-");
        escape_roff(out, option->name);
        text_add(out, "\\fR \\fI%s\\fR\n", option->placeholder ? option->placeholder : "");
        put_description(out, option, escape_roff);
        text_put(out, "\nFor: ");
        describe_commands(option, out);
        text_put(out, ".\n");
    }
    text_put(out, ".SH ENVIRONMENT\n.TP\n.B MEMSTRAT_CUPTI\nThe path of the CUPTI library.\n"
                  ".TP\n.B MEMSTRAT_NVRTC\nThe path of the NVRTC library.\n"
                  ".TP\n.BR MEMSTRAT_COMPILE_SECONDS \", \" MEMSTRAT_COMPILE_GIB\n"
                  "The limits of CPU time and memory for compiling a kernel file.\n"
                  ".TP\n.B NO_COLOR\nTurns colour off.\n"
                  ".SH EXIT STATUS\n.TP\n0\nAll that ran was right.\n"
                  ".TP\n1\nA wrong result, or a failed strategy, write or \\-\\-require.\n"
                  ".TP\n2\nBad usage or an unreadable input.\n.TP\n3\nNothing could run on a GPU.\n"
                  ".TP\n4\ncompare or fleet found what \\-\\-fail\\-above forbids.\n"
                  ".TP\n128 + N\nStopped by signal N; finished cases were saved.\n"
                  ".PP\nprofile and boost exit with the status of the program that they ran; boost "
                  "\\-\\-compare exits with 1 if boost changed that, or the output.\n");
}

static void put_value_completion(Text *out, const Option *option) {
    text_add(out, "    --%s) ", option->name);
    if (option->takes == TAKES_PATH) {
        text_put(out, "compopt -o default 2>/dev/null; ");
    } else if (option->takes == TAKES_STRATEGIES) {
        text_put(out, "mapfile -t COMPREPLY < <(compgen -P \"${word%\"${word##*,}\"}\" -W \"");
        for (size_t i = 0; i < STRATEGY_COUNT; i++) {
            text_add(out, "%s%s", i ? " " : "", strategy_list[i].name);
        }
        text_put(out, "\" -- \"${word##*,}\"); ");
    } else if (option->takes == TAKES_NAME || option_rule(option).quantity == AS_WORK) {
        text_add(out, "mapfile -t COMPREPLY < <(compgen -W \"%s", option->names ? "" : "balanced");
        for (size_t i = 0; option->names && i < option->rule.maximum; i++) {
            text_add(out, " %s", option->names[i] ? option->names[i] : "");
        }
        text_put(out, "\" -- \"$word\"); ");
    }
    text_put(out, "return ;;\n");
}

static void put_options_of(Text *out, Command command) {
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (option_applies(option, command)) {
            text_add(out, " --%s", option->name);
        }
    }
}

static void write_completion(Text *out) {
    text_put(out, "# shellcheck shell=bash\n_memstrat() {\n"
                  "    local word=${COMP_WORDS[COMP_CWORD]} choices\n    COMPREPLY=()\n"
                  "    case ${COMP_WORDS[COMP_CWORD - 1]} in\n");
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (option->takes != TAKES_NOTHING) {
            put_value_completion(out, option);
        }
    }
    text_put(out, "    esac\n    case ${COMP_WORDS[1]} in\n");
    for (size_t command = COMMAND_COUNT; command-- > 0;) {
        text_add(out, "    %s) choices=\"", command == RUN ? "*" : command_table[command].name);
        put_options_of(out, (Command)command);
        text_add(out, "\"%s ;;\n",
                 command_table[command].max_operands
                     ? "\n        [[ $word == -* ]] || { compopt -o default 2>/dev/null; "
                       "((COMP_CWORD == 1)) || return; }"
                     : "");
    }
    text_put(out, "    esac\n    [[ $COMP_CWORD != 1 || $word == -* ]] || choices=\"");
    for (Command command = 0; command < COMMAND_COUNT; command++) {
        text_add(out, " %s", command_table[command].name);
    }
    text_put(out, "\"\n    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n}\n"
                  "complete -F _memstrat memstrat\n");
}

static void write_markdown(Text *out) {
    text_put(out, "| option | meaning | for |\n|---|---|---|\n");
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (option->heading) {
            text_add(out, "| **%s** | | |\n", option->heading);
        }
        text_add(out, "| `--%s%s", option->name, option->placeholder ? " " : "");
        escape_markdown(out, option->placeholder ? option->placeholder : "");
        text_put(out, "` | ");
        put_description(out, option, escape_markdown);
        text_put(out, " | ");
        describe_commands(option, out);
        text_put(out, " |\n");
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*write)(Text *out);
    } manuals[] = {
        {"man", write_man_page}, {"bash", write_completion}, {"markdown", write_markdown}};
    for (size_t i = 0; argc == 2 && i < COUNT_OF(manuals); i++) {
        if (strcmp(argv[1], manuals[i].name) == 0) {
            Text out = {0};
            manuals[i].write(&out);
            bool ok = !out.failed && fputs(text_string(&out), stdout) >= 0 && fflush(stdout) == 0;
            text_free(&out);
            return ok ? 0 : 1;
        }
    }
    fputs("usage: memstrat-manuals man|bash|markdown\n", stderr);
    return 2;
}
