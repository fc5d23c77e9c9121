/* The instructions of a map that are particular to real and complex floats. */
#include "backend/cpu/kernels/map/functions.h"
#include "backend/cpu/kernels/simd/number.h"

#include <tgmath.h>

#if PARTS == 1
#define OWN_CODES(EACH) EACH(DIVIDE) EACH(SQRT) EACH(EXP) EACH(TANH) EACH(ERF) EACH(GELU) EACH(SILU)
#else
#define OWN_CODES(EACH) EACH(CONJUGATE) EACH(IMAGINARY)
#endif

/* A complex lane is equal only if both its parts are, and both parts get the answer. */
INLINE bits is_equal(vector x, vector y) {
    const bits equal = x == y;
    return IS_COMPLEX ? equal & (bits)swapped((vector)equal) : equal;
}

INLINE bits less(vector x, vector y, bool is_signed) {
    (void)is_signed;
    return x < y;
}

INLINE vector square_root(vector x) {
    UNROLLED_FOR (int i = 0; i < LANES * PARTS; i++)
        x[i] = sqrt(x[i]);
    return x;
}

INLINE vector compute_own(int code, bool is_signed, vector x, vector y) {
    (void)is_signed;
    const split parts = split_lanes(x);
    switch (code) {
    case EK_OP_MULTIPLY:
        return IS_COMPLEX ? parts.real * y + parts.imaginary * swapped(y) * alternate(-1, 1)
                          : x * y;
    case EK_OP_CONJUGATE: return conjugate_if(true, x);
    case EK_OP_IMAGINARY: return parts.imaginary; /* a cast to the real type follows */
    case EK_OP_ABS: return magnitude(x);
    case EK_OP_DIVIDE: return x / y;
    case EK_OP_SQRT: return square_root(x);
    case EK_OP_EXP: return exponential_of(x);
    case EK_OP_TANH: return tanh_of(x);
    case EK_OP_ERF: return erf_of(x);
    case EK_OP_GELU: return gelu_of(x);
    default: return silu_of(x);
    }
}

/* Smith's method, which divides through by the divisor's larger part. It rounds and overflows as
 * NumPy's division does, which C's own operator would not. */
static number divide(number x, number y) {
    const part re = real_of(x), im = imaginary_of(x);
    if (y == 0)
        return number_of(re * INFINITY, im * INFINITY);
    const bool is_flat = fabs(real_of(y)) >= fabs(imaginary_of(y));
    const part large = is_flat ? real_of(y) : imaginary_of(y),
               small = is_flat ? imaginary_of(y) : real_of(y);
    const part ratio = small / large, scale = 1 / (large + small * ratio);
    return is_flat ? number_of((re + im * ratio) * scale, (im - re * ratio) * scale)
                   : number_of((re * ratio + im) * scale, (im * ratio - re) * scale);
}

/* Exponentiation by squaring. Starting from 1 + 0i puts a NaN beside an infinite part. NumPy avoids
 * that for the exponents 1 to 3 only, and so does this. */
static number whole_power(number x, int exponent) {
    number power = 1;
    bool has_begun = exponent < 0 || exponent > 3;
    for (int left = exponent < 0 ? -exponent : exponent; left; left >>= 1) {
        if (left & 1)
            power = has_begun ? times(power, x) : x;
        has_begun |= left & 1;
        x = times(x, x);
    }
    return exponent < 0 ? divide(1, power) : power;
}

/* libm goes through the logarithm, so its (-2)^3 is not quite -8. Like NumPy, this multiplies out
 * whole exponents whose magnitude is below 100. */
static number complex_power(number x, number y) {
    const part count = real_of(y);
    if (x == 0 && y != 0)
        return count > 0 ? 0 : number_of(NAN, NAN);
    if (imaginary_of(y) == 0 && fabs(count) < 100 && count == (part)(int)count)
        return whole_power(x, (int)count);
    return pow(x, y);
}

static number call_libm(int code, number x, number y) {
    switch (code) {
    case EK_OP_ABS: return fabs(x);
    case EK_OP_DIVIDE: return divide(x, y);
    case EK_OP_SQRT: return sqrt(x);
    case EK_OP_EXP: return exp(x);
    case EK_OP_TANH: return tanh(x);
    case EK_OP_LOG: return log(x);
    case EK_OP_SIN: return sin(x);
    case EK_OP_COS: return cos(x);
    default: return IS_COMPLEX ? complex_power(x, y) : pow(x, y);
    }
}

/* Computes one element through libm, into values[0]. */
static void compute_element(int code, bool is_signed, element values[2]) {
    (void)is_signed;
    set_number(values, call_libm(code, number_at(&values[0]), number_at(&values[1])));
}
