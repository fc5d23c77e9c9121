/* Single numbers of a floating-point compute type, and multiplying vectors by one. */
#ifndef EK_BACKEND_CPU_KERNELS_SIMD_NUMBER_H
#define EK_BACKEND_CPU_KERNELS_SIMD_NUMBER_H

#include "backend/cpu/kernels/simd/simd.h"

#include <complex.h>
#include <float.h>
#include <math.h>

#if defined(COMPUTE_c64)
typedef float complex number;
#elif defined(COMPUTE_c128)
typedef double complex number;
#else
typedef part number;
#endif

enum { IS_NARROW = sizeof(part) == sizeof(float) };

INLINE part real_of(number x) {
    return (part)creal(x);
}

INLINE part imaginary_of(number x) {
    return (part)cimag(x);
}

INLINE number number_of(part real, part imaginary) {
    return (number)__builtin_complex(real, imaginary);
}

/* These two go part by part. A complex number that is copied whole goes by way of the stack, where
 * one load of two stores must wait for both to reach the cache. */
INLINE number number_at(const void *from) {
    part real, imaginary = 0;
    memcpy(&real, from, sizeof real);
    if (IS_COMPLEX)
        memcpy(&imaginary, (const char *)from + sizeof real, sizeof imaginary);
    return number_of(real, imaginary);
}

INLINE void set_number(void *to, number value) {
    const part real = real_of(value), imaginary = imaginary_of(value);
    memcpy(to, &real, sizeof real);
    if (IS_COMPLEX)
        memcpy((char *)to + sizeof real, &imaginary, sizeof imaginary);
}

INLINE number conjugated_if(bool conjugates, number x) {
    return IS_COMPLEX && conjugates ? number_of(real_of(x), -imaginary_of(x)) : x;
}

/* x * y. For complex numbers, C's own operator would call a function whenever the result is a NaN,
 * to recover infinities. */
INLINE number times(number x, number y) {
    if (!IS_COMPLEX)
        return x * y;
    return number_of(real_of(x) * real_of(y) - imaginary_of(x) * imaginary_of(y),
                     real_of(x) * imaginary_of(y) + imaginary_of(x) * real_of(y));
}

/* Whether a pivot's inverse is a normal number, and is found without leaving the range. */
INLINE bool has_plain_inverse(number pivot) {
    const double size = fabs((double)real_of(pivot)) + fabs((double)imaginary_of(pivot));
    const double most = IS_NARROW ? 0x1p60 : 0x1p500;
    return isgreater(size, 1 / most) && isless(size, most);
}

INLINE number inverse_of(number pivot) {
    if (!IS_COMPLEX)
        return 1 / real_of(pivot);
    const part re = real_of(pivot), im = imaginary_of(pivot);
    return number_of(re, -im) * (1 / (re * re + im * im));
}

/* For complex numbers, C's own operator is a call that takes several times as long. */
INLINE number quotient(number x, number pivot) {
    return IS_COMPLEX && has_plain_inverse(pivot) ? times(x, inverse_of(pivot)) : x / pivot;
}

/* A number, ready to multiply a vector x: the product is straight * x + crossed * swapped(x). */
typedef struct {
    vector straight, crossed;
} factor;

/* With `conjugates`, the factor multiplies the vector's conjugate, at no extra cost. */
INLINE factor factor_of(number x, bool conjugates) {
    if (!IS_COMPLEX)
        return (factor){broadcast(real_of(x)), {0}};
    const part re = real_of(x), im = imaginary_of(x);
    return conjugates ? (factor){broadcast(re) * alternate(1, -1), broadcast(im)}
                      : (factor){broadcast(re), broadcast(im) * alternate(-1, 1)};
}

INLINE vector multiple(factor f, vector x) {
    return IS_COMPLEX ? multiply_add(f.crossed, swapped(x), f.straight * x) : f.straight * x;
}

INLINE vector add_multiple(factor f, vector x, vector sum) {
    sum = multiply_add(f.straight, x, sum);
    return IS_COMPLEX ? multiply_add(f.crossed, swapped(x), sum) : sum;
}

#endif
