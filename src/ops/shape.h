/* Lists of extents: their product, and how messages show them. */
#ifndef EK_OPS_SHAPE_H
#define EK_OPS_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

/* Returns false if the product does not fit. With a factor of 0 it always does. */
bool ek_checked_product(int count, const int64_t *factors, int64_t *product);

/* Small enough for a message to hold two. */
typedef struct {
    char text[256];
} ek_shape_text;

/* As NumPy writes a shape: "()", "(5,)", "(2, 3)". One that is too long ends in "...)". */
__attribute__((cold)) ek_shape_text ek_format_shape(int rank, const int64_t *extents);

#endif
