/* The numerical contract, on values worked out by hand: empty sums, NaN and Inf, accumulators. */
#include "support/trial.h"

#include <math.h>
#include <string.h>

static void set_all(const tensor *t, long double value) {
    for (int64_t i = 0, count = tensor_elements(t); i < count; i++)
        tensor_set(t, i, (number){value, 0});
}

static void fill_inputs(contraction *c, long double left, long double right) {
    contraction_fill(c);
    set_all(&c->operands[LEFT], left);
    if (c->inputs == 2)
        set_all(&c->operands[RIGHT], right);
}

/* Runs and frees the contraction. */
static void assert_gives_all(contraction *c, long double expected) {
    assert_ok(contraction_run(c));
    const tensor *const output = &c->operands[OUTPUT];
    for (int64_t i = 0, count = tensor_elements(output); i < count; i++) {
        const number actual = tensor_get(output, i);
        if (isnan(expected) ? !isnan(actual.re) : actual.re != expected || actual.im != 0)
            fail_msg("%s into %s: element %lld is %.20Lg%+Lgi, not %.20Lg", c->spec,
                     ek_dtype_name(output->dtype), (long long)i, actual.re, actual.im, expected);
    }
    contraction_free(c);
}

static void an_empty_sum_gives_beta_times_the_output(void **state) {
    (void)state;
    for (ek_dtype dtype = EK_I8; dtype <= EK_C128; dtype++) {
        contraction c = contraction_of("ij,jk->ik", dtype, EXTENTS(5, 0, 7));
        c.options.beta = ek_integer(10);
        if (is_floating(dtype))
            c.options.alpha = ek_real(NAN); /* there is no term for it to multiply */
        contraction_fill(&c);
        set_all(&c.operands[OUTPUT], 1);
        assert_gives_all(&c, 10);
    }
}

static void an_empty_sum_with_beta_0_overwrites_nan_and_needs_no_inputs(void **state) {
    (void)state;
    for (ek_dtype dtype = EK_BOOL; dtype <= EK_C128; dtype++) {
        contraction c = contraction_of("ij,jk->ik", dtype, EXTENTS(5, 0, 7));
        contraction_fill(&c);
        c.operands[LEFT].data = c.operands[RIGHT].data = NULL;
        assert_gives_all(&c, 0);
    }
}

static void zeros_with_beta_0_overwrite_nan(void **state) {
    (void)state;
    contraction c = contraction_of("ij,j->i", EK_C128, EXTENTS(5, 5));
    c.options.beta = ek_complex(-0.0, 0);
    fill_inputs(&c, 0, 0);
    assert_true(isnan(tensor_get(&c.operands[OUTPUT], 0).re));
    assert_gives_all(&c, 0);
}

static void zero_times_infinity_is_nan(void **state) {
    (void)state;
    for (ek_dtype dtype = EK_F16; dtype <= EK_C128; dtype++) {
        contraction c = contraction_of("i,ij->j", dtype, EXTENTS(1, 2));
        fill_inputs(&c, 0, INFINITY);
        assert_gives_all(&c, NAN);
        c.options.alpha = ek_real(0);
        fill_inputs(&c, 1, INFINITY);
        assert_gives_all(&c, NAN);
    }
}

/* An infinity must not be lost, nor meet the zeros that pad a tile and spread NaN beyond its row.
 */
static void infinity_reaches_exactly_the_sums_that_it_is_in(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int strategy = 0; strategy < STRATEGIES; strategy++) {
        contraction c = strategy_example(strategy, EK_F32, context);
        const tensor *const left = &c.operands[LEFT], *const output = &c.operands[OUTPUT];
        const int64_t last = tensor_elements(left) - 1;
        fill_inputs(&c, 0, 1);
        tensor_set(left, last, (number){-INFINITY, 0});
        assert_ok(contraction_run(&c));

        /* Each of the left input's elements is in one sum for each column that it lacks. */
        const int64_t affected = c.inputs == 1 || strategy == DOT ? 1 : output->shape[1];
        int64_t infinities = 0, zeros = 0;
        for (int64_t i = 0, count = tensor_elements(output); i < count; i++) {
            infinities += tensor_get(output, i).re == -INFINITY;
            zeros += tensor_get(output, i).re == 0;
        }
        assert_int_equal(infinities, affected);
        assert_int_equal(zeros, tensor_elements(output) - affected);
        assert_true(isinf(tensor_get(output, tensor_elements(output) - 1).re));
        contraction_free(&c);
    }
    ek_context_destroy(context);
}

