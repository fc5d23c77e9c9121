/* The library that this process races: einkern, or a peer's CBLAS. */
#ifndef BENCH_GEMM_LIBRARY_H
#define BENCH_GEMM_LIBRARY_H

#include "gemm_problem.h"

/* The functions return NULL, or why they failed. */
typedef struct gemm_library {
    int threads;           /* as the library itself reports them */
    char description[320]; /* its version and kernels */
    /* Does, for the runs that follow, what a caller would do outside their loop. */
    const char *(*prepare)(const gemm_problem *problem);
    const char *(*run)(const gemm_problem *problem, int64_t calls);
} gemm_library;

/* Each takes a handle from dlopen(). `name` is "mkl", "openblas", "blis", "drop-in", or "lapack"
 * for one that has loaded the drop-in or OpenBLAS as its BLAS. */
const char *gemm_open_cblas(void *handle, const char *name, gemm_library *library);
const char *gemm_open_plan(void *handle, gemm_library *library);
const char *gemm_open_libxsmm(void *handle, gemm_library *library);

/* A routine of the library that gemm_open_cblas() was given, under whatever prefix it has. */
void *cblas_symbol(const char *name);

/* A symbol of the library. Without it the worker says so and exits. */
void *gemm_symbol(void *handle, const char *name);

#endif
