/* Values of the accumulator's type: their arithmetic, and loading and storing them as any other
 * type, by the rules of dtype.h. Every type is a constant, so a switch leaves only its one case. */

/* Integers are summed unsigned, so that they wrap. */
typedef REAL real;
#define SUM_IS_WHOLE (SUM_TYPE < TYPE_f16)
#define SUM_IS_SIGNED (SUM_TYPE <= TYPE_i64)

#if USES_F64
typedef double widest;
#else
typedef float widest;
#endif

#if SUM_TYPE >= TYPE_c64
#define PARTS 2
#else
#define PARTS 1
#endif

/* With one part, the imaginary one is dead code wherever it appears. */
typedef struct {
    real part[PARTS];
} value;

DEVICE value value_of(real re, real im) {
    value x;
    x.part[PARTS - 1] = im;
    x.part[0] = re;
    return x;
}

DEVICE real imaginary(value x) {
    return PARTS == 2 ? x.part[PARTS - 1] : 0;
}

DEVICE value add(value x, value y) {
    return value_of(x.part[0] + y.part[0], imaginary(x) + imaginary(y));
}

DEVICE value multiply_add(value x, value y, value z) {
    const real re = x.part[0] * y.part[0] + z.part[0], im = x.part[0] * imaginary(y) + imaginary(z);
    return value_of(PARTS == 2 ? re - imaginary(x) * imaginary(y) : re,
                    imaginary(x) * y.part[0] + im);
}

DEVICE value multiply(value x, value y) {
    const real negative_zero = SUM_IS_WHOLE ? (real)0 : -(real)0; /* adding it changes nothing */
    return multiply_add(x, y, value_of(negative_zero, negative_zero));
}

DEVICE value scalar_at(CONSTANT long *bits) {
    CONSTANT real *const parts = (CONSTANT real *)bits;
    return value_of(parts[0], parts[1]);
}

/* A real factor leaves the parts apart, so that 1 times an infinity makes no NaN in the other. */
DEVICE value scale(value factor, value x) {
    return imaginary(factor) != 0
               ? multiply(factor, x)
               : value_of(factor.part[0] * x.part[0], factor.part[0] * imaginary(x));
}

DEVICE ulong saturate_to(widest x, int bits, bool is_signed) {
    const ulong largest = ~(ulong)0 >> (64 - bits + is_signed);
    const widest limit = 2 * (widest)((largest >> 1) + 1); /* largest + 1, exactly */
    if (x >= limit)
        return largest;
    if (is_signed)
        return x <= -limit ? ~largest : x == x ? (ulong)(long)x : 0;
    return x > 0 ? (ulong)x : 0;
}

DEVICE real from_float(widest x) {
    return SUM_IS_WHOLE ? (real)saturate_to(x, 8 * sizeof(real), SUM_IS_SIGNED) : (real)x;
}

#define ELEMENT(type, i) ((GLOBAL type *)data)[i]

DEVICE value load(GLOBAL const void *data, long i, int dtype) {
    real re = 0, im = 0;
    switch (dtype) {
    case TYPE_bool: re = ELEMENT(const uchar, i) != 0; break;
    case TYPE_i8: re = (real)ELEMENT(const signed char, i); break;
    case TYPE_i16: re = (real)ELEMENT(const short, i); break;
    case TYPE_i32: re = (real)ELEMENT(const int, i); break;
    case TYPE_i64: re = (real)ELEMENT(const long, i); break;
    case TYPE_u8: re = (real)ELEMENT(const uchar, i); break;
    case TYPE_u16: re = (real)ELEMENT(const ushort, i); break;
    case TYPE_u32: re = (real)ELEMENT(const uint, i); break;
    case TYPE_u64: re = (real)ELEMENT(const ulong, i); break;
    case TYPE_f16: re = from_float(load_f16(data, i)); break;
    case TYPE_bf16: re = from_float(float_from_bits((uint)ELEMENT(const ushort, i) << 16)); break;
    case TYPE_f32: re = from_float(ELEMENT(const float, i)); break;
    case TYPE_f64: re = from_float(ELEMENT(const widest, i)); break;
    case TYPE_c64:
        re = (real)ELEMENT(const float, 2 * i);
        im = (real)ELEMENT(const float, 2 * i + 1);
        break;
    default: re = (real)ELEMENT(const widest, 2 * i); im = (real)ELEMENT(const widest, 2 * i + 1);
    }
    return value_of(re, im);
}

DEVICE value conjugate_if(value x, int conjugates) {
    return value_of(x.part[0], conjugates ? -imaginary(x) : imaginary(x));
}

/* An integer sum's bits, with its sign extended. */
DEVICE ulong extend(real x) {
    return SUM_TYPE == TYPE_i32 ? (ulong)(long)(int)x : (ulong)x;
}

DEVICE ulong to_integer(real x, int bits, bool is_signed) {
    return SUM_IS_WHOLE ? extend(x) : saturate_to((widest)x, bits, is_signed);
}

#define TO_FLOAT(type, x) (SUM_IS_SIGNED ? (type)(long)extend(x) : (type)(x))

/* Of the two floats around x, the odd one. Rounding that to 16 bits is rounding x once. */
DEVICE float round_to_odd(real x) {
    if (SUM_IS_WHOLE) {
        const bool is_negative = SUM_IS_SIGNED && (long)extend(x) < 0;
        ulong magnitude = is_negative ? -extend(x) : extend(x);
        float unit = is_negative ? -1.0f : 1.0f;
        for (; magnitude >> 24; unit *= 2)
            magnitude = magnitude >> 1 | (magnitude & 1);
        return (float)(uint)magnitude * unit;
    }
    const float nearest = (float)x;
    const bool is_above = (real)nearest > x, is_below = (real)nearest < x;
    const uint went_out = x > 0 ? is_above : is_below;
    return float_from_bits((bits_from_float(nearest) - went_out) | (is_above || is_below));
}

DEVICE ushort to_bf16(float x) {
    const uint bits = bits_from_float(x);
    return (ushort)(x == x ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : bits >> 16 | 0x40);
}

DEVICE void store(GLOBAL void *data, long i, int dtype, value x) {
    const real re = x.part[0];
    const bool is_signed = dtype <= TYPE_i64;
    switch (dtype) {
    case TYPE_bool: ELEMENT(uchar, i) = re != 0; break;
    case TYPE_i8:
    case TYPE_u8: ELEMENT(uchar, i) = (uchar)to_integer(re, 8, is_signed); break;
    case TYPE_i16:
    case TYPE_u16: ELEMENT(ushort, i) = (ushort)to_integer(re, 16, is_signed); break;
    case TYPE_i32:
    case TYPE_u32: ELEMENT(uint, i) = (uint)to_integer(re, 32, is_signed); break;
    case TYPE_i64:
    case TYPE_u64: ELEMENT(ulong, i) = to_integer(re, 64, is_signed); break;
    case TYPE_f16: store_f16(data, i, round_to_odd(re)); break;
    case TYPE_bf16: ELEMENT(ushort, i) = to_bf16(round_to_odd(re)); break;
    case TYPE_f32: ELEMENT(float, i) = TO_FLOAT(float, re); break;
    case TYPE_f64: ELEMENT(widest, i) = TO_FLOAT(widest, re); break;
    case TYPE_c64:
        ELEMENT(float, 2 * i) = TO_FLOAT(float, re);
        ELEMENT(float, 2 * i + 1) = (float)imaginary(x);
        break;
    default:
        ELEMENT(widest, 2 * i) = TO_FLOAT(widest, re);
        ELEMENT(widest, 2 * i + 1) = (widest)imaginary(x);
    }
}
