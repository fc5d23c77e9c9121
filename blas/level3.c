/* Level 3. Every routine is a problem for the engine, where layouts and transposes are strides. */
#include "blas/host.h"
#include "blas/routines.h"

/* op(A), which has that shape. */
static inline ek_matrix matrix_of(blas_call call, blas_matrix a, int op, int64_t rows,
                                  int64_t columns) {
    return blas_transposes(op) != blas_is_row_major(call)
               ? (ek_matrix){rows, columns, a.leading, 1}
               : (ek_matrix){rows, columns, 1, a.leading};
}

void blas_lower(blas_call call, const blas_product *p, ek_problem *problem) {
    ek_problem_of_product(problem, call.dtype, matrix_of(call, p->a, p->op_a, p->m, p->k),
                          matrix_of(call, p->b, p->op_b, p->k, p->n),
                          matrix_of(call, p->c, CblasNoTrans, p->m, p->n));
    problem->conjugate[EK_A] = blas_conjugates(p->op_a) && ek_is_complex(call.dtype);
    problem->conjugate[EK_B] = blas_conjugates(p->op_b) && ek_is_complex(call.dtype);
}

static inline void run(const blas_product *p, ek_problem *problem) {
    blas_run_problem(problem,
                     &(ek_call){.data = {(void *)p->a.data, (void *)p->b.data, (void *)p->c.data},
                                .alpha = p->scalars.alpha,
                                .beta = p->scalars.beta});
}

static void run_with_structure(blas_call call, const blas_product *p, ek_structure_kind kind,
                               int operand, int uplo) {
    ek_problem problem;
    blas_lower(call, p, &problem);
    problem.structure =
        (ek_structure){(uint8_t)kind, (uint8_t)operand, .is_upper = uplo == CblasUpper};
    run(p, &problem);
}

/* The arguments are the positions of the leading dimensions. */
static inline blas_faults check_matrices(blas_call call, const blas_product *p, int a, int b,
                                         int c) {
    return blas_fault(a, blas_is_cramped(call, p->a, p->op_a, p->m, p->k)) |
           blas_fault(b, blas_is_cramped(call, p->b, p->op_b, p->k, p->n)) |
           blas_fault(c, blas_is_cramped(call, p->c, CblasNoTrans, p->m, p->n));
}

static inline blas_faults check_shape(const blas_product *p) {
    return blas_fault(1, !blas_is_op(p->op_a)) | blas_fault(2, !blas_is_op(p->op_b)) |
           blas_fault(3, p->m < 0) | blas_fault(4, p->n < 0) | blas_fault(5, p->k < 0);
}

blas_faults blas_check_gemm(blas_call call, const blas_product *product) {
    return check_shape(product) | check_matrices(call, product, 8, 10, 13);
}

/* Column-major matrices are transposed, so that C's columns have a stride of 1. */
static inline bool ran_as_small_product(blas_call call, const blas_product *p) {
    const ek_device *const device = blas_device_for(ek_saturating_multiply(p->m, p->n), p->k);
    const ek_value *const alpha = &p->scalars.alpha, *const beta = &p->scalars.beta;
    if (!device || ek_is_zero(alpha, call.dtype))
        return false;
    const bool transposes = !blas_is_row_major(call);
    const blas_matrix a = transposes ? p->b : p->a, b = transposes ? p->a : p->b;
    const int op_a = transposes ? p->op_b : p->op_a, op_b = transposes ? p->op_a : p->op_b;
    const ek_product product = {transposes ? p->n : p->m,
                                transposes ? p->m : p->n,
                                p->k,
                                blas_transposes(op_a) ? 1 : a.leading,
                                blas_transposes(op_a) ? a.leading : 1,
                                blas_transposes(op_b) ? 1 : b.leading,
                                blas_transposes(op_b) ? b.leading : 1,
                                p->c.leading,
                                1};
    const bool reads_c = !ek_is_zero(beta, call.dtype);
    const bool is_bare = !reads_c && ek_is_one(alpha, call.dtype) && !blas_conjugates(op_a) &&
                         !blas_conjugates(op_b);
    return device->backend->host.run_product(
        device, call.dtype, &product, (void *[]){(void *)a.data, (void *)b.data, (void *)p->c.data},
        is_bare
            ? NULL
            : &(ek_scaling){*alpha, *beta, reads_c, blas_conjugates(op_a), blas_conjugates(op_b)});
}

