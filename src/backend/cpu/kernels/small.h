/* The kernel of matrix products, on a whole small one. Each shape of tile is a function of its own,
 * which has nothing to decide or to look up before its first multiply-add. */
#include "backend/cpu/kernels/tile.h"

#define FOR_EACH_SUM(shape, i, v)                                                                  \
    UNROLLED_FOR (int i = 0; i < (shape).rows; i++)                                                \
        UNROLLED_FOR (int v = 0; v < (shape).vectors; v++)

/* All of c is read before any is written, since rows of a few lanes share their vector's bytes. */
INLINE void apply_epilogue(const ek_epilogue *epilogue, tile *now, const element *c, int64_t c_row,
                           tile_shape shape) {
    FOR_EACH_SUM (shape, i, v)
        now->sums[i][v].real = scale(&epilogue->alpha, join(now->sums[i][v], epilogue), NULL);
    if (epilogue->reads_c)
        FOR_EACH_SUM (shape, i, v)
            now->sums[i][v].real =
                scale(&epilogue->beta, load(c + i * c_row + v * LANES, edge_of(shape, v)),
                      &now->sums[i][v].real);
}

INLINE ek_status multiply_small(const ek_product *p, const element *a, const element *b, element *c,
                                const ek_epilogue *epilogue, int rows, int vectors,
                                bool is_ragged) {
    if (rows > tile_rows(vectors) || (is_ragged && LANES == 1))
        __builtin_unreachable();
    const tile_shape shape = {rows, vectors, is_ragged ? first_lanes(p->n & (LANES - 1)) : whole()};
    const element *a_rows[MAX_ROWS] = {a};
    UNROLLED_FOR (int i = 1; i < rows; i++)
        a_rows[i] = a_rows[i - 1] + p->a_row;
    if (p->k < 1)
        __builtin_unreachable();
    tile now;
    begin_tile(&now, a_rows, b, p->b_step, shape);
    take_steps(&now, p->k, p->a_step, shape);

    const int64_t c_row = p->c_row;
    if (EK_UNLIKELY(epilogue))
        apply_epilogue(epilogue, &now, c, c_row, shape);
    else
        FOR_EACH_SUM (shape, i, v)
            now.sums[i][v].real = join(now.sums[i][v], &(ek_epilogue){0});
    UNROLLED_FOR (int i = 0; i < rows; i++, c += c_row)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            store(c + v * LANES, now.sums[i][v].real, edge_of(shape, v));
    return EK_OK;
}

#define EACH_HEIGHT(DO, ragged, v)                                                                 \
    DO(ragged, v, 1)                                                                               \
    DO(ragged, v, 2)                                                                               \
    DO(ragged, v, 3) DO(ragged, v, 4) DO(ragged, v, 5) DO(ragged, v, 6) DO(ragged, v, 7)           \
        DO(ragged, v, 8)
#define EACH_WIDTH(DO, ragged)                                                                     \
    EACH_HEIGHT(DO, ragged, 1)                                                                     \
    EACH_HEIGHT(DO, ragged, 2) EACH_HEIGHT(DO, ragged, 3) EACH_HEIGHT(DO, ragged, 4)
#define EACH_TILE(DO) EACH_WIDTH(DO, 0) EACH_WIDTH(DO, 1)

#define DEFINE_TILE(ragged, vectors, rows)                                                         \
    static ek_status tile_##ragged##vectors##rows(                                                 \
        const ek_product *p, const void *a, const void *b, void *c, const ek_epilogue *epilogue) { \
        return multiply_small(p, a, b, c, epilogue, rows, vectors, ragged);                        \
    }
#define LIST_TILE(ragged, vectors, rows)                                                           \
    [ragged][(vectors)-1][(rows)-1] = tile_##ragged##vectors##rows,

EACH_TILE(DEFINE_TILE)

static const ek_product_fn tiles[2][EK_MAX_TILE_VECTORS][MAX_ROWS] = {EACH_TILE(LIST_TILE)};

/* No strip is left with one vector alone, which would be bound by its loads. */
static ek_status multiply_in_tiles(const ek_product *p, const void *a, const void *b, void *c,
                                   const ek_epilogue *epilogue) {
    for (int64_t column = 0, left = vectors_in(p->n); left > 0;) {
        const int vectors = left <= 3 ? (int)left : next_tile(left, TILE_VECTORS);
        left -= vectors;
        const ek_product_fn *const of_height = tiles[left == 0 && p->n % LANES][vectors - 1];
        for (int64_t row = 0, rows; row < p->m; row += rows) {
            rows = next_tile(p->m - row, tile_rows(vectors));
            of_height[rows - 1](p, (const element *)a + row * p->a_row, (const element *)b + column,
                                (element *)c + row * p->c_row + column, epilogue);
        }
        column += (int64_t)vectors * LANES;
    }
    return EK_OK;
}
