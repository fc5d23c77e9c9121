/* Groups: many products of different shapes in one call or one plan. */
#include "literals.h"
#include "support/callers.h"
#include "support/group.h"
#include "support/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static ek_plan_info plan_info(const ek_plan *plan) {
    ek_plan_info info;
    assert_ok(ek_plan_get_info(plan, &info));
    return info;
}

/* Consecutive seeds take turns: one for each type, and then those that mix types. */
static group *draw(uint64_t seed, ek_context *context) {
    static const ek_dtype mixed[][OPERANDS] = {
        {EK_F16, EK_F16, EK_F32}, {EK_F32, EK_BF16, EK_F16}, {EK_U8, EK_I8, EK_I32},
        {EK_F32, EK_C64, EK_C64}, {EK_C128, EK_F64, EK_C64}, {EK_I16, EK_F32, EK_F64},
        {EK_F64, EK_F64, EK_F32}, {EK_BOOL, EK_I32, EK_I64}};
    const uint64_t turn = seed % (EK_C128 + COUNT_OF(mixed));
    const ek_dtype dtype = (ek_dtype)(EK_BOOL + turn);
    draw_settings(&(generator){~seed}, context, seed % 3 == 0);
    return group_draw(
        seed, turn < EK_C128 ? (ek_dtype[]){dtype, dtype, dtype} : mixed[turn - EK_C128], context);
}

/* The ways in which a group is shared out. */
enum { MANY_SMALL, ONE_LARGE, SHARED_INPUT, ONE_LONG_SUM, EXAMPLES };

/* It is filled. With a context from eager_context(), it has work for several threads. */
static group *example(int kind, ek_dtype dtype, ek_context *context) {
    group *const g = group_of(kind == SHARED_INPUT ? "ab,cb->ac" : "ab,bc->ac", dtype, context);
    for (int32_t i = 0; i < (kind == MANY_SMALL || kind == ONE_LONG_SUM ? 41 : 7); i++)
        switch (kind) {
        case MANY_SMALL:
            group_add_member(g, EXTENTS(3 + i % 19, 5 + i % 13, 23 - i % 19), NEW, NEW,
                             i < 19 ? NEW : i % 19);
            break;
        case ONE_LARGE:
            group_add_member(g, i == 3 ? EXTENTS(101, 67, 93) : EXTENTS(5, 3 + i, 7), NEW, NEW,
                             NEW);
            break;
        case SHARED_INPUT:
            group_add_member(g, EXTENTS(21 + 2 * i, 37, 45), NEW, i ? 0 : NEW, NEW);
            break;
        default:
            group_add_member(g, EXTENTS(3, 1301, 2), i < 2 ? NEW : i % 2, i < 3 ? NEW : i % 3,
                             i ? 0 : NEW);
        }
    g->members[1].alpha = ek_integer(-2);
    group_fill(g);
    return g;
}

#define EAGER "cpu.planned.min_work=1000,cpu.threads.min_work=1000"

static ek_context *eager_context(int32_t threads) {
    ek_context *const context = make_context(threads);
    assert_ok(ek_context_set_params(context, EAGER));
    return context;
}

static void each_output_is_the_weighted_sum_of_its_members(void **state) {
    (void)state;
    double first[] = {1, 1}, second[] = {NAN}, idle[] = {7, 8};
    const ek_group_member members[] = {
        {1, 1, 0, ek_integer(10)}, {2, 0, .output = 1}, {0, 0, .output = 0}};
    const ek_group_views views = {{INPUTS(TENSOR(VALUES(1, 2, 3, 4), 2, 2),
                                          TENSOR(VALUES(1, -1), 2, 1), TENSOR(VALUES(2, 3), 1, 2))},
                                  {INPUTS(TENSOR(VALUES(5, 6), 2), TENSOR(VALUES(3), 1))},
                                  {INPUTS(TENSOR(first, 2), TENSOR(second, 1), TENSOR(idle, 2))},
                                  COUNT_OF(members),
                                  .members = members};
    assert_ok(ek_einsum_group("ij,j", &views, NULL));
    assert_values(first, 47, 9);
    assert_values(second, 28);
    assert_values(idle, 0, 0);
    idle[1] = 8;
    assert_ok(ek_einsum_group("ij,j", &views,
                              &(ek_options){.alpha = ek_integer(2), .beta = ek_real(0.5)}));
    assert_values(first, 117.5, 22.5);
    assert_values(second, 70);
    assert_values(idle, 0, 4);
}

