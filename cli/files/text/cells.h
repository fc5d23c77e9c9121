/* The lines of a text matrix, and their cells. */
#ifndef CLI_FILES_CELLS_H
#define CLI_FILES_CELLS_H

#include "numeral.h"
#include "outcome.h"

#include <inttypes.h>

/* Fails with a message about a line of a file. */
#define REFUSE(path, line, format, ...)                                                            \
    FAIL(FAILED, "%s: line %" PRId64 ": " format, path, line, __VA_ARGS__)

/* Takes a line, which ends in LF, CRLF or CR, from the front of a text. False if none is left. */
bool next_line(span *text, span *line);

typedef struct cell {
    span text; /* without its quotes and the blanks around it */
    bool is_quoted;
} cell;

/* Takes a cell from the front of a line. False at the line's end or at a comment. A separator of '
 * ' stands for a run of blanks. */
bool next_cell(span *line, char separator, cell *taken);

/* Whether the first character that is no blank is a #. That may begin a comment, or a cell. */
bool begins_with_hash(span line);

/* What a line's cells are. Places count from 1. */
typedef struct census {
    int64_t cells; /* up to the last that is not empty */
    int64_t of_kind[CELL_KINDS];
    int64_t filled, quoted; /* the second: those of the filled that are in quotes */
    int64_t unnamed;        /* the cells at the start that are empty, or stand for an empty name */
    int64_t last_word;      /* its place, or 0 */
    int64_t first_gap;      /* the place of an empty cell between two that are not, or 0 */
    int64_t integers;
    size_t number_bytes;
    cell first;
    bool is_split;         /* the line has the separator, if only at its end */
    bool counts_from_zero; /* after the unnamed cells come 0, 1, 2... and nothing else */
} census;

census count_cells(span line, char separator);

/* Whether a line has cells, and only punctuation in them. */
static inline bool is_punctuation(const census *line) {
    return line->filled > 0 && line->of_kind[FILLER] + line->of_kind[RULE] == line->filled;
}

#endif
