/* Where the numbers are in a text: below its titles and headers, and beside its labels.
 *
 *     Run 7            a title
 *     ,a,b             the header. Its empty cell shows that one column holds labels
 *     0,1.5,2.5        the body, with two columns of numbers
 *     1,3.5,4.5
 */
#ifndef CLI_FILES_LAYOUT_H
#define CLI_FILES_LAYOUT_H

#include "cells.h"

typedef struct text_layout {
    char separator;
    int64_t header_line;  /* from 1: the last title or header, or 0 if there is none */
    int64_t header_cells; /* up to its last that is not empty */
    span body;            /* all that follows that line */
    int64_t labels;       /* the cells at the start of each row that are no part of the matrix */
    int64_t columns;      /* the others; 0 if no line has a number */
    int64_t columns_line; /* the line that shows how many they are: the header, or the first row */
} text_layout;

/* `decimal_mark` is the user's, or 0. Fails if a column could be either labels or numbers. */
outcome find_layout(const char *path, span text, char decimal_mark, text_layout *layout);

#endif
