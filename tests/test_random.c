/* Random contractions against the naive loop: every type, instruction set and strategy. */
#include "support/trial.h"

#include <stdlib.h>
#include <string.h>

enum { TRIALS = 8000, SEEDS_PER_ISA = 100000000, MOST_EXTRA_TRIALS = 20000 };

/* Which strategies have given right results, for each type and for mixed types. */
static bool reached[EK_C128 + 1][STRATEGIES + 1];

/* With a workspace of exactly the size that the plan asks for, so that its end is guarded too. */
static ek_status run_in_own_workspace(const contraction *trial, const ek_plan *plan, size_t bytes) {
    tensor workspace = {.dtype = EK_U8, .rank = 1, .shape = {(int64_t)bytes}, .strides = {1}};
    workspace.margin = (int64_t)(trial->seed / 4 % 3);
    tensor_map(&workspace);
    memset(workspace.data, 0xff, bytes < 1 << 16 ? bytes : 1 << 16);
    ek_options options = trial->options;
    options.workspace = workspace.data;
    options.workspace_bytes = bytes;
    const ek_status status = contraction_run_plan(trial, plan, &options);
    tensor_unmap(&workspace);
    return status;
}

static bool agrees_with_the_naive_loop(contraction *trial) {
    contraction_fill(trial);
    const ek_plan_info info = contraction_info(trial);
    ek_plan *const plan = contraction_plan(trial);
    const ek_status status = trial->seed % 4 == 0 ? contraction_run_plan(trial, plan, NULL)
                             : trial->seed % 4 == 1
                                 ? run_in_own_workspace(trial, plan, info.workspace_bytes)
                                 : contraction_run(trial);
    ek_plan_destroy(plan);
    if (status != EK_OK) {
        print_error("%s: %s\n", ek_status_name(status), ek_last_error());
        return false;
    }
    reached[trial_type(trial->seed)][strategy_named(info.strategy)] = true;
    return contraction_is_right(trial);
}

/* A run that is scaled down may have missed a pair, so later seeds are searched for it. */
static void reach(ek_context *context, uint64_t seed, ek_dtype type, int strategy) {
    for (const uint64_t end = seed + MOST_EXTRA_TRIALS; !reached[type][strategy]; seed++) {
        if (seed == end)
            fail_msg("no trial of type %s reached %s", ek_dtype_name(type),
                     strategy_names[strategy]);
        if (trial_type(seed) != type)
            continue;
        const contraction trial = trial_draw(seed, context);
        if (strategy_named(contraction_info(&trial).strategy) == strategy)
            run_trial(context, seed, agrees_with_the_naive_loop);
    }
}

/* The direct strategy converts nothing, so it serves only the types that sums are kept in. */
static int first_strategy_for(ek_dtype type) {
    return ek_dtype_size(type) >= 4 ? DIRECT : DIRECT + 1;
}

static void every_type_and_strategy_agrees_with_the_naive_loop(void **state) {
    static uint64_t first_seed; /* each instruction set gets trials of its own */
    first_seed += SEEDS_PER_ISA;
    ek_context *const context = context_for_isa(state);
    memset(reached, 0, sizeof reached);
    if (run_trials(context, first_seed, TRIALS, agrees_with_the_naive_loop))
        for (int type = MIXED_TYPES; type <= EK_C128; type++)
            for (int strategy = first_strategy_for((ek_dtype)type); strategy < STRATEGIES;
                 strategy++)
                reach(context, first_seed + SEEDS_PER_ISA / 2, (ek_dtype)type, strategy);
    ek_context_destroy(context);
}

/* Everything else rests on the reference, so it must be able to say no. It prints why. */
static void the_reference_notices_small_errors_and_stray_writes(void **state) {
    (void)state;
    contraction c = contraction_of("ij,jk->ik", EK_F64, EXTENTS(3, 5, 7));
    c.operands[OUTPUT].strides[0] = 8;
    contraction_fill(&c);
    assert_false(contraction_is_right(&c));
    assert_ok(contraction_run(&c));
    assert_true(contraction_is_right(&c));

    double *const output = (double *)c.operands[OUTPUT].data;
    const double gap = output[7];
    output[7] = 0;
    assert_false(contraction_is_right(&c));
    output[7] = gap;
    output[9] += 1e-11;
    assert_false(contraction_is_right(&c));
    contraction_free(&c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_notices_small_errors_and_stray_writes),
        FOR_EACH_ISA(every_type_and_strategy_agrees_with_the_naive_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
