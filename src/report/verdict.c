// The one sentence that sums up a record.
#include "report/sections.h"

#include "record/catalogue.h"
#include "record/describe.h"
#include "record/metrics.h"

#include <string.h>

static const char *name(const Contender *contender) {
    return contender->result->strategy;
}

static Label times(const Contender *faster, const Contender *slower) {
    return format_ratio(slower->run.median / faster->run.median);
}

static void say_gpu_winner(Text *out, const Contenders *contenders, const Ranking *gpu) {
    const Contender *baseline = contenders_find(contenders, "explicit");
    if (!gpu->runner_up) {
        text_add(out, "%s, the only GPU strategy measured, takes %s", name(gpu->winner),
                 format_seconds(gpu->winner->run.median).text);
        return;
    }
    if (gpu->tie) {
        text_add(out, "%s and %s tie as the fastest GPU strategy (%s is simpler)",
                 name(gpu->winner), name(gpu->runner_up), name(gpu->winner));
    } else {
        text_add(out, "%s is the fastest GPU strategy, %s as fast as %s", name(gpu->winner),
                 times(gpu->winner, gpu->runner_up).text, name(gpu->runner_up));
    }
    if (baseline && baseline != gpu->runner_up && !is_tie(baseline->run, gpu->winner->run)) {
        text_add(out, "%s %s as fast as explicit", gpu->tie ? "," : " and",
                 times(gpu->winner, baseline).text);
    }
}

static void say_case(Text *out, const Case *one) {
    Contenders contenders;
    contenders_of_case(one, &contenders);
    Ranking gpu = rank(&contenders, GPU_STRATEGIES);
    const Contender *cpu = contenders_find(&contenders, "cpu");
    if (!gpu.winner) {
        text_put(out, "only cpu was measured, so there is nothing to compare");
        return;
    }
    say_gpu_winner(out, &contenders, &gpu);
    if (cpu && is_tie(cpu->run, gpu.fastest->run)) {
        text_add(out, "; the CPU alone ties with %s", name(gpu.fastest));
    } else if (cpu && cpu->run.median < gpu.fastest->run.median) {
        text_add(out, "; but the CPU alone is %s as fast as %s", times(cpu, gpu.fastest).text,
                 name(gpu.fastest));
    } else if (cpu) {
        text_add(out, "; the CPU alone takes %s as long", times(gpu.winner, cpu).text);
    }
    const Result *streams = case_measured(one, "streams");
    const Result *serial = case_measured(one, "explicit-pinned");
    if (streams && serial &&
        (streams->plan.chunks == 1 || streams->time.median > serial->time.median)) {
        text_put(out, "; overlap on streams does not help at this size");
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
        ties += same && same != best->result && is_tie(same->time, best->run);
    }
    Label settings = describe_settings(&best->source->settings);
    text_add(out, "the lowest median on the GPU is %s, by %s with %s, which ties with %s",
             format_seconds(best->run.median).text, name(best),
             settings.text[0] ? settings.text : "its defaults",
             format_count(ties, "other setting").text);
    return true;
}

void verdict_in_words(const Record *record, const Sweep *sweep, Text *out) {
    Tally tally = record_tally(record);
    text_put(out, "Verdict: ");
    if (tally.first_bad) {
        text_add(out, "%s %s, so trust no comparison with it (%zu wrong, %zu failed, %zu verified)",
                 tally.first_bad->strategy,
                 tally.first_bad->status == STATUS_WRONG ? "gave a wrong result" : "failed",
                 tally.by_status[STATUS_WRONG], tally.by_status[STATUS_FAILED],
                 tally.by_status[STATUS_OK]);
    } else if (tally.by_status[STATUS_OK] == 0) {
        text_put(out, "nothing was measured");
    } else if (record->simulated) {
        text_add(out, "SIMULATED, so none on speed; %s verified and none was wrong",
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
        text_put(out, " (ties go to the simpler one)");
    }
    text_put(out, ".");
}
