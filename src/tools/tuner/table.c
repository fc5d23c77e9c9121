/* Splitting lines into cells, and finding cells by their column's name. */
#include "tools/tuner/table.h"

#include "base/error.h"
#include "base/text.h"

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

static bool has_columns(const ek_cells *header, const char *list) {
    int missing = 1;
    for (const char *at = list; *at; at++)
        missing += *at == ',';
    for (int i = 0; i < header->count; i++)
        missing -= *header->cells[i] && ek_is_listed(list, header->cells[i]);
    return missing == 0;
}

int ek_find_header(const char *text, const char *const *lists, ek_table *table) {
    for (table->line = (ek_line){.rest = text}; ek_next_line(&table->line);)
        for (const char *separator = "\t;,| "; *separator; separator++) {
            if (split(table->line, table->separator = *separator, &table->header) != EK_OK)
                continue;
            for (int i = 0; i < table->header.count; i++)
                ek_lower_case((char *)table->header.cells[i], SIZE_MAX);
            for (int list = 0; lists[list]; list++)
                if (has_columns(&table->header, lists[list]) && *table->header.cells[0] != '#')
                    return list;
        }
    return -1;
}

ek_status ek_next_row(ek_table *table, bool *is_at_end) {
    do {
        *is_at_end = !ek_next_line(&table->line);
        const bool is_comment = *ek_trimmed(table->line).text == '#';
        EK_TRY(
            split(is_comment ? (ek_line){.text = ""} : table->line, table->separator, &table->row));
    } while (!*is_at_end && table->row.count == 0);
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
    if (!ek_parse_integer(cell, count) || *count < 1 || *count > most)
        return EK_FAIL(EK_ERROR_FILE,
                       "%s must be a whole number from 1 to %" PRId64 ", but is '%.64s'", column,
                       most, cell);
    return EK_OK;
}
