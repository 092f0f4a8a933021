// What goes to the person at the terminal: pages, messages and progress.
#pragma once

#include "measure/request.h"
#include "report/page.h"

// Suited to standard output: its width, and colour only on a terminal without NO_COLOR.
Page terminal_page(void);
Page terminal_page_for(int file);

// A line on standard error, safe whatever the text.
PRINTF_LIKE(2) void complain(const char *program, const char *format, ...);

// On a terminal, one line that rewrites itself; elsewhere, a line for each case of a sweep.
typedef struct {
    bool on_terminal;
    size_t shown; // Characters on the line.
    const Case *last_case;
} ProgressLine;

ProgressLine progress_begin(void);
void progress_show(void *line, const Progress *progress);
void progress_end(ProgressLine *line);
