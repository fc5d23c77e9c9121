/* What the reference's testers leave out: gemmt, gemm3m, axpby, batches, conjugation alone, complex
 * rotations, and a syr2k whose sum is much shorter than its order. */
#include "support/check.h"
#include "support/random.h"

#include <cblas.h>
#include <complex.h>
#include <math.h>
#include <string.h>

typedef double complex number;

void zgemmtr_(const char *uplo, const char *op_a, const char *op_b, const int *n, const int *k,
              const number *alpha, const number *a, const int *lda, const number *b, const int *ldb,
              const number *beta, number *c, const int *ldc);
void zgemm_batch_(const char *op_a, const char *op_b, const int *m, const int *n, const int *k,
                  const number *alpha, const void **a, const int *lda, const void **b,
                  const int *ldb, const number *beta, void **c, const int *ldc, const int *groups,
                  const int *sizes);

enum { LD = 61, SQUARE = LD * LD, COUNT = 5, ALL = COUNT * SQUARE };

static number a[ALL], b[ALL], c[ALL], expected[ALL];
static const number alpha = 2 - I, beta = -1 + 3 * I;
static int refused;

void cblas_xerbla(CBLAS_INT position, const char *routine, const char *format, ...) {
    (void)routine, (void)format;
    refused = position;
}

static void fill(void) {
    static generator random;
    number *const arrays[] = {a, b, c};
    for (int i = 0; i < 3 * ALL; i++)
        arrays[i / ALL][i % ALL] =
            (double)random_between(&random, -3, 3) + (double)random_between(&random, -3, 3) * I;
    memcpy(expected, c, sizeof c);
}

static number op_at(const number *matrix, CBLAS_TRANSPOSE op, int i, int j) {
    return op == CblasNoTrans ? matrix[i + j * LD]
           : op == CblasTrans ? matrix[j + i * LD]
                              : conj(matrix[j + i * LD]);
}

/* In column-major order. `side` is 0 for all of C, and otherwise the sign of j - i in its triangle.
 */
static void expect(const CBLAS_TRANSPOSE ops[2], int m, int n, int k, const int items[3],
                   int side) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            number sum = 0, *const element = &expected[items[2] * SQUARE + i + j * LD];
            for (int t = 0; t < k; t++)
                sum += op_at(a + items[0] * SQUARE, ops[0], i, t) *
                       op_at(b + items[1] * SQUARE, ops[1], t, j);
            *element = (j - i) * side >= 0 ? alpha * sum + beta * *element : *element;
        }
}

static void assert_as_expected(void) {
    for (int i = 0; i < ALL; i++)
        assert_true(c[i] == expected[i]);
}

static void gemmt_writes_one_triangle_of_a_product(void **state) {
    (void)state;
    for (int draw = 0; draw < 54; draw++) {
        const CBLAS_TRANSPOSE ops[] = {CblasNoTrans + draw % 3, CblasNoTrans + draw / 3 % 3};
        const int n = draw + 1, k = draw * 7 % LD, ld = LD, way = draw / 18;
        const bool is_upper = draw / 9 % 2;
        fill();
        expect(ops, n, n, k, (int[3]){0}, is_upper ? 1 : -1);
        if (way == 0)
            cblas_zgemmt(CblasColMajor, is_upper ? CblasUpper : CblasLower, ops[0], ops[1], n, k,
                         &alpha, a, LD, b, LD, &beta, c, LD);
        else if (way == 1) /* the transpose of all that */
            cblas_zgemmtr(CblasRowMajor, is_upper ? CblasLower : CblasUpper, ops[1], ops[0], n, k,
                          &alpha, b, LD, a, LD, &beta, c, LD);
        else
            zgemmtr_(is_upper ? "u" : "L", &"NTC"[draw % 3], &"ntc"[draw / 3 % 3], &n, &k, &alpha,
                     a, &ld, b, &ld, &beta, c, &ld);
        assert_as_expected();
    }
}

