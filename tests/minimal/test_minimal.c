/* A library that was built with f32, the CPU and one instruction set, which is the argument. */
#include <einkern/einkern.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

enum { MOST = 301 };

static const char *built_isa;
static float a[MOST * MOST], b[MOST * MOST], c[MOST * MOST];
static double wide[2][MOST * MOST];

#define MATRIX(data, dtype, rows, columns) ek_dense(data, dtype, 2, (int64_t[]){rows, columns})

#define assert_refused(call, status, text)                                                         \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        if (!strstr(ek_last_error(), text))                                                        \
            fail_msg("'%s' does not have '%s'", ek_last_error(), text);                            \
    } while (0)

#define assert_lacks_f64(call)                                                                     \
    assert_refused(call, EK_ERROR_UNSUPPORTED, "leaves out f64: add f64 to EINKERN_TYPES")

/* Small whole numbers, so that every sum is exact. */
static int draw_inputs(void **unused) {
    (void)unused;
    uint32_t state = 1;
    for (int i = 0; i < 2 * MOST * MOST; i++) {
        state = state * 1664525 + 1013904223;
        (i % 2 ? a : b)[i / 2] = (float)((state >> 16) % 5) - 2;
    }
    return 0;
}

/* Element (i, j) of A B, where A has `depth` columns and B has `columns`. */
static float naive(int i, int j, int depth, int columns) {
    float sum = 0;
    for (int k = 0; k < depth; k++)
        sum += a[i * depth + k] * b[k * columns + j];
    return sum;
}

static void products_and_einsums_match_a_naive_loop(void **unused) {
    (void)unused;
    static const int shapes[][3] = {{3, 5, 7}, {1, 33, 129}, {65, 1, 77}, {299, 301, 203}};
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        const int m = shapes[shape][0], n = shapes[shape][1], k = shapes[shape][2];
        const ek_view inputs[] = {MATRIX(a, EK_F32, m, k), MATRIX(b, EK_F32, k, n)};
        const ek_view output = MATRIX(c, EK_F32, m, n), transposed = MATRIX(c, EK_F32, n, m);
        assert_int_equal(ek_matmul(&inputs[0], &inputs[1], &output, NULL), EK_OK);
        for (int at = 0; at < m * n; at++)
            assert_true(c[at] == naive(at / n, at % n, k, n));
        assert_int_equal(ek_einsum("ik,kj->ji", 2, inputs, &transposed, NULL), EK_OK);
        for (int at = 0; at < m * n; at++)
            assert_true(c[at] == naive(at % m, at / m, k, n));
    }
}

static void a_network_matches_a_naive_loop(void **unused) {
    (void)unused;
    enum { M = 37, K = 41, N = 29, L = 19 };
    const ek_view inputs[] = {MATRIX(a, EK_F32, M, K), MATRIX(b, EK_F32, K, N),
                              MATRIX(a, EK_F32, N, L)};
    const ek_view output = MATRIX(c, EK_F32, M, L);
    assert_int_equal(ek_einsum("ik,kj,jl->il", 3, inputs, &output, NULL), EK_OK);
    for (int at = 0; at < M * L; at++) {
        float sum = 0;
        for (int j = 0; j < N; j++)
            sum += naive(at / L, j, K, N) * a[j * L + at % L];
        assert_true(c[at] == sum);
    }
}

static void iamax_needs_no_integer_kernels(void **unused) {
    (void)unused;
    int64_t index = 0;
    const ek_view x = ek_dense((float[]){1, 2, -7}, EK_F32, 1, (int64_t[]){3});
    const ek_view result = ek_dense(&index, EK_I64, 0, NULL);
    assert_int_equal(ek_blas_iamax(&x, &result, NULL), EK_OK);
    assert_int_equal(index, 2);
}

static void contractions_refuse_other_types(void **unused) {
    (void)unused;
    for (int n = 3; n < MOST; n *= 9) {
        const ek_view x = MATRIX(wide[0], EK_F64, n, n), y = MATRIX(wide[1], EK_F64, n, n);
        const ek_view single = MATRIX(a, EK_F32, n, n), output = MATRIX(c, EK_F32, n, n);
        const ek_view three[] = {x, x, x}, bytes = MATRIX(a, EK_U8, n, n);
        const ek_options in_double = {.accumulator = EK_F64};
        ek_plan *plan;
        assert_lacks_f64(ek_matmul(&x, &x, &y, NULL));
        assert_lacks_f64(ek_matmul(&single, &single, &y, NULL));
        assert_lacks_f64(ek_matmul(&single, &single, &output, &in_double));
        assert_lacks_f64(ek_matmul_plan(&x, &x, &y, NULL, &plan));
        assert_lacks_f64(ek_einsum("ij->ji", 1, three, &y, NULL));
        assert_lacks_f64(ek_einsum("ij,jk,kl->il", 3, three, &y, NULL));
        assert_refused(ek_matmul(&bytes, &bytes, &output, NULL), EK_ERROR_UNSUPPORTED,
                       "leaves out u8: add i32 to EINKERN_TYPES");
    }
}

