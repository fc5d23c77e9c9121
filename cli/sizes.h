/* The operands of a spec, shaped by --sizes and not by files. */
#ifndef CLI_SIZES_H
#define CLI_SIZES_H

#include "tensor.h"

/* `sizes` is like "i=8,j=9,...=2x3", or NULL, and must name each label of the spec exactly once.
 * Sets the shapes of the inputs and the result, and allocates no elements. Call operands_free()
 * whatever the outcome. */
outcome operands_from_sizes(const char *spec, const char *sizes, ek_dtype dtype, operands *all);

#endif
