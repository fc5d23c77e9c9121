/* Plans: what they say about a contraction, how they are reused, and the workspace they need. */
#include "literals.h"
#include "support/contraction.h"

#include <stdio.h>
#include <string.h>

/* Compares with "role extent:left,right,output" for each folded dimension. */
static void assert_folds_to(const contraction *c, const char *expected) {
    ek_plan *const plan = contraction_plan(c);
    ek_folded_dimension dimensions[8];
    int32_t count = 0;
    assert_ok(ek_plan_list_dimensions(plan, dimensions, COUNT_OF(dimensions), &count));
    assert_in_range(count, 0, COUNT_OF(dimensions));
    char text[512] = "";
    for (const ek_folded_dimension *d = dimensions; d < dimensions + count; d++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s %lld:%lld,%lld,%lld",
                 d == dimensions ? "" : " ", d->role, (long long)d->extent,
                 (long long)d->input_strides[0], (long long)d->input_strides[1],
                 (long long)d->output_stride);
    assert_string_equal(text, expected);
    ek_plan_destroy(plan);
}

static void contiguous_axes_fold_and_extents_of_1_vanish(void **state) {
    (void)state;
    contraction c =
        contraction_of("abucd,cdvef->abuvef", EK_F32, EXTENTS(2, 3, 1, 5, 7, 1, 11, 13));
    assert_folds_to(&c, "m 6:35,0,143 n 143:0,1,1 k 35:1,143,0");
    c = contraction_of("iij->j", EK_F32, EXTENTS(3, 5));
    assert_folds_to(&c, "batch 5:1,0,1 k 3:20,0,0");
}

/* And not 12288 matrix-vector products. */
static void a_broadcast_batch_of_vectors_is_planned_as_three_gemms(void **state) {
    (void)state;
    const ek_view left = ek_dense(NULL, EK_F32, 3, EXTENTS(3, 64, 64));
    const ek_view vectors = ek_dense(NULL, EK_F32, 4, EXTENTS(4096, 3, 64, 1));
    ek_plan *plan = NULL;
    assert_ok(ek_matmul_plan(&left, &vectors, &vectors, NULL, &plan));
    ek_plan_info info;
    assert_ok(ek_plan_get_info(plan, &info));
    assert_string_equal(info.strategy, "blocked");
    assert_memory_equal(EXTENTS(info.batch, info.m, info.n, info.k), EXTENTS(3, 64, 4096, 64),
                        4 * sizeof(int64_t));
    ek_plan_destroy(plan);
}

static void the_real_part_of_a_complex_matrix_is_planned_as_one_gemm(void **state) {
    (void)state;
    contraction c = contraction_of("ij,jk->ik", EK_F64, EXTENTS(500, 4096, 4096));
    c.operands[RIGHT].strides[0] = 8192;
    c.operands[RIGHT].strides[1] = 2;
    assert_folds_to(&c, "m 500:4096,0,4096 n 4096:0,2,1 k 4096:1,8192,0");
    assert_string_equal(contraction_info(&c).strategy, "blocked");
}

static void a_plan_counts_flops_and_bytes(void **state) {
    (void)state;
    contraction c = contraction_of("bij,bjk->bik", EK_C64, EXTENTS(2, 3, 5, 7));
    c.operands[LEFT].dtype = EK_F16;
    assert_int_equal(contraction_info(&c).flops, 2 * 2 * 3 * 5 * 7);
    assert_int_equal(contraction_info(&c).bytes, 30 * 2 + 70 * 8 + 42 * 8);
    c.options.beta = ek_real(2);
    assert_int_equal(contraction_info(&c).bytes, 30 * 2 + 70 * 8 + 2 * 42 * 8);
    c = contraction_of("ij->i", EK_I16, EXTENTS(3, 5));
    assert_int_equal(contraction_info(&c).flops, 15);
    assert_int_equal(contraction_info(&c).bytes, 15 * 2 + 3 * 2);
}

static void an_empty_output_needs_no_strategy_and_no_data(void **state) {
    (void)state;
    const contraction c = contraction_of("ij,jk->ik", EK_F32, EXTENTS(0, 5, 7));
    assert_string_equal(contraction_info(&c).strategy, "none");
    assert_int_equal(contraction_info(&c).flops, 0);
    ek_plan *const plan = contraction_plan(&c);
    assert_ok(contraction_run_plan(&c, plan, NULL));
    ek_plan_destroy(plan);
}

