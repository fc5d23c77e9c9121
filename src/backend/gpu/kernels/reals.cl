/* The functions of real numbers that a device's compiler lacks, or may compute too loosely. */

#define INFINITE float_from_bits(0x7f800000u)
#define NOT_A_NUMBER float_from_bits(0x7fc00000u)

DEVICE bool is_infinite(widest x) {
    return fabs(x) == INFINITE;
}

DEVICE bool is_finite(widest x) {
    return fabs(x) < INFINITE;
}

/* Where the device's own f32 division and square root may be a few ulp off, so that 6 / 3 need not
 * be 2, one step of Newton's method corrects them. fma() gives the remainder exactly. */
DEVICE widest quotient(widest x, widest y) {
    const widest rough = x / y;
    if (USES_F64 || DIVIDES_EXACTLY)
        return rough;
    const widest step = fma(-rough, y, x) / y;
    return is_finite(step) && step != 0 ? rough + step : rough;
}

DEVICE widest square_root(widest x) {
    const widest rough = sqrt(x);
    if (USES_F64 || DIVIDES_EXACTLY)
        return rough;
    const widest step = fma(-rough, rough, x) / (2 * rough);
    return is_finite(step) && step != 0 ? rough + step : rough;
}

/* a * Phi(-a) for a >= 0, where Phi is the normal distribution function. Since Phi(-a) falls about
 * as fast as exp(-a^2 / 2), it magnifies a relative error in its argument by a^2. So the rounding
 * error of each argument is recovered with fma(), and the result is corrected for it. */
DEVICE widest gelu_tail(widest a) {
    if (a < (USES_F64 ? 36 : 12)) {
        const widest high = (widest)0.70710678118654752; /* high + low = 1 / sqrt(2) */
        const widest low = (widest)(USES_F64 ? -4.8336466567264565e-17 : 1.2101617e-8);
        const widest t = rounded_product(a, high), lost = fma(a, high, -t) + a * low;
        const widest tail = a * (erfc(t) / 2);
        return tail - tail * (2 * t * lost);
    }
    /* From here on, erfc() would become subnormal before the result does, so use its asymptotic
     * series. */
    const widest square = rounded_product(a, a);
    widest series = 1;
    for (int odd = 15; odd > 0; odd -= 2)
        series = 1 - odd * series / square;
    series -= series * fma(a, a, -square) / 2;
    return a < 40 ? exp(-square / 2) * ((widest)0.3989422804014327 * series) : 0;
}

DEVICE widest gelu(widest x) {
    const widest tail = gelu_tail(fabs(x));
    return x > 0 || x != x ? x - tail : copysign(tail, x);
}

/* For a very negative x, exp(x) would be subnormal before x * exp(x) is, so x is multiplied by
 * exp(x / 2) twice. */
DEVICE widest silu(widest x) {
    const bool is_far = x < (USES_F64 ? -700 : -80);
    const widest fall = exp(is_far ? x / 2 : -fabs(x));
    if (is_far)
        return (x < -800 ? -800 : x) * fall * fall;
    return (x < 0 ? x * fall : x) / (1 + fall);
}