static void a_group_with_no_members_only_scales_its_outputs(void **state) {
    (void)state;
    double output[] = {1, 2, 3};
    const ek_group_views views = {.outputs = {INPUTS(TENSOR(output, 3), SHAPED(0))}};
    assert_ok(ek_einsum_group("ij,j->i", &views, &(ek_options){.beta = ek_integer(-2)}));
    assert_values(output, -2, -4, -6);
    assert_ok(ek_einsum_group("ij,j->i", &(ek_group_views){0}, NULL));
}

static bool drawn_group_is_right(uint64_t seed, void *context) {
    group *const g = draw(seed, context);
    group_fill(g);
    const ek_status status = group_run(g);
    if (status != EK_OK)
        print_error("%s\n", ek_last_error());
    const bool right = status == EK_OK && group_is_right(g);
    group_destroy(g);
    return right;
}

static void drawn_groups_agree_with_the_naive_loop(void **state) {
    ek_context *const context = context_for_isa(state);
    run_seeds(400, drawn_group_is_right, context);
    ek_context_destroy(context);
}

static void each_way_of_sharing_out_is_taken_and_is_right(void **state) {
    (void)state;
    static const char *const details[EXAMPLES] = {
        "41 members into 19 outputs", "7 members into 7 outputs", "1 input packed once for 7 uses",
        "13 partial sums"};
    static const ek_dtype dtypes[] = {EK_BF16, EK_F64, EK_C64};
    ek_context *const context = eager_context(3);
    for (int i = 0; i < EXAMPLES * COUNT_OF(dtypes); i++) {
        group *const g = example(i % EXAMPLES, dtypes[i / EXAMPLES], context);
        ek_plan *const plan = group_plan(g);
        const ek_plan_info info = plan_info(plan);
        assert_string_equal(info.strategy, "group");
        if (!strstr(info.details, details[i % EXAMPLES]))
            fail_msg("'%s' lacks '%s'", info.details, details[i % EXAMPLES]);
        if (info.threads < 2)
            fail_msg("'%s' has one thread", info.details);
        assert_ok(group_run_plan(g, plan, NULL));
        assert_true(group_is_right(g));
        ek_plan_destroy(plan);
        group_destroy(g);
    }
    ek_context_destroy(context);
}

/* The twin has the same layout, and both exist at once, so its addresses differ. */
static bool plan_is_right_on_a_twin(uint64_t seed, void *context) {
    group *const g = draw(seed, context), *const twin = draw(seed, context);
    group_fill(g);
    ek_plan *const plan = group_plan(g);
    bool right =
        group_is_untouched(g) && group_run_plan(g, plan, NULL) == EK_OK && group_is_right(g);
    group_destroy(g);
    twin->seed++;
    twin->options.alpha = ek_integer(2);
    twin->options.beta = ek_integer((int64_t)(seed % 3));
    group_fill(twin);
    right = right && group_run_plan(twin, plan, &twin->options) == EK_OK && group_is_right(twin);
    group_destroy(twin);
    ek_plan_destroy(plan);
    return right;
}

static void a_plan_runs_again_on_other_memory_with_other_scalars(void **state) {
    (void)state;
    ek_context *const context = make_context(0);
    run_seeds(150, plan_is_right_on_a_twin, context);
    ek_context_destroy(context);
}

typedef struct {
    group *g;
    const ek_plan *plan;
} job;

static void *run_often(void *argument) {
    const job *const own = argument;
    for (int64_t run = scaled(20); run > 0; run--)
        if (group_run_plan(own->g, own->plan, NULL) != EK_OK)
            return NULL;
    return argument;
}

