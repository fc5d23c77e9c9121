/* Formats elements of every type, floats with the digits that a round trip needs. */
#include "number.h"

#include "tensor.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct float_format {
    int significand_bits;
    int lowest_exponent; /* of a normal number */
    int safe_digits;     /* any decimal with this many survives the type: fewer need no trying */
} float_format;

static const float_format float_formats[] = {
    [EK_F16] = {11, -14, 3},
    [EK_BF16] = {8, -126, 2},
    [EK_F32] = {FLT_MANT_DIG, FLT_MIN_EXP - 1, FLT_DIG},
    [EK_F64] = {DBL_MANT_DIG, DBL_MIN_EXP - 1, DBL_DIG},
};

/* Rounds a number that is not 0 to the format's precision. */
static double round_to(const float_format *format, double value) {
    const int exponent = (int)fmax(ilogb(value), format->lowest_exponent);
    const int last_bit = exponent - (format->significand_bits - 1);
    return ldexp(rint(ldexp(value, -last_bit)), last_bit);
}

static number_text format_float(ek_dtype dtype, double value) {
    number_text number = {"nan"}; /* printf would show a NaN's sign */
    if (isnan(value))
        return number;
    if (isinf(value) || (value == trunc(value) && fabs(value) < 1e16)) {
        snprintf(number.text, sizeof number.text, "%.1f", value);
        return number;
    }
    const float_format *const format = &float_formats[dtype];
    for (int digits = format->safe_digits; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(number.text, sizeof number.text, "%.*g", digits, value);
        if (round_to(format, strtod(number.text, NULL)) == value)
            break;
    }
    return number;
}

static double from_f16(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                             : exponent == 0 ? ldexp(fraction, -24)
                                             : ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static double from_bf16(uint16_t bits) {
    const uint32_t widened = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &widened, sizeof value);
    return value;
}

static number_text format_signed(int64_t value) {
    number_text number;
    snprintf(number.text, sizeof number.text, "%" PRId64, value);
    return number;
}

static number_text format_unsigned(uint64_t value) {
    number_text number;
    snprintf(number.text, sizeof number.text, "%" PRIu64, value);
    return number;
}

static number_text format_complex(ek_dtype part, const void *data, int64_t index) {
    const number_text real = format_number(part, data, 2 * index);
    const number_text imaginary = format_number(part, data, 2 * index + 1);
    number_text number;
    snprintf(number.text, sizeof number.text, "%.30s%s%.30sj", real.text,
             imaginary.text[0] == '-' ? "" : "+", imaginary.text);
    return number;
}

number_text format_number(ek_dtype dtype, const void *data, int64_t index) {
    static const number_text truths[] = {{"false"}, {"true"}};
    switch (dtype) {
    case EK_BOOL: return truths[((const uint8_t *)data)[index] != 0];
    case EK_I8: return format_signed(((const int8_t *)data)[index]);
    case EK_I16: return format_signed(((const int16_t *)data)[index]);
    case EK_I32: return format_signed(((const int32_t *)data)[index]);
    case EK_I64: return format_signed(((const int64_t *)data)[index]);
    case EK_U8: return format_unsigned(((const uint8_t *)data)[index]);
    case EK_U16: return format_unsigned(((const uint16_t *)data)[index]);
    case EK_U32: return format_unsigned(((const uint32_t *)data)[index]);
    case EK_U64: return format_unsigned(((const uint64_t *)data)[index]);
    case EK_F16: return format_float(dtype, from_f16(((const uint16_t *)data)[index]));
    case EK_BF16: return format_float(dtype, from_bf16(((const uint16_t *)data)[index]));
    case EK_F32: return format_float(dtype, ((const float *)data)[index]);
    case EK_F64: return format_float(dtype, ((const double *)data)[index]);
    case EK_C64:
    case EK_C128: return format_complex(part_type(dtype), data, index);
    default: return (number_text){"?"};
    }
}

static ek_text format_power(double exponent, const char *unit) {
    ek_text power;
    snprintf(power.text, sizeof power.text, "2^%.1f%s", exponent, unit);
    return power;
}

ek_text format_large_count(int64_t count, double log2_count) {
    return count < INT64_MAX ? ek_format_count(count) : format_power(log2_count, "");
}

ek_text format_large_bytes(int64_t bytes, double log2_bytes) {
    return bytes < INT64_MAX ? ek_format_bytes(bytes) : format_power(log2_bytes, " B");
}
