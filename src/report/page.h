// A document of headings, paragraphs and tables, in one of three forms. All text is given plain
// and escaped here, so no report can let a record's text become markup or a terminal escape.
#pragma once

#include "base/text.h"

typedef enum { TERMINAL_PAGE, MARKDOWN_PAGE, HTML_PAGE } PageKind;

// Takes each chart as an SVG file; `name` is made of letters, digits and dashes.
typedef void (*ChartSink)(void *context, const char *name, const Text *svg);

typedef struct {
    PageKind kind;
    size_t columns; // These three are for a terminal.
    bool colour;
    bool unicode;
    const char *record_path; // Where the record is kept, for commands to name. May be NULL.
    ChartSink on_chart;      // May be NULL.
    void *chart_context;
    size_t record_number; // From 1 on a page with several records, to keep chart names apart.
    size_t list_end;      // Where the last list item ended.
    Text out;             // `out.failed` tells if memory ran out anywhere.
} Page;

typedef enum { PLAIN, STRONG, ALARM } Emphasis;

PRINTF_LIKE(3) void page_heading(Page *page, int level, const char *format, ...);
PRINTF_LIKE(3) void page_paragraph(Page *page, Emphasis emphasis, const char *format, ...);
// The same for text built in steps; it frees `text`, and adds nothing for an empty one.
void page_take_paragraph(Page *page, Emphasis emphasis, Text *text);
// Lines of code, which are never wrapped. It frees `text`.
void page_take_code(Page *page, Text *text);
// Items in a row make a list.
PRINTF_LIKE(2) void page_item(Page *page, const char *format, ...);

// In HTML, a part that the reader can unfold. Elsewhere, a heading.
void page_begin_details(Page *page, const char *summary);
void page_end_details(Page *page);

// For writers of other blocks: leaves one empty line after what came before.
void page_start_block(Page *page);
void page_put(Page *page, Emphasis emphasis, const char *string);
