/* What expressions take from the heap. */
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

/* The outer product of two vectors of this length takes 48 MB. */
enum { LONG = 2450, SMALL_BYTES = 8 << 20 };

static void large_intermediates_last_only_as_long_as_what_needs_them(void **state) {
    (void)state;
    static double v[LONG], result[LONG];
    const ek_options options = {.context = make_context(2), .ordering = EK_ORDER_WRITTEN};
    ek_options unsliced = options; /* which the cache would otherwise call for */
    unsliced.minimize = EK_MINIMIZE_FLOPS;
    const ek_view vector = TENSOR(v, LONG), vectors[] = {vector, vector, vector};
    const ek_view output = TENSOR(result, LONG);
    ek_expr *const outer = binary(EK_OP_ADD, leaf(TENSOR(v, LONG, 1)), leaf(vector));
    ek_expr *const expr = matmul(outer, leaf(vector), EK_DTYPE_AUTO);
    const int64_t before = live_bytes;

    assert_ok(ek_expr_evaluate(expr, &output, &options));
    assert_ok(ek_einsum("i,j,j->i", 3, vectors, &output, &unsliced));
    assert_true(live_bytes - before < SMALL_BYTES);

    ek_function *function;
    assert_ok(ek_function_create(expr, 0, NULL, &options, &function));
    assert_ok(ek_function_call(function, NULL, &output, NULL));
    assert_true(live_bytes - before > 8 * LONG * LONG);
    ek_function_destroy(function);
    assert_true(live_bytes - before < SMALL_BYTES);

    ek_plan *plan;
    assert_ok(ek_einsum_plan("i,j,j->i", 3, vectors, &output, &unsliced, &plan));
    assert_ok(ek_plan_run(plan, (const void *[]){v, v, v}, result, NULL));
    assert_true(live_bytes - before > 8 * LONG * LONG);
    ek_plan_destroy(plan);
    assert_true(live_bytes - before < SMALL_BYTES);
    ek_context_destroy(options.context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EXPRESSION_TEST(a_small_expression_does_not_touch_the_heap),
        EXPRESSION_TEST(a_function_allocates_nothing_in_a_bucket_that_it_has_seen),
        EXPRESSION_TEST(large_intermediates_last_only_as_long_as_what_needs_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
