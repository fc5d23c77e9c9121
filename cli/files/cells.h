/* The lines of a text matrix, their cells, and the numbers in those. */
#ifndef CLI_FILES_CELLS_H
#define CLI_FILES_CELLS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct span {
    const char *begin, *end;
} span;

/* Takes a line, which ends in LF, CRLF or CR, from the front of a text. False if none is left. */
bool next_line(span *text, span *line);

typedef struct cell {
    span text; /* without its quotes and the blanks around it */
    bool is_quoted;
} cell;

/* The same for a line's cells, up to any comment. A separator of ' ' stands for a run of blanks. */
bool next_cell(span *line, char separator, cell *taken);

typedef struct numeral {
    double parts[2];
    int64_t integer;
    bool is_integer; /* it is written as one, and fits */
    bool is_complex;
    char decimal_mark;   /* '.', ',' or 0 */
    bool may_be_grouped; /* the mark could also set off thousands, as in 1,234 */
} numeral;

/* Reads "-7", "1.5", "1,5", "1e-3", "1D+03", "nan", "inf", "true", "(1+2j)" and the like. */
bool read_numeral(span text, numeral *found);

/* Whether a cell can only be meant as data: a number, a damaged one, or a mark for a missing one.
 */
bool looks_like_data(span text);

#endif
