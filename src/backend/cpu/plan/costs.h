/* The cost model that chooses between outer and dot products, for matrices that are in cache.
 *
 * Costs are in half-cycles, since a core starts two multiply-adds or two loads in a cycle. Of a
 * stride, all that matters is whether it is 1. In the formulas, V is the lanes of a vector, and P
 * is 2 for a complex type and otherwise 1.
 *
 * For example, a row-major 64 x 64 matrix times a vector, with V = 8, costs 64 * 80 + 128 = 5248 as
 * outer products along n = 1, and 8 * 80 + 256 + 40 = 936 as dot products. */
#ifndef EK_BACKEND_CPU_PLAN_COSTS_H
#define EK_BACKEND_CPU_PLAN_COSTS_H

#include "backend/product.h"
#include "base/arithmetic.h"

typedef struct {
    int lane_shift, lane128_shift; /* log2 of the elements in a vector, and in 16 bytes */
    int parts;                     /* P: the multiply-adds for each product of vectors */
} ek_cost_units;

enum {
    EK_LATENCY_COST = 8, /* of a multiply-add, which bounds a step with few sums in flight */
    EK_FOLD_COST = 4,    /* of adding up a vector's lanes and storing the total */
    EK_SETUP_COST = 40,  /* of the dot kernel's tables, or of a panel of C that is transposed */
    EK_COPY_COST = 160   /* of setting up the copy of an input, and waiting for it */
};

static inline ek_cost_units ek_cost_units_of(ek_dtype dtype, int lanes) {
    return (ek_cost_units){__builtin_ctz((unsigned)lanes),
                           4 - __builtin_ctz((unsigned)ek_size_of(dtype)),
                           1 + ek_is_complex(dtype)};
}

/* ceil(count / 2^shift) */
static inline int64_t ek_shift_up(int64_t count, int shift) {
    return ((count - 1) >> shift) + 1;
}

/* T(rows, columns) = 2 s ceil(rows / s) ceil(columns / s): a load and a store for each row of each
 * s x s square. Squares of 16 bytes a side are transposed in registers. If either side is shorter
 * than that, elements move one by one, and s = 1. */
static inline int64_t ek_transposing_cost(ek_cost_units in, int64_t rows, int64_t columns) {
    const int shift = ek_min(rows, columns) >> in.lane128_shift ? in.lane128_shift : 0;
    return 2 * ek_shift_up(rows, shift) * ek_shift_up(columns, shift) << shift;
}

/* Outer products, with v = ceil(n / V) vectors along n:
 *
 *     k max(m v P + w, LATENCY) + 2 m v
 *     + COPY + T(k, n)      if B is not contiguous along n
 *     + SETUP + T(m, n)     if C is not contiguous along n
 *
 * A tile of one vector has a load for each multiply-add, and so waits: w = m / 4 if v = 1, and
 * otherwise 0. */
static inline int64_t ek_outer_cost(ek_cost_units in, const ek_product *p) {
    const int64_t vectors = ek_shift_up(p->n, in.lane_shift), sums = p->m * vectors;
    const int64_t waiting = vectors == 1 ? p->m >> 2 : 0; /* w */
    return p->k * ek_max(sums * in.parts + waiting, EK_LATENCY_COST) + 2 * sums +
           (p->b_column == 1 ? 0 : EK_COPY_COST + ek_transposing_cost(in, p->k, p->n)) +
           (p->c_column == 1 ? 0 : EK_SETUP_COST + ek_transposing_cost(in, p->m, p->n));
}

/* Dot products, with vectors along k:
 *
 *     ceil(k / V) max(5/4 m n P, LATENCY) + FOLD m n P + SETUP
 *     + COPY + T(m, k)      if A is not contiguous along k
 *     + COPY + T(k, n)      if B is not contiguous along k
 *
 * The 5/4 is because the dot kernel's tiles are small, and sometimes wait for their loads. */
static inline int64_t ek_dot_cost(ek_cost_units in, const ek_product *p) {
    const int64_t sums = p->m * p->n;
    return ek_shift_up(p->k, in.lane_shift) * ek_max(sums * in.parts * 5 / 4, EK_LATENCY_COST) +
           sums * EK_FOLD_COST * in.parts + EK_SETUP_COST +
           (p->a_step == 1 ? 0 : EK_COPY_COST + ek_transposing_cost(in, p->m, p->k)) +
           (p->b_step == 1 ? 0 : EK_COPY_COST + ek_transposing_cost(in, p->k, p->n));
}

#endif
