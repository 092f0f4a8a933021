#include "report/advice_words.h"

#include "base/escape.h"
#include "base/tuning_line.h"
#include "report/code.h"
#include "report/describe.h"
#include "results/metrics.h"

#include <math.h>
#include <string.h>

static const char *name(const Contender *contender) {
    return contender->result->strategy;
}

static Label size_at(const Record *record, size_t elements) {
    const Workload *workload = &record->situation.workload;
    return has_own_lengths(workload) ? format_count(elements, "element")
                                     : format_bytes(elements * workload->element_bytes);
}

// A ring that has to shrink is left to find its own size.
static Tuning tuning_to_use(const Record *record, const Contender *contender) {
    Tuning tuning = contender->result->tuning;
    if (must_shrink(&record->situation, contender->result)) {
        tuning.chunks = tuning.slot = 0;
    }
    return tuning;
}

void say_tuning_line(Text *out, const Record *record, const Contender *contender) {
    const StrategyInfo *info = strategy_info(name(contender));
    if (info->source) {
        TuningTarget target = {record->device.name, record->arrays,
                               record->situation.workload.elements, &record->situation.workload};
        Tuning tuning = tuning_to_use(record, contender);
        tuning_line_write((StrategyId)(info - strategy_list), &tuning, &target, out);
    }
}

const char *status_mark(Status status) {
    static const char *const marks[STATUS_COUNT] = {
        [STATUS_WRONG] = "WRONG", [STATUS_FAILED] = "FAILED"};
    return marks[status] ? marks[status] : "-";
}

Label describe_lapse(const Lapse *lapse) {
    Label others = lapse->cases > 1 ? label_of(", and was wrong or failed in %s",
                                               format_count(lapse->cases - 1, "other case").text)
                                    : (Label){""};
    return label_of("%.30s %s at %.90s%s", lapse->result->strategy,
                    lapse->result->status == STATUS_WRONG ? "gave a wrong result" : "failed",
                    describe_case(lapse->source).text, others.text);
}

void put_lapse(Page *page, const Lapse *lapse) {
    const char *reason = lapse->result->reason;
    page_paragraph(page, ALARM, "Warning: %s. Find the cause before you use it%s%s.",
                   describe_lapse(lapse).text, reason ? ": " : "", reason ? reason : "");
}

static void put_disqualified(Page *page, const Advice *advice) {
    for (size_t i = 0; i < advice->disqualified.count; i++) {
        const Lapse *lapse = &advice->disqualified.items[i];
        const char *reason = lapse->result->reason;
        page_paragraph(page, ALARM, "Warning: %s, so the advice leaves it out. Find the cause%s%s.",
                       describe_lapse(lapse).text, reason ? ": " : "", reason ? reason : "");
    }
    const Contender *winner = advice->overall.ranking.winner;
    if (winner && !advice->on_gpu.ranking.winner && disqualified_on_gpu(advice)) {
        page_paragraph(page, ALARM,
                       "Warning: no GPU strategy is left to compare %s with, so this does not show "
                       "that it beats the GPU.",
                       name(winner));
    }
}

static void put_answer(Page *page, const Record *record, const Advice *advice) {
    const Situation *situation = &record->situation;
    const Contender *winner = advice->overall.ranking.winner;
    static const char *const glosses[] = {[ON_GPU] = "",
                                          [ON_CPU] =
                                              " (the CPU alone beats every way of using the GPU)",
                                          [ON_BOTH] = " (the CPU and the GPU together)"};
    bool alone = !advice->on_gpu.ranking.winner || advice->overall.ranking.closeness != APART;
    Processor processor = strategy_info(name(winner))->processor;
    page_paragraph(page, STRONG, "Use %s%s for %s of %s at %s on %s.", name(winner),
                   alone && processor == ON_CPU ? "" : glosses[processor],
                   format_count(situation->runs, "run").text, pipeline_name(record),
                   describe_workload(&situation->workload).text, device_name(record));
    page_item(page, "It takes %s in all: %s to set up, and %s for each run.",
              format_seconds(winner->cost.median).text, format_seconds(winner->setup_s).text,
              format_seconds(winner->run.median).text);
    if (advice->counts_host) {
        page_item(page,
                  "The total includes %s a run for the host to write the inputs and read the "
                  "outputs, which differs between strategies here.",
                  format_seconds(winner->host_s).text);
    }
}

