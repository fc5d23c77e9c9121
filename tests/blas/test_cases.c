/* Inputs that have broken other BLAS libraries, with their right results. */
#include "support/check.h"
#include "support/tensor.h"

#include <cblas.h>
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int idamax_(const int *n, const double *x, const int *incx);
float complex cdotu_(const int *n, const void *x, const int *incx, const void *y, const int *incy);
void dgemm_(const char *op_a, const char *op_b, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc);

static void a_beta_of_zero_never_reads_the_output(void **state) {
    (void)state;
    enum { MOST = 19 };
    static const double complex zeros[MOST * MOST], one = 1, zero = 0;
    for (int n = 1; n <= MOST; n++)
        for (int routine = 0; routine < 6; routine++) {
            double complex c[MOST * MOST];
            memset(c, 0xff, sizeof c);
            if (routine < 2)
                cblas_zgemv(CblasColMajor, CblasNoTrans + routine, n, n, &one, zeros, n, zeros, 1,
                            &zero, c, 1);
            else if (routine == 2)
                cblas_zhemv(CblasRowMajor, CblasUpper, n, &one, zeros, n, zeros, 1, &zero, c, 1);
            else if (routine == 3)
                cblas_zgbmv(CblasColMajor, CblasNoTrans, n, n, 0, 0, &one, zeros, 1, zeros, 1,
                            &zero, c, 1);
            else if (routine == 4)
                cblas_zgemm(CblasColMajor, CblasNoTrans, CblasTrans, n, n, n, &one, zeros, n, zeros,
                            n, &zero, c, n);
            else
                cblas_zherk(CblasColMajor, CblasLower, CblasNoTrans, n, n, 1, zeros, n, 0, c, n);
            for (int i = 0; i < (routine == 4 ? n * n : n); i++)
                assert_true(c[i] == 0);
        }
}

static void an_empty_sum_only_scales(void **state) {
    (void)state;
    double c[] = {1, NAN};
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 1, 1, 0, 1, NULL, 1, NULL, 1, 10, c, 1);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 1, 1, 0, 1, NULL, 1, NULL, 1, 0, c + 1,
                1);
    assert_true(c[0] == 10 && c[1] == 0);
}

static void an_alpha_of_zero_reads_no_input_but_in_scal(void **state) {
    (void)state;
    double x[] = {NAN, INFINITY}, c[] = {1, 2, 3, 4};
    cblas_daxpy(2, 0, NULL, 1, c, 1);
    cblas_dgemv(CblasColMajor, CblasNoTrans, 2, 2, 0, NULL, 2, NULL, 1, 2, c, 1);
    cblas_dsymm(CblasColMajor, CblasLeft, CblasUpper, 2, 2, 0, NULL, 2, NULL, 2, 3, c, 2);
    cblas_dsyrk(CblasColMajor, CblasUpper, CblasNoTrans, 2, 2, 0, NULL, 2, -1, c, 2);
    assert_true(c[0] == -6 && c[1] == 12 && c[2] == -9 && c[3] == -12);
    cblas_dscal(2, 0, x, 1);
    assert_true(isnan(x[0]) && isnan(x[1]));
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, 2, 1, 0, NULL, 2,
                x, 2);
    assert_true(x[0] == 0 && x[1] == 0);
}

static void norms_neither_overflow_nor_underflow(void **state) {
    (void)state;
    assert_true(cblas_snrm2(1, (float[]){2e20f}, 1) == 2e20f);
    assert_true(cblas_snrm2(1, (float[]){2e-28f}, 1) == 2e-28f);
    assert_true(cblas_dnrm2(2, (double[]){0x3p-1074, 0x4p-1074}, 1) == 0x5p-1074);
    assert_true(cblas_dznrm2(1, (double[]){0x3p1021, 0x4p1021}, 1) == 0x5p1021);
    assert_true(cblas_dnrm2(100, (double[100]){-INFINITY}, 1) == INFINITY);
    assert_true(isnan(cblas_dnrm2(3, (double[]){INFINITY, NAN, 1}, 1)));
}

