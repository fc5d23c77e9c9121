/* Networks: their JSON files, their labels, the flags for their order, and their slices. */
#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define CHAIN_SIZES "\"size_dict\": {\"i\": 11, \"j\": 3, \"k\": 13, \"l\": 101}"
#define CHAIN "{\"inputs\": [\"ij\", \"jk\", \"kl\"], \"output\": \"il\", " CHAIN_SIZES "}"

static void write_text(const char *path, const char *text) {
    write_file(path, text, strlen(text));
}

/* What a line prints, which must succeed. */
static const char *output_of(const char *line) {
    const transcript *const ran = run("%s", line);
    if (ran->status != 0)
        fail_msg("%s\nexited with %d and printed\n%s", line, ran->status, ran->err);
    return ran->out;
}

/* A product of `count` square matrices, whose labels are the integers from 0. */
static void write_chain(const char *path, int count, int extent) {
    FILE *const file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "{\"output\": [0, %d], \"inputs\": [", count);
    for (int i = 0; i < count; i++)
        fprintf(file, "%s[%d, %d]", i ? ", " : "", i, i + 1);
    fputs("], \"size_dict\": {", file);
    for (int i = 0; i <= count; i++)
        fprintf(file, "%s\"%d\": %d", i ? ", " : "", i, extent);
    fputs("}}", file);
    assert_int_equal(fclose(file), 0);
}

static void a_file_gives_what_its_spec_does_however_it_was_saved(void **state) {
    (void)state;
    static const char *const files[] = {
        CHAIN, "\xef\xbb\xbf" CHAIN "\r\n\r\n",
        "{\r\n\t\"name\": {\"inputs\": 1},\r\n\t\"size_dict\": {\"l\": 1.01e2, \"k\": 13.0, "
        "\"\\u006a\": 3, \"i\": 11, \"z\": 5},\r\n\t\"output\": [\"i\", \"\\u006c\"],\r\n"
        "\t\"inputs\": [[\"i\", \"j\"], \"jk\", [\"k\", \"l\"]]\r\n}",
        ("{\"format_string\": \"ij,jk,kl->il\", \"shapes\": [[11, 3], [3, 13.0], [13, 101]], "
         "\"paths\": {}}")};
    static char expected[sizeof((transcript *)0)->out];
    snprintf(expected, sizeof expected, "%s",
             output_of("einkern explain 'ij,jk,kl->il' --sizes i=11,j=3,k=13,l=101 --json"));
    assert_int_equal(json_number(expected, "flops"), 2 * (3 * 13 * 101 + 11 * 3 * 101));
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        write_text("n.json", files[i]);
        expect_output("einkern explain n.json --json", expected);
    }
    expect_output("iconv -f UTF-8 -t UTF-16 n.json | einkern explain - --json", expected);
}

static void an_argument_is_a_file_only_if_it_cannot_be_a_spec(void **state) {
    (void)state;
    write_text("N.JSON", CHAIN);
    write_text("ij", CHAIN);
    expect_contains(output_of("einkern explain N.JSON"), "N.JSON in f64: 3 tensors -> (11, 101)\n");
    expect_contains(output_of("einkern bench ./ij --dtype f32"), "./ij in f32: 3 tensors");
    expect_contains(output_of("einkern explain ij --sizes i=2,j=3"), "(2, 3) -> (2, 3)");
    expect_contains(output_of("einkern explain ...json --sizes ...=7,j=2,s=3,o=4,n=5"),
                    "(7, 2, 3, 4, 5)");
    expect_error("einkern explain N.JSON --sizes i=2", 2, "'N.JSON' is a file");
    expect_error("einkern explain absent.json", 1, "cannot read absent.json");
    expect_error("einkern_bare explain N.JSON", 1, "libcjson-dev");
}

static void labels_keep_their_names_and_stay_text(void **state) {
    (void)state;
    write_text("n.json", "{\"inputs\": [[\"row\", -7], [\"-7\", \"\\ud83d\\ude00\"], "
                         "[\"😀\", \"\\u001b[2J\\\"\"]], \"output\": [\"row\", \"\\u001b[2J\\\"\"], "
                         "\"size_dict\": {\"row\": 11, \"-7\": 3, \"😀\": 13, "
                         "\"\\u001b[2J\\\"\": 1001}}");
    const char *out = output_of("einkern explain n.json --memory-limit 256");
    expect_contains(out, "-7 😀");
    expect_contains(out, "\\x1b[2J\"");
    assert_null(strchr(out, '\033'));
    out = output_of("einkern explain n.json --memory-limit 256 --json");
    expect_contains(out, "\"spec\": \"row -7,-7 😀,😀 \\u001b[2J\\\"->row \\u001b[2J\\\"\"");
    assert_null(strchr(out, '\033'));
}