__attribute__((noinline)) static void run_as_problem(blas_call call, const blas_product *product) {
    ek_problem problem;
    blas_lower(call, product, &problem);
    run(product, &problem);
}

/* Callers of OpenBLAS's gemm may give an empty matrix a leading dimension of 0. */
__attribute__((cold, noinline)) static void pardon_or_refuse(blas_call call,
                                                             const blas_product *product) {
    blas_product p = *product;
    if (blas_the_host.stands_in) {
        p.a.leading += p.a.leading == 0 && (p.m == 0 || p.k == 0);
        p.b.leading += p.b.leading == 0 && (p.k == 0 || p.n == 0);
        p.c.leading += p.c.leading == 0 && (p.m == 0 || p.n == 0);
    }
    if (!blas_refuses(call, blas_check_gemm(call, &p)))
        run_as_problem(call, &p);
}

__attribute__((hot, flatten)) void blas_gemm(blas_call call, const blas_product *product) {
    if (EK_UNLIKELY(blas_check_gemm(call, product) | !blas_has_layout(call)))
        pardon_or_refuse(call, product);
    else if (!ran_as_small_product(call, product))
        run_as_problem(call, product);
}

void blas_gemm3m(blas_call call, const blas_product *product) {
    if (blas_refuses(call, blas_check_gemm(call, product)) || ran_as_small_product(call, product))
        return;
    ek_problem problem;
    blas_lower(call, product, &problem);
    problem.allows = EK_3M;
    run(product, &problem);
}

void blas_gemmt(blas_call call, int uplo, const blas_product *product) {
    if (!blas_refuses(
            call, blas_fault(1, !blas_is_uplo(uplo)) | blas_fault(2, !blas_is_op(product->op_a)) |
                      blas_fault(3, !blas_is_op(product->op_b)) | blas_fault(4, product->n < 0) |
                      blas_fault(5, product->k < 0) | check_matrices(call, product, 8, 10, 13)))
        run_with_structure(call, product, EK_SYMMETRIC, EK_C, uplo);
}

bool blas_keeps_outputs_apart(blas_call call, const blas_product *product, int64_t stride,
                              int64_t count) {
    ek_problem problem;
    blas_lower(call, product, &problem);
    problem.dimensions[EK_AT_K] = (ek_dimension){count, {0, 0, stride}};
    return count < 2 || product->m == 0 || product->n == 0 ||
           (stride != 0 && ek_problem_settle(&problem) == EK_OK);
}

static void run_batch(blas_call call, const blas_product *product,
                      const int64_t strides[EK_OPERANDS], int64_t count) {
    ek_problem problem;
    blas_lower(call, product, &problem);
    problem.dimensions[problem.rank++] =
        (ek_dimension){count, {strides[EK_A], strides[EK_B], strides[EK_C]}};
    if (count > 0)
        run(product, &problem);
}

void blas_gemm_strided(blas_call call, const blas_product *product,
                       const int64_t strides[EK_OPERANDS], int64_t count) {
    const blas_faults faults =
        check_shape(product) | check_matrices(call, product, 8, 11, 15) | blas_fault(17, count < 0);
    if (!blas_refuses(call,
                      faults | blas_fault(16, !faults && !blas_keeps_outputs_apart(
                                                             call, product, strides[EK_C], count))))
        run_batch(call, product, strides, count);
}

