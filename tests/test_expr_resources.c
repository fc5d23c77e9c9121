/* What expressions take from the heap, and what they do when it refuses. */
#include "literals.h"
#include "support/expressions.h"
#include "support/resources.h"

enum { MOST_ROWS = 160, WIDTH = 96 };

static double x[MOST_ROWS][WIDTH], w[WIDTH][WIDTH], y[MOST_ROWS][WIDTH];

/* softmax(rows w w') times the rows again: a chain, shared nodes, reductions and an epilogue. */
static ek_expr *layer(ek_expr *rows, ek_expr *weights) {
    ek_expr *const scores =
        matmul(matmul(rows, weights, EK_DTYPE_AUTO), transposed(weights), EK_DTYPE_AUTO);
    ek_expr *const shares =
        unary(EK_OP_EXP, binary(EK_OP_SUBTRACT, scores, reduced(EK_REDUCE_MAX, scores, 1)));
    return binary(EK_OP_MULTIPLY, rows,
                  binary(EK_OP_DIVIDE, shares, reduced(EK_REDUCE_SUM, shares, 1)));
}

/* This comes first, so that its evaluation is the process's first. */
static void a_small_expression_does_not_touch_the_heap(void **state) {
    (void)state;
    double result[4];
    ek_expr *const expr =
        layer(leaf(TENSOR(VALUES(1, 1, 2, 2), 2, 2)), leaf(TENSOR(VALUES(0, 1, 1, 0), 2, 2)));
    reset_counts();
    assert_ok(ek_expr_evaluate(expr, VIEW(TENSOR(result, 2, 2)), NULL));
    assert_int_equal(allocations, 0);
    assert_values(result, 0.5, 0.5, 1, 1);
}

static void a_function_allocates_nothing_in_a_bucket_that_it_has_seen(void **state) {
    (void)state;
    ek_expr *rows = placeholder(EK_F64, SHAPE(named("rows"), WIDTH));
    const ek_options options = {.context = make_context(2)};
    ek_function *function;
    assert_ok(ek_function_create(layer(rows, leaf(TENSOR(w, WIDTH, WIDTH))), 1, &rows, &options,
                                 &function));
    int64_t seen = 0, bucket, warm_calls = 0;
    for (int64_t count = 1; count <= MOST_ROWS; count++, seen = bucket) {
        assert_ok(ek_bucket_length(count, &bucket));
        reset_counts();
        assert_ok(ek_function_call(function, VIEW(TENSOR(x, count, WIDTH)),
                                   VIEW(TENSOR(y, count, WIDTH)), NULL));
        warm_calls += bucket == seen;
        if ((allocations == 0) != (bucket == seen))
            fail_msg("%d rows made %d allocations", (int)count, (int)allocations);
    }
    assert_true(warm_calls > MOST_ROWS / 2);
    ek_function_destroy(function);
    ek_context_destroy(options.context);
}

static ek_status build_and_run(void) {
    ek_options options = {0};
    ek_expr *nodes[5] = {0};
    ek_function *function = NULL;
    const ek_view rows = TENSOR(x, MOST_ROWS, WIDTH), output = TENSOR(y, MOST_ROWS, WIDTH);
    ek_status status = ek_context_create(&(ek_context_options){.threads = 1}, &options.context);
    status = status ? status : ek_expr_view(&rows, NULL, NULL, &nodes[0]);
    status =
        status ? status
               : ek_expr_pack(VIEW(TENSOR(w, WIDTH, WIDTH)), 0, EK_DTYPE_AUTO, &options, &nodes[1]);
    status = status ? status
                    : ek_expr_einsum("ij,jk,lk->il", 3, (ek_expr *[]){nodes[0], nodes[1], nodes[1]},
                                     EK_DTYPE_AUTO, &nodes[2]);
    status = status ? status : ek_expr_reduce(EK_REDUCE_MEAN, nodes[2], -1, NULL, false, &nodes[3]);
    status = status ? status : ek_expr_where(nodes[0], nodes[2], nodes[3], &nodes[4]);
    status = status ? status : ek_expr_evaluate(nodes[4], &output, &options);
    status = status ? status : ek_function_create(nodes[4], 0, NULL, &options, &function);
    status = status ? status : ek_function_call(function, NULL, &output, NULL);
    ek_function_destroy(function);
    for (int i = 0; i < COUNT_OF(nodes); i++)
        ek_expr_destroy(nodes[i]);
    ek_context_destroy(options.context);
    return status;
}

static void any_allocation_may_fail_and_nothing_leaks(void **state) {
    (void)state;
    assert_ok(build_and_run());
    reset_counts();
    assert_ok(build_and_run());
    const int64_t needed = allocations, at_first = live_bytes;
    for (int64_t granted = 0; granted < needed; granted++) {
        allocations_left = granted;
        const ek_status status = build_and_run();
        allocations_left = INT64_MAX;
        assert_fails(status, EK_ERROR_MEMORY, "out of memory");
        assert_int_equal(live_bytes, at_first);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EXPRESSION_TEST(a_small_expression_does_not_touch_the_heap),
        EXPRESSION_TEST(a_function_allocates_nothing_in_a_bucket_that_it_has_seen),
        cmocka_unit_test(any_allocation_may_fail_and_nothing_leaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
