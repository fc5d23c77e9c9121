/* A million calls of ever-changing shapes, through everything that remembers, hold memory flat. */
#include "literals.h"
#include "support/random.h"
#include "support/resources.h"

enum { LONGEST = 48, PERIODS = 10 };

static double a[LONGEST * LONGEST * LONGEST], c[LONGEST * LONGEST * 2];

typedef struct {
    ek_options options;
    ek_function *function;
    ek_expr *inputs[2], *product;
} client;

static void call_once(const client *user, generator *random) {
    const int64_t m = random_between(random, 1, LONGEST), n = random_between(random, 1, LONGEST),
                  k = random_between(random, 1, LONGEST), lda = k + random_between(random, 0, 999);
    const ek_view inputs[] = {ek_strided(a, EK_F64, SHAPE(m, k), (int64_t[]){lda, 1}),
                              TENSOR(a, k, n), TENSOR(a, n, n)};
    const ek_view output = TENSOR(c, m, n);
    const ek_options *const options = &user->options;
    ek_plan *plan;
    ek_tensor *managed;
    ek_expr *leaf, *negated;
    switch (random_between(random, 0, 7)) {
    case 0: assert_ok(ek_einsum("ij,jk,kl", 3, inputs, &output, options)); break;
    case 1: assert_ok(ek_function_call(user->function, inputs, &output, NULL)); break;
    case 2:
        assert_ok(ek_blas_syrk(EK_LOWER, EK_NO_TRANSPOSE, ek_by(1), inputs, ek_by(0),
                               VIEW(TENSOR(c, m, m)), options));
        break;
    case 3:
        assert_ok(ek_matmul_plan(&inputs[0], &inputs[1], &output, options, &plan));
        assert_ok(ek_plan_run(plan, (const void *[]){a, a}, c, NULL));
        ek_plan_destroy(plan);
        break;
    case 4:
        assert_ok(ek_expr_view(inputs, NULL, NULL, &leaf));
        assert_ok(ek_expr_unary(EK_OP_NEGATE, leaf, &negated));
        assert_ok(ek_expr_to_tensor(negated, options, &managed));
        ek_tensor_destroy(managed);
        ek_expr_destroy(negated);
        ek_expr_destroy(leaf);
        break;
    default: assert_ok(ek_matmul(&inputs[0], &inputs[1], &output, options));
    }
}

static void memory_stays_flat(void **state) {
    (void)state;
    client user = {.options.context = make_context(2)};
    assert_ok(ek_context_set_params(user.options.context, "cpu.planned.min_work=100"));
    int64_t m, n, k, peaks[PERIODS] = {0};
    assert_ok(ek_extent_named("m", &m) | ek_extent_named("n", &n) | ek_extent_named("k", &k));
    assert_ok(ek_expr_placeholder(EK_F64, SHAPE(m, k), &user.inputs[0]));
    assert_ok(ek_expr_placeholder(EK_F64, SHAPE(k, n), &user.inputs[1]));
    assert_ok(ek_expr_matmul(user.inputs[0], user.inputs[1], EK_F64, &user.product));
    assert_ok(ek_function_create(user.product, 2, user.inputs, &user.options, &user.function));

    generator random = {1};
    const int64_t calls = scaled(1000000);
    for (int64_t call = 0; call < calls; call++) {
        call_once(&user, &random);
        int64_t *const peak = &peaks[call * PERIODS / calls];
        *peak = live_bytes > *peak ? live_bytes : *peak;
    }
    print_message("held %s in the first tenth, and %s in the last\n",
                  ek_format_bytes(peaks[0]).text, ek_format_bytes(peaks[PERIODS - 1]).text);
    assert_in_range(peaks[PERIODS - 1], 1, peaks[0] + peaks[0] / 10);
    assert_true(peaks[0] < 32 << 20);

    ek_function_destroy(user.function);
    ek_expr_destroy(user.product);
    ek_expr_destroy(user.inputs[0]);
    ek_expr_destroy(user.inputs[1]);
    ek_context_destroy(user.options.context);
    assert_int_equal(live_bytes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(memory_stays_flat)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
