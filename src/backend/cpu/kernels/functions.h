/* exp, and the functions that follow from it, on vectors of a real type. They have no branches, and
 * are within three units in the last place. GELU's error is that small beside x. */
#ifndef EK_BACKEND_CPU_KERNELS_FUNCTIONS_H
#define EK_BACKEND_CPU_KERNELS_FUNCTIONS_H

#include "backend/cpu/kernels/vector.h"

/* The outcome of a comparison, or a vector's bits. */
typedef __typeof__((vector){0} < (vector){0}) bits;

enum { IS_SINGLE = sizeof(part) == 4, FRACTION_BITS = IS_SINGLE ? 23 : 52 };

INLINE vector choose(bits condition, vector x, vector y) {
    return (vector)((condition & (bits)x) | (~condition & (bits)y));
}

INLINE vector zero_if(bits condition, vector x) {
    return (vector)(~condition & (bits)x);
}

#if !defined(COMPUTE_i32) && !defined(COMPUTE_i64)

typedef __typeof__(_Generic((part)0, float : (uint32_t)0, default : (uint64_t)0)) word;
typedef word words __attribute__((vector_size(VECTOR_BYTES)));

INLINE vector magnitude(vector x) {
    return zero_if((bits)broadcast((part)-0.0), x);
}

/* For a `size` that is not negative. */
INLINE vector with_sign_of(vector x, vector size) {
    return (vector)((bits)size | ((bits)x & (bits)broadcast((part)-0.0)));
}

/* A NaN stays. */
INLINE vector at_most(vector x, double most) {
    return -(vector)larger((raw_vector)-x, (raw_vector)broadcast((part)-most), sizeof(part));
}

/* The even and the odd terms are two chains, each half as long as Horner's. */
INLINE vector polynomial(vector x, const double *coefficients, int count) {
    const vector square = x * x;
    vector sums[2];
    UNROLLED_FOR (int odd = 0; odd < 2; odd++) {
        const int top = count - 1 - (count - 1 + odd) % 2;
        sums[odd] = broadcast((part)coefficients[top]);
        UNROLLED_FOR (int i = top - 2; i >= 0; i -= 2)
            sums[odd] = multiply_add(sums[odd], square, broadcast((part)coefficients[i]));
    }
    return multiply_add(sums[1], x, sums[0]);
}

/* exp(x) = 2^exponent (1 + excess) */
typedef struct {
    words exponent;
    vector excess;
} exponential;

INLINE exponential split_exponential(vector x) {
    static const double taylor[] = {1. / 2,       1. / 6,        1. / 24,        1. / 120,
                                    1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
                                    1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    /* Adding this leaves a whole number in the low bits. ln 2 is in two parts, of which the first
     * is so short that its multiples are exact. */
    const vector rounder = broadcast((part)(IS_SINGLE ? 0x1.8p23 : 0x1.8p52));
    const part high = (part)(IS_SINGLE ? 0x1.62e4p-1 : 0x1.62e42feep-1);
    const part low = (part)(IS_SINGLE ? 0x1.7f7d1cp-20 : 0x1.a39ef35793c76p-33);
    const vector shifted = multiply_add(x, broadcast((part)0x1.71547652b82fep0), rounder);
    const vector whole = shifted - rounder;
    const vector rest =
        multiply_add(whole, broadcast(-low), multiply_add(whole, broadcast(-high), x));
    return (exponential){
        (words)shifted - (words)rounder,
        multiply_add(rest * rest, polynomial(rest, taylor, IS_SINGLE ? 6 : 12), rest)};
}

INLINE vector power_of_2(words exponent) {
    return (vector)((exponent << FRACTION_BITS) + (words)broadcast(1));
}

/* For an x whose exponential is a normal number: scale * exp(x) + addend. */
INLINE vector scaled_exponential(vector x, part scale, part addend) {
    const exponential e = split_exponential(x);
    const vector power = power_of_2(e.exponent) * scale;
    return multiply_add(power, e.excess, addend == 0 ? power : power + addend);
}

/* The power of 2 is applied in halves, so that the result alone overflows or is subnormal. Lanes
 * that would only underflow to 0, as masked ones in a softmax do, are spared that slow step. */
INLINE vector exponential_of(vector x) {
    const bits vanishes = x < (part)(IS_SINGLE ? -104 : -746);
    const exponential e = split_exponential(zero_if(vanishes, at_most(x, IS_SINGLE ? 89 : 710)));
    const words half = (e.exponent + 2048) / 2 - 1024;
    const vector first = power_of_2(half);
    return zero_if(vanishes, multiply_add(first, e.excess, first) * power_of_2(e.exponent - half));
}

INLINE vector tanh_of(vector x) {
    const vector rise = scaled_exponential(at_most(magnitude(x), 20) * -2, -1, 1);
    return with_sign_of(x, rise / (2 - rise));
}

/* Beyond this, erf rounds to 1. */
enum { ERF_LIMIT = IS_SINGLE ? 4 : 6 };

/* log(erfc(x)) = -x q(x), from 0 to that limit. q is the polynomial that makes the greatest
 * relative error of erf the least: 5.2e-8 and 2.6e-16. */
INLINE vector log_erfc(vector x) {
    static const double single[] = {1.128379225730896,      0.636616051197052,
                                    0.10281732678413391,    -0.01932973973453045,
                                    0.00021656967874150723, 0.0012441896833479404,
                                    -0.0003784176951739937, 4.0366678149439394e-05};
    static const double twice[] = {
        1.1283791670955123,      0.6366197723676783,      0.10277260329614991,
        -0.019128446875212948,   -0.00020919625468531318, 0.001696217728442497,
        -0.0005901801236838831,  2.6062761302889675e-05,  6.403781227764605e-05,
        -2.8881669385598166e-05, 2.2054315226300954e-06,  4.175154809229523e-06,
        -2.922956522771512e-06,  1.1667163564749039e-06,  -3.30423900652448e-07,
        6.966357846971144e-08,   -1.0947031705092925e-08, 1.2493253801084611e-09,
        -9.788131230369284e-11,  4.702121692290988e-12,   -1.0415779429246527e-13};
    return -x * (IS_SINGLE ? polynomial(x, single, EK_COUNT_OF(single))
                           : polynomial(x, twice, EK_COUNT_OF(twice)));
}

INLINE vector erf_of(vector x) {
    return with_sign_of(x, scaled_exponential(log_erfc(at_most(magnitude(x), ERF_LIMIT)), -1, 1));
}

/* max(x, 0) - |x| erfc(|x| / sqrt(2)) / 2 */
INLINE vector gelu_of(vector x) {
    const vector size = magnitude(x), scaled = size * (part)0x1.6a09e667f3bcdp-1;
    const vector tail = scaled_exponential(log_erfc(at_most(scaled, ERF_LIMIT)), (part)0.5, 0);
    return zero_if(x < 0, x) - zero_if(scaled > ERF_LIMIT, size * tail);
}

INLINE vector silu_of(vector x) {
    return x / (1 + exponential_of(-x));
}

#endif
#endif
