/* The checks of level 1 of the BLAS. */
#include "base/dtype.h"
#include "tools/conformance/routines.h"

#include <math.h>

#define AT(matrix, i) (*ek_test_element(&(matrix), 0, i, 0))

static int64_t draw_length(ek_round *round) {
    return ek_draw_extent(round,
                          round->number % 4 == 3 && !round->suite->options.small ? 150000 : 700);
}

static ek_status make(ek_round *round, ek_dtype dtype, int rank, int64_t n,
                      ek_test_matrix *matrix) {
    EK_TRY(ek_make_test_matrix(round, dtype, rank, &n, matrix));
    return ek_publish_test_matrix(round, matrix);
}

static double magnitude(double complex x) {
    return fabs(creal(x)) + fabs(cimag(x));
}

typedef ek_status reduction(const ek_view *x, const ek_view *result, const ek_options *options);

static ek_status expect(ek_round *round, reduction *reduce, const ek_test_matrix *x,
                        double expected) {
    ek_test_matrix result;
    EK_TRY(make(round, reduce == ek_blas_iamax ? EK_I64 : ek_real_type_of(round->dtype), 0, 1,
                &result));
    EK_TRY(reduce(&x->view, &result.view, &round->options));
    AT(result, 0) = expected;
    return ek_compare_test_matrix(round, &result);
}

ek_status ek_check_asum(ek_round *round) {
    ek_test_matrix x;
    EK_TRY(make(round, round->dtype, 1, draw_length(round), &x));
    double sum = 0;
    for (int64_t i = 0; i < x.shape[0]; i++)
        sum += magnitude(AT(x, i));
    return expect(round, ek_blas_asum, &x, sum);
}

ek_status ek_check_nrm2(ek_round *round) {
    ek_test_matrix x;
    EK_TRY(make(round, round->dtype, 1, draw_length(round), &x));
    double sum = 0;
    for (int64_t i = 0; i < x.shape[0]; i++)
        sum += creal(AT(x, i) * conj(AT(x, i)));
    return expect(round, ek_blas_nrm2, &x, sqrt(sum));
}

/* The vector has two equal peaks, of which the first wins, and a NaN, which wins only at index
 * 0. */
ek_status ek_check_iamax(ek_round *round) {
    ek_test_matrix x;
    const int64_t n = draw_length(round);
    EK_TRY(ek_make_test_matrix(round, round->dtype, 1, &n, &x));
    AT(x, ek_draw(round, n)) = 9;
    AT(x, ek_draw(round, n)) = ek_is_complex(round->dtype) ? 4 - 5 * I : -9;
    AT(x, round->number % 3 ? ek_draw(round, n) : 0) = NAN;
    EK_TRY(ek_publish_test_matrix(round, &x));
    int64_t best = 0;
    for (int64_t i = 1; i < n; i++)
        best = magnitude(AT(x, i)) > magnitude(AT(x, best)) ? i : best;
    return expect(round, ek_blas_iamax, &x, (double)best);
}

/* Norms whose squares are out of range, and one that is infinite. */
ek_status ek_check_extremes(ek_round *round) {
    const bool is_narrow = ek_real_type_of(round->dtype) == EK_F32;
    const double units[] = {is_narrow ? 0x1p124 : 0x1p1020, is_narrow ? 0x1p-120 : 0x1p-1000,
                            is_narrow ? 2e20f : 0x1p600, is_narrow ? 0x1p-64 : 0x1p-512, INFINITY};
    const double unit = units[round->number % EK_COUNT_OF(units)];
    ek_test_matrix x;
    const int64_t n = 1 + draw_length(round);
    EK_TRY(ek_make_test_matrix(round, round->dtype, 1, &n, &x));
    for (int64_t i = 0; i < n; i++)
        AT(x, i) = i == 0 ? -4 * unit : i == n - 1 && unit != 2e20f ? 3 * unit : 0;
    EK_TRY(ek_publish_test_matrix(round, &x));
    return expect(round, ek_blas_nrm2, &x, unit == 2e20f ? 4 * unit : 5 * unit);
}

