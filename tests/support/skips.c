// With MEMSTRAT_NO_SKIPS=1, as in CI, a test that skips itself fails its suite.
#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <criterion/stats.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ReportHook(POST_ALL)(struct criterion_global_stats *all) {
    const char *setting = getenv("MEMSTRAT_NO_SKIPS");
    if (!setting || strcmp(setting, "1") != 0) {
        return;
    }
    bool skipped = false;
    for (struct criterion_suite_stats *suite = all->suites; suite; suite = suite->next) {
        bool is_off = suite->suite->data && suite->suite->data->disabled;
        for (struct criterion_test_stats *one = suite->tests; one && !is_off; one = one->next) {
            // Those that the build or --filter leaves out are disabled.
            if (one->test_status == CR_STATUS_SKIPPED && !one->test->data->disabled) {
                fprintf(stderr, "unexpected skip of %s/%s: %s\n", one->test->category,
                        one->test->name, one->message ? one->message : "no reason");
                skipped = true;
            }
        }
    }
    if (skipped) {
        _Exit(EXIT_FAILURE);
    }
}
