/* Level 2 of the drop-in: checking the arguments, and describing the matrix to the loops of
 * backend/loops.h. Those go column by column, so a row-major matrix is given as its transpose. */
#include "blas/host.h"
#include "blas/routines.h"

#define SWAP(type, x, y)                                                                           \
    do {                                                                                           \
        const type was = (x);                                                                      \
        (x) = (y);                                                                                 \
        (y) = was;                                                                                 \
    } while (0)

/* Describes any of the three kinds of storage as an ek_columns. Column-major, with n = 3:
 *
 *     a band with one diagonal each side     --  a01 a12     A(i, j) is in row above + i - j
 *                                            a00 a11 a22     of column j
 *                                            a10 a21 --
 *
 *     a packed upper triangle     a00 | a01 a11 | a02 a12 a22     at i + j (j + 1) / 2
 *     a packed lower triangle     a00 a10 a20 | a11 a21 | a22     at i + j (2 n - j - 1) / 2
 */
static inline ek_columns columns_of(blas_call call, blas_storage storage, blas_matrix given,
                                    int64_t m, int64_t n, int64_t below, int64_t above) {
    void *const data = (void *)given.data;
    ek_columns a = blas_is_row_major(call)
                       ? (ek_columns){data, n, m, above, below, 1, given.leading, 0}
                       : (ek_columns){data, m, n, below, above, 1, given.leading, 0};
    if (storage == BLAS_BANDED) {
        a.data = (char *)data + a.above * ek_size_of(call.dtype);
        a.across--;
    } else if (storage == BLAS_PACKED) {
        a.across = a.below == 0 ? 1 : n - 1;
        a.growth = a.below == 0 ? 1 : -1;
    }
    return a;
}

static inline ek_columns triangle_of(blas_call call, const blas_square *a) {
    const int64_t width = a->storage == BLAS_BANDED ? a->k : a->n;
    const bool is_upper = a->uplo == CblasUpper;
    return columns_of(call, a->storage, a->a, a->n, a->n, is_upper ? 0 : width,
                      is_upper ? width : 0);
}

/* `n` and `leading` are the positions of those arguments. */
static blas_faults check_square(const blas_square *a, int n, int leading) {
    const bool is_band = a->storage == BLAS_BANDED;
    return blas_fault(1, !blas_is_uplo(a->uplo)) | blas_fault(n, a->n < 0) |
           blas_fault(n + 1, is_band && a->k < 0) |
           blas_fault(leading, a->storage != BLAS_PACKED &&
                                   a->a.leading < (is_band ? a->k + 1 : ek_max(a->n, 1)));
}

/* gemv as a planned contraction, in place of the loops. The engine splits a long sum, which keeps
 * its rounding error small and lets threads share it. It also serves an alpha of 0, and then only
 * scales y. */
__attribute__((noinline)) static void multiply_by_engine(ek_dtype dtype,
                                                         const ek_column_task *task) {
    const ek_matrix a = ek_transposed_if(
        task->transposes, (ek_matrix){task->a.rows, task->a.columns, 1, task->a.across});
    ek_problem problem;
    ek_problem_of_product(&problem, dtype, a, (ek_matrix){a.columns, 1, task->x.step, 0},
                          (ek_matrix){a.rows, 1, task->y.step, 0});
    problem.conjugate[EK_A] = task->conjugates && ek_is_complex(dtype);
    blas_run_problem(&problem, &(ek_call){.data = {task->a.data, task->x.data, task->y.data},
                                          .alpha = task->alpha,
                                          .beta = task->beta});
}

static inline void multiply(blas_call call, ek_column_loop loop, int op, ek_columns a, ek_vector x,
                            ek_vector y, const blas_scalars *scalars) {
    if (a.rows == 0 || a.columns == 0)
        return;
    const bool is_general = loop == EK_GENERAL_PRODUCT;
    const bool transposes = is_general && blas_transposes(op) != blas_is_row_major(call);
    const int64_t terms = transposes ? a.rows : a.columns,
                  outputs = transposes ? a.columns : a.rows;
    const ek_column_task task = {.a = a,
                                 .x = blas_vector(call.dtype, terms, x),
                                 .y = blas_vector(call.dtype, outputs, y),
                                 .alpha = scalars->alpha,
                                 .beta = scalars->beta,
                                 .transposes = transposes,
                                 .conjugates =
                                     is_general ? blas_conjugates(op) : blas_is_row_major(call)};
    if (EK_UNLIKELY(ek_is_zero(&scalars->alpha, call.dtype) ||
                    (is_general && terms >= blas_started_host()->long_sum && ek_is_full(&a) &&
                     outputs * ek_size_of(call.dtype) > EK_SHORT_BYTES)))
        multiply_by_engine(call.dtype, &task);
    else
        blas_run_columns(call.dtype, loop, &task);
}

