// code: prints a standalone program, with the tuning of the options or of a record.
#include "cli/invocation.h"
#include "cli/saved.h"
#include "cli/terminal.h"
#include "report/advice_words.h"
#include "report/code.h"
#include "report/describe.h"
#include "results/advice.h"
#include "results/metrics.h"

#include <string.h>

// Why the strategy is left out; or, if `strategy` is NULL, a GPU strategy that was tried.
static const Omission *omission_for(const Advice *advice, const char *strategy) {
    for (size_t i = 0; i < advice->omission_count; i++) {
        const Omission *omission = &advice->omissions[i];
        if (strategy
                ? strcmp(omission->strategy, strategy) == 0
                : is_memory_strategy(omission->strategy) && omission->objection != NOT_IN_RECORD) {
            return omission;
        }
    }
    return NULL;
}

// `strategy` is NULL if any GPU strategy would have done.
static void refuse_with_cause(Invocation *call, const Advice *advice, const char *strategy) {
    const Lapse *lapse =
        strategy ? lapses_find(&advice->disqualified, strategy) : disqualified_on_gpu(advice);
    const Omission *omission = omission_for(advice, strategy);
    Label cause = {"it was not measured there"};
    const char *detail = NULL;
    if (advice->answer == NO_SUCH_SHAPE) {
        cause = label_of("it has no such case; give the --size, --work, --passes and --touch of "
                         "one that report lists");
    } else if (advice->answer == OUT_OF_RANGE) {
        size_t bytes = call->records.items->situation.workload.element_bytes;
        cause = label_of("choose another with --size, from %s to %s",
                         format_bytes(advice->smallest * bytes).text,
                         format_bytes(advice->largest * bytes).text);
    } else if (lapse) {
        cause = describe_lapse(lapse);
        detail = lapse->result->reason;
    } else if (omission && omission->objection != NOT_IN_RECORD) {
        cause = label_of("%s %s", omission->strategy,
                         omission->objection == NOT_VERIFIED ? "was skipped" : "cannot be ranked");
        detail = omission_reason(omission);
    }
    error_set(&call->error, ERROR_USAGE, "%.300s has no verified result of %s at %s; %s%s%s",
              call->options.from, strategy ? strategy : "a GPU strategy",
              describe_workload(&call->records.items->situation.workload).text, cause.text,
              detail ? ": " : "", detail ? detail : "");
}

static void warn_of_lapse(const Invocation *call, const Lapse *lapse) {
    complain(call->outputs.program, "warning: in this record, %s", describe_lapse(lapse).text);
}

static void explain_choice(const Invocation *call, const Advice *advice) {
    complain(call->outputs.program,
             "chose %s, which advise picks on the GPU for %s with set-up counted; --strategy names "
             "another",
             advice->on_gpu.ranking.winner->result->strategy,
             format_count(call->records.items->situation.runs, "run").text);
    for (size_t i = 0; i < advice->disqualified.count; i++) {
        warn_of_lapse(call, &advice->disqualified.items[i]);
    }
}

static void warn_of_other_kernel(const Invocation *call, const Record *record) {
    Label variant = describe_variant(&(Case){record->situation.workload});
    if (strcmp(pipeline_name(record), PROGRAM_PIPELINE) != 0 || variant.text[0]) {
        complain(call->outputs.program,
                 "warning: the tuning was measured for %s%s%s, but the program computes a "
                 "plain " PROGRAM_PIPELINE "; put your kernel in its place",
                 pipeline_name(record), variant.text[0] ? ", " : "", variant.text);
    }
}

// What the record measured for the strategy, or for its best GPU strategy if `*id` names none.
static bool measured_tuning(Invocation *call, StrategyId *id, size_t *elements, Tuning *tuning) {
    if (!ask_the_record(call)) {
        return false;
    }
    Record asked = call->records.items[0];
    asked.simulated = false; // A tuning is not a time.
    Advice advice;
    advise(&asked, &advice);
    const char *named = *id == STRATEGY_COUNT ? NULL : strategy_list[*id].name;
    const Contender *found =
        named ? contenders_find(&advice.contenders, named) : advice.on_gpu.ranking.winner;
    if (!found) {
        refuse_with_cause(call, &advice, named);
        return false;
    }
    if (!named) {
        explain_choice(call, &advice);
    }
    const Lapse *lapse = lapses_find(&advice.lapses, found->result->strategy);
    if (lapse) {
        warn_of_lapse(call, lapse);
    }
    warn_of_other_kernel(call, &asked);
    *elements = workload_size(&asked.situation.workload) / sizeof(float);
    *tuning = found->result->tuning;
    return strategy_find(found->result->strategy, id, &call->error);
}

static void warn_of_idle_options(const Invocation *call) {
    static const char *const names[AXIS_COUNT] = {
        [AXIS_WORK] = "work", [AXIS_PASSES] = "passes", [AXIS_TOUCH] = "touch"};
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        if (names[axis] && call->options.request.axes[axis].count > 0) {
            complain(call->outputs.program,
                     "warning: --%s only picks a case of the record that --from names, so it "
                     "changes nothing here",
                     names[axis]);
        }
    }
}

int code_command(Invocation *call) {
    Options *options = &call->options;
    const List *axes = options->request.axes;
    StrategyId id = STRATEGY_COUNT;
    size_t named = 0;
    for (StrategyId i = 0; i < STRATEGY_COUNT; i++) {
        named += options->chosen[i];
        id = options->chosen[i] ? i : id;
    }
    size_t elements = 0;
    Tuning tuning = {0};
    Tuning asked = options->request.settings.tuning;
    asked.chunks = axes[AXIS_CHUNKS].values[0];
    asked.streams = axes[AXIS_STREAMS].values[0];
    if (named > 1 || (named == 0 && !options->from)) {
        error_set(&call->error, ERROR_USAGE,
                  "code needs --strategy with one name, such as explicit, managed or streams");
    } else if (options->from) {
        measured_tuning(call, &id, &elements, &tuning);
    } else if (request_resolve_sizes(&options->request, sizeof(float), 1, &call->error)) {
        elements = axes[AXIS_ELEMENTS].values[0];
        warn_of_idle_options(call);
    }
    if (elements > MAX_PROGRAM_LENGTH) {
        error_set(&call->error, ERROR_USAGE,
                  "a standalone program takes at most %zu elements (%s in each array), not %zu",
                  MAX_PROGRAM_LENGTH, format_bytes(MAX_PROGRAM_LENGTH * sizeof(float)).text,
                  elements);
    }
    if (call->error.kind != ERROR_NONE) {
        return status_for(&call->error);
    }
    Text program = {0};
    ProgramTuning fitted = program_tuning(id, elements, &tuning, &asked);
    if (!report_code(&program, id, elements, &fitted)) {
        error_set(&call->error, ERROR_USAGE, "%s is not a memory strategy, so it has no program",
                  strategy_list[id].name);
        return MEMSTRAT_EXIT_USAGE;
    }
    Label lacks = program_lacks(&fitted);
    if (lacks.text[0]) {
        complain(
            call->outputs.program,
            "warning: the standalone program of %s does not follow %s, so its speed may differ",
            strategy_list[id].name, lacks.text);
    }
    outputs_print(&call->outputs, &program);
    return MEMSTRAT_EXIT_OK;
}
