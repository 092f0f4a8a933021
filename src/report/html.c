// The frame of the HTML page. It has no script and loads nothing.
#include "report/sections.h"

#include "report/describe.h"
#include "results/ranking.h"

static const char style[] =
    ":root{color-scheme:light dark;--paper:#fff;--ink:#1d2329;--soft:#57616b;--rule:#dde1e6;"
    "--tint:#f1f5f9;--alarm:#b3261e}\n"
    "@media(prefers-color-scheme:dark){:root{--paper:#14181d;--ink:#e6e9ed;--soft:#a0aab4;"
    "--rule:#343c45;--tint:#1e252d;--alarm:#ff8a80}}\n"
    "body{max-width:780px;margin:0 auto;padding:0 16px 48px;background:var(--paper);"
    "color:var(--ink);font:16px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{font-size:1.5rem;line-height:1.25;margin:2.2rem 0 1rem}\n"
    "h1~h1{border-top:2px solid var(--rule);padding-top:2rem}\n"
    "h2{font-size:1.15rem;margin:2rem 0 .6rem}\n"
    "h1+p{background:var(--tint);border-left:4px solid var(--soft);padding:.8rem 1rem}\n"
    "b{font-weight:600}.alarm{color:var(--alarm)}\n"
    "ul{padding-left:1.2rem;font-size:.92rem}\n"
    "pre{white-space:pre-wrap;background:var(--tint);padding:.6rem 1rem;font-size:.85rem}\n"
    "table{border-collapse:collapse;font-size:.88rem;font-variant-numeric:tabular-nums;"
    "overflow-wrap:break-word;margin:1rem 0}\n"
    "th,td{padding:.3rem .6rem;border-bottom:1px solid var(--rule);text-align:left}\n"
    "th{color:var(--soft);font-weight:600;vertical-align:bottom}td.r{white-space:nowrap}\n"
    "td:first-child{min-width:5.5em}\n"
    "th[colspan]{padding-top:.7rem}td:last-child:not(.r){overflow-wrap:anywhere}\n"
    ".r{text-align:right}\n"
    "details{border-bottom:1px solid var(--rule)}summary{cursor:pointer;padding:.5rem 0}\n"
    "figure{margin:1.4rem 0}figure svg{width:100%;height:auto}\n"
    ".wide{display:block}.narrow{display:none}\n"
    "@media(max-width:620px){.wide{display:none}.narrow{display:block;max-width:440px}}\n"
    "@media(max-width:760px){.cards,.cards tbody{display:block}.cards .head{display:none}"
    ".cards tr{display:flex;flex-wrap:wrap;border-bottom:1px solid var(--rule);padding:.3rem 0}"
    ".cards td,.cards th{border:0;padding:.1rem .9rem .1rem 0;text-align:left}"
    ".cards td:first-child{width:100%;font-weight:600}.cards td:empty{display:none}"
    ".cards "
    "[data-title]::before{content:attr(data-title);display:block;color:var(--soft);font-size:."
    "75rem}}\n";

void html_begin(Page *page, const char *title) {
    text_put(&page->out,
             "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
             "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
             "<meta http-equiv=\"Content-Security-Policy\" "
             "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>memstrat: ");
    page_put(page, PLAIN, title);
    text_add(&page->out, "</title>\n<style>\n%s</style>\n</head>\n<body>\n", style);
}

void html_end(Page *page) {
    text_put(&page->out, "</body>\n</html>\n");
}

void html_method(Page *page) {
    page_heading(page, 2, "Method");
    page_item(page, "A run starts with inputs that the host has just written, and ends when the "
                    "whole output is in host memory. Allocation, first touch and tuning are "
                    "set-up, and are shown apart.");
    page_item(page, "The inputs change between runs, unless you gave data whose order matters. The "
                    "outputs are overwritten with a wrong "
                    "value before each run, and every timed run is checked in full.");
    page_item(page, "Times are medians. Each strategy is set up afresh several times, and its 95%% "
                    "interval is wide enough to hold the median of each set-up.");
    page_item(
        page,
        "Two times tie if they are under %.0f%% apart or their intervals overlap, and the simpler "
        "strategy wins a tie. If one of them is noisy, there is no telling which is faster.",
        100 * TIE_MARGIN);
    page_item(page, "Sizes are for one array, in powers of 1024. A GB is 10^9 bytes.");
}
