/* The descriptor's three-dimension case, made straight from three matrices.
 *
 * A product of 4 by 4 matrices takes a few nanoseconds, and the general way to its canonical form
 * would take many times that. Ordinary matrices have no dimension to drop, reverse, sort or fold:
 * m, n and k are canonical as they stand. */
#ifndef EK_PROBLEM_MATRICES_H
#define EK_PROBLEM_MATRICES_H

#include "base/dtype.h"
#include "problem/routine.h"

#include <einkern/view.h>

/* Whether a view is a valid matrix in host memory, with extents from 2 and strides from 1, all too
 * small to overflow anything. */
static inline bool ek_read_matrix(const ek_view *view, ek_matrix *matrix, ek_span *span) {
    if (EK_UNLIKELY(!view || view->rank != 2 || !view->shape || !ek_is_dtype(view->dtype)))
        return false;
    const int64_t rows = view->shape[0], columns = view->shape[1];
    *matrix = view->strides ? (ek_matrix){rows, columns, view->strides[0], view->strides[1]}
                            : (ek_matrix){rows, columns, columns, 1};
    const uint64_t sizes = ((uint64_t)rows - 2) | ((uint64_t)columns - 2) |
                           ((uint64_t)matrix->row_stride - 1) |
                           ((uint64_t)matrix->column_stride - 1);
    if (EK_UNLIKELY(sizes >> 20 | (view->flags & ~(uint64_t)EK_CONJUGATED) |
                    (uint64_t)view->offset | view->reserved[0] | view->reserved[1]))
        return false;
    const int64_t last = (rows - 1) * matrix->row_stride + (columns - 1) * matrix->column_stride;
    *span = (ek_span){0, (last + 1) * ek_size_of(view->dtype)};
    return true;
}

/* Makes the canonical problem of C = A B and its spans, if all three are ordinary matrices that fit
 * together. If it returns false, the caller takes the general way, which runs the call or says what
 * is wrong with it. */
static inline bool ek_lower_matrices(const ek_view *const views[EK_OPERANDS], ek_problem *problem,
                                     ek_span spans[EK_OPERANDS]) {
    ek_matrix a, b, c;
    if (EK_UNLIKELY(!ek_read_matrix(views[EK_A], &a, &spans[EK_A]) ||
                    !ek_read_matrix(views[EK_B], &b, &spans[EK_B]) ||
                    !ek_read_matrix(views[EK_C], &c, &spans[EK_C]) || views[EK_C]->flags ||
                    a.rows != c.rows || b.columns != c.columns || a.columns != b.rows ||
                    (c.row_stride < c.columns * c.column_stride &&
                     c.column_stride < c.rows * c.row_stride)))
        return false;
    ek_problem_of_product(problem, views[EK_C]->dtype, a, b, c);
    return true;
}

#endif
