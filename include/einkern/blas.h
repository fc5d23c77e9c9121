/* The BLAS on views and tensors, on any back end. For cblas_dgemm() and dgemm_(), see cblas.h.
 *
 * A vector is a view of rank 1 and a matrix one of rank 2, with any strides, managed or not. Sizes
 * come from the shapes. All have one type, f32, f64, c64 or c128, and EK_CONJUGATED on an input
 * conjugates it. A scalar result is a view of any rank with one element: if that is managed or on
 * the device, the call does not wait for it, and it can be a later call's factor.
 *
 * An output may overlap an input, but for ek_blas_swap(). Of `options`, which may be NULL, only the
 * context, the queue and the progress callback are used, and its alpha, beta and accumulator must
 * not be given.
 *
 * A wrong rank or extent is EK_ERROR_SHAPE, and a wrong type EK_ERROR_DTYPE. */
#ifndef EINKERN_BLAS_H
#define EINKERN_BLAS_H

#include <einkern/contract.h>

/* An alpha or a beta: `number`, times the one element of `tensor` if there is one. The tensor has
 * the operands' type or that of their real parts. With neither, alpha is 1 and beta is 0.
 *
 * With a beta of 0 the output's values do not count, even if they are NaN, and with an alpha of 0
 * those of the inputs do not. */
typedef struct ek_factor {
    ek_scalar number;
    const ek_view *tensor;
} ek_factor;

/* These two make a factor of a number alone. */
static inline ek_factor ek_by_complex(double real, double imaginary) {
    ek_factor made = {ek_complex(real, imaginary), NULL};
    return made;
}

static inline ek_factor ek_by(double real) {
    return ek_by_complex(real, 0);
}

/* `real` times the element of `view`. The factor points to the view, which must outlast it. */
static inline ek_factor ek_by_tensor(double real, const ek_view *view) {
    ek_factor made = {ek_real(real), view};
    return made;
}

/* What op(A) is. */
typedef enum ek_transposition {
    EK_NO_TRANSPOSE = 0,
    EK_TRANSPOSE = 1,
    EK_CONJUGATE_TRANSPOSE = 2
} ek_transposition;

typedef enum ek_triangle { EK_LOWER = 0, EK_UPPER = 1 } ek_triangle;
typedef enum ek_diagonal { EK_NON_UNIT = 0, EK_UNIT = 1 } ek_diagonal;
typedef enum ek_side { EK_LEFT = 0, EK_RIGHT = 1 } ek_side;

/* Level 1. */

/* The sum of |re| + |im| over x, and its 2-norm, which neither overflows nor underflows on the way.
 * The result has the type of x's real parts. */
EK_API ek_status ek_blas_asum(const ek_view *x, const ek_view *result, const ek_options *options);
EK_API ek_status ek_blas_nrm2(const ek_view *x, const ek_view *result, const ek_options *options);

/* The first index, from 0, of the largest |re| + |im|, as an i64. A NaN is the largest only in
 * first place. x must not be empty. */
EK_API ek_status ek_blas_iamax(const ek_view *x, const ek_view *result, const ek_options *options);

/* The sum of x * y, and that of conj(x) * y. */
EK_API ek_status ek_blas_dot(const ek_view *x, const ek_view *y, const ek_view *result,
                             const ek_options *options);
EK_API ek_status ek_blas_dotc(const ek_view *x, const ek_view *y, const ek_view *result,
                              const ek_options *options);

/* y += alpha x */
EK_API ek_status ek_blas_axpy(ek_factor alpha, const ek_view *x, const ek_view *y,
                              const ek_options *options);

/* y = x */
EK_API ek_status ek_blas_copy(const ek_view *x, const ek_view *y, const ek_options *options);

/* x *= alpha. Here alone, 0 times a NaN or an infinity is NaN. */
EK_API ek_status ek_blas_scal(ek_factor alpha, const ek_view *x, const ek_options *options);

/* Exchanges x and y, which must not overlap. */
EK_API ek_status ek_blas_swap(const ek_view *x, const ek_view *y, const ek_options *options);

/* Level 2. */

/* y = alpha op(A) x + beta y */
EK_API ek_status ek_blas_gemv(ek_transposition op, ek_factor alpha, const ek_view *a,
                              const ek_view *x, ek_factor beta, const ek_view *y,
                              const ek_options *options);

/* A += alpha x y', where y' is y as a row. With EK_CONJUGATED on y, this is gerc. */
EK_API ek_status ek_blas_ger(ek_factor alpha, const ek_view *x, const ek_view *y, const ek_view *a,
                             const ek_options *options);

/* ek_blas_gemv() for an m by n matrix that is 0 but for its main diagonal, `below` diagonals under
 * it and `above` over it. As in LAPACK, `band` is (below + above + 1) by n, and A(i, j) is
 * band(above + i - j, j). The elements in its corners that stand for nothing do not count. */
EK_API ek_status ek_blas_gbmv(ek_transposition op, int64_t below, int64_t above, ek_factor alpha,
                              const ek_view *band, const ek_view *x, ek_factor beta,
                              const ek_view *y, const ek_options *options);

/* Makes such a band from a matrix, with 0 in the corners. */
EK_API ek_status ek_blas_pack_band(int64_t below, int64_t above, const ek_view *a,
                                   const ek_view *band, const ek_options *options);

/* Level 3. */

/* C = alpha op(A) op(B) + beta C */
EK_API ek_status ek_blas_gemm(ek_transposition op_a, ek_transposition op_b, ek_factor alpha,
                              const ek_view *a, const ek_view *b, ek_factor beta, const ek_view *c,
                              const ek_options *options);

/* The same for each matrix along the first axis of three. An input may have one for all. */
EK_API ek_status ek_blas_gemm_batched(ek_transposition op_a, ek_transposition op_b, ek_factor alpha,
                                      const ek_view *a, const ek_view *b, ek_factor beta,
                                      const ek_view *c, const ek_options *options);

/* One triangle of C = alpha op(A) op(A)' + beta C, where ' transposes. The other keeps its values.
 * A complex A cannot have EK_CONJUGATE_TRANSPOSE. */
EK_API ek_status ek_blas_syrk(ek_triangle triangle, ek_transposition op, ek_factor alpha,
                              const ek_view *a, ek_factor beta, const ek_view *c,
                              const ek_options *options);

/* The same where ' conjugates too. Alpha and beta are real, and so is the diagonal afterwards. A
 * complex A cannot have EK_TRANSPOSE. */
EK_API ek_status ek_blas_herk(ek_triangle triangle, ek_transposition op, ek_factor alpha,
                              const ek_view *a, ek_factor beta, const ek_view *c,
                              const ek_options *options);

/* Overwrites B with the X for which op(A) X = alpha B, or from the right X op(A) = alpha B. Only
 * one triangle of A counts, and with EK_UNIT its diagonal is taken to be ones. A zero on the
 * diagonal is divided by. If a device fails in the middle, a B in its memory is left partly solved.
 */
EK_API ek_status ek_blas_trsm(ek_side side, ek_triangle triangle, ek_transposition op,
                              ek_diagonal diagonal, ek_factor alpha, const ek_view *a,
                              const ek_view *b, const ek_options *options);

#endif