/* The orders and sums go through all three ways: a tiny C, a short sum, and two products. */
static void syr2k_and_her2k_add_a_product_and_its_adjoint(void **state) {
    (void)state;
    const int shapes[][2] = {{11, 23}, {59, 3}, {49, 1}, {37, 9}};
    for (int draw = 0; draw < 128; draw++) {
        const int n = shapes[draw % 4][0], k = shapes[draw % 4][1];
        const bool is_hermitian = draw & 4, transposes = draw & 8, is_upper = draw & 16,
                   is_row_major = draw & 32;
        const CBLAS_TRANSPOSE adjoint = is_hermitian ? CblasConjTrans : CblasTrans,
                              op = transposes ? adjoint : CblasNoTrans,
                              other = transposes ? CblasNoTrans : adjoint;
        const number first = draw & 64 ? alpha : 3, second = is_hermitian ? conj(first) : first,
                     kept = is_hermitian ? creal(beta) : beta;
        fill();
        for (int j = 0; j < n; j++)
            for (int i = is_upper ? 0 : j; i < (is_upper ? j + 1 : n); i++) {
                number sum = kept * c[i + j * LD];
                for (int t = 0; t < k; t++)
                    sum += first * op_at(a, op, i, t) * op_at(b, other, t, j) +
                           second * op_at(b, op, i, t) * op_at(a, other, t, j);
                expected[i + j * LD] = is_hermitian && i == j ? creal(sum) : sum;
            }
        /* In row-major order, the transpose of all that. */
        const CBLAS_LAYOUT layout = is_row_major ? CblasRowMajor : CblasColMajor;
        const CBLAS_UPLO uplo = is_upper != is_row_major ? CblasUpper : CblasLower;
        const CBLAS_TRANSPOSE given = is_row_major ? other : op;
        const number *const scalar = is_row_major ? &second : &first;
        if (is_hermitian)
            cblas_zher2k(layout, uplo, given, n, k, scalar, a, LD, b, LD, creal(kept), c, LD);
        else
            cblas_zsyr2k(layout, uplo, given, n, k, scalar, a, LD, b, LD, &kept, c, LD);
        assert_as_expected();
    }
}

/* Only the 3m method adds a real part to an imaginary one, and so loses a small one. */
static void gemm3m_is_gemm_by_three_real_products(void **state) {
    (void)state;
    enum { N = 203 };
    static number x[N * N], usual[N * N], relaxed[N * N];
    for (int i = 0; i < N * N; i++)
        usual[i] = relaxed[i] = x[i] = i * 7 % 11 - 5 + (i * 5 % 7 - 3) * I;
    for (int way = 0; way < 6; way++) {
        const CBLAS_LAYOUT layout = way % 2 ? CblasRowMajor : CblasColMajor;
        const CBLAS_TRANSPOSE op_a = CblasNoTrans + way % 3, op_b = CblasNoTrans + way / 2;
        cblas_zgemm(layout, op_a, op_b, N - 1, N, N - 2, &alpha, x, N, x, N, &beta, usual, N);
        cblas_zgemm3m(layout, op_a, op_b, N - 1, N, N - 2, &alpha, x, N, x, N, &beta, relaxed, N);
        for (int i = 0; i < N * N; i++)
            assert_true(usual[i] == relaxed[i]);
    }
    for (int i = 0; i < N * N; i++)
        x[i] = 1 + 0x1p-60 * I;
    cblas_zgemm3m(CblasColMajor, CblasNoTrans, CblasNoTrans, N, N, N, &(number){1}, x, N, x, N,
                  &(number){0}, relaxed, N);
    assert_true(relaxed[0] == N);
    cblas_zgemm3m(CblasColMajor, CblasNoTrans, CblasNoTrans, N, N, N, &alpha, x, N, x, N, &beta,
                  relaxed, N - 1);
    assert_int_equal(refused, 14);
}

