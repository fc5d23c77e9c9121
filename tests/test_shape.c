/* The shape tools: elements, bytes, a dot_general's sizes and buckets, up to and beyond 64 bits. */
#include "literals.h"

#define POWER(n) (INT64_C(1) << (n))

static const ek_dot_axes matrix_product = {.contracting = {LIST(1), (const int32_t[]){0}}};

static ek_status sizes_of_product(int64_t m, int64_t n, int64_t k, ek_dot_sizes *sizes) {
    return ek_dot_general_sizes(&matrix_product, VIEW(SHAPED(m, k)), VIEW(SHAPED(k, n)),
                                EK_DTYPE_AUTO, sizes);
}

static int64_t bucket_of(int64_t length) {
    int64_t bucket;
    assert_ok(ek_bucket_length(length, &bucket));
    return bucket;
}

static void a_result_has_the_inputs_types_promoted(void **state) {
    (void)state;
    const ek_view inputs[] = {ek_dense(NULL, EK_U8, SHAPE(2, 3)), ek_dense(NULL, EK_I8, SHAPE(3))};
    ek_shape shape;
    assert_ok(ek_matmul_shape(&inputs[0], &inputs[1], &shape));
    assert_int_equal(shape.dtype, EK_I16);
    assert_ok(ek_einsum_shape("ij->", 1, inputs, &shape));
    assert_int_equal(shape.dtype, EK_U8);
}

static void a_shape_may_be_replaced_by_one_that_is_computed_from_it(void **state) {
    (void)state;
    ek_shape shape = {EK_F32, 3, {2, 3, 5}};
    const ek_view view = ek_dense(NULL, shape.dtype, shape.rank, shape.extents);
    assert_ok(ek_einsum_shape("ijk->kji", 1, &view, &shape));
    assert_shape(shape, 5, 3, 2);
}

