// The sentences that sum up a record.
#include "report/sections.h"

#include "base/strategies.h"
#include "report/describe.h"
#include "results/metrics.h"

#include <math.h>
#include <string.h>

static const char *name(const Contender *contender) {
    return contender->result->strategy;
}

static Label times(const Contender *faster, const Contender *slower) {
    return format_ratio(slower->run.median / faster->run.median);
}

static void say_gpu_winner(Text *out, const Contenders *contenders, const Ranking *gpu) {
    const Contender *baseline = contenders_find(contenders, strategy_list[STRATEGY_EXPLICIT].name);
    if (!gpu->runner_up) {
        text_add(out, "%s, the only GPU strategy measured, takes %s.", name(gpu->winner),
                 format_seconds(gpu->winner->run.median).text);
        return;
    }
    if (gpu->closeness == TOO_NOISY) {
        text_add(
            out,
            "%s has the lowest median on the GPU, but the times are too noisy to tell it from %s",
            name(gpu->winner), name(gpu->runner_up));
    } else if (gpu->closeness == TIED) {
        text_add(out, "%s and %s tie as the fastest GPU strategy (%s is simpler)",
                 name(gpu->winner), name(gpu->runner_up), name(gpu->winner));
    } else {
        text_add(out, "%s is the fastest GPU strategy, %s as fast as %s", name(gpu->winner),
                 times(gpu->winner, gpu->runner_up).text, name(gpu->runner_up));
    }
    if (baseline && baseline != gpu->runner_up &&
        closeness_of(baseline->run, gpu->winner->run) == APART) {
        text_add(out, "%s %s as fast as explicit", gpu->closeness == APART ? " and" : "; it is",
                 times(gpu->winner, baseline).text);
    }
    text_put(out, ".");
}

static void say_with_cpu(Text *out, const char *who, const Contender *with_cpu,
                         const Contender *gpu) {
    if (!with_cpu) {
        return;
    }
    Closeness closeness = closeness_of(with_cpu->run, gpu->run);
    if (closeness != APART) {
        text_add(out, " %s %s %s.", who, closeness == TIED ? "ties with" : "cannot be told from",
                 name(gpu));
    } else if (with_cpu->run.median < gpu->run.median) {
        text_add(out, " %s is %s as fast as %s.", who, times(with_cpu, gpu).text, name(gpu));
    } else {
        text_add(out, " %s takes %s as long as %s.", who, times(gpu, with_cpu).text, name(gpu));
    }
}

static void say_case(Text *out, const Case *one) {
    Contenders contenders;
    contenders_of_case(one, &contenders);
    Ranking gpu = rank(&contenders, GPU_STRATEGIES);
    if (!gpu.winner) {
        const Contender *best = rank(&contenders, ALL_STRATEGIES).winner;
        text_add(out, "%s takes %s. No strategy that leaves the work to the GPU was measured.",
                 name(best), format_seconds(best->run.median).text);
        return;
    }
    say_gpu_winner(out, &contenders, &gpu);
    say_with_cpu(out, "The CPU alone",
                 contenders_find(&contenders, strategy_list[STRATEGY_CPU].name), gpu.winner);
    say_with_cpu(out, "The CPU with the GPU (hybrid)",
                 contenders_find(&contenders, strategy_list[STRATEGY_HYBRID].name), gpu.winner);
    Label form =
        describe_streams_form(one, case_measured(one, strategy_list[STRATEGY_STREAMS].name));
    if (form.text[0]) {
        text_add(out, " Here streams %s.", form.text);
    }
}

// Names the strategies that win any case, with their number of wins.
static void say_wins(Text *out, const Sweep *sweep, Scope scope) {
    Roster roster = series_roster(&(Series){sweep->cases, sweep->count, false});
    size_t wins[MAX_RESULTS] = {0};
    size_t winners = 0;
    for (size_t c = 0; c < sweep->count; c++) {
        Winner winner = case_winner(sweep->cases[c], scope);
        for (size_t i = 0; winner.result && i < roster.count; i++) {
            if (strcmp(roster.names[i], winner.result->strategy) == 0) {
                winners += wins[i]++ == 0;
            }
        }
    }
    for (size_t i = 0, said = 0; i < roster.count; i++) {
        if (wins[i] > 0) {
            text_add(out, "%s%s %s%zu", list_separator(said, winners), roster.names[i],
                     said ? "" : "wins ", wins[i]);
            said++;
        }
    }
}

