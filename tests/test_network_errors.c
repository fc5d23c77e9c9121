/* What an einsum of three or more inputs refuses, and what it says. */
#include "literals.h"

static ek_status shape_of(const char *spec, int32_t count, const ek_view *inputs) {
    ek_shape shape;
    return ek_einsum_shape(spec, count, inputs, &shape);
}

/* A product of three 2 by 2 matrices that is expected to fail, and so to write nothing. */
static ek_status cube_with(ek_options options) {
    double c[] = {5, 6, 7, 8};
    const ek_view a = TENSOR(VALUES(1, 2, 3, 4), 2, 2);
    const ek_status status =
        ek_einsum("ij,jk,kl", INPUTS(a, a, a), VIEW(TENSOR(c, 2, 2)), &options);
    assert_values(c, 5, 6, 7, 8);
    return status;
}

#define PATH(...)                                                                                  \
    ((ek_options){.path_length = COUNT_OF(((ek_path_step[]){__VA_ARGS__})),                        \
                  .path = (ek_path_step[]){__VA_ARGS__}})

static void a_shape_that_does_not_fit_is_named(void **state) {
    (void)state;
    const ek_view x = SHAPED(2);
    assert_fails(shape_of("i,i,j,i", INPUTS(SHAPED(1), x, x, SHAPED(3))), EK_ERROR_SHAPE,
                 "label 'i' has extent 2 on axis 0 of input 1, but 3 on axis 0 of input 3");
    assert_fails(shape_of("i,i,jj", INPUTS(x, x, SHAPED(1, 3))), EK_ERROR_SHAPE,
                 "extent 1 on axis 0 of input 2, but 3 on axis 1 of input 2");
    assert_fails(shape_of("...,i,...", INPUTS(x, x, SHAPED(3))), EK_ERROR_SHAPE,
                 "the ellipsis has");
    assert_fails(shape_of("i,i,ij", INPUTS(x, x, x)), EK_ERROR_SHAPE, "input 2 has rank 1");
    assert_fails(shape_of("i,i,i", INPUTS(x, x, SHAPED(-2))), EK_ERROR_SHAPE, "of input 2");
    assert_fails(ek_einsum("i,i,j", INPUTS(x, x, x), VIEW(SHAPED(3)), NULL), EK_ERROR_SHAPE,
                 "the output has shape (3,), but the result has shape (2,)");
}

static void a_spec_that_makes_no_sense_is_refused(void **state) {
    (void)state;
    const ek_view x[] = {SHAPED(2), SHAPED(2), SHAPED(2)};
    assert_fails(shape_of(NULL, 3, x), EK_ERROR_ARGUMENT, "`spec` is NULL");
    assert_fails(shape_of("i,i", 3, x), EK_ERROR_SPEC, "for 2 inputs, but 3 were given");
    assert_fails(shape_of("i,i,i->j", 3, x), EK_ERROR_SPEC, "'j' is in the output but in no input");
    assert_fails(shape_of("i,i,i->ii", 3, x), EK_ERROR_SPEC, "'i' is in the output twice");
    assert_fails(shape_of("i,i,...->i", 3, x), EK_ERROR_SPEC, "drops the ellipsis");
}

static void a_bad_pointer_is_found_before_any_step(void **state) {
    (void)state;
    double sum;
    const ek_view x = TENSOR(VALUES(1, 2), 2);
    assert_fails(ek_einsum("i,i,i,i", INPUTS(x, x, x, SHAPED(2)), VIEW(SCALAR(&sum)), NULL),
                 EK_ERROR_ARGUMENT, "the data of input 3 is NULL");
    assert_fails(ek_einsum("i,i,i", INPUTS(x, x, x), VIEW(SCALAR(NULL)), NULL), EK_ERROR_ARGUMENT,
                 "the data of the output is NULL");
}

static void a_bad_path_is_refused(void **state) {
    (void)state;
    assert_fails(cube_with(PATH({LIST(0, 1)})), EK_ERROR_ARGUMENT, "leaves 2 operands");
    assert_fails(cube_with(PATH({LIST(1, 1)})), EK_ERROR_ARGUMENT, "position 1 twice");
    assert_fails(cube_with(PATH({LIST(0, 1)}, {LIST(0, 2)})), EK_ERROR_ARGUMENT,
                 "step 1 of the path names position 2, but the operands left are at 0 to 1");
    assert_fails(cube_with(PATH({LIST(-1, 0)})), EK_ERROR_ARGUMENT, "position -1");
    assert_fails(cube_with(PATH({0, NULL})), EK_ERROR_ARGUMENT, "has no operands");
    assert_fails(cube_with((ek_options){.path_length = 2}), EK_ERROR_ARGUMENT, "path is NULL");
}

static void bad_options_are_refused(void **state) {
    (void)state;
    char scratch[8];
    assert_fails(cube_with((ek_options){.ordering = (ek_ordering)4}), EK_ERROR_ARGUMENT, "unknown");
    assert_fails(cube_with((ek_options){.minimize = (ek_objective)3}), EK_ERROR_ARGUMENT,
                 "unknown");
    assert_fails(cube_with((ek_options){.effort = -1}), EK_ERROR_ARGUMENT,
                 "the effort is negative");
    assert_fails(cube_with((ek_options){.memory_limit = -1}), EK_ERROR_ARGUMENT, "is negative");
    assert_fails(cube_with((ek_options){.alpha = ek_complex(0, 1)}), EK_ERROR_DTYPE, "alpha");
    assert_fails(cube_with((ek_options){.workspace = scratch, .workspace_bytes = sizeof scratch}),
                 EK_ERROR_ARGUMENT, "the workspace has 8 bytes");
}