static void a_strided_batch_may_share_an_input_but_not_an_output(void **state) {
    (void)state;
    const CBLAS_TRANSPOSE ops[] = {CblasConjTrans, CblasNoTrans};
    for (int size = 1; size < LD; size += 13) {
        fill();
        for (int i = 0; i < COUNT; i++)
            expect(ops, size, size + 1, size / 2, (int[]){0, i, i}, 0);
        cblas_zgemm_batch_strided(CblasColMajor, ops[0], ops[1], size, size + 1, size / 2, &alpha,
                                  a, LD, 0, b, LD, SQUARE, &beta, c, LD, SQUARE, COUNT);
        assert_as_expected();
    }
    cblas_zgemm_batch_strided(CblasColMajor, ops[0], ops[1], 3, 3, 3, &alpha, a, LD, 0, b, LD, 0,
                              &beta, c, LD, 2, COUNT);
    assert_int_equal(refused, 17);
    assert_as_expected();
}

/* The first group is evenly spaced, and the second adds to one C twice. */
static void groups_have_their_own_shapes_and_are_all_checked_first(void **state) {
    (void)state;
    const CBLAS_TRANSPOSE op_a[] = {CblasNoTrans, CblasTrans},
                          op_b[] = {CblasConjTrans, CblasNoTrans};
    const int m[] = {7, 33}, n[] = {19, 2}, k[] = {5, 41}, ld[] = {LD, LD}, sizes[] = {3, 2},
              outputs[] = {2, 1, 0, 4, 4};
    const number alphas[] = {alpha, alpha}, betas[] = {beta, beta};
    const void *left[COUNT], *right[COUNT];
    void *results[COUNT];
    for (int way = 0; way < 2; way++) {
        fill();
        for (int i = 0; i < COUNT; i++) {
            left[i] = a + i * SQUARE;
            right[i] = b + i * SQUARE;
            results[i] = c + outputs[i] * SQUARE;
            expect((CBLAS_TRANSPOSE[]){op_a[i / 3], op_b[i / 3]}, m[i / 3], n[i / 3], k[i / 3],
                   (int[]){i, i, outputs[i]}, 0);
        }
        if (way == 0)
            cblas_zgemm_batch(CblasColMajor, op_a, op_b, m, n, k, alphas, left, ld, right, ld,
                              betas, results, ld, 2, sizes);
        else
            zgemm_batch_("NT", "CN", m, n, k, alphas, left, ld, right, ld, betas, results, ld,
                         &(int){2}, sizes);
        assert_as_expected();
    }
    cblas_zgemm_batch(CblasColMajor, op_a, op_b, m, n, k, alphas, left, ld, right, (int[]){LD, 40},
                      betas, results, ld, 2, sizes);
    assert_int_equal(refused, 11);
    assert_as_expected();
}

static void axpby_does_not_read_a_vector_whose_scalar_is_zero(void **state) {
    (void)state;
    for (int scalars = 0; scalars < 4; scalars++) {
        const number by_x = scalars & 1 ? alpha : 0, by_y = scalars & 2 ? beta : 0;
        fill();
        for (int i = 0; i < ALL; i++) {
            expected[i] = by_x * a[ALL - 1 - i] + by_y * c[i];
            c[i] = by_y == 0 ? NAN : c[i];
        }
        cblas_zaxpby(ALL, &by_x, by_x == 0 ? NULL : a, by_x == 0 ? 1 : -1, &by_y, c, 1);
        assert_as_expected();
    }
}

enum { GEMM, GEMMT, GEMV, GBMV, TRMV, TBSV, TPMV, TRMM, TRSM, ROUTINES };

