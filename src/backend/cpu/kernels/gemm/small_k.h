/* The kernel of a small a applied to a large b, such as a quantum gate to a state. The sum is so
 * short that starting and finishing a tile would be most of `outer`'s time, so this kernel goes
 * through a whole block with one shape of tile. A table gives the rows of b, which is therefore
 * read in place whatever its dimensions of K. The arithmetic is `outer`'s, in the same order.
 *
 * The kernel copies a to the stack, in the order that the tiles read it, which is that of BLIS's
 * micro-panels. For 4 rows, 3 terms and tiles of 2 rows:
 *
 *     a00 a10 a01 a11 a02 a12   a20 a30 a21 a31 a22 a32
 */
#include "backend/cpu/kernels/gemm/tile.h"

enum { SMALL_K_AHEAD_BYTES = 512 };

/* Tiles of one height, which cover some rows, and the same columns in every line of N. */
typedef struct {
    const element *panel; /* a, in the order that the tiles read it */
    const int64_t *c_rows, *c_rows_end;
    int64_t column, strips;
    bool crosses_lines; /* a tile is one vector wide in each of several lines */
    int64_t ragged_lanes;
} small_k_run;

/* Where a tile's vectors are. */
typedef struct {
    const element *b;
    element *c;
    int64_t b_vectors[EK_MAX_TILE_VECTORS], c_vectors[EK_MAX_TILE_VECTORS];
} small_k_place;

/* All of the tile's c is read before any is written. A tile that crosses lines may have surplus
 * vectors, which repeat its first, and must not read what the first has stored. */
INLINE void finish_small_k(const ek_block *block, tile *now, const small_k_place *at,
                           const int64_t *c_rows, tile_shape shape) {
    const ek_scaling *const scaling = &block->scaling;
    FOR_EACH_SUM (shape)
        now->sums[i][v].real = join(now->sums[i][v], scaling);
    if (block->scales)
        FOR_EACH_SUM (shape)
            now->sums[i][v].real = scale(&scaling->alpha, now->sums[i][v].real, NULL);
    if (scaling->reads_c)
        FOR_EACH_SUM (shape)
            now->sums[i][v].real =
                scale(&scaling->beta, load(at->c + c_rows[i] + at->c_vectors[v], shape.last),
                      &now->sums[i][v].real);
    if (!shape.last.is_ragged && block->is_non_temporal) {
        FOR_EACH_SUM (shape)
            store_non_temporal(at->c + c_rows[i] + at->c_vectors[v],
                               (raw_vector)now->sums[i][v].real);
        return;
    }
    FOR_EACH_SUM (shape)
        store(at->c + c_rows[i] + at->c_vectors[v], now->sums[i][v].real, shape.last);
}

/* Here `shape.last` is the edge of every vector. */
INLINE void multiply_small_k_strip(const ek_block *block, const small_k_run *run,
                                   const small_k_place *at, tile_shape shape) {
    const element *a = run->panel;
    for (const int64_t *c_rows = run->c_rows; c_rows < run->c_rows_end; c_rows += shape.rows) {
        tile now;
        begin_tile(&now, NULL, NULL, 0, shape);
        const int64_t *step = block->b_steps, *const end = step + block->k;
        _Pragma("GCC unroll 1") do {
            const element *const b = at->b + *step;
            UNROLLED_FOR (int v = 0; v < shape.vectors; v += EK_CACHE_LINE / VECTOR_BYTES)
                __builtin_prefetch((const char *)(b + at->b_vectors[v]) + SMALL_K_AHEAD_BYTES);
            vector row[EK_MAX_TILE_VECTORS];
            UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
                row[v] = load(b + at->b_vectors[v], shape.last);
            UNROLLED_FOR (int i = 0; i < shape.rows; i++, a++)
                UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
                    add_product(&now.sums[i][v], broadcast_element(a), row[v]);
        }
        while (++step < end)
            ;
        finish_small_k(block, &now, at, c_rows, shape);
    }
}

INLINE int small_k_vectors(int rows) {
    return rows <= tile_rows(4) && rows * PARTS <= 4 ? 4 : 2;
}

/* If a tile crosses lines, it takes lines that are `share` apart rather than neighbours. Each of
 * its vectors then goes through memory in order, as the hardware's prefetching needs. */
