/* Bad views, pointers and options are refused with a message, and the output is left alone. */
#include "literals.h"
#include "support/contraction.h"
#include "support/random.h"

#include <math.h>
#include <pthread.h>

/* A good call, for each test to spoil in one way. */
typedef struct {
    ek_view inputs[2], output;
    ek_options options;
} call;

static double input_data[64], output_data[64];
static const int64_t square[] = {3, 3};

static call product_of(ek_dtype dtype) {
    for (int i = 0; i < COUNT_OF(output_data); i++)
        output_data[i] = i + 1;
    const ek_view input = ek_dense(input_data, dtype, 2, square);
    return (call){.inputs = {input, input}, .output = ek_dense(output_data, dtype, 2, square)};
}

static ek_status run_at_once(const call *c) {
    return ek_einsum("ij,jk->ik", 2, c->inputs, &c->output, &c->options);
}

static ek_status plan_and_run(const call *c) {
    ek_plan *plan = NULL;
    ek_status status = ek_einsum_plan("ij,jk->ik", 2, c->inputs, &c->output, &c->options, &plan);
    if (status == EK_OK)
        status = ek_plan_run(plan, (const void *[]){c->inputs[0].data, c->inputs[1].data},
                             c->output.data, NULL);
    ek_plan_destroy(plan);
    return status;
}

static bool output_is_untouched(void) {
    for (int i = 0; i < COUNT_OF(output_data); i++)
        if (output_data[i] != i + 1)
            return false;
    return true;
}

/* A macro, so that a failure names the test's own line. */
#define assert_refused(c, status, text)                                                            \
    do {                                                                                           \
        assert_fails(run_at_once(c), status, text);                                                \
        assert_fails(plan_and_run(c), status, text);                                               \
        assert_true(output_is_untouched());                                                        \
    } while (0)

static void an_output_with_stride_0_is_refused_unless_its_extent_is_1(void **state) {
    (void)state;
    call c = product_of(EK_F64);
    c.output.strides = EXTENTS(0, 1);
    assert_refused(&c, EK_ERROR_SHAPE, "axis 0 of the output has stride 0");
    c.inputs[0].shape = c.output.shape = EXTENTS(1, 3);
    assert_ok(run_at_once(&c));
    assert_true(output_data[2] == 0 && output_data[3] == 4);
}

static bool has_two_elements_at_one_address(const tensor *t) {
    for (int64_t i = 0; i < tensor_elements(t); i++)
        for (int64_t j = 0; j < i; j++)
            if (tensor_at(t, i) == tensor_at(t, j))
                return true;
    return false;
}

/* Strides such as 2 and 3 interleave, and may or may not collide. */
static void an_output_is_refused_exactly_when_two_elements_share_an_address(void **state) {
    (void)state;
    generator random = {1};
    int outcomes[2] = {0, 0};
    for (int round = 0; round < 1000; round++) {
        int64_t extents[3];
        for (int axis = 0; axis < 3; axis++)
            extents[axis] = random_between(&random, 1, 4);
        contraction c = contraction_of(round % 2 ? "ab,c->abc" : "abc->cab", EK_I32, extents);
        for (int axis = 0; axis < 3; axis++)
            c.operands[OUTPUT].strides[axis] = random_between(&random, -12, 12);
        contraction_fill(&c);
        const bool collides = has_two_elements_at_one_address(&c.operands[OUTPUT]);
        assert_int_equal(contraction_run(&c), collides ? EK_ERROR_SHAPE : EK_OK);
        assert_true(collides || contraction_is_right(&c));
        outcomes[collides]++;
        contraction_free(&c);
    }
    assert_true(outcomes[false] > 100 && outcomes[true] > 100);
}

static void null_and_misaligned_data_are_refused_by_name(void **state) {
    (void)state;
    static const char *const names[] = {"input 0", "input 1", "the output"};
    for (int operand = LEFT; operand < OPERANDS; operand++) {
        call c = product_of(EK_F64);
        ek_view *const view = operand == OUTPUT ? &c.output : &c.inputs[operand];
        view->data = (char *)view->data + 4;
        assert_refused(&c, EK_ERROR_ARGUMENT, names[operand]);
        assert_refused(&c, EK_ERROR_ARGUMENT, "aligned");
        view->data = NULL;
        assert_refused(&c, EK_ERROR_ARGUMENT, names[operand]);
    }
}

