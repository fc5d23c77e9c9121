/* The checks of levels 2 and 3 of the BLAS. Every element that must not affect the result is
 * NaN. */
#include "base/dtype.h"
#include "tools/conformance/routines.h"

#include <math.h>

/* C = alpha op(A) op(B) + beta C, which most of the routines are. */
typedef struct {
    int64_t count, m, n, k;
    ek_transposition op_a, op_b;
    ek_test_matrix a, b, c;
    ek_drawn_factor alpha, beta;
} product;

static ek_status draw_product(ek_round *round, bool has_real_factors, product *p) {
    const int64_t most = round->number % 4 == 3 && !round->suite->options.small ? 210 : 45;
    *p = (product){.count = 1, .m = ek_draw_extent(round, most)};
    p->n = ek_draw_extent(round, most);
    p->k = ek_draw_extent(round, most);
    p->op_a = (ek_transposition)ek_draw(round, 3);
    p->op_b = (ek_transposition)ek_draw(round, 3);
    EK_TRY(ek_draw_factor(round, has_real_factors, &p->alpha));
    return ek_draw_factor(round, has_real_factors, &p->beta);
}

/* Makes a test matrix X such that op(X) is `rows` by `columns`. For a vector, one of the two is
 * 1. */
static ek_status make(ek_round *round, int rank, int64_t count, ek_transposition op, int64_t rows,
                      int64_t columns, ek_test_matrix *matrix) {
    const int64_t shape[] = {count,
                             rank == 1 ? rows * columns
                             : op      ? columns
                                       : rows,
                             op ? rows : columns};
    return ek_make_test_matrix(round, round->dtype, rank, shape + (rank < 3), matrix);
}

static double complex op_at(const ek_test_matrix *matrix, ek_transposition op, int64_t item,
                            int64_t i, int64_t j) {
    const double complex x = *ek_test_element(matrix, item, op ? j : i, op ? i : j);
    return op == EK_CONJUGATE_TRANSPOSE ? conj(x) : x;
}

static ek_status publish(ek_round *round, product *p) {
    if (p->alpha.value == 0)
        ek_spoil_test_matrix(&p->a);
    if (p->beta.value == 0)
        ek_spoil_test_matrix(&p->c);
    EK_TRY(ek_publish_test_matrix(round, &p->a));
    EK_TRY(ek_publish_test_matrix(round, &p->b));
    return ek_publish_test_matrix(round, &p->c);
}

/* `ranks` are those of A, B and C, as digits. */
static ek_status make_all(ek_round *round, const char ranks[3], product *p) {
    EK_TRY(make(round, ranks[0] - '0', p->count, p->op_a, p->m, p->k, &p->a));
    EK_TRY(make(round, ranks[1] - '0', p->count, p->op_b, p->k, p->n, &p->b));
    return make(round, ranks[2] - '0', p->count, EK_NO_TRANSPOSE, p->m, p->n, &p->c);
}

static void expect_element(product *p, int64_t item, int64_t i, int64_t j) {
    double complex sum = 0, *const c = ek_test_element(&p->c, item, i, j);
    for (int64_t t = 0; t < p->k && p->alpha.value != 0; t++)
        sum += op_at(&p->a, p->op_a, item, i, t) * op_at(&p->b, p->op_b, item, t, j);
    *c = p->alpha.value * sum + (p->beta.value == 0 ? 0 : p->beta.value * *c);
}

static ek_status expect_product(const ek_round *round, product *p) {
    for (int64_t i = 0; i < p->count * p->m * p->n; i++)
        expect_element(p, i / p->n / p->m, i / p->n % p->m, i % p->n);
    return ek_compare_test_matrix(round, &p->c);
}

ek_status ek_check_gemm(ek_round *round) {
    product p;
    EK_TRY(draw_product(round, false, &p));
    EK_TRY(make_all(round, "222", &p));
    EK_TRY(publish(round, &p));
    EK_TRY(ek_blas_gemm(p.op_a, p.op_b, p.alpha.factor, &p.a.view, &p.b.view, p.beta.factor,
                        &p.c.view, &round->options));
    return expect_product(round, &p);
}

