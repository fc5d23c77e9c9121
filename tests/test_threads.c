/* The library among the caller's threads and processes. */
#include "literals.h"
#include "support/callers.h"
#include "support/trial.h"

#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SAMPLES = 300 };

static contraction threaded_product(ek_context *context) {
    contraction c = contraction_of("ij,jk->ik", EK_F64, EXTENTS(256, 256, 256));
    c.options.context = context;
    assert_true(contraction_info(&c).threads > 1);
    return c;
}

static bool gives_right_result(void *argument) {
    contraction *const c = argument;
    contraction_fill(c);
    return contraction_run(c) == EK_OK && contraction_sample_is_right(c, SAMPLES);
}

static void *run_once(void *c) {
    return contraction_run(c) == EK_OK ? c : NULL;
}

static bool is_right_from_a_small_stack(contraction *c) {
    contraction_fill(c);
    return succeeds_on_a_small_stack(run_once, c) && contraction_sample_is_right(c, SAMPLES);
}

/* The deepest way: a small product that packs on the stack, whose output overlaps an input, as the
 * last step of a network and then of an expression. */
static void *run_scripts(void *context) {
    static float numbers[256], gate[4] = {1, 0, 0, 1};
    static const int64_t twos[] = {2, 2, 2, 2, 2, 2, 2, 2};
    static const int32_t gates[] = {1, 2}, rest[] = {0, 1};
    static const ek_path_step path[] = {{2, gates}, {2, rest}};
    static const char spec[] = "abcdefyz,zx,xw->fedcbaw";
    static ek_view inputs[3], output;
    inputs[0] = ek_dense(numbers, EK_F32, 8, twos);
    inputs[1] = inputs[2] = ek_dense(gate, EK_F32, 2, twos);
    output = ek_dense(numbers, EK_F32, 7, twos);
    for (int i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = 1;
    assert_ok(ek_einsum(spec, 3, inputs, &output,
                        &(ek_options){.context = context, .path_length = 2, .path = path}));
    const bool is_right = numbers[127] == 2;

    ek_expr *nodes[5];
    for (int i = 0; i < 3; i++)
        assert_ok(ek_expr_view(&inputs[i], NULL, NULL, &nodes[i]));
    assert_ok(ek_expr_einsum(spec, 3, nodes, EK_F32, &nodes[3]));
    assert_ok(ek_expr_unary(EK_OP_NEGATE, nodes[3], &nodes[4]));
    assert_ok(ek_expr_evaluate(nodes[4], &output, &(ek_options){.context = context}));
    for (int i = 0; i < COUNT_OF(nodes); i++)
        ek_expr_destroy(nodes[i]);
    return is_right && numbers[0] == -4 ? context : NULL;
}

/* The same way into the kernel with the largest frame: two gates on a state, in place. */
static void *apply_gates(void *context) {
    enum { LENGTH = 1 << 16 };
    static float state[4][LENGTH];
    static const float gate[4][4] = {{0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}, {1, 0, 0, 0}};
    static ek_view inputs[3];
    inputs[0] = inputs[1] = ek_dense((void *)gate, EK_F32, SHAPE(4, 4));
    inputs[2] = ek_dense(state, EK_F32, SHAPE(4, LENGTH));
    for (int i = 0; i < 4; i++)
        state[i][LENGTH - 1] = (float)i;
    assert_ok(ek_einsum("xy,yz,zn->xn", 3, inputs, &inputs[2], &(ek_options){.context = context}));
    return state[0][LENGTH - 1] == 2 && state[3][LENGTH - 1] == 1 ? context : NULL;
}

static void a_stack_of_64_KiB_is_enough(void **state) {
    ek_context *const context = context_for_isa(state);
    assert_ok(ek_context_set_threads(context, 3));
    contraction c = threaded_product(context);
    assert_true(is_right_from_a_small_stack(&c));
    contraction_free(&c);
    assert_true(succeeds_on_a_small_stack(run_scripts, context));
    assert_true(succeeds_on_a_small_stack(apply_gates, context));
    run_trials(context, 0, 600, is_right_from_a_small_stack);
    ek_context_destroy(context);
}

static void *run_tools(void *context) {
    const ek_status tuned = ek_tune(&(ek_tune_options){context, .seconds = 0.2, .output = "none"});
    assert_true(tuned == EK_OK || strstr(ek_last_error(), "no case could be measured"));
    ek_check_totals totals;
    assert_ok(ek_check(&(ek_check_options){context, "tensor/", .small = true}, &totals));
    return totals.passed > 0 && totals.failed == 0 ? context : NULL;
}

static void the_tools_need_no_larger_stack(void **state) {
    (void)state;
    ek_context *const context = make_context(1);
    assert_true(succeeds_on_a_small_stack(run_tools, context));
    ek_context_destroy(context);
}

static bool is_right_here_and_in_a_child(void *c) {
    return gives_right_result(c) && succeeds_in_child(gives_right_result, c);
}

static void parent_child_and_grandchild_all_compute_after_fork(void **state) {
    (void)state;
    skip_forks_if_emulated();
    contraction c = threaded_product(make_context(3));
    assert_true(gives_right_result(&c));
    assert_true(succeeds_in_child(is_right_here_and_in_a_child, &c));
    assert_true(gives_right_result(&c));
    contraction_free(&c);
    ek_context_destroy(c.options.context);
}

static atomic_bool stop;

static void *run_until_stopped(void *c) {
    do {
        if (contraction_run(c) != EK_OK)
            return NULL;
    } while (!stop);
    return c;
}

static void a_child_forked_during_another_threads_run_can_compute(void **state) {
    (void)state;
    skip_forks_if_emulated();
    ek_context *const context = make_context(3);
    contraction busy = threaded_product(context), c = threaded_product(context);
    contraction_fill(&busy);
    stop = false;
    const pthread_t thread = start(run_until_stopped, &busy);
    bool right = true;
    for (int64_t i = scaled(20); i > 0; i--)
        right &= succeeds_in_child(gives_right_result, &c);
    stop = true;
    assert_true(succeeded(thread) && right);
    assert_true(contraction_sample_is_right(&busy, SAMPLES));
    contraction_free(&busy);
    ek_context_destroy(context);
}

static void *fork_and_compute(void *c) {
    bool right = true;
    for (int64_t i = scaled(10); i > 0; i--)
        right &= succeeds_in_child(gives_right_result, c) && gives_right_result(c);
    return right ? c : NULL;
}

static void several_threads_may_fork_and_compute_at_once(void **state) {
    (void)state;
    skip_forks_if_emulated();
    ek_context *const context = make_context(3);
    contraction own[3];
    pthread_t threads[COUNT_OF(own)];
    for (int i = 0; i < COUNT_OF(own); i++)
        own[i] = threaded_product(context);
    for (int i = 0; i < COUNT_OF(own); i++)
        threads[i] = start(fork_and_compute, &own[i]);
    int right = 0;
    for (int i = 0; i < COUNT_OF(own); i++) {
        right += succeeded(threads[i]);
        contraction_free(&own[i]);
    }
    assert_int_equal(right, COUNT_OF(own));
    ek_context_destroy(context);
}

/* Workers that never parked would be running, or ready to, whenever they were looked at. */
static bool others_sleep(void) {
    glob_t tasks;
    assert_int_equal(glob("/proc/self/task/*/stat", 0, NULL, &tasks), 0);
    size_t awake = 0;
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char line[128] = "";
        FILE *const file = fopen(tasks.gl_pathv[i], "r");
        awake += file && fgets(line, sizeof line, file) && strstr(line, ") R");
        if (file)
            fclose(file);
    }
    globfree(&tasks);
    return awake <= 1;
}