static void a_file_may_have_one_or_two_tensors(void **state) {
    (void)state;
    write_text("n.json", "{\"inputs\": [\"ij\", \"jk\"], \"output\": \"ki\", " CHAIN_SIZES "}");
    expect_contains(output_of("einkern explain n.json"), "(11, 3), (3, 13) -> (13, 11)\nfolded");
    write_text("n.json", "{\"inputs\": [[]], \"output\": [], \"size_dict\": {}}");
    expect_contains(output_of("einkern explain n.json"), "() -> ()\n");
}

#define WITH_SIZES(sizes) "{\"inputs\": [\"ij\"], \"output\": \"\", \"size_dict\": {" sizes "}}"
#define WITH_TERMS(inputs, output)                                                                 \
    "{\"inputs\": " inputs ", \"output\": " output ", " CHAIN_SIZES "}"
#define WITH_SHAPES(spec, shapes) "{\"format_string\": \"" spec "\", \"shapes\": " shapes "}"

static void a_wrong_file_is_named_with_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"[1]", "is not a network"},
        {"{\"inputs\": [\"ij\"],\n\"size_dict\": {\"i\": 2}", "truncated"},
        {"{\"inputs\": [\"i", "truncated"},
        {"{\n'inputs': []}", "bad JSON on line 2"},
        {"{\"inputs\": [],}\n", "bad JSON at the end of line 1"},
        {CHAIN CHAIN, "bad JSON on line 1"},
        {"{\"inputs\": [\"i\"], " CHAIN_SIZES "}", "has no \"output\""},
        {WITH_TERMS("[\"i\"], \"inputs\": [\"j\"]", "[]"), "has \"inputs\" twice"},
        {WITH_SIZES("\"i\": 2"), "\"size_dict\" has no size for 'j', a label of input 0"},
        {WITH_SIZES("\"i\": 2, \"j\": 3, \"\\u0069\": 2"), "\"size_dict\" has 'i' twice"},
        {WITH_SIZES("\"i\": 2, \"j\": -3"), "the extent of 'j' is negative"},
        {WITH_SIZES("\"i\": 2.5, \"j\": 3"), "the extent of 'i' is not a whole number"},
        {WITH_SIZES("\"i\": 1e300, \"j\": 3"), "the extent of 'i' is above 2^53 - 1"},
        {WITH_SIZES("\"\\u001b\": \"2\""), "the extent of '\\x1b' is not a number"},
        {WITH_SIZES("\"i\\u0000\": 2, \"j\": 3"), "is not a network in JSON: it has a NUL"},
        {WITH_SIZES("\"\xe9\": 2"), "line 1 is not UTF-8"},
        {WITH_TERMS("[]", "[]"), "\"inputs\" must be a list of 1 to"},
        {WITH_TERMS("[\"i\", 3]", "[]"), "input 1 must be a list of labels"},
        {WITH_TERMS("[[1.5]]", "[]"), "input 0 has a label that is neither"},
        {WITH_TERMS("[\"iiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiii\"]",
                    "[]"),
         "input 0 has more than 64 labels"},
        {WITH_TERMS("[\"ij\"]", "\"k\""), "the output has 'k', which is in no input"},
        {WITH_TERMS("[\"ij\"]", "\"ii\""), "the output has 'i' twice"},
        {WITH_SHAPES("i,j", "[[2]]"), "\"format_string\" has 2 inputs, but \"shapes\" has 1"},
        {WITH_SHAPES("i,j", "[[2], [-2]]"), "an extent of input 1 is negative"},
        {WITH_SHAPES("i,j", "[2, 2]"), "the shape of input 0 must be a list"},
        {WITH_SHAPES("i?", "[[2]]"), "'?' is not a label"},
        {WITH_SHAPES("i,i,i", "[[2], [2], [3]]"), "label 'i'"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char message[128];
        snprintf(message, sizeof message, "einkern: n.json: %s", cases[i][1]);
        write_text("n.json", cases[i][0]);
        expect_error("einkern explain n.json", 1, message);
    }
}

static void digits_and_any_letters_are_labels(void **state) {
    (void)state;
    expect_output("einkern einsum '0α,α😀,😀0' a.npy a.npy a.npy", "155.0\n");
    expect_output("echo 1,2 >x.csv; einkern einsum 'é,é7->7' x.csv a.npy", "[ 7.0 10.0]\n");
    expect_contains(output_of("einkern explain '0α,α😀' --sizes '😀=5, 0=3, α=7'"),
                    "0α,α😀 in f64: (3, 7), (7, 5) -> (3, 5)\n");
    expect_error("einkern explain αβ --sizes α=2", 2, "no size for 'β'");
    expect_error("einkern explain α --sizes α=2,語=3", 2, "'語', which is not in the spec");
    expect_error("einkern explain α --sizes α=2,α=3", 2, "'α' twice");
}

