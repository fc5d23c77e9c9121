/* The kernels of whole small matrix products, which read their operands in place. Each shape of
 * tile is a function of its own, which has nothing to decide or to look up before its first
 * multiply-add. */
#include "backend/cpu/kernels/gemm/tile.h"

/* The codes for a strip's width. QUARTER and HALF are at most that much of one vector. From
 * RAGGED_1 on, 2 v is v vectors of which the last is ragged, and 2 v + 1 is v whole vectors.
 * Integers, whose multiplications are slow whatever the tile, get only one vector. */
enum {
    QUARTER,
    HALF,
    RAGGED_1,
    WHOLE_1,
    WIDTHS = WHOLE_1 + 2 * EK_MAX_TILE_VECTORS - 1,
    NARROWEST = IS_INTEGER || VECTOR_BYTES == 16 ? RAGGED_1
                : VECTOR_BYTES == 32             ? HALF
                                                 : QUARTER,
    MOST_VECTORS = IS_INTEGER         ? 1
                   : TILE_VECTORS > 3 ? TILE_VECTORS
                                      : 3
};

INLINE int vectors_of(int width) {
    return width < RAGGED_1 ? 1 : width / 2;
}

INLINE int width_of(int64_t columns) {
    return NARROWEST <= QUARTER && 4 * columns <= LANES ? QUARTER
           : NARROWEST <= HALF && 2 * columns <= LANES
               ? HALF
               : 2 * (int)vectors_in(columns) + (columns % LANES == 0);
}

/* A tile of one vector has barely enough sums in flight, so it is twice as tall where it can be. */
INLINE int height_of(int width) {
    const bool is_tall =
        (width == RAGGED_1 || width == WHOLE_1) && VECTOR_BYTES == 64 && !IS_INTEGER;
    return tile_rows(vectors_of(width)) << is_tall;
}

/* The loop over k. Every four rows of a share a pointer, since there are too few registers for one
 * each. If `depth` is not 0, it is k as a constant, and a is contiguous along k. */
INLINE void sum_products(const ek_product *p, const element *a, const element *b, tile *now,
                         tile_shape shape, int depth) {
    const int64_t row = p->a_row * (int64_t)sizeof(element),
                  a_step = p->a_step * (int64_t)sizeof(element);
    const char *fours[2 * MAX_ROWS / 4];
    UNROLLED_FOR (int i = 0; i < shape.rows; i += 4)
        fours[i / 4] = (const char *)a + i * row;
    const element *rows[2 * MAX_ROWS];
    begin_tile(now, rows, b, p->b_step, shape);
    if (depth) {
        UNROLLED_FOR (int i = 0; i < shape.rows; i++)
            rows[i] = a + i * p->a_row;
        UNROLLED_FOR (; now->a_at < depth; now->a_at++)
            add_outer_product(now, shape);
        return;
    }
    int64_t left = p->k;
    _Pragma("GCC unroll 1") do {
        int64_t one = row, three = 3 * row;
        __asm__("" : "+r"(one), "+r"(three)); /* or each row's address would be kept after all */
        UNROLLED_FOR (int i = 0; i < shape.rows; i++)
            rows[i] = (const element *)(fours[i / 4] + (i % 4 == 3 ? three : i % 4 * one));
        add_outer_product(now, shape);
        UNROLLED_FOR (int i = 0; i < shape.rows; i += 4)
            fours[i / 4] += a_step;
    }
    while (--left)
        ;
}

/* Scales and stores a tile. For complex numbers that takes so many instructions that all shapes of
 * tile share this one loop. */
__attribute__((noinline, unused)) static void finish_in_a_loop(const split *sums, int rows,
                                                               int64_t columns, element *c,
                                                               int64_t c_row,
                                                               const ek_scaling *given) {
    const ek_scaling scaling = *given;
    for (; rows > 0; rows--, c += c_row)
        for (int64_t j = 0; j < columns; j += LANES)
            if (j + LANES <= columns)
                finish(c + j, join(*sums++, &scaling), &scaling, scaling.reads_c, whole());
            else
                finish(c + j, join(*sums++, &scaling), &scaling, scaling.reads_c,
                       first_lanes(columns - j));
}