static void an_idle_pool_sleeps(void **state) {
    (void)state;
    contraction c = threaded_product(make_context(3));
    assert_true(gives_right_result(&c));
    int looks = 0;
    for (int attempt = 0; attempt < 10000 && looks < 50; attempt++, usleep(1000))
        looks = others_sleep() ? looks + 1 : 0;
    assert_int_equal(looks, 50);
    contraction_free(&c);
    ek_context_destroy(c.options.context);
}

static void sizes_and_threads_may_change_during_another_threads_runs(void **state) {
    (void)state;
    ek_context *const context = make_context(3);
    contraction c = contraction_of("ij,jk->ik", EK_I32, EXTENTS(61, 53, 67));
    c.options.context = context;
    contraction_fill(&c);
    stop = false;
    const pthread_t thread = start(run_until_stopped, &c);
    for (int64_t seed = scaled(3000); seed > 0; seed--)
        trial_draw((uint64_t)seed, context);
    stop = true;
    assert_true(succeeded(thread));
    assert_true(contraction_is_right(&c));
    contraction_free(&c);
    ek_context_destroy(context);
}

typedef struct {
    contraction small, large;
    const ek_plan *plan; /* for the large one, or NULL */
    pthread_barrier_t *ready;
} caller;

static void *loop_on_own_products(void *argument) {
    caller *const me = argument;
    pthread_barrier_wait(me->ready);
    for (int64_t round = scaled(2); round > 0; round--) {
        contraction_fill(&me->small);
        contraction_fill(&me->large);
        for (int i = 0; i < 20; i++)
            if (contraction_run(&me->small) != EK_OK)
                return NULL;
        const ek_status status = me->plan ? contraction_run_plan(&me->large, me->plan, NULL)
                                          : contraction_run(&me->large);
        if (status != EK_OK || !contraction_is_right(&me->small) ||
            !contraction_sample_is_right(&me->large, SAMPLES))
            return NULL;
    }
    return me;
}

