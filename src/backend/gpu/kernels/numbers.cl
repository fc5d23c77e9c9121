/* Numbers of any type: loading, converting and storing them by the rules of einkern/dtype.h. Every
 * type is a compile-time constant, so the compiler keeps one case of each switch, and only the
 * members of a `number` that the type uses. */

#if USES_F64
typedef double widest;
#else
typedef float widest;
#endif

/* A bool or an integer is in `whole`, with its sign extended. Any other type is in `re` and
 * `im`. */
typedef struct {
    ulong whole;
    widest re, im;
} number;

DEVICE number whole_number(ulong x) {
    const number made = {x, 0, 0};
    return made;
}

DEVICE number complex_number(widest re, widest im) {
    const number made = {0, re, im};
    return made;
}

DEVICE bool is_whole(int dtype) {
    return dtype < TYPE_f16;
}

DEVICE bool is_signed(int dtype) {
    return dtype >= TYPE_i8 && dtype <= TYPE_i64;
}

DEVICE int size_of(int dtype) {
    if (dtype == TYPE_bool)
        return 1;
    if (is_whole(dtype))
        return 1 << (dtype - (is_signed(dtype) ? TYPE_i8 : TYPE_u8));
    return dtype == TYPE_c128 ? 16 : dtype >= TYPE_f64 ? 8 : dtype == TYPE_f32 ? 4 : 2;
}

#define ELEMENT(type, i) ((GLOBAL type *)data)[i]

DEVICE number load_number(GLOBAL const void *data, long i, int dtype) {
    switch (dtype) {
    case TYPE_bool: return whole_number(ELEMENT(const uchar, i) != 0);
    case TYPE_i8: return whole_number((long)ELEMENT(const signed char, i));
    case TYPE_i16: return whole_number((long)ELEMENT(const short, i));
    case TYPE_i32: return whole_number((long)ELEMENT(const int, i));
    case TYPE_u8: return whole_number(ELEMENT(const uchar, i));
    case TYPE_u16: return whole_number(ELEMENT(const ushort, i));
    case TYPE_u32: return whole_number(ELEMENT(const uint, i));
    case TYPE_i64:
    case TYPE_u64: return whole_number(ELEMENT(const ulong, i));
    case TYPE_f16: return complex_number(load_f16(data, i), 0);
    case TYPE_bf16: return complex_number(float_from_bits((uint)ELEMENT(const ushort, i) << 16), 0);
    case TYPE_f32: return complex_number(ELEMENT(const float, i), 0);
    case TYPE_f64: return complex_number(ELEMENT(const widest, i), 0);
    case TYPE_c64:
        return complex_number(ELEMENT(const float, 2 * i), ELEMENT(const float, 2 * i + 1));
    default: return complex_number(ELEMENT(const widest, 2 * i), ELEMENT(const widest, 2 * i + 1));
    }
}

DEVICE ulong wrap(ulong x, int dtype) {
    switch (dtype) {
    case TYPE_bool: return x != 0;
    case TYPE_i8: return (long)(signed char)x;
    case TYPE_i16: return (long)(short)x;
    case TYPE_i32: return (long)(int)x;
    case TYPE_u8: return (uchar)x;
    case TYPE_u16: return (ushort)x;
    case TYPE_u32: return (uint)x;
    default: return x;
    }
}

DEVICE ulong saturate_to(widest x, int dtype) {
    const int bits = 8 << (dtype - (is_signed(dtype) ? TYPE_i8 : TYPE_u8));
    const ulong largest = ~(ulong)0 >> (64 - bits + is_signed(dtype));
    const widest limit = 2 * (widest)((largest >> 1) + 1); /* largest + 1, exactly */
    if (x >= limit)
        return largest;
    if (is_signed(dtype))
        return x <= -limit ? ~largest : x == x ? (ulong)(long)x : 0;
    return x > 0 ? (ulong)x : 0;
}

/* Rounds to odd: if x is no float, gives the neighbour whose last bit is set. Rounding that float
 * to 16 bits gives the same as rounding x directly, so there is no double rounding. */
DEVICE float round_to_odd(number x, int from) {
    if (is_whole(from)) {
        const bool is_negative = is_signed(from) && (long)x.whole < 0;
        ulong magnitude = is_negative ? -x.whole : x.whole;
        float unit = is_negative ? -1.0f : 1.0f;
        for (; magnitude >> 24; unit *= 2)
            magnitude = magnitude >> 1 | (magnitude & 1);
        return (float)(uint)magnitude * unit;
    }
    const float nearest = (float)x.re;
    const bool is_above = (widest)nearest > x.re, is_below = (widest)nearest < x.re;
    const uint went_out = x.re > 0 ? is_above : is_below;
    return float_from_bits((bits_from_float(nearest) - went_out) | (is_above || is_below));
}

#define TO_FLOAT(type)                                                                             \
    (!is_whole(from) ? (type)x.re : is_signed(from) ? (type)(long)x.whole : (type)x.whole)

/* A conversion to f16 or bf16 gives a float that is rounded to odd. The final rounding to 16 bits
 * happens when the number is stored. */
DEVICE number convert(number x, int from, int to) {
    if (is_whole(to))
        return whole_number(is_whole(from)    ? wrap(x.whole, to)
                            : to == TYPE_bool ? x.re != 0
                                              : saturate_to(x.re, to));
    switch (to) {
    case TYPE_f16:
    case TYPE_bf16: return complex_number(round_to_odd(x, from), 0);
    case TYPE_f32: return complex_number(TO_FLOAT(float), 0);
    case TYPE_f64: return complex_number(TO_FLOAT(widest), 0);
    case TYPE_c64: return complex_number(TO_FLOAT(float), (float)x.im);
    default: return complex_number(TO_FLOAT(widest), x.im);
    }
}

DEVICE ushort to_bf16(float x) {
    const uint bits = bits_from_float(x);
    return (ushort)(x == x ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : bits >> 16 | 0x40);
}

DEVICE void store_number(GLOBAL void *data, long i, int dtype, number given, int from) {
    const number x = convert(given, from, dtype);
    switch (dtype) {
    case TYPE_bool:
    case TYPE_i8:
    case TYPE_u8: ELEMENT(uchar, i) = (uchar)x.whole; break;
    case TYPE_i16:
    case TYPE_u16: ELEMENT(ushort, i) = (ushort)x.whole; break;
    case TYPE_i32:
    case TYPE_u32: ELEMENT(uint, i) = (uint)x.whole; break;
    case TYPE_i64:
    case TYPE_u64: ELEMENT(ulong, i) = x.whole; break;
    case TYPE_f16: store_f16(data, i, (float)x.re); break;
    case TYPE_bf16: ELEMENT(ushort, i) = to_bf16((float)x.re); break;
    case TYPE_f32: ELEMENT(float, i) = (float)x.re; break;
    case TYPE_f64: ELEMENT(widest, i) = x.re; break;
    case TYPE_c64:
        ELEMENT(float, 2 * i) = (float)x.re;
        ELEMENT(float, 2 * i + 1) = (float)x.im;
        break;
    default: ELEMENT(widest, 2 * i) = x.re; ELEMENT(widest, 2 * i + 1) = x.im;
    }
}
