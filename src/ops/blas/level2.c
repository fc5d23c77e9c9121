/* Level 2 of the BLAS on tensors: the routines on a matrix and vectors. */
#include "ops/blas/routine.h"

#include <einkern/tensor.h>

#include <inttypes.h>

ek_status ek_blas_gemv(ek_transposition op, ek_factor alpha, const ek_view *a, const ek_view *x,
                       ek_factor beta, const ek_view *y, const ek_options *options) {
    ek_routine routine = {.name = "gemv", .options = options, .factors = {alpha, beta}};
    EK_TRY(ek_routine_read(&routine, EK_A, "A", a, 2));
    EK_TRY(ek_routine_read(&routine, EK_B, "x", x, 1));
    EK_TRY(ek_routine_read(&routine, EK_C, "y", y, 1));
    EK_TRY(ek_routine_transpose(&routine, EK_A, op));
    return ek_routine_multiply(&routine, "op(A) must have y's length by x's");
}

ek_status ek_blas_ger(ek_factor alpha, const ek_view *x, const ek_view *y, const ek_view *a,
                      const ek_options *options) {
    ek_routine routine = {.name = "ger", .options = options, .factors = {alpha, ek_by(1)}};
    EK_TRY(ek_routine_read(&routine, EK_A, "x", x, 1));
    EK_TRY(ek_routine_read(&routine, EK_B, "y", y, 1));
    EK_TRY(ek_routine_read(&routine, EK_C, "A", a, 2));
    EK_TRY(ek_routine_transpose(&routine, EK_B, EK_TRANSPOSE));
    return ek_routine_multiply(&routine, "A must have x's length by y's");
}

/* A band is stored as in LAPACK: A(i, j) is in row above + i - j of column j, so each diagonal is a
 * row. With `above` of 1 and `below` of 2:
 *
 *     a00 a01  .   .                       --  a01 a12 a23
 *     a10 a11 a12  .      is stored as     a00 a11 a22 a33
 *     a20 a21 a22 a23                      a10 a21 a32 --
 *      .  a31 a32 a33                      a20 a31 --  --
 */
static ek_status check_band(const ek_routine *routine, int64_t below, int64_t above, ek_matrix band,
                            int64_t columns) {
    if (below < 0 || above < 0)
        return EK_FAIL(EK_ERROR_ARGUMENT,
                       "%s: a band cannot have %" PRId64 " diagonals below and %" PRId64 " above",
                       routine->name, below, above);
    char rule[160] = "";
    ek_append(rule, sizeof rule,
              "the band must have %" PRId64 " + %" PRId64 " + 1 rows and the matrix's %" PRId64
              " columns",
              below, above, columns);
    return ek_routine_check_fit(routine, band.rows - 1 - below == above && band.columns == columns,
                                rule);
}

ek_status ek_blas_gbmv(ek_transposition op, int64_t below, int64_t above, ek_factor alpha,
                       const ek_view *band, const ek_view *x, ek_factor beta, const ek_view *y,
                       const ek_options *options) {
    ek_routine routine = {.name = "gbmv", .options = options, .factors = {alpha, beta}};
    EK_TRY(ek_routine_read(&routine, EK_A, "the band", band, 2));
    EK_TRY(ek_routine_read(&routine, EK_B, "x", x, 1));
    EK_TRY(ek_routine_read(&routine, EK_C, "y", y, 1));
    const ek_matrix stored = routine.matrices[EK_A], in = routine.matrices[EK_B],
                    out = routine.matrices[EK_C];
    EK_TRY(ek_routine_transpose(&routine, EK_A, op));
    EK_TRY(check_band(&routine, below, above, stored, op == EK_NO_TRANSPOSE ? in.rows : out.rows));

    ek_problem problem;
    ek_problem_of_product(&problem, routine.dtype, (ek_matrix){out.rows, in.rows, 0, 0}, in, out);
    problem.dimensions[EK_AT_DIAGONALS] = (ek_dimension){stored.rows, {stored.row_stride}};
    problem.dimensions[EK_AT_BAND_COLUMNS] = (ek_dimension){stored.columns, {stored.column_stride}};
    problem.rank = problem.role_end[EK_K] = EK_AT_BAND_COLUMNS + 1;
    problem.structure = (ek_structure){
        .kind = EK_BANDED, .operand = EK_A, .is_transposed = op != EK_NO_TRANSPOSE, .above = above};
    return ek_routine_run(&routine, &problem);
}

/* A vector within a view: `length` elements, the first of them `offset` from the view's. */
static ek_view vector_in(ek_view view, int64_t offset, const int64_t *length,
                         const int64_t *stride) {
    view.rank = 1;
    view.shape = length;
    view.strides = stride;
    view.offset += offset;
    return view;
}

/* Copies A's diagonals into the temporary `aside`, and that into the band. So all of A has been
 * read before the band is written, and the two may overlap. */
static ek_status pack_diagonals(const ek_routine *routine, int64_t above, const ek_view *aside) {
    const ek_matrix a = routine->matrices[EK_A];
    const int64_t along = a.row_stride + a.column_stride, next = 1;
    const ek_options *const options = routine->options;
    EK_TRY(ek_fill(aside, ek_integer(0), options));
    for (int64_t row = 0; row < aside->shape[0]; row++) {
        const int64_t under = row - above, first = ek_max(-under, 0);
        const int64_t length = ek_min(a.columns, a.rows - under) - first;
        if (length <= 0)
            continue;
        const ek_view from =
            vector_in(*routine->views[EK_A], under * a.row_stride + first * along, &length, &along);
        const ek_view to = vector_in(*aside, row * a.columns + first, &length, &next);
        EK_TRY(ek_blas_copy(&from, &to, options));
    }
    return ek_einsum("ij->ij", 1, aside, routine->views[EK_C], options);
}

ek_status ek_blas_pack_band(int64_t below, int64_t above, const ek_view *a, const ek_view *band,
                            const ek_options *options) {
    ek_routine routine = {.name = "pack_band", .options = options};
    EK_TRY(ek_routine_read(&routine, EK_A, "A", a, 2));
    EK_TRY(ek_routine_read(&routine, EK_C, "the band", band, 2));
    EK_TRY(check_band(&routine, below, above, routine.matrices[EK_C], a->shape[1]));
    ek_tensor *tensor;
    EK_TRY(ek_tensor_create(band->dtype, 2, band->shape, &tensor));
    const ek_view aside = ek_tensor_view(tensor);
    const ek_status status = pack_diagonals(&routine, above, &aside);
    ek_tensor_destroy(tensor);
    return status;
}
