/* The kernel of short dot products whose results are contiguous: the rows of a batch of small
 * matrices, each with its matrix's vector, or the rows of two matrices in pairs. Adding up the
 * lanes is most of the work, so a group of dot products shares that step, and one store. */
#include "backend/cpu/kernels/simd/fold.h"

enum { MOST_DOTS = LANES < 8 ? LANES : 8 };

typedef struct {
    const element *a, *b;
    element *c;
    int64_t a_row, b_row, k;
    bool shares_b; /* a constant */
    int steps;     /* a constant: the vectors in the sum, or 0 if they are counted at run time */
    edge last;     /* the sum's last vector */
} dot_rows;

/* Takes a constant `group` of dot products, of which `rows` exist. The others repeat the last that
 * does, and are not stored. */
INLINE void dot_group(const dot_rows *at, int group, int64_t rows, bool is_full,
                      const ek_scaling *scaling) {
    const int64_t ragged_at = at->k & -LANES;
    const int unrolled = at->steps ? at->steps : at->last.is_ragged;
    vector sums[MOST_DOTS];
    UNROLLED_FOR (int i = 0; i < group; i++) {
        const int64_t row = is_full ? i : ek_min(i, rows - 1);
        const element *const a = at->a + row * at->a_row, *const b =
                                                              at->b +
                                                              (at->shares_b ? 0 : row * at->b_row);
        split sum = {0};
        for (int64_t t = 0; !at->steps && t < ragged_at; t += LANES) {
            prefetch_stream(a + t, 1);
            if (!at->shares_b)
                prefetch_stream(b + t, 1);
            add_product(&sum, split_lanes(load(a + t, whole())), load(b + t, whole()));
        }
        UNROLLED_FOR (int step = 0; step < unrolled; step++) {
            const int64_t t = at->steps ? step * LANES : ragged_at;
            if (!at->steps || (i * at->steps + step) * at->last.reach % EK_CACHE_LINE == 0)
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

/* If `steps` is for whole vectors, m must be whole groups. */
INLINE void dot_in_groups(const ek_block *given, bool shares_b, int steps, edge last) {
    const ek_block block = *given; /* a copy, which no store can change */
    const bool has_rest = !steps || last.is_ragged;
    dot_rows item = {block.a, block.b,  block.c, block.a_step, block.b_step,
                     block.k, shares_b, steps,   last};
    for (int64_t items = block.items; items > 0; items--) {
        dot_rows at = item;
        int64_t left = block.m;
        for (; left >= MOST_DOTS; left -= MOST_DOTS) {
            dot_group(&at, MOST_DOTS, MOST_DOTS, true, &block.scaling);
            at.a += MOST_DOTS * at.a_row;
            at.b += shares_b ? 0 : MOST_DOTS * at.b_row;
            at.c += MOST_DOTS;
        }
        if (has_rest && 2 * left > MOST_DOTS)
            dot_group(&at, MOST_DOTS, left, false, &block.scaling);
        else if (has_rest && LANES > 1 && left > 0)
            dot_group(&at, MOST_DOTS / 2 + (LANES == 1), left, false, &block.scaling);
        item.a += block.item_steps[EK_A];
        item.b += block.item_steps[EK_B];
        item.c += block.item_steps[EK_C];
    }
}

/* A loop over one or two vectors would take more instructions than their arithmetic. */
INLINE void dot_to_edge(const ek_block *block, bool shares_b) {
    const int64_t ragged = block->k % LANES;
    const bool is_whole_groups = shares_b && block->m % MOST_DOTS == 0;
    if (VECTOR_BYTES > 16 && 2 * block->k <= LANES)
        dot_in_groups(block, shares_b, 1, lanes_within(ragged, VECTOR_BYTES / 2));
    else if (is_whole_groups && block->k == LANES)
        dot_in_groups(block, shares_b, 1, whole());
    else if (is_whole_groups && block->k == 2 * LANES)
        dot_in_groups(block, shares_b, 2, whole());
    else if (ragged == 0)
        dot_in_groups(block, shares_b, 0, whole());
    else
        dot_in_groups(block, shares_b, 0, first_lanes(ragged));
}

static void short_dots(const ek_block *block) {
    if (block->b_step == 0)
        dot_to_edge(block, true);
    else
        dot_to_edge(block, false);
}
