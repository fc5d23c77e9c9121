/* Makes a GEMM's operands, and checks its result against sums in long double. */
#include "gemm_problem.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, MIN_SAMPLES = 16, SAMPLED_TERMS = 1 << 19 };

static bool is_single(const gemm_problem *problem) {
    return problem->dtype == EK_F32 || problem->dtype == EK_C64;
}

static int parts_per_element(const gemm_problem *problem) {
    return problem->dtype == EK_C64 || problem->dtype == EK_C128 ? 2 : 1;
}

static double part(const gemm_problem *problem, const void *matrix, int64_t index) {
    return is_single(problem) ? ((const float *)matrix)[index] : ((const double *)matrix)[index];
}

static long double complex element(const gemm_problem *problem, const void *matrix, int64_t index) {
    if (parts_per_element(problem) == 1)
        return part(problem, matrix, index);
    return part(problem, matrix, 2 * index) + part(problem, matrix, 2 * index + 1) * I;
}

bool allocate_operands(const size_t bytes[3], void *arrays[3]) {
    size_t starts[4] = {0};
    for (int i = 0; i < 3; i++)
        starts[i + 1] = starts[i] + (bytes[i] + 63) / 64 * 64;
    size_t all = (starts[3] + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    char *block = aligned_alloc(HUGE_PAGE, all);
    if (!block)
        return false;
    madvise(block, all, MADV_HUGEPAGE);
    for (int i = 0; i < 3; i++)
        arrays[i] = block + starts[i];
    return true;
}

static int leading_dimension(int least, bool is_power_of_two) {
    int leading = is_power_of_two ? 1 : least;
    while (leading < least)
        leading *= 2;
    return leading;
}

static bool allocate(gemm_problem *problem, const int64_t elements[3], int offset) {
    size_t size = (size_t)parts_per_element(problem) * (is_single(problem) ? 4 : 8), bytes[3];
    void *arrays[3];
    for (int i = 0; i < 3; i++)
        bytes[i] = (size_t)(elements[i] + offset) * size;
    if (elements[0] / 4 + elements[1] / 4 + elements[2] / 4 > INT64_MAX / 128 ||
        !allocate_operands(bytes, arrays))
        return false;
    problem->memory = arrays[0];
    problem->a = (char *)arrays[0] + (size_t)offset * size;
    problem->b = (char *)arrays[1] + (size_t)offset * size;
    problem->c = (char *)arrays[2] + (size_t)offset * size;
    memset(arrays[2], 0xff, bytes[2]); /* NaN, to show any entry that is never written */
    return true;
}

static void fill(const gemm_problem *problem, void *matrix, int64_t elements) {
    for (int64_t i = 0; i < elements * parts_per_element(problem); i++) {
        double value = 2 * drand48() - 1;
        if (is_single(problem))
            ((float *)matrix)[i] = (float)value;
        else
            ((double *)matrix)[i] = value;
    }
}

/* Rounding errors add up like a random walk of k steps, each an epsilon of the terms' 2-norm. */
static gemm_sample sample(const gemm_problem *problem, int64_t index) {
    const int64_t *a = problem->a_strides, *b = problem->b_strides;
    int64_t row = index / problem->n, column = index % problem->n;
    long double complex sum = 0;
    long double squares = 0;
    for (int64_t i = 0; i < problem->k; i++) {
        long double complex term = element(problem, problem->a, row * a[0] + i * a[1]) *
                                   element(problem, problem->b, i * b[0] + column * b[1]);
        sum += term;
        squares += creall(term) * creall(term) + cimagl(term) * cimagl(term);
    }
    long double epsilon = is_single(problem) ? FLT_EPSILON : DBL_EPSILON;
    return (gemm_sample){row * problem->ldc + column, sum,
                         8 * epsilon * sqrtl(problem->k * squares)};
}

/* All of a small C; of a large one, the last entry and others at random. */
static void choose_samples(gemm_problem *problem) {
    int64_t entries = (int64_t)problem->m * problem->n;
    int64_t count = MIN_SAMPLES + SAMPLED_TERMS / problem->k;
    count = count < MAX_SAMPLES ? count : MAX_SAMPLES;
    problem->sample_count = (int)(count < entries ? count : entries);
    for (int i = 0; i < problem->sample_count; i++) {
        bool in_order = i == 0 || entries <= count;
        int64_t index = in_order ? entries - 1 - i : (int64_t)(drand48() * (double)entries);
        problem->samples[i] = sample(problem, index);
    }
}

static ek_dtype dtype_named(const char *name) {
    static const char *const names[] = {"f32", "f64", "c64", "c128"};
    static const ek_dtype dtypes[] = {EK_F32, EK_F64, EK_C64, EK_C128};
    for (int i = 0; i < 4; i++)
        if (strcmp(name, names[i]) == 0)
            return dtypes[i];
    return EK_DTYPE_AUTO;
}

const char *gemm_problem_load(gemm_problem *problem, const char *text) {
    free(problem->memory);
    memset(problem, 0, sizeof *problem);
    char dtype[8] = "", transposes[3] = "";
    int m = 0, n = 0, k = 0, pads = 0, offset = 0;
    int fields = /* NOLINTNEXTLINE(cert-err34-c): the driver sends only sizes that fit an int */
        sscanf(text, "%7s %d %d %d %2s %d %d", dtype, &m, &n, &k, transposes, &pads, &offset);
    if (fields < 5 || !dtype_named(dtype) || m < 1 || n < 1 || k < 1)
        return "a case looks like 'f32 3 4 5 NT'";
    bool transpose_a = transposes[0] == 'T', transpose_b = transposes[1] == 'T';
    int lda = leading_dimension(transpose_a ? m : k, pads),
        ldb = leading_dimension(transpose_b ? k : n, pads);
    *problem = (gemm_problem){.dtype = dtype_named(dtype),
                              .m = m,
                              .n = n,
                              .k = k,
                              .transpose_a = transpose_a,
                              .transpose_b = transpose_b,
                              .a_strides = {transpose_a ? 1 : lda, transpose_a ? lda : 1},
                              .b_strides = {transpose_b ? 1 : ldb, transpose_b ? ldb : 1},
                              .lda = lda,
                              .ldb = ldb,
                              .ldc = leading_dimension(n, pads)};
    const int64_t elements[] = {(int64_t)lda * (transpose_a ? k : m),
                                (int64_t)ldb * (transpose_b ? n : k), (int64_t)problem->ldc * m};
    if (!allocate(problem, elements, offset))
        return "out of memory";
    srand48(1);
    fill(problem, problem->a, elements[0]);
    fill(problem, problem->b, elements[1]);
    choose_samples(problem);
    return NULL;
}

const char *gemm_problem_check(const gemm_problem *problem) {
    static char message[128];
    const int64_t parts = parts_per_element(problem);
    for (int64_t row = 0; row < problem->m; row++)
        for (int64_t i = 0; i < problem->n * parts; i++)
            if (!isfinite(part(problem, problem->c, row * problem->ldc * parts + i)))
                return "wrong result: an entry is unwritten or not finite";
    for (int i = 0; i < problem->sample_count; i++) {
        const gemm_sample *expected = &problem->samples[i];
        long double error = cabsl(element(problem, problem->c, expected->index) - expected->value);
        if (error > expected->tolerance) {
            snprintf(message, sizeof message,
                     "wrong result: entry %lld is off by %.2Lg, not within %.2Lg",
                     (long long)expected->index, error, expected->tolerance);
            return message;
        }
    }
    return NULL;
}
