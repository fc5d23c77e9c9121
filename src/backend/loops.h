/* Levels 1 and 2 of the BLAS on host memory, in f32, f64, c64 and c128.
 *
 * Such a call takes nanoseconds or is bound by memory, and a caller such as LAPACK changes the
 * shape from each call to the next, so a cached plan would not be repaid. These loops therefore
 * have no descriptor and no plan, and cannot fail. */
#ifndef EK_BACKEND_LOOPS_H
#define EK_BACKEND_LOOPS_H

#include "base/dtype.h"

#include <math.h>

/* Element i is at data + i * step, in elements. */
typedef struct {
    void *data;
    int64_t step;
} ek_vector;

/* Where a step is 0, elements are taken one after another, so an update sees the one before it. */
typedef enum {
    /* These return an ek_outcome and write nothing. */
    EK_LOOP_DOT,           /* the sum of x * y: real and imaginary */
    EK_LOOP_DOT_CONJUGATE, /* of conj(x) * y */
    EK_LOOP_ABSOLUTE_SUM,  /* of |re| + |im| of x */
    EK_LOOP_SQUARES, /* of |x / unit|^2, and that unit: a power of two that keeps it in range */
    EK_LOOP_LARGEST, /* the largest |re| + |im| that is no NaN, or -1, and its first index */
    /* These write, and take `scalars`: alpha, then beta; or h0 to h3. */
    EK_LOOP_SCALE, /* y = alpha y */
    EK_LOOP_AXPY,  /* y = alpha x + y */
    EK_LOOP_AXPBY, /* y = alpha x + beta y */
    EK_LOOP_AX,    /* y = alpha x */
    EK_LOOP_COPY,  /* y = x */
    EK_LOOP_SWAP,
    EK_LOOP_ROTATE, /* x, y = h0 x + h1 y, h2 x + h3 y, where h is real */
    EK_LOOPS
} ek_loop;

/* What a loop returns: one or two numbers, in the order that ek_loop lists them. */
typedef struct {
    double first, second;
} ek_outcome;

/* A loop with one vector is given it as both x and y. */
typedef ek_outcome (*ek_loop_fn)(int64_t n, ek_vector x, ek_vector y, const ek_value *scalars);

typedef struct {
    int64_t n;
    ek_vector x, y;
    const ek_value *scalars;
} ek_vector_task;

static inline double ek_norm_from(ek_outcome squares) {
    return sqrt(squares.first) * squares.second;
}

/* The index of the largest element of x, from the outcome of EK_LOOP_LARGEST. As in the reference
 * BLAS, a NaN is the largest only if it is the first element. */
static inline int64_t ek_index_from(ek_outcome largest, ek_dtype dtype, const void *x) {
    const bool is_complex = ek_is_complex(dtype);
    const float *const narrow = x;
    const double *const wide = x;
    const bool starts_with_nan = ek_alignment_of(dtype) == sizeof(float)
                                     ? isunordered(narrow[0], narrow[is_complex])
                                     : isunordered(wide[0], wide[is_complex]);
    return starts_with_nan ? 0 : (int64_t)largest.second;
}

/* A matrix that is stored column by column: in full, as a band or packed. Element (i, j) exists if
 * -above <= i - j <= below, and is then at
 *
 *     data + i * down + j * across + growth * j * (j - 1) / 2
 *
 * For the BLAS's column-major storage of an n x n matrix at `a`, down is 1, and:
 *
 *                    in memory, for n = 3              data        across    growth
 *     full           00 10 20 | 01 11 21 | 02 12 22    a           lda        0
 *     tridiagonal    -- 00 10 | 01 11 21 | 12 22 --    a + above   lda - 1    0
 *     packed upper   00 | 01 11 | 02 12 22             a           1          1
 *     packed lower   00 10 20 | 11 21 | 22             a           n - 1     -1
 */
typedef struct {
    void *data;
    int64_t rows, columns, below, above;
    int64_t down, across, growth;
} ek_columns;

static inline bool ek_is_full(const ek_columns *a) {
    return a->below >= a->rows - 1 && a->above >= a->columns - 1 && a->growth == 0;
}

/* In all but the two general loops, the matrix is square, and only one side of its diagonal is
 * stored. */
typedef enum {
    EK_GENERAL_PRODUCT,    /* y = alpha op(A) x + beta y; a beta of 0 does not read y */
    EK_SYMMETRIC_PRODUCT,  /* the same; Hermitian if complex */
    EK_TRIANGULAR_PRODUCT, /* y = op(A) y */
    EK_TRIANGULAR_SOLVE,   /* y = inverse(op(A)) y */
    EK_GENERAL_UPDATE,     /* A += alpha x y' */
    EK_SYMMETRIC_UPDATE,   /* the same; the diagonal becomes real */
    EK_SYMMETRIC_UPDATE_2, /* and A += conj(alpha) y x' */
    EK_COLUMN_LOOPS
} ek_column_loop;

typedef struct {
    ek_columns a;
    ek_vector x, y;
    ek_value alpha, beta;
    bool transposes, has_unit_diagonal;
    /* In a product or a solve, `conjugates` applies to A. In an update it applies to the vector
     * that runs down a column, and `conjugates_across` to the vector that runs across the
     * columns. */
    bool conjugates, conjugates_across;
    bool conjugates_x; /* in a general product */
    /* A symmetric product or update leaves out the columns before this one, and its matrix may have
     * more rows than columns. So it can be given any panel of a larger matrix. */
    int64_t first_column;
} ek_column_task;

/* Whether a vector runs down the columns, so that the kernel goes through it for each. */
static inline bool ek_rereads_x(ek_column_loop loop, const ek_column_task *task) {
    return loop == EK_GENERAL_PRODUCT ? task->transposes
                                      : loop == EK_SYMMETRIC_PRODUCT || loop >= EK_GENERAL_UPDATE;
}

static inline bool ek_rereads_y(ek_column_loop loop, const ek_column_task *task) {
    return loop == EK_GENERAL_PRODUCT ? !task->transposes
                                      : loop != EK_GENERAL_UPDATE && loop != EK_SYMMETRIC_UPDATE;
}

/* Whether a band's columns are too short to be worth taking by vectors. */
static inline bool ek_has_short_columns(const ek_columns *a) {
    return a->below + a->above < 8;
}

/* Whether such a vector is strided, and is better copied first, as run_columns() does. The kernel
 * of a full general product makes its own copy. */
static inline bool ek_repays_copies(ek_column_loop loop, const ek_column_task *task) {
    enum { LEAST_SIDE = 8 };
    const ek_columns *const a = &task->a;
    return ((task->x.step != 1 && ek_rereads_x(loop, task)) ||
            (task->y.step != 1 && ek_rereads_y(loop, task))) &&
           a->down == 1 && a->rows >= LEAST_SIDE && a->columns >= LEAST_SIDE / 2 &&
           !ek_has_short_columns(a) && (loop != EK_GENERAL_PRODUCT || !ek_is_full(a));
}

/* Threads share a full matrix's product by cutting y. If y has at most this many bytes, they cut
 * the sum instead. */
enum { EK_SHORT_BYTES = 384 };

/* One type's loops, on the calling thread. */
typedef struct {
    ek_loop_fn vectors[EK_LOOPS];
    void (*columns[EK_COLUMN_LOOPS])(const ek_column_task *task);
} ek_loops;

#endif
