/* The kernels of level 1, on one or two vectors. They share walk(), and differ in their case of
 * step(). */
#include "backend/cpu/kernels/simd/fold.h"
#include "backend/cpu/kernels/simd/number.h"

/* The independent accumulators of a loop, which hide the latency of an addition. */
enum { SLOTS = 8 / PARTS };

typedef struct {
    ek_loop loop;  /* a constant */
    bool rescales; /* a constant: whether squares are taken after multiplying by h[0] */
    split sums[SLOTS];
    ek_value alpha, beta;
    vector h[4];
} walker;

typedef __typeof__((vector){0} > 0) lane_bits;

INLINE vector absolute(vector x) {
    return (vector)((lane_bits)x & ~(lane_bits)(-(vector){0}));
}

/* A NaN in x is passed over. */
INLINE vector largest_of(vector so_far, vector x) {
    return (vector)larger((raw_vector)so_far, (raw_vector)x, sizeof(part));
}

/* |re| + |im| in every part of each lane. */
INLINE vector magnitudes(vector x) {
    return IS_COMPLEX ? absolute(x) + swapped(absolute(x)) : absolute(x);
}

INLINE void step(walker *now, int slot, element *x, element *y, edge lanes) {
    split *const sum = &now->sums[slot];
    vector a = load(x, lanes), b = load(y, lanes);
    switch (now->loop) {
    case EK_LOOP_DOT:
    case EK_LOOP_DOT_CONJUGATE: add_product(sum, (split){a, swapped(a)}, b); break;
    case EK_LOOP_ABSOLUTE_SUM: sum->real += absolute(a); break;
    case EK_LOOP_SQUARES:
        a = now->rescales ? a * now->h[0] : a;
        sum->real = multiply_add(a, a, sum->real);
        break;
    case EK_LOOP_LARGEST: sum->real = largest_of(sum->real, magnitudes(a)); break;
    case EK_LOOP_AXPY: store(y, scale(&now->alpha, a, &b), lanes); break;
    case EK_LOOP_AXPBY:
        a = scale(&now->alpha, a, NULL);
        store(y, scale(&now->beta, b, &a), lanes);
        break;
    case EK_LOOP_SCALE:
    case EK_LOOP_AX: store(y, scale(&now->alpha, a, NULL), lanes); break;
    case EK_LOOP_COPY: store(y, a, lanes); break;
    case EK_LOOP_SWAP:
        store(x, b, lanes);
        store(y, a, lanes);
        break;
    default:
        store(y, multiply_add(now->h[2], a, now->h[3] * b), lanes);
        store(x, multiply_add(now->h[0], a, now->h[1] * b), lanes);
    }
}

/* Gathers the sums in the first slot. */
INLINE void merge_slots(walker *now) {
    UNROLLED_FOR (int half = SLOTS / 2; half > 0; half /= 2)
        UNROLLED_FOR (int slot = 0; slot < half; slot++) {
            split *const to = &now->sums[slot];
            const split from = now->sums[slot + half];
            to->real = now->loop == EK_LOOP_LARGEST ? largest_of(to->real, from.real)
                                                    : to->real + from.real;
            to->imaginary += from.imaginary;
        }
}

/* Takes `count` steps, each so many elements long. */
INLINE void take_steps(walker *now, int64_t count, element **x, int64_t x_step, element **y,
                       int64_t y_step, edge lanes) {
    if (count >= SLOTS) {
        for (; count >= SLOTS; count -= SLOTS)
            UNROLLED_FOR (int slot = 0; slot < SLOTS; slot++, *x += x_step, *y += y_step)
                step(now, slot, *x, *y, lanes);
        merge_slots(now);
    }
    _Pragma("GCC unroll 1") for (; count > 0; count--, *x += x_step, *y += y_step)
        step(now, 0, *x, *y, lanes);
}

INLINE void walk(walker *now, int64_t n, ek_vector x, ek_vector y) {
    element *a = x.data, *b = y.data;
    if (EK_UNLIKELY(x.step != 1 || y.step != 1)) {
        /* Two vectors that both run backwards pair up as they do forwards. Going backwards still
         * lets a copy shift an array upwards onto itself. */
        for (; x.step == -1 && y.step == -1 && n >= 2 * LANES; n -= 2 * LANES)
            UNROLLED_FOR (int slot = 0; slot < 2; slot++, a -= LANES, b -= LANES)
                step(now, slot, a - (LANES - 1), b - (LANES - 1), whole());
        if (x.step == -1 && n < SLOTS)
            merge_slots(now);
        take_steps(now, n, &a, x.step, &b, y.step, one_lane());
        return;
    }
    take_steps(now, (int64_t)((uint64_t)n / LANES), &a, LANES, &b, LANES, whole());
    if (LANES > 1 && n & (LANES - 1))
        step(now, 0, a, b, first_lanes(n & (LANES - 1)));
}

INLINE ek_outcome total_of(vector sum) {
    const vector total = add_lanes(&sum, 1);
    return (ek_outcome){total[0], IS_COMPLEX ? total[1] : 0};
}

