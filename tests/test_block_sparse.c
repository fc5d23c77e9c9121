/* Block-sparse tensors: their blocks, views and arithmetic. */
#include "block_literals.h"
#include "support/blocks.h"
#include "support/trial.h"

#include <math.h>
#include <string.h>

static void wrapped_blocks_are_sorted_and_stay_the_callers_memory(void **state) {
    (void)state;
    double upper[] = {1, 2}, lower[] = {3, 4};
    int64_t extents[] = {1, 0, 2};
    int32_t coordinate[] = {2, 0};
    const ek_sparse_block blocks[] = {{coordinate, TENSOR(lower, 2, 1)},
                                      {AT(1, 2), SHAPED(0, 2)},
                                      {AT(0, 2), TENSOR(upper, 1, 2)}};
    ek_sparse *matrix = NULL;
    assert_ok(ek_sparse_wrap(EK_F64, 2, SECTIONS({3, extents}, {3, extents}), 3, blocks, &matrix));
    extents[0] = coordinate[0] = 99; /* the tensor has its own copies of these */

    const ek_sparse_info info = sparse_info(matrix);
    assert_true(info.dtype == EK_F64 && info.rank == 2 && info.block_count == 3);
    assert_true(info.shape[0] == 3 && info.shape[1] == 3 && info.element_count == 4);
    assert_true(info.sections[1].count == 3 && info.sections[1].extents[0] == 1);
    assert_true(info.elements.rank == 0 && !info.elements.data);
    assert_ptr_equal(block_view(matrix, 0).data, upper);
    assert_ptr_equal(block_view(matrix, 2).data, lower);
    int32_t position;
    assert_ok(ek_sparse_find_block(matrix, AT(2, 0), &position));
    assert_int_equal(position, 2);
    assert_ok(ek_sparse_find_block(matrix, AT(2, 2), &position));
    assert_int_equal(position, -1);
    assert_dense(matrix, 0, 1, 2, 3, 0, 0, 4, 0, 0);
    lower[1] = 9;
    assert_dense(matrix, 0, 1, 2, 3, 0, 0, 9, 0, 0);
    ek_sparse_destroy(matrix);
    ek_sparse_destroy(NULL);
}

static void a_search_keeps_the_blocks_that_are_not_zero_in_one_allocation(void **state) {
    (void)state;
    ek_sparse *found = NULL;
    assert_ok(ek_sparse_from_dense(VIEW(TENSOR(VALUES(-0.0, 0, 0, 5e-324, NAN, 0, 7), 7)),
                                   SECTIONS(CUT(2, 2, 0, 1, 1, 1)), -1, NULL, NULL, &found));
    const ek_sparse_info info = sparse_info(found);
    assert_true(has_blocks(found, (bool[MOST_BLOCKS]){[1] = true, [3] = true, [5] = true}));
    assert_true(info.elements.rank == 1 && info.elements.shape[0] == 4);
    const double *const elements = info.elements.data;
    assert_true(elements[1] == 5e-324 && isnan(elements[2]) && elements[3] == 7);
    assert_ptr_equal(block_view(found, 2).data, elements + 3);
    ek_sparse_destroy(found);
}

static void views_share_their_elements_and_outlast_their_tensor_and_its_context(void **state) {
    (void)state;
    const ek_options options = {make_context(1), .alpha = ek_integer(2)};
    ek_sparse *const matrix = off_diagonal(), *product = NULL, *transposed = NULL, *back = NULL;
    assert_ok(ek_sparse_einsum("ij->ij", TENSORS(matrix), &options, &product));
    ek_sparse_destroy(matrix);
    ek_context_destroy(options.context);
    assert_ok(ek_sparse_transpose(product, NULL, &transposed));
    ((double *)block_view(product, 0).data)[1] = -1;
    ek_sparse_destroy(product);
    assert_dense(transposed, 0, 6, 8, 2, 0, 0, -1, 0, 0);
    assert_ok(ek_sparse_conjugate(transposed, &back));
    ek_sparse_destroy(transposed);
    assert_int_equal(block_view(back, 0).flags, 0); /* since it is real */
    assert_dense(back, 0, 6, 8, 2, 0, 0, -1, 0, 0);
    ek_sparse_destroy(back);
}

static void a_norm_neither_overflows_nor_underflows(void **state) {
    (void)state;
    for (int exponent = -1000; exponent <= 1000; exponent += 1000) {
        const double unit = ldexp(1, exponent), sides[] = {3 * unit, 4 * unit};
        const ek_sparse_block blocks[] = {{AT(0), TENSOR(sides, 1)}, {AT(2), TENSOR(sides + 1, 1)}};
        ek_sparse *x = NULL;
        double norm;
        assert_ok(ek_sparse_wrap(EK_F64, 1, SECTIONS(CUT(1, 9, 1)), 2, blocks, &x));
        assert_ok(ek_sparse_norm(x, NULL, &norm));
        assert_true(fabs(norm / unit - 5) < 1e-14);
        ek_sparse_destroy(x);
    }
}