static void elements_and_bytes_are_products(void **state) {
    (void)state;
    const struct {
        ek_shape shape;
        int64_t elements, bytes;
    } cases[] = {{{EK_F32, 3, {2, 3, 5}}, 30, 120},
                 {{EK_C128, 0, {0}}, 1, 16},
                 {{EK_U8, 1, {INT64_MAX}}, INT64_MAX, INT64_MAX},
                 {{EK_F64, 3, {POWER(40), POWER(40), 0}}, 0, 0}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        int64_t elements, bytes;
        assert_ok(ek_shape_elements(&cases[i].shape, &elements));
        assert_ok(ek_shape_bytes(&cases[i].shape, &bytes));
        assert_int_equal(elements, cases[i].elements);
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void elements_and_bytes_that_overflow_are_refused(void **state) {
    (void)state;
    int64_t count = 7;
    assert_fails(ek_shape_elements(&(ek_shape){EK_U8, 3, {POWER(32), POWER(32), 1}}, &count),
                 EK_ERROR_OVERFLOW, "shape (4294967296, 4294967296, 1)");
    assert_fails(ek_shape_bytes(&(ek_shape){EK_F64, 1, {POWER(60)}}, &count), EK_ERROR_OVERFLOW,
                 "bytes");
    ek_shape longest = {EK_U8, EK_MAX_RANK, {0}};
    for (int axis = 0; axis < EK_MAX_RANK; axis++)
        longest.extents[axis] = INT64_MAX;
    assert_fails(ek_shape_bytes(&longest, &count), EK_ERROR_OVERFLOW, "807, ...) do not fit");
    assert_int_equal(count, 7);
}

static void a_bad_shape_is_refused(void **state) {
    (void)state;
    int64_t count;
    assert_fails(ek_shape_elements(&(ek_shape){.rank = -1}, &count), EK_ERROR_SHAPE, "rank -1");
    assert_fails(ek_shape_elements(&(ek_shape){.rank = 65}, &count), EK_ERROR_SHAPE, "rank 65");
    assert_fails(ek_shape_elements(&(ek_shape){EK_F32, 2, {0, -4}}, &count), EK_ERROR_SHAPE,
                 "axis 1 of the shape has the negative extent -4");
    assert_fails(ek_shape_bytes(&(ek_shape){0}, &count), EK_ERROR_DTYPE, "unknown type 0");
    assert_fails(ek_shape_elements(NULL, &count), EK_ERROR_ARGUMENT, "`shape`");
    assert_fails(ek_shape_elements(&(ek_shape){0}, NULL), EK_ERROR_ARGUMENT, "`elements`");
    assert_fails(ek_shape_bytes(&(ek_shape){0}, NULL), EK_ERROR_ARGUMENT, "`bytes`");
}

static void a_dot_general_is_sized_as_a_batch_of_matrix_products(void **state) {
    (void)state;
    const ek_dot_axes axes = {.contracting = {LIST(1, 4), (int32_t[]){3, 0}},
                              .batch = {LIST(2), (int32_t[]){1}}};
    const ek_view left = ek_dense(NULL, EK_F16, SHAPE(5, 2, 11, 3, 7));
    const ek_view right = ek_dense(NULL, EK_F32, SHAPE(7, 11, 13, 2, 1));
    ek_dot_sizes sizes;
    assert_ok(ek_dot_general_sizes(&axes, &left, &right, EK_DTYPE_AUTO, &sizes));
    assert_int_equal(sizes.batch, 11);
    assert_int_equal(sizes.left_cross, 15);
    assert_int_equal(sizes.right_cross, 13);
    assert_int_equal(sizes.contracting, 14);
    assert_shape(sizes.left_cross_shape, 5, 3);
    assert_shape(sizes.right_cross_shape, 13, 1);
    assert_int_equal(sizes.left_cross_shape.dtype, EK_F16);
    assert_int_equal(sizes.flops, 60060);
    assert_int_equal(sizes.bytes, 2310 * 2 + 2002 * 4 + 2145 * 4);
    assert_ok(ek_dot_general_sizes(&axes, &left, &right, EK_F64, &sizes));
    assert_int_equal(sizes.bytes, 2310 * 2 + 2002 * 4 + 2145 * 8);
}

static void an_empty_sum_has_no_flops_but_its_result_has_bytes(void **state) {
    (void)state;
    ek_dot_sizes sizes;
    assert_ok(sizes_of_product(3, 5, 0, &sizes));
    assert_int_equal(sizes.batch, 1);
    assert_int_equal(sizes.flops, 0);
    assert_int_equal(sizes.bytes, 15 * 8);
    assert_ok(sizes_of_product(POWER(62), 0, 0, &sizes));
    assert_int_equal(sizes.flops, 0);
    assert_int_equal(sizes.bytes, 0);
}

static void sizes_that_overflow_are_refused(void **state) {
    (void)state;
    ek_dot_sizes sizes;
    assert_ok(sizes_of_product(POWER(21), POWER(20), POWER(20), &sizes));
    assert_fails(sizes_of_product(POWER(21), POWER(21), POWER(20), &sizes), EK_ERROR_OVERFLOW,
                 "FLOPs");
    assert_fails(sizes_of_product(POWER(30), POWER(30), 0, &sizes), EK_ERROR_OVERFLOW, "bytes");
    assert_fails(sizes_of_product(1, 1, POWER(59), &sizes), EK_ERROR_OVERFLOW, "bytes");
    assert_fails(ek_dot_general_sizes(&matrix_product, VIEW(SHAPED(POWER(32), 0, POWER(32))),
                                      VIEW(SHAPED(0)), EK_F64, &sizes),
                 EK_ERROR_OVERFLOW, "left cross");
    assert_int_equal(sizes.right_cross, POWER(20));
    assert_int_equal(sizes.flops, POWER(62));
}

static void sizes_need_a_type_and_somewhere_to_go(void **state) {
    (void)state;
    const ek_view square = SHAPED(2, 2);
    ek_dot_sizes sizes;
    assert_fails(ek_dot_general_sizes(&matrix_product, &square, &square, (ek_dtype)99, &sizes),
                 EK_ERROR_DTYPE, "unknown type 99");
    assert_fails(sizes_of_product(2, 2, 2, NULL), EK_ERROR_ARGUMENT, "`sizes`");
}

static void a_bucket_is_the_next_length_with_at_most_two_leading_bits(void **state) {
    (void)state;
    const int64_t first[] = {0, 1, 2, 3, 4, 6, 6, 8, 8, 12};
    for (int length = 0; length < COUNT_OF(first); length++)
        assert_int_equal(bucket_of(length), first[length]);
    assert_int_equal(bucket_of(100), 128);
    assert_int_equal(bucket_of(1025), 1536);
    for (int n = 1; n < 61; n++) {
        assert_int_equal(bucket_of(2 * POWER(n)), 2 * POWER(n));
        assert_int_equal(bucket_of(2 * POWER(n) + 1), 3 * POWER(n));
        assert_int_equal(bucket_of(3 * POWER(n)), 3 * POWER(n));
        assert_int_equal(bucket_of(3 * POWER(n) + 1), 4 * POWER(n));
    }
}

static void a_length_with_no_bucket_is_refused(void **state) {
    (void)state;
    int64_t bucket = bucket_of(3 * POWER(61));
    assert_fails(ek_bucket_length(3 * POWER(61) + 1, &bucket), EK_ERROR_OVERFLOW, "64 bits");
    assert_fails(ek_bucket_length(INT64_MAX, &bucket), EK_ERROR_OVERFLOW, "64 bits");
    assert_fails(ek_bucket_length(-1, &bucket), EK_ERROR_ARGUMENT, "negative");
    assert_fails(ek_bucket_length(1, NULL), EK_ERROR_ARGUMENT, "`bucket`");
    assert_int_equal(bucket, 3 * POWER(61));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_has_the_inputs_types_promoted),
        cmocka_unit_test(a_shape_may_be_replaced_by_one_that_is_computed_from_it),
        cmocka_unit_test(elements_and_bytes_are_products),
        cmocka_unit_test(elements_and_bytes_that_overflow_are_refused),
        cmocka_unit_test(a_bad_shape_is_refused),
        cmocka_unit_test(a_dot_general_is_sized_as_a_batch_of_matrix_products),
        cmocka_unit_test(an_empty_sum_has_no_flops_but_its_result_has_bytes),
        cmocka_unit_test(sizes_that_overflow_are_refused),
        cmocka_unit_test(sizes_need_a_type_and_somewhere_to_go),
        cmocka_unit_test(a_bucket_is_the_next_length_with_at_most_two_leading_bits),
        cmocka_unit_test(a_length_with_no_bucket_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
