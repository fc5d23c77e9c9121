/* Text matrices as people save them: the same numbers, or an error with the line and the cause. */
#include "harness.h"

#include <stdio.h>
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
        "sep=;\n1,5;-2;;\n\n3;0,25;;\n;;;\n",
        "Run A,\n,\n1.5,-2\n3,0.25\n,\n",
        "Run A,\n,\na,b\n1.5,-2\n3,0.25\n",
        "Results\n1.5 -2\n3 0.25\n",
        "*****\nRun -- final\n*****\nx y\n---- ----\n1.5 -2\n3 0.25\n",
        "########\n## 2 2\n1.5 -2 ## first\n#### second ####\n3 0.25\n########\n",
        "#,a,b\nNA,EU\n1.5,-2\n#1,2\n3,0.25\n",
        "# name: run\n# type: covariance matrix\n1.5 -2\n3 0.25\n",
        ("# Created by Octave 9\n# name: a\n# type: matrix\n# rows: 2\n# columns: 2\n 1.5 -2\n 3 "
         "0.25\n\n\n"),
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

static void expect_refusals(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        write_file("x.csv", cases[i][0], strlen(cases[i][0]));
        const transcript *const ran = run("einkern einsum ij x.csv");
        if (ran->status != 1 || *ran->out || !strstr(ran->err, cases[i][1]))
            fail_msg("%s\ngave\n%s%sin place of\n%s", cases[i][0], ran->out, ran->err, cases[i][1]);
    }
}

