/* One row-major C = op(A) * op(B) on random data, and the check of its result. */
#ifndef BENCH_GEMM_PROBLEM_H
#define BENCH_GEMM_PROBLEM_H

#include <einkern/dtype.h>

#include <complex.h>
#include <stdbool.h>

enum { MAX_SAMPLES = 1024 };

/* The right value of one entry of C, and how far rounding may take a result from it. */
typedef struct gemm_sample {
    int64_t index;
    long double complex value;
    long double tolerance;
} gemm_sample;

typedef struct gemm_problem {
    ek_dtype dtype;
    int m, n, k;
    bool transpose_a, transpose_b;
    int64_t a_strides[2], b_strides[2]; /* of op(A) and op(B) */
    int lda, ldb, ldc;
    void *a, *b, *c, *memory;
    int sample_count;
    gemm_sample samples[MAX_SAMPLES];
} gemm_problem;

/* Gives three arrays their places in one block, each on its own cache lines; free the first. The
 * block starts on a huge page, so that every library gets the same alignment and the same cache
 * conflicts. */
bool allocate_operands(const size_t bytes[3], void *arrays[3]);

/* Replaces a zeroed or earlier problem with one like "f32 3 4 5 NT" (type, m, n, k, transposes).
 * Two more numbers say whether leading dimensions are powers of two, and how many elements each
 * matrix starts past a cache line. The same text gives the same data. Returns NULL, or why it
 * failed. */
const char *gemm_problem_load(gemm_problem *problem, const char *text);

/* Returns NULL if C is right, or else what is wrong with it. */
const char *gemm_problem_check(const gemm_problem *problem);

#endif
