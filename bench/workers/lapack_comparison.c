/* LAPACK's LU and Cholesky factorisations in f64. Entries of the factors' product are checked
 * against the matrix. */
#include "comparison.h"
#include "gemm_library.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 256 };

static struct {
    bool is_lu;
    int n, *pivots;
    double *matrix, *factors;
    void *function;
} now;

static const char *load(const char *text) {
    free(now.matrix);
    memset(&now, 0, sizeof now);
    char name[16];
    /* NOLINTNEXTLINE(cert-err34-c): the driver sends only sizes that fit an int */
    if (sscanf(text, "%15s %d", name, &now.n) != 2)
        return "a case looks like 'dgetrf 3000'";
    now.is_lu = strcmp(name, "dgetrf") == 0;
    now.function = cblas_symbol(now.is_lu ? "dgetrf_" : "dpotrf_");
    const size_t n = (size_t)now.n, bytes = n * n * sizeof(double);
    void *arrays[3];
    if (!allocate_operands((size_t[]){bytes, bytes, n * sizeof(int)}, arrays))
        return "out of memory";
    now.matrix = arrays[0];
    now.factors = arrays[1];
    now.pivots = arrays[2];
    srand48(1);
    for (size_t i = 0; i < n * n; i++) /* a heavy diagonal makes the lower triangle definite */
        now.matrix[i] = 2 * drand48() - 1 + (!now.is_lu && i % (n + 1) == 0 ? (double)n : 0);
    return NULL;
}

static void restore(void) {
    memcpy(now.factors, now.matrix, (size_t)now.n * (size_t)now.n * sizeof(double));
}

static const char *run(int64_t calls) {
    typedef void getrf_fn(int *, int *, double *, int *, int *, int *);
    typedef void potrf_fn(const char *, int *, double *, int *, int *, size_t);
    int failure = 0;
    for (int64_t call = 0; call < calls && !failure; call++) {
        if (call > 0)
            restore();
        if (now.is_lu)
            ((getrf_fn *)now.function)(&now.n, &now.n, now.factors, &now.n, now.pivots, &failure);
        else
            ((potrf_fn *)now.function)("L", &now.n, now.factors, &now.n, &failure, 1);
    }
    return failure ? "the factorisation has failed" : NULL;
}

/* Which row of the matrix the interchanges have brought there. */
static int64_t original_row(int64_t row) {
    for (int64_t i = now.is_lu ? now.n - 1 : -1; i >= 0; i--)
        row = row == i ? now.pivots[i] - 1 : row == now.pivots[i] - 1 ? i : row;
    return row;
}

static const char *check(void) {
    const int64_t n = now.n;
    const double *const f = now.factors;
    for (int s = 0; s < SAMPLES; s++) {
        const int64_t i = (int64_t)(drand48() * (double)n),
                      j = (int64_t)(drand48() * (double)(now.is_lu ? n : i + 1));
        long double sum = 0, size = 0;
        for (int64_t t = 0; t <= i && t <= j; t++) {
            const long double left = now.is_lu && t == i ? 1 : f[i + t * n];
            const long double term = left * (now.is_lu ? f[t + j * n] : f[j + t * n]);
            sum += term;
            size += fabsl(term);
        }
        if (!(fabsl(sum - now.matrix[original_row(i) + j * n]) <=
              8 * DBL_EPSILON * sqrt((double)n) * size))
            return "wrong result: the factors' product is off by more than rounding";
    }
    return NULL;
}

const comparison lapack_comparison = {load, restore, run, check};