static void threads_run_one_plan_at_once_after_its_context_is_destroyed(void **state) {
    (void)state;
    for (int kind = 0; kind < EXAMPLES; kind++) {
        ek_context *const context = eager_context(2);
        job jobs[3];
        pthread_t threads[COUNT_OF(jobs)];
        for (int i = 0; i < COUNT_OF(jobs); i++) {
            jobs[i].g = example(kind, EK_F32, context);
            jobs[i].g->seed += (uint64_t)i;
            group_fill(jobs[i].g);
        }
        ek_plan *const plan = group_plan(jobs[0].g);
        ek_context_destroy(context);
        for (int i = 0; i < COUNT_OF(jobs); i++) {
            jobs[i].plan = plan;
            threads[i] = start(run_often, &jobs[i]);
        }
        for (int i = 0; i < COUNT_OF(jobs); i++) {
            assert_true(succeeded(threads[i]));
            assert_true(group_is_right(jobs[i].g));
            group_destroy(jobs[i].g);
        }
        ek_plan_destroy(plan);
    }
}

static uint64_t bits_on(group *g, int32_t threads) {
    g->fractions = true;
    group_fill(g);
    assert_ok(ek_context_set_threads(g->options.context, threads));
    assert_ok(group_run(g));
    return group_hash(g);
}

static void the_bits_are_the_same_on_any_threads_and_with_a_callers_parallel_for(void **state) {
    (void)state;
    static const int32_t thread_counts[] = {2, 3, 7, 64};
    parallel_for_log log = {0};
    ek_context *const context = eager_context(1), *lent;
    assert_ok(ek_context_create(&(ek_context_options){.params = EAGER,
                                                      .parallel_for = run_backwards,
                                                      .parallel_for_data = &log},
                                &lent));
    for (int kind = 0; kind < EXAMPLES; kind++) {
        group *const g = example(kind, EK_F32, context);
        g->options.alpha = ek_real(0.3);
        g->options.beta = ek_real(-1.7);
        const uint64_t expected = bits_on(g, 1);
        for (int i = 0; i < COUNT_OF(thread_counts); i++)
            assert_int_equal(bits_on(g, thread_counts[i]), expected);
        log.calls = 0;
        g->options.context = lent;
        assert_int_equal(bits_on(g, 5), expected);
        assert_true(log.calls > 0);
        group_destroy(g);
    }
    ek_context_destroy(context);
    ek_context_destroy(lent);
}

static bool keeps_its_bits(uint64_t seed, void *context) {
    static const ek_dtype dtypes[] = {EK_F16, EK_F32, EK_F64, EK_C64, EK_C128};
    const ek_dtype dtype = dtypes[seed % COUNT_OF(dtypes)];
    draw_settings(&(generator){~seed}, context, seed % 3 == 0);
    assert_ok(ek_context_set_param(context, "cpu.threads.min_work", 1));
    group *const g = group_draw(seed, (ek_dtype[]){dtype, dtype, dtype}, context);
    const uint64_t expected = bits_on(g, 1);
    const bool same = bits_on(g, 2 + (int32_t)(seed % 7)) == expected;
    group_destroy(g);
    return same;
}

static void drawn_groups_keep_their_bits_on_any_threads(void **state) {
    (void)state;
    ek_context *const context = make_context(0);
    run_seeds(200, keeps_its_bits, context);
    ek_context_destroy(context);
}

/* The workspace is at an odd address, against a guard page. Returns whether it was enough. */
static bool runs_in_workspace(group *g, size_t bytes, bool *was_written) {
    tensor memory = {
        .dtype = EK_U8, .rank = 1, .shape = {(int64_t)bytes}, .strides = {1}, .margin = 1};
    tensor_map(&memory);
    memset(memory.pages, CANARY, memory.bytes);
    g->options.workspace = memory.data;
    g->options.workspace_bytes = bytes;
    group_fill(g);
    const ek_status status = group_run(g);
    if (status != EK_OK)
        assert_fails(status, EK_ERROR_ARGUMENT, "are needed");
    assert_true(status == EK_OK ? group_is_right(g) : group_is_untouched(g));
    for (const char *byte = memory.pages; byte < memory.pages + memory.bytes; byte++)
        if (*byte != (char)CANARY) {
            assert_true(byte >= memory.data && byte < memory.data + bytes);
            *was_written = true;
        }
    tensor_unmap(&memory);
    return status == EK_OK;
}

static void a_callers_workspace_is_used_within_its_bounds_or_refused(void **state) {
    (void)state;
    ek_context *const context = eager_context(3);
    for (int kind = 0; kind < EXAMPLES; kind++) {
        group *const g = example(kind, EK_F16, context);
        ek_plan *const plan = group_plan(g);
        size_t bytes = plan_info(plan).workspace_bytes;
        ek_plan_destroy(plan);
        bool was_written = false;
        assert_true(runs_in_workspace(g, bytes, &was_written));
        assert_true(was_written);
        do
            bytes /= 2;
        while (bytes > 0 && runs_in_workspace(g, bytes, &was_written));
        assert_true(bytes > 0);
        group_destroy(g);
    }
    ek_context_destroy(context);
}

