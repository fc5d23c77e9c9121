/* The numbers of a text matrix. */
#ifndef CLI_FILES_ROWS_H
#define CLI_FILES_ROWS_H

#include "files/format.h"

/* Checks a file, which is all in memory as UTF-8, and finds its shape. With an array of that shape,
 * it fills that too. */
outcome read_matrix(const input_file *file, ek_shape *shape, tensor *array);

#endif