static void a_list_fills_only_its_capacity_and_counts_all(void **state) {
    (void)state;
    const contraction c = strategy_example(BLOCKED, EK_F64, NULL);
    ek_plan *const plan = contraction_plan(&c);
    ek_folded_dimension dimensions[2] = {0};
    ek_comparison comparisons[2] = {0};
    int32_t count = 0;
    assert_ok(ek_plan_list_dimensions(plan, dimensions, 1, &count));
    assert_true(count == 3 && dimensions[0].role && !dimensions[1].role);
    assert_ok(ek_plan_list_comparisons(plan, comparisons, 1, &count));
    assert_true(count > 1 && comparisons[0].threshold_name && !comparisons[1].threshold_name);
    assert_fails(ek_plan_list_comparisons(plan, NULL, 1, &count), EK_ERROR_ARGUMENT, "NULL");
    ek_plan_destroy(plan);
}

static void assert_plan_runs_rightly(contraction *c, const ek_plan *plan,
                                     const ek_options *options) {
    c->seed++;
    contraction_fill(c);
    assert_ok(contraction_run_plan(c, plan, options));
    assert_true(contraction_sample_is_right(c, 1000));
    contraction_free(c);
}

static void a_plan_runs_many_times_with_its_own_options_or_with_others(void **state) {
    (void)state;
    for (int strategy = 0; strategy < STRATEGIES; strategy++) {
        contraction c = strategy_example(strategy, EK_F32, NULL);
        const ek_options own = {.alpha = ek_real(3), .beta = ek_integer(strategy % 3)};
        c.options = own;
        ek_plan *const plan = contraction_plan(&c);
        for (int beta = 0; beta <= 2; beta++) {
            c.options = (ek_options){.beta = ek_integer(beta)};
            assert_plan_runs_rightly(&c, plan, &c.options);
        }
        c.options = own;
        assert_plan_runs_rightly(&c, plan, NULL);
        ek_plan_destroy(plan);
    }
}

static void a_beta_given_at_run_time_does_not_lose_the_outputs_precision(void **state) {
    (void)state;
    contraction c = strategy_example(BLOCKED, EK_F64, NULL);
    c.options.accumulator = EK_F32;
    ek_plan *const plan = contraction_plan(&c);
    c.options.beta = ek_integer(1);
    assert_int_equal(contraction_info(&c).accumulator, EK_F64);
    assert_plan_runs_rightly(&c, plan, &c.options);
    ek_plan_destroy(plan);
}

static void a_plans_context_and_accumulator_cannot_be_replaced(void **state) {
    (void)state;
    contraction c = strategy_example(DIRECT, EK_F32, make_context(1));
    ek_context *const other = make_context(1);
    ek_plan *const plan = contraction_plan(&c);
    assert_plan_runs_rightly(&c, plan,
                             &(ek_options){.context = c.options.context, .accumulator = EK_F32});
    contraction_fill(&c);
    assert_fails(contraction_run_plan(&c, plan, &(ek_options){.context = other}), EK_ERROR_ARGUMENT,
                 "context");
    assert_fails(contraction_run_plan(&c, plan, &(ek_options){.accumulator = EK_F64}),
                 EK_ERROR_ARGUMENT, "accumulator");
    contraction_free(&c);
    ek_plan_destroy(plan);
    ek_context_destroy(other);
    ek_context_destroy(c.options.context);
}

static void a_plan_outlives_its_context_and_ignores_later_settings(void **state) {
    (void)state;
    for (int strategy = 0; strategy < STRATEGIES; strategy++) {
        contraction c = strategy_example(strategy, EK_F64, make_context(3));
        const ek_plan_info before = contraction_info(&c);
        ek_plan *const plan = contraction_plan(&c);
        set_every_size_to_its_minimum(c.options.context);
        assert_ok(ek_context_set_threads(c.options.context, 7));
        ek_context_destroy(c.options.context);
        c.options.context = NULL;

        ek_plan_info after;
        assert_ok(ek_plan_get_info(plan, &after));
        assert_string_equal(after.strategy, before.strategy);
        assert_int_equal(after.threads, before.threads);
        assert_plan_runs_rightly(&c, plan, NULL);
        ek_plan_destroy(plan);
    }
}