static void the_labels_that_pandas_and_r_put_before_rows_are_left_out(void **state) {
    (void)state;
    static const char *const tables[] = {
        /* pandas */
        ",a,b\n0,1.5,2.5\n1,3.5,4.5\n",
        ";a;b\r\n0;1,5;2,5\r\n1;3,5;4,5\r\n",
        "\ta\tb\n7 8\t1.5\t2.5\n9 10\t3.5\t4.5\n",
        "|a|b\nx|1.5|2.5\ny|3.5|4.5\n",
        " a b\n3 1.5 2.5\n7 3.5 4.5\n",
        ",0,1\n0,1.5,2.5\n1,3.5,4.5\n",
        " 0 1\n0 1.5 2.5\n1 3.5 4.5\n",
        ",2020,2021\n0,1.5,2.5\n1,3.5,4.5\n",
        ",0.1,0.2\nx,1.5,2.5\ny,3.5,4.5\n",
        ",2020-01-01,2020-01-02\n5,1.5,2.5\n9,3.5,4.5\n",
        ",a,b\n2020-01-01 10:00:00,1.5,2.5\n2020-01-02 10:00:00,3.5,4.5\n",
        ",a,b\n\"Smith, J\",1.5,2.5\nNA,3.5,4.5\n",
        ",a,b\n####,1.5,2.5\n####,3.5,4.5\n",
        "Unnamed: 0,a,b\n0,1.5,2.5\n1,3.5,4.5\n",
        ",Unnamed: 0.1,Unnamed: 0,0,1\n0,0,0,1.5,2.5\n1,1,1,3.5,4.5\n",
        ",,a,b\nx,0,1.5,2.5\nx,1,3.5,4.5\n",
        "  a b\n0 0 1.5 2.5\n0 1 3.5 4.5\n",
        ",A,A\n,x,y\n0,1.5,2.5\n1,3.5,4.5\n",
        ",A,A\n,0,1\nid,,\n0,1.5,2.5\n1,3.5,4.5\n",
        "     a    b\n4  1.5  2.5\n8  3.5  4.5\n",
        "|    |   a |   b |\n|---:|----:|----:|\n|  0 | 1.5 | 2.5 |\n|  1 | 3.5 | 4.5 |\n",
        /* R */
        "\"\",\"a\",\"b\"\n\"1\",1.5,2.5\n\"2\",3.5,4.5\n",
        "\"\";\"7\";\"8\"\n\"3\";1,5;2,5\n\"9\";3,5;4,5\n",
        "\"\" \"a\" \"b\"\n\"1\" 1.5 2.5\n\"2\" 3.5 4.5\n",
        "\"a\" \"b\"\n\"3\" 1.5 2.5\n\"7\" 3.5 4.5\n",
        "\"2020\" \"2021\"\n\"1\" 1.5 2.5\n\"2\" 3.5 4.5\n",
        "a\tb\n1\t1.5\t2.5\n2\t3.5\t4.5\n",
        "a b\nx 1.5 2.5\ny 3.5 4.5\n",
        "V1 V2\n3 1.5 2.5\n7 3.5 4.5\n",
        "\"1\" 1.5 2.5\n\"2\" 3.5 4.5\n",
        "...1,a,b\n1,1.5,2.5\n2,3.5,4.5\n",
        /* A spreadsheet, with a title and a margin. */
        "Run A,,,\n,,,\n,,a,b\n,x,1.5,2.5\n,y,3.5,4.5\n,,,\n",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        expect_values(tables[i], "", "[2, 2], \"values\": [[1.5, 2.5], [3.5, 4.5]]");
    expect_values(",0\n0,1.5\n1,2.5\n", "", "[[1.5], [2.5]]");
    expect_values("\"x\"\n\"1\" 1.5\n\"2\" 2.5\n", "", "[[1.5], [2.5]]");
    expect_values(",a\n0.5,9007199254740993\n", "", "[[9007199254740993]]");
}

static void a_first_column_of_numbers_stays_where_nothing_makes_it_labels(void **state) {
    (void)state;
    expect_values("1,5\n2,5\n", "", "[[1.0, 5.0], [2.0, 5.0]]");
    expect_values("0,1\n1,0\n", "", "[[0.0, 1.0], [1.0, 0.0]]");
    expect_values("t,x\n0,1.5\n1,2.5\n", "", "[[0.0, 1.5], [1.0, 2.5]]");
    expect_values("a,b,c\nm,,s\n1,2,3\n", "", "[[1.0, 2.0, 3.0]]");
    expect_values("Title,\n0,1.5\n1,2.5\n", "", "[[0.0, 1.5], [1.0, 2.5]]");
    expect_values("My matrix\n1 2 3\n4 5 6\n", "", "[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]");
    expect_values(" My matrix\n 1 2 3\n 4 5 6\n", "", "[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]");
    expect_values("   x y\n1.5 10\n2.5 20\n", "", "[[1.5, 10.0], [2.5, 20.0]]");
}

static void what_may_be_labels_or_numbers_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {",2.5\n3.5,4.5\n", "line 1: cell 1 is empty; if the first column is an index"},
        {",0,1\n,1,0\n", "line 1: cell 1 is empty"},
        {",,1\nx,1.5,2.5\n", "line 1: cell 1 is empty"},
        {"a b\n1 1.5 2.5\n2 3.5 4.5\n", "line 2: cell 1, '1', may be a label"},
        {"a,b\n1,2,3\n4,5,6\n", "line 1: names 2 columns, but the rows have 3"},
        {"name,a\nx,1.5\n", "line 2: cell 1, 'x', is not a number; if the column holds labels"},
        {"Prices\n$5,1\n$6,2\n", "line 2: cell 1, '$5', is not a number"},
        {"\"3\" 1.5\n\"7\" 2.5\n", "line 1: cell 1, '3', is in the only column in quotes"},
        {"\"2020\",\"2021\"\n3,4\n", "line 1: is the only line in quotes"},
        {",A,B\n,5,6\n0,1.5,2.5\n", "line 2: cell 1 is empty, so this may be a second header"},
        {"      a    b\nid\n0   1.5  2.5\n", "line 2: cell 1, 'id', may name an index"},
        {"k,A,A\nl,x,y\nid,,\n0,1.5,2.5\n1,3.5,4.5\n", "line 3: cell 1, 'id', may name an index"},
        {",a\nx,1.5\n#2,2.5\n", "line 3: cell 1, '#2', may be a label or begin a comment"},
        {",a\n0,1.5\n1,2.5\nTotal,4\n", "line 4: cell 1, 'Total', is unlike the other labels"},
        {"k,,a\n0,0,1.5\n", "line 1: cell 2 is empty, so its column may hold labels"},
        {"Unnamed: 0,Unnamed: 1\n1,2\n", "line 1: names no column"},
    };
    expect_refusals(cases, COUNT_OF(cases));
}

