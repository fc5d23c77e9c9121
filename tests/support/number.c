/* Loads, stores and conversions, written from the formats' definitions and not for speed. */
#include "support/number.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any 64-bit integer");

/* A 16-bit float: a sign, an exponent in excess of `bias`, and a fraction. */
typedef struct {
    int fraction_bits, bias;
} short_format;

static short_format format_of(ek_dtype dtype) {
    return dtype == EK_F16 ? (short_format){10, 15} : (short_format){7, 127};
}

/* The power of two that the format's numbers near `value` are multiples of. */
static int last_place(short_format format, double value) {
    const int exponent = value == 0 ? 1 - format.bias : ilogb(value);
    return (exponent < 1 - format.bias ? 1 - format.bias : exponent) - format.fraction_bits;
}

static double decode(short_format format, uint16_t bits) {
    const int one = 1 << format.fraction_bits;
    const int exponent = (bits & 0x7fff) / one, fraction = bits % one;
    const int scale = -format.bias - format.fraction_bits;
    const double magnitude = exponent == 2 * format.bias + 1 ? (fraction ? NAN : INFINITY)
                             : exponent == 0                 ? ldexp(fraction, scale + 1)
                                             : ldexp(one + fraction, scale + exponent);
    return bits >> 15 ? -magnitude : magnitude;
}

static uint16_t encode(short_format format, double value) {
    const int sign = signbit(value) ? 0x8000 : 0, one = 1 << format.fraction_bits;
    if (!isfinite(value))
        return (uint16_t)(sign + (2 * format.bias + 1) * one + (isnan(value) ? one / 2 : 0));
    /* A normal number's leading 1 carries into its exponent. */
    const int place = last_place(format, value);
    const int exponent = place + format.fraction_bits + format.bias - 1;
    return (uint16_t)(sign + exponent * one + (int)ldexp(fabs(value), -place));
}

static long double round_real(long double value, ek_dtype dtype) {
    if (dtype == EK_F32 || dtype == EK_C64)
        return (float)value;
    if (dtype == EK_F64 || dtype == EK_C128 || !isfinite((double)value))
        return (double)value;
    const short_format format = format_of(dtype);
    const long double unit = ldexp(1, last_place(format, (double)value));
    const long double rounded = rintl(value / unit) * unit;
    return fabsl(rounded) >= ldexp(2, format.bias) ? rounded * INFINITY : rounded;
}

static bool is_signed(ek_dtype dtype) {
    return dtype >= EK_I8 && dtype <= EK_I64;
}

static uint64_t all_ones(ek_dtype dtype) {
    return UINT64_MAX >> (64 - 8 * ek_dtype_size(dtype));
}

static long double wrap(uint64_t bits, ek_dtype dtype) {
    const uint64_t mask = all_ones(dtype);
    bits &= mask;
    return is_signed(dtype) && bits > mask / 2 ? bits - (mask + 1.0L) : bits;
}

static long double saturate(long double value, ek_dtype dtype) {
    const long double high = all_ones(dtype) >> is_signed(dtype);
    const long double low = is_signed(dtype) ? -high - 1 : 0;
    return isnan(value) ? 0 : value <= low ? low : value >= high ? high : truncl(value) + 0;
}

number number_convert(number value, ek_dtype from, ek_dtype to) {
    if (to == EK_BOOL)
        return (number){value.re != 0, 0};
    if (is_integer(to))
        return (number){is_floating(from) ? saturate(value.re, to) : wrap(wrapped(value.re), to),
                        0};
    return (number){round_real(value.re, to), is_complex(to) ? round_real(value.im, to) : 0};
}

ek_dtype widened(ek_dtype accumulator) {
    if (ek_dtype_size(accumulator) >= 4)
        return accumulator;
    return !is_integer(accumulator) ? EK_F32 : is_signed(accumulator) ? EK_I32 : EK_U32;
}

/* One element, with zeros after it. Every machine that the library runs on is little-endian. */
typedef union {
    double f64[2];
    float f32[2];
    uint64_t bits;
} cell;

number number_load(ek_dtype dtype, const void *element) {
    cell in = {{0, 0}};
    memcpy(&in, element, ek_dtype_size(dtype));
    switch (dtype) {
    case EK_BOOL: return (number){in.bits != 0, 0};
    case EK_F16:
    case EK_BF16: return (number){decode(format_of(dtype), (uint16_t)in.bits), 0};
    case EK_F32:
    case EK_C64: return (number){in.f32[0], in.f32[1]};
    case EK_F64:
    case EK_C128: return (number){in.f64[0], in.f64[1]};
    default: return (number){wrap(in.bits, dtype), 0};
    }
}

void number_store(ek_dtype dtype, void *element, number value) {
    cell out;
    switch (dtype) {
    case EK_F16:
    case EK_BF16: out = (cell){.bits = encode(format_of(dtype), (double)value.re)}; break;
    case EK_F32:
    case EK_C64: out = (cell){.f32 = {(float)value.re, (float)value.im}}; break;
    case EK_F64:
    case EK_C128: out = (cell){.f64 = {(double)value.re, (double)value.im}}; break;
    default: out = (cell){.bits = wrapped(value.re)};
    }
    memcpy(element, &out, ek_dtype_size(dtype));
}

number number_of_scalar(ek_scalar scalar, int fallback) {
    switch (scalar.dtype) {
    case EK_I64: return (number){scalar.value.integer, 0};
    case EK_C128: return (number){scalar.value.parts[0], scalar.value.parts[1]};
    default: return (number){fallback, 0};
    }
}
