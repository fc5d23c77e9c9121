/* The kernel of the outer form, which BLIS would call the macro-kernel: it cuts a block into tiles,
 * runs the loop of tile.h on each, and prefetches meanwhile. */
#include "backend/cpu/kernels/gemm/tile.h"

enum { STEPS = 4, C_ROW_STEPS = 12 };

/* take_steps() for an a_step of 1, unrolled. The trip count must stay unknown to the compiler: GCC
 * then unrolls late, and each sum keeps its register. When GCC unrolls early, it moves the sums
 * between registers and, with none to spare, spills them. */
INLINE void take_unit_steps(tile *now, int64_t steps, tile_shape shape) {
    const int64_t end = now->a_at + steps;
    _Pragma("GCC unroll 4") for (; now->a_at < end; now->a_at++) {
        UNROLLED_FOR (int v = 0; v < shape.vectors && B_PREFETCH_BYTES > 0; v++)
            __builtin_prefetch((const char *)(now->b + v * LANES) + B_PREFETCH_BYTES);
        add_outer_product(now, shape);
    }
}

/* Takes steps of k while prefetching from the block's list, `vectors` vectors for every `pace`
 * steps. Returns how many of the `left` steps remain when the list, or the steps for a whole round,
 * run out. */
INLINE int64_t take_steps_prefetching(const ek_block *block, tile *now, tile_shape shape,
                                      int64_t left, int vectors, int64_t pace) {
    const int lines = STEPS * vectors * VECTOR_BYTES / EK_CACHE_LINE;
    ek_prefetch *const ahead = block->ahead;
    const int64_t a_step = block->a_step;
    ek_run_of_bytes run = ahead->now;
    for (; left >= STEPS * pace; left -= STEPS * pace) {
        if (EK_UNLIKELY(run.begin >= run.end)) {
            if (ahead->next == ahead->last)
                break;
            run = *ahead->next++;
            run.begin &= -(uintptr_t)EK_CACHE_LINE;
        }
        UNROLLED_FOR (int line = 0; line < lines; line++, run.begin += EK_CACHE_LINE) {
            const uintptr_t address = line == 0 || run.begin < run.end ? run.begin : run.end - 1;
            __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
        }
        take_steps(now, STEPS * pace, a_step, shape);
    }
    ahead->now = run;
    return left;
}

INLINE void prefetch_row(const element *row, tile_shape shape) {
    UNROLLED_FOR (int at = 0; at < shape.vectors * VECTOR_BYTES; at += EK_CACHE_LINE)
        __builtin_prefetch((const char *)(row + shape.vectors * LANES) - 1 - at);
}

INLINE void multiply_tile(const ek_block *block, const element *const a[MAX_ROWS], const element *b,
                          element *c, const int64_t *c_rows, tile_shape shape) {
    tile now;
    begin_tile(&now, a, b, block->b_step, shape);

    /* Only two kinds of tile prefetch from the list. Large tiles, where large problems spend their
     * time, prefetch about what memory can deliver meanwhile. Flat tiles, of few rows, prefetch as
     * much as they read, if they are the block's only rows and b is not read in order. */
    const bool is_large = shape.vectors > 1 && 3 * shape.rows >= 2 * tile_rows(shape.vectors);
    const bool is_flat = shape.vectors > 1 && shape.rows * PARTS <= 4 && !IS_INTEGER;
    int64_t left = block->k;
    /* Prefetching the whole tile of c at once would be more misses than L1 can have outstanding, so
     * a long sum prefetches one row every C_ROW_STEPS steps. */
    if (is_large && block->prefetches_c && left >= 2 * shape.rows * C_ROW_STEPS)
        _Pragma("GCC unroll 1") for (int i = 0; i < shape.rows; i++, left -= C_ROW_STEPS) {
            prefetch_row(c + c_rows[i], shape);
            take_steps(&now, C_ROW_STEPS, block->a_step, shape);
        }
    else if (block->prefetches_c)
        UNROLLED_FOR (int i = 0; i < shape.rows; i++)
            prefetch_row(c + c_rows[i] + block->c_ahead, shape);
    if (is_flat && block->ahead && block->m == shape.rows && block->b_step > shape.vectors * LANES)
        left = take_steps_prefetching(block, &now, shape, left, shape.vectors, 1);
    else if (is_large && block->ahead)
        left = take_steps_prefetching(block, &now, shape, left, 1, block->ahead->pace);
    if (is_large && !shape.last.is_ragged && block->a_step == 1 && left >= 4 * STEPS)
        take_unit_steps(&now, left, shape);
    else
        take_steps(&now, left, block->a_step, shape);

    finish_tile(block, &now, (tile_place){c, c_rows, NULL}, shape);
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
    const bool has_halves = vectors == 1 && VECTOR_BYTES == EK_CACHE_LINE && !IS_INTEGER;
    if (has_halves && run->ragged_lanes && 2 * run->ragged_lanes <= LANES)
        multiply_rows(block, run, vectors, lanes_within(run->ragged_lanes, VECTOR_BYTES / 2));
    else if (LANES > 1 && run->ragged_lanes)
        multiply_rows(block, run, vectors, first_lanes(run->ragged_lanes));
    else
        multiply_rows(block, run, vectors, whole());
}

