/* The arithmetic and the functions of complex numbers, which neither OpenCL C nor CUDA C has built
 * in. Infinities, NaNs and zeros give what they do in NumPy: for the functions, that is Annex G of
 * the C standard. */

/* Rounds to the precision of a complex type. A step that overflows in c64 must do so here too. */
DEVICE widest as_part(int dtype, widest x) {
    return dtype == TYPE_c64 ? (float)x : x;
}

DEVICE widest part_product(int dtype, widest x, widest y) {
    return as_part(dtype, rounded_product(x, y));
}

DEVICE number complex_product(int dtype, number x, number y) {
    return complex_number(
        as_part(dtype, part_product(dtype, x.re, y.re) - part_product(dtype, x.im, y.im)),
        as_part(dtype, part_product(dtype, x.re, y.im) + part_product(dtype, x.im, y.re)));
}

/* Smith's method, like divide() in cpu/kernels/map/floats.h. */
DEVICE number complex_quotient(int dtype, number x, number y) {
    if (y.re == 0 && y.im == 0)
        return complex_number(x.re / fabs(y.re), x.im / fabs(y.re));
    const bool is_flat = fabs(y.re) >= fabs(y.im);
    const widest large = is_flat ? y.re : y.im, small = is_flat ? y.im : y.re;
    const widest ratio = as_part(dtype, quotient(small, large));
    const widest scale =
        as_part(dtype, quotient(1, as_part(dtype, large + part_product(dtype, small, ratio))));
    const widest re = part_product(dtype, x.re, ratio), im = part_product(dtype, x.im, ratio);
    return complex_number(
        part_product(dtype, as_part(dtype, is_flat ? x.re + im : re + x.im), scale),
        part_product(dtype, as_part(dtype, is_flat ? x.im - re : im - x.re), scale));
}

/* Below this, exp() is finite. */
#define EXP_LIMIT (USES_F64 ? 709 : 88)

/* x * exp(power) * scale, which may be finite although exp(power) is not. */
DEVICE number times_exp(number x, widest power, widest scale) {
    for (int step = 0; step < 2 && power > EXP_LIMIT; step++, power -= EXP_LIMIT, scale = 1) {
        const widest factor = exp((widest)EXP_LIMIT) * scale;
        x = complex_number(x.re * factor, x.im * factor);
    }
    const widest factor = exp(power) * scale;
    return complex_number(x.re * factor, x.im * factor);
}

DEVICE number complex_exp(number x) {
    if (is_infinite(x.re) && !is_finite(x.im))
        return x.re > 0 ? complex_number(x.re, NOT_A_NUMBER)
                        : complex_number(0, copysign((widest)0, x.im));
    const number power = times_exp(complex_number(cos(x.im), sin(x.im)), x.re, 1);
    return complex_number(power.re, x.im == 0 ? x.im : power.im);
}

/* cosh(x), or if `is_odd`, sinh(x). */
DEVICE number complex_hyperbolic(number x, bool is_odd) {
    if (!is_finite(x.im) && (x.re == 0 || is_infinite(x.re)))
        return x.re != 0 ? complex_number(INFINITE, NOT_A_NUMBER)
               : is_odd  ? complex_number(x.re, NOT_A_NUMBER)
                         : complex_number(NOT_A_NUMBER, 0);
    const widest size = fabs(x.re), sign = copysign((widest)1, x.re);
    const number turn =
        complex_number(cos(x.im) * (is_odd ? sign : 1), sin(x.im) * (is_odd ? 1 : sign));
    const widest even = cosh(size), odd = sinh(size);
    const number made = size > EXP_LIMIT ? times_exp(turn, size, (widest)0.5)
                                         : complex_number(turn.re * (is_odd ? odd : even),
                                                          turn.im * (is_odd ? even : odd));
    return complex_number(made.re, x.im == 0 ? turn.im : made.im);
}

/* sin(x) = -i sinh(ix), and cos(x) = cosh(ix). */
DEVICE number complex_sin(number x) {
    const number sinh_ix = complex_hyperbolic(complex_number(-x.im, x.re), true);
    return complex_number(sinh_ix.im, -sinh_ix.re);
}

DEVICE number complex_cos(number x) {
    return complex_hyperbolic(complex_number(-x.im, x.re), false);
}

