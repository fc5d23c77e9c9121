/* The command line itself, and the commands that take no files. */
#include "harness.h"

#include <einkern/version.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const commands[] = {"einsum",  "matmul", "explain", "bench",
                                       "devices", "check",  "params"};

static void every_command_is_listed_and_has_help_with_examples(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        char text[64];
        snprintf(text, sizeof text, "\n  %s ", commands[i]);
        expect_contains(run("einkern --help")->out, text);

        const transcript *const ran = run("einkern %s -h", commands[i]);
        assert_int_equal(ran->status, 0);
        snprintf(text, sizeof text, "Examples:\n  einkern %s", commands[i]);
        expect_contains(ran->out, text);
    }
}

static void the_version_is_that_of_the_library(void **state) {
    (void)state;
    char text[64];
    snprintf(text, sizeof text, "einkern %d.%d.%d\n", EK_VERSION_MAJOR, EK_VERSION_MINOR,
             EK_VERSION_PATCH);
    expect_output("einkern --version", text);
}

static void a_wrong_command_line_exits_with_2_and_names_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"einkern", "Usage:"},
        {"einkern multiply", "unknown command 'multiply'"},
        {"einkern devices --thread=2", "unknown flag '--thread'"},
        {"einkern devices --json=yes", "--json takes no value"},
        {"einkern devices --threads", "--threads needs a value"},
        {"einkern devices --threads -1", "not '-1'"},
        {"einkern devices --threads 4294967297", "not '4294967297'"},
        {"einkern devices --dtype f33", "unknown type 'f33'"},
        {"einkern devices --param no_such_size=1", "no_such_size"},
        {"einkern devices -o c.npy", "takes no -o"},
        {"einkern devices --small", "takes no --small"},
        {"einkern check nothing", "no check has 'nothing'"},
        {"einkern devices --backend opencl:gpu=1", "no option 'gpu'; it has: device"},
        {"einkern devices --backend auto:device=1", "it has: backend"},
        {"einkern einsum ij", "too few arguments"},
        {"einkern einsum ij a.npy -o --json", "-o needs a value"},
        {"einkern einsum ij a.npy --sizes i=2", "takes no --sizes"},
        {"einkern matmul a.npy a.npy c.npy", "unexpected argument 'c.npy'"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_error(cases[i][0], 2, cases[i][1]);
}

static void an_unknown_back_end_is_an_error(void **state) {
    (void)state;
    expect_error("einkern matmul a.npy a.npy --backend abacus", 1, "abacus");
}

static void a_back_end_without_a_device_is_an_error_and_says_why(void **state) {
    (void)state;
    const char *const bare = "OCL_ICD_VENDORS=. CUDA_VISIBLE_DEVICES= einkern";
    static const char *const backends[] = {"opencl", "cuda"};
    for (int i = 0; i < 2; i++) {
        const transcript *const ran = run("%s matmul a.npy a.npy --backend %s", bare, backends[i]);
        assert_true(ran->status == 1 && !*ran->out);
        expect_contains(ran->err, i == 0 ? "OpenCL" : "CUDA");
    }
    expect_contains(run("%s devices", bare)->out, "\nopencl: no device: ");
    expect_contains(run("%s matmul a.npy a.npy --backend auto", bare)->out, "22.0");
}

static void check_reports_each_verdict_and_the_totals(void **state) {
    (void)state;
    expect_contains(run("einkern check type/f32/,large/product --small")->out,
                    "skipped  large/product-f64: it is not small\npassed   type/f32/product\n");
    const transcript *const ran = run("einkern check value/ --json");
    assert_int_equal(ran->status, 0);
    expect_contains(ran->out, "{\"name\": \"value/overlap\", \"verdict\": \"passed\"");
    assert_int_equal(json_number(strstr(ran->out, "\"device\""), "passed"), 9);
}

static void sizes_must_name_each_label_exactly_once(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"einkern explain ij", "no size for 'i'"},
        {"einkern explain ij,jk --sizes i=2,k=4", "no size for 'j'"},
        {"einkern bench ij --sizes i=2,j=3,J=4", "'J', which is not in the spec"},
        {"einkern explain ij --sizes i=2,j=3,i=2", "'i' twice"},
        {"einkern explain ...i --sizes i=2", "no size for '...'"},
        {"einkern explain i --sizes i=2,...=3", "'...', which is not in the spec"},
        {"einkern explain ij --sizes i=2,j=-3", "cannot read 'j=-3'"},
        {"einkern explain ij --sizes i=1e3,j=3", "cannot read 'i=1e3'"},
        {"einkern explain ij --sizes ij=2", "cannot read 'ij=2'"},
        {"einkern explain ...i --sizes ...=2x,i=3", "cannot read '...=2x'"},
        {"einkern explain i --sizes i=9223372036854775808", "cannot read"},
        {"einkern bench ij,jk --sizes i=2,j=0,k=2", "no work to time"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_error(cases[i][0], 2, cases[i][1]);
}