static void put_rival(Page *page, const Ranking *ranking) {
    const Contender *second = ranking->runner_up;
    if (!second) {
        return;
    }
    Label total = format_seconds(second->cost.median);
    if (ranking->closeness == APART) {
        page_item(page, "The next best is %s, which takes %s as long (%s).", name(second),
                  format_ratio(ranking_margin(ranking)).text, total.text);
    } else if (ranking->closeness == TIED) {
        page_item(page, "It ties with %s (%s), and a tie goes to the simpler strategy.",
                  name(second), total.text);
    } else {
        page_item(page, "The times are too noisy to tell it from %s (%s).", name(second),
                  total.text);
    }
}

static void put_payoff(Page *page, const Pick *pick, size_t runs) {
    const Payoff *payoff = &pick->payoff;
    Label after = format_count(payoff->runs, "run");
    if (payoff->costlier && payoff->costlier == pick->ranking.winner) {
        page_item(page, "The longer set-up of %s pays off against %s after %s.",
                  name(payoff->costlier), name(payoff->cheaper), after.text);
    } else if (payoff->costlier) {
        page_item(page, "Each run is faster with %s (%s), %s its set-up pays off %safter %s.",
                  name(payoff->costlier), format_seconds(payoff->costlier->run.median).text,
                  payoff->runs > runs ? "but" : "and", payoff->runs > runs ? "only " : "",
                  after.text);
    }
}

static void put_cause(Page *page, const Pick *pick, const char *link) {
    Label bandwidth = label_of("the limit is %s bandwidth", link);
    Label rereads = label_of("every pass reads the data over %s again", link);
    const char *const causes[CAUSE_COUNT] = {
        [CAUSE_LINK] = bandwidth.text,
        [CAUSE_KERNEL] = "the limit is the kernel",
        [CAUSE_LAUNCHES] =
            "the limit is the fixed cost of starting work on the GPU and waiting for it",
        [CAUSE_REPEATED_READS] = rereads.text,
        [CAUSE_NO_OVERLAP] = "its upload, kernel and download wait for each other",
        [CAUSE_HOST_COPIES] = "the host has to copy the data into pinned memory and out again",
        [CAUSE_PAGE_FAULTS] = "its pages move only when they fault",
        [CAUSE_DUPLEX] = "uploads and downloads slow each other on this host",
        [CAUSE_MEMORY] = "the limit is the memory that the GPU shares with the host",
        [CAUSE_ENDS] = "part of its copying and computing does not overlap",
    };
    const Contender *winner = pick->ranking.winner;
    const Floor *floor = &winner->source->floor;
    double floor_s = result_floor(winner->source, winner->result);
    if (causes[pick->cause]) {
        page_item(page, "At %s, %s takes %s the %sfloor of %s (the least that %s): %s.",
                  describe_size(&winner->source->workload).text, name(winner),
                  format_ratio(winner->result->time.median / floor_s).text,
                  floor->rough ? "rough " : "", format_seconds(floor_s).text,
                  floor->no_link ? "the kernel allows"
                                 : label_of("%s and the kernel allow", link).text,
                  floor->no_link && pick->cause == CAUSE_LINK ? causes[CAUSE_MEMORY]
                                                              : causes[pick->cause]);
    }
}

static void put_pinning(Page *page, const Payoff *pinning) {
    if (pinning->runs > 0) {
        page_item(page,
                  "Pinning your buffers in place (%s) pays off against staging (%s) after %s, not "
                  "counting tuning.",
                  name(pinning->costlier), name(pinning->cheaper),
                  format_count(pinning->runs, "run").text);
    } else {
        page_item(page,
                  "Pinning your buffers in place (%s) never pays off against staging (%s) here, as "
                  "it saves no time on a run.",
                  name(pinning->costlier), name(pinning->cheaper));
    }
}