static void a_bound_on_scratch_memory_holds_for_all_threads_together(void **state) {
    (void)state;
    ek_context *const context = eager_context(16);
    assert_ok(ek_context_set_param(context, "cpu.workspace.min_thread_bytes", 1));
    group *const g = group_of("ab,bc->ac", EK_F16, context);
    for (int i = 0; i < 16; i++)
        group_add_member(g, EXTENTS(71 + i, 131, 83), NEW, NEW, NEW);
    group_fill(g);
    ek_plan *const unbounded = group_plan(g);
    assert_ok(ek_context_set_param(context, "cpu.workspace.max_bytes",
                                   (int64_t)plan_info(unbounded).workspace_bytes / 3));
    int64_t bound;
    assert_ok(ek_context_get_param(context, "cpu.workspace.max_bytes", &bound));
    ek_plan *const bounded = group_plan(g);
    assert_true(bound < (int64_t)plan_info(unbounded).workspace_bytes);
    assert_in_range(plan_info(bounded).workspace_bytes, 1, bound);
    assert_ok(group_run_plan(g, bounded, NULL));
    assert_true(group_is_right(g));
    ek_plan_destroy(unbounded);
    ek_plan_destroy(bounded);
    group_destroy(g);
    ek_context_destroy(context);
}

static void a_long_group_reports_its_progress_and_can_be_cancelled(void **state) {
    (void)state;
    enum { N = 96, DEPTH = 512, OUTPUTS = 48 };
    static double ones[N * DEPTH], results[OUTPUTS][N * N];
    const ek_view input = TENSOR(ones, N, DEPTH);
    const int64_t shape[] = {N, N};
    ek_view outputs[OUTPUTS];
    ek_group_member members[OUTPUTS];
    for (int i = 0; i < N * DEPTH; i++)
        ones[i] = 1;
    for (int i = 0; i < OUTPUTS; i++) {
        outputs[i] = ek_dense(results[i], EK_F64, 2, shape);
        members[i] = (ek_group_member){.output = i};
    }
    const ek_group_views views = {
        {1, &input}, {1, &input}, {OUTPUTS, outputs}, OUTPUTS, .members = members};
    for (int32_t threads = 1; threads <= 3; threads += 2) {
        ek_options options = {.context = make_context(threads)};
        ek_plan *plan = NULL;
        assert_ok(ek_context_set_param(options.context, "cpu.progress.work", 1));
        assert_ok(ek_einsum_group_plan("ik,jk", &views, &options, &plan));
        void *data[OUTPUTS];
        for (int i = 0; i < OUTPUTS; i++)
            data[i] = results[i];
        for (int cancel_at = 2; cancel_at >= 0; cancel_at -= 2) {
            watcher w = {.caller = pthread_self(), .cancel_at = cancel_at};
            options.progress = watch;
            options.progress_data = &w;
            memset(results, 0, sizeof results);
            const ek_status status = ek_plan_run_group(plan, (const void *[]){ones},
                                                       (const void *[]){ones}, data, &options);
            int done = 0;
            for (int i = 0; i < OUTPUTS; i++)
                done += results[i][0] == DEPTH && results[i][N * N - 1] == DEPTH;
            assert_false(w.misbehaved);
            /* Beside other threads, the calling one may get to ask less often. */
            if (cancel_at > 0 && (threads == 1 || w.calls >= cancel_at)) {
                assert_fails(status, EK_CANCELLED, "cancelled");
                assert_int_equal(w.calls, cancel_at);
                assert_true(threads > 1 || done < OUTPUTS);
            } else {
                assert_ok(status);
                assert_int_equal(done, OUTPUTS);
                assert_true(threads > 1 || (w.calls > 2 && w.latest > 0.5));
            }
        }
        ek_plan_destroy(plan);
        ek_context_destroy(options.context);
    }
}