ek_status ek_check_gemm_batched(ek_round *round) {
    product p;
    EK_TRY(draw_product(round, false, &p));
    p.count = p.m > 45 ? 2 : 1 + ek_draw(round, 7);
    EK_TRY(make_all(round, "333", &p));
    EK_TRY(publish(round, &p));
    EK_TRY(ek_blas_gemm_batched(p.op_a, p.op_b, p.alpha.factor, &p.a.view, &p.b.view, p.beta.factor,
                                &p.c.view, &round->options));
    return expect_product(round, &p);
}

static ek_status draw_matrix_and_vectors(ek_round *round, product *p) {
    EK_TRY(draw_product(round, false, p));
    p->n = 1;
    p->op_b = EK_NO_TRANSPOSE;
    return make_all(round, "211", p);
}

ek_status ek_check_gemv(ek_round *round) {
    product p;
    EK_TRY(draw_matrix_and_vectors(round, &p));
    EK_TRY(publish(round, &p));
    EK_TRY(ek_blas_gemv(p.op_a, p.alpha.factor, &p.a.view, &p.b.view, p.beta.factor, &p.c.view,
                        &round->options));
    return expect_product(round, &p);
}

ek_status ek_check_ger(ek_round *round) {
    product p;
    EK_TRY(draw_product(round, false, &p));
    p.k = 1;
    p.beta.value = 1;
    p.op_a = EK_NO_TRANSPOSE;
    p.op_b = p.op_b ? p.op_b : EK_TRANSPOSE;
    EK_TRY(make_all(round, "112", &p));
    EK_TRY(publish(round, &p));
    p.b.view.flags |= p.op_b == EK_CONJUGATE_TRANSPOSE ? EK_CONJUGATED : 0;
    EK_TRY(ek_blas_ger(p.alpha.factor, &p.a.view, &p.b.view, &p.c.view, &round->options));
    return expect_product(round, &p);
}

/* The band is packed by the library and checked, and then given again with NaN in its corners. */
ek_status ek_check_gbmv(ek_round *round) {
    product p;
    ek_test_matrix band;
    const int64_t below = ek_draw(round, round->number % 4 == 3 ? 70 : 4),
                  above = ek_draw(round, 5);
    EK_TRY(draw_matrix_and_vectors(round, &p));
    EK_TRY(publish(round, &p));
    const int64_t rows = p.a.shape[0], columns = p.a.shape[1], diagonals = below + above + 1;
    EK_TRY(make(round, 2, 1, EK_NO_TRANSPOSE, diagonals, columns, &band));
    EK_TRY(ek_publish_test_matrix(round, &band));
    EK_TRY(ek_blas_pack_band(below, above, &p.a.view, &band.view, &round->options));
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t d = 0; d < diagonals; d++)
            for (int64_t j = 0, i = d - above; j < columns; j++, i++)
                *ek_test_element(&band, 0, d, j) = i >= 0 && i < rows
                                                       ? *ek_test_element(&p.a, 0, i, j)
                                                   : pass ? NAN
                                                          : 0;
        band.view.flags = 0;
        EK_TRY(pass ? ek_publish_test_matrix(round, &band) : ek_compare_test_matrix(round, &band));
    }
    EK_TRY(ek_blas_gbmv(p.op_a, below, above, p.alpha.factor, &band.view, &p.b.view, p.beta.factor,
                        &p.c.view, &round->options));
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            if (i - j > below || j - i > above)
                *ek_test_element(&p.a, 0, i, j) = 0;
    return expect_product(round, &p);
}