static bool nan_survives_zeros(contraction *trial) {
    const tensor *const output = &trial->operands[OUTPUT];
    const ek_plan_info info = contraction_info(trial);
    const bool could_hold_nan = is_floating(trial->operands[LEFT].dtype) &&
                                is_floating(info.accumulator) && is_floating(output->dtype);
    if (!could_hold_nan || info.flops == 0)
        return true;
    fill_inputs(trial, NAN, 0);
    bool all_nan = contraction_run(trial) == EK_OK;
    for (int64_t i = 0, count = tensor_elements(output); i < count; i++)
        all_nan &= isnan(tensor_get(output, i).re) != 0;
    return all_nan;
}

static void nan_propagates_through_zeros_in_random_contractions(void **state) {
    ek_context *const context = context_for_isa(state);
    run_trials(context, 0, 2000, nan_survives_zeros);
    ek_context_destroy(context);
}

static void f32_is_written_to_every_second_f64_and_the_gaps_are_left(void **state) {
    (void)state;
    const float ones[] = {1, 1, 1, 1};
    double result[] = {-1, -2, -3, -4, -5, -6, -7, -8};
    const int64_t shape[] = {2, 2}, strides[] = {4, 2};
    const ek_view input = ek_dense(ones, EK_F32, 2, shape);
    const ek_view output = ek_strided(result, EK_F64, 2, shape, strides);
    assert_ok(ek_matmul(&input, &input, &output, NULL));
    assert_memory_equal(result, ((double[]){2, -2, 2, -4, 2, -6, 2, -8}), sizeof result);
}

/* In f16 a sum of ones stops at 2048, and in bf16 at 256. */
static void half_precision_is_summed_in_f32_and_narrowed_once(void **state) {
    ek_context *const context = context_for_isa(state);
    contraction c = contraction_of("ij->j", EK_F16, EXTENTS(3000, 2));
    c.options.context = context;
    fill_inputs(&c, 1, 1);
    assert_gives_all(&c, 3000);
    for (ek_dtype dtype = EK_F16; dtype <= EK_BF16; dtype++) {
        c = contraction_of("ij,jk->ik", dtype, EXTENTS(33, 5120, 35));
        c.options.context = context;
        fill_inputs(&c, 1, 1);
        assert_gives_all(&c, 5120);
    }
    ek_context_destroy(context);
}

/* Two such products already pass the 16 bits at which vpmaddubsw saturates. */
static void products_of_extreme_bytes_do_not_saturate(void **state) {
    static const struct {
        ek_dtype left_type, right_type;
        int left, right;
    } extremes[] = {{EK_U8, EK_I8, 255, 127},  {EK_U8, EK_I8, 255, -128},
                    {EK_I8, EK_U8, -128, 255}, {EK_I8, EK_I8, -128, -128},
                    {EK_U8, EK_U8, 255, 255},  {EK_I16, EK_I16, -32768, 64}};
    static const int64_t shapes[][3] = {{1, 2, 1}, {1, 999, 1}, {5, 7, 3}, {131, 301, 149}};
    ek_context *const context = context_for_isa(state);
    for (int i = 0; i < COUNT_OF(extremes); i++)
        for (int j = 0; j < COUNT_OF(shapes); j++) {
            contraction c = contraction_of("ij,jk->ik", EK_I32, shapes[j]);
            c.options.context = context;
            c.operands[LEFT].dtype = extremes[i].left_type;
            c.operands[RIGHT].dtype = extremes[i].right_type;
            fill_inputs(&c, extremes[i].left, extremes[i].right);
            assert_gives_all(&c, extremes[i].left * extremes[i].right * shapes[j][1]);
        }
    ek_context_destroy(context);
}

static void integers_are_exact_beyond_a_doubles_precision_and_wrap(void **state) {
    (void)state;
    const int64_t values[] = {(1LL << 53) + 1, 2}, weights[] = {3, INT64_MAX}, shape[] = {2};
    int64_t result = 5;
    const ek_view inputs[] = {ek_dense(values, EK_I64, 1, shape),
                              ek_dense(weights, EK_I64, 1, shape)};
    const ek_view output = ek_dense(&result, EK_I64, 0, NULL);
    assert_ok(
        ek_einsum("i,i", 2, inputs, &output, &(ek_options){.beta = ek_integer((1LL << 54) + 1)}));
    assert_int_equal(result, (3LL << 53) + 3 - 2 + (5LL << 54) + 5);
}

