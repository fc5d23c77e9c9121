/* Level 1 of the BLAS on tensors: the routines on vectors. */
#include "ops/blas/routine.h"

#include "base/dtype.h"

static const char same_length[] = "x and y must have one length";
static const ek_dimension absent = {.extent = 1};

static ek_status reduce(ek_routine *routine, ek_work work, const ek_view *x,
                        const ek_view *result) {
    EK_TRY(ek_routine_read(routine, EK_A, "x", x, 1));
    EK_TRY(ek_routine_read_result(routine, result,
                                  work == EK_LARGEST ? EK_I64 : ek_real_type_of(routine->dtype)));
    const ek_matrix vector = routine->matrices[EK_A];
    EK_TRY(ek_routine_check_fit(routine, work != EK_LARGEST || vector.rows > 0,
                                "x must not be empty"));
    if (vector.rows == 0) /* an empty sum in the result's own type */
        routine->dtype = result->dtype;
    ek_problem problem;
    ek_problem_begin_matrices(&problem, 1, routine->dtype, absent, absent,
                              (ek_dimension){vector.rows, {vector.row_stride}});
    problem.work = (uint8_t)work;
    return ek_routine_run(routine, &problem);
}

ek_status ek_blas_asum(const ek_view *x, const ek_view *result, const ek_options *options) {
    return reduce(&(ek_routine){.name = "asum", .options = options}, EK_ABSOLUTE_SUM, x, result);
}

ek_status ek_blas_nrm2(const ek_view *x, const ek_view *result, const ek_options *options) {
    return reduce(&(ek_routine){.name = "nrm2", .options = options}, EK_NORM, x, result);
}

ek_status ek_blas_iamax(const ek_view *x, const ek_view *result, const ek_options *options) {
    return reduce(&(ek_routine){.name = "iamax", .options = options}, EK_LARGEST, x, result);
}

static ek_status dot(ek_routine *routine, ek_transposition op, const ek_view *x, const ek_view *y,
                     const ek_view *result) {
    EK_TRY(ek_routine_read(routine, EK_A, "x", x, 1));
    EK_TRY(ek_routine_read(routine, EK_B, "y", y, 1));
    EK_TRY(ek_routine_read_result(routine, result, routine->dtype));
    EK_TRY(ek_routine_transpose(routine, EK_A, op));
    return ek_routine_multiply(routine, same_length);
}

ek_status ek_blas_dot(const ek_view *x, const ek_view *y, const ek_view *result,
                      const ek_options *options) {
    return dot(&(ek_routine){.name = "dot", .options = options}, EK_TRANSPOSE, x, y, result);
}

ek_status ek_blas_dotc(const ek_view *x, const ek_view *y, const ek_view *result,
                       const ek_options *options) {
    return dot(&(ek_routine){.name = "dotc", .options = options}, EK_CONJUGATE_TRANSPOSE, x, y,
               result);
}

/* Runs an elementwise routine. The output, and the input if there is one, have been through
 * ek_routine_read(). */
static ek_status map(const ek_routine *routine, ek_work work) {
    const ek_matrix x = routine->matrices[EK_A], y = routine->matrices[EK_C];
    const int inputs = routine->views[EK_A] != NULL;
    EK_TRY(ek_routine_check_fit(routine, !inputs || x.rows == y.rows, same_length));
    ek_problem problem;
    ek_problem_begin_matrices(&problem, inputs, routine->dtype,
                              (ek_dimension){y.rows, {x.row_stride, 0, y.row_stride}}, absent,
                              absent);
    problem.work = (uint8_t)work;
    return ek_routine_run(routine, &problem);
}

static ek_status map_from(ek_routine *routine, ek_work work, const ek_view *x, const ek_view *y) {
    EK_TRY(ek_routine_read(routine, EK_A, "x", x, 1));
    EK_TRY(ek_routine_read(routine, EK_C, "y", y, 1));
    return map(routine, work);
}

ek_status ek_blas_axpy(ek_factor alpha, const ek_view *x, const ek_view *y,
                       const ek_options *options) {
    return map_from(&(ek_routine){.name = "axpy", .options = options, .factors = {alpha, ek_by(1)}},
                    EK_CONTRACT, x, y);
}

ek_status ek_blas_copy(const ek_view *x, const ek_view *y, const ek_options *options) {
    return map_from(&(ek_routine){.name = "copy", .options = options}, EK_CONTRACT, x, y);
}

ek_status ek_blas_scal(ek_factor alpha, const ek_view *x, const ek_options *options) {
    ek_routine routine = {.name = "scal", .options = options, .factors = {alpha}};
    EK_TRY(ek_routine_read(&routine, EK_C, "x", x, 1));
    return map(&routine, EK_SCALE);
}

ek_status ek_blas_swap(const ek_view *x, const ek_view *y, const ek_options *options) {
    ek_routine routine = {.name = "swap", .options = options};
    EK_TRY(ek_routine_read(&routine, EK_C, "x", x, 1)); /* x is written too, so check it as C */
    return map_from(&routine, EK_SWAP, x, y);
}
