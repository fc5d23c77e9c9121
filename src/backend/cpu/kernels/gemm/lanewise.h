/* The kernels that multiply a and b lane by lane. In `dot` the lanes are steps of k, and are added
 * up at the end. In `lanes` they are a batch, and stay apart. */
#include "backend/cpu/kernels/simd/fold.h"

enum { GRID = 4, GRID_COLUMNS = IS_COMPLEX ? 2 : GRID, RUN = 4 };

/* A grid is a tile of these kernels, with a vector of sums for each element of c. With only 16
 * registers, the widest grid has 3 rows: twelve sums and their factors just fit. */
INLINE int grid_rows(int columns) {
    return columns == GRID_COLUMNS && VECTOR_REGISTERS == 16 ? 3 : GRID;
}

typedef struct {
    int rows, columns; /* constants */
} grid_shape;

/* A tile of c, and where its rows of a and its columns of b start. */
typedef struct {
    const element *a[GRID], *b[GRID];
    split sums[GRID][GRID];
} grid;

INLINE void clear_grid(grid *tile, grid_shape shape) {
    UNROLLED_FOR (int i = 0; i < shape.rows; i++)
        UNROLLED_FOR (int j = 0; j < shape.columns; j++)
            tile->sums[i][j] = (split){0};
}

/* One step of k. The vectors of the grid's shorter side wait in registers while those of the other
 * side are loaded one by one. */
INLINE void step_grid(grid *tile, grid_shape shape, int64_t a_at, int64_t b_at, edge lanes) {
    if (shape.columns <= shape.rows) {
        vector b[GRID];
        UNROLLED_FOR (int j = 0; j < shape.columns; j++)
            b[j] = load(tile->b[j] + b_at, lanes);
        UNROLLED_FOR (int i = 0; i < shape.rows; i++) {
            const split a = split_lanes(load(tile->a[i] + a_at, lanes));
            UNROLLED_FOR (int j = 0; j < shape.columns; j++)
                add_product(&tile->sums[i][j], a, b[j]);
        }
    } else {
        split a[GRID];
        UNROLLED_FOR (int i = 0; i < shape.rows; i++)
            a[i] = split_lanes(load(tile->a[i] + a_at, lanes));
        UNROLLED_FOR (int j = 0; j < shape.columns; j++) {
            const vector b = load(tile->b[j] + b_at, lanes);
            UNROLLED_FOR (int i = 0; i < shape.rows; i++)
                add_product(&tile->sums[i][j], a[i], b);
        }
    }
}

/* Moves a grid between c and a dense list. */
INLINE void exchange_grid(const ek_block *block, const int64_t *c_rows, const int64_t *c_columns,
                          grid_shape shape, element *list, bool writes_c) {
    __asm__(""
            :
            : "r"(list)
            : "memory"); /* or all the addresses would be worked out early, and spilt */
    bool is_contiguous = true;
    UNROLLED_FOR (int j = 1; j < shape.columns; j++)
        is_contiguous &= c_columns[j] == c_columns[0] + j;
    element *const c = block->c;
    if (writes_c && is_contiguous) {
        element *const first = c + c_columns[0];
        UNROLLED_FOR (int i = 0; i < shape.rows; i++)
            memcpy(first + c_rows[i], list + i * shape.columns,
                   (size_t)shape.columns * sizeof(element));
        return;
    }
    UNROLLED_FOR (int j = 0; j < shape.columns; j++) {
        element *const column = c + c_columns[j];
        UNROLLED_FOR (int i = 0; i < shape.rows; i++)
            if (writes_c)
                column[c_rows[i]] = list[i * shape.columns + j];
            else
                list[i * shape.columns + j] = column[c_rows[i]];
    }
}

INLINE void dot_grid(const ek_block *block, grid *tile, grid_shape shape, const int64_t *c_rows,
                     const int64_t *c_columns) {
    clear_grid(tile, shape);
    const int64_t k = block->k;
    int64_t at = 0;
    for (; at + LANES <= k; at += LANES)
        step_grid(tile, shape, at, at, whole());
    if (LANES > 1 && at < k)
        step_grid(tile, shape, at, at, first_lanes(k - at));
    const ek_scaling *const scaling = &block->scaling;
    const int count = shape.rows * shape.columns;
    vector sums[GRID * GRID];
    UNROLLED_FOR (int i = 0; i < count; i++)
        sums[i] = join(tile->sums[i / shape.columns][i % shape.columns], scaling);
    _Alignas(VECTOR_BYTES) element list[GRID * GRID];
    if (scaling->reads_c) {
        memset(list, 0, sizeof list);
        exchange_grid(block, c_rows, c_columns, shape, list, false);
    }
    UNROLLED_FOR (int i = 0; i < count; i += LANES)
        finish(list + i, add_lanes(sums + i, count - i < LANES ? count - i : LANES), scaling,
               scaling->reads_c, whole());
    exchange_grid(block, c_rows, c_columns, shape, list, true);
}

