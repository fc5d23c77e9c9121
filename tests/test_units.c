/* Counts, bytes, durations and rates as text. */
#include "support/check.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define assert_text(call, expected) assert_string_equal((call).text, expected)

static void counts_are_exact_below_a_thousand_and_have_three_digits_above(void **state) {
    (void)state;
    assert_text(ek_format_count(0), "0");
    assert_text(ek_format_count(7), "7");
    assert_text(ek_format_count(999), "999");
    assert_text(ek_format_count(1000), "1.00k");
    assert_text(ek_format_count(12345678), "12.3M");
    assert_text(ek_format_count(456700000000), "457G");
    assert_text(ek_format_count(INT64_MAX), "9.22E");
}

static void bytes_go_in_steps_of_1024(void **state) {
    (void)state;
    assert_text(ek_format_bytes(0), "0 B");
    assert_text(ek_format_bytes(1023), "1023 B");
    assert_text(ek_format_bytes(1024), "1.00 KiB");
    assert_text(ek_format_bytes(1536), "1.50 KiB");
    assert_text(ek_format_bytes(INT64_C(1010) << 10), "1010 KiB");
    assert_text(ek_format_bytes(INT64_C(32) << 20), "32.0 MiB");
    assert_text(ek_format_bytes(INT64_MAX), "8.00 EiB");
}

static void durations_go_from_nanoseconds_to_hours(void **state) {
    (void)state;
    assert_text(ek_format_duration(0), "0 s");
    assert_text(ek_format_duration(2.5e-10), "0.250 ns");
    assert_text(ek_format_duration(28e-9), "28.0 ns");
    assert_text(ek_format_duration(1.25e-6), "1.25 us");
    assert_text(ek_format_duration(0.34), "340 ms");
    assert_text(ek_format_duration(12), "12.0 s");
    assert_text(ek_format_duration(125), "2m05s");
    assert_text(ek_format_duration(3720), "1h02m");
    assert_text(ek_format_duration(360000), "100h00m");
}

static void rates_have_a_prefix_and_the_unit(void **state) {
    (void)state;
    assert_text(ek_format_rate(84.2e9, "FLOP"), "84.2 GFLOP/s");
    assert_text(ek_format_rate(26e9, "B"), "26.0 GB/s");
    assert_text(ek_format_rate(5, "call"), "5.00 call/s");
    assert_text(ek_format_rate(0.00125, "B"), "0.00125 B/s");
    assert_text(ek_format_rate(0, "B"), "0 B/s");
    assert_text(ek_format_rate(2000, NULL), "2.00 k/s");
}

static void rounding_up_carries_into_the_next_unit(void **state) {
    (void)state;
    assert_text(ek_format_rate(999.4, "B"), "999 B/s");
    assert_text(ek_format_rate(999.6, "B"), "1.00 kB/s");
    assert_text(ek_format_count(9996), "10.0k");
    assert_text(ek_format_count(99960), "100k");
    assert_text(ek_format_count(999499), "999k");
    assert_text(ek_format_count(999500), "1.00M");
    assert_text(ek_format_bytes(1023487), "999 KiB");
    assert_text(ek_format_bytes(1023488), "1000 KiB");
    assert_text(ek_format_bytes(1048063), "1023 KiB");
    assert_text(ek_format_bytes(1048064), "1.00 MiB");
    assert_text(ek_format_bytes(1048575), "1.00 MiB");
    assert_text(ek_format_duration(999.6e-9), "1.00 us");
    assert_text(ek_format_duration(0.9996), "1.00 s");
    assert_text(ek_format_duration(59.94), "59.9 s");
    assert_text(ek_format_duration(59.96), "1m00s");
    assert_text(ek_format_duration(119.6), "2m00s");
    assert_text(ek_format_duration(3599.4), "59m59s");
    assert_text(ek_format_duration(3599.6), "1h00m");
    assert_text(ek_format_duration(7171), "2h00m");
}