/* The check of syrk and herk. One round has a sum that is long enough to be split. */
static ek_status update_rank(ek_round *round, ek_transposition adjoint) {
    product p;
    const bool is_hermitian = adjoint == EK_CONJUGATE_TRANSPOSE;
    const ek_triangle triangle = (ek_triangle)ek_draw(round, 2);
    EK_TRY(draw_product(round, is_hermitian, &p));
    if (round->number == 5 && !round->suite->options.small) {
        p.m = 19;
        p.k = 20011;
    }
    p.n = p.m;
    p.op_a = p.op_a ? adjoint : EK_NO_TRANSPOSE;
    p.op_b = p.op_a ? EK_NO_TRANSPOSE : adjoint;
    EK_TRY(make_all(round, "222", &p));
    for (int64_t i = 0; i < p.m && is_hermitian; i++)
        *ek_test_element(&p.c, 0, i, i) = creal(*ek_test_element(&p.c, 0, i, i));
    EK_TRY(publish(round, &p));
    EK_TRY((is_hermitian ? ek_blas_herk : ek_blas_syrk)(triangle, p.op_a, p.alpha.factor, &p.a.view,
                                                        p.beta.factor, &p.c.view, &round->options));
    p.b = p.a;
    for (int64_t i = 0; i < p.m; i++)
        for (int64_t j = triangle == EK_UPPER ? i : 0; j < (triangle == EK_UPPER ? p.n : i + 1);
             j++)
            expect_element(&p, 0, i, j);
    return ek_compare_test_matrix(round, &p.c);
}

ek_status ek_check_syrk(ek_round *round) {
    return update_rank(round, EK_TRANSPOSE);
}

ek_status ek_check_herk(ek_round *round) {
    return update_rank(round, EK_CONJUGATE_TRANSPOSE);
}

static void fill_triangle(ek_test_matrix *a, ek_triangle triangle, ek_diagonal diagonal,
                          bool with_nan) {
    const double complex pivots[] = {2, -1, ek_is_complex(a->view.dtype) ? 4 * I : 4};
    for (int64_t i = 0; i < a->shape[0]; i++)
        for (int64_t j = 0; j < a->shape[0]; j++)
            if (i == j)
                *ek_test_element(a, 0, i, j) = diagonal == EK_NON_UNIT ? pivots[i % 3]
                                               : with_nan              ? NAN
                                                                       : 1;
            else if ((j > i) != (triangle == EK_UPPER))
                *ek_test_element(a, 0, i, j) = with_nan ? NAN : 0;
}

/* B is made from the solution. With pivots that are powers of two, every step is exact. */
ek_status ek_check_trsm(ek_round *round) {
    product p;
    const ek_side side = (ek_side)ek_draw(round, 2);
    const ek_triangle triangle = (ek_triangle)ek_draw(round, 2);
    const ek_diagonal diagonal = (ek_diagonal)ek_draw(round, 2);
    EK_TRY(draw_product(round, false, &p));
    const ek_drawn_factor alpha = p.alpha;
    ek_test_matrix *const t = side == EK_LEFT ? &p.a : &p.b, *const x =
                                                                 side == EK_LEFT ? &p.b : &p.a;
    const ek_transposition op = side == EK_LEFT ? p.op_a : p.op_b;
    *(side == EK_LEFT ? &p.op_b : &p.op_a) = EK_NO_TRANSPOSE;
    p.k = side == EK_LEFT ? p.m : p.n;
    p.alpha.value = 1;
    p.beta.value = 0;
    EK_TRY(make_all(round, "222", &p));
    fill_triangle(t, triangle, diagonal, false);
    for (int64_t i = 0; i < p.m * p.n; i++)
        expect_element(&p, 0, i / p.n, i % p.n);
    fill_triangle(t, triangle, diagonal, true);
    if (alpha.value == 0)
        ek_spoil_test_matrix(&p.c);
    EK_TRY(ek_publish_test_matrix(round, t));
    EK_TRY(ek_publish_test_matrix(round, &p.c));
    EK_TRY(ek_blas_trsm(side, triangle, op, diagonal, alpha.factor, &t->view, &p.c.view,
                        &round->options));
    for (int64_t i = 0; i < p.m * p.n; i++)
        *ek_test_element(&p.c, 0, i / p.n, i % p.n) =
            alpha.value * *ek_test_element(x, 0, i / p.n, i % p.n);
    return ek_compare_test_matrix(round, &p.c);
}