INLINE void lanes_vector(const ek_block *block, grid *tile, grid_shape shape, const int64_t *c_rows,
                         const int64_t *c_columns, int64_t lane, edge lanes) {
    const int64_t a_step = block->a_step, b_step = block->b_step;
    clear_grid(tile, shape);
    for (int64_t left = block->k, a_at = lane, b_at = lane; left;
         left--, a_at += a_step, b_at += b_step)
        step_grid(tile, shape, a_at, b_at, lanes);
    const ek_scaling scaling = block->scaling;
    UNROLLED_FOR (int i = 0; i < shape.rows; i++) {
        element *const row = (element *)block->c + c_rows[i] + lane;
        UNROLLED_FOR (int j = 0; j < shape.columns; j++)
            finish(row + c_columns[j], join(tile->sums[i][j], &scaling), &scaling, scaling.reads_c,
                   lanes);
    }
}

INLINE void lanes_grid(const ek_block *block, grid *tile, grid_shape shape, const int64_t *c_rows,
                       const int64_t *c_columns) {
    int64_t lane = 0;
    for (; lane + LANES <= block->lanes; lane += LANES)
        lanes_vector(block, tile, shape, c_rows, c_columns, lane, whole());
    if (LANES > 1 && lane < block->lanes)
        lanes_vector(block, tile, shape, c_rows, c_columns, lane, first_lanes(block->lanes - lane));
}

typedef struct {
    int64_t row, column;
} corner;

INLINE void multiply_grid(const ek_block *block, corner at, int rows, int columns, bool is_dot) {
    if (columns > GRID_COLUMNS || rows > grid_rows(columns))
        __builtin_unreachable();
    grid tile;
    const grid_shape shape = {rows, columns};
    UNROLLED_FOR (int i = 0; i < rows; i++)
        tile.a[i] = (const element *)block->a + block->a_rows[at.row + i];
    UNROLLED_FOR (int j = 0; j < columns; j++)
        tile.b[j] = (const element *)block->b + block->b_columns[at.column + j];
    if (is_dot)
        dot_grid(block, &tile, shape, block->c_rows + at.row, block->c_columns + at.column);
    else
        lanes_grid(block, &tile, shape, block->c_rows + at.row, block->c_columns + at.column);
}

INLINE void choose_rows(const ek_block *block, corner at, int rows, int columns, bool is_dot) {
    switch (rows) {
    case 1: multiply_grid(block, at, 1, columns, is_dot); break;
    case 2: multiply_grid(block, at, 2, columns, is_dot); break;
    case 3: multiply_grid(block, at, 3, columns, is_dot); break;
    default: multiply_grid(block, at, 4, columns, is_dot); break;
    }
}

/* The planner makes a the larger input, so a is read once, and b once for each grid's rows. */
INLINE void multiply_grids(const ek_block *block, bool is_dot) {
    const int most_rows = grid_rows(next_tile(block->n, GRID_COLUMNS));
    const int most_columns = most_rows > grid_rows(GRID_COLUMNS) ? GRID_COLUMNS - 1 : GRID_COLUMNS;
    for (corner at = {0, 0}; at.row < block->m;) {
        const int rows = next_tile(block->m - at.row, most_rows);
        for (at.column = 0; at.column < block->n;) {
            const int columns = next_tile(block->n - at.column, most_columns);
            switch (columns) {
            case 1: choose_rows(block, at, rows, 1, is_dot); break;
            case 2: choose_rows(block, at, rows, 2, is_dot); break;
            case 3: choose_rows(block, at, rows, 3, is_dot); break;
            default: choose_rows(block, at, rows, 4, is_dot); break;
            }
            at.column += columns;
        }
        at.row += rows;
    }
}

/* In a list of separate sums, no factor serves two sums, so there is no grid. To keep several
 * multiply-adds in flight, one sum takes RUN consecutive vectors, each into its own accumulator. */
typedef struct {
    const element *a, *b;
    bool has_b; /* a constant */
    split sums[RUN];
} run_of_vectors;

INLINE run_of_vectors start_run(const ek_block *block, corner at, bool has_b) {
    run_of_vectors run = {.a = (const element *)block->a + block->a_rows[at.row], .has_b = has_b};
    if (has_b)
        run.b = (const element *)block->b + block->b_columns[at.column];
    else if (block->k == 1) /* a copy: start from -0, since x + -0 is x even for x = -0 */
        UNROLLED_FOR (int v = 0; v < RUN; v++)
            run.sums[v].real = -(vector){0};
    return run;
}

