#include "report/table.h"

#include "base/escape.h"

#include <string.h>

// A longer cell sticks out, rather than pad every other row to its length.
enum { MAX_COLUMN_WIDTH = 60, GAP = 2 };
// Takes the place of a cell's Emphasis.
enum { GROUP_TITLE = 9 };
// On a phone, each row of a table with more columns than this becomes a card.
enum { COLUMNS_ON_A_PHONE = 2 };

Table table_begin(Page *page, const char *alignment, const char *titles) {
    Table table = {.page = page, .alignment = alignment};
    for (const char *title = titles; title;) {
        const char *bar = strchr(title, '|');
        text_add(&table.cells, "%d%.*s%c", (int)PLAIN, (int)strcspn(title, "|"), title, '\0');
        title = bar ? bar + 1 : NULL;
    }
    return table;
}

void table_cell(Table *table, Emphasis emphasis, const char *text) {
    text_add(&table->cells, "%d", (int)emphasis);
    text_append(&table->cells, text, strlen(text) + 1);
}

void table_cells(Table *table, const char *const *texts) {
    for (; *texts; texts++) {
        table_cell(table, PLAIN, *texts);
    }
}

void table_group(Table *table, const char *title) {
    text_add(&table->cells, "%d%s%c", GROUP_TITLE, title, '\0');
}

typedef struct {
    bool is_group;
    const char *text[MAX_COLUMNS];
    Emphasis emphasis[MAX_COLUMNS];
    size_t count;
} Row;

static bool next_row(const Table *table, size_t *position, Row *row) {
    row->is_group =
        *position < table->cells.length && table->cells.data[*position] == '0' + GROUP_TITLE;
    size_t columns = row->is_group ? 1 : strlen(table->alignment);
    for (row->count = 0; row->count < columns && *position < table->cells.length; row->count++) {
        const char *cell = table->cells.data + *position;
        row->emphasis[row->count] = row->is_group ? STRONG : (Emphasis)(cell[0] - '0');
        row->text[row->count] = cell + 1;
        *position += strlen(cell) + 1;
    }
    return row->count == columns;
}

static void put_terminal_row(const Table *table, const Row *row, const size_t *widths) {
    if (row->is_group) {
        text_put(&table->page->out, "-- ");
    }
    size_t blanks = 0; // Held back, so that no line ends in spaces.
    for (size_t i = 0; i < row->count; i++) {
        size_t padding = widths[i] - min_size(widths[i], display_width(row->text[i]));
        bool right = table->alignment[i] == 'r';
        blanks += right ? padding : 0;
        if (row->text[i][0]) {
            text_repeat(&table->page->out, " ", blanks);
            page_put(table->page, row->emphasis[i], row->text[i]);
            blanks = 0;
        }
        blanks += GAP + (right ? 0 : padding);
    }
    text_put(&table->page->out, "\n");
}

// Returns the width of the whole table.
static size_t widen(size_t *widths, const Row *row) {
    size_t total = 0;
    for (size_t i = 0; !row->is_group && i < row->count; i++) {
        widths[i] = max_size(widths[i], min_size(display_width(row->text[i]), MAX_COLUMN_WIDTH));
        total += widths[i] + (i ? GAP : 0);
    }
    return total;
}

// Moves the first word of each title that is wider than its column into `upper`.
static void break_titles(Row *header, Row *upper, const size_t *widths,
                         char words[MAX_COLUMNS][MAX_COLUMN_WIDTH]) {
    for (size_t i = 0; i < header->count; i++) {
        size_t length = strcspn(header->text[i], " -");
        bool breaks = header->text[i][length] && length + 2 < MAX_COLUMN_WIDTH &&
                      display_width(header->text[i]) > widths[i];
        upper->text[i] = words[i];
        if (breaks) {
            memcpy(words[i], header->text[i], length + (header->text[i][length] == '-'));
            header->text[i] += length + 1;
        }
    }
    upper->count = header->count;
}

static void write_terminal(const Table *table, Row header, size_t body) {
    size_t widths[MAX_COLUMNS] = {0};
    Row row;
    for (size_t position = body; next_row(table, &position, &row);) {
        widen(widths, &row);
    }
    size_t with_titles[MAX_COLUMNS];
    memcpy(with_titles, widths, sizeof widths);
    char words[MAX_COLUMNS][MAX_COLUMN_WIDTH] = {0};
    Row upper = {0};
    if (widen(with_titles, &header) > table->page->columns) {
        break_titles(&header, &upper, widths, words);
    }
    widen(widths, &header);
    if (upper.count > 0) {
        widen(widths, &upper);
        put_terminal_row(table, &upper, widths);
    }
    put_terminal_row(table, &header, widths);
    for (size_t position = body; next_row(table, &position, &row);) {
        put_terminal_row(table, &row, widths);
    }
}

static void put_markdown_row(Page *page, const Row *row) {
    for (size_t i = 0; i < row->count; i++) {
        text_put(&page->out, "| ");
        page_put(page, row->emphasis[i], row->text[i]);
        text_put(&page->out, " ");
    }
    text_put(&page->out, "|\n");
}

static void write_markdown(const Table *table, Row row, size_t position) {
    put_markdown_row(table->page, &row);
    for (size_t i = 0; i < row.count; i++) {
        text_put(&table->page->out, table->alignment[i] == 'r' ? "|--:" : "|---");
    }
    text_put(&table->page->out, "|\n");
    while (next_row(table, &position, &row)) {
        put_markdown_row(table->page, &row);
    }
}

static void put_html_row(const Table *table, const Row *row, const Row *header) {
    Text *out = &table->page->out;
    const char *tag = row == header || row->is_group ? "th" : "td";
    text_put(out, row == header ? "<tr class=\"head\">" : "<tr>");
    for (size_t i = 0; i < row->count; i++) {
        text_add(out, "<%s%s", tag, table->alignment[i] == 'r' ? " class=\"r\"" : "");
        if (row->is_group) {
            text_add(out, " colspan=\"%zu\"", header->count);
        } else if (row != header && i > 0 && header->count > COLUMNS_ON_A_PHONE) {
            text_put(out, " data-title=\"");
            escape_html(out, header->text[i]);
            text_put(out, "\"");
        }
        text_put(out, ">");
        page_put(table->page, row->emphasis[i], row->text[i]);
        text_add(out, "</%s>", tag);
    }
    text_put(out, "</tr>\n");
}

static void write_html(const Table *table, Row header, size_t position) {
    text_add(&table->page->out, "<table%s>\n",
             header.count > COLUMNS_ON_A_PHONE ? " class=\"cards\"" : "");
    put_html_row(table, &header, &header);
    for (Row row; next_row(table, &position, &row);) {
        put_html_row(table, &row, &header);
    }
    text_put(&table->page->out, "</table>\n");
}

void table_end(Table *table) {
    static void (*const writers[])(const Table *, Row, size_t) = {write_terminal, write_markdown,
                                                                  write_html};
    Row header;
    size_t position = 0;
    table->page->out.failed |= table->cells.failed;
    if (!table->cells.failed && next_row(table, &position, &header) &&
        position < table->cells.length) {
        page_start_block(table->page);
        writers[table->page->kind](table, header, position);
    }
    text_free(&table->cells);
}
