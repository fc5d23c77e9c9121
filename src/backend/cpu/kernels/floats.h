/* The instructions of a map that are particular to real and complex floats. */
#include "backend/cpu/kernels/functions.h"
#include "backend/cpu/kernels/number.h"

#include <tgmath.h>

#if PARTS == 1
#define OWN_CODES(EACH) EACH(DIVIDE) EACH(SQRT) EACH(EXP) EACH(TANH) EACH(ERF) EACH(GELU) EACH(SILU)
#else
#define OWN_CODES(EACH) EACH(CONJUGATE) EACH(IMAGINARY)
#endif

/* In both parts of a complex lane. */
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

static number call_libm(int code, number x, number y) {
    switch (code) {
    case EK_OP_ABS: return fabs(x);
    case EK_OP_DIVIDE: return x / y;
    case EK_OP_SQRT: return sqrt(x);
    case EK_OP_EXP: return exp(x);
    case EK_OP_TANH: return tanh(x);
    case EK_OP_LOG: return log(x);
    case EK_OP_SIN: return sin(x);
    case EK_OP_COS: return cos(x);
    default: return y == 0 ? 1 : pow(x, y);
    }
}

/* Into the first value. */
static void compute_element(int code, bool is_signed, element values[2]) {
    (void)is_signed;
    set_number(values, call_libm(code, number_at(&values[0]), number_at(&values[1])));
}
