#include "cli/output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

struct cell {
    char *text;
    enum colour colour;
    size_t column;
};

static bool use_colour(void)
{
    static int known = -1;
    if (known < 0)
        known = isatty(STDOUT_FILENO) && !getenv("NO_COLOR");
    return known;
}

void print_coloured(enum colour colour, const char *format, ...)
{
    static const char *const codes[] = {"0", "1", "2", "32", "33", "1;31"};
    bool coloured = colour != PLAIN && use_colour();
    if (coloured)
        printf("\033[%sm", codes[colour]);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    if (coloured)
        fputs("\033[0m", stdout);
}

enum colour colour_of(const char *verdict)
{
    if (text_lists("drain stop", verdict))
        return RED;
    if (text_lists("warn", verdict))
        return YELLOW;
    return text_lists("ok", verdict) ? GREEN : DIM;
}

static bool make_room(struct table *table)
{
    if (table->count < table->room)
        return true;
    struct cell *cells = reallocarray(table->cells, 2 * table->room + 64, sizeof(*cells));
    if (!cells)
        return false;
    table->cells = cells;
    table->room = 2 * table->room + 64;
    return true;
}

void table_cell(struct table *table, enum colour colour, const char *format, ...)
{
    size_t column = table->column++;
    if (column >= TABLE_COLUMNS_MAX || !make_room(table))
        return;
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return;
    table->cells[table->count++] = (struct cell){text_clean(text), colour, column};
    table->widths[column] = MAX(table->widths[column], length);
}

void table_end_row(struct table *table)
{
    table->column = 0;
}

void table_heading(struct table *table, const char *headings)
{
    while (*headings) {
        size_t length = strcspn(headings, ",");
        table_cell(table, BOLD, "%.*s", (int)length, headings);
        headings += length + (headings[length] == ',');
    }
    table_end_row(table);
}

void table_print(struct table *table)
{
    int gap = 0; /* owed to the next cell that has text, so that no line ends in blanks */
    for (size_t i = 0; i < table->count; i++) {
        const struct cell *cell = &table->cells[i];
        if (*cell->text) {
            printf("%*s", gap, "");
            print_coloured(cell->colour, "%s", cell->text);
            gap = 0;
        }
        gap += table->widths[cell->column] - (int)strlen(cell->text) + 2;
        if (i + 1 == table->count || cell[1].column <= cell->column) {
            putchar('\n');
            gap = 0;
        }
        free(cell->text);
    }
    free(table->cells);
    *table = (struct table){0};
}

int print_json(json_t *object)
{
    size_t layout = isatty(STDOUT_FILENO) ? JSON_INDENT(2) : 0;
    char *text = object ? json_to_text(object, layout) : NULL;
    json_decref(object);
    if (!text) {
        log_error("no memory for the JSON output");
        return -1;
    }
    puts(text);
    free(text);
    return 0;
}
