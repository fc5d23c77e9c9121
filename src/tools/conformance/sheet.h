/* Operands for the checks of the BLAS and of expressions. A sheet is a vector or some matrices of
 * small whole numbers, with a layout and a residence that are drawn at random, and a shadow that
 * naive loops work on. */
#ifndef EK_TOOLS_CONFORMANCE_SHEET_H
#define EK_TOOLS_CONFORMANCE_SHEET_H

#include "tools/conformance/suite.h"

#include <complex.h>

/* One round of a check. The same check draws the same on every run. */
typedef struct {
    ek_suite *suite;
    ek_options options;
    ek_dtype dtype;
    int number;
    uint64_t draws;
    double tolerance; /* of results, relative to 1 or more; 0 if only a square root is inexact */
} ek_round;

/* From 0 to count - 1. */
int64_t ek_draw(ek_round *round, int64_t count);

/* Tiny in even rounds, and in odd ones up to `most`. */
int64_t ek_draw_extent(ek_round *round, int64_t most);

typedef struct {
    ek_view view; /* it has data once the sheet is published */
    int64_t shape[3], strides[3], stored;
    double complex *shadow; /* of all the storage, with NaN in the gaps */
    ek_tensor *storage;
} ek_test_matrix;

ek_status ek_make_sheet(ek_round *round, ek_dtype dtype, int rank, const int64_t *shape,
                        ek_test_matrix *sheet);

/* In the shadow. Indices that the sheet's rank lacks are ignored: `item` first, and then `column`.
 */
double complex *ek_sheet_at(const ek_test_matrix *sheet, int64_t item, int64_t row, int64_t column);

void ek_spoil_sheet(const ek_test_matrix *sheet); /* makes it all NaN */

/* Gives the library what the shadow has. */
ek_status ek_publish_sheet(ek_round *round, ek_test_matrix *sheet);

/* Fails unless all the storage, gaps too, is what the shadow has now. */
ek_status ek_compare_sheet(const ek_round *round, const ek_test_matrix *sheet);

/* An alpha or a beta: a number, a tensor or both, and now and then 0. */
typedef struct {
    ek_factor factor;
    double complex value;
    ek_test_matrix sheet;
} ek_drawn_factor;

ek_status ek_draw_factor(ek_round *round, bool is_real, ek_drawn_factor *drawn);

#endif
