/* Random contractions against the naive loop, on the back end in argv[1]. A kernel takes a second
 * to compile, so each draw of the sizes and the type serves a round of trials. */
#include "device_support.h"
#include "support/trial.h"

#include <stdlib.h>

enum { ROUNDS = SEEDS_PER_ROUND, TRIALS_PER_ROUND = 40, MIXED_TRIALS_PER_ROUND = 5 };

static const char *backend;
static ek_param_info sizes[MAX_PARAMS];
static int size_count;

static bool agrees_with_the_naive_loop(contraction *trial) {
    for (int i = 0; i < size_count; i++)
        assert_ok(ek_context_set_param(trial->options.context, sizes[i].name, sizes[i].value));
    contraction_fill(trial);
    ek_plan *const plan = contraction_plan(trial);
    const ek_status status =
        trial->seed % 2 ? contraction_run_plan(trial, plan, NULL) : contraction_run(trial);
    ek_plan_destroy(plan);
    if (status == EK_OK && contraction_is_right(trial))
        return true;
    print_error("%s\nIn place of the sizes below, it had:", status == EK_OK ? "" : ek_last_error());
    for (int i = 0; i < size_count; i++)
        print_error("%s%s=%lld", i ? "," : " ", sizes[i].name, (long long)sizes[i].value);
    print_error("\n");
    return false;
}

static void any_legal_sizes_give_right_results(void **state) {
    (void)state;
    ek_context *const context = open_context(backend, NULL);
    const char *const first = getenv("EINKERN_TEST_SEED");
    const int64_t begin = first ? strtoll(first, NULL, 10) / 1000000 : 0;
    for (int64_t round = begin; round < begin + (first ? 1 : scaled(ROUNDS)); round++) {
        const uint64_t seed = (uint64_t)(round * 1000000 + 1);
        trial_draw(seed, context);
        size_count = list_params(context, sizes);
        const int trials =
            trial_type(seed) == EK_DTYPE_AUTO ? MIXED_TRIALS_PER_ROUND : TRIALS_PER_ROUND;
        for (int i = 0; i < trials; i++)
            run_trial(context, seed + (uint64_t)i * SEEDS_PER_ROUND, agrees_with_the_naive_loop);
    }
    ek_context_destroy(context);
}

int main(int argc, char **argv) {
    backend = argc > 1 ? argv[1] : "opencl";
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_legal_sizes_give_right_results)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
