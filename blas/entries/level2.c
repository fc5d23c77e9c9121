/* The Fortran and C names of level 2. */
#include "blas/entries/names.h"

/* With a complex type, the symmetric routines are Hermitian, and are named for that. */
#if IS_COMPLEX
#define symv hemv
#define sbmv hbmv
#define spmv hpmv
#define ger geru
#define syr her
#define spr hpr
#define syr2 her2
#define spr2 hpr2
#endif

#define FULL(uplo, n, a, lda) ((blas_square){BLAS_FULL, uplo, n, 0, {a, lda}})
#define BANDED(uplo, n, k, a, lda) ((blas_square){BLAS_BANDED, uplo, n, k, {a, lda}})
#define PACKED(uplo, n, ap) ((blas_square){BLAS_PACKED, uplo, n, 0, {ap, 0}})

void C(gemv)(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op, CBLAS_INT m, CBLAS_INT n, scalar alpha,
             const item *a, CBLAS_INT lda, const item *x, CBLAS_INT incx, scalar beta, item *y,
             CBLAS_INT incy) {
    blas_gemv(FROM_C(gemv), op, m, n, matrix(a, lda), vector(x, incx), vector(y, incy),
              &(blas_scalars){VALUE(alpha), VALUE(beta)});
}

void FORTRAN(gemv)(letter op, count m, count n, const item *alpha, const item *a, count lda,
                   const item *x, count incx, const item *beta, item *y, count incy) {
    blas_gemv(FROM_FORTRAN(gemv), op_of(op), *m, *n, matrix(a, *lda), vector(x, *incx),
              vector(y, *incy), &(blas_scalars){value_at(alpha), value_at(beta)});
}

void C(gbmv)(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op, CBLAS_INT m, CBLAS_INT n, CBLAS_INT kl,
             CBLAS_INT ku, scalar alpha, const item *a, CBLAS_INT lda, const item *x,
             CBLAS_INT incx, scalar beta, item *y, CBLAS_INT incy) {
    blas_gbmv(FROM_C(gbmv), op, m, n, kl, ku, matrix(a, lda), vector(x, incx), vector(y, incy),
              &(blas_scalars){VALUE(alpha), VALUE(beta)});
}

void FORTRAN(gbmv)(letter op, count m, count n, count kl, count ku, const item *alpha,
                   const item *a, count lda, const item *x, count incx, const item *beta, item *y,
                   count incy) {
    blas_gbmv(FROM_FORTRAN(gbmv), op_of(op), *m, *n, *kl, *ku, matrix(a, *lda), vector(x, *incx),
              vector(y, *incy), &(blas_scalars){value_at(alpha), value_at(beta)});
}

void C(symv)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_INT n, scalar alpha, const item *a,
             CBLAS_INT lda, const item *x, CBLAS_INT incx, scalar beta, item *y, CBLAS_INT incy) {
    blas_symmetric_product(FROM_C(symv), &FULL(uplo, n, a, lda), vector(x, incx), vector(y, incy),
                           &(blas_scalars){VALUE(alpha), VALUE(beta)});
}

void FORTRAN(symv)(letter uplo, count n, const item *alpha, const item *a, count lda, const item *x,
                   count incx, const item *beta, item *y, count incy) {
    blas_symmetric_product(FROM_FORTRAN(symv), &FULL(uplo_of(uplo), *n, a, *lda), vector(x, *incx),
                           vector(y, *incy), &(blas_scalars){value_at(alpha), value_at(beta)});
}

void C(sbmv)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_INT n, CBLAS_INT k, scalar alpha,
             const item *a, CBLAS_INT lda, const item *x, CBLAS_INT incx, scalar beta, item *y,
             CBLAS_INT incy) {
    blas_symmetric_product(FROM_C(sbmv), &BANDED(uplo, n, k, a, lda), vector(x, incx),
                           vector(y, incy), &(blas_scalars){VALUE(alpha), VALUE(beta)});
}

void FORTRAN(sbmv)(letter uplo, count n, count k, const item *alpha, const item *a, count lda,
                   const item *x, count incx, const item *beta, item *y, count incy) {
    blas_symmetric_product(FROM_FORTRAN(sbmv), &BANDED(uplo_of(uplo), *n, *k, a, *lda),
                           vector(x, *incx), vector(y, *incy),
                           &(blas_scalars){value_at(alpha), value_at(beta)});
}

void C(spmv)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_INT n, scalar alpha, const item *ap,
             const item *x, CBLAS_INT incx, scalar beta, item *y, CBLAS_INT incy) {
    blas_symmetric_product(FROM_C(spmv), &PACKED(uplo, n, ap), vector(x, incx), vector(y, incy),
                           &(blas_scalars){VALUE(alpha), VALUE(beta)});
}

