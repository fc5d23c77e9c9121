/* What einsum computes: NumPy's grammar, by string and by integer labels. */
#include "literals.h"

#include <string.h>

#define ONE_TO_FOUR TENSOR(VALUES(1, 2, 3, 4), 2, 2)
#define ONE_TO_SIX TENSOR(VALUES(1, 2, 3, 4, 5, 6), 2, 3)
#define ONE_TO_EIGHT TENSOR(VALUES(1, 2, 3, 4, 5, 6, 7, 8), 2, 2, 2)

/* The latest result of einsum(). */
static ek_shape shape;
static double result[256];

/* Asks for the result's shape and then for the result, as a caller who allocates would. */
static void einsum(const char *spec, int count, const ek_view *inputs) {
    assert_ok(ek_einsum_shape(spec, count, inputs, &shape));
    memset(result, 0xff, sizeof result);
    const ek_view output = ek_dense(result, shape.dtype, shape.rank, shape.extents);
    assert_ok(ek_einsum(spec, count, inputs, &output, NULL));
}

static void einsum_labels(const ek_labels *labels, const ek_labels *output_labels, int count,
                          const ek_view *inputs) {
    const ek_label_spec spec = {labels, output_labels};
    assert_ok(ek_einsum_labels_shape(&spec, count, inputs, &shape));
    memset(result, 0xff, sizeof result);
    const ek_view output = ek_dense(result, shape.dtype, shape.rank, shape.extents);
    assert_ok(ek_einsum_labels(&spec, count, inputs, &output, NULL));
}

static void a_shared_label_is_summed_unless_the_output_has_it(void **state) {
    (void)state;
    einsum("ij,jk->ik", INPUTS(ONE_TO_FOUR, ONE_TO_SIX));
    assert_shape(shape, 2, 3);
    assert_values(result, 9, 12, 15, 19, 26, 33);
    einsum("ij,ji->ij", INPUTS(ONE_TO_FOUR, ONE_TO_FOUR));
    assert_values(result, 1, 6, 6, 16);
}

static void a_label_of_one_input_is_summed_unless_the_output_has_it(void **state) {
    (void)state;
    einsum("ij,jk->k", INPUTS(ONE_TO_FOUR, ONE_TO_FOUR));
    assert_shape(shape, 2);
    assert_values(result, 22, 32);
    einsum("ij->j", INPUTS(ONE_TO_SIX));
    assert_values(result, 5, 7, 9);
    einsum("ij,kl->", INPUTS(ONE_TO_FOUR, ONE_TO_SIX));
    assert_int_equal(shape.rank, 0);
    assert_values(result, 210);
}

static void an_implicit_output_has_the_single_labels_in_ascii_order(void **state) {
    (void)state;
    einsum("aB", INPUTS(ONE_TO_SIX));
    assert_shape(shape, 3, 2);
    assert_values(result, 1, 4, 2, 5, 3, 6);
    einsum("kj,ji", INPUTS(ONE_TO_FOUR, ONE_TO_SIX));
    assert_shape(shape, 3, 2);
    assert_values(result, 9, 19, 12, 26, 15, 33);
    assert_ok(ek_einsum_shape("zaZ,Amm", INPUTS(SHAPED(2, 3, 4), SHAPED(5, 6, 6)), &shape));
    assert_shape(shape, 5, 4, 3, 2);
}

static void a_repeated_label_takes_the_diagonal(void **state) {
    (void)state;
    einsum("ii->i", INPUTS(ONE_TO_FOUR));
    assert_values(result, 1, 4);
    einsum("ii", INPUTS(ONE_TO_FOUR));
    assert_values(result, 5);
    einsum("iii->i", INPUTS(ONE_TO_EIGHT));
    assert_values(result, 1, 8);
    einsum("iji,ii->j", INPUTS(ONE_TO_EIGHT, ONE_TO_FOUR));
    assert_values(result, 1 * 1 + 6 * 4, 3 * 1 + 8 * 4);
}

static void an_extent_of_one_broadcasts_whether_summed_or_not(void **state) {
    (void)state;
    const ek_view pair = TENSOR(VALUES(2, 3), 2), single = TENSOR(VALUES(4), 1);
    einsum("i,i", INPUTS(pair, single));
    assert_values(result, 20);
    einsum("i,i", INPUTS(single, pair));
    assert_values(result, 20);
    einsum("i,i->i", INPUTS(single, pair));
    assert_shape(shape, 2);
    assert_values(result, 8, 12);
    einsum("i,ii->i", INPUTS(pair, TENSOR(VALUES(5), 1, 1)));
    assert_values(result, 10, 15);
}

static void an_extent_of_zero_gives_an_empty_result_or_an_empty_sum(void **state) {
    (void)state;
    einsum("i,i->i", INPUTS(TENSOR(VALUES(4), 1), SHAPED(0)));
    assert_shape(shape, 0);
    einsum("ij,jk", INPUTS(SHAPED(2, 0), TENSOR(VALUES(4), 1, 1)));
    assert_shape(shape, 2, 1);
    assert_values(result, 0, 0);
}