static void a_row_or_a_column_of_missing_values_never_vanishes(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"1.5,2.5\n,\n3.5,4.5\n", "line 2: has 0 numbers, but line 1 has 2: cell 1 is empty"},
        {"1.5\t2.5\n\t\n3.5\t4.5\n", "line 2: has 0 numbers"},
        {"1.5 2.5\n \n3.5 4.5\n", "line 2: has 0 numbers"},
        {";\n1,5;2,5\n", "line 1: has 0 numbers"},
        {"a,b\n,\n1.5,2.5\n", "line 2: has 0 numbers"},
        {"1.5\n\n2.5\n", "line 2: has 0 numbers"},
        {"\n1.5\n2.5\n", "line 1: has 0 numbers"},
        {"x\n\n1.5\n", "line 2: has 0 numbers"},
        {"x\n\"\"\n1.5\n", "line 2: has 0 numbers"},
        {"x\n\"\"\n1,5\n", "line 2: has 0 numbers"},
        {"1.5\n\"\"\n", "line 2: has 0 numbers"},
        {",a,b\nx,,\ny,1.5,2.5\n", "line 2: has 0 numbers, but line 1 names 2: cell 2 is empty"},
        {",a,b\n0,1.5,2.5\n1,,\n", "line 3: has 0 numbers"},
        {",a,b\n0,1.5,\n1,3.5,\n", "line 2: has 1 number, but line 1 names 2: cell 3 is empty"},
        {" a b\n3  2.5\n7  4.5\n", "line 2: has 1 number, but line 1 names 2"},
        {"\"a\" \"b\"\n\"x\" NA NA\n\"y\" 1 2\n", "line 2: cell 2, 'NA', is not a number"},
        {"\"a\" \"b\"\n\"1\"  \n\"2\" 1 2\n", "line 3: has 3 numbers, but line 2 has 1"},
        {"--,--\n1.5,2.5\n", "line 1: cell 1, '--', is not a number"},
        {"a,b\n-----,-----\n1.5,2.5\n", "line 2: cell 1, '-----', is not a number"},
        {". .\n1.5 2.5\n", "line 1: cell 1, '.', is not a number"},
        {"\xe2\x80\x94\n1.5\n", "line 1: cell 1, '\xe2\x80\x94', is not a number"},
        {"missing,missing\n1.5,2.5\n", "line 1: cell 1, 'missing', is not a number"},
        {"x\n\xef\xbc\x91\n2\n", "line 2: cell 1, '\xef\xbc\x91', is not a number"},
    };
    expect_refusals(cases, COUNT_OF(cases));
    static const char *const columns[] = {"1.5\n2.5\n\n\n", "1.5\r\r\n2.5\r\r\n",
                                          "####\n# x\n####\n\n1.5\n\n# y\n2.5\n"};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        expect_values(columns[i], "", "[[1.5], [2.5]]");
}