void blas_gemv(blas_call call, int op, int64_t m, int64_t n, blas_matrix a, ek_vector x,
               ek_vector y, const blas_scalars *scalars) {
    if (!blas_refuses(call, blas_fault(1, !blas_is_op(op)) | blas_fault(2, m < 0) |
                                blas_fault(3, n < 0) |
                                blas_fault(6, blas_is_cramped(call, a, CblasNoTrans, m, n)) |
                                blas_fault(8, x.step == 0) | blas_fault(11, y.step == 0)))
        multiply(call, EK_GENERAL_PRODUCT, op, columns_of(call, BLAS_FULL, a, m, n, m, n), x, y,
                 scalars);
}

void blas_gbmv(blas_call call, int op, int64_t m, int64_t n, int64_t kl, int64_t ku, blas_matrix a,
               ek_vector x, ek_vector y, const blas_scalars *scalars) {
    if (!blas_refuses(call, blas_fault(1, !blas_is_op(op)) | blas_fault(2, m < 0) |
                                blas_fault(3, n < 0) | blas_fault(4, kl < 0) |
                                blas_fault(5, ku < 0) | blas_fault(8, a.leading < kl + ku + 1) |
                                blas_fault(10, x.step == 0) | blas_fault(13, y.step == 0)))
        multiply(call, EK_GENERAL_PRODUCT, op, columns_of(call, BLAS_BANDED, a, m, n, kl, ku), x, y,
                 scalars);
}

void blas_symmetric_product(blas_call call, const blas_square *a, ek_vector x, ek_vector y,
                            const blas_scalars *scalars) {
    const int shift = a->storage;
    if (!blas_refuses(call, check_square(a, 2, 5 + shift) | blas_fault(7 + shift, x.step == 0) |
                                blas_fault(10 + shift, y.step == 0)))
        multiply(call, EK_SYMMETRIC_PRODUCT, CblasNoTrans, triangle_of(call, a), x, y, scalars);
}

void blas_triangular_vector(blas_call call, ek_column_loop loop, int op, int diag,
                            const blas_square *a, ek_vector x) {
    const int shift = a->storage;
    if (blas_refuses(call, check_square(a, 4, 6 + shift) | blas_fault(2, !blas_is_op(op)) |
                               blas_fault(3, !blas_is_diag(diag)) |
                               blas_fault(8 + shift, x.step == 0)) ||
        a->n == 0)
        return;
    const ek_column_task task = {.a = triangle_of(call, a),
                                 .y = blas_vector(call.dtype, a->n, x),
                                 .transposes = blas_transposes(op) != blas_is_row_major(call),
                                 .has_unit_diagonal = diag == CblasUnit,
                                 .conjugates = blas_conjugates(op)};
    blas_run_columns(call.dtype, loop, &task);
}

/* A rank-1 or rank-2 update. A row-major A is updated as its transpose, and the transpose of x y'
 * is conj(y) conj(x)', so the two vectors change places and take their conjugations with them. */
static void update(blas_call call, ek_column_loop loop, ek_column_task *task) {
    if (task->a.rows == 0 || task->a.columns == 0 || ek_is_zero(&task->alpha, call.dtype))
        return;
    if (blas_is_row_major(call)) {
        SWAP(ek_vector, task->x, task->y);
        SWAP(bool, task->conjugates, task->conjugates_across);
    }
    task->x = blas_vector(call.dtype, task->a.rows, task->x);
    task->y = blas_vector(call.dtype, task->a.columns, task->y);
    blas_run_columns(call.dtype, loop, task);
}

void blas_ger(blas_call call, bool conjugates, int64_t m, int64_t n, ek_value alpha, ek_vector x,
              ek_vector y, blas_matrix a) {
    if (!blas_refuses(call, blas_fault(1, m < 0) | blas_fault(2, n < 0) |
                                blas_fault(5, x.step == 0) | blas_fault(7, y.step == 0) |
                                blas_fault(9, blas_is_cramped(call, a, CblasNoTrans, m, n))))
        update(call, EK_GENERAL_UPDATE,
               &(ek_column_task){columns_of(call, BLAS_FULL, a, m, n, m, n), x, y, alpha,
                                 .conjugates_across = conjugates});
}

void blas_symmetric_update(blas_call call, const blas_square *a, ek_value alpha, ek_vector x,
                           const ek_vector *y) {
    if (!blas_refuses(call, check_square(a, 2, y ? 9 : 7) | blas_fault(5, x.step == 0) |
                                blas_fault(7, y && y->step == 0)))
        update(call, y ? EK_SYMMETRIC_UPDATE_2 : EK_SYMMETRIC_UPDATE,
               &(ek_column_task){triangle_of(call, a), x, y ? *y : x, alpha,
                                 .conjugates_across = true});
}