static void an_ellipsis_may_stand_anywhere_and_for_no_axes(void **state) {
    (void)state;
    einsum("i...k,k...j->i...j", INPUTS(TENSOR(VALUES(1, 2, 3, 4, 5, 6), 2, 1, 3),
                                        TENSOR(VALUES(1, 2, 3, 4, 5, 6), 3, 2)));
    assert_shape(shape, 2, 1, 2);
    assert_values(result, 22, 28, 49, 64);
    einsum("...ii->...i", INPUTS(ONE_TO_EIGHT));
    assert_values(result, 1, 4, 5, 8);
    einsum("i...->...i", INPUTS(ONE_TO_EIGHT));
    assert_values(result, 1, 5, 2, 6, 3, 7, 4, 8);
    einsum("i...j->j", INPUTS(ONE_TO_FOUR));
    assert_values(result, 4, 6);
    einsum("ij->j...i", INPUTS(ONE_TO_FOUR));
    assert_values(result, 1, 3, 2, 4);
}

static void ellipses_align_at_their_last_axes_and_lead_an_implicit_output(void **state) {
    (void)state;
    einsum("...,...", INPUTS(TENSOR(VALUES(1, 10, 100), 3), ONE_TO_SIX));
    assert_shape(shape, 2, 3);
    assert_values(result, 1, 20, 300, 4, 50, 600);
    assert_ok(
        ek_einsum_shape("A...j,j...", INPUTS(SHAPED(2, 3, 1, 7), SHAPED(7, 4, 1, 5)), &shape));
    assert_shape(shape, 4, 3, 5, 2);
}

static void an_empty_term_is_a_scalar(void **state) {
    (void)state;
    einsum("", INPUTS(SCALAR(VALUES(7))));
    assert_int_equal(shape.rank, 0);
    assert_values(result, 7);
    einsum(",->", INPUTS(SCALAR(VALUES(7)), SCALAR(VALUES(6))));
    assert_values(result, 42);
    einsum(",ij", INPUTS(SCALAR(VALUES(10)), ONE_TO_FOUR));
    assert_values(result, 10, 20, 30, 40);
    einsum("ji,...", INPUTS(ONE_TO_FOUR, SCALAR(VALUES(10))));
    assert_values(result, 10, 30, 20, 40);
}

static void spaces_are_ignored(void **state) {
    (void)state;
    einsum("  ... i j ,j  k ->  k ... i ", INPUTS(ONE_TO_FOUR, ONE_TO_FOUR));
    assert_values(result, 7, 15, 10, 22);
}

static void strided_operands_agree_with_plain_loops(void **state) {
    (void)state;
    enum { B = 3, I = 5, J = 7, K = 3 };
    double a[J][B][J][I], b[K][J], c[I][K][B][2] = {0}, expected[I][K][B][2] = {0};
    fill_with_digits((double *)a, J * B * J * I, 1);
    fill_with_digits((double *)b, K * J, 2);
    for (int n = 0; n < B; n++)
        for (int i = 0; i < I; i++)
            for (int k = 0; k < K; k++)
                for (int j = 0; j < J; j++)
                    expected[i][k][n][0] += a[j][n][j][i] * b[k][J - 1 - j];

    const ek_view reversed = ek_strided(&b[0][J - 1], EK_F64, SHAPE(J, K), (int64_t[]){-1, J});
    const ek_view spaced = ek_strided(c, EK_F64, SHAPE(B, K, I), (int64_t[]){2, 2 * B, 2 * B * K});
    assert_ok(ek_einsum("jbji,jk->bki", INPUTS(TENSOR(a, J, B, J, I), reversed), &spaced, NULL));
    assert_memory_equal(c, expected, sizeof c);
}

static void integer_labels_may_be_any_that_are_not_negative(void **state) {
    (void)state;
    /* All three have the same low bits. */
    const int32_t i = INT32_MAX, j = 255, k = 65535;
    const ek_labels labels[] = {{LIST(i, j)}, {LIST(j, k)}};
    einsum_labels(labels, &(ek_labels){LIST(i, k)}, INPUTS(ONE_TO_FOUR, ONE_TO_SIX));
    assert_values(result, 9, 12, 15, 19, 26, 33);
    einsum_labels(labels, NULL, INPUTS(ONE_TO_FOUR, ONE_TO_SIX));
    assert_shape(shape, 3, 2);
    assert_values(result, 9, 19, 12, 26, 15, 33);
    einsum_labels(labels, &(ek_labels){0}, INPUTS(ONE_TO_FOUR, ONE_TO_SIX));
    assert_values(result, 114);
}

static void integer_labels_may_have_an_ellipsis(void **state) {
    (void)state;
    const ek_labels labels = {LIST(255, EK_ELLIPSIS)};
    einsum_labels(&labels, NULL, INPUTS(ONE_TO_EIGHT));
    assert_values(result, 1, 5, 2, 6, 3, 7, 4, 8);
    einsum_labels(&labels, &(ek_labels){LIST(EK_ELLIPSIS)}, INPUTS(ONE_TO_EIGHT));
    assert_values(result, 6, 8, 10, 12);
}