/* From the left, this chain takes fewer FLOPs, but holds 3 * 37 elements in place of 5 * 21. */
static void the_flags_choose_what_the_order_minimises(void **state) {
    (void)state;
    const char *const line = "einkern explain ij,jk,kl --json --sizes i=3,j=5,k=37,l=21";
    const char *out = run("%s --minimize flops --effort 0.01", line)->out;
    assert_int_equal(json_number(out, "flops"), 2 * (3 * 5 * 37 + 3 * 37 * 21));
    out = run("%s --minimize size", line)->out;
    assert_int_equal(json_number(out, "flops"), 2 * (5 * 37 * 21 + 3 * 5 * 21));
    expect_output("einkern einsum ij,jk,ki a.npy a.npy a.npy --effort=0.01 --minimize=time",
                  "155.0\n");
    expect_error("einkern explain i --minimize bytes", 2, "time, flops or size, not 'bytes'");
    expect_error("einkern explain i --effort -1", 2, "--effort takes a number of seconds");
    expect_error("einkern explain i --effort nan", 2, "--effort takes a number of seconds");
    expect_error("einkern explain i --effort 5s", 2, "not '5s'");
}

/* Every order has an intermediate with "wide", which alone is too long for the limit. */
static void explain_shows_the_slices_that_a_memory_limit_calls_for(void **state) {
    (void)state;
    write_text("n.json",
               "{\"inputs\": [[\"wide\"], [\"wide\"], [\"wide\"]], \"output\": [\"wide\"], "
               "\"size_dict\": {\"wide\": 1001}}");
    const char *out = output_of("einkern explain n.json --json");
    expect_contains(out, "\"slices\": 1, \"slicing_factor\": 1, \"sliced\": []");
    assert_true(fabs(json_number(out, "log2_largest") - log2(1001)) < 1e-3);
    assert_null(strstr(output_of("einkern explain n.json"), "runs"));

    out = output_of("einkern explain n.json --memory-limit 1K --json");
    expect_contains(out, "\"sliced\": [{\"label\": \"wide\", \"width\": ");
    const double width = json_number(out, "width"), slices = ceil(1001 / width);
    assert_true(8 * width <= 1024);
    assert_true(json_number(out, "slices") == slices && json_number(out, "runs") == slices);

    char text[64];
    snprintf(text, sizeof text, "\nsliced     wide (width %.0f)\n", width);
    out = output_of("einkern explain n.json --memory-limit 1K");
    expect_contains(out, text);
    expect_contains(out, " times the FLOPs");
    expect_contains(out, " runs ");
    expect_contains(output_of("einkern bench n.json --memory-limit 1K"), "\nsliced     wide");
}

/* Each of the two products of matrices of side 2^25 takes 2^76 FLOPs. */
static void a_hopeless_network_is_explained_but_not_timed(void **state) {
    (void)state;
    write_chain("n.json", 3, 1 << 25);
    const char *out = output_of("einkern explain n.json");
    expect_contains(out, "FLOPs      2^77.0 in f64\n");
    expect_contains(out, "strategy   order");
    expect_contains(out, " 2^76.0 ");
    out = output_of("einkern explain n.json --json");
    expect_contains(out, "\"flops\": 9223372036854775807,");
    assert_true(fabs(json_number(out, "log2_unsliced_flops") - 77) < 1e-3);
    expect_error("einkern bench n.json", 1, "n.json: the best order found needs");

    write_chain("n.json", 3, INT32_MAX); /* no input of which can be addressed */
    expect_contains(output_of("einkern explain n.json"), "FLOPs      2^95.0 in f64\n");
}

static void a_file_may_have_100000_tensors(void **state) {
    (void)state;
    write_chain("n.json", 100000, 3);
    const char *const out = output_of("einkern explain n.json --ordering greedy >all && head all");
    expect_contains(out, "100000 tensors -> (3, 3)\nFLOPs      5.40M");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLI_TEST(a_file_gives_what_its_spec_does_however_it_was_saved),
        CLI_TEST(an_argument_is_a_file_only_if_it_cannot_be_a_spec),
        CLI_TEST(labels_keep_their_names_and_stay_text),
        CLI_TEST(a_file_may_have_one_or_two_tensors),
        CLI_TEST(a_wrong_file_is_named_with_the_cause),
        CLI_TEST(digits_and_any_letters_are_labels),
        CLI_TEST(the_flags_choose_what_the_order_minimises),
        CLI_TEST(explain_shows_the_slices_that_a_memory_limit_calls_for),
        CLI_TEST(a_hopeless_network_is_explained_but_not_timed),
        CLI_TEST(a_file_may_have_100000_tensors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
