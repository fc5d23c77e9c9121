/* Splitting lines into cells, and finding cells by their column's name. */
#include "tools/tuner/table.h"

#include "base/error.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Copies one cell without its quotes, and returns where the next begins, or NULL for an open quote.
 */
static const char *copy_cell(const char *from, const char *end, char separator, char **to) {
    while (from < end && *from == ' ')
        from++;
    char *const begin = *to;
    bool is_quoted = from < end && *from == '"';
    for (from += is_quoted; from < end && (is_quoted || *from != separator); from++)
        if (is_quoted && *from == '"' && (from + 1 == end || from[1] != '"'))
            is_quoted = false;
        else
            *(*to)++ = *(from += is_quoted && *from == '"');
    while (*to > begin && strchr(" \t", (*to)[-1]))
        --*to;
    *(*to)++ = '\0';
    return is_quoted ? NULL : from + (from < end);
}

/* Empty cells at the end do not count. */
static ek_status split(ek_line line, char separator, ek_cells *row) {
    if (line.length >= (int)sizeof row->text - EK_MAX_COLUMNS)
        return EK_FAIL(EK_ERROR_FILE, "it is longer than any row can be");
    const char *from = line.text, *const end = from + line.length;
    char *to = row->text;
    row->count = 0;
    for (int column = 0; from < end; column++) {
        char *const cell = to;
        if (!(from = copy_cell(from, end, separator, &to)))
            return EK_FAIL(EK_ERROR_FILE, "a quote is not closed");
        if (column >= EK_MAX_COLUMNS && *cell)
            return EK_FAIL(EK_ERROR_FILE, "it has more than %d cells", EK_MAX_COLUMNS);
        if (column < EK_MAX_COLUMNS)
            row->cells[column] = cell;
        row->count = *cell ? column + 1 : row->count;
    }
    return EK_OK;
}

static int count_columns(const ek_cells *header, const char *name, size_t length) {
    int count = 0;
    for (int i = 0; i < header->count; i++)
        count += strlen(header->cells[i]) == length && memcmp(header->cells[i], name, length) == 0;
    return count;
}

static bool has_columns(const ek_cells *header, const char *list) {
    for (; ek_has_assignment(&list); list += strcspn(list, ","))
        if (count_columns(header, list, strcspn(list, ",")) == 0)
            return false;
    return true;
}

ek_status ek_check_unique(const ek_table *table, const char *list) {
    for (; ek_has_assignment(&list); list += strcspn(list, ","))
        if (count_columns(&table->header, list, strcspn(list, ",")) > 1)
            return EK_FAIL(EK_ERROR_FILE, "line %d: two columns are named '%.*s'",
                           table->line.number, (int)strcspn(list, ","), list);
    return EK_OK;
}

int ek_find_header(const char *text, const char *const *lists, ek_table *table) {
    for (table->line = (ek_line){.rest = text}; ek_next_line(&table->line);)
        for (const char *separator = "\t;,| "; *separator; separator++) {
            if (split(table->line, table->separator = *separator, &table->header) != EK_OK)
                continue;
            for (int i = 0; i < table->header.count; i++)
                ek_lower_case((char *)table->header.cells[i], SIZE_MAX);
            /* R quotes its header, and with spaces between cells pandas indents its own. */
            table->has_row_numbers = false;
            table->may_label_rows = *table->line.text == '"' || *table->line.text == ' ';
            for (int list = 0; lists[list]; list++)
                if (has_columns(&table->header, lists[list]) && *table->header.cells[0] != '#')
                    return list;
        }
    return -1;
}

/* What a spreadsheet saves for a number that it cannot show: ####, #N/A, #DIV/0! and the like. */
static bool is_lost_value(const char *cell) {
    const size_t hashes = strspn(cell, "#");
    const char *const name = cell + hashes;
    if (!*name)
        return hashes > 1;
    return hashes == 1 && strpbrk(name, "/!?") &&
           !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0!?")];
}

/* A line that begins with a # is a comment, unless that is a lost value and the rest could be a
 * row's, which always has a number. A spreadsheet quotes a comment that has the separator in it. */
static bool is_comment(const ek_table *table) {
    const ek_cells *const row = &table->row;
    if (*ek_trimmed(table->line).text != '#')
        return row->count == 1 && *row->cells[0] == '#';
    if (row->count == 0 || !is_lost_value(row->cells[0]) || row->count > table->header.count ||
        (table->separator == ' ' && row->count < table->header.count))
        return true;
    for (int i = 1; i < row->count; i++)
        if (strpbrk(row->cells[i], "0123456789") || is_lost_value(row->cells[i]))
            return false;
    return true;
}

/* Splits the latest line. A quoted cell may go on in the following ones, which it takes too. */
static ek_status split_row(ek_table *table) {
    ek_line whole = table->line, last = table->line;
    const ek_status status = split(whole, table->separator, &table->row);
    if (status == EK_OK || *ek_trimmed(whole).text == '#') {
        table->row.count = status == EK_OK ? table->row.count : 0;
        return EK_OK;
    }
    while (whole.length < (int)sizeof table->row.text && ek_next_line(&last)) {
        whole.length = (int)(last.text - whole.text) + last.length;
        if (memchr(last.text, '"', (size_t)last.length) &&
            split(whole, table->separator, &table->row) == EK_OK) {
            table->line.rest = last.rest;
            table->line.number = last.number;
            return EK_OK;
        }
    }
    return split(table->line, table->separator, &table->row);
}

/* R's write.table() and pandas put a number before each row, and no name above it. */
static void drop_row_number(ek_table *table) {
    ek_cells *const row = &table->row;
    if (table->may_label_rows && row->count == table->header.count + 1 &&
        ek_parse_integer(row->cells[0], &(int64_t){0}))
        table->has_row_numbers = true;
    table->may_label_rows = false; /* the first row decides */
    if (table->has_row_numbers)
        memmove(row->cells, row->cells + 1, (size_t)--row->count * sizeof *row->cells);
}

ek_status ek_next_row(ek_table *table, bool *is_at_end) {
    do {
        *is_at_end = !ek_next_line(&table->line);
        EK_TRY(split_row(table));
        if (is_comment(table))
            table->row.count = 0;
    } while (!*is_at_end && table->row.count == 0);
    if (!*is_at_end)
        drop_row_number(table);
    if (table->row.count > table->header.count)
        return EK_FAIL(
            EK_ERROR_FILE,
            "it has %d cells, but the header has %d: quote any that has the separator in it",
            table->row.count, table->header.count);
    return EK_OK;
}

const char *ek_cell(const ek_table *table, const char *column) {
    for (int i = 0; i < table->header.count; i++)
        if (strcmp(table->header.cells[i], column) == 0)
            return i < table->row.count ? table->row.cells[i] : "";
    return NULL;
}

ek_status ek_filled_cell(const ek_table *table, const char *column, const char **cell) {
    *cell = ek_cell(table, column);
    return *cell && **cell ? EK_OK : EK_FAIL(EK_ERROR_FILE, "it has nothing under '%s'", column);
}

ek_status ek_count_cell(const ek_table *table, const char *column, int64_t most, int64_t *count) {
    const char *cell;
    EK_TRY(ek_filled_cell(table, column, &cell));
    if (!ek_parse_whole_number(cell, count) || *count < 1 || *count > most)
        return EK_FAIL(EK_ERROR_FILE,
                       "%s must be a whole number from 1 to %" PRId64 ", but is '%.64s'%s", column,
                       most, cell,
                       isdigit((unsigned char)*cell) && strpbrk(cell, ".,' ")
                           ? "; leave out any thousands separators"
                           : "");
    return EK_OK;
}
