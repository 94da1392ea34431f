/* Standard output: aligned tables, coloured on a terminal, and JSON. */
#ifndef RAILCHECK_CLI_OUTPUT_H
#define RAILCHECK_CLI_OUTPUT_H

#include <jansson.h>

#include "base/error.h"

enum colour {
    PLAIN,
    BOLD,
    DIM,
    GREEN,
    YELLOW,
    RED
};

#define TABLE_COLUMNS_MAX 16

/* Starts zeroed. Cells that find no memory are left out. */
struct table {
    size_t count;
    size_t room;
    struct cell *cells;
    size_t column;
    int widths[TABLE_COLUMNS_MAX];
};

/* Adds a row of headings, given with commas between them. */
void table_heading(struct table *table, const char *headings);
/* Adds a cell to the row. Its text is made printable. */
void table_cell(struct table *table, enum colour colour, const char *format, ...) PRINTF_LIKE(3, 4);
void table_end_row(struct table *table);
/* Prints the table, and leaves it empty. */
void table_print(struct table *table);

void print_coloured(enum colour colour, const char *format, ...) PRINTF_LIKE(2, 3);

/* The colour for "ok", "info", "warn", "drain" or "stop". */
enum colour colour_of(const char *verdict);

/* Prints the object and releases it. Returns -1, with a log line, if it is NULL or can't be. */
int print_json(json_t *object);

#endif