static void a_short_group_reports_nothing(void **state) {
    (void)state;
    watcher w = {.caller = pthread_self(), .cancel_at = 1};
    group *const g = example(MANY_SMALL, EK_F64, NULL);
    g->options.progress = watch;
    g->options.progress_data = &w;
    assert_ok(group_run(g));
    assert_int_equal(w.calls, 0);
    group_destroy(g);
}

/* The trailing update of an LU factorisation, tile by tile: all the tensors interleave. */
static void tiles_of_one_matrix_may_be_the_inputs_and_the_outputs(void **state) {
    (void)state;
    enum { TILE = 5, TILES = 3, N = TILE * (TILES + 1) };
    double m[N][N], expected[N][N];
    fill_with_digits(*m, N * N, 1);
    memcpy(expected, m, sizeof m);
    for (int i = TILE; i < N; i++)
        for (int j = TILE; j < N; j++)
            for (int k = 0; k < TILE; k++)
                expected[i][j] -= m[i][k] * m[k][j];
    const int64_t shape[] = {TILE, TILE}, strides[] = {N, 1};
    ek_view lower[TILES], upper[TILES], rest[TILES * TILES];
    ek_group_member members[TILES * TILES];
    for (int32_t i = 0; i < TILES * TILES; i++) {
        const int row = TILE * (1 + i / TILES), column = TILE * (1 + i % TILES);
        lower[i / TILES] = ek_strided(&m[row][0], EK_F64, 2, shape, strides);
        upper[i % TILES] = ek_strided(&m[0][column], EK_F64, 2, shape, strides);
        rest[i] = ek_strided(&m[row][column], EK_F64, 2, shape, strides);
        members[i] = (ek_group_member){i / TILES, i % TILES, .output = i};
    }
    const ek_group_views views = {{TILES, lower},
                                  {TILES, upper},
                                  {COUNT_OF(rest), rest},
                                  COUNT_OF(members),
                                  .members = members};
    assert_ok(ek_einsum_group("ik,kj", &views,
                              &(ek_options){.alpha = ek_integer(-1), .beta = ek_integer(1)}));
    for (int i = 0; i < N * N; i++)
        assert_true(m[i / N][i % N] == expected[i / N][i % N]);
}

static void *run_once(void *g) {
    return group_run(g) == EK_OK ? g : NULL;
}

static bool is_right_from_a_small_stack(group *g) {
    const bool right = succeeds_on_a_small_stack(run_once, g) && group_is_right(g);
    group_destroy(g);
    return right;
}

static bool drawn_group_fits_a_small_stack(uint64_t seed, void *context) {
    group *const g = draw(seed, context);
    group_fill(g);
    return is_right_from_a_small_stack(g);
}

static void a_stack_of_64_KiB_is_enough(void **state) {
    ek_context *const context = context_for_isa(state);
    assert_ok(ek_context_set_threads(context, 3));
    assert_ok(ek_context_set_params(context, EAGER));
    for (int kind = 0; kind < EXAMPLES; kind++)
        assert_true(is_right_from_a_small_stack(example(kind, EK_F16, context)));
    run_seeds(100, drawn_group_fits_a_small_stack, context);
    ek_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_output_is_the_weighted_sum_of_its_members),
        cmocka_unit_test(a_group_with_no_members_only_scales_its_outputs),
        FOR_EACH_ISA(drawn_groups_agree_with_the_naive_loop),
        cmocka_unit_test(each_way_of_sharing_out_is_taken_and_is_right),
        cmocka_unit_test(a_plan_runs_again_on_other_memory_with_other_scalars),
        cmocka_unit_test(threads_run_one_plan_at_once_after_its_context_is_destroyed),
        cmocka_unit_test(the_bits_are_the_same_on_any_threads_and_with_a_callers_parallel_for),
        cmocka_unit_test(drawn_groups_keep_their_bits_on_any_threads),
        cmocka_unit_test(a_callers_workspace_is_used_within_its_bounds_or_refused),
        cmocka_unit_test(a_bound_on_scratch_memory_holds_for_all_threads_together),
        cmocka_unit_test(a_long_group_reports_its_progress_and_can_be_cancelled),
        cmocka_unit_test(a_short_group_reports_nothing),
        cmocka_unit_test(tiles_of_one_matrix_may_be_the_inputs_and_the_outputs),
        FOR_EACH_ISA(a_stack_of_64_KiB_is_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
