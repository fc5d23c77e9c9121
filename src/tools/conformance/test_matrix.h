/* Operands for the checks of the BLAS and of expressions. A test matrix is a scalar, a
 * vector, a matrix or a stack of matrices of small whole numbers. Its layout and its residence are
 * drawn at random. It has a shadow, a copy in double complex that the naive loops work on. */
#ifndef EK_TOOLS_CONFORMANCE_TEST_MATRIX_H
#define EK_TOOLS_CONFORMANCE_TEST_MATRIX_H

#include "tools/conformance/suite.h"

#include <complex.h>

/* One round of a check. A round draws the same random numbers on every run. */
typedef struct {
    ek_suite *suite;
    ek_options options;
    ek_dtype dtype;
    int number;
    uint64_t draws;
    double tolerance; /* of results, relative to 1 or more; 0 if only a square root is inexact */
} ek_round;

/* A random number from 0 to count - 1. */
int64_t ek_draw(ek_round *round, int64_t count);

/* A random extent: from 1 to 6 in even rounds, and from about most / 2 to `most` in odd ones. */
int64_t ek_draw_extent(ek_round *round, int64_t most);

typedef struct {
    ek_view view; /* it has data once the matrix is published */
    int64_t shape[3], strides[3], stored;
    double complex *shadow; /* of all the storage, with NaN in the gaps */
    ek_tensor *storage;
} ek_test_matrix;

ek_status ek_make_test_matrix(ek_round *round, ek_dtype dtype, int rank, const int64_t *shape,
                              ek_test_matrix *matrix);

/* An element of the shadow. Indices that the rank lacks are ignored: `item` first, and then
 * `column`. */
double complex *ek_test_element(const ek_test_matrix *matrix, int64_t item, int64_t row,
                                int64_t column);

void ek_spoil_test_matrix(const ek_test_matrix *matrix); /* makes the whole shadow NaN */

/* Copies the shadow into new storage, in a residence that is drawn, and points the view at it. */
ek_status ek_publish_test_matrix(ek_round *round, ek_test_matrix *matrix);

/* Fails unless all the storage, gaps included, agrees with the shadow. */
ek_status ek_compare_test_matrix(const ek_round *round, const ek_test_matrix *matrix);

/* An alpha or a beta: a number, a tensor or both, and now and then 0. */
typedef struct {
    ek_factor factor;
    double complex value;
    ek_test_matrix matrix;
} ek_drawn_factor;

ek_status ek_draw_factor(ek_round *round, bool is_real, ek_drawn_factor *drawn);

#endif
