/* Text matrices as people save them: the same numbers, or an error with the line and the cause. */
#include "harness.h"

#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static void expect_values(const char *text, const char *flags, const char *values) {
    write_file("x.csv", text, strlen(text));
    const transcript *const ran = run("einkern einsum ij x.csv --json %s", flags);
    if (ran->status != 0 || *ran->err || !strstr(ran->out, values))
        fail_msg("%s\nwas read as\n%s%s", text, ran->out, ran->err);
}

static void every_spelling_of_a_matrix_gives_the_same_values(void **state) {
    (void)state;
    static const char *const spellings[] = {
        "1.5,-2\n3,0.25\n",
        "\357\273\2771.5,-2\r\n3,0.25",
        "1.5,-2\r3,0.25\r",
        "1,5;-2\n3;0,25\n",
        "sep=;\n1,5;-2;;\n;;;\n3;0,25;;\n",
        "1,5\t-2\n3\t0,25\t\n",
        "1,5 -2\n3 0,25\n",
        "\"1,5\",\"-2\"\n\"3\",\"0,25\"\n",
        "\"1.5\" \"-2\"\n\"3\" \"0.25\"\n",
        "Results of run 7\n\n\"first, in m\",x2\n1.5, -2,\n\n3, .25,\n",
        "# 2 by 2\n  1.5   -2. # the first\n#3 4\n\t+3\t2.5E-01\n",
        "1.5D+00|\342\210\2222\n3\xc2\xa0|25d-2\n",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        expect_values(spellings[i], "",
                      "\"f64\", \"shape\": [2, 2], \"values\": [[1.5, -2.0], [3.0, 0.25]]");
    expect_values("\357\273\2771,2", "", "[[1.0, 2.0]]");
    expect_values("NaN,-INF,Infinity,TRUE,false", "",
                  "[[\"NaN\", \"-Infinity\", \"Infinity\", 1.0, 0.0]]");
    expect_values("(1+-2j),3i,4", "", "[[[1.0, -2.0], [0.0, 3.0], [4.0, 0.0]]]");
    expect_values("9007199254740993,1", "",
                  "\"i64\", \"shape\": [1, 2], \"values\": [[9007199254740993, 1]]");
    expect_values("0,1,2\n3,4,5\n", "", "[[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]");
    expect_output("printf '1,2\\r\\n' | iconv -t UTF-16 | einkern einsum ij -", "[[1.0 2.0]]\n");
}

static void what_could_be_misread_is_refused_with_its_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"1,2,3\n4,,6\n", "x.csv: line 2: cell 2 is empty"},
        {"1\t2\t3\r\n\r\n4\t\t6\r\n", "line 3: cell 2 is empty"},
        {",0,1\n0,1.5,2.5\n", "line 1: cell 1 is empty; if the first column is an index"},
        {"1,2,3\n4,5,\n", "line 2: has 2 numbers, but line 1 has 3"},
        {"a b\n1 2\n3 4 5\n", "line 3: has 3 numbers, but line 2 has 2"},
        {"1.5\n\"\"\n2.5\n", "line 2: has 0 numbers"},
        {"a,b,c\n1,2,\n3,4,\n", "line 1: names 3 columns, but the rows have 2"},
        {"1,x\n3,4\n", "line 1: cell 2, 'x', is not a number"},
        {"NA,NA\n3,4\n", "line 1: cell 1, 'NA', is not a number"},
        {"1.2.3\n4\n", "line 1: cell 1, '1.2.3', is not a number"},
        {"$5\n4\n", "line 1: cell 1, '$5', is not a number"},
        {"1,2\n#N/A,4\n", "line 2: cell 1, '#N/A', is not a number"},
        {"1,2\n#DIV/0!,4\n", "line 2: cell 1, '#DIV/0!', is not a number"},
        {"1,2\n3,4\nTotal,6\n", "line 3: cell 1, 'Total', is not a number"},
        {"1,2\n0x10,4\n", "'0x10', is not a number"},
        {"1,2\n1e999,4\n", "'1e999', is not a number"},
        {"1,2\n\"3,4\n", "line 2: cell 1, '\"3,4', is not a number"},
        {"1;2\n1.234,5;4\n", "line 2: cell 1, '1.234,5', is not a number"},
        {"1,5;2\n1.234;4\n", "line 2: '1.234' and line 1's '1,5' differ in their decimal marks"},
        {"1;2\n1.234;4\n", "line 2: the '.' in '1.234' is ambiguous"},
        {"\"1,234\",2\n", "line 1: the ',' in '1,234' is ambiguous"},
        {"1\n2,5\n", "line 2: the ',' in '2,5' is ambiguous"},
        {"2,5\n1\n", "if the commas are decimal, say --decimal ,"},
        {"0,1\n1.5,2.5\n", "line 1: counts from 0, as a header from pandas does"},
        {"1,2\n\033[2J,4\n", "'\\x1b[2J', is not a number"},
        {"a,b\n# nothing\n", "x.csv: has no numbers"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file("x.csv", cases[i][0], strlen(cases[i][0]));
        expect_error("einkern einsum ij x.csv", 1, cases[i][1]);
    }
}

static void the_decimal_mark_can_be_given(void **state) {
    (void)state;
    expect_values("2,5\n1\n", "--decimal ,", "[[2.5], [1.0]]");
    expect_values("1.234;4\n", "--decimal .", "[[1.234, 4.0]]");
    expect_error("einkern einsum ij x.csv --decimal ,", 1, "line 1: '1.234' has a '.'");
    expect_error("einkern einsum ij x.csv --decimal comma", 2, "--decimal takes . or ,");
}

static void a_row_or_a_column_is_a_vector_where_the_spec_wants_one(void **state) {
    (void)state;
    expect_output("echo 5,6 >row; printf '1\\n10\\n' >column; echo 2 >one; "
                  "einkern einsum 'i,ij,j,' row a.npy column one",
                  "726.0\n");
    expect_output("einkern matmul a.npy column -o - --format tsv", "21.0\n43.0\n");
}

static void text_is_written_by_its_extension_if_it_can_hold_the_result(void **state) {
    (void)state;
    expect_output("einkern einsum ji a.npy -o x.csv && cat x.csv", "1.0,3.0\n2.0,4.0\n");
    expect_error("einkern einsum ij,kl a.npy a.npy -o x.csv", 2, "text holds 2 axes");
    expect_error("einkern einsum ij a.npy -o x.csv:a", 2, "a .csv file has no names");
    expect_error("einkern einsum ij a.npy -o x.csv --format xls", 2, "--format takes");
    expect_output("einkern einsum 'ij->i' x.csv -o x.csv --dtype i8 && cat x.csv", "4\n6\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLI_TEST(every_spelling_of_a_matrix_gives_the_same_values),
        CLI_TEST(what_could_be_misread_is_refused_with_its_line),
        CLI_TEST(the_decimal_mark_can_be_given),
        CLI_TEST(a_row_or_a_column_is_a_vector_where_the_spec_wants_one),
        CLI_TEST(text_is_written_by_its_extension_if_it_can_hold_the_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
