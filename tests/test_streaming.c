/* The paths for operands that exceed the caches, forced onto small ones. */
#include "support/trial.h"

static const ek_dtype compute_types[] = {EK_F32, EK_F64, EK_C64, EK_C128, EK_I32, EK_I64};

static bool writes_past_the_cache(const contraction *c) {
    return contraction_plan_says(c, "writes past the cache");
}

/* Rows of C are whole cache lines apart, but those of 83 elements end inside one. */
static contraction with_aligned_rows(ek_context *context, ek_dtype dtype, int64_t row) {
    contraction c = contraction_of("akb,ck->bca", dtype, EXTENTS(row, 21, 7, 29));
    tensor *const output = &c.operands[OUTPUT];
    output->strides[1] = 96;
    output->strides[0] = 96 * output->shape[1];
    output->guard_below = true;
    c.options.context = context;
    c.options.alpha = ek_integer(-3);
    return c;
}

static ek_context *streaming_context(void **state) {
    ek_context *const context = context_for_isa(state);
    assert_ok(ek_context_set_params(context, "cpu.planned.min_work=1, cpu.threads.min_work=1, "
                                             "cpu.bypass.min_bytes=1, cpu.lookahead.min_bytes=1, "
                                             "cpu.cache.l2_bytes=16384"));
    return context;
}

static void an_output_written_past_the_cache_is_right_at_any_alignment(void **state) {
    ek_context *const context = streaming_context(state);
    for (int type = 0; type < COUNT_OF(compute_types); type++)
        for (int64_t margin = 0; margin <= 32; margin += 16)
            for (int64_t row = 83; row <= 96; row += 13) {
                contraction c = with_aligned_rows(context, compute_types[type], row);
                c.operands[OUTPUT].margin = margin;
                assert_true(writes_past_the_cache(&c));
                assert_contracts_rightly(&c);
            }
    ek_context_destroy(context);
}

static void an_output_written_past_the_cache_can_be_added_to(void **state) {
    ek_context *const context = streaming_context(state);
    contraction c = with_aligned_rows(context, EK_F32, 96);
    ek_plan *const plan = contraction_plan(&c);
    c.options.beta = ek_real(2);
    contraction_fill(&c);
    assert_ok(contraction_run_plan(&c, plan, &c.options));
    assert_true(contraction_is_right(&c));
    contraction_free(&c);
    ek_plan_destroy(plan);

    assert_ok(ek_context_set_param(context, "cpu.block.depth_bytes", 20));
    c = with_aligned_rows(context, EK_F32, 96);
    assert_true(writes_past_the_cache(&c));
    assert_contracts_rightly(&c);
    ek_context_destroy(context);
}

static void long_rows_a_power_of_two_apart_are_written_in_the_cache(void **state) {
    ek_context *const context = streaming_context(state);
    for (int64_t row = 512; row <= 520; row += 8) {
        contraction c = contraction_of("ik,kj->ij", EK_F64, EXTENTS(530, 7, row));
        c.options.context = context;
        assert_int_equal(writes_past_the_cache(&c), row == 520);
        assert_contracts_rightly(&c);
    }
    ek_context_destroy(context);
}

/* The sum is taken a few rows of B at a time, so each line of C is read again. */
static void an_output_that_is_visited_twice_is_written_in_the_cache(void **state) {
    ek_context *const context = streaming_context(state);
    assert_ok(ek_context_set_params(context, "cpu.block.strip_rows=8, cpu.shallow.rows=1"));
    for (int64_t k = 8; k <= 40; k += 32) {
        contraction c = contraction_of("ik,kj->ij", EK_F64, EXTENTS(20, k, 1000));
        c.options.context = context;
        assert_int_equal(writes_past_the_cache(&c), k == 8);
        assert_contracts_rightly(&c);
    }
    ek_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_ISA(an_output_written_past_the_cache_is_right_at_any_alignment),
        FOR_EACH_ISA(an_output_written_past_the_cache_can_be_added_to),
        FOR_EACH_ISA(long_rows_a_power_of_two_apart_are_written_in_the_cache),
        FOR_EACH_ISA(an_output_that_is_visited_twice_is_written_in_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
