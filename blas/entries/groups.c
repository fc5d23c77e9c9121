/* gemm on groups of matrices. Every group is checked before any is run. */
#include "blas/entries/names.h"

/* The lists that have an entry for each group. The transposes are CBLAS's or Fortran's. */
typedef struct {
    const void *op_a, *op_b;
    count m, n, k, lda, ldb, ldc, sizes;
    const real *alpha, *beta;
} groups;

static int op_at(blas_call call, const void *list, int64_t group) {
    return call.is_from_c ? (int)((const CBLAS_TRANSPOSE *)list)[group]
                          : op_of((letter)list + group);
}

static blas_product product_of(blas_call call, const groups *all, int64_t group) {
    const int64_t part = group * (1 + IS_COMPLEX);
    return (blas_product){op_at(call, all->op_a, group),
                          op_at(call, all->op_b, group),
                          all->m[group],
                          all->n[group],
                          all->k[group],
                          {NULL, all->lda[group]},
                          {NULL, all->ldb[group]},
                          {NULL, all->ldc[group]},
                          {value_at(all->alpha + part), value_at(all->beta + part)}};
}

static int64_t read_group(const blas_batch *batch, int64_t group, blas_product *product) {
    const groups *const all = batch->groups;
    *product = product_of(batch->call, all, group);
    return all->sizes[group];
}

static void multiply_groups(blas_call call, const groups *all, int64_t group_count, const item **a,
                            const item **b, item **c) {
    blas_faults faults = blas_fault(14, group_count < 0);
    for (int64_t group = 0; group < group_count; group++) {
        const blas_product product = product_of(call, all, group);
        faults |= blas_check_gemm(call, &product) | blas_fault(15, all->sizes[group] < 0);
    }
    if (!blas_refuses(call, faults))
        blas_gemm_batch(&(blas_batch){
            call,
            group_count,
            read_group,
            all,
            {(const void *const *)a, (const void *const *)b, (const void *const *)c}});
}

void C(gemm_batch)(CBLAS_LAYOUT layout, const CBLAS_TRANSPOSE *op_a, const CBLAS_TRANSPOSE *op_b,
                   count m, count n, count k, const item *alpha, const item **a, count lda,
                   const item **b, count ldb, const item *beta, item **c, count ldc,
                   CBLAS_INT group_count, count group_sizes) {
    multiply_groups(FROM_C(gemm_batch),
                    &(groups){op_a, op_b, m, n, k, lda, ldb, ldc, group_sizes, alpha, beta},
                    group_count, a, b, c);
}

void FORTRAN(gemm_batch)(letter op_a, letter op_b, count m, count n, count k, const item *alpha,
                         const item **a, count lda, const item **b, count ldb, const item *beta,
                         item **c, count ldc, count group_count, count group_sizes) {
    multiply_groups(FROM_FORTRAN(gemm_batch),
                    &(groups){op_a, op_b, m, n, k, lda, ldb, ldc, group_sizes, alpha, beta},
                    *group_count, a, b, c);
}