static void the_callers_workspace_is_used_and_must_be_large_enough(void **state) {
    (void)state;
    contraction c = strategy_example(BLOCKED, EK_F16, NULL);
    const size_t needed = contraction_info(&c).workspace_bytes;
    tensor workspace = {.dtype = EK_U8, .rank = 1, .shape = {(int64_t)needed}, .strides = {1}};
    tensor_map(&workspace);
    const uint64_t unused = tensor_hash(&workspace);
    c.options.workspace = workspace.data;
    c.options.workspace_bytes = needed;
    assert_contracts_rightly(&c);
    assert_int_not_equal(tensor_hash(&workspace), unused);

    c.options.workspace_bytes = needed / (size_t)contraction_info(&c).threads / 2;
    contraction_fill(&c);
    assert_fails(contraction_run(&c), EK_ERROR_ARGUMENT, "workspace");
    contraction_free(&c);
    tensor_unmap(&workspace);
}

static void a_large_product_uses_every_thread(void **state) {
    ek_context *const context = context_for_isa(state);
    assert_ok(ek_context_set_threads(context, 96));
    contraction c = contraction_of("ij,jk->ik", EK_F64, EXTENTS(8000, 8000, 8000));
    c.options.context = context;
    assert_int_equal(contraction_info(&c).threads, 96);
    assert_ok(ek_context_set_param(context, "cpu.workspace.max_bytes", 32 << 20));
    assert_true(contraction_info(&c).workspace_bytes <= 32 << 20);
    assert_int_equal(contraction_info(&c).threads, 96); /* with smaller blocks */
    assert_ok(ek_context_set_param(context, "cpu.workspace.max_bytes", 4 << 20));
    assert_true(contraction_info(&c).workspace_bytes <= 4 << 20);
    assert_in_range(contraction_info(&c).threads, 8, 24);
    ek_context_destroy(context);
}

static void a_workspace_of_32_MiB_serves_any_number_of_threads(void **state) {
    (void)state;
    ek_context *context;
    assert_ok(ek_context_create(&(ek_context_options){.threads = 256}, &context));
    contraction c = contraction_of("ji,kj->ik", EK_F16, EXTENTS(1500, 700, 1500));
    c.options.context = context;
    assert_true(contraction_info(&c).workspace_bytes > 32 << 20);
    contraction_fill(&c);
    assert_ok(contraction_run(&c));
    const uint64_t expected = tensor_hash(&c.operands[OUTPUT]);
    contraction_free(&c);

    tensor workspace = {.dtype = EK_U8, .rank = 1, .shape = {32 << 20}, .strides = {1}};
    tensor_map(&workspace);
    c.options.workspace = workspace.data;
    c.options.workspace_bytes = 32 << 20;
    contraction_fill(&c);
    assert_ok(contraction_run(&c));
    assert_int_equal(tensor_hash(&c.operands[OUTPUT]), expected);
    contraction_free(&c);
    tensor_unmap(&workspace);
    ek_context_destroy(context);
}

static void the_workspace_has_32_MiB_for_each_thread_at_most(void **state) {
    enum { VAST = 1 << 19 };
    static const int64_t extents[] = {1, 3, 40, 300, 2000, VAST};
    static const char *const specs[] = {"ij,jk->ik", "ji,kj->ik", "ijb,jkb->ikb", "bij,bjk->bik",
                                        "ijk->ki"};
    static const ek_dtype dtypes[] = {EK_I8, EK_I64, EK_F16, EK_F32, EK_C128};
    const int n = COUNT_OF(extents);
    ek_context *const context = context_for_isa(state);
    assert_ok(ek_context_set_threads(context, 64));
    for (int spec = 0; spec < COUNT_OF(specs); spec++)
        for (int type = 0; type < COUNT_OF(dtypes); type++)
            for (int i = 0; i < n * n * n; i++) {
                const int64_t *const shape =
                    EXTENTS(extents[i % n], extents[i / n % n], extents[i / n / n], 7);
                contraction c = contraction_of(specs[spec], dtypes[type], shape);
                if (tensor_elements(&c.operands[LEFT]) > (int64_t)VAST * VAST)
                    continue; /* more than any memory */
                c.options.context = context;
                const ek_plan_info info = contraction_info(&c);
                if (info.workspace_bytes > (size_t)info.threads * 32 << 20)
                    fail_msg("%s of %s, m %lld n %lld k %lld, by %s: %zu bytes", specs[spec],
                             ek_dtype_name(dtypes[type]), (long long)info.m, (long long)info.n,
                             (long long)info.k, info.strategy, info.workspace_bytes);
            }
    ek_context_destroy(context);
}