void FORTRAN(spmv)(letter uplo, count n, const item *alpha, const item *ap, const item *x,
                   count incx, const item *beta, item *y, count incy) {
    blas_symmetric_product(FROM_FORTRAN(spmv), &PACKED(uplo_of(uplo), *n, ap), vector(x, *incx),
                           vector(y, *incy), &(blas_scalars){value_at(alpha), value_at(beta)});
}

void C(trmv)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op, CBLAS_DIAG diag, CBLAS_INT n,
             const item *a, CBLAS_INT lda, item *x, CBLAS_INT incx) {
    blas_triangular_vector(FROM_C(trmv), EK_TRIANGULAR_PRODUCT, op, diag, &FULL(uplo, n, a, lda),
                           vector(x, incx));
}

void FORTRAN(trmv)(letter uplo, letter op, letter diag, count n, const item *a, count lda, item *x,
                   count incx) {
    blas_triangular_vector(FROM_FORTRAN(trmv), EK_TRIANGULAR_PRODUCT, op_of(op), diag_of(diag),
                           &FULL(uplo_of(uplo), *n, a, *lda), vector(x, *incx));
}

void C(tbmv)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op, CBLAS_DIAG diag, CBLAS_INT n,
             CBLAS_INT k, const item *a, CBLAS_INT lda, item *x, CBLAS_INT incx) {
    blas_triangular_vector(FROM_C(tbmv), EK_TRIANGULAR_PRODUCT, op, diag,
                           &BANDED(uplo, n, k, a, lda), vector(x, incx));
}

void FORTRAN(tbmv)(letter uplo, letter op, letter diag, count n, count k, const item *a, count lda,
                   item *x, count incx) {
    blas_triangular_vector(FROM_FORTRAN(tbmv), EK_TRIANGULAR_PRODUCT, op_of(op), diag_of(diag),
                           &BANDED(uplo_of(uplo), *n, *k, a, *lda), vector(x, *incx));
}

void C(tpmv)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op, CBLAS_DIAG diag, CBLAS_INT n,
             const item *ap, item *x, CBLAS_INT incx) {
    blas_triangular_vector(FROM_C(tpmv), EK_TRIANGULAR_PRODUCT, op, diag, &PACKED(uplo, n, ap),
                           vector(x, incx));
}

void FORTRAN(tpmv)(letter uplo, letter op, letter diag, count n, const item *ap, item *x,
                   count incx) {
    blas_triangular_vector(FROM_FORTRAN(tpmv), EK_TRIANGULAR_PRODUCT, op_of(op), diag_of(diag),
                           &PACKED(uplo_of(uplo), *n, ap), vector(x, *incx));
}

void C(trsv)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op, CBLAS_DIAG diag, CBLAS_INT n,
             const item *a, CBLAS_INT lda, item *x, CBLAS_INT incx) {
    blas_triangular_vector(FROM_C(trsv), EK_TRIANGULAR_SOLVE, op, diag, &FULL(uplo, n, a, lda),
                           vector(x, incx));
}

void FORTRAN(trsv)(letter uplo, letter op, letter diag, count n, const item *a, count lda, item *x,
                   count incx) {
    blas_triangular_vector(FROM_FORTRAN(trsv), EK_TRIANGULAR_SOLVE, op_of(op), diag_of(diag),
                           &FULL(uplo_of(uplo), *n, a, *lda), vector(x, *incx));
}

void C(tbsv)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op, CBLAS_DIAG diag, CBLAS_INT n,
             CBLAS_INT k, const item *a, CBLAS_INT lda, item *x, CBLAS_INT incx) {
    blas_triangular_vector(FROM_C(tbsv), EK_TRIANGULAR_SOLVE, op, diag, &BANDED(uplo, n, k, a, lda),
                           vector(x, incx));
}

void FORTRAN(tbsv)(letter uplo, letter op, letter diag, count n, count k, const item *a, count lda,
                   item *x, count incx) {
    blas_triangular_vector(FROM_FORTRAN(tbsv), EK_TRIANGULAR_SOLVE, op_of(op), diag_of(diag),
                           &BANDED(uplo_of(uplo), *n, *k, a, *lda), vector(x, *incx));
}

void C(tpsv)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op, CBLAS_DIAG diag, CBLAS_INT n,
             const item *ap, item *x, CBLAS_INT incx) {
    blas_triangular_vector(FROM_C(tpsv), EK_TRIANGULAR_SOLVE, op, diag, &PACKED(uplo, n, ap),
                           vector(x, incx));
}