static void complex_data_need_only_the_alignment_of_its_parts(void **state) {
    (void)state;
    _Alignas(16) float parts[2 + 18] = {0}, counts[18] = {0}, result[2];
    for (int i = 0; i < 9; i++) {
        parts[1 + 2 * i] = (float)(9 + i);
        counts[2 * i] = (float)i;
    }
    const int64_t nine[] = {9};
    const ek_view left = ek_dense(parts + 1, EK_C64, 1, nine),
                  right = ek_dense(counts, EK_C64, 1, nine);
    const ek_view output = ek_dense(result, EK_C64, 0, NULL);
    assert_ok(ek_matmul(&left, &right, &output, NULL));
    assert_true(result[0] == 528 && result[1] == 0);
}

static void reserved_fields_and_unknown_flags_must_be_0(void **state) {
    (void)state;
    const call good = product_of(EK_C64);
    for (int i = 0; i < COUNT_OF(good.options.reserved); i++) {
        call c = good;
        c.options.reserved[i] = 1;
        assert_refused(&c, EK_ERROR_ARGUMENT, "reserved");
    }
    for (int i = 0; i < COUNT_OF(good.output.reserved); i++) {
        call c = good;
        c.inputs[1].reserved[i] = 1;
        assert_refused(&c, EK_ERROR_ARGUMENT, "reserved");
    }
    call c = good;
    c.inputs[0].flags = 8;
    assert_refused(&c, EK_ERROR_ARGUMENT, "flag");
    c.inputs[0].flags = EK_ON_DEVICE | EK_MANAGED;
    assert_refused(&c, EK_ERROR_ARGUMENT, "flag");
    c = good;
    c.output.flags = EK_CONJUGATED;
    assert_refused(&c, EK_ERROR_ARGUMENT, "the output");

    ek_context_options options = {0};
    options.reserved[COUNT_OF(options.reserved) - 1] = 1;
    ek_context *context = NULL;
    assert_fails(ek_context_create(&options, &context), EK_ERROR_ARGUMENT, "reserved");
    assert_null(context);
}

static void a_scalar_must_suit_the_accumulator(void **state) {
    (void)state;
    call c = product_of(EK_F64);
    c.options.alpha = ek_complex(1, 1);
    assert_refused(&c, EK_ERROR_DTYPE, "alpha");
    c.options = (ek_options){.beta = {.dtype = EK_F32}};
    assert_refused(&c, EK_ERROR_ARGUMENT, "beta");

    c = product_of(EK_I32);
    const double not_whole[] = {0.5, NAN, INFINITY, 1e300};
    for (int i = 0; i < COUNT_OF(not_whole); i++) {
        c.options.beta = ek_real(not_whole[i]);
        assert_refused(&c, EK_ERROR_DTYPE, "beta must be a whole number");
    }
    c.options = (ek_options){.alpha = ek_real(0.5), .accumulator = EK_F64};
    assert_ok(run_at_once(&c));
}

static void complex_values_never_become_real(void **state) {
    (void)state;
    call c = product_of(EK_C64);
    c.options.accumulator = EK_F64;
    assert_refused(&c, EK_ERROR_DTYPE, "f64");
    c = product_of(EK_F32);
    c.inputs[1].dtype = EK_C64;
    assert_refused(&c, EK_ERROR_DTYPE, "real");
    c = product_of(EK_F32);
    c.options.accumulator = EK_C64;
    assert_refused(&c, EK_ERROR_DTYPE, "real");
}

static void unknown_types_are_refused(void **state) {
    (void)state;
    call c = product_of(EK_F32);
    c.options.accumulator = (ek_dtype)99;
    assert_refused(&c, EK_ERROR_DTYPE, "accumulator");
    c = product_of(EK_F32);
    c.output.dtype = EK_DTYPE_AUTO;
    assert_refused(&c, EK_ERROR_DTYPE, "the output");
}

static void offsets_and_counts_that_overflow_are_refused(void **state) {
    (void)state;
    call c = product_of(EK_F64);
    c.inputs[1].strides = EXTENTS(INT64_MAX / 2, 1);
    assert_refused(&c, EK_ERROR_OVERFLOW, "input 1");
    c.inputs[1].strides = EXTENTS(1, INT64_MIN);
    assert_refused(&c, EK_ERROR_OVERFLOW, "input 1");

    c = product_of(EK_F64);
    c.inputs[0].shape = EXTENTS(3, INT64_MAX);
    c.inputs[1].shape = EXTENTS(INT64_MAX, 3);
    c.inputs[0].strides = c.inputs[1].strides = EXTENTS(0, 0);
    assert_refused(&c, EK_ERROR_OVERFLOW, "extents");
}

