/* Einsum of three or more inputs: its values, orders, memory and progress, worked out by hand. */
#include "literals.h"

#include <pthread.h>

enum { MOST_STEPS = 8 };

typedef struct {
    ek_plan *plan;
    ek_plan_info info;
    int32_t count;
    ek_plan_step steps[MOST_STEPS];
} listing;

static listing list_plan(const char *spec, int32_t count, const ek_view *inputs, ek_view output,
                         ek_options options) {
    listing list;
    assert_ok(ek_einsum_plan(spec, count, inputs, &output, &options, &list.plan));
    assert_ok(ek_plan_get_info(list.plan, &list.info));
    assert_ok(ek_plan_list_steps(list.plan, list.steps, MOST_STEPS, &list.count));
    return list;
}

static void three_matrices_multiply_with_an_implied_output(void **state) {
    (void)state;
    double c[4];
    const ek_view a = TENSOR(VALUES(1, 2, 3, 4), 2, 2);
    assert_ok(ek_einsum("ij,jk,kl", INPUTS(a, a, a), VIEW(TENSOR(c, 2, 2)), NULL));
    assert_values(c, 37, 54, 81, 118);
}

static void ellipses_broadcast_from_their_last_axes(void **state) {
    (void)state;
    double c[6];
    const ek_view inputs[] = {TENSOR(VALUES(1, 2, 3, 4), 2, 1, 2),
                              TENSOR(VALUES(1, 0, 0, 1, 1, 1), 3, 2), TENSOR(VALUES(10, 1), 2)};
    ek_shape shape;
    assert_ok(ek_einsum_shape("...i,...i,i", 3, inputs, &shape));
    assert_shape(shape, 2, 3);
    assert_ok(ek_einsum("...i,...i,i->...", 3, inputs, VIEW(TENSOR(c, 2, 3)), NULL));
    assert_values(c, 10, 2, 12, 30, 4, 34);
}

static void the_output_may_be_every_input(void **state) {
    (void)state;
    double a[] = {1, 2, 3, 4};
    const ek_view view = TENSOR(a, 2, 2);
    const ek_options options = {.beta = ek_integer(1)};
    assert_ok(ek_einsum("ij,jk,kl,lm->im", INPUTS(view, view, view, view), &view, &options));
    assert_values(a, 200, 292, 438, 638);
}

static void intermediates_have_the_accumulators_type(void **state) {
    (void)state;
    int64_t product = 0;
    const ek_view x = ek_dense((int8_t[]){100, -101}, EK_I8, SHAPE(2));
    const ek_view output = ek_dense(&product, EK_I64, 0, NULL);
    assert_ok(ek_einsum("i,i,i,i,i,i,i->", INPUTS(x, x, x, x, x, x, x), &output, NULL));
    assert_int_equal(product, INT64_C(100000000000000) - INT64_C(107213535210701));
}

static void promotion_does_not_depend_on_the_inputs_order(void **state) {
    (void)state;
    ek_shape shape;
    const ek_view inputs[] = {ek_dense(NULL, EK_I8, 0, NULL), ek_dense(NULL, EK_U8, 0, NULL),
                              ek_dense(NULL, EK_F16, 0, NULL)};
    assert_ok(ek_einsum_shape(",,", 3, inputs, &shape));
    assert_int_equal(shape.dtype, EK_F16);
}

enum { RING = 400 };

/* The trace of a product of 2 by 2 matrices, with labels far apart. */
static void trace_ring(const ek_view *inputs, const ek_view *output) {
    static int32_t labels[RING + 1];
    static ek_labels terms[RING];
    for (int i = 0; i <= RING; i++)
        labels[i] = i % RING * 1000003;
    for (int i = 0; i < RING; i++)
        terms[i] = (ek_labels){2, &labels[i]};
    assert_ok(ek_einsum_labels(&(ek_label_spec){terms, NULL}, RING, inputs, output, NULL));
}

static void hundreds_of_inputs_contract_exactly(void **state) {
    (void)state;
    static const uint64_t fibonacci[] = {1, 1, 1, 0};
    static const int64_t shape[] = {2, 2};
    static ek_view inputs[RING];
    uint64_t trace = 0, lucas = 2, next = 1;
    for (int i = 0; i < RING; i++) {
        inputs[i] = ek_dense(fibonacci, EK_U64, 2, shape);
        next += lucas;
        lucas = next - lucas;
    }
    trace_ring(inputs, VIEW(ek_dense(&trace, EK_U64, 0, NULL)));
    assert_int_equal(trace, lucas);
}

