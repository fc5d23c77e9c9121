/* What each way of multiplying two matrices costs once they are in cache, in half-cycles: a core
 * starts two multiply-adds or two loads in a cycle. Only strides of 1 matter here. */
#ifndef EK_BACKEND_CPU_PLAN_COSTS_H
#define EK_BACKEND_CPU_PLAN_COSTS_H

#include "backend/product.h"
#include "base/arithmetic.h"

typedef struct {
    int lane_shift, lane128_shift; /* the elements in a vector and in 16 bytes, as powers of 2 */
    int parts;                     /* multiply-adds for each product of vectors */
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

static inline int64_t ek_shift_up(int64_t count, int shift) {
    return ((count - 1) >> shift) + 1;
}

/* Squares of 16 bytes a side are transposed in registers, and anything smaller element by element.
 */
static inline int64_t ek_transposing_cost(ek_cost_units in, int64_t rows, int64_t columns) {
    const int shift = ek_min(rows, columns) >> in.lane128_shift ? in.lane128_shift : 0;
    return 2 * ek_shift_up(rows, shift) * ek_shift_up(columns, shift) << shift;
}

/* With vectors along n. */
static inline int64_t ek_outer_cost(ek_cost_units in, const ek_product *p) {
    const int64_t vectors = ek_shift_up(p->n, in.lane_shift), sums = p->m * vectors;
    const int64_t waiting =
        vectors == 1 ? p->m >> 2 : 0; /* for loads: there is one to each multiply-add */
    return p->k * ek_max(sums * in.parts + waiting, EK_LATENCY_COST) + 2 * sums +
           (p->b_column == 1 ? 0 : EK_COPY_COST + ek_transposing_cost(in, p->k, p->n)) +
           (p->c_column == 1 ? 0 : EK_SETUP_COST + ek_transposing_cost(in, p->m, p->n));
}

/* With vectors along k. Its tiles are small, and so wait for their loads now and then. */
static inline int64_t ek_dot_cost(ek_cost_units in, const ek_product *p) {
    const int64_t sums = p->m * p->n;
    return ek_shift_up(p->k, in.lane_shift) * ek_max(sums * in.parts * 5 / 4, EK_LATENCY_COST) +
           sums * EK_FOLD_COST * in.parts + EK_SETUP_COST +
           (p->a_step == 1 ? 0 : EK_COPY_COST + ek_transposing_cost(in, p->m, p->k)) +
           (p->b_step == 1 ? 0 : EK_COPY_COST + ek_transposing_cost(in, p->k, p->n));
}

#endif
