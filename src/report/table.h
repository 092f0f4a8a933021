// A table on a page, filled cell by cell.
#pragma once

#include "report/page.h"

enum { MAX_COLUMNS = 40 };

typedef struct {
    Page *page;
    const char *alignment; // 'l' or 'r' for each column.
    Text cells;            // Each is its Emphasis as a digit, its text, and a NUL.
} Table;

// `titles` have '|' between them. If it is NULL, the first row of cells is the header.
Table table_begin(Page *page, const char *alignment, const char *titles);
// Adds plain cells.
#define TABLE_CELLS(table, ...) table_cells(table, (const char *const[]){__VA_ARGS__, NULL})
void table_cells(Table *table, const char *const *texts);
void table_cell(Table *table, Emphasis emphasis, const char *text);
// A row that is only a title for the rows below it.
void table_group(Table *table, const char *title);
// Writes and frees the table. On a terminal that is too narrow, titles break into two lines.
void table_end(Table *table);