/* Unless they share a plan, each caller's shapes are its own, as its values always are. */
static void assert_each_gets_its_own_answer(int count, bool share_plan) {
    ek_context *const context = make_context(3);
    caller *const callers = calloc((size_t)count, sizeof *callers);
    pthread_t *const threads = calloc((size_t)count, sizeof *threads);
    pthread_barrier_t ready;
    pthread_barrier_init(&ready, NULL, (unsigned)count);
    ek_plan *plan = NULL;
    for (int i = 0; i < count; i++) {
        caller *const me = &callers[i];
        me->small = contraction_of("ij,jk->ik", EK_F32, EXTENTS(2 + i % 7, 2 + i % 11, 5));
        me->large =
            contraction_of("ij,jk->ik", EK_F64, EXTENTS(share_plan ? 201 : 160 + i, 131, 173));
        me->small.options.context = me->large.options.context = context;
        me->small.seed = me->large.seed = (uint64_t)i;
        assert_true(contraction_info(&me->large).threads > 1);
        if (share_plan && !plan)
            plan = contraction_plan(&me->large);
        me->plan = plan;
        me->ready = &ready;
    }
    for (int i = 0; i < count; i++)
        threads[i] = start(loop_on_own_products, &callers[i]);
    int right = 0;
    for (int i = 0; i < count; i++) {
        right += succeeded(threads[i]);
        contraction_free(&callers[i].small);
        contraction_free(&callers[i].large);
    }
    assert_int_equal(right, count);
    pthread_barrier_destroy(&ready);
    free(threads);
    free(callers);
    ek_plan_destroy(plan);
    ek_context_destroy(context);
}

static void each_of_96_threads_gets_its_own_answer(void **state) {
    (void)state;
    assert_each_gets_its_own_answer(96, false);
}

static void threads_may_run_one_plan_at_once(void **state) {
    (void)state;
    assert_each_gets_its_own_answer(8, true);
}

typedef struct {
    void (*task)(void *, int32_t);
    void *argument;
    int32_t first, count;
} task_range;

static void *run_each_on_a_thread(void *argument) {
    const task_range *const tasks = argument;
    if (tasks->first < tasks->count) {
        task_range rest = *tasks;
        rest.first++;
        const pthread_t thread = start(run_each_on_a_thread, &rest);
        tasks->task(tasks->argument, tasks->first);
        pthread_join(thread, NULL);
    }
    return argument;
}

static void run_on_new_threads(void *user_data, int32_t count, void (*task)(void *, int32_t),
                               void *argument) {
    parallel_for_log *const log = user_data;
    log->calls++;
    log->widest = count > log->widest ? count : log->widest;
    pthread_join(start(run_each_on_a_thread, &(task_range){task, argument, 0, count}), NULL);
}

static void assert_parallel_for_runs_every_strategy(ek_parallel_for_fn parallel_for) {
    parallel_for_log log;
    const ek_context_options options = {
        .threads = 5, .parallel_for = parallel_for, .parallel_for_data = &log};
    ek_context *context = NULL;
    assert_ok(ek_context_create(&options, &context));
    for (int strategy = 0; strategy < STRATEGIES; strategy++) {
        contraction c = strategy_example(strategy, EK_F64, context);
        log = (parallel_for_log){0, 0};
        assert_true(gives_right_result(&c));
        contraction_free(&c);
        assert_int_equal(log.calls > 0, strategy != DIRECT);
        assert_in_range(log.widest, strategy == DIRECT ? 0 : 2, options.threads);
    }
    ek_context_destroy(context);
}

static void the_callers_parallel_for_may_run_tasks_one_by_one_in_any_order(void **state) {
    (void)state;
    assert_parallel_for_runs_every_strategy(run_backwards);
}

static void the_callers_parallel_for_may_run_tasks_on_any_threads(void **state) {
    (void)state;
    assert_parallel_for_runs_every_strategy(run_on_new_threads);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_ISA(a_stack_of_64_KiB_is_enough),
        cmocka_unit_test(the_tools_need_no_larger_stack),
        cmocka_unit_test(parent_child_and_grandchild_all_compute_after_fork),
        cmocka_unit_test(a_child_forked_during_another_threads_run_can_compute),
        cmocka_unit_test(several_threads_may_fork_and_compute_at_once),
        cmocka_unit_test(an_idle_pool_sleeps),
        cmocka_unit_test(sizes_and_threads_may_change_during_another_threads_runs),
        cmocka_unit_test(each_of_96_threads_gets_its_own_answer),
        cmocka_unit_test(threads_may_run_one_plan_at_once),
        cmocka_unit_test(the_callers_parallel_for_may_run_tasks_one_by_one_in_any_order),
        cmocka_unit_test(the_callers_parallel_for_may_run_tasks_on_any_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
