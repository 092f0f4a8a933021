#include "record/advice.h"

#include "record/describe.h"
#include "record/metrics.h"

#include <string.h>

static const char *name(const Contender *contender) {
    return contender->result->strategy;
}

static Label size_at(const Record *record, size_t elements) {
    return format_bytes(elements * record->situation.workload.element_bytes);
}

static void say_strategy(Text *out, const Contender *contender) {
    Label plan = describe_plan(contender->result);
    size_t block = contender->source->settings.block;
    if (block && !strategy_is(name(contender), NO_GPU)) {
        plan = label_of("%s%s--block %zu", plan.text, plan.text[0] ? " " : "", block);
    }
    text_put(out, name(contender));
    if (plan.text[0]) {
        text_add(out, " (%s)", plan.text);
    }
}

static void say_cost(Text *out, const Contender *contender) {
    text_add(out, "%s in all (%s to set up, %s a run)", format_seconds(contender->cost.median).text,
             format_seconds(contender->setup_s).text, format_seconds(contender->run.median).text);
}

static void say_runner_up(Text *out, const Ranking *ranking) {
    const Contender *second = ranking->runner_up;
    if (!second) {
        text_put(out, ", and has no runner-up.");
    } else if (!ranking->tie) {
        text_add(out, ", which is %s as fast as the runner-up, %s (%s).",
                 format_ratio(ranking_margin(ranking)).text, name(second),
                 format_seconds(second->cost.median).text);
    } else {
        text_add(out, ". That is a tie with the runner-up, %s (%s), and the simpler one wins it.",
                 name(second), format_seconds(second->cost.median).text);
    }
}

static void say_payoff(Text *out, const Choice *choice, size_t runs) {
    const Payoff *payoff = &choice->payoff;
    const char *winner = name(choice->ranking.winner);
    Label after = format_count(payoff->runs, "run");
    if (!payoff->costlier) {
        if (choice->ranking.runner_up && !choice->ranking.tie) {
            text_add(out, " No set-up needs paying off: %s leads or ties from the first run.",
                     winner);
        }
    } else if (payoff->costlier == choice->ranking.winner) {
        text_add(out, " The set-up of %s pays off against %s after %s.", winner,
                 name(payoff->cheaper), after.text);
    } else {
        text_add(out, " Each run is faster with %s (%s), %s its set-up pays off %safter %s.",
                 name(payoff->costlier), format_seconds(payoff->costlier->run.median).text,
                 payoff->runs > runs ? "but" : "and", payoff->runs > runs ? "only " : "",
                 after.text);
    }
}

static void say_limit(Text *out, const Choice *choice) {
    const Contender *winner = choice->ranking.winner;
    if (!choice->limited_by || strategy_is(name(winner), NO_GPU)) {
        return;
    }
    double ratio = winner->result->time.median / result_floor(winner->source, winner->result);
    text_add(out, " The limit is the %s: %s takes %s its floor%s.", choice->limited_by,
             name(winner), format_ratio(ratio).text,
             is_under_floor(winner->source, winner->result)
                 ? ", which times copies that it does not make"
                 : "");
}

static void say_source(Text *out, const Choice *choice, const char *opening) {
    const char *source = strategy_info(name(choice->ranking.winner))->source;
    if (source) {
        text_add(out, " %s %s.", opening, source);
    }
}

static void say_choice(Text *out, const Record *record, const Advice *advice) {
    const Situation *situation = &record->situation;
    const Choice *overall = &advice->overall;
    const Contender *winner = overall->ranking.winner;
    bool on_cpu = strategy_is(name(winner), NO_GPU);
    text_put(out, on_cpu ? "The CPU wins: use " : "Use ");
    say_strategy(out, winner);
    text_add(out, ". For %s at %s on %s, it takes ", format_count(situation->runs, "run").text,
             describe_workload(&situation->workload).text, device_name(record));
    say_cost(out, winner);
    say_runner_up(out, &overall->ranking);
    say_payoff(out, overall, situation->runs);
    say_limit(out, overall);
    say_source(out, overall, "Copy from");

    const Choice *on_gpu = &advice->on_gpu;
    if (on_cpu && on_gpu->ranking.winner) {
        text_put(out, " The best GPU strategy is ");
        say_strategy(out, on_gpu->ranking.winner);
        text_put(out, ", at ");
        say_cost(out, on_gpu->ranking.winner);
        if (on_gpu->ranking.tie) {
            text_add(out, ", in a tie with %s", name(on_gpu->ranking.runner_up));
        }
        text_put(out, ".");
        if (on_gpu->payoff.costlier) {
            say_payoff(out, on_gpu, situation->runs);
        }
        say_limit(out, on_gpu);
        say_source(out, on_gpu, "For that one, copy from");
    }
    if (advice->below != advice->above) {
        text_add(out, " These figures are interpolated between the measured %s and %s.",
                 size_at(record, advice->below).text, size_at(record, advice->above).text);
    }
    if (result_is_noisy(winner->result)) {
        text_add(out, " The times of %s were noisy.", name(winner));
    }
}

// Strategies that share a reason share its mention.
static void say_omissions(Text *out, const Advice *advice) {
    const Omission *omissions = advice->omissions;
    bool said[STRATEGY_COUNT] = {0};
    for (size_t i = 0; i < advice->omission_count; i++) {
        if (said[i]) {
            continue;
        }
        text_put(out,
                 i ? "; " : " Not measured for this situation, so not covered by the advice: ");
        for (size_t j = i; j < advice->omission_count; j++) {
            if (strcmp(omissions[j].reason, omissions[i].reason) == 0) {
                text_add(out, "%s%s", j > i ? ", " : "", omissions[j].strategy);
                said[j] = true;
            }
        }
        text_add(out, " (%s)", omissions[i].reason);
    }
    text_put(out, advice->omission_count ? "." : "");
}

void advice_in_words(const Record *record, const Advice *advice, Text *out) {
    const Workload *wanted = &record->situation.workload;
    switch (advice->answer) {
    case IS_SIMULATED:
        text_put(out,
                 "No advice: this record is SIMULATED, and its times say nothing about a GPU.");
        break;
    case NO_SUCH_SHAPE:
        text_add(out,
                 "No advice: %s is outside the record's range, as no case has that work, passes "
                 "and touch. Run advise without --from to measure it.",
                 describe_workload(wanted).text);
        break;
    case OUT_OF_RANGE:
        text_add(out,
                 "No advice: %s is outside the record's range, %s to %s, and memstrat does not "
                 "extrapolate. Run advise without --from to measure it.",
                 describe_workload(wanted).text, size_at(record, advice->smallest).text,
                 size_at(record, advice->largest).text);
        break;
    case NOTHING_USABLE:
        text_put(out, "No advice: no verified strategy fits this situation.");
        break;
    case ADVISED:
        say_choice(out, record, advice);
        break;
    }
    say_omissions(out, advice);
}
