/* Managed tensors on the CPU: views, fills, wrapping and refusals. tests/gpu has their transfers.
 */
#include "support/contraction.h"
#include "support/random.h"

#include <math.h>
#include <string.h>

/* Its elements count up from 0 in row-major order. */
static ek_tensor *counting(int32_t rank, const int64_t *shape) {
    ek_tensor *made = NULL;
    ek_view host = {0};
    int64_t count = 1;
    assert_ok(ek_tensor_create(EK_I32, rank, shape, &made));
    assert_ok(ek_tensor_access(made, EK_WRITE_ONLY, &host));
    for (int axis = 0; axis < rank; axis++)
        count *= shape[axis];
    for (int32_t i = 0; host.data && i < count; i++)
        ((int32_t *)host.data)[i] = i;
    return made;
}

/* Copies the elements out in row-major order, through an operation. */
static void flatten(const ek_tensor *source, int32_t *elements) {
    const ek_view input = ek_tensor_view(source);
    const ek_view output = ek_dense(elements, EK_I32, input.rank, input.shape);
    assert_ok(ek_einsum("...->...", 1, &input, &output, NULL));
}

static void views_of_views_address_the_right_elements(void **state) {
    (void)state;
    ek_tensor *const whole = counting(3, EXTENTS(2, 3, 4)), *views[4] = {NULL};
    int32_t found[24];
    assert_ok(ek_tensor_slice(whole, -1, -1, 2, -2, &views[0]));
    assert_ok(ek_tensor_transpose(views[0], (int32_t[]){2, 0, -2}, &views[1]));
    assert_ok(ek_tensor_reshape(views[1], 3, EXTENTS(2, 1, 6), &views[2]));
    assert_ok(ek_tensor_restride(views[2], 2, EXTENTS(2, 2), EXTENTS(0, 5), -3, &views[3]));
    ek_tensor_destroy(whole);
    flatten(views[2], found);
    assert_memory_equal(found, ((int32_t[]){3, 7, 11, 15, 19, 23, 1, 5, 9, 13, 17, 21}), 48);
    flatten(views[3], found);
    assert_memory_equal(found, ((int32_t[]){0, 5, 0, 5}), 16);
    for (int i = 0; i < COUNT_OF(views); i++)
        ek_tensor_destroy(views[i]);
}

/* Shares the factors of 2 * 2 * 2 * 3 * 3 out among four axes. */
static void draw_shape(generator *random, int64_t shape[4]) {
    shape[0] = shape[1] = shape[2] = shape[3] = 1;
    for (int i = 0; i < 5; i++)
        shape[random_between(random, 0, 3)] *= i < 3 ? 2 : 3;
}

/* Whether some strides give these addresses, in row-major order, for a shape. */
static bool is_strided(const int32_t *addresses, const int64_t shape[4]) {
    for (int64_t axis = 3, step = 1; axis >= 0; step *= shape[axis--])
        for (int64_t i = 0; i < 72; i++)
            if (i / step % shape[axis] > 0 &&
                addresses[i] - addresses[i - step] != addresses[step] - addresses[0])
                return false;
    return true;
}

static void reshaping_succeeds_exactly_when_strides_exist(void **state) {
    (void)state;
    generator random = {1};
    int refusals = 0;
    for (int trial = 0; trial < 2000; trial++) {
        int64_t from[4], to[4];
        int axes[4];
        draw_shape(&random, from);
        draw_shape(&random, to);
        random_order(&random, 4, axes);
        ek_tensor *const whole = counting(4, from), *turned = NULL, *reshaped = NULL;
        assert_ok(ek_tensor_transpose(whole, axes, &turned));
        int32_t before[72], after[72];
        flatten(turned, before);
        const bool succeeds = ek_tensor_reshape(turned, 4, to, &reshaped) == EK_OK;
        assert_int_equal(succeeds, is_strided(before, to));
        refusals += !succeeds;
        if (succeeds) {
            flatten(reshaped, after);
            assert_memory_equal(before, after, sizeof before);
        }
        ek_tensor_destroy(whole);
        ek_tensor_destroy(turned);
        ek_tensor_destroy(reshaped);
    }
    assert_in_range(refusals, 200, 1800);
}

static void nothing_reaches_outside_a_storage(void **state) {
    (void)state;
    ek_tensor *const t = counting(2, EXTENTS(2, 3)), *view = NULL;
    assert_fails(ek_tensor_slice(t, 1, 1, 2, 2, &view), EK_ERROR_SHAPE, "which has extent 3");
    assert_fails(ek_tensor_slice(t, 1, 1, 3, INT64_MIN, &view), EK_ERROR_SHAPE, "reach outside");
    assert_fails(ek_tensor_slice(t, 1, -4, 1, 1, &view), EK_ERROR_SHAPE, "from -4");
    assert_fails(ek_tensor_slice(t, 2, 0, 1, 1, &view), EK_ERROR_SPEC, "axis 2 is out of range");
    assert_fails(ek_tensor_transpose(t, (int32_t[]){1, -1}, &view), EK_ERROR_SPEC, "twice");
    assert_fails(ek_tensor_reshape(t, 1, EXTENTS(7), &view), EK_ERROR_SHAPE, "not as many");
    assert_fails(ek_tensor_restride(t, 1, EXTENTS(2), EXTENTS(-1), 0, &view), EK_ERROR_SHAPE,
                 "byte -4");
    assert_fails(ek_tensor_restride(t, 0, NULL, NULL, INT64_MAX, &view), EK_ERROR_OVERFLOW,
                 "offset");
    assert_fails(ek_tensor_create(EK_F32, 2, EXTENTS(INT64_MAX, 2), &view), EK_ERROR_OVERFLOW,
                 "the tensor");
    assert_null(view);

    ek_view operand = ek_tensor_view(t);
    operand.offset = 1;
    assert_fails(ek_fill(&operand, ek_integer(1), NULL), EK_ERROR_SHAPE, "storage is 24 bytes");
    operand = ek_tensor_view(t);
    operand.dtype = EK_F32;
    assert_fails(ek_fill(&operand, ek_integer(1), NULL), EK_ERROR_SHAPE, "bytes of i32");
    operand = ek_tensor_view(NULL);
    assert_fails(ek_fill(&operand, ek_integer(1), NULL), EK_ERROR_DTYPE, "the output");
    assert_fails(ek_tensor_drop(t), EK_ERROR_ARGUMENT, "the only current one");
    assert_fails(ek_tensor_access(t, (ek_access)0, &operand), EK_ERROR_ARGUMENT, "unknown");
    int32_t found[6];
    flatten(t, found);
    assert_memory_equal(found, ((int32_t[]){0, 1, 2, 3, 4, 5}), sizeof found);
    ek_tensor_destroy(t);
}

