/* The text that Octave's `save` writes by default. Its comments say what its numbers mean:
 *
 *     # name: a
 *     # type: matrix
 *     # rows: 2
 *     # columns: 2
 *
 * Only real scalars and matrices are written row by row. A sparse matrix is a list of places and
 * values, a diagonal one is its diagonal, a range is its ends and its step, and so on. */
#ifndef CLI_FILES_OCTAVE_H
#define CLI_FILES_OCTAVE_H

#include "cells.h"

/* The extents that the comments declare, or -1. */
typedef struct octave_shape {
    int64_t rows, columns;
} octave_shape;

/* Fails if the text is Octave's, and is not one variable that is written row by row. */
outcome check_octave_comments(const char *path, span text, octave_shape *declared);

#endif