static void booleans_stay_exact_however_many_terms_are_true(void **state) {
    (void)state;
    static const bool all[] = {true, true, true, true}, none[4];
    static const int64_t shape[] = {2, 2};
    static ek_view inputs[RING];
    for (int i = 0; i < RING; i++)
        inputs[i] = ek_dense(all, EK_BOOL, 2, shape);
    bool any = false;
    trace_ring(inputs, VIEW(ek_dense(&any, EK_BOOL, 0, NULL)));
    assert_true(any);
    inputs[7].data = (void *)none;
    trace_ring(inputs, VIEW(ek_dense(&any, EK_BOOL, 0, NULL)));
    assert_false(any);
}

/* The matrix chain of Cormen, Leiserson, Rivest and Stein, which takes 15125 multiplications. */
static void a_few_inputs_get_the_optimal_order(void **state) {
    (void)state;
    const listing list = list_plan("ab,bc,cd,de,ef,fg",
                                   INPUTS(SHAPED(30, 35), SHAPED(35, 15), SHAPED(15, 5),
                                          SHAPED(5, 10), SHAPED(10, 20), SHAPED(20, 25)),
                                   SHAPED(30, 25), (ek_options){0});
    assert_string_equal(list.info.strategy, "network");
    assert_int_equal(list.info.flops, 2 * 15125);
    assert_int_equal(list.count, 5);
    int64_t flops = 0;
    for (int i = 0; i < list.count; i++)
        flops += list.steps[i].flops;
    assert_int_equal(flops, list.info.flops);
    ek_plan_destroy(list.plan);
}

static void only_the_search_finds_a_cheap_outer_product(void **state) {
    (void)state;
    const ek_view inputs[] = {SHAPED(3), SHAPED(3), SHAPED(3, 3, 100)};
    const listing optimal =
        list_plan("i,j,ijk", 3, inputs, SHAPED(100), (ek_options){.ordering = EK_ORDER_OPTIMAL});
    const listing greedy =
        list_plan("i,j,ijk", 3, inputs, SHAPED(100), (ek_options){.ordering = EK_ORDER_GREEDY});
    assert_int_equal(optimal.info.flops, 2 * (9 + 900));
    assert_int_equal(greedy.info.flops, 2 * (900 + 300));
    ek_plan_destroy(optimal.plan);
    ek_plan_destroy(greedy.plan);
}

static void the_callers_path_is_followed_and_listed(void **state) {
    (void)state;
    const ek_path_step path[] = {{LIST(0, 2)}, {LIST(1, 0)}};
    const listing list = list_plan("ij,jk,kl->il", INPUTS(SHAPED(2, 3), SHAPED(3, 5), SHAPED(5, 7)),
                                   SHAPED(2, 7), (ek_options){.path_length = 2, .path = path});
    assert_int_equal(list.count, 2);
    assert_memory_equal(list.steps[0].positions, path[0].positions, sizeof(int32_t[2]));
    assert_memory_equal(list.steps[1].positions, path[1].positions, sizeof(int32_t[2]));
    assert_memory_equal(list.steps[1].operands, ((int32_t[]){3, 1}), sizeof(int32_t[2]));
    assert_int_equal(list.steps[0].result_bytes, 2 * 3 * 5 * 7 * sizeof(double));

    /* The layout lets the last step fold j with k, and i with l. */
    assert_string_equal(list.steps[1].spec, "jkil,jk->il");
    int32_t dimensions;
    assert_ok(ek_plan_list_dimensions(list.steps[1].plan, NULL, 0, &dimensions));
    assert_int_equal(dimensions, 2);
    ek_plan_destroy(list.plan);
}