static void a_resized_tensor_leaves_its_views_behind(void **state) {
    (void)state;
    ek_tensor *const t = counting(2, EXTENTS(2, 2)), *turned = NULL;
    int32_t found[6];
    assert_ok(ek_tensor_transpose(t, NULL, &turned));
    assert_fails(ek_tensor_resize(NULL, turned, 1, EXTENTS(4)), EK_ERROR_SHAPE, "row-major");
    assert_ok(ek_tensor_resize(NULL, t, 1, EXTENTS(6)));
    flatten(t, found);
    assert_memory_equal(found, ((int32_t[]){0, 1, 2, 3, 0, 0}), 24);
    const ek_view view = ek_tensor_view(t);
    assert_ok(ek_fill(&view, ek_integer(9), NULL));
    flatten(turned, found);
    assert_memory_equal(found, ((int32_t[]){0, 2, 1, 3}), 16);
    ek_tensor_destroy(t);
    ek_tensor_destroy(turned);
}

static void a_fill_is_exact_and_leaves_the_gaps(void **state) {
    (void)state;
    uint64_t wide[3] = {0, 7, 0};
    float pair[2] = {0, 0};
    ek_view view = ek_strided(wide, EK_U64, 1, EXTENTS(2), EXTENTS(-2));
    view.offset = 2;
    assert_ok(ek_fill(&view, ek_integer(-1), NULL));
    assert_true(wide[0] == UINT64_MAX && wide[1] == 7 && wide[2] == UINT64_MAX);
    assert_fails(ek_fill(&view, ek_real(0.5), NULL), EK_ERROR_DTYPE, "whole number");
    assert_fails(ek_fill(&view, (ek_scalar){0}, NULL), EK_ERROR_ARGUMENT, "not given");
    assert_fails(ek_fill(&view, ek_integer(1), &(ek_options){.queue = pair}), EK_ERROR_ARGUMENT,
                 "has none");
    view = ek_dense(pair, EK_C64, 0, NULL);
    assert_ok(ek_fill(&view, ek_complex(INFINITY, -0.0), NULL));
    assert_true(pair[0] == INFINITY && pair[1] == 0 && signbit(pair[1]));
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void wrapped_memory_is_released_once_after_its_last_view(void **state) {
    (void)state;
    int32_t memory[] = {1, 2, 3}, found[3];
    int releases = 0;
    ek_view view = ek_strided(memory + 2, EK_I32, 1, EXTENTS(3), EXTENTS(-1));
    ek_tensor *wrapped = NULL, *end = NULL;
    assert_fails(ek_tensor_wrap(NULL, &view, count_release, &releases, NULL), EK_ERROR_ARGUMENT,
                 "NULL");
    assert_ok(ek_tensor_wrap(NULL, &view, count_release, &releases, &wrapped));
    assert_ok(ek_tensor_slice(wrapped, 0, 1, 2, 1, &end));
    ek_tensor_destroy(wrapped);
    memory[0] = 8;
    flatten(end, found);
    assert_true(found[0] == 2 && found[1] == 8 && releases == 0);
    assert_fails(ek_tensor_drop(end), EK_ERROR_ARGUMENT, "shared");
    ek_tensor_destroy(end);
    assert_int_equal(releases, 1);
}

static bool print_failure(void *unused, const ek_check_result *result) {
    (void)unused;
    if (result->verdict == EK_FAILED)
        print_error("%s: %s\n", result->name, result->message);
    return true;
}

static void the_cpu_conforms(void **state) {
    ek_check_options options = {context_for_isa(state), .small = true, .report = print_failure};
    ek_check_totals totals = {0};
    assert_ok(ek_check(&options, &totals));
    assert_true(totals.passed > 100 && totals.failed == 0);
    options.only = "nothing like it";
    assert_fails(ek_check(&options, &totals), EK_ERROR_ARGUMENT, "no check");
    ek_context_destroy(options.context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_of_views_address_the_right_elements),
        cmocka_unit_test(reshaping_succeeds_exactly_when_strides_exist),
        cmocka_unit_test(nothing_reaches_outside_a_storage),
        cmocka_unit_test(a_resized_tensor_leaves_its_views_behind),
        cmocka_unit_test(a_fill_is_exact_and_leaves_the_gaps),
        cmocka_unit_test(wrapped_memory_is_released_once_after_its_last_view),
        FOR_EACH_ISA(the_cpu_conforms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