void blas_symm(blas_call call, ek_structure_kind kind, int side, int uplo,
               const blas_product *product) {
    const bool is_left = side == CblasLeft;
    const blas_product p = {CblasNoTrans,
                            CblasNoTrans,
                            product->m,
                            product->n,
                            is_left ? product->m : product->n,
                            is_left ? product->a : product->b,
                            is_left ? product->b : product->a,
                            product->c,
                            product->scalars};
    if (!blas_refuses(call, blas_fault(1, !blas_is_side(side)) |
                                blas_fault(2, !blas_is_uplo(uplo)) | blas_fault(3, p.m < 0) |
                                blas_fault(4, p.n < 0) |
                                check_matrices(call, &p, is_left ? 7 : 9, is_left ? 9 : 7, 12)))
        run_with_structure(call, &p, kind, is_left ? EK_A : EK_B, uplo);
}

/* Makes a product that of op(A) with op(B)'s adjoint, and checks what syrk and syr2k share. */
static blas_faults begin_update(blas_call call, ek_structure_kind kind, int uplo, blas_product *p) {
    const int adjoint = kind == EK_HERMITIAN ? CblasConjTrans : CblasTrans, op = p->op_a;
    p->m = p->n;
    p->op_b = blas_transposes(op) ? CblasNoTrans : adjoint;
    const bool is_op =
        ek_is_complex(call.dtype) ? op == CblasNoTrans || op == adjoint : blas_is_op(op);
    return blas_fault(1, !blas_is_uplo(uplo)) | blas_fault(2, !is_op) | blas_fault(3, p->n < 0) |
           blas_fault(4, p->k < 0);
}

void blas_syrk(blas_call call, ek_structure_kind kind, int uplo, const blas_product *product) {
    blas_product p = *product;
    p.b = p.a;
    const blas_faults faults = begin_update(call, kind, uplo, &p);
    if (!blas_refuses(call, faults | check_matrices(call, &p, 7, 7, 10)))
        run_with_structure(call, &p, kind, EK_C, uplo);
}

/* On a Hermitian diagonal the two products' imaginary parts cancel, so each may drop its own. */
void blas_syr2k(blas_call call, ek_structure_kind kind, int uplo, const blas_product *product) {
    blas_product p = *product;
    const blas_faults faults = begin_update(call, kind, uplo, &p);
    if (blas_refuses(call, faults | check_matrices(call, &p, 7, 9, 12)) ||
        blas_ran_in_one_product(call, kind, uplo, &p))
        return;
    run_with_structure(call, &p, kind, EK_C, uplo);
    const ek_value *const alpha = &product->scalars.alpha;
    const double imaginary = ek_part_of(alpha, call.dtype, 1);
    p.a = product->b;
    p.b = product->a;
    p.scalars = (blas_scalars){ek_value_of(call.dtype, ek_part_of(alpha, call.dtype, 0),
                                           kind == EK_HERMITIAN ? -imaginary : imaginary),
                               ek_one(call.dtype)};
    run_with_structure(call, &p, kind, EK_C, uplo);
}

void blas_triangular_matrix(blas_call call, ek_work work, int side, int uplo, int diag,
                            const blas_product *product) {
    const int64_t m = product->m, n = product->n, order = side == CblasLeft ? m : n;
    const int op = product->op_a;
    if (blas_refuses(call,
                     blas_fault(1, !blas_is_side(side)) | blas_fault(2, !blas_is_uplo(uplo)) |
                         blas_fault(3, !blas_is_op(op)) | blas_fault(4, !blas_is_diag(diag)) |
                         blas_fault(5, m < 0) | blas_fault(6, n < 0) |
                         blas_fault(9, blas_is_cramped(call, product->a, op, order, order)) |
                         blas_fault(11, blas_is_cramped(call, product->c, CblasNoTrans, m, n))))
        return;
    ek_problem problem;
    ek_problem_of_triangle(&problem, call.dtype, work, side == CblasRight,
                           matrix_of(call, product->a, op, order, order),
                           (uplo == CblasUpper) != blas_transposes(op),
                           matrix_of(call, product->c, CblasNoTrans, m, n));
    problem.structure.has_unit_diagonal = diag == CblasUnit;
    problem.conjugate[EK_A] = blas_conjugates(op) && ek_is_complex(call.dtype);
    run(product, &problem);
}