/* Applies alpha and beta to the sums. All of c is read before any is written, since a load that
 * follows a masked store may wait for that store. */
INLINE void apply_scaling(const ek_scaling *scaling, tile *now, const element *c, int64_t c_row,
                          tile_shape shape) {
    FOR_EACH_SUM (shape)
        now->sums[i][v].real = scale(&scaling->alpha, now->sums[i][v].real, NULL);
    if (scaling->reads_c)
        UNROLLED_FOR (int i = 0; i < shape.rows; i++, c += c_row)
            UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
                now->sums[i][v].real = scale(&scaling->beta, load(c + v * LANES, edge_of(shape, v)),
                                             &now->sums[i][v].real);
}

INLINE ek_status multiply_small(const ek_product *p, const element *a, const element *b, element *c,
                                const ek_scaling *scaling, int width, int rows, int depth) {
    const bool is_whole = width >= WHOLE_1 && width % 2 == WHOLE_1 % 2;
    if (width < NARROWEST || vectors_of(width) > MOST_VECTORS || rows > height_of(width) ||
        (!is_whole && LANES == 1))
        __builtin_unreachable();
    const int64_t ragged = p->n & (LANES - 1);
    const int reach = width < RAGGED_1 ? VECTOR_BYTES >> (RAGGED_1 - width) : VECTOR_BYTES;
    const tile_shape shape = {rows, vectors_of(width),
                              is_whole ? whole() : lanes_within(ragged, reach)};
    tile now;
    sum_products(p, a, b, &now, shape, depth);

    const int64_t c_row = p->c_row;
    if (IS_COMPLEX && scaling) {
        split sums[MAX_ROWS * EK_MAX_TILE_VECTORS / 2];
        /* Part by part, or clang keeps the whole of a tile of one row on the stack. */
        FOR_EACH_SUM (shape)
            sums[i * shape.vectors + v] = (split){now.sums[i][v].real, now.sums[i][v].imaginary};
        finish_in_a_loop(sums, rows, (shape.vectors - !is_whole) * LANES + !is_whole * ragged, c,
                         c_row, scaling);
        return EK_OK;
    }
    if (scaling)
        apply_scaling(scaling, &now, c, c_row, shape);
    UNROLLED_FOR (int i = 0; i < rows; i++, c += c_row)
        UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
            store(c + v * LANES, join(now.sums[i][v], &(ek_scaling){0}), edge_of(shape, v));
    return EK_OK;
}

/* clang-format off */
#define UP_TO_8(DO, w) DO(w, 1) DO(w, 2) DO(w, 3) DO(w, 4) DO(w, 5) DO(w, 6) DO(w, 7) DO(w, 8)
#define UP_TO_16(DO, w) UP_TO_8(DO, w) \
    DO(w, 9) DO(w, 10) DO(w, 11) DO(w, 12) DO(w, 13) DO(w, 14) DO(w, 15) DO(w, 16)
#define EACH_TILE(DO) UP_TO_8(DO, 0) UP_TO_8(DO, 1) UP_TO_16(DO, 2) UP_TO_16(DO, 3) UP_TO_8(DO, 4) \
    UP_TO_8(DO, 5) UP_TO_8(DO, 6) UP_TO_8(DO, 7) UP_TO_8(DO, 8) UP_TO_8(DO, 9)
/* clang-format on */

#define DEFINE_TILE(width, rows)                                                                   \
    static ek_status tile_##width##_##rows(const ek_product *p, const void *a, const void *b,      \
                                           void *c, const ek_scaling *scaling) {                   \
        return multiply_small(p, a, b, c, scaling, width, rows, 0);                                \
    }
#define LIST_TILE(width, rows) [width][(rows)-1] = tile_##width##_##rows,

EACH_TILE(DEFINE_TILE)