static void routines_and_expressions_refuse_other_types(void **unused) {
    (void)unused;
    const ek_view x = MATRIX(wide[0], EK_F64, 33, 33), y = MATRIX(wide[1], EK_F64, 33, 33);
    const ek_view vector = ek_dense(wide[0], EK_F64, 1, (int64_t[]){5});
    const ek_view number = ek_dense(wide[1], EK_F64, 0, NULL);
    ek_expr *leaf, *square, *packed;
    ek_function *function;
    assert_lacks_f64(ek_blas_nrm2(&vector, &number, NULL));
    assert_lacks_f64(ek_context_measure_roofline(NULL, EK_F64, 1 << 16, &(ek_roofline){0}));
    assert_lacks_f64(ek_expr_pack(&x, 0, EK_DTYPE_AUTO, NULL, &packed));
    assert_int_equal(ek_expr_view(&x, NULL, NULL, &leaf), EK_OK);
    assert_int_equal(ek_expr_matmul(leaf, leaf, EK_DTYPE_AUTO, &square), EK_OK);
    assert_lacks_f64(ek_expr_get_info(square, NULL, &(ek_expr_info){0}));
    assert_lacks_f64(ek_expr_evaluate(square, &y, NULL));
    assert_lacks_f64(ek_function_create(square, 0, NULL, NULL, &function));
    ek_expr_destroy(square);
    ek_expr_destroy(leaf);
}

static ek_status open_backend(const char *backend) {
    ek_context *context = NULL;
    const ek_status status = ek_context_create(&(ek_context_options){.backend = backend}, &context);
    ek_context_destroy(context);
    return status;
}

static void what_is_asked_for_by_name_is_not_replaced(void **unused) {
    (void)unused;
    assert_refused(open_backend("cuda"), EK_ERROR_BACKEND,
                   "cuda back end: add it to EINKERN_BACKENDS");
    assert_refused(open_backend("auto:backend=opencl"), EK_ERROR_BACKEND,
                   "opencl back end: add it to EINKERN_BACKENDS");
    assert_refused(open_backend("cpu:isa=portable"), EK_ERROR_BACKEND,
                   "portable: add it to EINKERN_ISAS");
    assert_int_equal(open_backend("auto"), EK_OK);
}

static void listings_have_only_what_was_built(void **unused) {
    (void)unused;
    ek_device_info devices[2];
    ek_backend_info backends[3];
    int32_t count;
    assert_int_equal(ek_list_devices(devices, 1, &count), EK_OK);
    assert_int_equal(count, 1);
    assert_int_equal(ek_context_get_device(NULL, &devices[1]), EK_OK);
    for (int i = 0; i < 2; i++) {
        assert_string_equal(devices[i].available_isas, built_isa);
        assert_int_equal(devices[i].dtypes,
                         1 << EK_BOOL | 1 << EK_F16 | 1 << EK_BF16 | 1 << EK_F32);
    }
    assert_int_equal(ek_list_backends(backends, 3, &count), EK_OK);
    assert_int_equal(count, 3);
    for (int i = 1; i < count; i++) {
        assert_int_equal(backends[i].devices, 0);
        assert_non_null(strstr(backends[i].problem, "EINKERN_BACKENDS"));
    }
}

int main(int count, char **arguments) {
    built_isa = arguments[count - 1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_and_einsums_match_a_naive_loop),
        cmocka_unit_test(a_network_matches_a_naive_loop),
        cmocka_unit_test(iamax_needs_no_integer_kernels),
        cmocka_unit_test(contractions_refuse_other_types),
        cmocka_unit_test(routines_and_expressions_refuse_other_types),
        cmocka_unit_test(what_is_asked_for_by_name_is_not_replaced),
        cmocka_unit_test(listings_have_only_what_was_built),
    };
    return cmocka_run_group_tests(tests, draw_inputs, NULL);
}