INLINE void step_run(run_of_vectors *run, int64_t a_at, int64_t b_at, int vectors, edge lanes) {
    UNROLLED_FOR (int v = 0; v < vectors; v++) {
        const vector a = load(run->a + a_at + v * LANES, lanes);
        if (run->has_b)
            add_product(&run->sums[v], split_lanes(a), load(run->b + b_at + v * LANES, lanes));
        else
            run->sums[v].real += a;
    }
}

INLINE vector run_sum(const run_of_vectors *run, int v, const ek_scaling *scaling) {
    return run->has_b ? join(run->sums[v], scaling)
                      : conjugate_if(scaling->conjugate_a, run->sums[v].real);
}

INLINE void step_streaming(run_of_vectors *run, int64_t at, edge lanes) {
    prefetch_stream(run->a + at, 1);
    if (run->has_b)
        prefetch_stream(run->b + at, 1);
    step_run(run, at, at, 1, lanes);
}

/* Most of a short sum's time goes on adding up its lanes, so `count` sums share that step. Their
 * terms are still read one sum after another, since the hardware does not prefetch rows that are
 * interleaved within a page. */
INLINE void dot_side_by_side(const ek_block *block, int64_t first, int count, bool has_b,
                             const ek_scaling *scaling) {
    const int64_t k = block->k;
    vector sums[RUN];
    UNROLLED_FOR (int i = 0; i < count; i++) {
        run_of_vectors run = start_run(block, (corner){first + i, first + i}, has_b);
        int64_t at = 0;
        for (; at + LANES <= k; at += LANES)
            step_streaming(&run, at, whole());
        if (LANES > 1 && at < k)
            step_streaming(&run, at, first_lanes(k - at));
        sums[i] = run_sum(&run, 0, scaling);
    }
    finish_sums(block->c, block->c_rows + first, sums, count, scaling);
}

INLINE void dot_runs(const ek_block *block, bool has_b) {
    const ek_scaling scaling = block->scaling;
    const int64_t k = block->k;
    if (k <= EK_SHORT_SUM_VECTORS * LANES) {
        int64_t i = 0;
        for (; i + RUN <= block->m; i += RUN)
            dot_side_by_side(block, i, RUN, has_b, &scaling);
        for (; i < block->m; i++)
            dot_side_by_side(block, i, 1, has_b, &scaling);
        return;
    }
    for (int64_t i = 0; i < block->m; i++) {
        run_of_vectors run = start_run(block, (corner){i, i}, has_b);
        int64_t at = 0;
        for (; at + RUN * LANES <= k; at += RUN * LANES)
            step_run(&run, at, at, RUN, whole());
        for (; at + LANES <= k; at += LANES)
            step_run(&run, at, at, 1, whole());
        if (LANES > 1 && at < k)
            step_run(&run, at, at, 1, first_lanes(k - at));
        const vector sum = (run_sum(&run, 0, &scaling) + run_sum(&run, 1, &scaling)) +
                           (run_sum(&run, 2, &scaling) + run_sum(&run, 3, &scaling));
        finish_sums(block->c, block->c_rows + i, &sum, 1, &scaling);
    }
}

INLINE void lanes_run(const ek_block *block, run_of_vectors run, element *c, int64_t lane,
                      int vectors, edge lanes) {
    for (int64_t t = 0; t < block->k; t++)
        step_run(&run, lane + t * block->a_step, lane + t * block->b_step, vectors, lanes);
    const ek_scaling scaling = block->scaling;
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        finish(c + lane + v * LANES, run_sum(&run, v, &scaling), &scaling, scaling.reads_c, lanes);
}

INLINE void lanes_runs(const ek_block *block, bool has_b) {
    for (int64_t i = 0; i < block->m; i++) {
        const run_of_vectors run = start_run(block, (corner){i, i}, has_b);
        element *const c = (element *)block->c + block->c_rows[i];
        int64_t lane = 0;
        for (; lane + RUN * LANES <= block->lanes; lane += RUN * LANES)
            lanes_run(block, run, c, lane, RUN, whole());
        for (; lane + LANES <= block->lanes; lane += LANES)
            lanes_run(block, run, c, lane, 1, whole());
        if (LANES > 1 && lane < block->lanes)
            lanes_run(block, run, c, lane, 1, first_lanes(block->lanes - lane));
    }
}

static void dot(const ek_block *block) {
    multiply_grids(block, true);
}

static void across_lanes(const ek_block *block) {
    multiply_grids(block, false);
}

static void dot_list(const ek_block *block) {
    if (block->b)
        dot_runs(block, true);
    else
        dot_runs(block, false);
}

static void lanes_list(const ek_block *block) {
    if (block->b)
        lanes_runs(block, true);
    else
        lanes_runs(block, false);
}
