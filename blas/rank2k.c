/* syr2k and her2k in one product. They add two products to a triangle, of which the second is the
 * adjoint of the first:
 *
 *     C = S + S' + beta C,   where S = alpha A B'
 *
 * Taking those one after the other passes over C twice. That is much of the time if C is tiny or
 * the sum is short, and each of these cases has its own way round it. */
#include "blas/host.h"
#include "blas/routines.h"

/* The limits were measured on Zen 3. */
enum { TINY_ORDER = 16, LARGE_ORDER = 48, SHORT_SUM = 48, ROWS_PER_TERM = 16 };

static inline double part_at(const void *data, ek_dtype dtype, int64_t element, int part) {
    const int64_t at = ek_is_complex(dtype) ? 2 * element + part : element;
    return part > ek_is_complex(dtype)        ? 0
           : ek_real_type_of(dtype) == EK_F32 ? ((const float *)data)[at]
                                              : ((const double *)data)[at];
}

/* C = S + S' + beta C. Rows are whatever is contiguous, since the formula is its own transpose.
 * `dtype` is a constant. */
__attribute__((always_inline)) static inline void add_with_adjoint(ek_dtype dtype, const void *s,
                                                                   const blas_product *p,
                                                                   bool is_hermitian,
                                                                   bool is_upper) {
    const int64_t n = p->n, leading = p->c.leading, size = ek_size_of(dtype);
    const double beta = ek_part_of(&p->scalars.beta, dtype, 0),
                 beta_i = ek_is_complex(dtype) ? ek_part_of(&p->scalars.beta, dtype, 1) : 0,
                 sign = is_hermitian ? -1 : 1;
    for (int64_t i = 0; i < n; i++) {
        char *const row = (char *)p->c.data + i * leading * size;
        for (int64_t j = is_upper ? i : 0; j < (is_upper ? n : i + 1); j++) {
            double real = part_at(s, dtype, i * n + j, 0) + part_at(s, dtype, j * n + i, 0);
            double imaginary =
                part_at(s, dtype, i * n + j, 1) + sign * part_at(s, dtype, j * n + i, 1);
            if (beta != 0 || beta_i != 0) {
                real += beta * part_at(row, dtype, j, 0);
                imaginary += beta * part_at(row, dtype, j, 1);
            }
            if (beta_i != 0) {
                real -= beta_i * part_at(row, dtype, j, 1);
                imaginary += beta_i * part_at(row, dtype, j, 0);
            }
            const ek_value sum = ek_value_of(dtype, real, is_hermitian && i == j ? 0 : imaginary);
            memcpy(row + j * size, &sum, (size_t)size);
        }
    }
}

/* Computes all of S on the stack. */
static void update_tiny(blas_call call, bool is_hermitian, int uplo, const blas_product *p) {
    ek_value s[TINY_ORDER * TINY_ORDER];
    blas_product first = *p;
    first.c = (blas_matrix){s, p->n};
    first.scalars.beta = (ek_value){{0, 0}};
    blas_gemm(call, &first);
    const bool is_upper = (uplo == CblasUpper) == blas_is_row_major(call);
    switch (call.dtype) {
    case EK_F32: add_with_adjoint(EK_F32, s, p, false, is_upper); break;
    case EK_F64: add_with_adjoint(EK_F64, s, p, false, is_upper); break;
    case EK_C64: add_with_adjoint(EK_C64, s, p, is_hermitian, is_upper); break;
    default: add_with_adjoint(EK_C128, s, p, is_hermitian, is_upper); break;
    }
}

/* Copies an input's n by k elements into contiguous columns, times `factor` unless that is NULL. */
static void copy_columns(const ek_problem *problem, int input, const void *from, char *to,
                         const ek_value *factor) {
    const ek_dtype dtype = problem->accumulator;
    const ek_dimension rows = problem->dimensions[input == EK_A ? EK_AT_M : EK_AT_N],
                       terms = problem->dimensions[EK_AT_K];
    const int64_t size = ek_size_of(dtype);
    for (int64_t t = 0; t < terms.extent; t++)
        blas_run_loop(
            dtype, factor ? EK_LOOP_AX : EK_LOOP_COPY, rows.extent,
            (ek_vector){(char *)from + t * terms.stride[input] * size, rows.stride[input]},
            (ek_vector){to + t * rows.extent * size, 1}, factor);
}

/* A B' + B A' is [A B] [B A]', and both factors lie in one copy of [A B A]. Where her2k's two
 * products have different scalars, alpha and its conjugate, the copies of A take alpha in. Returns
 * false if there is no memory for the copy. */
static bool update_by_longer_sum(blas_call call, ek_structure_kind kind, int uplo,
                                 const blas_product *p) {
    const int64_t n = p->n, bytes = n * p->k * ek_size_of(call.dtype);
    void *memory;
    if (ek_allocate((size_t)(3 * bytes), &memory) != EK_OK)
        return false;
    char *const copy = memory;
    ek_problem problem;
    blas_lower(call, p, &problem);
    const double real = ek_part_of(&p->scalars.alpha, call.dtype, 0),
                 imaginary = ek_part_of(&p->scalars.alpha, call.dtype, 1);
    const bool takes_alpha = kind == EK_HERMITIAN && imaginary != 0;
    const ek_value factor =
        ek_value_of(call.dtype, real, problem.conjugate[EK_A] ? -imaginary : imaginary);
    copy_columns(&problem, EK_A, p->a.data, copy, takes_alpha ? &factor : NULL);
    copy_columns(&problem, EK_B, p->b.data, copy + bytes, NULL);
    memcpy(copy + 2 * bytes, copy, (size_t)bytes);

    problem.dimensions[EK_AT_M].stride[EK_A] = problem.dimensions[EK_AT_N].stride[EK_B] = 1;
    problem.dimensions[EK_AT_K] = (ek_dimension){2 * p->k, {n, n, 0}};
    problem.extent[EK_K] = 2 * p->k;
    problem.structure = (ek_structure){(uint8_t)kind, EK_C, .is_upper = uplo == CblasUpper};
    blas_run_problem(&problem,
                     &(ek_call){.data = {copy, copy + bytes, (void *)p->c.data},
                                .alpha = takes_alpha ? ek_one(call.dtype) : p->scalars.alpha,
                                .beta = p->scalars.beta});
    ek_free(memory);
    return true;
}

bool blas_ran_in_one_product(blas_call call, ek_structure_kind kind, int uplo,
                             const blas_product *p) {
    if (p->n == 0 || p->k == 0 || ek_is_zero(&p->scalars.alpha, call.dtype))
        return false;
    if (p->n > TINY_ORDER)
        return p->k <= SHORT_SUM && p->n >= ek_max(ROWS_PER_TERM * p->k, LARGE_ORDER) &&
               update_by_longer_sum(call, kind, uplo, p);
    update_tiny(call, kind == EK_HERMITIAN, uplo, p);
    return true;
}
