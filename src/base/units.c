/* Counts, bytes, durations and rates as text for people. */
#include "base/error.h"

#include <einkern/units.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APPEND(result, ...) ek_append((result)->text, sizeof(result)->text, __VA_ARGS__)

/* What a rate's unit may take of an ek_text, beside the longest number, a prefix and "/s". */
enum { MAX_UNIT_BYTES = 32 };

/* A magnitude rounded to digits[0].digits[1]digits[2] * 10^exponent. */
typedef struct {
    char digits[4];
    int exponent;
} decimal;

/* printf rounds correctly, but its decimal point is the locale's, so only its digits and its
 * exponent are used. */
static decimal round_to_three_digits(double value) {
    char text[32];
    snprintf(text, sizeof text, "%.2e", fabs(value));
    const char *const e = strrchr(text, 'e');
    return (decimal){{text[0], e[-2], e[-1], '\0'}, (int)strtol(e + 1, NULL, 10)};
}

/* Appends a number, as a multiple of the power of 1000 in [lowest, highest] that leaves it between
 * 1 and 999, and returns that power. Rounding comes first, so 999.6 is 1.00 thousand. A number far
 * from all of them gets an exponent and the power 0. */
static int append_scaled(ek_text *result, double value, int lowest, int highest) {
    if (!isfinite(value) || value == 0) {
        APPEND(result, "%s", isnan(value) ? "nan" : value > 0 ? "inf" : value < 0 ? "-inf" : "0");
        return 0;
    }
    const decimal number = round_to_three_digits(value);
    int power = lowest;
    while (power < highest && number.exponent >= 3 * (power + 1))
        power++;

    const int whole_digits = number.exponent - 3 * power + 1;
    APPEND(result, "%s", value < 0 ? "-" : "");
    if (whole_digits < -2 || whole_digits > 3) {
        APPEND(result, "%c.%se%+03d", number.digits[0], number.digits + 1, number.exponent);
        return 0;
    }
    if (whole_digits <= 0)
        APPEND(result, "0.%.*s%s", -whole_digits, "00", number.digits);
    else if (whole_digits < 3)
        APPEND(result, "%.*s.%s", whole_digits, number.digits, number.digits + whole_digits);
    else
        APPEND(result, "%s", number.digits);
    return power;
}

static const char *const decimal_prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
enum { LARGEST_PREFIX = 6 };

ek_text ek_format_count(int64_t count) {
    ek_text result = {""};
    if (count > -1000 && count < 1000) {
        APPEND(&result, "%" PRId64, count);
        return result;
    }
    const int power = append_scaled(&result, (double)count, 0, LARGEST_PREFIX);
    APPEND(&result, "%s", decimal_prefixes[power]);
    return result;
}

ek_text ek_format_bytes(int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    int power = 0;
    for (; fabs(value) >= 1023.5; power++)
        value /= 1024;

    ek_text result = {""};
    if (power == 0 || fabs(value) >= 999.5)
        APPEND(&result, "%ld", lround(value));
    else
        append_scaled(&result, value, 0, 0);
    APPEND(&result, " %s", units[power]);
    return result;
}

ek_text ek_format_duration(double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    const double magnitude = fabs(seconds);
    const char *const sign = seconds < 0 ? "-" : "";
    ek_text result = {""};

    /* Each form ends where it would round up to the next one's first value. */
    if (magnitude >= 59.95 && magnitude < 3599.5) {
        const long whole_seconds = lround(magnitude);
        APPEND(&result, "%s%ldm%02lds", sign, whole_seconds / 60, whole_seconds % 60);
    } else if (magnitude >= 3599.5 && magnitude < 1e9) {
        const long minutes = lround(magnitude / 60);
        APPEND(&result, "%s%ldh%02ldm", sign, minutes / 60, minutes % 60);
    } else {
        const int power = append_scaled(&result, seconds, -3, 0);
        APPEND(&result, " %s", units[-power]);
    }
    return result;
}

/* How much of a unit fits, in whole UTF-8 characters. */
static int fitting_bytes(const char *unit) {
    size_t length = strnlen(unit, MAX_UNIT_BYTES);
    while (length > 0 && ((unsigned char)unit[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}

ek_text ek_format_rate(double per_second, const char *unit) {
    if (!unit)
        unit = "";
    ek_text result = {""};
    const int power = append_scaled(&result, per_second, 0, LARGEST_PREFIX);
    APPEND(&result, " %s%.*s/s", decimal_prefixes[power], fitting_bytes(unit), unit);
    return result;
}