static void a_value_that_a_spreadsheet_has_lost_is_no_comment(void **state) {
    (void)state;
    static const char *const marks[] = {"####",
                                        "##",
                                        "#N/A",
                                        "#N/D",
                                        "#NV",
                                        "#REF!",
                                        "#DIV/0!",
                                        "#NAME?",
                                        "#\302\241NUM!",
                                        "Err:502",
                                        "#\xd0\x9d/\xd0\x94"};
    static const struct {
        const char *format;
        int line, cell;
    } places[] = {{"1.5,2.5\n%s,4.5\n5.5,6.5\n", 2, 1},
                  {"%s;4,5\n1,5;2,5\n", 1, 1},
                  {"a\tb\n%s\t4.5\n1.5\t2.5\n", 2, 1},
                  {"1.5 2.5\n%s 4.5\n", 2, 1},
                  {"%s 4.5\n", 1, 1},
                  {"1.5,%s\n", 1, 2},
                  {"1.5 %s\n", 1, 2},
                  {"%s\n1.5\n", 1, 1},
                  {"1.5\n%s\n", 2, 1},
                  {",a\n0,%s\n1,2.5\n", 2, 2}};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        for (size_t j = 0; j < COUNT_OF(places); j++) {
            const char *const format = places[j].format, *const hole = strstr(format, "%s");
            char text[64], message[64];
            snprintf(text, sizeof text, "%.*s%s%s", (int)(hole - format), format, marks[i],
                     hole + 2);
            snprintf(message, sizeof message, "line %d: cell %d, '%s', is not a number",
                     places[j].line, places[j].cell, marks[i]);
            expect_refusals((const char *const[][2]){{text, message}}, 1);
        }
}

static void octave_s_types_that_are_not_rows_of_numbers_are_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"# name: a\n# type: sparse matrix\n# nnz: 2\n# rows: 2\n# columns: 3\n1 1 5\n2 2 6\n",
         "line 2: Octave's type 'sparse matrix'"},
        {"# type: float diagonal matrix\n# rows: 2\n# columns: 2\n1\n1\n",
         "'float diagonal matrix'"},
        {"# type: permutation matrix\n# size: 2\n# orient: c\n1\n0\n", "'permutation matrix'"},
        {"# type: double_range\n# base, limit, increment\n1 5 1\n", "'double_range'"},
        {"# type: complex matrix\n# rows: 1\n# columns: 1\n (1,2)\n", "'complex matrix'"},
        {"# type: sq_string\n# elements: 1\n# length: 3\n123\n", "'sq_string'"},
        {"# type: int32 matrix\n# ndims: 2\n 1 2\n 3\n 4\n", "'int32 matrix' with ndims"},
        {"# Created by Octave 9\n# type: function handle\n1\n", "'function handle'"},
        {"# name: a\n# type: scalar\n1\n\n\n# name: b\n# type: scalar\n2\n",
         "line 7: begins a second of Octave's variables"},
        {"# type: matrix\n# rows: 3\n# columns: 2\n 1 2\n 3 4\n",
         "declare 3 by 2 numbers, but it has 2 by 2"},
    };
    expect_refusals(cases, COUNT_OF(cases));
}

static void what_could_be_misread_is_refused_with_its_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"1,2,3\n4,,6\n", "x.csv: line 2: cell 2 is empty"},
        {"1\t2\t3\r\n\r\n4\t\t6\r\n", "line 3: cell 2 is empty"},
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
    expect_refusals(cases, COUNT_OF(cases));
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
        CLI_TEST(the_labels_that_pandas_and_r_put_before_rows_are_left_out),
        CLI_TEST(a_first_column_of_numbers_stays_where_nothing_makes_it_labels),
        CLI_TEST(what_may_be_labels_or_numbers_is_refused),
        CLI_TEST(a_row_or_a_column_of_missing_values_never_vanishes),
        CLI_TEST(a_value_that_a_spreadsheet_has_lost_is_no_comment),
        CLI_TEST(octave_s_types_that_are_not_rows_of_numbers_are_refused_by_name),
        CLI_TEST(what_could_be_misread_is_refused_with_its_line),
        CLI_TEST(the_decimal_mark_can_be_given),
        CLI_TEST(a_row_or_a_column_is_a_vector_where_the_spec_wants_one),
        CLI_TEST(text_is_written_by_its_extension_if_it_can_hold_the_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
