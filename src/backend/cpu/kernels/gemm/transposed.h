/* The kernels of a small product whose c is not contiguous along n. A panel of c is computed on the
 * stack, and is transposed in registers on its way out. The tiniest never leave the registers. */
#include "backend/cpu/kernels/gemm/small_gemm.h"
#include "backend/cpu/kernels/simd/fold.h"

enum { PANEL_ROWS = 32, PANEL_COLUMNS = MOST_VECTORS * LANES };

/* Transposes LANES x LANES elements in log2(LANES) rounds of shuffles: zip() transposes within each
 * lane128, and deal_lanes128() then transposes the lane128s themselves. */
INLINE void transpose_square(raw_vector square[LANES]) {
    raw_vector next[LANES];
    UNROLLED_FOR (int round = 0; round < __builtin_ctz(LANES); round++) {
        UNROLLED_FOR (int i = 0; i < LANES; i++) {
            const int group = i / IN_LANE128, within = i % IN_LANE128;
            if (1 << round < IN_LANE128) {
                const int first = i - within + within / 2;
                next[i] =
                    zip(square[first], square[first + IN_LANE128 / 2], sizeof(element), i % 2);
            } else {
                const int first = 2 * group % LANES128 * IN_LANE128 + within;
                next[i] = deal_lanes128(square[first], square[(first + IN_LANE128) % LANES],
                                        2 * group >= LANES128);
            }
        }
        UNROLLED_FOR (int i = 0; i < LANES; i++)
            square[i] = next[i];
    }
}

/* Some rows of a panel of sums, already multiplied by alpha, and their place in c. */
typedef struct {
    const element *sums;
    int64_t rows, columns;
    element *c;
    int64_t c_column;
    const ek_value *beta; /* NULL if c is not read */
} band;

INLINE void add_to_c(element *c, vector sum, const ek_value *beta, edge lanes) {
    store(c, beta ? scale(beta, load(c, lanes), &sum) : sum, lanes);
}

/* Transposes up to LANES rows into c. A square is filled up by repeating rows that exist. Beyond
 * the edge's reach, which rows repeat is a constant, so the compiler drops their shuffles. */
INLINE void transpose_band(band at, edge lanes) {
    const int height = lanes.reach / (int)sizeof(element);
    for (; at.columns > 0; at.columns -= LANES, at.sums += LANES) {
        raw_vector square[LANES];
        UNROLLED_FOR (int i = 0; i < LANES; i++)
            square[i] =
                load_raw(at.sums + (lanes.is_ragged && i % height >= at.rows ? 0 : i % height) *
                                       PANEL_COLUMNS);
        transpose_square(square);
        UNROLLED_FOR (int j = 0; j < LANES; j++, at.c += at.c_column) {
            if (j == at.columns)
                return;
            add_to_c(at.c, (vector)square[j], at.beta, lanes);
        }
    }
}

INLINE void transpose_panel(band at) {
    for (; at.rows >= LANES; at.rows -= LANES, at.sums += LANES * PANEL_COLUMNS, at.c += LANES)
        transpose_band(at, whole());
    if (LANES == 1 || at.rows == 0)
        return;
    if (LANES128 >= 4 && 4 * at.rows <= LANES)
        transpose_band(at, lanes_within(at.rows, VECTOR_BYTES / 4));
    else if (LANES128 >= 2 && 2 * at.rows <= LANES)
        transpose_band(at, lanes_within(at.rows, VECTOR_BYTES / 2));
    else
        transpose_band(at, first_lanes(at.rows));
}

__attribute__((noinline)) static void store_panel(const band *at, int64_t c_row) {
    if (c_row != 1)
        for (int64_t i = 0; i < at->rows; i++)
            for (int64_t j = 0; j < at->columns; j++)
                add_to_c(at->c + i * c_row + j * at->c_column,
                         load(at->sums + i * PANEL_COLUMNS + j, one_lane()), at->beta, one_lane());
    else if (at->beta)
        transpose_panel(*at);
    else
        transpose_panel((band){at->sums, at->rows, at->columns, at->c, at->c_column, NULL});
}