// When only settings vary, the question is which of them is best.
static bool say_best_settings(Text *out, const Sweep *sweep) {
    Contenders contenders = {0};
    for (size_t c = 0; c < sweep->count; c++) {
        const Case *one = sweep->cases[c];
        if (sweep->by_size || compare_shapes(&one->workload, &sweep->cases[0]->workload) != 0) {
            return false;
        }
        for (size_t r = 0; r < one->result_count; r++) {
            contenders_add(&contenders, one, &one->results[r]);
        }
    }
    const Contender *best = rank(&contenders, GPU_STRATEGIES).fastest;
    if (!best) {
        return false;
    }
    size_t ties = 0;
    for (size_t c = 0; c < sweep->count; c++) {
        const Result *same = case_measured(sweep->cases[c], name(best));
        ties +=
            same && same != best->result && closeness_of(cautious_time(same), best->run) != APART;
    }
    Label settings = describe_settings(best->source);
    text_add(out, "the lowest median on the GPU is %s, by %s with %s; %s cannot be told from it.",
             format_seconds(best->run.median).text, name(best),
             settings.text[0] ? settings.text : "its defaults",
             format_count(ties, "other setting").text);
    return true;
}

void verdict_in_words(const Record *record, const Sweep *sweep, Text *out) {
    Tally tally = record_tally(record);
    text_put(out, "Verdict: ");
    if (tally.first_bad) {
        text_add(out,
                 "%s %s, so trust no comparison with it (%zu wrong, %zu failed, %zu verified).",
                 tally.first_bad->strategy,
                 tally.first_bad->status == STATUS_WRONG ? "gave a wrong result" : "failed",
                 tally.by_status[STATUS_WRONG], tally.by_status[STATUS_FAILED],
                 tally.by_status[STATUS_OK]);
    } else if (tally.by_status[STATUS_OK] == 0) {
        text_put(out, "nothing was measured.");
    } else if (record->simulated) {
        text_add(out,
                 "%s verified and none was wrong. The run was SIMULATED, so it says nothing about "
                 "speed.",
                 format_count(tally.by_status[STATUS_OK], "result").text);
    } else if (record->case_count == 1) {
        say_case(out, &record->cases[0]);
    } else if (!say_best_settings(out, sweep)) {
        text_add(out, "of %zu cases, ", record->case_count);
        say_wins(out, sweep, ALL_STRATEGIES);
        if (tally.ok_on_gpu > 0 && tally.ok_on_gpu < tally.by_status[STATUS_OK]) {
            text_put(out, "; among GPU strategies, ");
            say_wins(out, sweep, GPU_STRATEGIES);
        }
        text_put(out, " (ties go to the simpler one).");
    }
}

// Over the record's cases; "" if none has both.
static Label like_for_like(const Record *record, StrategyId unified, StrategyId copying) {
    double least = NAN;
    double most = NAN;
    for (size_t c = 0; c < record->case_count; c++) {
        const Result *a = case_measured(&record->cases[c], strategy_list[unified].name);
        const Result *b = case_measured(&record->cases[c], strategy_list[copying].name);
        least = fmin(least, a && b ? a->time.median / b->time.median : NAN);
        most = fmax(most, a && b ? a->time.median / b->time.median : NAN);
    }
    Label ratio = most > least
                      ? label_of("%s to %s", format_ratio(least).text, format_ratio(most).text)
                      : format_ratio(most);
    return isnan(most) ? (Label){""}
                       : label_of("%s takes %s as long as %s", strategy_list[unified].name,
                                  ratio.text, strategy_list[copying].name);
}

void unified_verdict_in_words(const Record *record, Text *out) {
    Label serial = like_for_like(record, STRATEGY_MANAGED, STRATEGY_EXPLICIT_PINNED);
    Label overlapped = like_for_like(record, STRATEGY_MANAGED_STREAMS, STRATEGY_STREAMS);
    Label faulting = like_for_like(record, STRATEGY_MANAGED_ON_DEMAND, STRATEGY_EXPLICIT_PINNED);
    bool measured = false;
    for (size_t c = 0; c < record->case_count; c++) {
        for (size_t id = 0; id < STRATEGY_COUNT; id++) {
            measured |= strategy_list[id].memory == MANAGED_MEMORY &&
                        case_measured(&record->cases[c], strategy_list[id].name);
        }
    }
    Label turns =
        record->case_count ? describe_host_turns(&record->cases[0].workload) : (Label){""};
    if (record_tally(record).ok_on_gpu == 0 || (record->simulated && measured && !turns.text[0])) {
        return;
    }
    text_add(out, "Unified memory against explicit copies%s%s: ", turns.text[0] ? ", with " : "",
             turns.text);
    if (!measured) {
        text_put(out, "managed memory was not measured.");
    } else if (record->simulated) {
        text_put(out, "only a GPU can show which is faster.");
    } else if (turns.text[0] && serial.text[0] && faulting.text[0]) {
        text_add(out, "%s, and without prefetching %s.", serial.text, faulting.text);
    } else if (serial.text[0] || overlapped.text[0]) {
        text_add(out, "%s%s%s%s.", serial.text,
                 serial.text[0] && overlapped.text[0] ? ", and " : "",
                 overlapped.text[0] ? "with overlap " : "", overlapped.text);
    } else if (faulting.text[0]) {
        text_add(out, "%s; with prefetching, managed memory was not measured.", faulting.text);
    } else {
        text_add(out, "the copies to compare with, explicit-pinned%s, were not measured.",
                 turns.text[0] ? "" : " and streams");
    }
}
