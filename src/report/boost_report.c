// The report of `boost --compare`.
#include "base/format.h"
#include "report/report.h"
#include "report/table.h"

static void put_row(Table *table, const char *way, size_t runs, WallTime time) {
    TABLE_CELLS(table, way, label_of("%zu", runs).text, format_seconds(time.mean).text,
                format_seconds(time.deviation).text,
                format_seconds_range(time.least, time.most).text);
}

static void put_agreement(Page *page, const char *what, RunsAgreement agreement) {
    if (agreement == RUNS_AGREE) {
        page_paragraph(page, PLAIN, "The %s was the same in every run.", what);
    } else if (agreement == RUNS_VARY) {
        page_paragraph(page, PLAIN,
                       "The %s varies from one plain run to the next, so it cannot show whether "
                       "boost changes anything.",
                       what);
    } else {
        page_paragraph(
            page, ALARM,
            "DIFFERENT: the %s was the same in every plain run, and another under boost.", what);
    }
}

static void put_gain(Page *page, const BoostRuns *runs, const BoostGain *gain) {
    bool faster = gain->speed_up >= 1;
    double ratio = faster ? gain->speed_up : 1 / gain->speed_up;
    double deviation = gain->speed_up_deviation / gain->speed_up * ratio;
    const char *doubt = "";
    if (boost_disagrees(gain)) {
        doubt = ", but it did not do the same";
    } else if (runs->plain.runs->exit_status != 0) {
        doubt = ", but it failed even without boost";
    } else if (!(ratio - 1 > deviation)) {
        doubt = ", which is within the noise";
    }
    page_paragraph(page, STRONG, "Under boost the program ran %.2f %s %.2f times as %s%s.", ratio,
                   page->kind != TERMINAL_PAGE || page->unicode ? "±" : "+/-", deviation,
                   faster ? "fast" : "long", doubt);
}

void report_boost(Page *page, const Record *record) {
    const BoostRuns *runs = &record->boost;
    BoostGain gain = boost_gain(runs);
    page_heading(page, 1, "%s%s, without and with boost", record->simulated ? "SIMULATED " : "",
                 runs->command);
    Table table = table_begin(page, "lrrrr", "way|runs|mean|standard deviation|range");
    put_row(&table, "plain", runs->plain.count, gain.plain);
    put_row(&table, "boost", runs->boosted.count, gain.boosted);
    table_end(&table);
    if (runs->staging) {
        page_paragraph(page, PLAIN, "Over its %zu runs, boost %s.", runs->boosted.count,
                       runs->staging);
    }
    put_agreement(page, "standard output", gain.output);
    put_agreement(page, "exit status", gain.exit_status);
    put_gain(page, runs, &gain);
}
