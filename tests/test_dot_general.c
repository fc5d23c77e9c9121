/* dot_general: the order of its result's axes, its values, and what it refuses. */
#include "literals.h"

#define AXES(...) ((const int32_t[]){__VA_ARGS__})

static ek_status shape_of(ek_dot_axes axes, ek_view left, ek_view right) {
    ek_shape shape;
    return ek_dot_general_shape(&axes, &left, &right, &shape);
}

static void any_axis_may_be_contracted(void **state) {
    (void)state;
    const ek_view a = TENSOR(VALUES(1, 2, 3, 4), 2, 2), b = TENSOR(VALUES(5, 6, 7, 8), 2, 2);
    const struct {
        int32_t left, right;
        double expected[4];
    } cases[] = {{1, 0, {19, 22, 43, 50}},
                 {0, 0, {26, 30, 38, 44}},
                 {-1, -1, {17, 23, 39, 53}},
                 {-2, 1, {23, 31, 34, 46}}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        double c[4];
        const ek_dot_axes axes = {.contracting = {1, &cases[i].left, &cases[i].right}};
        assert_ok(ek_dot_general(&axes, &a, &b, VIEW(TENSOR(c, 2, 2)), NULL));
        assert_memory_equal(c, cases[i].expected, sizeof c);
    }
}

static void the_result_has_the_batch_as_listed_then_the_left_axes_then_the_right(void **state) {
    (void)state;
    enum { P = 2, Q = 3, M = 5, N = 7, O = 2, J = 3, K = 4 };
    static double a[K][P][M][J][Q], b[N][Q][J][P][O][K], c[Q][P][M][N][O], expected[Q][P][M][N][O];
    fill_with_digits((double *)a, K * P * M * J * Q, 1);
    fill_with_digits((double *)b, N * Q * J * P * O * K, 2);
    for (int q = 0; q < Q; q++)
        for (int p = 0; p < P; p++)
            for (int m = 0; m < M; m++)
                for (int n = 0; n < N; n++)
                    for (int o = 0; o < O; o++)
                        for (int j = 0; j < J; j++)
                            for (int k = 0; k < K; k++)
                                expected[q][p][m][n][o] += a[k][p][m][j][q] * b[n][q][j][p][o][k];

    const ek_dot_axes axes = {.contracting = {LIST(3, 0), AXES(2, -1)},
                              .batch = {LIST(4, 1), AXES(1, 3)}};
    const ek_view left = TENSOR(a, K, P, M, J, Q), right = TENSOR(b, N, Q, J, P, O, K);
    ek_shape shape;
    assert_ok(ek_dot_general_shape(&axes, &left, &right, &shape));
    assert_shape(shape, Q, P, M, N, O);
    assert_ok(ek_dot_general(&axes, &left, &right, VIEW(TENSOR(c, Q, P, M, N, O)), NULL));
    assert_memory_equal(c, expected, sizeof c);
}

static void no_axes_give_the_outer_product(void **state) {
    (void)state;
    double c[6];
    const ek_dot_axes none = {0};
    const ek_view pair = TENSOR(VALUES(1, 10), 2), triple = TENSOR(VALUES(1, 2, 3), 3);
    assert_ok(ek_dot_general(&none, &pair, &triple, VIEW(TENSOR(c, 2, 3)), NULL));
    assert_values(c, 1, 2, 3, 10, 20, 30);
    assert_ok(ek_dot_general(&none, VIEW(SCALAR(VALUES(7))), &pair, VIEW(TENSOR(c, 2)), NULL));
    assert_values(c, 7, 70);
}

static void the_output_and_the_accumulator_may_be_wider_than_the_inputs(void **state) {
    (void)state;
    const ek_dot_axes axes = {.contracting = {LIST(0), AXES(0)}};
    const ek_view ones = ek_dense((float[]){1, 1}, EK_F32, SHAPE(2));
    const ek_view terms = ek_dense((float[]){0x1p30f, 1}, EK_F32, SHAPE(2));
    double sum;
    assert_ok(ek_dot_general(&axes, &terms, &ones, VIEW(SCALAR(&sum)), NULL));
    assert_values(&sum, 0x1p30 + 1);
    const ek_options narrow = {.accumulator = EK_F32};
    assert_ok(ek_dot_general(&axes, &terms, &ones, VIEW(SCALAR(&sum)), &narrow));
    assert_values(&sum, 0x1p30);
}

static void a_plan_is_made_from_shapes(void **state) {
    (void)state;
    const ek_dot_axes axes = {.contracting = {LIST(1), AXES(0)}, .batch = {LIST(0), AXES(1)}};
    const ek_view square = SHAPED(2, 2);
    ek_plan *plan;
    assert_ok(ek_dot_general_plan(&axes, &square, &square, VIEW(SHAPED(2)), NULL, &plan));
    double c[2];
    const void *const data[] = {VALUES(1, 2, 3, 4), VALUES(5, 6, 7, 8)};
    assert_ok(ek_plan_run(plan, data, c, NULL));
    assert_values(c, 19, 50);
    ek_plan_destroy(plan);
}

