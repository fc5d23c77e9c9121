/* Many axes, and counts and offsets beyond 32 bits, all in little memory. */
#include "support/contraction.h"

#include <string.h>
#include <sys/mman.h>

/* 64 axes, with an extent above 1 at every seventh, reversed and dotted. */
static void operands_may_have_64_axes(void **state) {
    (void)state;
    tensor forward = {.dtype = EK_I32, .rank = EK_MAX_RANK}, reversed = forward;
    int32_t up[EK_MAX_RANK], down[EK_MAX_RANK];
    for (int axis = 0; axis < EK_MAX_RANK; axis++) {
        const int mirror = EK_MAX_RANK - 1 - axis;
        forward.shape[axis] = reversed.shape[mirror] = axis % 7 == 0 ? 2 : 1;
        up[axis] = down[mirror] = 1000 + axis;
    }
    tensor_make_row_major(&forward);
    tensor_make_row_major(&reversed);
    tensor_map(&forward);
    tensor_map(&reversed);
    for (int i = 0; i < 1024; i++)
        tensor_set(&forward, i, (number){i, 0});

    const ek_labels labels[] = {{EK_MAX_RANK, up}, {EK_MAX_RANK, down}};
    const ek_view views[] = {tensor_view(&forward), tensor_view(&reversed)};
    assert_ok(ek_einsum_labels(&(ek_label_spec){labels, &labels[1]}, 1, views, &views[1], NULL));
    for (int i = 0; i < 1024; i++) {
        int bits_reversed = 0;
        for (int bit = 0; bit < 10; bit++)
            bits_reversed |= (i >> bit & 1) << (9 - bit);
        assert_int_equal(tensor_get(&reversed, i).re, bits_reversed);
    }

    int32_t sum_of_squares = 0;
    const ek_view output = ek_dense(&sum_of_squares, EK_I32, 0, NULL);
    assert_ok(ek_einsum_labels(&(ek_label_spec){labels, NULL}, 2, views, &output, NULL));
    assert_int_equal(sum_of_squares, 1023LL * 1024 * 2047 / 6);
    tensor_unmap(&forward);
    tensor_unmap(&reversed);
}

/* As in a quantum circuit. The labels are so interleaved that no two dimensions fold. */
static void a_contraction_may_have_30_dimensions_of_extent_2(void **state) {
    (void)state;
    int64_t twos[30];
    for (int i = 0; i < COUNT_OF(twos); i++)
        twos[i] = 2;
    contraction c = contraction_of(
        "aAbBcCdDeEfFgGhHiIjJ,JqIrHsGtFuEvDwCxByAz->qarbsctduevfwgxhyizj", EK_I16, twos);
    ek_plan *const plan = contraction_plan(&c);
    int32_t dimensions = 0;
    assert_ok(ek_plan_list_dimensions(plan, NULL, 0, &dimensions));
    assert_int_equal(dimensions, 30);
    contraction_fill(&c);
    assert_ok(contraction_run_plan(&c, plan, NULL));
    assert_true(contraction_sample_is_right(&c, 3000));
    contraction_free(&c);
    ek_plan_destroy(plan);
}

static void a_sum_may_have_more_than_2_to_the_31_terms(void **state) {
    (void)state;
    enum { ROWS = (1 << 19) + 3, COLUMNS = 4099 };
    static int64_t row[COLUMNS];
    for (int i = 0; i < COLUMNS; i++)
        row[i] = i + 1;
    const int64_t shape[] = {ROWS, COLUMNS}, strides[] = {0, 1};
    const ek_view rows = ek_strided(row, EK_I64, 2, shape, strides);
    int64_t sum = 0;
    const ek_view output = ek_dense(&sum, EK_I64, 0, NULL);
    assert_ok(ek_einsum("ij->", 1, &rows, &output, NULL));
    assert_int_equal(sum, (int64_t)ROWS * COLUMNS * (COLUMNS + 1) / 2);
    assert_ok(ek_einsum("ij,ij->", 2, (ek_view[]){rows, rows}, &output, NULL));
    assert_int_equal(sum, (int64_t)ROWS * COLUMNS * (COLUMNS + 1) * (2 * COLUMNS + 1) / 6);
}

#define REACH (INT64_C(5) << 30)

/* Room for REACH elements and an operand's inner axes, of which few pages are ever touched. It is
 * mapped only once, since an emulator takes seconds over that. */
static tensor arena = {.dtype = EK_F32, .rank = 1, .shape = {REACH + (1 << 20)}, .strides = {1}};

static int map_arena(void **state) {
    (void)state;
    tensor_map(&arena);
    madvise(arena.pages, arena.bytes, MADV_NOHUGEPAGE);
    return 0;
}

/* A copy whose outermost axis spans REACH elements, so that offsets along it pass 2^32. */
static tensor spread_out(const tensor *dense, int64_t direction) {
    tensor sparse = *dense;
    sparse.strides[0] = direction * REACH / (sparse.shape[0] - 1);
    sparse.data = tensor_at(&arena, direction < 0 ? REACH : 0);
    for (int64_t i = 0, count = tensor_elements(dense); i < count; i++)
        memcpy(tensor_at(&sparse, i), tensor_at(dense, i), ek_dtype_size(dense->dtype));
    return sparse;
}

static void assert_right_when_spread_out(contraction *c, int operand, int64_t direction) {
    contraction_fill(c);
    contraction twin = *c;
    twin.operands[operand] = spread_out(&c->operands[operand], direction);
    assert_ok(contraction_run(&twin));
    const tensor *const output = &c->operands[OUTPUT];
    for (int64_t i = 0, count = tensor_elements(output); i < count; i++)
        tensor_set(output, i, tensor_get(&twin.operands[OUTPUT], i));
    assert_true(contraction_is_right(c));
    contraction_free(c);
}

static void elements_may_lie_more_than_2_to_the_32_apart(void **state) {
    static const struct {
        const char *spec;
        int64_t extents[4];
    } cases[] = {
        {"ij,jk->ik", {3, 5, 7}},
        {"ij,jk->ik", {131, 127, 137}},
        {"ji,kj->ki", {127, 131, 137}},
        {"ij,j->i", {67, 301}},
        {"ji,j->i", {67, 301}},
        {"ijb,jkb->ikb", {3, 4, 301, 2}},
        {"bij,bjk->bik", {301, 2, 3, 2}},
        {"ij,kj->ik", {5, 50021, 7}},
        {"ij->ji", {67, 71}},
        {"ij->j", {67, 71}},
    };
    ek_context *const context = context_for_isa(state);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        contraction c = contraction_of(cases[i].spec, i % 2 ? EK_U8 : EK_F32, cases[i].extents);
        c.options.context = context;
        c.options.beta = ek_integer(3);
        for (int operand = LEFT; operand < OPERANDS; operand++)
            if (operand != RIGHT || c.inputs == 2)
                assert_right_when_spread_out(&c, operand, (i + operand) % 3 ? 1 : -1);
    }
    ek_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_may_have_64_axes),
        cmocka_unit_test(a_contraction_may_have_30_dimensions_of_extent_2),
        cmocka_unit_test(a_sum_may_have_more_than_2_to_the_31_terms),
        FOR_EACH_ISA(elements_may_lie_more_than_2_to_the_32_apart),
    };
    return cmocka_run_group_tests(tests, map_arena, NULL);
}