static void null_handles_are_refused_or_ignored(void **state) {
    (void)state;
    const call c = product_of(EK_F64);
    ek_plan_info info;
    assert_fails(ek_plan_run(NULL, (const void *[]){input_data}, output_data, NULL),
                 EK_ERROR_ARGUMENT, "plan");
    assert_fails(ek_plan_get_info(NULL, &info), EK_ERROR_ARGUMENT, "plan");
    assert_fails(ek_matmul_plan(c.inputs, c.inputs, &c.output, NULL, NULL), EK_ERROR_ARGUMENT,
                 "plan");
    assert_fails(ek_context_create(NULL, NULL), EK_ERROR_ARGUMENT, "context");
    ek_plan_destroy(NULL);
    ek_context_destroy(NULL);
    ek_free(NULL);
}

static void *fail_afresh(void *argument) {
    const bool was_clear = *ek_last_error() == '\0';
    return ek_context_set_threads(NULL, -1) != EK_OK && was_clear ? argument : NULL;
}

static void each_thread_has_its_own_last_error(void **state) {
    assert_fails(ek_context_create(NULL, NULL), EK_ERROR_ARGUMENT, "`context` is NULL");
    pthread_t thread;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, fail_afresh, state), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_non_null(result);
    assert_string_equal(ek_last_error(), "`context` is NULL");
}

static void the_builders_of_models_refuse_null(void **state) {
    (void)state;
    static const uint16_t block[17];
    ek_expr *given, *index, *made = NULL;
    ek_function *function = NULL;
    assert_ok(ek_expr_placeholder(EK_F32, SHAPE(1, 1, 1, 1), &given));
    assert_ok(ek_expr_placeholder(EK_I64, 0, NULL, &index));
    ek_expr *const one_missing[] = {given, NULL};
    const ek_status statuses[] = {
        ek_expr_quantized(NULL, NULL, &made),
        ek_expr_quantized(&(ek_quantized){NULL, block, 34, .rank = SHAPE(32)}, NULL, &made),
        ek_expr_quantized(&(ek_quantized){"q8_0", NULL, 34, .rank = SHAPE(32)}, NULL, &made),
        ek_expr_quantized(&(ek_quantized){"q8_0", block, 34, .rank = 1, NULL}, NULL, &made),
        ek_expr_quantized(&(ek_quantized){"q8_0", block, 34, .rank = SHAPE(32)}, NULL, NULL),
        ek_expr_attention(NULL, &made),
        ek_expr_attention(&(ek_attention){.k = given, .v = given}, &made),
        ek_expr_attention(&(ek_attention){.q = given, .v = given}, &made),
        ek_expr_attention(&(ek_attention){.q = given, .k = given}, &made),
        ek_expr_attention(&(ek_attention){.q = given, .k = given, .v = given}, NULL),
        ek_expr_take(NULL, index, 0, &made),
        ek_expr_take(given, NULL, 0, &made),
        ek_expr_take(given, index, 0, NULL),
        ek_expr_concatenate(1, NULL, 0, &made),
        ek_expr_concatenate(2, one_missing, 0, &made),
        ek_expr_concatenate(1, &given, 0, NULL),
        ek_expr_stack(1, NULL, 0, &made),
        ek_expr_stack(2, one_missing, 0, &made),
        ek_expr_stack(1, &given, 0, NULL),
        ek_expr_write(NULL, given, index, 0, &made),
        ek_expr_write(given, NULL, index, 0, &made),
        ek_expr_write(given, given, NULL, 0, &made),
        ek_expr_write(given, given, index, 0, NULL),
        ek_function_create_many(1, NULL, 1, &given, NULL, &function),
        ek_function_create_many(2, one_missing, 1, &given, NULL, &function),
        ek_function_create_many(1, &given, 1, NULL, NULL, &function),
        ek_function_create_many(1, &given, 2, one_missing, NULL, &function),
        ek_function_create_many(1, &given, 1, &given, NULL, NULL)};
    for (int i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i] != EK_ERROR_ARGUMENT)
            fail_msg("call %d gives %s", i, ek_status_name(statuses[i]));
    assert_null(made);
    assert_null(function);
    ek_expr_destroy(given);
    ek_expr_destroy(index);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_output_with_stride_0_is_refused_unless_its_extent_is_1),
        cmocka_unit_test(an_output_is_refused_exactly_when_two_elements_share_an_address),
        cmocka_unit_test(null_and_misaligned_data_are_refused_by_name),
        cmocka_unit_test(complex_data_need_only_the_alignment_of_its_parts),
        cmocka_unit_test(reserved_fields_and_unknown_flags_must_be_0),
        cmocka_unit_test(a_scalar_must_suit_the_accumulator),
        cmocka_unit_test(complex_values_never_become_real),
        cmocka_unit_test(unknown_types_are_refused),
        cmocka_unit_test(offsets_and_counts_that_overflow_are_refused),
        cmocka_unit_test(null_handles_are_refused_or_ignored),
        cmocka_unit_test(each_thread_has_its_own_last_error),
        cmocka_unit_test(the_builders_of_models_refuse_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