static void two_inputs_of_rank_64_may_have_128_labels(void **state) {
    (void)state;
    int64_t extents[EK_MAX_RANK];
    int32_t left[EK_MAX_RANK], right[EK_MAX_RANK], kept[EK_MAX_RANK];
    for (int axis = 0; axis < EK_MAX_RANK; axis++) {
        extents[axis] = axis == 0 || axis == EK_MAX_RANK - 1 ? 2 : 1;
        left[axis] = 1024 * axis;
        right[axis] = 1024 * axis + 1;
        kept[axis] = axis < EK_MAX_RANK / 2 ? left[axis] : right[axis];
    }
    const ek_view square = ek_dense(VALUES(1, 2, 3, 4), EK_F64, EK_MAX_RANK, extents);
    const ek_labels labels[] = {{EK_MAX_RANK, left}, {EK_MAX_RANK, right}};
    einsum_labels(labels, &(ek_labels){EK_MAX_RANK, kept}, INPUTS(square, square));
    assert_int_equal(shape.rank, EK_MAX_RANK);
    assert_values(result, 3 * 4, 3 * 6, 7 * 4, 7 * 6); /* row sums by column sums */

    einsum("...,...", INPUTS(square, square));
    assert_int_equal(shape.rank, EK_MAX_RANK);
    assert_values(result, 1, 4, 9, 16);
}

static void alpha_and_beta_apply(void **state) {
    (void)state;
    double c[] = {1, 1, 1, 2};
    const ek_options options = {.alpha = ek_real(2), .beta = ek_real(100)};
    assert_ok(
        ek_einsum("ij,jk", INPUTS(ONE_TO_FOUR, ONE_TO_FOUR), VIEW(TENSOR(c, 2, 2)), &options));
    assert_values(c, 114, 120, 130, 244);
}

static void a_plan_is_made_from_shapes_and_runs_on_any_data(void **state) {
    (void)state;
    const ek_view inputs[] = {SHAPED(2, 2), SHAPED(2)}, output = SHAPED(2);
    const ek_label_spec spec = {(ek_labels[]){{LIST(0, 1)}, {LIST(0)}}, NULL};
    ek_plan *plans[2];
    assert_ok(ek_einsum_plan("ij,i", 2, inputs, &output, NULL, &plans[0]));
    assert_ok(ek_einsum_labels_plan(&spec, 2, inputs, &output, NULL, &plans[1]));
    for (int i = 0; i < COUNT_OF(plans); i++) {
        double c[2];
        const void *const data[] = {VALUES(1, 2, 3, 4), VALUES(10, i)};
        assert_ok(ek_plan_run(plans[i], data, c, NULL));
        assert_values(c, 10 + 3 * i, 20 + 4 * i);
        ek_plan_destroy(plans[i]);
    }
}

static void each_axis_of_one_input_is_traced_to_the_result(void **state) {
    (void)state;
    int32_t axes[5];
    assert_ok(ek_einsum_axes("i...ji->...i", VIEW(SHAPED(2, 3, 4, 5, 2)), axes));
    assert_memory_equal(axes, ((int32_t[]){2, 0, 1, -1, 2}), sizeof axes);
    const ek_label_spec implicit = {&(ek_labels){LIST(70, 9, 8, 9, 7)}, NULL};
    assert_ok(ek_einsum_labels_axes(&implicit, VIEW(SHAPED(2, 3, 4, 3, 1)), axes));
    assert_memory_equal(axes, ((int32_t[]){2, -1, 1, -1, 0}), sizeof axes);
    assert_fails(ek_einsum_axes("ii->i", VIEW(SHAPED(2, 3)), axes), EK_ERROR_SHAPE, "'i'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shared_label_is_summed_unless_the_output_has_it),
        cmocka_unit_test(a_label_of_one_input_is_summed_unless_the_output_has_it),
        cmocka_unit_test(an_implicit_output_has_the_single_labels_in_ascii_order),
        cmocka_unit_test(a_repeated_label_takes_the_diagonal),
        cmocka_unit_test(an_extent_of_one_broadcasts_whether_summed_or_not),
        cmocka_unit_test(an_extent_of_zero_gives_an_empty_result_or_an_empty_sum),
        cmocka_unit_test(an_ellipsis_may_stand_anywhere_and_for_no_axes),
        cmocka_unit_test(ellipses_align_at_their_last_axes_and_lead_an_implicit_output),
        cmocka_unit_test(an_empty_term_is_a_scalar),
        cmocka_unit_test(spaces_are_ignored),
        cmocka_unit_test(strided_operands_agree_with_plain_loops),
        cmocka_unit_test(integer_labels_may_be_any_that_are_not_negative),
        cmocka_unit_test(integer_labels_may_have_an_ellipsis),
        cmocka_unit_test(two_inputs_of_rank_64_may_have_128_labels),
        cmocka_unit_test(alpha_and_beta_apply),
        cmocka_unit_test(each_axis_of_one_input_is_traced_to_the_result),
        cmocka_unit_test(a_plan_is_made_from_shapes_and_runs_on_any_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