// Where the host takes turns, unified memory and explicit copies compete in earnest.
static void put_unified(Page *page, const Workload *workload, const Contenders *contenders) {
    static const StrategyId unified[] = {STRATEGY_MANAGED, STRATEGY_MANAGED_ON_DEMAND};
    Label turns = describe_host_turns(workload);
    if (!turns.text[0]) {
        return;
    }
    const Contender *copies =
        contenders_find(contenders, strategy_list[STRATEGY_EXPLICIT_PINNED].name);
    copies = copies ? copies : contenders_find(contenders, strategy_list[STRATEGY_EXPLICIT].name);
    Label ratios = {""};
    for (size_t i = 0; copies && i < COUNT_OF(unified); i++) {
        const Contender *managed = contenders_find(contenders, strategy_list[unified[i]].name);
        if (managed) {
            ratios =
                label_of("%s%sa run of %s takes %s as long as one of %s", ratios.text,
                         ratios.text[0] ? ", and " : "", name(managed),
                         format_ratio(managed->run.median / copies->run.median).text, name(copies));
        }
    }
    const char *lacking = copies ? "the advice does not cover managed memory"
                                 : "the advice does not cover explicit copies";
    page_item(page, "Unified memory against explicit copies, with %s: %s.", turns.text,
              ratios.text[0] ? ratios.text : lacking);
}

static void put_caveats(Page *page, const Record *record, const Advice *advice) {
    const Contender *winners[] = {advice->overall.ranking.winner, advice->on_gpu.ranking.winner};
    const Contender *on_gpu =
        strategy_info(name(winners[0]))->processor == ON_CPU ? winners[1] : winners[0];
    if (on_gpu && must_shrink(&record->situation, on_gpu->result)) {
        page_item(page,
                  "%s was measured with %s of device memory. Within %s it needs smaller chunks, "
                  "and may be slower.",
                  name(on_gpu), format_bytes(on_gpu->result->device_bytes).text,
                  format_bytes(record->situation.device_memory).text);
    }
    if (advice->below != advice->above) {
        page_item(page, "These figures are interpolated between the measured %s and %s.",
                  size_at(record, advice->below).text, size_at(record, advice->above).text);
    }
    if (result_is_noisy(winners[0]->result)) {
        page_item(page, "The times of %s were noisy.", name(winners[0]));
    }
}

const char *omission_reason(const Omission *omission) {
    static const char *const reasons[] = {
        [NOT_IN_RECORD] = "not in the record at this size",
        [NO_SETUP_TIME] = "its set-up time is not in the record",
        [TOO_LARGE_FOR_GPU] = "it holds all the data on the GPU, which needs more device memory",
        [NOT_FOR_MALLOC] = "your buffers would have to be allocated as pinned or managed memory",
    };
    if (omission->objection != NOT_VERIFIED) {
        return reasons[omission->objection];
    }
    return omission->result->reason ? omission->result->reason
                                    : status_names[omission->result->status];
}

// Strategies that share a reason share its line. The disqualified have a warning instead.
static void put_omissions(Page *page, const Advice *advice) {
    const Omission *omissions = advice->omissions;
    bool said[STRATEGY_COUNT] = {0};
    for (size_t i = 0; i < advice->omission_count; i++) {
        said[i] = lapses_find(&advice->disqualified, omissions[i].strategy) != NULL;
    }
    for (size_t i = 0; i < advice->omission_count; i++) {
        Roster names = {0};
        for (size_t j = i; j < advice->omission_count; j++) {
            if (!said[j] &&
                strcmp(omission_reason(&omissions[j]), omission_reason(&omissions[i])) == 0) {
                roster_add(&names, omissions[j].strategy);
                said[j] = true;
            }
        }
        if (names.count > 0 && strcmp(omission_reason(&omissions[i]), NO_HOST_FUNCTION) != 0) {
            page_item(page, "The advice does not cover %s: %s.", describe_roster(&names).text,
                      omission_reason(&omissions[i]));
        }
    }
}