static void negative_values_get_a_sign(void **state) {
    (void)state;
    assert_text(ek_format_count(-999), "-999");
    assert_text(ek_format_count(INT64_MIN), "-9.22E");
    assert_text(ek_format_bytes(-5), "-5 B");
    assert_text(ek_format_bytes(INT64_MIN), "-8.00 EiB");
    assert_text(ek_format_duration(-0.0), "0 s");
    assert_text(ek_format_duration(-0.002), "-2.00 ms");
    assert_text(ek_format_duration(-125), "-2m05s");
    assert_text(ek_format_rate(-1500, "B"), "-1.50 kB/s");
}

static void values_beyond_the_units_are_still_told(void **state) {
    (void)state;
    assert_text(ek_format_duration(NAN), "nan s");
    assert_text(ek_format_duration(-INFINITY), "-inf s");
    assert_text(ek_format_duration(DBL_MAX), "1.80e+308 s");
    assert_text(ek_format_duration(1e-15), "1.00e-15 s");
    assert_text(ek_format_rate(-NAN, "B"), "nan B/s");
    assert_text(ek_format_rate(INFINITY, "B"), "inf B/s");
    assert_text(ek_format_rate(999.6e18, "B"), "1.00e+21 B/s");
    assert_text(ek_format_rate(1e-4, "B"), "1.00e-04 B/s");
}

static void a_long_unit_is_cut_between_characters(void **state) {
    (void)state;
    assert_text(ek_format_rate(-DBL_MAX, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"),
                "-1.80e+308 abcdefghijklmnopqrstuvwxyzABCDEF/s");
    assert_text(ek_format_rate(1, "abcdefghijklmnopqrstuvwxyzABCDE\xc2\xb5"),
                "1.00 abcdefghijklmnopqrstuvwxyzABCDE/s");
}

/* Most machines have no such locale installed, so this compiles one. It needs glibc's localedef. */
static void use_a_decimal_comma(void) {
    char directory[] = "/tmp/einkern-locale-XXXXXX";
    assert_non_null(mkdtemp(directory));
    setenv("LOCPATH", directory, 1);
    /* NOLINTBEGIN(cert-env33-c): the commands are fixed. */
    const int compiled =
        system("cd \"$LOCPATH\" && printf 'CHARMAP\\n<U002C> \\\\x2c\\nEND CHARMAP\\n' >map && "
               "printf 'LC_NUMERIC\\ndecimal_point \"<U002C>\"\\nthousands_sep \"\"\\n"
               "grouping -1\\nEND LC_NUMERIC\\n' | localedef -c -f ./map ./comma 2>/dev/null");
    const char *const locale = compiled == -1 ? NULL : setlocale(LC_NUMERIC, "comma");
    assert_int_equal(system("rm -r \"$LOCPATH\""), 0);
    /* NOLINTEND(cert-env33-c) */
    unsetenv("LOCPATH");
    if (!locale)
        skip();
}

static void the_decimal_point_is_not_the_locales(void **state) {
    (void)state;
    use_a_decimal_comma();
    char by_printf[8];
    snprintf(by_printf, sizeof by_printf, "%.1f", 0.5);
    assert_string_equal(by_printf, "0,5");
    assert_text(ek_format_count(1500), "1.50k");
    assert_text(ek_format_bytes(1536), "1.50 KiB");
    assert_text(ek_format_duration(1.5e20), "1.50e+20 s");
    assert_text(ek_format_rate(0.5, "B"), "0.500 B/s");
    setlocale(LC_NUMERIC, "C");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_exact_below_a_thousand_and_have_three_digits_above),
        cmocka_unit_test(bytes_go_in_steps_of_1024),
        cmocka_unit_test(durations_go_from_nanoseconds_to_hours),
        cmocka_unit_test(rates_have_a_prefix_and_the_unit),
        cmocka_unit_test(rounding_up_carries_into_the_next_unit),
        cmocka_unit_test(negative_values_get_a_sign),
        cmocka_unit_test(values_beyond_the_units_are_still_told),
        cmocka_unit_test(a_long_unit_is_cut_between_characters),
        cmocka_unit_test(the_decimal_point_is_not_the_locales),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
