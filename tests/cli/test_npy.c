/* Reading and writing .npy files. */
#include "harness.h"

#include <stdio.h>
#include <string.h>

static const int8_t six[] = {1, 2, 3, 4, 5, 6};
static const char show[] = "einkern einsum ... x.npy";

/* One element of each type, big-endian, with no two bytes alike where the value allows. */
static const struct {
    const char *code;
    size_t parts, width;
    const char *bytes, *text;
} samples[] = {
    {"b1", 1, 1, "\x01", "true"},
    {"i1", 1, 1, "\x80", "-128"},
    {"u1", 1, 1, "\xff", "255"},
    {"i2", 1, 2, "\xff\xfe", "-2"},
    {"u2", 1, 2, "\xff\xfe", "65534"},
    {"i4", 1, 4, "\x81\x02\x03\x04", "-2130574588"},
    {"u4", 1, 4, "\x81\x02\x03\x04", "2164392708"},
    {"i8", 1, 8, "\x81\x02\x03\x04\x05\x06\x07\x08", "-9150748177064392952"},
    {"u8", 1, 8, "\x81\x02\x03\x04\x05\x06\x07\x08", "9295995896645158664"},
    {"f2", 1, 2, "\xc2\x48", "-3.14"},
    {"f4", 1, 4, "\x40\x49\x0f\xdb", "3.1415927"},
    {"f8", 1, 8, "\x40\x09\x21\xfb\x54\x44\x2d\x18", "3.141592653589793"},
    {"c8", 2, 4, "\x40\x49\x0f\xdb\xc0\0\0\0", "3.1415927-2.0j"},
    {"c16", 2, 8, "\xbf\xf8\0\0\0\0\0\0\x40\x09\x21\xfb\x54\x44\x2d\x18",
     "-1.5+3.141592653589793j"},
};

static void every_type_is_read_in_both_byte_orders_and_written_back(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        const size_t width = samples[i].width, bytes = samples[i].parts * width;
        char descr[8], printed[64], little[16], written[256];
        for (size_t byte = 0; byte < bytes; byte++)
            little[byte] = samples[i].bytes[byte ^ (width - 1)];
        snprintf(printed, sizeof printed, "[%s]\n", samples[i].text);

        snprintf(descr, sizeof descr, ">%s", samples[i].code);
        write_npy("x.npy", descr, "(1,)", samples[i].bytes, bytes);
        expect_output(show, printed);
        expect_output("einkern einsum i x.npy -o y.npy", "");

        descr[0] = width == 1 ? '|' : '<';
        write_npy("x.npy", descr, "(1,)", little, bytes);
        expect_output(show, printed);

        assert_int_equal(read_file("y.npy", written, sizeof written), 128 + bytes);
        expect_contains(written + 10, descr);
        assert_memory_equal(written + 128, little, bytes);
    }
}

static void versions_1_to_3_are_read_and_later_ones_refused(void **state) {
    (void)state;
    const char *const header = "{'descr': '|i1', 'fortran_order': False, 'shape': (2, 3), }";
    for (int version = 1; version <= 3; version++) {
        write_raw_npy("x.npy", version, header, six, 6);
        expect_output(show, "[[1 2 3]\n [4 5 6]]\n");
    }
    write_raw_npy("x.npy", 4, header, six, 6);
    expect_error(show, 1, "x.npy: is .npy version 4.0");
}

static void fortran_order_runs_down_the_first_axis(void **state) {
    (void)state;
    const int8_t twelve[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    write_raw_npy("x.npy", 1, "{'descr': '|i1', 'fortran_order': True, 'shape': (2, 3, 2), }",
                  twelve, 12);
    expect_output("einkern einsum ijk x.npy --json",
                  "{\"dtype\": \"i8\", \"shape\": [2, 3, 2], \"values\": "
                  "[[[1, 7], [3, 9], [5, 11]], [[2, 8], [4, 10], [6, 12]]]}\n");
}

static void other_writers_spellings_of_the_header_are_read(void **state) {
    (void)state;
    static const char *const headers[] = {
        "{'shape':(2,3),'fortran_order':False,'descr':'i1'}",
        "{\"descr\": \"=i1\", \"fortran_order\": False, \"shape\": (2, 3,)}    ",
        " { 'descr' : '<i1' ,\n'fortran_order' : False , 'shape' : ( 2L , 3L ) , }",
    };
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        write_raw_npy("x.npy", 1, headers[i], six, 6);
        expect_output(show, "[[1 2 3]\n [4 5 6]]\n");
    }
}