static void put_code_command(Page *page, const Record *record, const Contender *contender) {
    const Workload *wanted = &record->situation.workload;
    StrategyId id = (StrategyId)(strategy_info(name(contender)) - strategy_list);
    size_t floats = workload_size(wanted) / sizeof(float);
    Tuning measured = tuning_to_use(record, contender);
    ProgramTuning tuning = program_tuning(id, floats, &measured, &(Tuning){0});
    Text command = {0};
    text_add(&command, "memstrat code --strategy %s", name(contender));
    if (page->record_path && !must_shrink(&record->situation, contender->result)) {
        text_put(&command, " --from ");
        escape_shell(&command, page->record_path);
        text_add(&command, "%s",
                 record->case_count > 1 ? describe_workload_options(wanted).text : "");
    } else {
        Tuning given = tuning_only(tuning.taken, STANDALONE_PARTS);
        Label options = describe_tuning_options(&given);
        tuning.taken = program_tuning(id, floats, &(Tuning){0}, &given).taken;
        text_add(&command, " --elements %zu%s%s", wanted->elements, options.text[0] ? " " : "",
                 options.text);
    }
    Label lacks = program_lacks(&tuning);
    Label but = lacks.text[0] ? label_of(", though without the measured %s", lacks.text) : lacks;
    page_paragraph(page, PLAIN, "For a standalone program that uses %s%s:", name(contender),
                   but.text);
    page_take_code(page, &command);
}

static void put_plan_call(Page *page, const Record *record, const Contender *winner) {
    const Workload *wanted = &record->situation.workload;
    Text code = {0};
    if (wanted->steps > 1) {
        text_add(&code, "pipeline.steps = %zu;\n", wanted->steps);
    }
    if (workload_host_turns(wanted) > 0) {
        text_add(&code,
                 "pipeline.host_every = %zu; // Your own host_step takes the turns.\n"
                 "pipeline.host_share = %g;\n",
                 wanted->host_every, wanted->host_share);
    }
    text_add(&code, "options.elements = %zu;\n", wanted->elements);
    if (record->situation.device_memory) {
        text_add(&code, "options.device_memory = %zu;\n", record->situation.device_memory);
    }
    if (wanted->passes > 1) {
        text_add(&code, "options.passes = %zu;\n", wanted->passes);
    }
    text_put(&code, "options.tuning = \"");
    say_tuning_line(&code, record, winner);
    text_put(&code, "\";\nmemstrat_plan_create(&pipeline, &options, &plan);");
    page_paragraph(page, PLAIN,
                   "To use %s on your own buffers, through libmemstrat-runtime:", name(winner));
    page_take_code(page, &code);
}

static bool ran_in_chunks(const Case *one, const Result *result) {
    return strategy_info(result->strategy)->cuts && !one->uncut_reason &&
           result->tuning.chunks > 1 && workload_host_turns(&one->workload) == 0;
}

// Only for a verified result, whose outputs started as rubbish and matched a launch on whole
// arrays.
static void put_declarations(Page *page, const Record *record, bool in_chunks) {
    bool elementwise = in_chunks && record->lacks_elementwise;
    const char *out = record->lacks_out;
    if (!elementwise && !out) {
        return;
    }
    Text words = {0};
    Text code = {0};
    text_put(&words,
             "A plan needs a promise to be this fast. It held in this run; declare it if, on "
             "any data, ");
    if (elementwise) {
        text_add(&words, "each element's result depends on that element alone%s",
                 out ? ", and " : "");
        text_add(&code, "#pragma memstrat elementwise%s", out ? "\n" : "");
    }
    if (out) {
        text_add(&words, "the kernel writes all of %s and reads none of it",
                 strchr(out, ' ') ? "each output below" : out);
        text_add(&code, "#pragma memstrat out %s", out);
    }
    text_put(&words, ":");
    page_take_paragraph(page, PLAIN, &words);
    page_take_code(page, &code);
}

void put_declarations_of_winners(Page *page, const Record *record) {
    bool verified = false;
    bool in_chunks = false;
    for (const Case *one = record->cases; one < record->cases + record->case_count; one++) {
        const Result *winner = case_winner(one, GPU_STRATEGIES).result;
        verified |= winner != NULL;
        in_chunks |= winner && ran_in_chunks(one, winner);
    }
    if (verified && !record->simulated && !record_tally(record).first_bad) {
        put_declarations(page, record, in_chunks);
    }
}

