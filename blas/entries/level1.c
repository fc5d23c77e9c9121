/* Level 1, which has nothing to check: the Fortran and C names of the loops on vectors. */
#include "blas/entries/names.h"
#include "blas/host.h"

#include <complex.h>

static inline ek_outcome run(ek_loop loop, int64_t n, ek_vector x, ek_vector y,
                             const ek_value *scalars) {
    if (n <= 0)
        return (ek_outcome){0, 0};
    return blas_run_loop(DTYPE, loop, n, blas_vector(DTYPE, n, x), blas_vector(DTYPE, n, y),
                         scalars);
}

/* scal, asum and iamax take an increment below 1 to mean no elements. nrm2 does not. */
static inline ek_outcome run_forwards(ek_loop loop, int64_t n, ek_vector x,
                                      const ek_value *scalars) {
    return run(loop, x.step > 0 ? n : 0, x, x, scalars);
}

/* Updates. */

void C(copy)(CBLAS_INT n, const item *x, CBLAS_INT incx, item *y, CBLAS_INT incy) {
    run(EK_LOOP_COPY, n, vector(x, incx), vector(y, incy), NULL);
}

void FORTRAN(copy)(count n, const item *x, count incx, item *y, count incy) {
    C(copy)(*n, x, *incx, y, *incy);
}

void C(swap)(CBLAS_INT n, item *x, CBLAS_INT incx, item *y, CBLAS_INT incy) {
    run(EK_LOOP_SWAP, n, vector(x, incx), vector(y, incy), NULL);
}

void FORTRAN(swap)(count n, item *x, count incx, item *y, count incy) {
    C(swap)(*n, x, *incx, y, *incy);
}

static inline void scal(int64_t n, ek_value alpha, ek_vector x) {
    if (!ek_is_one(&alpha, DTYPE))
        run_forwards(EK_LOOP_SCALE, n, x, &alpha);
}

void C(scal)(CBLAS_INT n, scalar alpha, item *x, CBLAS_INT incx) {
    scal(n, VALUE(alpha), vector(x, incx));
}

void FORTRAN(scal)(count n, const item *alpha, item *x, count incx) {
    scal(*n, value_at(alpha), vector(x, *incx));
}

#if IS_COMPLEX
void C_WITH(REAL_SCALAR, scal)(CBLAS_INT n, real alpha, item *x, CBLAS_INT incx) {
    scal(n, real_value(alpha), vector(x, incx));
}

void FORTRAN_WITH(REAL_SCALAR, scal)(count n, const real *alpha, item *x, count incx) {
    scal(*n, real_value(*alpha), vector(x, *incx));
}
#endif

static inline void axpy(int64_t n, ek_value alpha, ek_vector x, ek_vector y) {
    if (!ek_is_zero(&alpha, DTYPE))
        run(EK_LOOP_AXPY, n, x, y, &alpha);
}

void C(axpy)(CBLAS_INT n, scalar alpha, const item *x, CBLAS_INT incx, item *y, CBLAS_INT incy) {
    axpy(n, VALUE(alpha), vector(x, incx), vector(y, incy));
}

void FORTRAN(axpy)(count n, const item *alpha, const item *x, count incx, item *y, count incy) {
    axpy(*n, value_at(alpha), vector(x, *incx), vector(y, *incy));
}

/* As in gemv, a vector whose scalar is 0 is not read. */
static void axpby(int64_t n, ek_value alpha, ek_vector x, ek_value beta, ek_vector y) {
    const bool has_x = !ek_is_zero(&alpha, DTYPE), has_y = !ek_is_zero(&beta, DTYPE);
    if (has_x)
        run(has_y ? EK_LOOP_AXPBY : EK_LOOP_AX, n, x, y, (ek_value[]){alpha, beta});
    else if (has_y)
        run(EK_LOOP_SCALE, n, y, y, &beta);
    else
        run(EK_LOOP_COPY, n, vector(&beta, 0), y, NULL);
}

void C(axpby)(CBLAS_INT n, scalar alpha, const item *x, CBLAS_INT incx, scalar beta, item *y,
              CBLAS_INT incy) {
    axpby(n, VALUE(alpha), vector(x, incx), VALUE(beta), vector(y, incy));
}

void FORTRAN(axpby)(count n, const item *alpha, const item *x, count incx, const item *beta,
                    item *y, count incy) {
    axpby(*n, value_at(alpha), vector(x, *incx), value_at(beta), vector(y, *incy));
}

static void transform(int64_t n, ek_vector x, ek_vector y, real h0, real h1, real h2, real h3) {
    run(EK_LOOP_ROTATE, n, x, y,
        (ek_value[]){real_value(h0), real_value(h1), real_value(h2), real_value(h3)});
}

void C_WITH(REAL_SCALAR, rot)(CBLAS_INT n, item *x, CBLAS_INT incx, item *y, CBLAS_INT incy, real c,
                              real s) {
    transform(n, vector(x, incx), vector(y, incy), c, s, -s, c);
}

void FORTRAN_WITH(REAL_SCALAR, rot)(count n, item *x, count incx, item *y, count incy,
                                    const real *c, const real *s) {
    C_WITH(REAL_SCALAR, rot)(*n, x, *incx, y, *incy, *c, *s);
}