static void a_vector_is_written_as_numpy_writes_it(void **state) {
    (void)state;
    int8_t vector[184];
    for (int i = 0; i < 184; i++)
        vector[i] = (int8_t)(i - 90);
    write_npy("x.npy", "|i1", "(184,)", vector, sizeof vector);
    expect_output("einkern einsum i x.npy -o y.npy", "");

    char written[512], header[128];
    snprintf(header, sizeof header, "%-117s\n",
             "{'descr': '|i1', 'fortran_order': False, 'shape': (184,), }");
    assert_int_equal(read_file("y.npy", written, sizeof written), 128 + 184);
    assert_memory_equal(written, "\x93NUMPY\1\0\x76\0", 10);
    assert_memory_equal(written + 10, header, 118);
    assert_memory_equal(written + 128, vector, 184);
}

static void scalars_and_empty_arrays_survive_a_round_trip(void **state) {
    (void)state;
    const char *const copy = "einkern einsum ... x.npy -o y.npy && einkern einsum ... y.npy";
    write_npy("x.npy", "|i1", "()", six + 4, 1);
    expect_output(copy, "5\n");
    write_raw_npy("x.npy", 1, "{'descr': '>f4', 'fortran_order': True, 'shape': (3, 0, 2)}", "", 0);
    expect_output(copy, "[]\nf32 (3, 0, 2)\n");
}

static void rank_64_is_the_limit(void **state) {
    (void)state;
    char ones[2 * 63 + 1] = "", shape[256];
    for (size_t i = 0; i < 63; i++)
        memcpy(ones + 2 * i, "1,", sizeof "1,");
    snprintf(shape, sizeof shape, "(%s6)", ones);
    write_npy("x.npy", "|i1", shape, six, 6);
    const transcript *const ran = run("einkern einsum ... x.npy -o y.npy && "
                                      "einkern einsum '...i->...' y.npy --json");
    expect_contains(ran->out, "[[[21]]]");

    snprintf(shape, sizeof shape, "(1,%s6)", ones);
    write_npy("x.npy", "|i1", shape, six, 6);
    expect_error(show, 1, "x.npy: has more than 64 axes");
}

static void missing_elements_are_an_error_with_the_name_and_both_sizes(void **state) {
    (void)state;
    const double two[] = {1, 2};
    write_npy("x.npy", "<f8", "(4,)", two, sizeof two);
    expect_error(show, 1, "x.npy: truncated: f64 (4,) needs 32 bytes, but it holds 16");
    expect_error("cat x.npy | einkern einsum i /dev/stdin", 1, "needs 32 bytes, but it holds 16");
}

static void a_file_cut_anywhere_is_refused(void **state) {
    (void)state;
    char whole[256];
    const size_t length = read_file("a.npy", whole, sizeof whole);
    const size_t cuts[] = {0, 3, 6, 7, 9, 10, 40, length - 33, length - 32, length - 1};
    for (size_t i = 0; i < sizeof cuts / sizeof *cuts; i++) {
        write_file("x.npy", whole, cuts[i]);
        expect_error(show, 1, cuts[i] == 0 ? "x.npy: is empty" : "x.npy: truncated");
    }
}

static void huge_claims_are_refused_before_any_allocation(void **state) {
    (void)state;
    write_npy("x.npy", "|i1", "(1152921504606846976,)", six, 6);
    expect_error(show, 1, "needs 1152921504606846976 bytes, but it holds 6");
    write_npy("x.npy", "<f8", "(4294967296, 4294967296)", six, 6);
    expect_error(show, 1, "overflows");
    write_npy("x.npy", "<f8", "(2305843009213693952,)", six, 6);
    expect_error(show, 1, "overflows");
    write_file("x.npy", "\x93NUMPY\2\0\xff\xff\xff\xff{", 13);
    expect_error(show, 1, "a header of 4294967295 bytes");
}

