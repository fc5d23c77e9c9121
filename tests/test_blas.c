/* The BLAS on tensors: its conformance checks under any sizes, and what those leave out. */
#include "support/trial.h"

#include <math.h>

static void assert_conforms(ek_context *context, const char *only, bool small) {
    ek_check_totals totals = {0};
    assert_ok(
        ek_check(&(ek_check_options){.context = context, .only = only, .small = small}, &totals));
    if (totals.failed > 0)
        fail_msg("%s", ek_last_error());
    assert_true(totals.passed > 0 && totals.skipped == 0);
}

static void every_routine_conforms(void **state) {
    ek_context *const context = context_for_isa(state);
    assert_conforms(context, "blas/", scaled(100) < 100);
    set_every_size_to_its_minimum(context);
    assert_ok(ek_context_set_threads(context, 3));
    assert_conforms(context, "blas/", true);
    ek_context_destroy(context);
}

static void any_legal_sizes_give_right_results(void **state) {
    static const char *const types[] = {"blas/f32", "blas/f64", "blas/c64", "blas/c128"};
    ek_context *const context = context_for_isa(state);
    for (int64_t seed = 1; seed <= scaled(60); seed++) {
        trial_draw((uint64_t)seed, context);
        assert_conforms(context, types[seed % 4], true);
    }
    ek_context_destroy(context);
}

static ek_view vector_of(const float *data, const int64_t *length) {
    return ek_dense(data, EK_F32, 1, length);
}

static const int64_t zero = 0, two = 2, three = 3, square[] = {2, 2}, wide[] = {2, 3};

static void an_output_may_overlap_an_input(void **state) {
    (void)state;
    float m[] = {1, 2, 3, 4};
    const ek_view a = ek_dense(m, EK_F32, 2, square), first = vector_of(m, &three),
                  last = vector_of(m + 1, &three);
    assert_ok(ek_blas_syrk(EK_LOWER, EK_NO_TRANSPOSE, ek_by(1), &a, ek_by(0), &a, NULL));
    assert_true(m[0] == 5 && m[1] == 2 && m[2] == 11 && m[3] == 25);
    assert_ok(ek_blas_trsm(EK_LEFT, EK_LOWER, EK_NO_TRANSPOSE, EK_UNIT, ek_by(1), &a, &a, NULL));
    assert_true(m[0] == 5 && m[1] == 2 && m[2] == -44 && m[3] == 3);
    assert_ok(ek_blas_copy(&first, &last, NULL));
    assert_true(m[1] == 5 && m[2] == 2 && m[3] == -44);
    assert_fails(ek_blas_swap(&first, &last, NULL), EK_ERROR_ARGUMENT, "overlap");
    assert_true(m[1] == 5);
}

static void empty_operands_give_empty_sums(void **state) {
    (void)state;
    float results[] = {NAN, NAN, NAN}, c[] = {1, 2, 3, 4};
    const ek_view none = vector_of(NULL, &zero), y = vector_of(c, &two),
                  matrix = ek_dense(c, EK_F32, 2, square);
    const ek_view flat = ek_dense(NULL, EK_F32, 2, (int64_t[]){2, 0}),
                  complex_none = ek_dense(NULL, EK_C64, 1, &zero);
    assert_ok(ek_blas_asum(&complex_none, (ek_view[]){ek_dense(results, EK_F32, 0, NULL)}, NULL));
    assert_ok(ek_blas_nrm2(&none, (ek_view[]){ek_dense(results + 1, EK_F32, 0, NULL)}, NULL));
    assert_ok(ek_blas_dot(&none, &none, (ek_view[]){ek_dense(results + 2, EK_F32, 0, NULL)}, NULL));
    assert_true(results[0] == 0 && results[1] == 0 && results[2] == 0);
    assert_ok(ek_blas_swap(&none, &none, NULL));
    assert_ok(ek_blas_gemv(EK_NO_TRANSPOSE, ek_by(1), &flat, &none, ek_by(2), &y, NULL));
    assert_ok(ek_blas_gbmv(EK_NO_TRANSPOSE, 1, 0, ek_by(1), &flat, &none, ek_by(2), &y, NULL));
    assert_ok(ek_blas_syrk(EK_LOWER, EK_NO_TRANSPOSE, ek_by(1), &flat, ek_by(-1), &matrix, NULL));
    assert_ok(
        ek_blas_trsm(EK_LEFT, EK_LOWER, EK_TRANSPOSE, EK_UNIT, ek_by(1), &matrix, &flat, NULL));
    assert_true(c[0] == -4 && c[1] == 8 && c[2] == -3 && c[3] == -4);
}

static void a_factor_that_is_not_given_is_one_for_alpha_and_zero_for_beta(void **state) {
    (void)state;
    float y[] = {NAN, NAN};
    const ek_view a = ek_dense((float[]){1, 2, 3, 4}, EK_F32, 2, square),
                  x = vector_of((float[]){1, 10}, &two), out = vector_of(y, &two);
    assert_ok(ek_blas_gemv(EK_TRANSPOSE, (ek_factor){0}, &a, &x, (ek_factor){0}, &out, NULL));
    assert_true(y[0] == 31 && y[1] == 42);
}