static void an_inputs_own_sums_come_first(void **state) {
    (void)state;
    const listing list =
        list_plan("ix,ij,j->ij", INPUTS(SHAPED(50, 100), SHAPED(50, 70), SHAPED(70)),
                  SHAPED(50, 70), (ek_options){.ordering = EK_ORDER_WRITTEN});
    assert_int_equal(list.count, 2);
    assert_int_equal(list.steps[0].flops, 50 * 100 + 2 * 50 * 70);
    assert_int_equal(list.info.flops, list.steps[0].flops + 2 * 50 * 70);
    assert_fails(
        ek_plan_run(list.steps[0].plan, (const void *[]){&list, &list}, &(double){0}, NULL),
        EK_ERROR_ARGUMENT, "cannot be run");
    ek_plan_destroy(list.plan);
}

static void two_inputs_are_one_step(void **state) {
    (void)state;
    const listing list =
        list_plan("ij,j", INPUTS(SHAPED(5, 7), SHAPED(7)), SHAPED(5), (ek_options){0});
    assert_int_equal(list.count, 1);
    assert_int_equal(list.steps[0].flops, 70);
    assert_ptr_equal(list.steps[0].plan, list.plan);
    ek_plan_destroy(list.plan);
}

static void a_chain_reuses_two_buffers(void **state) {
    (void)state;
    const ek_view m = SHAPED(9, 9);
    const listing list = list_plan("a,ab,bc,cd,de,ef,fg", INPUTS(SHAPED(9), m, m, m, m, m, m),
                                   SHAPED(9), (ek_options){0});
    assert_int_equal(list.info.intermediate_bytes, 2 * 9 * sizeof(double));
    ek_plan_destroy(list.plan);
}

/* Summing k first takes 2 * 10 * 100 + 10 * 2 * 100 multiplications and stores jl, 200 elements.
 * Both steps run along l, so slicing that adds nothing. */
static void a_memory_limit_slices_where_that_is_free(void **state) {
    (void)state;
    const ek_view inputs[] = {SHAPED(10, 2), SHAPED(2, 10), SHAPED(10, 100)};
    const listing whole = list_plan("ij,jk,kl", 3, inputs, SHAPED(10, 100), (ek_options){0});
    const listing lean =
        list_plan("ij,jk,kl", 3, inputs, SHAPED(10, 100), (ek_options){.memory_limit = 400});
    assert_int_equal(whole.info.intermediate_bytes, 200 * sizeof(double));
    assert_int_equal(whole.info.flops, 2 * 4000);
    assert_int_equal(whole.info.slices, 1);
    assert_int_equal(lean.info.intermediate_bytes, 50 * sizeof(double));
    assert_int_equal(lean.info.flops, 2 * 4000);
    assert_int_equal(lean.info.slices, 4);
    ek_sliced_label sliced;
    int32_t count;
    assert_ok(ek_plan_list_sliced(lean.plan, &sliced, 1, &count));
    assert_true(count == 1 && sliced.label == 'l' && sliced.width == 25);
    ek_plan_destroy(whole.plan);
    ek_plan_destroy(lean.plan);
}

/* Of ((A B) C) v with l sliced in 2 + 2 + 1, A B has no l, and the last step comes after its sum.
 */
static void only_the_steps_that_depend_on_a_slice_are_repeated(void **state) {
    (void)state;
    const ek_path_step path[] = {{LIST(0, 1)}, {LIST(3, 0)}, {LIST(2, 0)}, {LIST(1, 0)}};
    const ek_options options = {
        .path_length = 4, .path = path, .sliced_count = 1, .sliced = &(ek_sliced_label){'l', 2}};
    const listing list = list_plan(
        "ij,jk,kl,lm,m", INPUTS(SHAPED(7, 3), SHAPED(3, 4), SHAPED(4, 5), SHAPED(5, 6), SHAPED(6)),
        SHAPED(7), options);
    const int64_t runs[] = {1, 3, 3, 1}, products[] = {7 * 3 * 4, 7 * 4 * 5, 7 * 5 * 6, 7 * 6};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(list.steps[i].runs, runs[i]);
        assert_int_equal(list.steps[i].flops, 2 * products[i]);
    }
    ek_plan_destroy(list.plan);
}

