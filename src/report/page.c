#include "report/page.h"

#include "base/escape.h"

#include <string.h>

enum { MAX_PROSE_WIDTH = 100 };

static bool ends_with(const Text *text, const char *end) {
    size_t length = strlen(end);
    return text->length >= length && strcmp(text->data + text->length - length, end) == 0;
}

void page_start_block(Page *page) {
    if (page->kind != HTML_PAGE && page->out.length > 0 && !ends_with(&page->out, "\n\n")) {
        text_put(&page->out, "\n");
    }
}

static void put_emphasis(Page *page, Emphasis emphasis, bool closing) {
    static const char *const marks[][3][2] = {
        [TERMINAL_PAGE] = {{"", ""}, {"\033[1m", "\033[0m"}, {"\033[1;31m", "\033[0m"}},
        [MARKDOWN_PAGE] = {{"", ""}, {"**", "**"}, {"**", "**"}},
        [HTML_PAGE] = {{"", ""}, {"<b>", "</b>"}, {"<b class=\"alarm\">", "</b>"}},
    };
    if (page->kind != TERMINAL_PAGE || page->colour) {
        text_put(&page->out, marks[page->kind][emphasis][closing]);
    }
}

void page_put(Page *page, Emphasis emphasis, const char *string) {
    static void (*const escapes[])(Text *, const char *) = {escape_terminal, escape_markdown,
                                                            escape_html};
    put_emphasis(page, emphasis, false);
    escapes[page->kind](&page->out, string);
    put_emphasis(page, emphasis, true);
}

// Breaks lines at spaces, but keeps an option with its value and a number with its unit.
static void wrap(Page *page, const char *string, size_t indent) {
    size_t width = page->columns == SIZE_MAX ? SIZE_MAX : min_size(page->columns, MAX_PROSE_WIDTH);
    Text safe = {0};
    escape_terminal(&safe, string);
    size_t column = indent;
    for (const char *word = text_string(&safe); *word;) {
        size_t length = strcspn(word, " ");
        bool binds = strncmp(word + (word[0] == '('), "--", 2) == 0 ||
                     (length > 0 && word[length - 1] >= '0' && word[length - 1] <= '9');
        if (binds && word[length]) {
            length += 1 + strcspn(word + length + 1, " ");
        }
        if (column > indent && column + 1 + length > width) {
            text_add(&page->out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            text_put(&page->out, " ");
            column++;
        }
        text_append(&page->out, word, length);
        column += length;
        word += length + strspn(word + length, " ");
    }
    text_free_for(&safe, &page->out);
}

// Writes `text` between two pieces of markup, and frees it.
static void put_line(Page *page, const char *before, Emphasis emphasis, Text *text,
                     const char *after) {
    text_put(&page->out, before);
    if (page->kind == TERMINAL_PAGE) {
        put_emphasis(page, emphasis, false);
        wrap(page, text_string(text), strlen(before));
        put_emphasis(page, emphasis, true);
    } else {
        page_put(page, emphasis, text_string(text));
    }
    text_add(&page->out, "%s\n", after);
    text_free_for(text, &page->out);
}

#define FORMAT_INTO(text, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        text_add_list(text, format, arguments);                                                    \
        va_end(arguments);                                                                         \
    } while (0)

void page_heading(Page *page, int level, const char *format, ...) {
    static const char *const marks[][3][2] = {
        [TERMINAL_PAGE] = {{"", ""}, {"", ""}, {"", ""}},
        [MARKDOWN_PAGE] = {{"# ", ""}, {"## ", ""}, {"### ", ""}},
        [HTML_PAGE] = {{"<h1>", "</h1>"}, {"<h2>", "</h2>"}, {"<h3>", "</h3>"}},
    };
    Text text = {0};
    FORMAT_INTO(&text, format);
    const char *const *mark = marks[page->kind][level - 1];
    page_start_block(page);
    put_line(page, mark[0], page->kind == TERMINAL_PAGE ? STRONG : PLAIN, &text, mark[1]);
}

void page_take_paragraph(Page *page, Emphasis emphasis, Text *text) {
    bool html = page->kind == HTML_PAGE;
    if (text->length > 0 || text->failed) {
        page_start_block(page);
        put_line(page, html ? "<p>" : "", emphasis, text, html ? "</p>" : "");
    }
    text_free(text);
}

void page_paragraph(Page *page, Emphasis emphasis, const char *format, ...) {
    Text text = {0};
    FORMAT_INTO(&text, format);
    page_take_paragraph(page, emphasis, &text);
}

void page_take_code(Page *page, Text *text) {
    bool html = page->kind == HTML_PAGE;
    page_start_block(page);
    text_put(&page->out, html ? "<pre>" : "");
    char *rest = NULL;
    for (char *line = text->data ? strtok_r(text->data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        text_put(&page->out, html ? "" : "    ");
        (html ? escape_html : escape_terminal)(&page->out, line);
        text_put(&page->out, "\n");
    }
    text_put(&page->out, html ? "</pre>\n" : "");
    text_free_for(text, &page->out);
}

void page_item(Page *page, const char *format, ...) {
    static const char html_end[] = "</ul>\n";
    Text text = {0};
    FORMAT_INTO(&text, format);
    if (page->kind != HTML_PAGE) {
        if (page->out.length != page->list_end) {
            page_start_block(page);
        }
        put_line(page, "- ", PLAIN, &text, "");
    } else if (page->out.length == page->list_end && ends_with(&page->out, html_end)) {
        page->out.length -= strlen(html_end);
        put_line(page, "<li>", PLAIN, &text, "</li></ul>");
    } else {
        put_line(page, "<ul><li>", PLAIN, &text, "</li></ul>");
    }
    page->list_end = page->out.length;
}

void page_begin_details(Page *page, const char *summary) {
    if (page->kind != HTML_PAGE) {
        page_heading(page, 2, "%s", summary);
        return;
    }
    text_put(&page->out, "<details><summary>");
    page_put(page, PLAIN, summary);
    text_put(&page->out, "</summary>\n");
}

void page_end_details(Page *page) {
    if (page->kind == HTML_PAGE) {
        text_put(&page->out, "</details>\n");
    }
}