static bool writes_its_elements_alone(generator *random, const block_tensor *x) {
    tensor written = blank_like(random, &x->twin, EK_C128);
    assert_ok(ek_sparse_to_dense(x->sparse, VIEW(tensor_view(&written)),
                                 &(ek_options){.alpha = ek_real(-0.5)}));
    bool right = true;
    for (int64_t i = 0; i < tensor_elements(&written); i++) {
        const number given = tensor_get(&x->twin, i), found = tensor_get(&written, i);
        right &= found.re == given.re / -2 && found.im == given.im / -2;
        memset(tensor_at(&written, i), CANARY, ek_dtype_size(written.dtype));
    }
    for (size_t i = 0; i < written.bytes; i++)
        right &= written.pages[i] == (char)CANARY;
    tensor_unmap(&written);
    return right;
}

static bool has_its_twins_norm(const block_tensor *x) {
    long double squares = 0;
    for (int64_t i = 0; i < tensor_elements(&x->twin); i++) {
        const number value = tensor_get(&x->twin, i);
        squares += value.re * value.re + value.im * value.im;
    }
    double norm = -1;
    assert_ok(ek_sparse_norm(x->sparse, NULL, &norm));
    return fabsl(norm - sqrtl(squares)) <= 1e-6 * norm;
}

/* Whether `result` is x + 2 * y, or without an x 2 * y, with the blocks of both. Destroys it. */
static bool is_combination(ek_sparse *result, ek_dtype dtype, const block_tensor *x,
                           const block_tensor *y) {
    tensor expected = blank_like(&(generator){0}, &y->twin, dtype);
    for (int64_t i = 0; i < tensor_elements(&expected); i++)
        tensor_set(&expected, i,
                   multiply_add((number){2, 0}, tensor_get(&y->twin, i),
                                x ? tensor_get(&x->twin, i) : (number){0, 0}));
    bool blocks[MOST_BLOCKS];
    for (int slot = 0; slot < MOST_BLOCKS; slot++)
        blocks[slot] = y->has_block[slot] || (x && x->has_block[slot]);
    const bool right = has_elements_of(result, &expected, true) && has_blocks(result, blocks);
    tensor_unmap(&expected);
    ek_sparse_destroy(result);
    return right;
}

static bool arithmetic_is_right(uint64_t seed, void *unused) {
    (void)unused;
    generator random = {seed};
    axis_cut cuts[MOST_AXES];
    for (int axis = 0; axis < MOST_AXES; axis++)
        cuts[axis] = draw_cut(&random);
    const char *const labels = &"abcd"[seed % (MOST_AXES + 1)];
    block_tensor *t[2];
    for (int i = 0; i < 2; i++) {
        const ek_dtype dtype = (ek_dtype)random_between(&random, EK_BOOL, EK_C128);
        t[i] = block_tensor_draw(&random, labels, cuts, dtype,
                                 (block_form)random_between(&random, WRAPPED, VIEWED));
    }
    const block_tensor *const x = t[0], *const y = t[1];
    const ek_options options = {.alpha = ek_integer(2),
                                .accumulator = one_in(&random, 4) ? EK_C128 : EK_DTYPE_AUTO};
    const ek_dtype chosen = options.accumulator;
    ek_sparse *twice = NULL, *sum = NULL;
    assert_ok(ek_sparse_scale(y->sparse, &options, &twice));
    assert_ok(ek_sparse_add(x->sparse, y->sparse, &options, &sum));
    bool right = has_elements_of(x->sparse, &x->twin, true) &&
                 has_blocks(x->sparse, x->has_block) && writes_its_elements_alone(&random, x) &&
                 has_its_twins_norm(x);
    right &= is_combination(twice, chosen ? chosen : y->twin.dtype, NULL, y);
    right &=
        is_combination(sum, chosen ? chosen : ek_dtype_promote(x->twin.dtype, y->twin.dtype), x, y);
    block_tensor_destroy(t[0]);
    block_tensor_destroy(t[1]);
    return right;
}

static void drawn_tensors_are_read_written_scaled_added_and_measured(void **state) {
    (void)state;
    run_seeds(400, arithmetic_is_right, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrapped_blocks_are_sorted_and_stay_the_callers_memory),
        cmocka_unit_test(a_search_keeps_the_blocks_that_are_not_zero_in_one_allocation),
        cmocka_unit_test(views_share_their_elements_and_outlast_their_tensor_and_its_context),
        cmocka_unit_test(a_norm_neither_overflows_nor_underflows),
        cmocka_unit_test(drawn_tensors_are_read_written_scaled_added_and_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
