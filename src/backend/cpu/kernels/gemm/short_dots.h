/* The kernel of short dot products whose results are contiguous: the rows of a batch of small
 * matrices, each with its matrix's vector, or the rows of two matrices in pairs. Adding up the
 * lanes is most of the work, so a group of dot products shares that step, and one store. */
#include "backend/cpu/kernels/simd/fold.h"

enum { MOST_DOTS = LANES < 8 ? LANES : 8 };

typedef struct {
    const element *a, *b;
    element *c;
    int64_t a_row, b_row, k;
    bool shares_b, is_one_step; /* constants */
    edge last;                  /* the sum's last vector */
} dot_rows;

/* Takes a constant `group` of dot products, of which `rows` exist. The others repeat the last that
 * does, and are not stored. */
INLINE void dot_group(const dot_rows *at, int group, int64_t rows, bool is_full,
                      const ek_scaling *scaling) {
    const int64_t ragged_at = at->k & -LANES;
    vector sums[MOST_DOTS];
    UNROLLED_FOR (int i = 0; i < group; i++) {
        const int64_t row = is_full ? i : ek_min(i, rows - 1);
        const element *const a = at->a + row * at->a_row, *const b =
                                                              at->b +
                                                              (at->shares_b ? 0 : row * at->b_row);
        split sum = {0};
        for (int64_t t = 0; !at->is_one_step && t < ragged_at; t += LANES) {
            prefetch_stream(a + t, 1);
            if (!at->shares_b)
                prefetch_stream(b + t, 1);
            add_product(&sum, split_lanes(load(a + t, whole())), load(b + t, whole()));
        }
        if (at->is_one_step || at->last.is_ragged) {
            const int64_t t = at->is_one_step ? 0 : ragged_at;
            if (i % (VECTOR_BYTES / at->last.reach) == 0)
                prefetch_stream(a + t, 1);
            add_product(&sum, split_lanes(load(a + t, at->last)), load(b + t, at->last));
        }
        sums[i] = join(sum, scaling);
    }
    const int reach = group * (int)sizeof(element);
    finish(at->c, add_lanes(sums, group), scaling, scaling->reads_c,
           is_full && group == LANES ? whole()
           : is_full                 ? lanes_within(group, reach)
                                     : first_lanes(rows));
}

INLINE void dot_in_groups(const ek_block *block, bool shares_b, bool is_one_step, edge last) {
    const ek_scaling scaling = block->scaling;
    const int64_t m = block->m, a_row = block->a_step, b_row = block->b_step;
    for (int64_t item = 0; item < block->items; item++) {
        dot_rows at = {(const element *)block->a + item * block->item_steps[EK_A],
                       (const element *)block->b + item * block->item_steps[EK_B],
                       (element *)block->c + item * block->item_steps[EK_C],
                       a_row,
                       b_row,
                       block->k,
                       shares_b,
                       is_one_step,
                       last};
        int64_t left = m;
        for (; left >= MOST_DOTS; left -= MOST_DOTS) {
            dot_group(&at, MOST_DOTS, MOST_DOTS, true, &scaling);
            at.a += MOST_DOTS * a_row;
            at.b += MOST_DOTS * b_row;
            at.c += MOST_DOTS;
        }
        if (2 * left > MOST_DOTS)
            dot_group(&at, MOST_DOTS, left, false, &scaling);
        else if (LANES > 1 && left > 0)
            dot_group(&at, MOST_DOTS / 2 + (LANES == 1), left, false, &scaling);
    }
}

INLINE void dot_to_edge(const ek_block *block, bool shares_b) {
    const int64_t ragged = block->k % LANES;
    if (VECTOR_BYTES > 16 && 2 * block->k <= LANES)
        dot_in_groups(block, shares_b, true, lanes_within(ragged, VECTOR_BYTES / 2));
    else if (ragged == 0)
        dot_in_groups(block, shares_b, false, whole());
    else
        dot_in_groups(block, shares_b, false, first_lanes(ragged));
}

static void short_dots(const ek_block *block) {
    if (block->b_step == 0)
        dot_to_edge(block, true);
    else
        dot_to_edge(block, false);
}