ek_status ek_check_dot(ek_round *round) {
    ek_test_matrix x, y, result;
    const bool conjugates = ek_draw(round, 2);
    EK_TRY(make(round, round->dtype, 1, draw_length(round), &x));
    EK_TRY(make(round, round->dtype, 1, x.shape[0], &y));
    EK_TRY(make(round, round->dtype, 0, 1, &result));
    EK_TRY(
        (conjugates ? ek_blas_dotc : ek_blas_dot)(&x.view, &y.view, &result.view, &round->options));
    AT(result, 0) = 0;
    for (int64_t i = 0; i < x.shape[0]; i++)
        AT(result, 0) += (conjugates ? conj(AT(x, i)) : AT(x, i)) * AT(y, i);
    return ek_compare_test_matrix(round, &result);
}

ek_status ek_check_axpy(ek_round *round) {
    ek_test_matrix x, y;
    ek_drawn_factor alpha;
    EK_TRY(ek_draw_factor(round, false, &alpha));
    EK_TRY(make(round, round->dtype, 1, draw_length(round), &y));
    EK_TRY(ek_make_test_matrix(round, round->dtype, 1, y.shape, &x));
    if (alpha.value == 0)
        ek_spoil_test_matrix(&x);
    EK_TRY(ek_publish_test_matrix(round, &x));
    EK_TRY(ek_blas_axpy(alpha.factor, &x.view, &y.view, &round->options));
    for (int64_t i = 0; i < y.shape[0] && alpha.value != 0; i++)
        AT(y, i) += alpha.value * AT(x, i);
    return ek_compare_test_matrix(round, &y);
}

static ek_status move(ek_round *round, bool swaps) {
    ek_test_matrix x, y;
    EK_TRY(make(round, round->dtype, 1, draw_length(round), &x));
    EK_TRY(make(round, round->dtype, 1, x.shape[0], &y));
    EK_TRY((swaps ? ek_blas_swap : ek_blas_copy)(&x.view, &y.view, &round->options));
    for (int64_t i = 0; i < x.shape[0]; i++) {
        const double complex old = AT(y, i);
        AT(y, i) = AT(x, i);
        AT(x, i) = swaps ? old : AT(x, i);
    }
    EK_TRY(ek_compare_test_matrix(round, &x));
    return ek_compare_test_matrix(round, &y);
}

ek_status ek_check_copy(ek_round *round) {
    return move(round, false);
}

ek_status ek_check_swap(ek_round *round) {
    return move(round, true);
}

/* Every third round scales x by its own first element, and one scales an infinity by 0. */
ek_status ek_check_scal(ek_round *round) {
    ek_test_matrix x;
    ek_drawn_factor alpha;
    const int64_t n = 1 + draw_length(round);
    EK_TRY(ek_draw_factor(round, false, &alpha));
    EK_TRY(ek_make_test_matrix(round, round->dtype, 1, &n, &x));
    if (round->number == 1)
        alpha = (ek_drawn_factor){.factor = ek_by(0)};
    if (round->number == 1)
        AT(x, n - 1) =
            __builtin_complex((double)INFINITY, ek_is_complex(round->dtype) ? (double)NAN : 0);
    EK_TRY(ek_publish_test_matrix(round, &x));
    ek_view first = x.view;
    first.rank = 0;
    if (round->number % 3 == 0)
        alpha = (ek_drawn_factor){.factor = ek_by_tensor(1, &first), .value = AT(x, 0)};
    EK_TRY(ek_blas_scal(alpha.factor, &x.view, &round->options));
    for (int64_t i = 0; i < n; i++)
        AT(x, i) = isinf(creal(AT(x, i))) ? __builtin_complex((double)NAN, (double)NAN)
                                          : alpha.value * AT(x, i);
    return ek_compare_test_matrix(round, &x);
}
