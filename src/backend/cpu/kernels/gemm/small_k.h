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
    int64_t strips; /* for tiles along a line: the whole strips at its start */
    int64_t column,
        ragged_lanes; /* for tiles across lines: the one vector that they take of each */
} small_k_run;

/* Takes all the run's rows through some columns of b. `b_vectors` is like a tile_place's `vectors`.
 * The hardware prefetches well enough for one row, whose loads software would only crowd out. */
INLINE void multiply_small_k_strip(const ek_block *block, const small_k_run *run, const element *b,
                                   const int64_t *b_vectors, tile_place in_c, tile_shape shape) {
    const element *a = run->panel;
    __asm__("" : "+r"(b), "+r"(in_c.c)); /* or GCC adds up their terms at every use */
    for (in_c.rows = run->c_rows; in_c.rows < run->c_rows_end; in_c.rows += shape.rows) {
        tile now;
        begin_tile(&now, NULL, NULL, 0, shape);
        const int64_t *step = block->b_steps, *const end = step + block->k;
        _Pragma("GCC unroll 1") do {
            const element *const from = b + *step;
            UNROLLED_FOR (int v = 0; v < shape.vectors; v += EK_CACHE_LINE / VECTOR_BYTES)
                if (shape.rows > 1 || b_vectors)
                    __builtin_prefetch((const char *)(from + offset_of(b_vectors, v)) +
                                       SMALL_K_AHEAD_BYTES);
            vector row[EK_MAX_TILE_VECTORS];
            UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
                row[v] = load(from + offset_of(b_vectors, v), shape.last);
            UNROLLED_FOR (int i = 0; i < shape.rows; i++, a++)
                UNROLLED_FOR (int v = 0; v < shape.vectors; v++)
                    add_product(&now.sums[i][v], broadcast_element(a), row[v]);
        }
        while (++step < end)
            ;
        finish_tile(block, &now, in_c, shape);
    }
}

INLINE int small_k_vectors(int rows) {
    return rows <= tile_rows(4) && rows * PARTS <= 4 ? 4 : 2;
}

INLINE void multiply_along_lines(const ek_block *block, const small_k_run *run, int rows) {
    const tile_shape shape = {rows, small_k_vectors(rows), whole()};
    for (int64_t line = 0; line < block->items; line++) {
        const element *b = (const element *)block->b + block->b_columns[line];
        element *c = (element *)block->c + block->c_columns[line];
        for (int64_t left = run->strips; left > 0; left--) {
            multiply_small_k_strip(block, run, b, NULL, (tile_place){.c = c}, shape);
            b += shape.vectors * LANES;
            c += shape.vectors * LANES;
        }
    }
}

/* A tile takes lines that are `share` apart rather than neighbours. Each of its vectors then goes
 * through memory in order, as the hardware's prefetching needs. Surplus vectors repeat the first.
 */
INLINE void multiply_across_lines(const ek_block *block, const small_k_run *run, int rows,
                                  edge lanes) {
    const tile_shape shape = {rows, small_k_vectors(rows), lanes};
    const int64_t last = block->items - 1, share = last / shape.vectors + 1;
    const int64_t *const b_lines = block->b_columns, *const c_lines = block->c_columns;
    for (int64_t line = 0; line < share; line++) {
        int64_t b_vectors[EK_MAX_TILE_VECTORS], c_vectors[EK_MAX_TILE_VECTORS];
        UNROLLED_FOR (int v = 0; v < shape.vectors; v++) {
            const int64_t own = line + v * share <= last ? line + v * share : line;
            b_vectors[v] = b_lines[own] - b_lines[line];
            c_vectors[v] = c_lines[own] - c_lines[line];
        }
        multiply_small_k_strip(
            block, run, (const element *)block->b + b_lines[line] + run->column, b_vectors,
            (tile_place){(element *)block->c + c_lines[line] + run->column, .vectors = c_vectors},
            shape);
    }
}

INLINE void multiply_small_k_rows(const ek_block *block, const small_k_run *run, int rows,
                                  bool crosses_lines) {
    if (rows > tile_rows(2))
        __builtin_unreachable();
    if (!crosses_lines)
        multiply_along_lines(block, run, rows);
    else if (LANES > 1 && run->ragged_lanes)
        multiply_across_lines(block, run, rows, first_lanes(run->ragged_lanes));
    else
        multiply_across_lines(block, run, rows, whole());
}

INLINE void choose_small_k_rows(const ek_block *block, const small_k_run *run, int rows,
                                bool crosses_lines) {
    switch (rows) {
    case 1: multiply_small_k_rows(block, run, 1, crosses_lines); break;
    case 2: multiply_small_k_rows(block, run, 2, crosses_lines); break;
    case 3: multiply_small_k_rows(block, run, 3, crosses_lines); break;
    case 4: multiply_small_k_rows(block, run, 4, crosses_lines); break;
    case 5: multiply_small_k_rows(block, run, 5, crosses_lines); break;
    case 6: multiply_small_k_rows(block, run, 6, crosses_lines); break;
    case 7: multiply_small_k_rows(block, run, 7, crosses_lines); break;
    default: multiply_small_k_rows(block, run, 8, crosses_lines); break;
    }
}

/* `block` and `run` are passed by value, so that the compiler knows that no store to c changes
 * them. */
__attribute__((noinline)) static void run_along_lines(ek_block block, small_k_run run, int rows) {
    choose_small_k_rows(&block, &run, rows, false);
}

__attribute__((noinline)) static void run_across_lines(ek_block block, small_k_run run, int rows) {
    choose_small_k_rows(&block, &run, rows, true);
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
        run_along_lines(*block, run, rows);
    for (run.column = run.strips * width; run.column < block->n; run.column += LANES) {
        run.ragged_lanes = block->n - run.column < LANES ? block->n - run.column : 0;
        run_across_lines(*block, run, rows);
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
