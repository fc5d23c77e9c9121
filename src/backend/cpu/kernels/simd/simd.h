/* Vectors of one compute type, which the build names with a macro such as COMPUTE_f32: loading,
 * storing and multiplying them, and applying alpha and beta.
 *
 * Complex numbers stay interleaved, and their products run in the same loops as real ones. For a =
 * x + iy and b = p + iq, one accumulator sums x * b and another y * b, so each multiply-add is a
 * real one and none is wasted:
 *
 *     a vector of b      |   p0    |   q0    |   p1    |   q1    | ...
 *     sum.real           |  x p0   |  x q0   |  x p1   |  x q1   |
 *     sum.imaginary      |  y p0   |  y q0   |  y p1   |  y q1   |
 *     join(sum)          | xp - yq | xq + yp | xp - yq | xq + yp |
 *
 * The two meet once, in join() after the last step of k, where conjugation is only a choice of
 * signs. */
#ifndef EK_BACKEND_CPU_KERNELS_SIMD_SIMD_H
#define EK_BACKEND_CPU_KERNELS_SIMD_SIMD_H

#include "backend/cpu/kernels/simd/prelude.h"

/* `part` is a real number, or half of a complex one. Integers are unsigned so that they wrap. */
#if defined(COMPUTE_f32) || defined(COMPUTE_c64)
typedef float part;
#elif defined(COMPUTE_f64) || defined(COMPUTE_c128)
typedef double part;
#elif defined(COMPUTE_i32)
typedef uint32_t part;
#elif defined(COMPUTE_i64)
typedef uint64_t part;
#elif defined(COMPUTE_i16) /* only maps compute in these last three */
typedef uint16_t part;
#elif defined(COMPUTE_i8) || defined(COMPUTE_truth)
typedef uint8_t part;
#endif

#if defined(COMPUTE_f32) || defined(COMPUTE_f64) || defined(COMPUTE_c64) || defined(COMPUTE_c128)
#define COMPUTES_FLOATS
#endif

#if defined(COMPUTE_c64) || defined(COMPUTE_c128)
#define PARTS 2
#else
#define PARTS 1
#endif

typedef struct {
    part parts[PARTS];
} element;

typedef part vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t wide_lanes __attribute__((vector_size(VECTOR_BYTES)));

enum {
    LANES = VECTOR_BYTES / sizeof(element),
    IS_COMPLEX = PARTS == 2,
    IS_INTEGER = _Generic((part)0, float : 0, double : 0, default : 1)
};

INLINE vector broadcast(part value) {
    return value - (vector){0}; /* x - 0 is x even for -0, so no instruction is spent on it */
}

INLINE vector multiply_add(vector a, vector b, vector c) {
    if (IS_INTEGER)
        return a * b + c;
    if (sizeof(part) == 4)
        return (vector)multiply_add_f32((f32_vector)a, (f32_vector)b, (f32_vector)c);
    return (vector)multiply_add_f64((f64_vector)a, (f64_vector)b, (f64_vector)c);
}

/* The lanes of a vector that exist in memory: all, or only the first few. */
typedef struct {
    bool is_ragged, is_single; /* constants */
    int reach;                 /* constant: the bytes that a ragged vector ends within */
    edge_mask mask;
    int bytes; /* in place of the mask, for lanes that are narrower than masks go */
} edge;

INLINE edge whole(void) {
    return (edge){false, false, VECTOR_BYTES, mask_first(0), 0};
}

/* For elements that are not neighbours in memory. */
INLINE edge one_lane(void) {
    return (edge){false, true, VECTOR_BYTES, mask_first(0), 0};
}

INLINE edge lanes_within(int64_t count, int reach) {
    const int bytes = (int)count * (int)sizeof(element);
    return (edge){true, false, reach, mask_first(bytes), bytes};
}

INLINE edge first_lanes(int64_t count) {
    return lanes_within(count, VECTOR_BYTES);
}

INLINE vector load(const element *from, edge lanes) {
    if (lanes.is_single && IS_COMPLEX && sizeof(element) == 8) {
        uint64_t both;
        memcpy(&both, from, sizeof both);
        return (vector)(wide_lanes){both};
    }
    if (lanes.is_single)
        return IS_COMPLEX ? (vector)load_lane128(from) : (vector){from->parts[0]};
    if (lanes.is_ragged && sizeof(part) < 4) {
        vector value = {0};
        memcpy(&value, from, (size_t)lanes.bytes);
        return value;
    }
    return (vector)(lanes.is_ragged ? load_masked(from, lanes.mask, lanes.reach) : load_raw(from));
}

