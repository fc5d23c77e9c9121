/* The kernels for products with few rows or few columns, at each of their edges. */
#include "support/trial.h"

static const ek_dtype float_types[] = {EK_F32, EK_F64, EK_C64, EK_C128};

static ek_context *planning_context(void **state, const char *params) {
    ek_context *const context = context_for_isa(state);
    assert_ok(ek_context_set_params(context, "cpu.planned.min_work=1, cpu.threads.min_work=1"));
    assert_ok(ek_context_set_params(context, params));
    return context;
}

/* As a bare sum, and then scaled, conjugated and added to the output. */
static void assert_right_with_any_scalars(contraction c, ek_context *context, const char *words) {
    c.options.context = context;
    for (int scaled = 0; scaled < 2; scaled++) {
        if (!contraction_plan_says(&c, words))
            fail_msg("the plan for %s,%s->%s in %s does not say '%s'", c.labels[LEFT],
                     c.labels[RIGHT], c.labels[OUTPUT], ek_dtype_name(c.operands[LEFT].dtype),
                     words);
        assert_contracts_rightly(&c);
        c.options.alpha = ek_integer(-3);
        c.options.beta = ek_integer(2);
        c.operands[c.seed++ % 2].flags |= EK_CONJUGATED;
    }
}

/* Seven lines of 53 leave strips, whole vectors that cross the lines, and a ragged one. */
static void a_small_matrix_is_applied_in_place_with_any_number_of_rows(void **state) {
    ek_context *const context = planning_context(state, "cpu.shallow.min_vectors=1");
    for (int type = 0; type < COUNT_OF(float_types); type++)
        for (int64_t rows = 2; rows <= 16; rows++)
            for (int64_t line = 53; line <= 117; line += 64) {
                contraction c =
                    contraction_of("ik,lkn->lin", float_types[type], EXTENTS(rows, 5, 7, line));
                c.seed = (uint64_t)rows;
                assert_right_with_any_scalars(c, context, "small k");
            }
    ek_context_destroy(context);
}

static void many_long_rows_are_written_a_tile_at_a_time(void **state) {
    ek_context *const context = planning_context(state, "cpu.shallow.min_vectors=1");
    for (int type = 0; type < COUNT_OF(float_types); type++)
        assert_right_with_any_scalars(
            contraction_of("ik,kn->in", float_types[type], EXTENTS(15, 3, 2101)), context,
            "small k");
    ek_context_destroy(context);
}

static void a_gate_sums_over_axes_that_are_far_apart(void **state) {
    ek_context *const context = planning_context(state, "cpu.shallow.min_vectors=1");
    for (int type = 0; type < COUNT_OF(float_types); type++)
        assert_right_with_any_scalars(
            contraction_of("ijkl,akblc->aibjc", float_types[type], EXTENTS(2, 3, 2, 3, 3, 5, 37)),
            context, "small k");
    ek_context_destroy(context);
}

static void a_gate_can_write_past_the_cache(void **state) {
    ek_context *const context =
        planning_context(state, "cpu.shallow.min_vectors=1, cpu.bypass.min_bytes=1");
    for (int type = 0; type < COUNT_OF(float_types); type++) {
        contraction c = contraction_of("ik,lkn->lin", float_types[type], EXTENTS(3, 4, 5, 112));
        c.options.context = context;
        assert_true(contraction_plan_says(&c, "small k, writes past the cache"));
        assert_contracts_rightly(&c);
    }
    ek_context_destroy(context);
}

/* A sum of one or two whole vectors has kernels of its own, if the rows make whole groups. Eight
 * terms are that in some type on every instruction set. */
static void small_matrices_meet_their_vectors_in_groups_of_rows(void **state) {
    ek_context *const context = planning_context(state, "");
    for (int type = 0; type < COUNT_OF(float_types); type++)
        for (int64_t rows = 16; rows <= 19; rows += 3)
            assert_right_with_any_scalars(
                contraction_of("bij,bj->bi", float_types[type], EXTENTS(37, rows, 8)), context,
                "vectors along k");
    ek_context_destroy(context);
}

static void a_long_sum_over_streams_goes_a_few_rows_at_a_time(void **state) {
    ek_context *const context = planning_context(
        state, "cpu.cache.l2_bytes=16384, cpu.stream.row_bytes=256, cpu.shallow.min_bytes=1");
    for (int type = 0; type < COUNT_OF(float_types); type++)
        for (int64_t rows = 1; rows <= 13; rows += 4)
            assert_right_with_any_scalars(
                contraction_of("ik,kn->in", float_types[type], EXTENTS(rows, 141, 203)), context,
                "small k");
    ek_context_destroy(context);
}

static void a_large_operand_in_place_goes_by_short_strips(void **state) {
    ek_context *const context = planning_context(
        state, "cpu.cache.l2_bytes=16384, cpu.block.strip_rows=16, cpu.shallow.rows=1");
    for (int type = 0; type < COUNT_OF(float_types); type++)
        for (int64_t rows = 13; rows <= 25; rows += 4)
            assert_right_with_any_scalars(
                contraction_of("ik,kn->in", float_types[type], EXTENTS(rows, 143, 523)), context,
                " k=16");
    /* These rows share pages. */
    assert_ok(ek_context_set_param(context, "cpu.cache.l2_bytes", 131072));
    assert_right_with_any_scalars(contraction_of("ik,kn->in", EK_F32, EXTENTS(17, 159, 203)),
                                  context, " k=32");
    ek_context_destroy(context);
}