INLINE void multiply_small_k_lines(const ek_block *block, const small_k_run *run, int rows,
                                   edge lanes) {
    const tile_shape shape = {rows, small_k_vectors(rows), lanes};
    const int64_t last = block->items - 1;
    const int64_t share = run->crosses_lines ? last / shape.vectors + 1 : block->items;
    const int64_t *const b_lines = block->b_columns, *const c_lines = block->c_columns;
    for (int64_t line = 0; line < share; line++) {
        small_k_place at = {.b = (const element *)block->b + b_lines[line] + run->column,
                            .c = (element *)block->c + c_lines[line] + run->column};
        UNROLLED_FOR (int v = 1; v < shape.vectors; v++) {
            const int64_t own = line + v * share <= last ? line + v * share : line;
            at.b_vectors[v] = run->crosses_lines ? b_lines[own] - b_lines[line] : v * LANES;
            at.c_vectors[v] = run->crosses_lines ? c_lines[own] - c_lines[line] : v * LANES;
        }
        for (int64_t left = run->strips; left > 0; left--) {
            multiply_small_k_strip(block, run, &at, shape);
            at.b += shape.vectors * LANES;
            at.c += shape.vectors * LANES;
        }
    }
}

INLINE void multiply_small_k_rows(const ek_block *block, const small_k_run *run, int rows) {
    if (rows > tile_rows(2))
        __builtin_unreachable();
    if (LANES > 1 && run->ragged_lanes)
        multiply_small_k_lines(block, run, rows, first_lanes(run->ragged_lanes));
    else
        multiply_small_k_lines(block, run, rows, whole());
}

/* `block` and `run` are passed by value, so that the compiler knows that no store to c changes
 * them. */
__attribute__((noinline)) static void run_small_k(ek_block block, small_k_run run, int rows) {
    block.is_non_temporal &= !run.crosses_lines;
    switch (rows) {
    case 1: multiply_small_k_rows(&block, &run, 1); break;
    case 2: multiply_small_k_rows(&block, &run, 2); break;
    case 3: multiply_small_k_rows(&block, &run, 3); break;
    case 4: multiply_small_k_rows(&block, &run, 4); break;
    case 5: multiply_small_k_rows(&block, &run, 5); break;
    case 6: multiply_small_k_rows(&block, &run, 6); break;
    case 7: multiply_small_k_rows(&block, &run, 7); break;
    default: multiply_small_k_rows(&block, &run, 8); break;
    }
}

/* Multiplies `tiles` tiles of `rows` rows, from row `first` on. The whole strips of every line come
 * first. The columns that are left go a vector at a time, in tiles that cross lines. */
static void multiply_small_k_tiles(const ek_block *block, int64_t first, int64_t tiles, int rows) {
    element panel[EK_SMALL_K_BYTES / sizeof(element)], *to = panel;
    for (int64_t row = first; row < first + tiles * rows; row += rows)
        for (int64_t t = 0; t < block->k; t++)
            for (int i = 0; i < rows; i++)
                *to++ = ((const element *)block->a)[block->a_rows[row + i] + block->a_steps[t]];
    const int64_t width = small_k_vectors(rows) * LANES;
    small_k_run run = {panel, block->c_rows + first, block->c_rows + first + tiles * rows,
                       .strips = block->n / width};
    if (run.strips > 0)
        run_small_k(*block, run, rows);
    for (run.column = run.strips * width; run.column < block->n; run.column += LANES) {
        run.strips = 1;
        run.crosses_lines = true;
        run.ragged_lanes = block->n - run.column < LANES ? block->n - run.column : 0;
        run_small_k(*block, run, rows);
    }
}

/* The rows are shared evenly among tiles, so some tiles may be taller by one. As a rule, all the
 * tiles of one height take a strip of b in turn. But if long rows of c are most of the traffic,
 * those would be too many streams to write at once, so each tile goes through all the columns
 * alone. */
static void small_k(const ek_block *block) {
    const int64_t tiles = ek_divide_up(block->m, tile_rows(2));
    const int64_t rows = block->m / tiles, taller = block->m % tiles;
    const bool goes_alone =
        block->n * (int64_t)sizeof(element) >= EK_PAGE && 2 * block->k <= block->m;
    for (int64_t first = 0, left = tiles; left > 0;) {
        const int64_t height = rows + (left <= taller);
        const int64_t together = goes_alone ? 1 : left > taller ? left - taller : left;
        multiply_small_k_tiles(block, first, together, (int)height);
        first += together * height;
        left -= together;
    }
}
