// compare, on two measurements of the strategies.
#include "cli/invocation.h"
#include "cli/terminal.h"
#include "report/json.h"
#include "report/report.h"
#include "results/metrics.h"

#include <math.h>
#include <string.h>

// A kernel file has only the first record to be judged by, and an old one holds none of its sums.
static bool misses_floats(const Comparison *comparison) {
    bool misses = false;
    for (size_t i = 0; comparison->second->source_hash && i < comparison->count; i++) {
        const Pairing *pairing = &comparison->pairings[i];
        misses |= pairing->other && pairing->other->output.figure_count > 0 &&
                  !pairing->one->output.checksum &&
                  cases_agree(comparison, pairing->one, pairing->other) == NOT_RECORDED;
    }
    return misses;
}

static int conclude_comparison(Invocation *call, const Comparison *comparison) {
    Page markdown = {.kind = MARKDOWN_PAGE};
    Page terminal = terminal_page();
    Text json = {0};
    Text junit = {0};
    report_comparison(&markdown, comparison, call->options.inputs);
    outputs_save(&call->outputs, MARKDOWN_FORM, &markdown.out);
    comparison_to_json(comparison, call->options.inputs, &json);
    outputs_save(&call->outputs, JSON_FORM, &json);
    comparison_junit(&junit, comparison);
    outputs_save(&call->outputs, JUNIT_FORM, &junit);
    report_comparison(&terminal, comparison, call->options.inputs);
    outputs_print(&call->outputs, &terminal.out);
    bool unrelated = comparison->common_cases == 0 && !comparison->second->partial &&
                     !record_tally(comparison->second).first_bad;
    if (!isnan(comparison->gate.threshold) &&
        (unrelated || comparison_matches(comparison) + comparison->regressions == 0)) {
        error_set(&call->error, ERROR_USAGE, "--fail-above: the records have no result in common");
        return MEMSTRAT_EXIT_USAGE;
    }
    if (!isnan(comparison->gate.threshold) && comparison->regressions == 0 &&
        misses_floats(comparison)) {
        error_set(&call->error, ERROR_USAGE,
                  "--fail-above: A has no summary of its floats to judge B's by; measure A anew");
        return MEMSTRAT_EXIT_USAGE;
    }
    return comparison->regressions > 0 ? MEMSTRAT_EXIT_REGRESSION : MEMSTRAT_EXIT_OK;
}

static bool has_result_of(const Record *record, const char *strategy) {
    for (size_t c = 0; c < record->case_count; c++) {
        const Result *result = case_result(&record->cases[c], strategy);
        if (result && result->status != STATUS_SKIPPED) {
            return true;
        }
    }
    return false;
}

// A gate on a strategy that neither record has would always pass.
static bool gate_for(const Options *options, const Record records[2], Gate *gate, Error *error) {
    bool picked = memchr(options->chosen, true, sizeof options->chosen) &&
                  memchr(options->chosen, false, sizeof options->chosen);
    *gate = (Gate){options->fail_above == SIZE_MAX ? NAN : (double)options->fail_above / 1e6,
                   .only_known = picked};
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        const char *name = strategy_list[i].name;
        gate->left_out[i] = !options->request.strategies[i];
        if (picked && !gate->left_out[i] && !has_result_of(&records[0], name) &&
            !has_result_of(&records[1], name)) {
            return FAIL(error, ERROR_USAGE, "--strategy: neither record has a result of %s", name);
        }
    }
    return memchr(gate->left_out, false, sizeof gate->left_out) ||
           FAIL(error, ERROR_USAGE, "--skip leaves no strategy to compare");
}

int compare_measurements(Invocation *call) {
    const Record *records = call->records.items;
    Gate gate;
    Comparison comparison = {0};
    const char *second = call->options.inputs[1];
    bool ok = (call->options.fail_above == SIZE_MAX || !is_outdated(second) ||
               FAIL(&call->error, ERROR_USAGE,
                    "%.400s is outdated by a measurement that did not finish; finish that, or "
                    "remove %.400s" PARTIAL_SUFFIX,
                    second, second)) &&
              gate_for(&call->options, records, &gate, &call->error) &&
              compare_records(&records[0], &records[1], gate, &comparison, &call->error);
    int status = ok ? conclude_comparison(call, &comparison) : status_for(&call->error);
    comparison_free(&comparison);
    return status;
}