DEVICE number complex_tanh(number x) {
    const widest sign = copysign((widest)1, x.re);
    if (!is_finite(x.im))
        return is_infinite(x.re) ? complex_number(sign, copysign((widest)0, x.im))
                                 : complex_number(x.re == 0 ? x.re : NOT_A_NUMBER, NOT_A_NUMBER);
    const widest c = cos(x.im), top = sin(x.im) * c;
    if (fabs(x.re) > 20) /* the real part has rounded to 1, and sinh^2 to exp(2 |re|) / 4 */
        return complex_number(sign, 4 * top * exp(-2 * fabs(x.re)));
    const widest s = sinh(x.re), bottom = s * s + c * c;
    return complex_number(s * cosh(x.re) / bottom, x.im == 0 ? x.im : top / bottom);
}

/* A power of 4 that keeps |x| times it well within the normal numbers. */
DEVICE widest safe_scale(number x) {
    const widest size = fabs(x.re) + fabs(x.im);
    return size > 0x1p100f ? 0x1p-4f : size < 0x1p-100f ? 0x1p60f : 1;
}

/* log |x|. Near the unit circle it is log1p(re^2 + im^2 - 1) / 2. That sum cancels, so the rounding
 * errors of the two squares and of their sum are recovered and added back. */
DEVICE widest log_of_size(number x) {
    if (is_infinite(x.re) || is_infinite(x.im))
        return INFINITE;
    const widest scale = safe_scale(x), size = hypot(x.re * scale, x.im * scale);
    if (!(size > 0.71f && size < 2))
        return log(size) - log(scale);
    const bool is_flat = fabs(x.re) >= fabs(x.im);
    const widest large = is_flat ? x.re : x.im, small = is_flat ? x.im : x.re;
    const widest first = rounded_product(large, large), second = rounded_product(small, small);
    const widest sum = first + second, lost = first - sum + second;
    return log1p(sum - 1 + lost + fma(large, large, -first) + fma(small, small, -second)) / 2;
}

DEVICE number complex_log(number x) {
    return complex_number(log_of_size(x), atan2(x.im, x.re));
}

DEVICE number complex_sqrt(number x) {
    if (is_infinite(x.im))
        return complex_number(INFINITE, x.im);
    const widest scale = safe_scale(x), re = x.re * scale;
    const widest size = is_infinite(re) ? INFINITE : hypot(re, x.im * scale);
    const widest large = square_root((fabs(re) + size) / 2) / square_root(scale);
    const widest small = large == 0 ? 0 : quotient(fabs(x.im), 2 * large);
    return complex_number(re < 0 ? small : large, copysign(re < 0 ? large : small, x.im));
}

/* Exponentiation by squaring, like whole_power() in cpu/kernels/map/floats.h. */
DEVICE number complex_whole_power(int dtype, number x, int exponent) {
    const number one = complex_number(1, 0);
    number power = one;
    bool has_begun = exponent < 0 || exponent > 3;
    for (int left = exponent < 0 ? -exponent : exponent; left; left >>= 1) {
        if (left & 1)
            power = has_begun ? complex_product(dtype, power, x) : x;
        has_begun |= left & 1;
        x = complex_product(dtype, x, x);
    }
    return exponent < 0 ? complex_quotient(dtype, one, power) : power;
}

/* For an infinite x, its direction: each part is 0 or 1, with its sign. For any other x, x with its
 * NaN parts replaced by 0. */
DEVICE number without_nans(number x) {
    if (is_infinite(x.re) || is_infinite(x.im))
        return complex_number(copysign((widest)is_infinite(x.re), x.re),
                              copysign((widest)is_infinite(x.im), x.im));
    return complex_number(x.re == x.re ? x.re : 0, x.im == x.im ? x.im : 0);
}

/* The product as the C standard has it: if a term is infinite, so is the result, even beside a
 * NaN. */
DEVICE number product_keeping_infinity(int dtype, number x, number y) {
    const number plain = complex_product(dtype, x, y);
    if (plain.re == plain.re || plain.im == plain.im)
        return plain;
    const widest terms = part_product(dtype, fmax(fabs(x.re), fabs(x.im)), //
                                      fmax(fabs(y.re), fabs(y.im)));
    const number direction = complex_product(dtype, without_nans(x), without_nans(y));
    return is_infinite(terms) ? complex_number(INFINITE * direction.re, INFINITE * direction.im)
                              : plain;
}

DEVICE number complex_power(int dtype, number x, number y) {
    if (x.re == 0 && x.im == 0 && (y.re != 0 || y.im != 0))
        return y.re > 0 ? complex_number(0, 0) : complex_number(NOT_A_NUMBER, NOT_A_NUMBER);
    if (y.im == 0 && fabs(y.re) < 100 && y.re == (int)y.re)
        return complex_whole_power(dtype, x, (int)y.re);
    return complex_exp(product_keeping_infinity(dtype, y, complex_log(x)));
}