static void explain_gives_the_folded_shape_and_the_cost(void **state) {
    (void)state;
    const char *const line = "einkern explain 'abc,cd->abd' --sizes a=3,b=5,c=7,d=15 --dtype f32";
    const char *out = run("%s", line)->out;
    expect_contains(out, "in f32: (3, 5, 7), (7, 15) -> (3, 5, 15)\n");
    expect_contains(out, "batch 1, m 15, n 15, k 7\n");
    expect_contains(out, "3.15k");
    expect_contains(out, "strategy   direct");

    out = run("%s --json", line)->out;
    assert_int_equal(json_number(out, "flops"), 2 * 15 * 15 * 7);
    assert_int_equal(json_number(out, "bytes"), 4 * (105 + 105 + 225));
    expect_contains(out, "{\"role\": \"k\", \"extent\": 7, ");
}

static void explain_plans_for_a_machine_that_is_described(void **state) {
    (void)state;
    const char *const line = "einkern explain ij,jk --sizes i=8000,j=8000,k=8000 --machine";
    const char *const out = run("%s epyc-192", line)->out;
    expect_contains(out, "192 threads\nmachine    AMD EPYC 9965, as described: 192 cores, 12 L3");
    expect_contains(out, ", 12 teams");
    assert_int_equal(json_number(run("%s epyc-64,siblings=2 --json", line)->out, "threads"), 128);
    assert_int_equal(
        json_number(
            run("%s cores=5,siblings=1,slow_cores=0,nodes=1 --backend cpu:isa=portable --json",
                line)
                ->out,
            "threads"),
        5);
    expect_error("einkern explain ij --sizes i=2,j=2 --machine cray", 2, "xeon-2x56");
    expect_error("einkern explain ij --sizes i=2,j=2 --machine arm-64 --backend cuda", 2, "a CPU");
}

static void the_machine_that_devices_prints_can_be_given_back(void **state) {
    (void)state;
    char words[256];
    const char *const out = run("einkern devices --machine xeon-2x56,slow_cores=3")->out;
    assert_int_equal(sscanf(strstr(out, "  machine "), " machine %255s", words), 1);
    expect_contains(words, "cores=112,siblings=1,slow_cores=3,l1_kib=48,l2_kib=2048");
    expect_contains(run("einkern devices --machine %s", words)->out, words);
}

static void an_ellipsis_takes_its_axes_from_the_sizes(void **state) {
    (void)state;
    const char *const line = "einkern explain '... ij, ...j' --json --sizes";
    expect_contains(run("%s 'i=4, j=5, ...=2x3'", line)->out,
                    "[[2, 3, 4, 5], [2, 3, 5]], \"result_shape\": [2, 3, 4]");
    expect_contains(run("%s ...=,i=4,j=5", line)->out, "[[4, 5], [5]], \"result_shape\": [4]");
}

static void explain_needs_no_memory_and_gives_an_order_beyond_64_bits(void **state) {
    (void)state;
    const char *const line = "einkern explain ij,jk --json --sizes i=1000000,j=1000000,k=";
    expect_contains(run("%s1000000", line)->out, "\"flops\": 2000000000000000000,");
    expect_contains(run("%s1000000000000000", line)->out, "\"strategy\": \"order\"");
    expect_error("einkern explain ij --sizes i=1000000000000,j=1000000000000", 1,
                 "larger than any memory");
}

static void moving_a_threshold_changes_the_comparison_that_explain_shows(void **state) {
    (void)state;
    const char *const line = "einkern explain ij,jk --sizes i=30,j=40,k=50";
    const char *out = strstr(run("%s", line)->out, "because");
    char name[64], comparison[128];
    assert_non_null(out);
    assert_int_equal(sscanf(out, "because %*[^<>]%*s %63s", name), 1);

    snprintf(comparison, sizeof comparison, ">= %s (1)", name);
    expect_contains(run("%s --param %s=1", line, name)->out, comparison);
    snprintf(comparison, sizeof comparison, "< %s (10000000)", name);
    expect_contains(run("%s --param %s=10000000", line, name)->out, comparison);
}

static void expect_close(double actual, double expected) {
    if (!(expected > 0 && fabs(actual / expected - 1) < 1e-4))
        fail_msg("%g is not %g", actual, expected);
}