static void a_large_operand_with_a_page_to_each_row_is_packed_for_narrow_strips(void **state) {
    ek_context *const context = planning_context(
        state, "cpu.tile.vectors=1, cpu.cache.l2_bytes=65536, cpu.rows.min_depth=1");
    for (int64_t n = 203; n <= 1203; n += 1000) {
        contraction c = contraction_of("ik,kn->in", EK_F32, EXTENTS(60, 143, n));
        c.options.context = context;
        assert_int_equal(contraction_plan_says(&c, "packs B"), n == 1203);
        assert_contracts_rightly(&c);
    }
    ek_context_destroy(context);
}

static void a_large_operand_whose_rows_evict_each_other_is_packed(void **state) {
    ek_context *const context =
        planning_context(state, "cpu.cache.l2_bytes=65536, cpu.stream.row_bytes=256, "
                                "cpu.shallow.min_bytes=1, cpu.lookahead.min_bytes=1, "
                                "cpu.crowded.min_rows=12");
    for (int type = 0; type < COUNT_OF(float_types); type++) {
        const ek_dtype dtype = float_types[type];
        assert_right_with_any_scalars(contraction_of("ik,kn->in", dtype, EXTENTS(13, 70, 1024)),
                                      context, "packs B");
        assert_right_with_any_scalars(contraction_of("ik,kn->in", dtype, EXTENTS(11, 70, 1024)),
                                      context, "small k");
        assert_right_with_any_scalars(contraction_of("ik,kn->in", dtype, EXTENTS(13, 70, 1000)),
                                      context, "small k");
    }
    /* Under a few rows, it is packed in blocks as shallow as a strip. */
    assert_ok(ek_context_set_params(context, "cpu.block.strip_rows=16, cpu.tile.vectors=2"));
    assert_right_with_any_scalars(contraction_of("ik,kn->in", EK_F32, EXTENTS(12, 80, 1024)),
                                  context, " k=16");
    ek_context_destroy(context);
}

static void one_row_against_short_rows_is_right_while_looking_ahead(void **state) {
    ek_context *const context = planning_context(
        state, "cpu.lookahead.min_bytes=1, cpu.lookahead.depth_bytes=1, cpu.outer.min_side=1");
    for (int type = 0; type < COUNT_OF(float_types); type++)
        for (int64_t rows = 1; rows <= 4; rows++)
            for (int64_t n = 96; n <= 107; n += 11)
                assert_right_with_any_scalars(
                    contraction_of("ik,kn->in", float_types[type], EXTENTS(rows, 77, n)), context,
                    "vectors along n");
    ek_context_destroy(context);
}

static void narrow_blocks_are_multiplied_as_small_products(void **state) {
    ek_context *const context = planning_context(state, "cpu.outer.min_side=1, cpu.shallow.rows=1");
    for (int type = 0; type < COUNT_OF(float_types); type++) {
        const ek_dtype dtype = float_types[type];
        assert_right_with_any_scalars(contraction_of("ik,kn->in", dtype, EXTENTS(301, 9, 2)),
                                      context, "as small products");
        assert_right_with_any_scalars(contraction_of("ik,nk->in", dtype, EXTENTS(2, 19, 203)),
                                      context, "as small products");
    }
    ek_context_destroy(context);
}

/* These have a function for each number of rows and each depth. */
static void every_product_with_no_side_over_five_is_right(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int type = 0; type < COUNT_OF(float_types); type++)
        for (int64_t shape = 0; shape < 4 * 4 * 5; shape++)
            assert_right_with_any_scalars(
                contraction_of("ik,kn->in", float_types[type],
                               EXTENTS(2 + shape % 4, 2 + shape / 4 % 4, 1 + shape / 16)),
                context, "vectors along");
    ek_context_destroy(context);
}

static void two_or_three_interleaved_rows_are_separated(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int64_t rows = 2; rows <= 3; rows++)
        for (int64_t columns = 1; columns <= 50; columns++) {
            contraction c = contraction_of("cr->rc", EK_F32, EXTENTS(columns, rows));
            c.options.context = context;
            assert_contracts_rightly(&c);
        }
    ek_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_ISA(a_small_matrix_is_applied_in_place_with_any_number_of_rows),
        FOR_EACH_ISA(many_long_rows_are_written_a_tile_at_a_time),
        FOR_EACH_ISA(a_gate_sums_over_axes_that_are_far_apart),
        FOR_EACH_ISA(a_gate_can_write_past_the_cache),
        FOR_EACH_ISA(small_matrices_meet_their_vectors_in_groups_of_rows),
        FOR_EACH_ISA(a_long_sum_over_streams_goes_a_few_rows_at_a_time),
        FOR_EACH_ISA(a_large_operand_in_place_goes_by_short_strips),
        FOR_EACH_ISA(a_large_operand_with_a_page_to_each_row_is_packed_for_narrow_strips),
        FOR_EACH_ISA(a_large_operand_whose_rows_evict_each_other_is_packed),
        FOR_EACH_ISA(one_row_against_short_rows_is_right_while_looking_ahead),
        FOR_EACH_ISA(narrow_blocks_are_multiplied_as_small_products),
        FOR_EACH_ISA(every_product_with_no_side_over_five_is_right),
        FOR_EACH_ISA(two_or_three_interleaved_rows_are_separated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
