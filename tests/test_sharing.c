/* Threads share everything that they may, while another changes the context under them. This is
 * above all for ThreadSanitizer. */
#include "literals.h"
#include "support/expressions.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 67, USERS = 6 };

static double a[N][N], b[N][N], identity[N][N], expected[N][N];
static ek_options options;
static ek_plan *plan;
static ek_expr *product;
static ek_function *function;
static ek_tensor *managed;
static atomic_int working;

static ek_status multiply(int64_t way, double c[N][N]) {
    const ek_view inputs[] = {TENSOR(a, N, N), TENSOR(b, N, N), TENSOR(identity, N, N)};
    const ek_view output = TENSOR(c, N, N);
    switch (way % 6) {
    case 0: return ek_plan_run(plan, (const void *[]){a, b}, c, NULL);
    case 1: return ek_expr_evaluate(product, &output, &options);
    case 2: return ek_function_call(function, inputs, &output, NULL);
    case 3: return ek_einsum("ij,jk,kl", 3, inputs, &output, &options);
    case 4: return ek_matmul(inputs, VIEW(ek_tensor_view(managed)), &output, &options);
    default:
        return ek_blas_gemm(EK_NO_TRANSPOSE, EK_NO_TRANSPOSE, ek_by(1), &inputs[0], &inputs[1],
                            ek_by(0), &output, &options);
    }
}

static void *use(void *c) {
    bool right = true;
    for (int64_t round = scaled(600); right && round > 0; round--) {
        memset(c, 0, sizeof expected);
        right = multiply(round, c) == EK_OK;
        for (int i = 0; i < N * N; i++)
            right &= ((double *)c)[i] == expected[i / N][i % N];
    }
    working--;
    return right ? c : NULL;
}

static void change_context(int round, const char *tuning) {
    ek_param_info params[MAX_PARAMS];
    const int count = list_params(options.context, params);
    const ek_param_info *const size = &params[round % count];
    assert_ok(
        ek_context_set_param(options.context, size->name, round / count % 2 ? 0 : size->minimum));
    assert_ok(ek_context_set_threads(options.context, 1 + round % 4));
    assert_ok(ek_context_load_tuning(options.context, round % 3 ? "none" : tuning));
    assert_ok(
        ek_context_declare_param(options.context, round % 2 ? "app.a" : "app.b", "", 1, 1, 2));
}

static void all_may_be_shared_while_threads_sizes_and_tuning_change(void **state) {
    (void)state;
    fill_with_digits(*a, N * N, 1);
    fill_with_digits(*b, N * N, 2);
    for (int i = 0; i < N * N * N; i++)
        expected[i / N / N][i % N] += a[i / N / N][i / N % N] * b[i / N % N][i % N];
    for (int i = 0; i < N; i++)
        identity[i][i] = 1;
    char tuning[] = "einkern-sharing-XXXXXX";
    const int file = mkstemp(tuning);
    assert_true(dprintf(file, "cpu.threads.min_work=100\n") > 0 && close(file) == 0);

    const ek_view A = TENSOR(a, N, N), B = TENSOR(b, N, N);
    ek_expr *packed, *rows = placeholder(EK_F64, SHAPE(named("rows"), N));
    options.context = make_context(3);
    assert_ok(ek_context_load_tuning(options.context, tuning));
    keep(ek_expr_pack(&B, 0, EK_DTYPE_AUTO, &options, &packed), &packed);
    product = matmul(leaf(A), packed, EK_F64);
    assert_ok(ek_function_create(matmul(rows, packed, EK_F64), 1, &rows, &options, &function));
    assert_ok(ek_matmul_plan(&A, &B, &A, &options, &plan));
    assert_ok(ek_tensor_wrap(options.context, &B, NULL, NULL, &managed));

    static double outputs[USERS][N][N];
    pthread_t threads[USERS];
    working = USERS;
    for (int i = 0; i < USERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, use, outputs[i]), 0);
    for (int round = 0; working > 0; round++)
        change_context(round, tuning);
    unlink(tuning);
    for (int i = 0; i < USERS; i++) {
        void *result = NULL;
        assert_true(pthread_join(threads[i], &result) == 0 && result);
    }
    ek_tensor_destroy(managed);
    ek_plan_destroy(plan);
    ek_function_destroy(function);
    ek_context_destroy(options.context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EXPRESSION_TEST(all_may_be_shared_while_threads_sizes_and_tuning_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