static void paired_extents_must_be_equal_and_do_not_broadcast(void **state) {
    (void)state;
    const ek_axis_pairs pairs = {LIST(0, -1), AXES(1, 0)};
    assert_fails(
        shape_of((ek_dot_axes){.contracting = pairs}, SHAPED(2, 3), SHAPED(4, 2)), EK_ERROR_SHAPE,
        "contracting pair 1 has extent 3 on axis 1 of input 0, but 4 on axis 0 of input 1");
    assert_fails(shape_of((ek_dot_axes){.batch = pairs}, SHAPED(1, 3), SHAPED(3, 2)),
                 EK_ERROR_SHAPE,
                 "batch pair 0 has extent 1 on axis 0 of input 0, but 2 on axis 1 of input 1");
}

static void an_axis_must_exist(void **state) {
    (void)state;
    const ek_view square = SHAPED(2, 2);
    assert_fails(shape_of((ek_dot_axes){.contracting = {LIST(2), AXES(0)}}, square, square),
                 EK_ERROR_SPEC, "contracting axis 2 is out of range for input 0, which has rank 2");
    assert_fails(shape_of((ek_dot_axes){.batch = {LIST(0), AXES(-3)}}, square, square),
                 EK_ERROR_SPEC, "batch axis -3 is out of range for input 1");
    assert_fails(shape_of((ek_dot_axes){.batch = {LIST(INT32_MIN), AXES(0)}}, square, square),
                 EK_ERROR_SPEC, "out of range");
}

static void an_axis_may_be_listed_only_once(void **state) {
    (void)state;
    const ek_view square = SHAPED(2, 2);
    assert_fails(shape_of((ek_dot_axes){.contracting = {LIST(1, -1), AXES(0, 1)}}, square, square),
                 EK_ERROR_SPEC, "axis 1 of input 0 is listed again, as contracting axis -1");
    assert_fails(shape_of((ek_dot_axes){{LIST(1), AXES(0)}, {LIST(0), AXES(0)}}, square, square),
                 EK_ERROR_SPEC, "axis 0 of input 1 is listed again, as batch axis 0");
}

static void the_result_has_at_most_64_axes(void **state) {
    (void)state;
    const int64_t zeros[EK_MAX_RANK] = {0};
    const ek_view full = ek_dense(NULL, EK_F64, EK_MAX_RANK, zeros);
    assert_ok(shape_of((ek_dot_axes){.contracting = {LIST(63), AXES(0)}}, full, SHAPED(0, 1)));
    assert_fails(shape_of((ek_dot_axes){0}, full, full), EK_ERROR_SHAPE, "would have 128 axes");
}

static void null_arguments_and_negative_counts_are_refused(void **state) {
    (void)state;
    const ek_dot_axes none = {0};
    const ek_view one = SCALAR(VALUES(1));
    assert_fails(ek_dot_general(NULL, &one, &one, &one, NULL), EK_ERROR_ARGUMENT, "`axes`");
    assert_fails(ek_dot_general(&none, NULL, &one, &one, NULL), EK_ERROR_ARGUMENT, "input 0");
    assert_fails(ek_dot_general(&none, &one, NULL, &one, NULL), EK_ERROR_ARGUMENT, "input 1");
    assert_fails(ek_dot_general(&none, &one, &one, NULL, NULL), EK_ERROR_ARGUMENT, "output");
    assert_fails(shape_of((ek_dot_axes){.batch = {LIST(0), NULL}}, SHAPED(2), SHAPED(2)),
                 EK_ERROR_ARGUMENT, "the batch axes of input 1 are NULL");
    assert_fails(shape_of((ek_dot_axes){.contracting.count = -1}, one, one), EK_ERROR_ARGUMENT,
                 "the count of contracting axes is -1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_axis_may_be_contracted),
        cmocka_unit_test(the_result_has_the_batch_as_listed_then_the_left_axes_then_the_right),
        cmocka_unit_test(no_axes_give_the_outer_product),
        cmocka_unit_test(the_output_and_the_accumulator_may_be_wider_than_the_inputs),
        cmocka_unit_test(a_plan_is_made_from_shapes),
        cmocka_unit_test(paired_extents_must_be_equal_and_do_not_broadcast),
        cmocka_unit_test(an_axis_must_exist),
        cmocka_unit_test(an_axis_may_be_listed_only_once),
        cmocka_unit_test(the_result_has_at_most_64_axes),
        cmocka_unit_test(null_arguments_and_negative_counts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
