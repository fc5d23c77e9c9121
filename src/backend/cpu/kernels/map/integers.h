/* The instructions of a map that are particular to integers. Signed and unsigned types share them,
 * since only comparing, and so the absolute value, depends on the sign. */
#include "backend/cpu/kernels/map/functions.h"

#define OWN_CODES(EACH)

INLINE bits is_equal(vector x, vector y) {
    return x == y;
}

INLINE bits less(vector x, vector y, bool is_signed) {
    const vector bias = broadcast((part)!is_signed << (8 * sizeof(part) - 1));
    return (bits)(x ^ bias) < (bits)(y ^ bias);
}

INLINE vector compute_own(int code, bool is_signed, vector x, vector y) {
    return code == EK_OP_MULTIPLY ? x * y : choose(less(x, (vector){0}, is_signed), -x, x);
}

/* values[0] to the power values[1], by squaring, into values[0]. No exponent is negative: see
 * ops/expr/integers.h. */
static void compute_element(int code, bool is_signed, element values[2]) {
    (void)code;
    (void)is_signed;
    part base = values[0].parts[0], exponent = values[1].parts[0], power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        power *= exponent & 1 ? base : 1;
    values[0].parts[0] = power;
}
