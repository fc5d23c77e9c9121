/* Making Givens rotations. A long double has the range for the square of any double, so rotg needs
 * no scaling. */
#include "blas/entries/names.h"

#if IS_COMPLEX
/* c a + s b = r, which replaces a, and c b - conj(s) a = 0. r has the phase of a. */
void C(rotg)(void *a, void *b, real *c, void *s) {
    real *const r = a, *const sine = s;
    const long double a_re = r[0], a_im = r[1], b_re = ((real *)b)[0], b_im = ((real *)b)[1];
    if (b_re == 0 && b_im == 0) {
        *c = 1;
        sine[0] = sine[1] = 0;
        return;
    }
    const long double size = sqrtl(a_re * a_re + a_im * a_im);
    const long double length = sqrtl(a_re * a_re + a_im * a_im + b_re * b_re + b_im * b_im);
    const long double phase_re = size == 0 ? 1 : a_re / size,
                      phase_im = size == 0 ? 0 : a_im / size;
    *c = (real)(size / length);
    sine[0] = (real)((phase_re * b_re + phase_im * b_im) / length);
    sine[1] = (real)((phase_im * b_re - phase_re * b_im) / length);
    r[0] = (real)(phase_re * length);
    r[1] = (real)(phase_im * length);
}
#else
/* c a + s b = r, which replaces a and has the sign of the larger. b becomes the one number from
 * which c and s can be recovered. */
void C(rotg)(real *a, real *b, real *c, real *s) {
    const long double x = *a, y = *b;
    if (y == 0) {
        *c = 1;
        *s = *b = 0;
        return;
    }
    const bool first_is_larger = fabsl(x) > fabsl(y);
    const long double r = copysignl(sqrtl(x * x + y * y), first_is_larger ? x : y);
    *c = x == 0 ? 0 : (real)(x / r);
    *s = (real)(y / r);
    *a = (real)r;
    *b = first_is_larger ? *s : *c != 0 ? 1 / *c : 1;
}

static real magnitude(real x) {
    return (real)fabs((double)x);
}

/* Brings a weight between 2^-24 and 2^24, and returns what its row must be multiplied by. */
static real rescale(real *weight) {
    const real step = 4096;
    real factor = 1;
    while (*weight != 0 && magnitude(*weight) <= 1 / (step * step)) {
        *weight *= step * step;
        factor /= step;
    }
    while (isfinite(*weight) && magnitude(*weight) >= step * step) {
        *weight /= step * step;
        factor *= step;
    }
    return factor;
}

/* The modified Givens rotation, Gentleman's, which needs no square roots, of (sqrt(d1) x, sqrt(d2)
 * y). See rotm in level1.c for `h`. */
void C(rotmg)(real *d1, real *d2, real *x, real y, real *h) {
    const real p1 = *d1 * *x, p2 = *d2 * y;
    if (!(*d1 < 0) && p2 == 0) {
        h[0] = -2;
        return;
    }
    const bool keeps_first = !(*d1 < 0) && magnitude(p1 * *x) > magnitude(p2 * y);
    const real by_columns[2][4] = {
        {keeps_first || p2 == 0 ? 0 : p1 / p2, -1, 1, keeps_first || y == 0 ? 0 : *x / y},
        {1, keeps_first ? -y / *x : 0, keeps_first ? p2 / p1 : 0, 1}};
    const real *const m = by_columns[keeps_first];
    const real determinant = m[0] * m[3] - m[1] * m[2];
    if (*d1 < 0 || (keeps_first ? !(determinant > 0) : p2 * y < 0)) { /* no rotation exists */
        *d1 = *d2 = *x = h[1] = h[2] = h[3] = h[4] = 0;
        h[0] = -1;
        return;
    }
    const real first = keeps_first ? *d1 : *d2, second = keeps_first ? *d2 : *d1;
    *d1 = first / determinant;
    *d2 = second / determinant;
    const real rows[] = {rescale(d1), rescale(d2)};
    *x = (keeps_first ? *x : y) * determinant * rows[0];
    const bool is_full = rows[0] != 1 || rows[1] != 1;
    h[0] = (real)(is_full ? -1 : !keeps_first);
    for (int i = 0; i < 4; i++)
        if (is_full || (i == 1 || i == 2) == keeps_first)
            h[1 + i] = m[i] * rows[i % 2];
}

void FORTRAN(rotmg)(real *d1, real *d2, real *x, const real *y, real *h) {
    C(rotmg)(d1, d2, x, *y, h);
}
#endif

void FORTRAN(rotg)(item *a, item *b, real *c, item *s) {
    C(rotg)(a, b, c, s);
}
