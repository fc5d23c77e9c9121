/* The kernels of small products, short sums, streams and single steps, which random trials seldom
 * reach. */
#include "support/contraction.h"

static const ek_dtype compute_types[] = {EK_F32, EK_F64, EK_C64, EK_C128, EK_I32, EK_I64};

/* Once as a small problem, and once planned and shared among threads. Each way has a dense output
 * that ends at a guard page, one that is added to, and one with gaps. */
static void check_every_way(ek_context *context, const char *spec, const int64_t *extents) {
    for (int type = 0; type < COUNT_OF(compute_types); type++)
        for (int way = 0; way < 6; way++) {
            assert_ok(ek_context_set_param(context, "cpu.planned.min_work", way % 2));
            assert_ok(ek_context_set_param(context, "cpu.threads.min_work", way % 2));
            contraction c = contraction_of(spec, compute_types[type], extents);
            c.options =
                (ek_options){context, .alpha = ek_integer(3), .beta = ek_integer(way / 2 == 1)};
            c.operands[OUTPUT].strides[0] += way / 2 == 2;
            c.operands[LEFT].flags = way % 3 == 0 ? EK_CONJUGATED : 0;
            assert_contracts_rightly(&c);
        }
}

static void a_batch_of_tiny_products_stays_inside_its_output(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int64_t rows = 2; rows <= 4; rows++)
        for (int64_t columns = 2; columns <= 8; columns += columns < 5 ? 1 : 3)
            for (int64_t batch = 2; batch < 100; batch += 69)
                check_every_way(context, "bij,bjk->bik", EXTENTS(batch, rows, 3, columns));
    ek_context_destroy(context);
}

static void batches_of_matrix_vector_products_are_lists_of_sums(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int64_t depth = 8; depth < 140; depth += 21) {
        check_every_way(context, "bij,bj->bi", EXTENTS(9, 3, depth));
        check_every_way(context, "ibj,bj->bi", EXTENTS(13, 5, depth));
    }
    ek_context_destroy(context);
}

static void outer_products_are_written_row_by_row(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int64_t columns = 64; columns < 80; columns += 5)
        check_every_way(context, "ia,jb->ijab", EXTENTS(2, 7, 3, columns));
    ek_context_destroy(context);
}

static void short_sums_go_in_groups_of_any_size(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int64_t rows = 3; rows <= 19; rows += 1 + rows / 9)
        for (int64_t depth = 2; depth <= 35; depth += 1 + depth / 2) {
            check_every_way(context, "bij,bj->bi", EXTENTS(33, rows, depth));
            check_every_way(context, "ij,ij->i", EXTENTS(8 * rows + depth, depth));
        }
    ek_context_destroy(context);
}

static void a_few_rows_meet_long_rows_eight_at_a_time(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int64_t rows = 1; rows <= 7; rows++)
        check_every_way(context, "ij,jk->ik", EXTENTS(rows, 8, 300 + rows));
    ek_context_destroy(context);
}

static const char *const layouts[] = {"ij,jk->ik", "ji,jk->ik", "ij,kj->ik", "ji,kj->ik"};

/* Through a plan too, which takes a shortcut. */
static void check_product(contraction c, ek_context *context, int64_t way) {
    c.options = (ek_options){.context = context};
    if (way % 3 > 0)
        c.options = (ek_options){context, .alpha = ek_integer(-2), .beta = ek_integer(way % 3 - 1)};
    c.operands[way / 3 % 2].flags = way % 5 == 0 ? EK_CONJUGATED : 0;
    c.seed = (uint64_t)way;
    ek_plan *const plan = contraction_plan(&c);
    contraction_fill(&c);
    assert_ok(way % 2 ? contraction_run(&c) : contraction_run_plan(&c, plan, NULL));
    assert_true(contraction_is_right(&c));
    ek_plan_destroy(plan);
    contraction_free(&c);
}

static void every_shape_of_tile_has_its_function(void **state) {
    ek_context *const context = context_for_isa(state);
    assert_ok(ek_context_set_param(context, "cpu.compare.min_cycles", INT64_MAX));
    int64_t way = 0;
    for (int type = 0; type < COUNT_OF(compute_types); type++) {
        const int64_t per_16_bytes = 16 / (int64_t)ek_dtype_size(compute_types[type]);
        for (int64_t rows = 2; rows <= 17; rows++)
            for (int64_t columns = 2; columns <= 17 * per_16_bytes;
                 columns += columns % per_16_bytes ? 1 : per_16_bytes - 1 + (per_16_bytes == 1))
                check_product(
                    contraction_of(layouts[0], compute_types[type], EXTENTS(rows, 3, columns)),
                    context, way++);
    }
    ek_context_destroy(context);
}

/* Up to eight by eight, AVX-512 has a function for each number of columns. The output has gaps, so
 * that a store past the end of a row would show. */
static void tiny_products_of_two_transposed_operands_are_right(void **state) {
    ek_context *const context = context_for_isa(state);
    int64_t way = 0;
    for (ek_dtype dtype = EK_F32; dtype <= EK_F64; dtype++)
        for (int64_t shape = 0; shape < 8 * 8; shape++)
            for (int64_t depth = 2; depth <= 10; depth += 4) {
                contraction c = contraction_of("ki,nk->in", dtype,
                                               EXTENTS(depth, 2 + shape % 8, 2 + shape / 8));
                c.operands[OUTPUT].strides[0] += shape % 3;
                check_product(c, context, way++);
            }
    ek_context_destroy(context);
}

/* Some are too large for their copies to be made in one piece. */
static void small_products_are_right_along_each_index_in_every_layout(void **state) {
    static const int64_t shapes[][3] = {{5, 7, 9},    {53, 70, 3},  {2, 37, 61},   {3, 2500, 5},
                                        {700, 5, 14}, {19, 6, 450}, {51, 130, 50}, {2, 9000, 2}};
    ek_context *const context = context_for_isa(state);
    assert_ok(ek_context_set_params(
        context, "cpu.compare.min_cycles=1,cpu.dot.min_depth=1,cpu.planned.min_work=999999"));
    for (int64_t way = 0; way < COUNT_OF(shapes) * COUNT_OF(layouts) * 2 * 7; way++) {
        const int64_t *const mkn = shapes[way / 56], layout = way / 14 % 4;
        assert_ok(
            ek_context_set_param(context, "cpu.dot.min_percent", way / 7 % 2 ? 1 : INT64_MAX));
        contraction c = contraction_of(layouts[layout], compute_types[way % 7 % 6],
                                       EXTENTS(mkn[layout % 2], mkn[!(layout % 2)], mkn[2]));
        for (int axis = 0; axis < 2 && way % 7 == 6; axis++) /* no stride of 1 at all */
            c.operands[OUTPUT].strides[axis] *= 2;
        check_product(c, context, way);
    }
    ek_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_ISA(a_batch_of_tiny_products_stays_inside_its_output),
        FOR_EACH_ISA(batches_of_matrix_vector_products_are_lists_of_sums),
        FOR_EACH_ISA(outer_products_are_written_row_by_row),
        FOR_EACH_ISA(short_sums_go_in_groups_of_any_size),
        FOR_EACH_ISA(a_few_rows_meet_long_rows_eight_at_a_time),
        FOR_EACH_ISA(every_shape_of_tile_has_its_function),
        FOR_EACH_ISA(tiny_products_of_two_transposed_operands_are_right),
        FOR_EACH_ISA(small_products_are_right_along_each_index_in_every_layout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