/* The constant goes through one more inlined function, or clang unrolls the loops over a ragged
 * tile too late to keep its sums in registers. */
#define DEFINE_STRIPS(vectors)                                                                     \
    INLINE void multiply_strips_of_##vectors(const ek_block *block, const strips *run) {           \
        multiply_strips(block, run, vectors);                                                      \
    }                                                                                              \
    static void strips_of_##vectors(const ek_block *block, const strips *run) {                    \
        multiply_strips_of_##vectors(block, run);                                                  \
    }

DEFINE_STRIPS(1)
DEFINE_STRIPS(2)
DEFINE_STRIPS(3)
DEFINE_STRIPS(4)

/* The width of the next strip, in vectors. A last strip of one vector would be bound by its loads,
 * so unless b is packed in strips, that vector joins the strip before it, or the two strips share
 * their vectors evenly. */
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

INLINE void store_product(element *c, split a, const element *b, const ek_scaling *scaling,
                          bool reads_c, edge lanes) {
    split sum = {0};
    add_product(&sum, a, load(b, lanes));
    finish(c, join(sum, scaling), scaling, reads_c, lanes);
}

/* With one step of k there is nothing to keep in registers, and starting a tile would take longer
 * than its stores. So c is written row by row. */
INLINE void multiply_row_by_row(const ek_block *given, bool reads_c) {
    enum { LINE_LANES = EK_CACHE_LINE / sizeof(element) };
    const ek_block block = *given; /* a copy, which no store can change */
    const element *const b = block.b;
    for (int64_t i = 0; i < block.m; i++) {
        const split a = broadcast_element((const element *)block.a + block.a_rows[i]);
        element *const row = (element *)block.c + block.c_rows[i];
        int64_t j = 0;
        for (; j + LINE_LANES <= block.n; j += LINE_LANES) {
            prefetch_stream(row + j, 1);
            UNROLLED_FOR (int at = 0; at < LINE_LANES; at += LANES)
                store_product(row + j + at, a, b + j + at, &block.scaling, reads_c, whole());
        }
        for (; j + LANES <= block.n; j += LANES)
            store_product(row + j, a, b + j, &block.scaling, reads_c, whole());
        if (LANES > 1 && j < block.n)
            store_product(row + j, a, b + j, &block.scaling, reads_c, first_lanes(block.n - j));
    }
}

__attribute__((noinline)) static void take_one_step(const ek_block *block) {
    if (block->scaling.reads_c)
        multiply_row_by_row(block, true);
    else
        multiply_row_by_row(block, false);
}

/* For an a of one row. Strips would go through each page of b several times, which the hardware
 * does not prefetch. Instead the one row of sums stays in L1, and b is read in order. */
__attribute__((noinline)) static void multiply_one_row(const ek_block *block) {
    const int64_t wholes = block->n / LANES, ragged = block->n % LANES;
    split sums[EK_PAGE / VECTOR_BYTES], last = {0};
    memset(sums, 0, (size_t)wholes * sizeof *sums);
    const element *a = (const element *)block->a + block->a_rows[0], *b = block->b;
    for (int64_t left = block->k; left > 0; left--, a += block->a_step, b += block->b_step) {
        const split factor = broadcast_element(a);
        _Pragma("GCC unroll 2") for (int64_t v = 0; v < wholes; v++)
            add_product(&sums[v], factor, load(b + v * LANES, whole()));
        if (ragged)
            add_product(&last, factor, load(b + wholes * LANES, first_lanes(ragged)));
    }
    const ek_scaling *const scaling = &block->scaling;
    element *c = (element *)block->c + block->c_rows[0];
    for (int64_t v = 0; v < wholes; v++, c += LANES)
        finish(c, join(sums[v], scaling), scaling, scaling->reads_c, whole());
    if (ragged)
        finish(c, join(last, scaling), scaling, scaling->reads_c, first_lanes(ragged));
}

static void outer(const ek_block *block) {
    const int64_t vectors = vectors_in(block->n);
    if (vectors > block->vectors) {
        const bool is_in_place = !block->b_strip && !block->is_non_temporal;
        const bool is_one_row = block->m == 1 && block->ahead && vectors <= EK_PAGE / VECTOR_BYTES;
        (is_in_place && block->k == 1 ? take_one_step
         : is_in_place && is_one_row  ? multiply_one_row
                                      : cut_into_strips)(block);
        return;
    }
    const strips run = {block->b,       block->c,       block->c_strip ? block->strips : 1,
                        block->b_strip, block->c_strip, block->n & (LANES - 1)};
    strips_of[vectors](block, &run);
}
