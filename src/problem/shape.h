/* Lists of extents: their product, their checks, and how messages show them. */
#ifndef EK_PROBLEM_SHAPE_H
#define EK_PROBLEM_SHAPE_H

#include "base/error.h"

#include <einkern/shape.h>

/* Returns false if the product does not fit. With a factor of 0 it always does. */
bool ek_checked_product(int count, const int64_t *factors, int64_t *product);

/* Small enough for a message to hold two. */
typedef struct {
    char text[256];
} ek_shape_text;

/* As NumPy writes a shape: "()", "(5,)", "(2, 3)". One that is too long ends in "...)". */
__attribute__((cold)) ek_shape_text ek_format_shape(int rank, const int64_t *extents);

static inline ek_status ek_check_result_rank(int rank) {
    if (rank > EK_MAX_RANK)
        return EK_FAIL(EK_ERROR_SHAPE, "the result would have %d axes, and the most is %d", rank,
                       EK_MAX_RANK);
    return EK_OK;
}

/* Fails unless an output, which passed ek_check_shape(), has the result's extents. */
ek_status ek_check_output_shape(const ek_shape *result, const ek_view *output);

#endif