static void a_limit_that_cannot_be_met_says_what_would_do(void **state) {
    (void)state;
    assert_fails(cube_with((ek_options){.memory_limit = 7}), EK_ERROR_MEMORY,
                 "the memory limit of 7 bytes, and without any, the best order found needs 32");
    ek_options options = PATH({LIST(0, 2)}, {LIST(0, 1)});
    options.memory_limit = 7;
    assert_fails(cube_with(options), EK_ERROR_MEMORY, "the path needs 128");
}

static ek_status cube_sliced(int32_t count, const ek_sliced_label *labels) {
    ek_options options = PATH({LIST(0, 1)}, {LIST(0, 1)});
    options.sliced_count = count;
    options.sliced = labels;
    return cube_with(options);
}

static void bad_slices_are_refused(void **state) {
    (void)state;
    const ek_sliced_label twice[] = {{'j', 1}, {'j', 1}};
    assert_fails(cube_sliced(1, &(ek_sliced_label){'x', 1}), EK_ERROR_ARGUMENT, "is in no input");
    assert_fails(cube_sliced(1, &(ek_sliced_label){'j', 0}), EK_ERROR_ARGUMENT, "a width below 1");
    assert_fails(cube_sliced(2, twice), EK_ERROR_ARGUMENT, "0 and 1 are the same");
    assert_fails(cube_sliced(1, NULL), EK_ERROR_ARGUMENT, "need a path and a list");
    assert_fails(cube_with((ek_options){.sliced_count = 1, .sliced = twice}), EK_ERROR_ARGUMENT,
                 "need a path");
}

static void an_exponent_is_stripped_only_where_that_makes_sense(void **state) {
    (void)state;
    int64_t exponent = 5;
    double sum = 0;
    const ek_view x = TENSOR(VALUES(1, 2), 2);
    assert_fails(cube_with((ek_options){.exponent = &exponent, .beta = ek_integer(1)}),
                 EK_ERROR_ARGUMENT, "beta must be 0");
    assert_fails(cube_with((ek_options){.exponent = &exponent, .accumulator = EK_F32}),
                 EK_ERROR_DTYPE, "they are f64 and f32");
    assert_fails(
        ek_einsum("i,i", INPUTS(x, x), VIEW(SCALAR(&sum)), &(ek_options){.exponent = &exponent}),
        EK_ERROR_UNSUPPORTED, "three or more inputs");
    assert_true(exponent == 5 && sum == 0);
}

static void the_optimal_order_of_many_inputs_is_not_attempted(void **state) {
    (void)state;
    ek_view inputs[17];
    for (int i = 0; i < COUNT_OF(inputs); i++)
        inputs[i] = SCALAR(NULL);
    const ek_options options = {.ordering = EK_ORDER_OPTIMAL};
    assert_fails(ek_einsum(",,,,,,,,,,,,,,,,", 17, inputs, inputs, &options), EK_ERROR_UNSUPPORTED,
                 "at most 16 operands, not 17");
}

static void a_hopeless_network_is_explained_but_not_planned(void **state) {
    (void)state;
    ek_plan *plan;
    ek_plan_info info;
    const ek_view m = SHAPED(1 << 21, 1 << 21);
    assert_fails(ek_einsum_plan("ij,jk,kl", INPUTS(m, m, m), &m, NULL, &plan), EK_ERROR_MEMORY,
                 "the best order found needs 2^65 FLOPs, which would take about");
    ek_options outer_first = PATH({LIST(0, 2)}, {LIST(0, 1)});
    outer_first.memory_limit = INT64_MAX;
    assert_fails(ek_einsum_plan("ij,jk,kl", INPUTS(m, m, m), &m, &outer_first, &plan),
                 EK_ERROR_MEMORY, "the path needs over 2^87 bytes");
    assert_ok(ek_einsum_explain("ij,jk,kl", INPUTS(m, m, m), &m, &outer_first, &plan));
    assert_ok(ek_plan_get_info(plan, &info));
    assert_string_equal(info.strategy, "order");
    assert_true(info.log2_flops == 86 && info.log2_largest == 84 && info.flops == INT64_MAX);
    assert_fails(ek_plan_run(plan, (const void *[]){&m, &m, &m}, &info, NULL), EK_ERROR_ARGUMENT,
                 "cannot be run");
    ek_plan_destroy(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shape_that_does_not_fit_is_named),
        cmocka_unit_test(a_spec_that_makes_no_sense_is_refused),
        cmocka_unit_test(a_bad_pointer_is_found_before_any_step),
        cmocka_unit_test(a_bad_path_is_refused),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(a_limit_that_cannot_be_met_says_what_would_do),
        cmocka_unit_test(the_optimal_order_of_many_inputs_is_not_attempted),
        cmocka_unit_test(bad_slices_are_refused),
        cmocka_unit_test(an_exponent_is_stripped_only_where_that_makes_sense),
        cmocka_unit_test(a_hopeless_network_is_explained_but_not_planned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