/* More of them than the cache has sets, so that some meet in one. */
static void calls_that_differ_in_one_stride_do_not_share_a_plan(void **state) {
    (void)state;
    enum { MOST_STRIDE = 700 };
    static double b[MOST_STRIDE + 2];
    for (int i = 0; i < COUNT_OF(b); i++)
        b[i] = i;
    const ek_options options = {.context = make_context(1)};
    assert_ok(ek_context_set_param(options.context, "cpu.planned.min_work", 1));
    for (int count = 2; count <= 3; count++)
        for (int64_t stride = 2; stride <= MOST_STRIDE; stride++) {
            double c[4];
            const ek_view identity = TENSOR(VALUES(1, 0, 0, 1), 2, 2);
            const ek_view inputs[] = {
                identity, ek_strided(b, EK_F64, SHAPE(2, 2), (int64_t[]){stride, 1}), identity};
            assert_ok(ek_einsum(count == 2 ? "ij,jk" : "ij,jk,kl", count, inputs,
                                VIEW(TENSOR(c, 2, 2)), &options));
            assert_values(c, 0, 1, b[stride], b[stride + 1]);
        }
    ek_context_destroy(options.context);
}

static void a_small_plan_checks_its_pointers_at_each_run(void **state) {
    (void)state;
    ek_plan *plan;
    assert_ok(
        ek_matmul_plan(VIEW(SHAPED(2, 2)), VIEW(SHAPED(2, 2)), VIEW(SHAPED(2, 2)), NULL, &plan));
    const double other[] = {0, 1, 1, 0};
    for (int at = 0; at <= 8; at++)
        for (int side = 0; side < 2; side++) {
            double x[12] = {[4] = 1, 2, 3, 4};
            assert_ok(ek_plan_run(
                plan, (const void *[]){side ? other : x + 4, side ? x + 4 : other}, x + at, NULL));
            assert_memory_equal(x + at, side ? VALUES(3, 4, 1, 2) : VALUES(2, 1, 4, 3),
                                sizeof other);
        }
    double c[5];
    assert_fails(ek_plan_run(plan, (const void *[]){NULL, other}, c, NULL), EK_ERROR_ARGUMENT,
                 "NULL");
    assert_fails(ek_plan_run(plan, (const void *[]){other, NULL}, c, NULL), EK_ERROR_ARGUMENT,
                 "NULL");
    assert_fails(ek_plan_run(plan, (const void *[]){other, other}, NULL, NULL), EK_ERROR_ARGUMENT,
                 "NULL");
    assert_fails(ek_plan_run(plan, (const void *[]){other, other}, (char *)c + 4, NULL),
                 EK_ERROR_ARGUMENT, "aligned");
    ek_plan_destroy(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_plan_checks_its_pointers_at_each_run),
        cmocka_unit_test(calls_that_differ_in_one_stride_do_not_share_a_plan),
        cmocka_unit_test(contiguous_axes_fold_and_extents_of_1_vanish),
        cmocka_unit_test(a_broadcast_batch_of_vectors_is_planned_as_three_gemms),
        cmocka_unit_test(the_real_part_of_a_complex_matrix_is_planned_as_one_gemm),
        cmocka_unit_test(a_plan_counts_flops_and_bytes),
        cmocka_unit_test(an_empty_output_needs_no_strategy_and_no_data),
        cmocka_unit_test(a_list_fills_only_its_capacity_and_counts_all),
        cmocka_unit_test(a_plan_runs_many_times_with_its_own_options_or_with_others),
        cmocka_unit_test(a_beta_given_at_run_time_does_not_lose_the_outputs_precision),
        cmocka_unit_test(a_plans_context_and_accumulator_cannot_be_replaced),
        cmocka_unit_test(a_plan_outlives_its_context_and_ignores_later_settings),
        cmocka_unit_test(the_callers_workspace_is_used_and_must_be_large_enough),
        cmocka_unit_test(a_workspace_of_32_MiB_serves_any_number_of_threads),
        FOR_EACH_ISA(a_large_product_uses_every_thread),
        FOR_EACH_ISA(the_workspace_has_32_MiB_for_each_thread_at_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
