/* A few calls of each kind that the drop-in has a way of its own for, on numbers that round. */
#ifndef TESTS_BLAS_WORKLOAD_H
#define TESTS_BLAS_WORKLOAD_H

#include "support/random.h"

#include <cblas.h>
#include <string.h>

enum { STEPS = 18 };

/* Three n by n matrices, one after another. The first is near the identity. */
static inline void fill_matrices(double *a, int n, uint64_t seed) {
    generator random = {seed};
    for (int i = 0; i < 3 * n * n; i++)
        a[i] = (double)random_between(&random, -999, 999) / 999 / (i < n * n ? n : 1);
    for (int i = 0; i < n; i++)
        a[i * (n + 1)] += 1;
}

/* Updates the third matrix. */
static inline void take_step(int step, double *a, int n) {
    const CBLAS_LAYOUT layout = CblasColMajor;
    const CBLAS_TRANSPOSE no = CblasNoTrans, turn = CblasTrans;
    double *const b = a + n * n, *const c = b + n * n;
    const int few = n < 5 ? n : 5, many = n * n / few;
    switch (step) {
    case 0: cblas_dgemm(layout, no, turn, n, n, n, 0.7, a, n, b, n, 0.3, c, n); break;
    case 1: cblas_dsyrk(layout, CblasLower, no, n, n, 0.7, b, n, 0.3, c, n); break;
    case 2: cblas_dsyrk(layout, CblasUpper, turn, few, many, 0.7, b, many, 0.3, c, n); break;
    case 3: cblas_dsyr2k(layout, CblasUpper, turn, n, n, 0.7, a, n, b, n, 0.3, c, n); break;
    case 4: cblas_dsymm(layout, CblasLeft, CblasLower, n, n, 0.7, a, n, b, n, 0.3, c, n); break;
    case 5: cblas_dsymm(layout, CblasRight, CblasUpper, n, n, 0.7, a, n, b, n, 0.3, c, n); break;
    case 6:
        cblas_dtrsm(layout, CblasLeft, CblasLower, no, CblasNonUnit, n, n, 0.7, a, n, c, n);
        break;
    case 7:
        cblas_dtrmm(layout, CblasRight, CblasUpper, turn, CblasUnit, n, n, 0.7, a, n, c, n);
        break;
    case 8: cblas_dgemv(layout, no, n, n, 0.7, a, n, b, 1, 0.3, c, 2); break;
    case 9: cblas_dgemv(layout, turn, n, n, 0.7, a, n, b, 2, 0.3, c, 1); break;
    case 10: cblas_dgemv(layout, no, few, many, 0.7, a, few, b, 1, 0.3, c, 1); break;
    case 11: cblas_dgemv(layout, turn, many, few, 0.7, a, many, b, 1, 0.3, c, 1); break;
    case 12: cblas_dger(layout, n, n, 0.7, a, 1, b, n, c, n); break;
    case 13: cblas_dtrmv(layout, CblasUpper, no, CblasNonUnit, n, a, n, c, 1); break;
    case 14: cblas_daxpy(n * n, 0.7, b, 1, c, 1); break;
    case 15: *c = cblas_ddot(n * n, a, 1, b, 1); break;
    case 16: *c = cblas_dnrm2(n * n, b, 1); break;
    default: *c = (double)cblas_idamax(n * n, b, 1);
    }
}

#endif