static void put_choice(Page *page, const Record *record, const Advice *advice) {
    const Contender *winner = advice->overall.ranking.winner;
    const Contender *on_gpu = advice->on_gpu.ranking.winner;
    bool memory_wins = is_memory_strategy(name(winner));
    put_answer(page, record, advice);
    if (memory_wins || !on_gpu || advice->overall.ranking.closeness != APART) {
        put_rival(page, &advice->overall.ranking);
    }
    if (!memory_wins && on_gpu) {
        page_item(page, "With the GPU alone, use %s: it takes %s in all, and %s for each run.",
                  name(on_gpu), format_seconds(on_gpu->cost.median).text,
                  format_seconds(on_gpu->run.median).text);
    }
    Label form = on_gpu ? describe_streams_form(on_gpu->source, on_gpu->result) : (Label){""};
    if (form.text[0]) {
        page_item(page, "Here %s %s.", name(on_gpu), form.text);
    }
    put_payoff(page, &advice->overall, record->situation.runs);
    if (on_gpu) {
        put_cause(page, memory_wins ? &advice->overall : &advice->on_gpu,
                  link_name(&record->device));
    }
    if (record->situation.malloc_only && advice->pinning.costlier) {
        put_pinning(page, &advice->pinning);
    }
    put_unified(page, &record->situation.workload, &advice->contenders);
    put_caveats(page, record, advice);
    put_omissions(page, advice);
    const Contender *to_copy = memory_wins ? winner : on_gpu;
    if (to_copy && strategy_info(name(to_copy))->source) {
        put_code_command(page, record, to_copy);
    }
    if (strategy_info(name(winner))->source) {
        put_plan_call(page, record, winner);
    }
    if (to_copy && !record_tally(record).first_bad) {
        put_declarations(page, record, ran_in_chunks(to_copy->source, to_copy->result));
    }
}

void put_advice(Page *page, const Record *record, const Advice *advice) {
    const Situation *situation = &record->situation;
    Label wanted = describe_workload(&situation->workload);
    if (asks_about_another_pipeline(record)) {
        bool renamed = strcmp(situation->pipeline, pipeline_name(record)) != 0;
        Label what =
            renamed ? label_of("%.90s, not of %.90s", pipeline_name(record), situation->pipeline)
                    : label_of("another version of the source of %s", situation->pipeline);
        page_paragraph(page, ALARM,
                       "Warning: this record is of %s, so what follows may not hold for your "
                       "kernel. Run advise without --from to measure it.",
                       what.text);
    }
    if (record->partial && advice->answer != IS_SIMULATED) {
        page_paragraph(page, ALARM,
                       "Warning: this record is partial, so the advice knows nothing of the cases "
                       "and strategies that the measurement did not reach.");
    }
    for (size_t i = 0; i < advice->lapses.count; i++) {
        put_lapse(page, &advice->lapses.items[i]);
    }
    put_disqualified(page, advice);
    switch (advice->answer) {
    case IS_SIMULATED:
        page_paragraph(
            page, PLAIN,
            "No advice: this record is SIMULATED, and its times say nothing about a GPU.");
        break;
    case NO_SUCH_SHAPE:
        page_paragraph(page, PLAIN,
                       "No advice: the record has no case like %s at any size. Run advise without "
                       "--from to measure it.",
                       wanted.text);
        break;
    case OUT_OF_RANGE:
        page_paragraph(page, PLAIN,
                       "No advice: %s is outside the record's range, %s to %s, and memstrat does "
                       "not extrapolate. Run advise without --from to measure it.",
                       wanted.text, size_at(record, advice->smallest).text,
                       size_at(record, advice->largest).text);
        break;
    case NOTHING_USABLE:
        page_paragraph(page, PLAIN, "No advice: no verified strategy fits this situation.");
        put_omissions(page, advice);
        break;
    case ADVISED:
        put_choice(page, record, advice);
        break;
    }
}