INLINE ek_outcome dot_product(int64_t n, ek_vector x, ek_vector y, bool conjugates) {
    walker now = {.loop = EK_LOOP_DOT};
    walk(&now, n, x, y);
    const ek_outcome straight = total_of(now.sums[0].real);
    if (!IS_COMPLEX)
        return straight;
    const ek_outcome crossed = total_of(now.sums[0].imaginary);
    return conjugates
               ? (ek_outcome){straight.first + straight.second, crossed.second - crossed.first}
               : (ek_outcome){straight.first - straight.second, crossed.second + crossed.first};
}

/* Runs a loop that sums over x alone, and adds the totals of the real and the imaginary parts. */
INLINE double sum_of_parts(walker *now, int64_t n, ek_vector x) {
    walk(now, n, x, x);
    const ek_outcome total = total_of(now->sums[0].real);
    return IS_COMPLEX ? total.first + total.second : total.first;
}

INLINE ek_outcome update(ek_loop loop, int64_t n, ek_vector x, ek_vector y,
                         const ek_value *scalars) {
    walker now = {.loop = loop};
    if (loop != EK_LOOP_COPY && loop != EK_LOOP_SWAP)
        memcpy(&now.alpha, &scalars[0], sizeof(element));
    if (loop == EK_LOOP_AXPBY)
        memcpy(&now.beta, &scalars[1], sizeof(element));
    if (loop == EK_LOOP_ROTATE)
        UNROLLED_FOR (int i = 0; i < 4; i++)
            now.h[i] = broadcast(IS_NARROW ? (part)scalars[i].f32[0] : (part)scalars[i].f64[0]);
    walk(&now, n, loop == EK_LOOP_SCALE ? y : x, y);
    return (ek_outcome){0, 0};
}

/* The signature of ek_loop_fn, most of whose parameters any one loop ignores. */
#define UNUSED __attribute__((unused))
#define LOOP(name)                                                                                 \
    static ek_outcome name(int64_t n, ek_vector x, UNUSED ek_vector y,                             \
                           UNUSED const ek_value *scalars)

LOOP(dot) {
    return dot_product(n, x, y, false);
}

LOOP(dot_conjugate) {
    return dot_product(n, x, y, true);
}

LOOP(absolute_sum) {
    return (ek_outcome){sum_of_parts(&(walker){.loop = EK_LOOP_ABSOLUTE_SUM}, n, x), 0};
}

__attribute__((noinline)) static ek_outcome squares_in_unit(int64_t n, ek_vector x, double unit) {
    walker now = {EK_LOOP_SQUARES, true, .h = {broadcast((part)(1 / unit))}};
    return (ek_outcome){sum_of_parts(&now, n, x), unit};
}

/* Nearly every sum of squares is far from both ends of the floating-point range, and so has lost
 * nothing to overflow or underflow. Any other is computed again with x divided by a power of two,
 * the unit, that brings all the terms that matter into range. */
LOOP(squares) {
    const double least = IS_NARROW ? 0x1p-70 : 0x1p-900, most = IS_NARROW ? FLT_MAX : 0x1p900;
    const double unit = IS_NARROW ? 0x1p90 : 0x1p600;
    const double sum = sum_of_parts(&(walker){.loop = EK_LOOP_SQUARES}, n, x);
    if (EK_UNLIKELY(isless(sum, least) || isgreater(sum, most)))
        return squares_in_unit(n, x, sum < least ? 1 / unit : unit);
    return (ek_outcome){sum, 1};
}

/* One pass of vectors finds the largest value, and the first stretch of x that has it. Only that
 * stretch is then searched for the index. */
LOOP(largest) {
    enum { STRETCH = 8 * SLOTS * LANES };
    element *const data = x.data;
    part best = 0;
    int64_t index = 0;
    for (int64_t first = 0; first < n; first += STRETCH) {
        const ek_vector stretch = {data + first * x.step, x.step};
        walker now = {.loop = EK_LOOP_LARGEST};
        walk(&now, ek_min(n - first, STRETCH), stretch, stretch);
        const vector most = now.sums[0].real;
        if (!has_any_bit((raw_vector)(most > broadcast(best))))
            continue;
        index = first;
        UNROLLED_FOR (int lane = 0; lane < LANES; lane++)
            best = most[lane * PARTS] > best ? most[lane * PARTS] : best;
    }
    while (x.step == 1 && index + LANES < n &&
           !has_any_bit((raw_vector)(magnitudes(load(data + index, whole())) == broadcast(best))))
        index += LANES;
    while (index < n && magnitudes(load(data + index * x.step, one_lane()))[0] != best)
        index++;
    return index < n ? (ek_outcome){best, (double)index} : (ek_outcome){-1, 0};
}

LOOP(scale_in_place) {
    return update(EK_LOOP_SCALE, n, x, y, scalars);
}

LOOP(axpy) {
    return update(EK_LOOP_AXPY, n, x, y, scalars);
}

LOOP(axpby) {
    return update(EK_LOOP_AXPBY, n, x, y, scalars);
}

LOOP(ax) {
    return update(EK_LOOP_AX, n, x, y, scalars);
}

LOOP(copy) {
    return update(EK_LOOP_COPY, n, x, y, scalars);
}

LOOP(swap) {
    return update(EK_LOOP_SWAP, n, x, y, scalars);
}

LOOP(rotate) {
    return update(EK_LOOP_ROTATE, n, x, y, scalars);
}
