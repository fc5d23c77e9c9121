/* Levels 2 and 3 of the drop-in. Each routine checks its arguments, in the order of the reference
 * BLAS. */
#ifndef EK_BLAS_ROUTINES_H
#define EK_BLAS_ROUTINES_H

#include "blas/call.h"
#include "problem/problem.h"

typedef struct {
    ek_value alpha, beta;
} blas_scalars;

/* How a matrix is stored: level2.c has a picture. Each value is how far that storage shifts the
 * positions of a routine's later arguments, since a packed matrix has no lda and a band also has a
 * k. */
typedef enum { BLAS_PACKED = -1, BLAS_FULL = 0, BLAS_BANDED = 1 } blas_storage;

/* One triangle of a square matrix. */
typedef struct {
    blas_storage storage;
    int uplo;
    int64_t n, k; /* k only for a band */
    blas_matrix a;
} blas_square;

/* Here a vector is the caller's pointer and increment. */

void blas_gemv(blas_call call, int op, int64_t m, int64_t n, blas_matrix a, ek_vector x,
               ek_vector y, const blas_scalars *scalars);
void blas_gbmv(blas_call call, int op, int64_t m, int64_t n, int64_t kl, int64_t ku, blas_matrix a,
               ek_vector x, ek_vector y, const blas_scalars *scalars);

/* symv, sbmv and spmv, or for a complex type hemv, hbmv and hpmv. */
void blas_symmetric_product(blas_call call, const blas_square *a, ek_vector x, ek_vector y,
                            const blas_scalars *scalars);

/* trmv, tbmv and tpmv, or trsv, tbsv and tpsv. */
void blas_triangular_vector(blas_call call, ek_column_loop loop, int op, int diag,
                            const blas_square *a, ek_vector x);

void blas_ger(blas_call call, bool conjugates, int64_t m, int64_t n, ek_value alpha, ek_vector x,
              ek_vector y, blas_matrix a);

/* syr and spr, or with a `y` syr2 and spr2, or their Hermitian twins. */
void blas_symmetric_update(blas_call call, const blas_square *a, ek_value alpha, ek_vector x,
                           const ek_vector *y);

/* C = alpha op(A) op(B) + beta C */
typedef struct {
    int op_a, op_b;
    int64_t m, n, k;
    blas_matrix a, b, c;
    blas_scalars scalars;
} blas_product;

void blas_gemm(blas_call call, const blas_product *product);
void blas_gemm3m(blas_call call, const blas_product *product);
void blas_gemmt(blas_call call, int uplo, const blas_product *product);
void blas_gemm_strided(blas_call call, const blas_product *product,
                       const int64_t strides[EK_OPERANDS], int64_t count);

/* The faults of gemm's arguments. */
blas_faults blas_check_gemm(blas_call call, const blas_product *product);

/* The problem of gemm's arguments, whose extents may be 0. */
void blas_lower(blas_call call, const blas_product *product, ek_problem *problem);

/* Whether `count` matrices of C that are `stride` apart share no element. */
bool blas_keeps_outputs_apart(blas_call call, const blas_product *product, int64_t stride,
                              int64_t count);

/* The arguments of gemm_batch, which have been checked: groups of products that have one shape. */
typedef struct blas_batch {
    blas_call call;
    int64_t group_count;
    /* Gives a group's shape and scalars, and returns how many products it has. */
    int64_t (*read)(const struct blas_batch *batch, int64_t group, blas_product *product);
    const void *groups;                    /* for that */
    const void *const *lists[EK_OPERANDS]; /* the matrices of all the groups */
} blas_batch;

void blas_gemm_batch(const blas_batch *batch);

/* The rest take a product too, and use those of its fields that they have arguments for. `kind` is
 * EK_SYMMETRIC or EK_HERMITIAN. */
void blas_symm(blas_call call, ek_structure_kind kind, int side, int uplo,
               const blas_product *product);
void blas_syrk(blas_call call, ek_structure_kind kind, int uplo, const blas_product *product);
void blas_syr2k(blas_call call, ek_structure_kind kind, int uplo, const blas_product *product);

/* Runs a checked syr2k, given as its first product, if rank2k.c has a way to spare the second. */
bool blas_ran_in_one_product(blas_call call, ek_structure_kind kind, int uplo,
                             const blas_product *p);

/* trmm or trsm, whose B is the product's C. */
void blas_triangular_matrix(blas_call call, ek_work work, int side, int uplo, int diag,
                            const blas_product *product);

#endif
