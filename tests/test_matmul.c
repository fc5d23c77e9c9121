/* matmul: NumPy's rules for vectors and for stacks of matrices. */
#include "literals.h"

/* The latest result of matmul() or shape_of(). */
static ek_shape shape;
static double result[1024];

static ek_status shape_of(ek_view left, ek_view right) {
    return ek_matmul_shape(&left, &right, &shape);
}

static void matmul(ek_view left, ek_view right) {
    assert_ok(shape_of(left, right));
    const ek_view output = ek_dense(result, shape.dtype, shape.rank, shape.extents);
    assert_ok(ek_matmul(&left, &right, &output, NULL));
}

static void matrices_multiply(void **state) {
    (void)state;
    matmul(TENSOR(VALUES(1, 2, 3, 4), 2, 2), TENSOR(VALUES(1, 2, 3, 4, 5, 6), 2, 3));
    assert_shape(shape, 2, 3);
    assert_values(result, 9, 12, 15, 19, 26, 33);
}

static void the_result_has_no_axis_for_a_vector(void **state) {
    (void)state;
    const ek_view vector = TENSOR(VALUES(10, 1), 2);
    const ek_view stack = TENSOR(VALUES(1, 2, 3, 4, 5, 6, 7, 8), 2, 2, 2);
    matmul(stack, vector);
    assert_shape(shape, 2, 2);
    assert_values(result, 12, 34, 56, 78);
    matmul(vector, stack);
    assert_shape(shape, 2, 2);
    assert_values(result, 13, 24, 57, 68);
    matmul(vector, vector);
    assert_int_equal(shape.rank, 0);
    assert_values(result, 101);
}

static void leading_axes_broadcast(void **state) {
    (void)state;
    enum { P = 2, Q = 3, R = 5, M = 3, N = 7, K = 5 };
    double a[Q][1][M][K], b[P][1][R][K][N], expected[P][Q][R][M][N] = {0};
    fill_with_digits((double *)a, Q * M * K, 1);
    fill_with_digits((double *)b, P * R * K * N, 2);
    for (int p = 0; p < P; p++)
        for (int q = 0; q < Q; q++)
            for (int r = 0; r < R; r++)
                for (int m = 0; m < M; m++)
                    for (int n = 0; n < N; n++)
                        for (int k = 0; k < K; k++)
                            expected[p][q][r][m][n] += a[q][0][m][k] * b[p][0][r][k][n];
    matmul(TENSOR(a, Q, 1, M, K), TENSOR(b, P, 1, R, K, N));
    assert_shape(shape, P, Q, R, M, N);
    assert_memory_equal(result, expected, sizeof expected);
}

static void extents_may_be_zero(void **state) {
    (void)state;
    result[0] = result[1] = 9;
    matmul(SHAPED(2, 0), SHAPED(0, 1));
    assert_values(result, 0, 0);
    matmul(TENSOR(VALUES(1, 2), 1, 1, 2), SHAPED(0, 2, 3));
    assert_shape(shape, 0, 1, 3);
}

static void a_plan_is_made_from_shapes(void **state) {
    (void)state;
    ek_plan *plan;
    const ek_options twice = {.alpha = ek_real(2)};
    assert_ok(ek_matmul_plan(VIEW(SHAPED(2, 2)), VIEW(SHAPED(2)), VIEW(SHAPED(2)), &twice, &plan));
    const void *const data[] = {VALUES(1, 2, 3, 4), VALUES(10, 1)};
    assert_ok(ek_plan_run(plan, data, result, NULL));
    assert_values(result, 24, 68);
    ek_plan_destroy(plan);
}

static void the_summed_axis_does_not_broadcast(void **state) {
    (void)state;
    assert_fails(shape_of(SHAPED(2, 1), SHAPED(5, 4, 3)), EK_ERROR_SHAPE,
                 "cannot multiply shapes (2, 1) and (5, 4, 3): "
                 "the sum has extent 1 on axis 1 of input 0, but 4 on axis 1 of input 1");
}

static void leading_axes_must_be_equal_or_one(void **state) {
    (void)state;
    assert_fails(shape_of(SHAPED(5, 2, 2), SHAPED(5, 4, 2, 2)), EK_ERROR_SHAPE,
                 "the batch has extent 5 on axis 0 of input 0, but 4 on axis 1 of input 1");
}

static void the_output_does_not_broadcast(void **state) {
    (void)state;
    const ek_view row = TENSOR(VALUES(1, 2), 1, 2), vector = TENSOR(VALUES(1, 2), 2);
    assert_fails(ek_matmul(&row, &vector, VIEW(TENSOR(result, 3)), NULL), EK_ERROR_SHAPE,
                 "the output has shape (3,), but the result has shape (1,)");
}

static void scalars_and_null_arguments_are_refused(void **state) {
    (void)state;
    const ek_view one = TENSOR(VALUES(1), 1, 1);
    assert_fails(shape_of(SCALAR(NULL), one), EK_ERROR_SHAPE, "input 0 has rank 0");
    assert_fails(shape_of(one, SCALAR(NULL)), EK_ERROR_SHAPE, "input 1 has rank 0");
    assert_fails(ek_matmul(NULL, &one, &one, NULL), EK_ERROR_ARGUMENT, "input 0");
    assert_fails(ek_matmul(&one, NULL, &one, NULL), EK_ERROR_ARGUMENT, "input 1");
    assert_fails(ek_matmul(&one, &one, NULL, NULL), EK_ERROR_ARGUMENT, "output");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrices_multiply),
        cmocka_unit_test(the_result_has_no_axis_for_a_vector),
        cmocka_unit_test(leading_axes_broadcast),
        cmocka_unit_test(extents_may_be_zero),
        cmocka_unit_test(a_plan_is_made_from_shapes),
        cmocka_unit_test(the_summed_axis_does_not_broadcast),
        cmocka_unit_test(leading_axes_must_be_equal_or_one),
        cmocka_unit_test(the_output_does_not_broadcast),
        cmocka_unit_test(scalars_and_null_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