static void a_sum_of_booleans_never_wraps_round_to_false(void **state) {
    (void)state;
    contraction c = contraction_of("i,i->", EK_BOOL, EXTENTS(65536));
    contraction_fill(&c);
    memset(c.operands[LEFT].data, 128, 65536);
    memset(c.operands[RIGHT].data, 2, 65536);
    assert_ok(contraction_run(&c));
    assert_int_equal(*c.operands[OUTPUT].data, 1);
    contraction_free(&c);
}

/* One running sum in f32 would stop at 2^24, and 16 of them at 2^28. */
static void a_dot_product_of_2_to_the_29_ones_is_exact_in_f32(void **state) {
    (void)state;
    const float one = 1;
    float sum = 0;
    const int64_t shape[] = {1 << 29}, strides[] = {0};
    const ek_view ones = ek_strided(&one, EK_F32, 1, shape, strides);
    const ek_view output = ek_dense(&sum, EK_F32, 0, NULL);
    assert_ok(ek_matmul(&ones, &ones, &output, NULL));
    assert_true(sum == 536870912.0f);
}

static void the_accumulator_holds_every_operand_unless_another_is_asked_for(void **state) {
    (void)state;
    static const struct {
        ek_dtype left, right, output, asked;
        int beta;
        ek_dtype expected;
    } cases[] = {
        {EK_F16, EK_F16, EK_F16, EK_DTYPE_AUTO, 0, EK_F32},
        {EK_F32, EK_F32, EK_F32, EK_DTYPE_AUTO, 0, EK_F32},
        {EK_F32, EK_F32, EK_F64, EK_DTYPE_AUTO, 0, EK_F64},
        {EK_F32, EK_F64, EK_F16, EK_DTYPE_AUTO, 0, EK_F64},
        {EK_I32, EK_F32, EK_F32, EK_DTYPE_AUTO, 0, EK_F64},
        {EK_U8, EK_I8, EK_I32, EK_DTYPE_AUTO, 0, EK_I32},
        {EK_U16, EK_U16, EK_U8, EK_DTYPE_AUTO, 0, EK_U32},
        {EK_I8, EK_I8, EK_I64, EK_DTYPE_AUTO, 0, EK_I64},
        {EK_C64, EK_F64, EK_C64, EK_DTYPE_AUTO, 0, EK_C128},
        {EK_F32, EK_F32, EK_F32, EK_F64, 0, EK_F64},
        {EK_F64, EK_F64, EK_F64, EK_BF16, 0, EK_F32},
        {EK_F64, EK_F64, EK_F64, EK_F32, 1, EK_F64},
        {EK_I64, EK_I64, EK_I64, EK_I8, 0, EK_I32},
        {EK_I8, EK_I8, EK_F32, EK_I32, 0, EK_I32},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        contraction c = contraction_of("ij,jk->ik", cases[i].output, EXTENTS(3, 5, 7));
        c.operands[LEFT].dtype = cases[i].left;
        c.operands[RIGHT].dtype = cases[i].right;
        c.options.accumulator = cases[i].asked;
        c.options.beta = ek_integer(cases[i].beta);
        assert_string_equal(ek_dtype_name(contraction_info(&c).accumulator),
                            ek_dtype_name(cases[i].expected));
        assert_contracts_rightly(&c);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_sum_gives_beta_times_the_output),
        cmocka_unit_test(an_empty_sum_with_beta_0_overwrites_nan_and_needs_no_inputs),
        cmocka_unit_test(zeros_with_beta_0_overwrite_nan),
        cmocka_unit_test(zero_times_infinity_is_nan),
        FOR_EACH_ISA(infinity_reaches_exactly_the_sums_that_it_is_in),
        FOR_EACH_ISA(nan_propagates_through_zeros_in_random_contractions),
        cmocka_unit_test(f32_is_written_to_every_second_f64_and_the_gaps_are_left),
        FOR_EACH_ISA(half_precision_is_summed_in_f32_and_narrowed_once),
        FOR_EACH_ISA(products_of_extreme_bytes_do_not_saturate),
        cmocka_unit_test(integers_are_exact_beyond_a_doubles_precision_and_wrap),
        cmocka_unit_test(a_sum_of_booleans_never_wraps_round_to_false),
        cmocka_unit_test(a_dot_product_of_2_to_the_29_ones_is_exact_in_f32),
        cmocka_unit_test(the_accumulator_holds_every_operand_unless_another_is_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