static const ek_product_fn tiles[WIDTHS][2 * MAX_ROWS] = {EACH_TILE(LIST_TILE)};

/* The fixed_size kernels. If m, n and k are all at most 4, the loop over k would take as long as
 * its arithmetic, so k is a constant too. */
enum { FIXED_SIDE = 4, HAS_FIXED_SIZES = !IS_COMPLEX && !IS_INTEGER && LANES >= +FIXED_SIDE };

/* The kernels for n = 3 serve any n below FIXED_SIDE, through a mask. Those for n = FIXED_SIDE have
 * n as a constant, and need no mask. */
INLINE ek_status multiply_fixed_size(const ek_product *p, const element *a, const element *b,
                                     element *c, const ek_scaling *scaling, int n, int rows,
                                     int depth) {
    ek_product known = *p;
    known.n = n == FIXED_SIDE ? n : p->n;
    return multiply_small(&known, a, b, c, scaling, width_of(n), rows, depth);
}

/* clang-format off */
#define EACH_DEPTH(DO, n, rows) DO(n, rows, 2) DO(n, rows, 3) DO(n, rows, 4)
#define EACH_HEIGHT(DO, n) EACH_DEPTH(DO, n, 2) EACH_DEPTH(DO, n, 3) EACH_DEPTH(DO, n, 4)
#define EACH_FIXED_SIZE(DO) EACH_HEIGHT(DO, 3) EACH_HEIGHT(DO, 4)
/* clang-format on */

#define DEFINE_FIXED_SIZE(n, rows, depth)                                                          \
    static ek_status fixed_size_##n##_##rows##_##depth(                                            \
        const ek_product *p, const void *a, const void *b, void *c, const ek_scaling *scaling) {   \
        return multiply_fixed_size(p, a, b, c, scaling, n, rows, depth);                           \
    }
#define LIST_FIXED_SIZE(n, rows, depth)                                                            \
    [(n) == FIXED_SIDE][(rows)-2][(depth)-2] = fixed_size_##n##_##rows##_##depth,

EACH_FIXED_SIZE(DEFINE_FIXED_SIZE)

static const ek_product_fn fixed_size[2][FIXED_SIDE - 1][FIXED_SIDE - 1] = {
    EACH_FIXED_SIZE(LIST_FIXED_SIZE)};

/* The width of the next strip, given the vectors that are left. It never leaves a last strip of one
 * vector, which would be bound by its loads. */
INLINE int strip_vectors(int64_t left) {
    return IS_INTEGER ? 1 : left <= 3 ? (int)left : next_tile(left, TILE_VECTORS);
}

static ek_status multiply_in_tiles(const ek_product *p, const void *a, const void *b, void *c,
                                   const ek_scaling *scaling) {
    for (int64_t column = 0, left = vectors_in(p->n); left > 0;) {
        const int vectors = strip_vectors(left);
        const int width = width_of(ek_min(p->n - column, (int64_t)vectors * LANES)),
                  height = height_of(width);
        for (int64_t row = 0, rows; row < p->m; row += rows) {
            rows = next_tile(p->m - row, height);
            tiles[width][rows - 1](p, (const element *)a + row * p->a_row,
                                   (const element *)b + column,
                                   (element *)c + row * p->c_row + column, scaling);
        }
        left -= vectors;
        column += (int64_t)vectors * LANES;
    }
    return EK_OK;
}

INLINE ek_product_fn tiles_for(const ek_product *p) {
    if (p->n > MOST_VECTORS * LANES)
        return multiply_in_tiles;
    if (HAS_FIXED_SIZES && ek_max(p->n, ek_max(p->m, p->k)) <= FIXED_SIDE &&
        ek_min(p->m, p->k) > 1 && p->a_step == 1)
        return fixed_size[p->n == FIXED_SIDE][p->m - 2][p->k - 2];
    const int width = width_of(p->n);
    return p->m <= height_of(width) ? tiles[width][p->m - 1] : multiply_in_tiles;
}
