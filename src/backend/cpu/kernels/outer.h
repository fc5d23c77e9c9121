/* The kernel of matrix products: a tile of c stays in registers and takes one outer product, of a
 * column of a and a row of b, for each step of k. */
#include "backend/cpu/kernels/vector.h"

enum { MAX_ROWS = 8 };

/* A complex row takes the registers of two real ones. */
INLINE int tile_rows(int vectors) {
    return (int[]){TILE_ROWS}[vectors - 1] / PARTS;
}

typedef struct {
    int rows, vectors; /* constants */
    edge last;         /* of the last vector */
} tile_shape;

INLINE edge edge_of(tile_shape shape, int v) {
    return v == shape.vectors - 1 ? shape.last : whole();
}

INLINE void finish_tile(const ek_epilogue *epilogue, split sums[MAX_ROWS][EK_MAX_TILE_VECTORS],
                        element *c, const int64_t *c_rows, tile_shape shape, bool reads_c) {
    UNROLLED_FOR (int i = 0; i < shape.rows; i++) {
        element *const row = c + c_rows[i];
        UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
            finish(row + v * LANES, join(sums[i][v], epilogue), epilogue, reads_c,
                   edge_of(shape, v));
    }
}

INLINE void multiply_tile(const ek_block *block, const element *const a[MAX_ROWS], const element *b,
                          element *c, const int64_t *c_rows, tile_shape shape) {
    split sums[MAX_ROWS][EK_MAX_TILE_VECTORS];
    UNROLLED_FOR (int i = 0; i < shape.rows; i++)
        UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
            sums[i][v] = (split){0};
    if (block->prefetch)
        UNROLLED_FOR (int i = 0; i < shape.rows; i++)
            UNROLLED_FOR (int at = 0; at < shape.vectors * VECTOR_BYTES; at += EK_CACHE_LINE)
                __builtin_prefetch((char *)(c + c_rows[i] + shape.vectors * LANES) - 1 - at);

    const int64_t a_step = block->a_step, b_step = block->b_step;
    int64_t a_at = 0, left = block->k;
    do {
        vector row[EK_MAX_TILE_VECTORS];
        UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
            row[v] = load(b + v * LANES, edge_of(shape, v));
        UNROLLED_FOR (int i = 0; i < shape.rows; i++) {
            const split factor = broadcast_element(a[i] + a_at);
            UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
                sums[i][v].real = multiply_add(factor.real, row[v], sums[i][v].real);
            UNROLLED_FOR (int v = 0; IS_COMPLEX && v < shape.vectors; v++)
                sums[i][v].imaginary = multiply_add(factor.imaginary, row[v], sums[i][v].imaginary);
        }
        a_at += a_step;
        b += b_step;
    } while (--left);

    const ek_epilogue epilogue = block->epilogue; /* a copy, which no store to c can change */
    if (epilogue.reads_c)
        finish_tile(&epilogue, sums, c, c_rows, shape, true);
    else
        finish_tile(&epilogue, sums, c, c_rows, shape, false);
}

/* Strips of equal width, side by side. */
typedef struct {
    const element *b;
    element *c;
    int64_t count, b_strip, c_strip;
    int64_t ragged_lanes; /* in the last vector of each, or 0 if it is whole */
} strips;

INLINE void multiply_row_of_tiles(const ek_block *block, const strips *run, int64_t first_row,
                                  tile_shape shape) {
    if (shape.rows > tile_rows(shape.vectors))
        __builtin_unreachable();
    const element *a[MAX_ROWS];
    UNROLLED_FOR (int i = 0; i < shape.rows; i++)
        a[i] = (const element *)block->a + block->a_rows[first_row + i];
    for (int64_t strip = 0; strip < run->count; strip++)
        multiply_tile(block, a, run->b + strip * run->b_strip, run->c + strip * run->c_strip,
                      block->c_rows + first_row, shape);
}

INLINE void multiply_rows(const ek_block *block, const strips *run, int vectors, edge last) {
    for (int64_t row = 0, rows; row < block->m; row += rows) {
        rows = next_tile(block->m - row, tile_rows(vectors));
        switch (rows) {
        case 1: multiply_row_of_tiles(block, run, row, (tile_shape){1, vectors, last}); break;
        case 2: multiply_row_of_tiles(block, run, row, (tile_shape){2, vectors, last}); break;
        case 3: multiply_row_of_tiles(block, run, row, (tile_shape){3, vectors, last}); break;
        case 4: multiply_row_of_tiles(block, run, row, (tile_shape){4, vectors, last}); break;
        case 5: multiply_row_of_tiles(block, run, row, (tile_shape){5, vectors, last}); break;
        case 6: multiply_row_of_tiles(block, run, row, (tile_shape){6, vectors, last}); break;
        case 7: multiply_row_of_tiles(block, run, row, (tile_shape){7, vectors, last}); break;
        default: multiply_row_of_tiles(block, run, row, (tile_shape){8, vectors, last}); break;
        }
    }
}

INLINE void multiply_strips(const ek_block *block, const strips *run, int vectors) {
    if (LANES > 1 && run->ragged_lanes)
        multiply_rows(block, run, vectors, first_lanes(run->ragged_lanes));
    else
        multiply_rows(block, run, vectors, whole());
}

static void strips_of_1(const ek_block *block, const strips *run) {
    multiply_strips(block, run, 1);
}

static void strips_of_2(const ek_block *block, const strips *run) {
    multiply_strips(block, run, 2);
}

static void strips_of_3(const ek_block *block, const strips *run) {
    multiply_strips(block, run, 3);
}

static void strips_of_4(const ek_block *block, const strips *run) {
    multiply_strips(block, run, 4);
}

INLINE int64_t vectors_in(int64_t columns) {
    return (int64_t)(((uint64_t)columns + LANES - 1) / LANES);
}

/* A last strip of one vector would be bound by its loads. Where b's layout allows, it joins the
 * strip before it, or the two share evenly. */
INLINE int next_strip(const ek_block *block, int64_t vectors_left) {
    if (block->b_strip || vectors_left != block->vectors + 1)
        return (int)ek_min(vectors_left, block->vectors);
    return vectors_left < EK_MAX_TILE_VECTORS ? (int)vectors_left : (int)(vectors_left + 1) / 2;
}

static void (*const strips_of[])(const ek_block *, const strips *) = {
    NULL, strips_of_1, strips_of_2, strips_of_3, strips_of_4};

__attribute__((noinline)) static void cut_into_strips(const ek_block *block) {
    strips run = {.b = block->b, .c = block->c};
    for (int64_t left = block->n; left > 0;) {
        const int vectors = next_strip(block, vectors_in(left));
        const int64_t width = (int64_t)vectors * LANES;
        run.b_strip = block->b_strip ? block->b_strip : width;
        run.c_strip = width;
        run.ragged_lanes = left < width ? left % LANES : 0;
        run.count = 1;
        for (left -= width; left >= width && next_strip(block, vectors_in(left)) == vectors;
             left -= width)
            run.count++;
        strips_of[vectors](block, &run);
        run.b += run.count * run.b_strip;
        run.c += run.count * width;
    }
}

static void outer(const ek_block *block) {
    const int64_t vectors = vectors_in(block->n);
    if (vectors > block->vectors) {
        cut_into_strips(block);
        return;
    }
    const strips run = {block->b,       block->c,       block->c_strip ? block->strips : 1,
                        block->b_strip, block->c_strip, block->n & (LANES - 1)};
    strips_of[vectors](block, &run);
}