#if !IS_COMPLEX
/* `h` is a flag and then a matrix by columns. The flag says which of its elements are implied. */
void C(rotm)(CBLAS_INT n, real *x, CBLAS_INT incx, real *y, CBLAS_INT incy, const real *h) {
    const real flag = h[0];
    if (flag != -2)
        transform(n, vector(x, incx), vector(y, incy), flag == 0 ? 1 : h[1], flag > 0 ? 1 : h[3],
                  flag > 0 ? -1 : h[2], flag == 0 ? 1 : h[4]);
}

void FORTRAN(rotm)(count n, real *x, count incx, real *y, count incy, const real *h) {
    C(rotm)(*n, x, *incx, y, *incy, h);
}
#endif

/* Reductions. Each Fortran function also has a twin whose name ends in "sub", which the reference
 * CBLAS calls, and which stores the result. */

real C_WITH(REAL_RESULT, asum)(CBLAS_INT n, const item *x, CBLAS_INT incx) {
    return (real)run_forwards(EK_LOOP_ABSOLUTE_SUM, n, vector(x, incx), NULL).first;
}

real FORTRAN_WITH(REAL_RESULT, asum)(count n, const item *x, count incx) {
    return C_WITH(REAL_RESULT, asum)(*n, x, *incx);
}

void FORTRAN_WITH(REAL_RESULT, asumsub)(count n, const item *x, count incx, real *result) {
    *result = C_WITH(REAL_RESULT, asum)(*n, x, *incx);
}

real C_WITH(REAL_RESULT, nrm2)(CBLAS_INT n, const item *x, CBLAS_INT incx) {
    return (real)ek_norm_from(run(EK_LOOP_SQUARES, n, vector(x, incx), vector(x, incx), NULL));
}

real FORTRAN_WITH(REAL_RESULT, nrm2)(count n, const item *x, count incx) {
    return C_WITH(REAL_RESULT, nrm2)(*n, x, *incx);
}

void FORTRAN_WITH(REAL_RESULT, nrm2sub)(count n, const item *x, count incx, real *result) {
    *result = C_WITH(REAL_RESULT, nrm2)(*n, x, *incx);
}

#define INDEX JOIN(i, LETTER, )

CBLAS_INDEX C_WITH(INDEX, amax)(CBLAS_INT n, const item *x, CBLAS_INT incx) {
    if (n <= 1 || incx < 1)
        return 0;
    return (CBLAS_INDEX)ek_index_from(run_forwards(EK_LOOP_LARGEST, n, vector(x, incx), NULL),
                                      DTYPE, x);
}

CBLAS_INT FORTRAN_WITH(INDEX, amax)(count n, const item *x, count incx) {
    return *n < 1 || *incx < 1 ? 0 : 1 + (CBLAS_INT)C_WITH(INDEX, amax)(*n, x, *incx);
}

void FORTRAN_WITH(INDEX, amaxsub)(count n, const item *x, count incx, CBLAS_INT *result) {
    *result = FORTRAN_WITH(INDEX, amax)(n, x, incx);
}

#if IS_COMPLEX
static inline void dot(ek_loop loop, int64_t n, ek_vector x, ek_vector y, real result[2]) {
    const ek_outcome sum = run(loop, n, x, y, NULL);
    result[0] = (real)sum.first;
    result[1] = (real)sum.second;
}

void C(dotu_sub)(CBLAS_INT n, const item *x, CBLAS_INT incx, const item *y, CBLAS_INT incy,
                 item *result) {
    dot(EK_LOOP_DOT, n, vector(x, incx), vector(y, incy), result);
}

void C(dotc_sub)(CBLAS_INT n, const item *x, CBLAS_INT incx, const item *y, CBLAS_INT incy,
                 item *result) {
    dot(EK_LOOP_DOT_CONJUGATE, n, vector(x, incx), vector(y, incy), result);
}

void FORTRAN(dotusub)(count n, const item *x, count incx, const item *y, count incy, item *result) {
    C(dotu_sub)(*n, x, *incx, y, *incy, result);
}

void FORTRAN(dotcsub)(count n, const item *x, count incx, const item *y, count incy, item *result) {
    C(dotc_sub)(*n, x, *incx, y, *incy, result);
}

/* A complex result is returned by value, as gfortran does. */
typedef __typeof__((real)0 * I) complex_value;

complex_value FORTRAN(dotu)(count n, const item *x, count incx, const item *y, count incy) {
    complex_value result;
    C(dotu_sub)(*n, x, *incx, y, *incy, &result);
    return result;
}

complex_value FORTRAN(dotc)(count n, const item *x, count incx, const item *y, count incy) {
    complex_value result;
    C(dotc_sub)(*n, x, *incx, y, *incy, &result);
    return result;
}
#else
real C(dot)(CBLAS_INT n, const real *x, CBLAS_INT incx, const real *y, CBLAS_INT incy) {
    return (real)run(EK_LOOP_DOT, n, vector(x, incx), vector(y, incy), NULL).first;
}

real FORTRAN(dot)(count n, const real *x, count incx, const real *y, count incy) {
    return C(dot)(*n, x, *incx, y, *incy);
}

void FORTRAN(dotsub)(count n, const real *x, count incx, const real *y, count incy, real *result) {
    *result = C(dot)(*n, x, *incx, y, *incy);
}

/* |re| + |im| of one complex number. It is named for the type of the parts: scabs1 and dcabs1. */
real C(cabs1)(const void *z) {
    const real *const parts = z;
    return (real)fabs(parts[0]) + (real)fabs(parts[1]);
}

real FORTRAN(cabs1)(const void *z) {
    return C(cabs1)(z);
}

void FORTRAN(cabs1sub)(const void *z, real *result) {
    *result = C(cabs1)(z);
}
#endif