static void the_largest_is_the_first_and_a_nan_wins_only_in_first_place(void **state) {
    (void)state;
    assert_int_equal(idamax_(&(int){8}, (double[]){8, -7, 9, 5, 9, 8, 7, 7}, &(int){1}), 3);
    assert_int_equal(idamax_(&(int){3}, (double[]){0, NAN, 2}, &(int){1}), 3);
    assert_int_equal(idamax_(&(int){3}, (double[]){NAN, INFINITY, 2}, &(int){1}), 1);
    assert_int_equal(idamax_(&(int){0}, NULL, &(int){1}), 0);
    assert_int_equal(cblas_idamax(3, (double[]){0, NAN, 2}, 1), 2);
}

static void increments_of_zero_or_less_act_as_in_the_reference(void **state) {
    (void)state;
    assert_true(cblas_snrm2(4, (float[]){1}, 0) == 2);
    assert_true(cblas_snrm2(2, (float[]){3, 4}, -1) == 5);
    assert_true(cblas_sasum(2, (float[]){3, 4}, -1) == 0);
    assert_true(cblas_sdot(2, (float[]){1, 2}, -1, (float[]){10, 100}, 1) == 120);
    float y[] = {1, 2, 3};
    cblas_sscal(3, 5, y, 0);
    cblas_saxpy(300000, 2, (float[]){1}, 0, y, 0);
    cblas_scopy(2, (float[]){7, 8}, 1, y + 1, 0);
    assert_true(y[0] == 600001 && y[1] == 8 && y[2] == 3);
}

static void offsets_have_64_bits(void **state) {
    (void)state;
    enum { APART = INT32_MAX };
    tensor t = {.dtype = EK_F32, .rank = 2, .shape = {3, 3}, .strides = {APART, 1}};
    tensor_map(&t);
    float *const x = (float *)t.data, y[3];
    for (int i = 0; i < 9; i++)
        tensor_set(&t, i, (number){i + 1, 0});
    assert_true(cblas_sdot(3, x, -APART, (float[]){1, 10, 100}, 1) == 147);
    cblas_sgemv(CblasRowMajor, CblasNoTrans, 3, 3, 1, x, APART, (float[]){1, 1, 1}, 1, 0, y, 1);
    assert_true(y[2] == 24);
    cblas_strsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, 3, 1, 1, x, APART, y,
                1);
    assert_true(y[2] == 24 - 7 * 6 - 8 * (15 - 4 * 6));
    tensor_unmap(&t);
}

/* One stretch of ones is mapped again and again. */
static void a_sum_of_2_to_the_29_ones_is_exact(void **state) {
    (void)state;
    enum { N = 1 << 29, STRETCH = 1 << 20, BYTES = STRETCH * sizeof(float) };
    const int file = memfd_create("ones", 0);
    float *const ones = mmap(NULL, N * sizeof(float), PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(ones != MAP_FAILED && ftruncate(file, BYTES) == 0);
    for (int64_t i = 0; i < N; i += STRETCH)
        assert_ptr_equal(
            mmap(ones + i, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
            ones + i);
    for (int i = 0; i < STRETCH; i++)
        ones[i] = 1;
    const int n = scaled(100) < 100 ? N / 16 : N;
    assert_true(cblas_sdot(n, ones, 1, ones, 1) == (float)n);
    assert_true(cblas_sasum(n / 16, ones, 1) == (float)n / 16);
    munmap(ones, N * sizeof(float));
    close(file);
}

static void a_complex_dot_product_is_returned_by_value_from_any_address(void **state) {
    (void)state;
    const int one = 1;
    assert_true(cdotu_(&(int){3}, (float[]){1, 2, 3, 4, 5, 6}, &one, (float[]){7, 8, 9, 10, 11, 12},
                       &one) == -39 + 214 * I);
    _Alignas(16) float complex x[10], y[9];
    for (int i = 0; i < 9; i++) {
        x[i + 1] = (float)(9 + i);
        y[i] = (float)i;
    }
    assert_true(cdotu_(&(int){9}, x + 1, &one, y, &one) == 528);
}

static void nothing_beyond_a_column_with_a_huge_leading_dimension_is_read(void **state) {
    (void)state;
    const int n = 126;
    tensor t[3];
    for (int i = 0; i < 3; i++) {
        t[i] = (tensor){.dtype = EK_F64, .rank = 1, .shape = {i ? n : n * n}, .strides = {1}};
        tensor_map(&t[i]);
        for (int j = 0; j < t[i].shape[0]; j++)
            tensor_set(&t[i], j, (number){1, 0});
    }
    dgemm_("N", "n", &n, &(int){1}, &n, &(double){1}, (double *)t[0].data, &n, (double *)t[1].data,
           &(int){31509}, &(double){0}, (double *)t[2].data, &n);
    for (int j = 0; j < n; j++)
        assert_true(tensor_get(&t[2], j).re == n);
    for (int i = 0; i < 3; i++)
        tensor_unmap(&t[i]);
}

static void a_pivot_whose_inverse_overflows_is_divided_by(void **state) {
    (void)state;
    double b[] = {0x3p-1070, 0}, z[] = {0, 0x1p1000, 0, 0};
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, 1, 2, 1,
                (double[]){0x1p-1070}, 1, b, 1);
    cblas_ztrsm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, 1, 2,
                (double[]){1, 0}, (double[]){0x1p999, 0x1p999}, 1, z, 1);
    assert_true(b[0] == 3 && b[1] == 0 && z[0] == 1 && z[1] == 1 && z[2] == 0);
}