static ek_status multiply_and_transpose(const ek_product *p, const void *a, const void *b, void *c,
                                        const ek_scaling *scaling) {
    _Alignas(EK_CACHE_LINE) element sums[PANEL_ROWS * PANEL_COLUMNS];
    const ek_value *const beta = scaling && scaling->reads_c ? &scaling->beta : NULL;
    ek_scaling without_beta;
    if (beta) {
        without_beta = *scaling;
        without_beta.reads_c = false;
        scaling = &without_beta;
    }
    ek_product panel = {0, 0, p->k, p->a_row, p->a_step, p->b_step, 1, PANEL_COLUMNS, 1};
    for (int64_t column = 0; column < p->n; column += panel.n) {
        panel.n = ek_min(p->n - column, strip_vectors(vectors_in(p->n - column)) * LANES);
        for (int64_t row = 0; row < p->m; row += panel.m) {
            const int64_t left = p->m - row;
            panel.m = left <= PANEL_ROWS ? left : PANEL_ROWS >> (left < PANEL_ROWS + MAX_ROWS);
            tiles_for (&panel)(&panel, (const element *)a + row * p->a_row,
                               (const element *)b + column, sums, scaling);
            store_panel(&(band){sums, panel.m, panel.n,
                                (element *)c + row * p->c_row + column * p->c_column, p->c_column,
                                beta},
                        p->c_row);
        }
    }
    return EK_OK;
}

/* The longest side of a c that is computed as one tile and transposed where it stands. Narrower
 * vectors would need several tiles for that, and gain too little. */
enum { TINY_SIDE = 8, HAS_TINY_TILES = HAS_FIXED_SIZES && VECTOR_BYTES == 64 };

INLINE ek_status multiply_tiny(const ek_product *p, const element *a, const element *b, element *c,
                               const ek_scaling *scaling, int rows) {
    if (!HAS_TINY_TILES)
        __builtin_unreachable();
    const int64_t columns = p->n, c_column = p->c_column;
    const int reach = TINY_SIDE * sizeof(element);
    tile now;
    sum_products(p, a, b, &now, (tile_shape){rows, 1, lanes_within(columns, reach)}, 0);
    raw_vector square[LANES];
    UNROLLED_FOR (int i = 0; i < LANES; i++) {
        const vector sum = now.sums[i % rows][0].real;
        square[i] = (raw_vector)(scaling ? scale(&scaling->alpha, sum, NULL) : sum);
    }
    transpose_square(square);
    const ek_value *const beta = scaling && scaling->reads_c ? &scaling->beta : NULL;
    const edge lanes = lanes_within(rows, rows > TINY_SIDE / 2 ? reach : reach / 2);
    UNROLLED_FOR (int j = 0; j < TINY_SIDE; j++, c += c_column) {
        if (j == columns)
            break;
        add_to_c(c, (vector)square[j], beta, lanes);
    }
    return EK_OK;
}

#define DEFINE_TINY(name, rows)                                                                    \
    static ek_status name##_##rows(const ek_product *p, const void *a, const void *b, void *c,     \
                                   const ek_scaling *scaling) {                                    \
        return multiply_tiny(p, a, b, c, scaling, rows);                                           \
    }
#define LIST_TINY(name, rows) name##_##rows,

UP_TO_8(DEFINE_TINY, tiny_transposed)

static const ek_product_fn tiny_tiles[TINY_SIDE] = {UP_TO_8(LIST_TINY, tiny_transposed)};

static ek_product_fn product_for(const ek_product *p) {
    if (p->c_column == 1)
        return tiles_for(p);
    const bool is_tiny = HAS_TINY_TILES && p->c_row == 1 && ek_max(p->m, p->n) <= TINY_SIDE;
    return is_tiny ? tiny_tiles[p->m - 1] : multiply_and_transpose;
}
