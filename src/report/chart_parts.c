// What several charts share.
#include "report/charts.h"

#include "base/strategies.h"
#include "report/describe.h"

#include <stdlib.h>

const char *const lane_colours[] = {"#8A74C9", "#E8863A", "#17A398"};
const char *const closeness_words[] = {"", " (tie)", " (too noisy to tell)"};

Label case_chart_name(const char *kind, CaseView view) {
    return view.record->case_count == 1
               ? label_of("%s", kind)
               : label_of("%s-%zu", kind, (size_t)(view.one - view.record->cases) + 1);
}

Label case_subtitle(const CaseView *view) {
    return label_of("%.40s, %s, on %.60s", pipeline_name(view->record),
                    describe_case(view->one).text, device_name(view->record));
}

Label short_size(size_t bytes) {
    size_t unit = 0;
    double value = (double)bytes;
    for (; value >= 1000 && unit < 5; unit++) {
        value /= 1024;
    }
    return label_of("%.3g%.*s", value, unit > 0, &" KMGTP"[unit]);
}

void roster_legend(Svg *svg, const Roster *roster) {
    const char *colours[MAX_RESULTS];
    for (size_t i = 0; i < roster->count; i++) {
        colours[i] = strategy_info(roster->names[i])->colour;
    }
    svg_legend(svg, roster->names, colours, roster->count);
}

static bool is_dark(const char *colour) {
    long rgb = strtol(colour + 1, NULL, 16);
    return 299 * (rgb >> 16) + 587 * (rgb >> 8 & 0xFF) + 114 * (rgb & 0xFF) < 100000;
}

void svg_strategy_box(Svg *svg, Box box, const char *strategy, const char *text, const char *tip) {
    const char *colour = strategy_info(strategy)->colour;
    svg_rect(svg, box, colour, 1, tip);
    if (text[0] && svg_text_width(text) <= box.width) {
        svg_text(svg, box.x + box.width / 2, box.y + box.height / 2 + 4,
                 is_dark(colour) ? "white middle" : "black middle", text);
    }
}