static void the_zeros_of_a_triangle_are_not_multiplied(void **state) {
    (void)state;
    double b[] = {1, INFINITY};
    cblas_dtrmm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, 2, 1, 1,
                (double[]){2, NAN, 3, 4}, 2, b, 1);
    assert_true(b[0] == 2 && b[1] == INFINITY);
}

static void a_wrong_argument_is_named_as_the_caller_counts_and_nothing_is_written(void **state) {
    (void)state;
    FILE *const log = tmpfile();
    const int saved = dup(STDERR_FILENO), two = 2;
    double c[] = {5, 5, 5, 5};
    dup2(fileno(log), STDERR_FILENO);
    dgemm_("N", "N", &two, &two, &two, c, c, &two, c, &(int){1}, c, c, &two);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, c, 1, c, 2, 0, c, 2);
    cblas_dgemmt(CblasRowMajor, CblasUpper, CblasNoTrans, CblasNoTrans, 2, -1, 1, c, 2, c, 2, 0, c,
                 2);
    cblas_dger((CBLAS_LAYOUT)7, 2, 2, 1, c, 1, c, 1, c, 2);
    dup2(saved, STDERR_FILENO);
    close(saved);
    char text[512] = "";
    rewind(log);
    assert_true(fread(text, 1, sizeof text - 1, log) > 0 && fclose(log) == 0);
    assert_string_equal(text, " ** On entry to DGEMM parameter number 10 had an illegal value\n"
                              "Parameter 9 to routine cblas_dgemm was incorrect\n"
                              "Parameter 6 to routine cblas_dgemmt was incorrect\n"
                              "Parameter 1 to routine cblas_dger was incorrect\n"
                              "Illegal layout setting, 7\n");
    assert_true(c[0] == 5 && c[3] == 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_beta_of_zero_never_reads_the_output),
        cmocka_unit_test(an_empty_sum_only_scales),
        cmocka_unit_test(an_alpha_of_zero_reads_no_input_but_in_scal),
        cmocka_unit_test(norms_neither_overflow_nor_underflow),
        cmocka_unit_test(the_largest_is_the_first_and_a_nan_wins_only_in_first_place),
        cmocka_unit_test(increments_of_zero_or_less_act_as_in_the_reference),
        cmocka_unit_test(offsets_have_64_bits),
        cmocka_unit_test(a_sum_of_2_to_the_29_ones_is_exact),
        cmocka_unit_test(a_complex_dot_product_is_returned_by_value_from_any_address),
        cmocka_unit_test(nothing_beyond_a_column_with_a_huge_leading_dimension_is_read),
        cmocka_unit_test(a_pivot_whose_inverse_overflows_is_divided_by),
        cmocka_unit_test(the_zeros_of_a_triangle_are_not_multiplied),
        cmocka_unit_test(a_wrong_argument_is_named_as_the_caller_counts_and_nothing_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