static void what_does_not_fit_is_refused_by_name(void **state) {
    (void)state;
    float data[12] = {7, 7, 7, 7, 7, 7};
    const ek_view x = vector_of(data, &two), longer = vector_of(data, &three),
                  a = ek_dense(data, EK_F32, 2, wide), c = ek_dense(data, EK_F32, 2, square);
    const ek_view doubles = ek_dense((double[2]){0}, EK_F64, 1, &two),
                  bytes = ek_dense(data, EK_I8, 1, &two), z = ek_dense(data, EK_C64, 2, square);
    const ek_view one = ek_dense(data, EK_F32, 0, NULL),
                  index = ek_dense((int64_t[1]){0}, EK_I64, 0, NULL), none = vector_of(NULL, &zero),
                  missing = ek_dense(NULL, EK_F32, 0, NULL);
    const ek_view colliding = ek_strided(data, EK_F32, 2, square, (int64_t[]){1, 1}),
                  repeated = ek_strided(data, EK_F32, 1, &two, &zero);
    const ek_factor by = ek_by(2);
    assert_fails(ek_blas_axpy(by, &x, &longer, NULL), EK_ERROR_SHAPE, "x is (2,), y is (3,)");
    assert_fails(ek_blas_axpy(by, &a, &x, NULL), EK_ERROR_SHAPE, "x must be a vector");
    assert_fails(ek_blas_axpy(by, NULL, &x, NULL), EK_ERROR_ARGUMENT, "axpy, x");
    assert_fails(ek_blas_copy(&doubles, &x, NULL), EK_ERROR_DTYPE, "y must have the type f64");
    assert_fails(ek_blas_scal(by, &bytes, NULL), EK_ERROR_DTYPE, "but has i8");
    assert_fails(ek_blas_scal(ek_by_complex(1, 1), &x, NULL), EK_ERROR_DTYPE, "alpha is complex");
    assert_fails(ek_blas_scal(ek_by_tensor(1, &x), &x, NULL), EK_ERROR_SHAPE,
                 "alpha must have one");
    assert_fails(ek_blas_scal(ek_by_tensor(1, &missing), &x, NULL), EK_ERROR_ARGUMENT,
                 "alpha: the data");
    assert_fails(ek_blas_scal(by, &x, &(ek_options){.beta = ek_real(1)}), EK_ERROR_ARGUMENT,
                 "beta");
    assert_fails(ek_blas_swap(&repeated, &x, NULL), EK_ERROR_SHAPE, "stride 0");
    assert_fails(ek_blas_iamax(&x, &one, NULL), EK_ERROR_DTYPE, "i64");
    assert_fails(ek_blas_iamax(&none, &index, NULL), EK_ERROR_SHAPE, "empty");
    assert_fails(ek_blas_gemv(EK_NO_TRANSPOSE, by, &a, &x, by, &x, NULL), EK_ERROR_SHAPE,
                 "A is (2, 3)");
    assert_fails(ek_blas_gemv((ek_transposition)3, by, &c, &x, by, &x, NULL), EK_ERROR_ARGUMENT,
                 "3 is no");
    assert_fails(ek_blas_gbmv(EK_TRANSPOSE, 1, 1, by, &c, &x, by, &x, NULL), EK_ERROR_SHAPE,
                 "1 + 1 + 1");
    assert_fails(ek_blas_pack_band(-1, 2, &c, &c, NULL), EK_ERROR_ARGUMENT, "-1 diagonals");
    assert_fails(ek_blas_syrk(EK_LOWER, EK_TRANSPOSE, by, &a, by, &c, NULL), EK_ERROR_SHAPE,
                 "n by n");
    assert_fails(ek_blas_syrk(EK_LOWER, EK_TRANSPOSE, by, &c, by, &colliding, NULL), EK_ERROR_SHAPE,
                 "one address");
    assert_fails(ek_blas_herk(EK_LOWER, EK_TRANSPOSE, by, &z, by, &z, NULL), EK_ERROR_ARGUMENT,
                 "without conj");
    assert_fails(ek_blas_herk(EK_LOWER, EK_NO_TRANSPOSE, by, &z, ek_by_complex(0, 1), &z, NULL),
                 EK_ERROR_DTYPE, "beta must be real");
    assert_fails(ek_blas_trsm(EK_RIGHT, EK_LOWER, EK_TRANSPOSE, EK_UNIT, by, &c, &a, NULL),
                 EK_ERROR_SHAPE, "columns as B");
    for (int i = 0; i < 6; i++)
        assert_true(data[i] == 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_ISA(every_routine_conforms),
        FOR_EACH_ISA(any_legal_sizes_give_right_results),
        cmocka_unit_test(an_output_may_overlap_an_input),
        cmocka_unit_test(empty_operands_give_empty_sums),
        cmocka_unit_test(a_factor_that_is_not_given_is_one_for_alpha_and_zero_for_beta),
        cmocka_unit_test(what_does_not_fit_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
