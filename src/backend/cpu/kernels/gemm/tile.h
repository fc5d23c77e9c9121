/* The micro-kernel of matrix products: a tile of c stays in registers and takes one outer product
 * (a rank-1 update), of a column of a and a row of b, for each step of k. */
#ifndef EK_BACKEND_CPU_KERNELS_GEMM_TILE_H
#define EK_BACKEND_CPU_KERNELS_GEMM_TILE_H

#include "backend/cpu/kernels/simd/simd.h"

enum { MAX_ROWS = EK_MAX_TILE_ROWS };

/* A complex row takes the registers of two real ones. */
INLINE int tile_rows(int vectors) {
    return (int[]){TILE_ROWS}[vectors - 1] / PARTS;
}

typedef struct {
    int rows, vectors; /* constants */
    edge last;         /* of the last vector */
} tile_shape;

/* Over the rows i and the vectors v. */
#define FOR_EACH_SUM(shape)                                                                        \
    UNROLLED_FOR (int i = 0; i < (shape).rows; i++)                                                \
        UNROLLED_FOR (int v = 0; v < (shape).vectors; v++)

INLINE edge edge_of(tile_shape shape, int v) {
    return v == shape.vectors - 1 ? shape.last : whole();
}

INLINE int64_t vectors_in(int64_t columns) {
    return (int64_t)(((uint64_t)columns + LANES - 1) / LANES);
}

/* A tile's sums, and its place along k: the next step reads a[i][a_at] for row i, and the row of b
 * at `b`. */
typedef struct {
    split sums[2 * MAX_ROWS][EK_MAX_TILE_VECTORS];
    const element *const *a;
    const element *b;
    int64_t a_at, b_step;
} tile;

INLINE void add_outer_product(tile *now, tile_shape shape) {
    vector row[EK_MAX_TILE_VECTORS];
    UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
        row[v] = load(now->b + v * LANES, edge_of(shape, v));
    UNROLLED_FOR (int i = 0; i < shape.rows; i++) {
        const split factor = broadcast_element(now->a[i] + now->a_at);
        split *const sums = now->sums[i];
        UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
            sums[v].real = multiply_add(factor.real, row[v], sums[v].real);
        UNROLLED_FOR (int v = 0; IS_COMPLEX && v < shape.vectors; v++)
            sums[v].imaginary = multiply_add(factor.imaginary, row[v], sums[v].imaginary);
    }
    now->b += now->b_step;
}

INLINE void take_steps(tile *now, int64_t steps, int64_t a_step, tile_shape shape) {
    _Pragma("GCC unroll 1") for (; steps > 0; steps--, now->a_at += a_step)
        add_outer_product(now, shape);
}

INLINE void begin_tile(tile *now, const element *const *a, const element *b, int64_t b_step,
                       tile_shape shape) {
    now->a = a;
    now->b = b;
    now->a_at = 0;
    now->b_step = b_step;
    UNROLLED_FOR (int i = 0; i < shape.rows; i++)
        UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
            now->sums[i][v] = (split){0};
}

/* Where a tile's results go: vector v of row i to c + rows[i] + vectors[v]. If `vectors` is NULL,
 * they lie side by side. Otherwise they may be anywhere, and each has the shape's `last` edge. */
typedef struct {
    element *c;
    const int64_t *rows, *vectors;
} tile_place;

INLINE int64_t offset_of(const int64_t *vectors, int v) {
    return vectors ? vectors[v] : v * LANES;
}

INLINE edge edge_in(tile_place at, tile_shape shape, int v) {
    return at.vectors ? shape.last : edge_of(shape, v);
}

/* c = alpha * sums + beta * c, with the arithmetic of finish(). It goes stage by stage through the
 * whole tile, so that complex sums free half of their registers before the scalars need any. So all
 * of c is also read before any is written, and two vectors may have the same place. */
INLINE void finish_tile(const ek_block *block, tile *now, tile_place at, tile_shape shape) {
    const ek_scaling *const scaling = &block->scaling;
    FOR_EACH_SUM (shape)
        now->sums[i][v].real = join(now->sums[i][v], scaling);
    if (!is_one(&scaling->alpha))
        FOR_EACH_SUM (shape)
            now->sums[i][v].real = scale(&scaling->alpha, now->sums[i][v].real, NULL);
    const bool fills_lines =
        !shape.last.is_ragged && !at.vectors && shape.vectors * VECTOR_BYTES % EK_CACHE_LINE == 0;
    if (fills_lines && block->is_non_temporal) {
        UNROLLED_FOR (int i = 0; i < shape.rows; i++) {
            element *const row = at.c + at.rows[i];
            UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
                store_non_temporal(row + offset_of(at.vectors, v),
                                   (raw_vector)now->sums[i][v].real);
        }
        return;
    }
    if (scaling->reads_c)
        FOR_EACH_SUM (shape)
            now->sums[i][v].real =
                scale(&scaling->beta,
                      load(at.c + at.rows[i] + offset_of(at.vectors, v), edge_in(at, shape, v)),
                      &now->sums[i][v].real);
    UNROLLED_FOR (int i = 0; i < shape.rows; i++) {
        element *const row = at.c + at.rows[i];
        UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
            store(row + offset_of(at.vectors, v), now->sums[i][v].real, edge_in(at, shape, v));
    }
}

#endif