static void the_rates_and_share_of_bench_follow_from_its_time(void **state) {
    (void)state;
    const char *const out =
        run("einkern bench ij,jk --sizes i=31,j=33,k=35 --dtype c64 --json")->out;
    const double seconds = json_number(out, "seconds");
    const double flops = 2 * 31 * 33 * 35, bytes = 8 * (31 * 33 + 33 * 35 + 31 * 35);
    assert_true(seconds <= json_number(out, "median_seconds"));
    expect_close(json_number(out, "flops_per_second"), flops / seconds);
    expect_close(json_number(out, "bytes_per_second"), bytes / seconds);
    expect_close(json_number(out, "roofline_share") * seconds,
                 fmax(flops / json_number(out, "roofline_flops_per_second"),
                      bytes / json_number(out, "roofline_bytes_per_second")));
}

static void bench_reports_on_one_operand_too(void **state) {
    (void)state;
    const char *const out = run("einkern bench 'ij->ji' --sizes i=65,j=67 --dtype i16")->out;
    expect_contains(out, "map-reduce");
    expect_contains(out, "% of the roofline");
}

static void devices_shows_what_the_flags_select(void **state) {
    (void)state;
    const char *const line = "einkern --threads 3 devices --backend cpu:isa=portable";
    expect_contains(run("%s", line)->out, "instruction set  portable");
    const char *const out = run("%s --json", line)->out;
    expect_contains(out, "[{\"backend\": \"cpu\", ");
    assert_int_equal(json_number(out, "threads"), 3);
}

static void params_shows_the_last_setting_and_warns_of_clamping(void **state) {
    (void)state;
    /* Any size whose maximum can be passed will do. */
    const char *param = run("einkern params --json")->out;
    do {
        param = strstr(param + 1, "{\"name\": ");
        assert_non_null(param);
    } while (json_number(param, "maximum") > 1e15);
    char name[64], text[128];
    assert_int_equal(sscanf(param, "{\"name\": \"%63[^\"]", name), 1);
    const double maximum = json_number(param, "maximum");

    const transcript *const ran =
        run("einkern params --param %s=0 --param %s=%.0f", name, name, maximum + 1);
    assert_int_equal(ran->status, 0);
    snprintf(text, sizeof text, "%s = %.0f ", name, maximum);
    expect_contains(ran->out, text);
    expect_contains(ran->err, "einkern: warning: ");
}

static void einsum_and_bench_take_many_operands(void **state) {
    (void)state;
    expect_output("einkern einsum 'ij,jk,ki' a.npy a.npy a.npy", "155.0\n");
    const transcript *const ran = run("einkern bench 'i,ij,j' --sizes i=5,j=7 --json");
    assert_int_equal(ran->status, 0);
    assert_true(json_number(ran->out, "flops") == 2 * (35 + 5));
}

static void explain_lists_the_steps_within_the_memory_limit(void **state) {
    (void)state;
    const char *const line = "einkern explain 'ij,jk,kl' --sizes i=10,j=2,k=10,l=100";
    expect_contains(run("%s", line)->out, "jk,kl->jl");
    expect_contains(
        run("%s --ordering optimal --json", line)->out,
        "\"steps\": [{\"operands\": [1, 2], \"positions\": [1, 2], \"spec\": \"jk,kl->jl\"");
    assert_in_range(
        json_number(run("%s --memory-limit 799 --json", line)->out, "intermediate_bytes"), 1, 799);
    expect_error("einkern explain i --memory-limit 1KB", 2, "--memory-limit takes bytes");
    expect_error("einkern explain i --ordering best", 2, "auto, greedy or optimal");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLI_TEST(every_command_is_listed_and_has_help_with_examples),
        CLI_TEST(the_version_is_that_of_the_library),
        CLI_TEST(a_wrong_command_line_exits_with_2_and_names_the_cause),
        CLI_TEST(an_unknown_back_end_is_an_error),
        CLI_TEST(sizes_must_name_each_label_exactly_once),
        CLI_TEST(explain_gives_the_folded_shape_and_the_cost),
        CLI_TEST(explain_plans_for_a_machine_that_is_described),
        CLI_TEST(the_machine_that_devices_prints_can_be_given_back),
        CLI_TEST(an_ellipsis_takes_its_axes_from_the_sizes),
        CLI_TEST(explain_needs_no_memory_and_gives_an_order_beyond_64_bits),
        CLI_TEST(moving_a_threshold_changes_the_comparison_that_explain_shows),
        CLI_TEST(the_rates_and_share_of_bench_follow_from_its_time),
        CLI_TEST(bench_reports_on_one_operand_too),
        CLI_TEST(einsum_and_bench_take_many_operands),
        CLI_TEST(explain_lists_the_steps_within_the_memory_limit),
        CLI_TEST(devices_shows_what_the_flags_select),
        CLI_TEST(a_back_end_without_a_device_is_an_error_and_says_why),
        CLI_TEST(check_reports_each_verdict_and_the_totals),
        CLI_TEST(params_shows_the_last_setting_and_warns_of_clamping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
