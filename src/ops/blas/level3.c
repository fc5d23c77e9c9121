/* Level 3 of the BLAS on tensors: the routines on matrices. */
#include "ops/blas/routine.h"

#include "base/dtype.h"

static ek_status lower_gemm(ek_routine *routine, const ek_transposition ops[2],
                            const ek_view *const views[EK_OPERANDS], int rank,
                            ek_problem *problem) {
    static const char *const names[EK_OPERANDS] = {"A", "B", "C"};
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        EK_TRY(ek_routine_read(routine, operand, names[operand], views[operand], rank));
    for (int input = EK_A; input <= EK_B; input++)
        EK_TRY(ek_routine_transpose(routine, input, ops[input]));
    return ek_routine_lower_product(routine, "op(A) must be m by k, op(B) k by n and C m by n",
                                    problem);
}

ek_status ek_blas_gemm(ek_transposition op_a, ek_transposition op_b, ek_factor alpha,
                       const ek_view *a, const ek_view *b, ek_factor beta, const ek_view *c,
                       const ek_options *options) {
    ek_routine routine = {.name = "gemm", .options = options, .factors = {alpha, beta}};
    ek_problem problem;
    EK_TRY(lower_gemm(&routine, (ek_transposition[]){op_a, op_b}, (const ek_view *[]){a, b, c}, 2,
                      &problem));
    return ek_routine_run(&routine, &problem);
}

ek_status ek_blas_gemm_batched(ek_transposition op_a, ek_transposition op_b, ek_factor alpha,
                               const ek_view *a, const ek_view *b, ek_factor beta, const ek_view *c,
                               const ek_options *options) {
    ek_routine routine = {.name = "gemm_batched", .options = options, .factors = {alpha, beta}};
    ek_problem problem;
    EK_TRY(lower_gemm(&routine, (ek_transposition[]){op_a, op_b}, (const ek_view *[]){a, b, c}, 3,
                      &problem));
    const int64_t count = routine.batch.extent = c->shape[0];
    EK_TRY(ek_routine_check_fit(&routine,
                                (a->shape[0] == count || a->shape[0] == 1) &&
                                    (b->shape[0] == count || b->shape[0] == 1),
                                "A and B must have as many matrices as C, or one"));
    problem.dimensions[problem.rank++] = routine.batch;
    return ek_routine_run(&routine, &problem);
}

/* syrk and herk. The product's second factor is its first with `adjoint` applied: a transposition,
 * with or without conjugation. */
static ek_status update_rank(ek_routine *routine, ek_transposition adjoint, ek_triangle triangle,
                             ek_transposition op, const ek_view *a, const ek_view *c) {
    static const char name[] = "A";
    EK_TRY(ek_routine_check_choice(routine, "ek_triangle", (int)triangle, EK_UPPER));
    for (int input = EK_A; input <= EK_B; input++) {
        EK_TRY(ek_routine_read(routine, input, name, a, 2));
        EK_TRY(ek_routine_transpose(routine, input, op));
    }
    EK_TRY(ek_routine_transpose(routine, EK_B, adjoint));
    EK_TRY(ek_routine_read(routine, EK_C, "C", c, 2));
    const bool is_complex = ek_is_complex(routine->dtype);
    if (is_complex && op != EK_NO_TRANSPOSE && op != adjoint)
        return EK_FAIL(EK_ERROR_ARGUMENT, "%s: a complex A cannot be transposed %s conjugation",
                       routine->name, op == EK_TRANSPOSE ? "without" : "with");
    ek_problem problem;
    EK_TRY(ek_routine_lower_product(routine, "op(A) must be n by k and C n by n", &problem));
    problem.structure = (ek_structure){
        .kind = is_complex && adjoint == EK_CONJUGATE_TRANSPOSE ? EK_HERMITIAN : EK_SYMMETRIC,
        .operand = EK_C,
        .is_upper = triangle == EK_UPPER};
    return ek_routine_run(routine, &problem);
}

ek_status ek_blas_syrk(ek_triangle triangle, ek_transposition op, ek_factor alpha, const ek_view *a,
                       ek_factor beta, const ek_view *c, const ek_options *options) {
    ek_routine routine = {.name = "syrk", .options = options, .factors = {alpha, beta}};
    return update_rank(&routine, EK_TRANSPOSE, triangle, op, a, c);
}

ek_status ek_blas_herk(ek_triangle triangle, ek_transposition op, ek_factor alpha, const ek_view *a,
                       ek_factor beta, const ek_view *c, const ek_options *options) {
    ek_routine routine = {.name = "herk", .options = options, .factors = {alpha, beta}};
    return update_rank(&routine, EK_CONJUGATE_TRANSPOSE, triangle, op, a, c);
}

ek_status ek_blas_trsm(ek_side side, ek_triangle triangle, ek_transposition op,
                       ek_diagonal diagonal, ek_factor alpha, const ek_view *a, const ek_view *b,
                       const ek_options *options) {
    ek_routine routine = {.name = "trsm", .options = options, .factors = {alpha}};
    EK_TRY(ek_routine_check_choice(&routine, "ek_side", (int)side, EK_RIGHT));
    EK_TRY(ek_routine_check_choice(&routine, "ek_triangle", (int)triangle, EK_UPPER));
    EK_TRY(ek_routine_check_choice(&routine, "ek_diagonal", (int)diagonal, EK_UNIT));
    EK_TRY(ek_routine_read(&routine, EK_A, "A", a, 2));
    EK_TRY(ek_routine_read(&routine, EK_C, "B", b, 2));
    EK_TRY(ek_routine_transpose(&routine, EK_A, op));
    const int64_t order = b->shape[side == EK_RIGHT];
    EK_TRY(ek_routine_check_fit(&routine, a->shape[0] == order && a->shape[1] == order,
                                side == EK_RIGHT ? "A must be square, with as many columns as B"
                                                 : "A must be square, with as many rows as B"));
    ek_problem problem;
    ek_problem_of_triangle(
        &problem, routine.dtype, EK_SOLVE, side == EK_RIGHT, routine.matrices[EK_A],
        (triangle == EK_UPPER) == (op == EK_NO_TRANSPOSE), routine.matrices[EK_C]);
    problem.structure.has_unit_diagonal = diagonal == EK_UNIT;
    return ek_routine_run(&routine, &problem);
}