void FORTRAN(tpsv)(letter uplo, letter op, letter diag, count n, const item *ap, item *x,
                   count incx) {
    blas_triangular_vector(FROM_FORTRAN(tpsv), EK_TRIANGULAR_SOLVE, op_of(op), diag_of(diag),
                           &PACKED(uplo_of(uplo), *n, ap), vector(x, *incx));
}

void C(ger)(CBLAS_LAYOUT layout, CBLAS_INT m, CBLAS_INT n, scalar alpha, const item *x,
            CBLAS_INT incx, const item *y, CBLAS_INT incy, item *a, CBLAS_INT lda) {
    blas_ger(FROM_C(ger), false, m, n, VALUE(alpha), vector(x, incx), vector(y, incy),
             matrix(a, lda));
}

void FORTRAN(ger)(count m, count n, const item *alpha, const item *x, count incx, const item *y,
                  count incy, item *a, count lda) {
    blas_ger(FROM_FORTRAN(ger), false, *m, *n, value_at(alpha), vector(x, *incx), vector(y, *incy),
             matrix(a, *lda));
}

#if IS_COMPLEX
void C(gerc)(CBLAS_LAYOUT layout, CBLAS_INT m, CBLAS_INT n, scalar alpha, const item *x,
             CBLAS_INT incx, const item *y, CBLAS_INT incy, item *a, CBLAS_INT lda) {
    blas_ger(FROM_C(gerc), true, m, n, VALUE(alpha), vector(x, incx), vector(y, incy),
             matrix(a, lda));
}

void FORTRAN(gerc)(count m, count n, const item *alpha, const item *x, count incx, const item *y,
                   count incy, item *a, count lda) {
    blas_ger(FROM_FORTRAN(gerc), true, *m, *n, value_at(alpha), vector(x, *incx), vector(y, *incy),
             matrix(a, *lda));
}
#endif

void C(syr)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_INT n, real alpha, const item *x,
            CBLAS_INT incx, item *a, CBLAS_INT lda) {
    blas_symmetric_update(FROM_C(syr), &FULL(uplo, n, a, lda), real_value(alpha), vector(x, incx),
                          NULL);
}

void FORTRAN(syr)(letter uplo, count n, const real *alpha, const item *x, count incx, item *a,
                  count lda) {
    blas_symmetric_update(FROM_FORTRAN(syr), &FULL(uplo_of(uplo), *n, a, *lda), real_value(*alpha),
                          vector(x, *incx), NULL);
}

void C(syr2)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_INT n, scalar alpha, const item *x,
             CBLAS_INT incx, const item *y, CBLAS_INT incy, item *a, CBLAS_INT lda) {
    blas_symmetric_update(FROM_C(syr2), &FULL(uplo, n, a, lda), VALUE(alpha), vector(x, incx),
                          (ek_vector[]){vector(y, incy)});
}

void FORTRAN(syr2)(letter uplo, count n, const item *alpha, const item *x, count incx,
                   const item *y, count incy, item *a, count lda) {
    blas_symmetric_update(FROM_FORTRAN(syr2), &FULL(uplo_of(uplo), *n, a, *lda), value_at(alpha),
                          vector(x, *incx), (ek_vector[]){vector(y, *incy)});
}

void C(spr)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_INT n, real alpha, const item *x,
            CBLAS_INT incx, item *ap) {
    blas_symmetric_update(FROM_C(spr), &PACKED(uplo, n, ap), real_value(alpha), vector(x, incx),
                          NULL);
}

void FORTRAN(spr)(letter uplo, count n, const real *alpha, const item *x, count incx, item *ap) {
    blas_symmetric_update(FROM_FORTRAN(spr), &PACKED(uplo_of(uplo), *n, ap), real_value(*alpha),
                          vector(x, *incx), NULL);
}

void C(spr2)(CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_INT n, scalar alpha, const item *x,
             CBLAS_INT incx, const item *y, CBLAS_INT incy, item *ap) {
    blas_symmetric_update(FROM_C(spr2), &PACKED(uplo, n, ap), VALUE(alpha), vector(x, incx),
                          (ek_vector[]){vector(y, incy)});
}

void FORTRAN(spr2)(letter uplo, count n, const item *alpha, const item *x, count incx,
                   const item *y, count incy, item *ap) {
    blas_symmetric_update(FROM_FORTRAN(spr2), &PACKED(uplo_of(uplo), *n, ap), value_at(alpha),
                          vector(x, *incx), (ek_vector[]){vector(y, *incy)});
}
