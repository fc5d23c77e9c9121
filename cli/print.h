/* Row-major tensors on stdout. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include "tensor.h"

/* For people: nested and aligned as NumPy prints, with the middle of a large tensor left out. */
void print_tensor(const tensor *array);

/* For programs: {"dtype": ..., "shape": ...}, and every element under "values" if asked. */
void print_tensor_json(const tensor *array, bool with_values);

#endif
