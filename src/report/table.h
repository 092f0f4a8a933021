// A table on a page, filled cell by cell, the header first.
#pragma once

#include "report/page.h"

enum { MAX_COLUMNS = 40 };

typedef struct {
    Page *page;
    const char *alignment; // 'l' or 'r' for each column.
    Text cells;            // Each is its Emphasis as a digit, its text, and a NUL.
} Table;

Table table_begin(Page *page, const char *alignment);
// Several cells, with '|' between them.
void table_header(Table *table, const char *titles);
void table_cell(Table *table, Emphasis emphasis, const char *text);
// A row that is only a title for the rows below it.
void table_group(Table *table, const char *title);
// Writes and frees the table. On a terminal that is too narrow, titles break into two lines.
void table_end(Table *table);
