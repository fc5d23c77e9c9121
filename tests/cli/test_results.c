/* What `einsum` and `matmul` compute, and how they print it. */
#include "harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void write_counting(const char *shape, int count) {
    static int16_t values[1 << 12];
    for (int i = 0; i < count; i++)
        values[i] = (int16_t)i;
    write_npy("x.npy", "<i2", shape, values, (size_t)count * sizeof *values);
}

static void a_contraction_of_files_matches_a_naive_loop(void **state) {
    (void)state;
    enum { AB = 3 * 5, C = 37, D = 19, E = 23 };
    static double a[AB][C][D], b[C][E], expected[AB][E][D];
    for (int c = 0; c < C; c++) {
        for (int e = 0; e < E; e++)
            b[c][e] = floor(19 * drand48()) - 9;
        for (int i = 0; i < AB * D; i++) {
            a[i / D][c][i % D] = floor(19 * drand48()) - 9;
            for (int e = 0; e < E; e++)
                expected[i / D][e][i % D] += a[i / D][c][i % D] * b[c][e];
        }
    }
    write_npy("a.npy", "<f8", "(3, 5, 37, 19)", a, sizeof a);
    write_npy("b.npy", "<f8", "(37, 23)", b, sizeof b);
    expect_output("einkern einsum 'abcd,ce->abed' a.npy b.npy -o c.npy --threads 2 --json",
                  "{\"dtype\": \"f64\", \"shape\": [3, 5, 23, 19]}\n");

    static char written[128 + sizeof expected + 1];
    assert_int_equal(read_file("c.npy", written, sizeof written), 128 + sizeof expected);
    assert_memory_equal(written + 128, expected, sizeof expected);
}

static void matmul_broadcasts_and_promotes_as_numpy_does(void **state) {
    (void)state;
    write_counting("(2, 1, 2)", 4);
    expect_output("einkern matmul x.npy a.npy", "[[[ 3.0  4.0]]\n\n [[11.0 16.0]]]\n");
    write_counting("(2,)", 2);
    expect_output("einkern matmul a.npy x.npy", "[2.0 4.0]\n");
}

static void dtype_is_the_type_of_the_result(void **state) {
    (void)state;
    write_npy("u.npy", "|u1", "(2,)", "\xff\xff", 2);
    write_npy("s.npy", "|i1", "(2,)", "\x7f\x7f", 2);
    expect_output("einkern einsum i,i u.npy s.npy", "-766\n"); /* i16, wrapped */
    expect_output("einkern einsum i,i u.npy s.npy --dtype i32", "64770\n");
    expect_output("einkern matmul u.npy s.npy --dtype=float32", "64770.0\n");
}

static void a_spec_that_begins_with_an_arrow_is_no_flag(void **state) {
    (void)state;
    write_npy("-x.npy", "|i1", "()", "\7", 1);
    expect_output("einkern einsum '->' -- -x.npy", "7\n");
}

static void operands_that_do_not_fit_are_named_with_their_shapes(void **state) {
    (void)state;
    write_counting("(37, 2)", 74);
    const char *const listing = "  a.npy is f64 (2, 2)\n  x.npy is i16 (37, 2)\n";
    expect_error("einkern einsum ij,jk a.npy x.npy", 1, listing);
    expect_error("einkern matmul a.npy x.npy", 1, listing);
}

static void a_bad_spec_is_pointed_at(void **state) {
    (void)state;
    expect_error("einkern einsum 'ij,j?->i' a.npy a.npy", 2, "^");
    expect_error("einkern explain 'ij,j?->i' --sizes i=2,j=3,k=4", 2, "^");
}

static void floats_have_the_digits_that_a_round_trip_needs(void **state) {
    (void)state;
    const double values[] = {0.1, 0.1 + 0.2, -1e-7, 3000, 1e300};
    write_npy("x.npy", "<f8", "(5,)", values, sizeof values);
    expect_contains(run("einkern einsum i x.npy --json")->out,
                    "[0.1, 0.30000000000000004, -1e-07, 3000.0, 1e+300]");
    expect_output("einkern einsum i x.npy --dtype f32", "[   0.1    0.3 -1e-07 3000.0    inf]\n");
    expect_contains(run("einkern einsum i x.npy --dtype f16 --json")->out,
                    "[0.1, 0.3, -1.19e-07, 3000.0, \"Infinity\"]");
    expect_output("einkern einsum i x.npy --dtype bf16", "[   0.1    0.3 -1e-07 3008.0    inf]\n");
}

static void json_spells_nan_as_a_string_and_a_complex_number_as_a_pair(void **state) {
    (void)state;
    const float values[] = {NAN, -INFINITY, 1.5f, -2};
    write_npy("x.npy", "<f4", "(4,)", values, sizeof values);
    expect_output("einkern einsum i x.npy", "[ nan -inf  1.5 -2.0]\n");
    expect_output("einkern einsum i x.npy --json",
                  "{\"dtype\": \"f32\", \"shape\": [4], "
                  "\"values\": [\"NaN\", \"-Infinity\", 1.5, -2.0]}\n");
    write_npy("x.npy", "<c8", "()", values + 2, 8);
    expect_output("einkern einsum , x.npy x.npy --json",
                  "{\"dtype\": \"c64\", \"shape\": [], \"values\": [-1.75, -6.0]}\n");
}

static void a_long_row_wraps(void **state) {
    (void)state;
    write_counting("(35,)", 35);
    expect_contains(run("einkern einsum i x.npy")->out, " 31 32\n 33 34]\n");
}

static void a_large_result_is_summarised_except_in_json(void **state) {
    (void)state;
    write_counting("(40, 50)", 2000);
    expect_output("einkern einsum ij x.npy", "[[   0    1    2 ...   47   48   49]\n"
                                             " [  50   51   52 ...   97   98   99]\n"
                                             " [ 100  101  102 ...  147  148  149]\n"
                                             " ...\n"
                                             " [1850 1851 1852 ... 1897 1898 1899]\n"
                                             " [1900 1901 1902 ... 1947 1948 1949]\n"
                                             " [1950 1951 1952 ... 1997 1998 1999]]\n"
                                             "i16 (40, 50)\n");
    const char *next = strstr(run("einkern einsum ij x.npy --json")->out, "values");
    for (long i = 0; i < 2000; i++) {
        assert_non_null(next);
        char *end;
        assert_int_equal(strtol(next + strcspn(next, "0123456789"), &end, 10), i);
        next = end;
    }
    assert_string_equal(next, "]]}\n");
}

static void many_short_axes_are_summarised_too(void **state) {
    (void)state;
    write_counting("(2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2)", 4096);
    const char *const out = run("einkern einsum ... x.npy")->out;
    expect_contains(out, "[510 511]]]]]]]]]\n\n   ...]");
    assert_null(strstr(out, "512"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLI_TEST(a_contraction_of_files_matches_a_naive_loop),
        CLI_TEST(matmul_broadcasts_and_promotes_as_numpy_does),
        CLI_TEST(dtype_is_the_type_of_the_result),
        CLI_TEST(a_spec_that_begins_with_an_arrow_is_no_flag),
        CLI_TEST(operands_that_do_not_fit_are_named_with_their_shapes),
        CLI_TEST(a_bad_spec_is_pointed_at),
        CLI_TEST(floats_have_the_digits_that_a_round_trip_needs),
        CLI_TEST(json_spells_nan_as_a_string_and_a_complex_number_as_a_pair),
        CLI_TEST(a_long_row_wraps),
        CLI_TEST(a_large_result_is_summarised_except_in_json),
        CLI_TEST(many_short_axes_are_summarised_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
