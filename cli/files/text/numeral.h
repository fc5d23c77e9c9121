/* What is written in one cell of a text matrix: a number, or something in its place. */
#ifndef CLI_FILES_NUMERAL_H
#define CLI_FILES_NUMERAL_H

#include "files/span.h"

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

typedef enum cell_kind {
    EMPTY,
    NUMBER,
    DAMAGED, /* meant as a value, but no number: $5, 1.2.3, #DIV/0! */
    DATE,    /* 2024-01-31, perhaps with a time */
    MISSING, /* a word for a value that is not there: NA, null */
    FILLER,  /* punctuation, which may stand for a value or only decorate: --, ?, ***, #### */
    RULE,    /* part of a line that is drawn under a title: -----, ==, --: */
    WORD,
    CELL_KINDS
} cell_kind;

cell_kind kind_of(span text);

/* Whether the text begins with what a spreadsheet shows for a formula that has failed. */
bool begins_with_error_value(span text);

#endif
