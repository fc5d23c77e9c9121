/* A program written against version 0.1. Every later release must pass it unedited. */
#include "declarations_0_1.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, EK_OK)
#define HOLDS(array, ...) assert_memory_equal(array, ((double[]){__VA_ARGS__}), 4 * sizeof(double))

static const int64_t shape[] = {2, 2};
static const double a[] = {1, 2, 3, 4};
static double c[4];
static const ek_view A = {(void *)a, EK_F64, 2, .shape = shape}, C = {c, EK_F64, 2, .shape = shape};

_Static_assert(EK_MAX_INPUTS >= 16384 && EK_MAX_SPEC_LENGTH >= 1 << 21 && EK_MAX_DEPTH >= 1 << 20,
               "limits may only rise");

static void contractions_and_their_errors(void **state) {
    (void)state;
    const ek_view inputs[] = {A, ek_strided(a, EK_F64, 2, shape, (const int64_t[]){1, 2}), A};
    OK(ek_einsum("ij,jk,kl->il", 3, inputs, &C, NULL));
    HOLDS(c, 38, 54, 86, 122);
    OK(ek_matmul(&A, &A, &C, &(ek_options){.alpha = ek_real(2), .beta = ek_integer(-1)}));
    HOLDS(c, -24, -34, -56, -78);
    const ek_dot_axes axes = {.contracting = {1, (const int32_t[]){0}, (const int32_t[]){0}}};
    OK(ek_dot_general(&axes, &A, &A, &C, NULL));
    HOLDS(c, 10, 14, 14, 20);
    assert_int_equal(ek_einsum("i?", 1, &A, &C, NULL), EK_ERROR_SPEC);
    assert_int_equal(ek_einsum("ij->i", 1, &A, &C, NULL), EK_ERROR_SHAPE);
    assert_true(strlen(ek_last_error()) > 0);
    HOLDS(c, 10, 14, 14, 20);
}

static void a_plan_in_a_context_from_the_environment(void **state) {
    (void)state;
    ek_options options = {0};
    ek_device_info device;
    ek_plan *plan;
    ek_plan_info info;
    int64_t value;
    int32_t threads;
    setenv("EINKERN_BACKEND", "cpu", 1);
    setenv("EINKERN_ISA", "portable", 1);
    setenv("EINKERN_NUM_THREADS", "3", 1);
    setenv("EINKERN_PARAMS", "app.rows=5", 1);
    OK(ek_context_create(NULL, &options.context));
    OK(ek_context_get_device(options.context, &device));
    OK(ek_context_get_threads(options.context, &threads));
    OK(ek_context_declare_param(options.context, "app.rows", "rows", 2, 1, 9));
    OK(ek_context_get_param(options.context, "app.rows", &value));
    assert_true(strcmp(device.isa, "portable") == 0 && threads == 3 && value == 5);
    OK(ek_einsum_plan("ij,jk", 2, (ek_view[]){A, A}, &C, &options, &plan));
    ek_context_destroy(options.context);
    OK(ek_plan_run(plan, (const void *[]){a, a}, c, NULL));
    HOLDS(c, 7, 10, 15, 22);
    OK(ek_plan_get_info(plan, &info));
    assert_int_equal(info.flops, 16);
    ek_plan_destroy(plan);
}

static void the_blas_on_a_managed_tensor(void **state) {
    (void)state;
    ek_tensor *tensor;
    ek_view plain;
    OK(ek_tensor_create(EK_F64, 2, shape, &tensor));
    const ek_view managed = ek_tensor_view(tensor);
    OK(ek_fill(&managed, ek_real(1), NULL));
    OK(ek_blas_gemm(EK_TRANSPOSE, EK_NO_TRANSPOSE, ek_by(1), &A, &A, ek_by(2), &managed, NULL));
    OK(ek_tensor_access(tensor, EK_READ, &plain));
    HOLDS((double *)plain.data + plain.offset, 12, 16, 16, 22);
    ek_tensor_destroy(tensor);
}

static void a_function_of_packed_weights(void **state) {
    (void)state;
    int64_t rows;
    ek_expr *x, *weights, *product, *result;
    ek_function *function;
    OK(ek_extent_named("rows", &rows));
    OK(ek_expr_placeholder(EK_F64, 2, (int64_t[]){rows, 2}, &x));
    OK(ek_expr_pack(&A, 0, EK_DTYPE_AUTO, NULL, &weights));
    OK(ek_expr_matmul(x, weights, EK_DTYPE_AUTO, &product));
    OK(ek_expr_binary(EK_OP_SUBTRACT, product, x, &result));
    OK(ek_function_create(result, 1, &x, NULL, &function));
    ek_expr_destroy(x);
    ek_expr_destroy(weights);
    ek_expr_destroy(product);
    ek_expr_destroy(result);
    OK(ek_function_call(function, &A, &C, NULL));
    HOLDS(c, 6, 8, 12, 18);
    ek_function_destroy(function);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contractions_and_their_errors),
        cmocka_unit_test(the_blas_on_a_managed_tensor),
        cmocka_unit_test(a_function_of_packed_weights),
        cmocka_unit_test(a_plan_in_a_context_from_the_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