INLINE void store(element *to, vector value, edge lanes) {
    if (lanes.is_single && IS_COMPLEX)
        memcpy(to, &value, sizeof *to);
    else if (lanes.is_single)
        to->parts[0] = value[0];
    else if (lanes.is_ragged && sizeof(part) < 4)
        memcpy(to, &value, (size_t)lanes.bytes);
    else if (lanes.is_ragged)
        store_masked(to, (raw_vector)value, lanes.mask, lanes.reach);
    else
        memcpy(to, &value, sizeof value);
}

/* Either a factor from a, with its real part in both halves of each lane of one vector and its
 * imaginary part in those of the other; or the two accumulators that such factors go into. */
typedef struct {
    vector real, imaginary; /* a real type never uses the second */
} split;

INLINE split broadcast_element(const element *a) {
    return (split){broadcast(a->parts[0]), broadcast(a->parts[PARTS - 1])};
}

INLINE split split_lanes(vector a) {
    if (!IS_COMPLEX)
        return (split){a, a};
    return (split){(vector)repeat_even((raw_vector)a, sizeof(part)),
                   (vector)repeat_odd((raw_vector)a, sizeof(part))};
}

INLINE void add_product(split *sum, split a, vector b) {
    sum->real = multiply_add(a.real, b, sum->real);
    if (IS_COMPLEX)
        sum->imaginary = multiply_add(a.imaginary, b, sum->imaginary);
}

/* (even, odd, even, odd, ...) */
INLINE vector alternate(part even, part odd) {
    vector value = {0};
    UNROLLED_FOR (size_t i = 0; i < VECTOR_BYTES / sizeof(part); i++)
        value[i] = i % 2 ? odd : even;
    return value;
}

INLINE vector swapped(vector value) {
    return (vector)swap_pairs((raw_vector)value, sizeof(part));
}

INLINE vector conjugate_if(bool conjugate, vector value) {
    return IS_COMPLEX && conjugate ? value * alternate(1, (part)-1) : value;
}

/* Combines the two accumulators into complex sums, as pictured above, with the conjugations that
 * `scaling` asks for. */
INLINE vector join(split sum, const ek_scaling *scaling) {
    if (!IS_COMPLEX)
        return sum.real;
    /* a * conj(b) is conj(conj(a) * b). */
    const vector signs = scaling->conjugate_a != scaling->conjugate_b ? alternate(1, (part)-1)
                                                                      : alternate((part)-1, 1);
    return conjugate_if(scaling->conjugate_b,
                        multiply_add(swapped(sum.imaginary), signs, sum.real));
}

/* It compares bits, which leaves the floating-point units to the multiply-adds. */
INLINE bool is_one(const ek_value *scalar) {
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
    return memcmp(scalar, &(element){{1}}, sizeof(element)) == 0;
}

/* scalar * value, plus `addend` if there is one. A real scalar never multiplies by its imaginary 0,
 * which would turn an infinity into a NaN. */
INLINE vector scale(const ek_value *scalar, vector value, const vector *addend) {
    element factor;
    memcpy(&factor, scalar, sizeof factor);
    const split parts = broadcast_element(&factor);
    const vector scaled = addend ? multiply_add(parts.real, value, *addend) : parts.real * value;
    if (!IS_COMPLEX || factor.parts[PARTS - 1] == 0)
        return scaled;
    return multiply_add(parts.imaginary * alternate((part)-1, 1), swapped(value), scaled);
}

/* c = alpha * sum + beta * c */
INLINE void finish(element *c, vector sum, const ek_scaling *scaling, bool reads_c, edge lanes) {
    const vector scaled = scale(&scaling->alpha, sum, NULL);
    store(c, reads_c ? scale(&scaling->beta, load(c, lanes), &scaled) : scaled, lanes);
}

/* How many of the `left` rows or columns the next tile takes. The last two tiles share theirs
 * evenly, since a very small tile has too few sums in flight to hide the latency of a
 * multiply-add. */
INLINE int next_tile(int64_t left, int most) {
    return left >= 2 * most ? most : (int)(left > most ? (left + 1) / 2 : left);
}

#endif