static void types_that_are_not_numbers_are_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"|O", "pickled"},        {"<U3", "strings"},
                                           {"|S5", "strings"},       {"<M8[ns]", "dates"},
                                           {"|V3", "raw bytes"},     {"<V2", "probably bf16"},
                                           {"<f16", "long doubles"}, {"<i3", "unknown type"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_npy("x.npy", cases[i][0], "(1,)", six, 6);
        expect_error(show, 1, cases[i][1]);
    }
    write_raw_npy("x.npy", 1, "{'descr': [('a', '<i2')], 'fortran_order': False, 'shape': (3,), }",
                  six, 6);
    expect_error(show, 1, "x.npy: holds a structured array");
}

static void a_damaged_header_says_what_was_expected(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "expected '{' at its byte 1"},
        {"{'descr': '|i1', 'shape': (6,)}", "it has no 'fortran_order'"},
        {"{'descr': '|i1', 'strides': (1,)}", "unknown key 'strides'"},
        {"{'descr': '|i1", "a closing quote"},
        {"{'descr': '\033[2J'}", "a closing quote"},
        {"{'descr': '|i1' 'shape': (6,)}", "',' or '}'"},
        {"{'fortran_order': 1}", "True or False"},
        {"{'shape': (-1,)}", "an extent"},
        {"{'shape': (9223372036854775808,)}", "an extent"},
        {"{'shape': (2 3)}", "',' or ')'"},
        {"{'descr': '|i1', 'fortran_order': False, 'shape': (6,)} 7", "only padding"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_raw_npy("x.npy", 1, cases[i][0], six, 6);
        expect_error(show, 1, cases[i][1]);
    }
}

static void other_kinds_of_file_are_named(void **state) {
    (void)state;
    expect_error(show, 1, "cannot read x.npy: No such file");
    expect_error("einkern einsum i .", 1, "Is a directory");
    write_file("x.npy", "1,2,3\n4,5,6\n", 12);
    expect_error(show, 1, "x.npy: is not a .npy file");
    write_file("x.npy", "PK\3\4 and so on", 14);
    expect_error(show, 1, ".npz");
}

static void appended_arrays_are_named_by_their_places(void **state) {
    (void)state;
    write_npy("odd.npy", "|u1", "(3,)", "\1\2\3", 3);
    const transcript *const first =
        run("cat a.npy odd.npy a.npy >x.npy && einkern einsum ii x.npy");
    assert_string_equal(first->out, "5.0\n");
    expect_contains(first->err, "warning: x.npy: ignoring what follows its first array");
    expect_output("einkern einsum ii,j,kk x.npy:0 x.npy:1 x.npy:2", "[25.0 50.0 75.0]\n");
    expect_output("cat x.npy | einkern einsum ii,j -:0 -:1", "[ 5.0 10.0 15.0]\n");
    expect_output("einkern info x.npy:1", "u8          3 B  (3,)                     1\n");
    expect_error("head -c -1 x.npy | einkern einsum ii -:2", 1, "truncated");
    const transcript *const ran = run("echo >>a.npy; einkern einsum ii a.npy");
    assert_string_equal(ran->out, "5.0\n");
    expect_contains(ran->err, "warning: a.npy: ignoring what follows its last array");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLI_TEST(every_type_is_read_in_both_byte_orders_and_written_back),
        CLI_TEST(versions_1_to_3_are_read_and_later_ones_refused),
        CLI_TEST(fortran_order_runs_down_the_first_axis),
        CLI_TEST(other_writers_spellings_of_the_header_are_read),
        CLI_TEST(a_vector_is_written_as_numpy_writes_it),
        CLI_TEST(scalars_and_empty_arrays_survive_a_round_trip),
        CLI_TEST(rank_64_is_the_limit),
        CLI_TEST(missing_elements_are_an_error_with_the_name_and_both_sizes),
        CLI_TEST(a_file_cut_anywhere_is_refused),
        CLI_TEST(huge_claims_are_refused_before_any_allocation),
        CLI_TEST(types_that_are_not_numbers_are_refused_by_name),
        CLI_TEST(a_damaged_header_says_what_was_expected),
        CLI_TEST(other_kinds_of_file_are_named),
        CLI_TEST(appended_arrays_are_named_by_their_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
