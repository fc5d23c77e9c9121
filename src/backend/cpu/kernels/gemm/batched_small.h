/* The kernel of a batch of products that are each one small tile. It does the arithmetic of `outer`
 * in the same order, without starting afresh for each product. */
#include "backend/cpu/kernels/simd/simd.h"

INLINE void multiply_items(const ek_block *block, int rows, int64_t begin, int64_t end, edge loaded,
                           edge stored) {
    const ek_scaling scaling = block->scaling;

    const int64_t k = block->k, a_step = block->a_step, b_step = block->b_step;
    const int64_t a_item = block->item_steps[EK_A], b_item = block->item_steps[EK_B];
    const int64_t c_item = block->item_steps[EK_C];
    int64_t a_rows[EK_MAX_BATCHED_SMALL_ROWS], c_rows[EK_MAX_BATCHED_SMALL_ROWS];
    UNROLLED_FOR (int i = 0; i < rows; i++) {
        a_rows[i] = block->a_rows[i];
        c_rows[i] = block->c_rows[i];
    }
    const element *a = (const element *)block->a + begin * a_item;
    const element *b = (const element *)block->b + begin * b_item;
    element *c = (element *)block->c + begin * c_item;
    for (int64_t left = end - begin; left > 0; left--, a += a_item, b += b_item, c += c_item) {
        prefetch_stream(a, 1);
        prefetch_stream(b, 1);
        prefetch_stream(c, 1);
        split sums[EK_MAX_BATCHED_SMALL_ROWS] = {0};
        const element *column = a, *row = b;
        _Pragma("GCC unroll 1") for (int64_t t = k; t > 0; t--, column += a_step, row += b_step) {
            const vector factors = load(row, loaded);
            UNROLLED_FOR (int i = 0; i < rows; i++)
                add_product(&sums[i], broadcast_element(column + a_rows[i]), factors);
        }
        UNROLLED_FOR (int i = 0; i < rows; i++)
            finish(c + c_rows[i], join(sums[i], &scaling), &scaling, scaling.reads_c, stored);
    }
}

/* A masked store can take as long as the rest of a product. So where c is dense and is not read, a
 * row is stored as a whole vector, which spills into rows that are yet to be written. Only the last
 * products, which would spill beyond the block, are masked. */
INLINE void multiply_batch(const ek_block *block, int rows) {
    if (LANES == 1 || block->n == LANES) {
        multiply_items(block, rows, 0, block->items, whole(), whole());
        return;
    }
    bool may_overrun = !block->scaling.reads_c && block->item_steps[EK_C] == rows * block->n;
    UNROLLED_FOR (int i = 0; i < rows; i++)
        may_overrun &= block->c_rows[i] == i * block->n;
    const int64_t unmasked =
        may_overrun ? ek_max(block->items - ek_divide_up(LANES, rows * block->n), 0) : 0;
    const edge columns = first_lanes(block->n);
    multiply_items(block, rows, 0, unmasked, columns, whole());
    multiply_items(block, rows, unmasked, block->items, columns, columns);
}

static void batched_small(const ek_block *block) {
    switch (block->m) {
    case 1: multiply_batch(block, 1); break;
    case 2: multiply_batch(block, 2); break;
    case 3: multiply_batch(block, 3); break;
    default: multiply_batch(block, EK_MAX_BATCHED_SMALL_ROWS); break;
    }
}
