/* Small tensors, lists and expected values, written in place. Each lasts to the end of its block.
 */
#ifndef TESTS_LITERALS_H
#define TESTS_LITERALS_H

#include "support/check.h"

/* These two expand to a count and an array. */
#define SHAPE(...) COUNT_OF(((int64_t[]){__VA_ARGS__})), ((const int64_t[]){__VA_ARGS__})
#define LIST(...) COUNT_OF(((int32_t[]){__VA_ARGS__})), ((const int32_t[]){__VA_ARGS__})

#define VALUES(...) ((double[]){__VA_ARGS__})

/* Dense views of doubles: TENSOR(VALUES(1, 2, 3, 4), 2, 2). SHAPED() has no data. */
#define TENSOR(data, ...) ek_dense(data, EK_F64, SHAPE(__VA_ARGS__))
#define SCALAR(data) ek_dense(data, EK_F64, 0, NULL)
#define SHAPED(...) TENSOR(NULL, __VA_ARGS__)

/* The address of a view that is written in place. */
#define VIEW(view) ((const ek_view[]){view})

/* Expands to a count and an array of views. */
#define INPUTS(...) COUNT_OF(((ek_view[]){__VA_ARGS__})), ((const ek_view[]){__VA_ARGS__})

#define assert_values(actual, ...)                                                                 \
    assert_memory_equal(actual, VALUES(__VA_ARGS__), sizeof VALUES(__VA_ARGS__))

#define assert_shape(shape, ...)                                                                   \
    do {                                                                                           \
        const int64_t expected_extents[] = {__VA_ARGS__};                                          \
        assert_int_equal((shape).rank, COUNT_OF(expected_extents));                                \
        assert_memory_equal((shape).extents, expected_extents, sizeof expected_extents);           \
    } while (0)

/* Whole numbers from -9 to 9 in no pattern, so that sums of their products are exact. */
static inline void fill_with_digits(double *values, int count, uint32_t seed) {
    for (int i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = (double)((seed >> 16) % 19) - 9;
    }
}

#endif
