/* Reading a table as people save it: with tabs, semicolons, commas or spaces between its cells, and
 * perhaps with quotes, a title, comments, blank rows and columns in any order or case. */
#ifndef EK_TOOLS_TUNER_TABLE_H
#define EK_TOOLS_TUNER_TABLE_H

#include "base/os/files.h"
#include "problem/notation.h"

enum { EK_MAX_COLUMNS = 32 };

typedef struct {
    int count;
    const char *cells[EK_MAX_COLUMNS]; /* in lower case in the header, and trimmed */
    char text[2 * EK_ROW_CAPACITY];
} ek_cells;

typedef struct {
    ek_line line; /* the latest that was read */
    char separator;
    bool may_label_rows, has_row_numbers; /* a first column, above which the header has no cell */
    ek_cells header, row;
} ek_table;

/* Finds the first line that has all the columns of one of some lists, such as "spec,sizes", which
 * end with NULL. Returns that list's number, or -1. */
int ek_find_header(const char *text, const char *const *lists, ek_table *table);

/* Fails if the header, which has just been found, has any name of the list twice. */
ek_status ek_check_unique(const ek_table *table, const char *list);

/* Moves to the next row that is no comment and not blank, or sets *is_at_end. */
ek_status ek_next_row(ek_table *table, bool *is_at_end);

/* The row's cell in a column, or NULL if the table has no such column. */
const char *ek_cell(const ek_table *table, const char *column);

/* These fail if the cell is empty, and the second unless it is a whole number from 1 to `most`. */
ek_status ek_filled_cell(const ek_table *table, const char *column, const char **cell);
ek_status ek_count_cell(const ek_table *table, const char *column, int64_t most, int64_t *count);

#endif