static void equal_calls_share_their_steps_until_the_context_changes(void **state) {
    (void)state;
    const ek_options options = {.context = make_context(1)};
    const ek_view x = TENSOR(VALUES(1, 2), 2);
    listing lists[3];
    for (int i = 0; i < 3; i++) {
        if (i == 2)
            assert_ok(ek_context_set_threads(options.context, 2));
        lists[i] = list_plan("i,i,i->", INPUTS(x, x, x), SCALAR(NULL), options);
    }
    assert_ptr_equal(lists[0].steps[0].plan, lists[1].steps[0].plan);
    assert_ptr_not_equal(lists[0].steps[0].plan, lists[2].steps[0].plan);

    ek_context_destroy(options.context);
    for (int i = 0; i < 3; i++) {
        double sum;
        assert_ok(ek_plan_run(lists[i].plan, (const void *[]){x.data, x.data, x.data}, &sum, NULL));
        assert_true(sum == 9);
        ek_plan_destroy(lists[i].plan);
    }
}

typedef struct {
    int calls;
    double latest, stop_at;
} observer;

static bool observe(void *user_data, double fraction_done) {
    observer *const seen = user_data;
    assert_true(fraction_done >= seen->latest && fraction_done <= 1);
    seen->calls++;
    seen->latest = fraction_done;
    return fraction_done < seen->stop_at;
}

static void progress_runs_across_the_steps_and_can_cancel(void **state) {
    (void)state;
    enum { SIDE = 260 };
    static double zeros[SIDE * SIDE], c[SIDE * SIDE];
    const ek_view m = TENSOR(zeros, SIDE, SIDE), output = TENSOR(c, SIDE, SIDE);
    observer seen = {.stop_at = 0.1};
    const ek_options options = {.progress = observe, .progress_data = &seen};
    c[0] = 7;
    assert_fails(ek_einsum("ab,bc,cd,de,ef", INPUTS(m, m, m, m, m), &output, &options),
                 EK_CANCELLED, "cancelled");
    assert_true(c[0] == 7 && seen.latest < 0.5);

    seen = (observer){.stop_at = 2};
    assert_ok(ek_einsum("ab,bc,cd,de,ef", INPUTS(m, m, m, m, m), &output, &options));
    assert_true(c[0] == 0 && seen.calls >= 3 && seen.latest > 0.7);
}

static void *trace_shifts(void *failures) {
    double shift[4] = {0, 1, 1, 0}, trace = 0;
    const ek_view view = TENSOR(shift, 2, 2), output = ek_dense(&trace, EK_F64, 0, NULL);
    for (int round = 0; round < 300; round++) {
        /* More kinds of call than the cache holds, so that it evicts while others run. */
        const ek_options options = {.alpha = ek_integer(round), .memory_limit = 4096 + round % 80};
        *(int *)failures +=
            ek_einsum("ab,bc,cd,da", INPUTS(view, view, view, view), &output, &options) != EK_OK ||
            trace != 2 * round || (round % 100 == 0 && ek_context_set_threads(NULL, 0) != EK_OK);
    }
    return NULL;
}

static void threads_share_the_cache_of_networks(void **state) {
    (void)state;
    pthread_t threads[6];
    int failures[COUNT_OF(threads)] = {0};
    for (int i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, trace_shifts, &failures[i]), 0);
    for (int i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(failures[i], 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_matrices_multiply_with_an_implied_output),
        cmocka_unit_test(ellipses_broadcast_from_their_last_axes),
        cmocka_unit_test(the_output_may_be_every_input),
        cmocka_unit_test(intermediates_have_the_accumulators_type),
        cmocka_unit_test(promotion_does_not_depend_on_the_inputs_order),
        cmocka_unit_test(hundreds_of_inputs_contract_exactly),
        cmocka_unit_test(booleans_stay_exact_however_many_terms_are_true),
        cmocka_unit_test(a_few_inputs_get_the_optimal_order),
        cmocka_unit_test(only_the_search_finds_a_cheap_outer_product),
        cmocka_unit_test(the_callers_path_is_followed_and_listed),
        cmocka_unit_test(an_inputs_own_sums_come_first),
        cmocka_unit_test(two_inputs_are_one_step),
        cmocka_unit_test(a_chain_reuses_two_buffers),
        cmocka_unit_test(a_memory_limit_slices_where_that_is_free),
        cmocka_unit_test(only_the_steps_that_depend_on_a_slice_are_repeated),
        cmocka_unit_test(equal_calls_share_their_steps_until_the_context_changes),
        cmocka_unit_test(progress_runs_across_the_steps_and_can_cancel),
        cmocka_unit_test(threads_share_the_cache_of_networks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