static void apply(int routine, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op, int n, number *out) {
    const CBLAS_UPLO uplo = n % 2 ? CblasUpper : CblasLower;
    const CBLAS_SIDE side = n % 4 < 2 ? CblasLeft : CblasRight;
    const CBLAS_DIAG unit = CblasUnit;
    const int few = n < 9 ? n : 9; /* so that a solution stays exact */
    switch (routine) {
    case GEMM: cblas_zgemm(layout, op, op, n, 3, 5, &alpha, a, LD, a, LD, &beta, out, LD); break;
    case GEMMT:
        cblas_zgemmt(layout, uplo, op, op, n, 5, &alpha, a, LD, a, LD, &beta, out, LD);
        break;
    case GEMV: cblas_zgemv(layout, op, n, 7, &alpha, a, LD, b, 1, &beta, out, 1); break;
    case GBMV: cblas_zgbmv(layout, op, n, 7, 2, 1, &alpha, a, LD, b, 1, &beta, out, 1); break;
    case TRMV: cblas_ztrmv(layout, uplo, op, CblasNonUnit, n, a, LD, out, 1); break;
    case TBSV: cblas_ztbsv(layout, uplo, op, unit, few, 2, a, LD, out, 1); break;
    case TPMV: cblas_ztpmv(layout, uplo, op, CblasNonUnit, n, a, out, 1); break;
    case TRMM: cblas_ztrmm(layout, side, uplo, op, unit, n, 7, &alpha, a, LD, out, LD); break;
    default: cblas_ztrsm(layout, side, uplo, op, unit, few, 7, &alpha, a, LD, out, LD);
    }
}

static void conj_no_trans_is_no_trans_of_the_conjugate(void **state) {
    (void)state;
    refused = 0;
    for (int draw = 0; draw < 2 * ROUTINES; draw++)
        for (int n = 1; n < LD; n += 11) {
            const CBLAS_LAYOUT layout = draw % 2 ? CblasRowMajor : CblasColMajor;
            fill();
            apply(draw / 2, layout, CblasConjNoTrans, n, c);
            for (int i = 0; i < SQUARE; i++)
                a[i] = conj(a[i]);
            apply(draw / 2, layout, CblasNoTrans, n, expected);
            assert_as_expected();
        }
    assert_int_equal(refused, 0);
}

static void only_a_stand_in_takes_a_leading_dimension_of_0(void **state) {
    (void)state;
    fill();
    cblas_zgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 0, &alpha, a, 2, b, 0, &beta, c,
                2);
    assert_int_equal(refused, 11);
    assert_as_expected();
}

static void a_complex_rotation_zeroes_the_second_at_any_scale(void **state) {
    (void)state;
    for (int exponent = -1000; exponent <= 1000; exponent += 500) {
        const double unit = ldexp(1, exponent);
        number first = 3 * I * unit, second = -4 * unit, sine;
        double cosine;
        cblas_zrotg(&first, &second, &cosine, &sine);
        assert_true(first == 5 * I * unit && cosine == 0.6 && sine == -0.8 * I &&
                    second == -4 * unit);
    }
    number first = 0, second = 2 * I, sine, x = 1 + 2 * I, y = 3 + 4 * I;
    double cosine;
    cblas_zrotg(&first, &second, &cosine, &sine);
    assert_true(first == 2 && cosine == 0 && sine == -I);
    cblas_zdrot(1, &x, 1, &y, 1, 2, 10);
    assert_true(x == 32 + 44 * I && y == -4 - 12 * I);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gemmt_writes_one_triangle_of_a_product),
        cmocka_unit_test(syr2k_and_her2k_add_a_product_and_its_adjoint),
        cmocka_unit_test(gemm3m_is_gemm_by_three_real_products),
        cmocka_unit_test(a_strided_batch_may_share_an_input_but_not_an_output),
        cmocka_unit_test(groups_have_their_own_shapes_and_are_all_checked_first),
        cmocka_unit_test(axpby_does_not_read_a_vector_whose_scalar_is_zero),
        cmocka_unit_test(conj_no_trans_is_no_trans_of_the_conjugate),
        cmocka_unit_test(only_a_stand_in_takes_a_leading_dimension_of_0),
        cmocka_unit_test(a_complex_rotation_zeroes_the_second_at_any_scale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
