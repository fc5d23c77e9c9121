/* Cutting into chunks a direct product that no kernel can take whole: its sum is long, its vectors
 * run along k, or its B must be copied to the stack. */
#include "backend/cpu/direct/direct.h"
#include "base/os/memory.h"

enum { DOT_SIDE = 48 }; /* the most rows or columns in one call of the dot kernel */

static void multiply_by_dots(const ek_direct *direct, const ek_product *p, const char *a,
                             const char *b, char *c, const ek_scaling *scaling) {
    const int64_t size = ek_size_of(direct->dtype);
    int64_t a_rows[DOT_SIDE], c_rows[DOT_SIDE], b_columns[DOT_SIDE], c_columns[DOT_SIDE];
    for (int64_t i = 0; i < ek_min(p->m, DOT_SIDE); i++) {
        a_rows[i] = i * p->a_row;
        c_rows[i] = i * p->c_row;
    }
    for (int64_t j = 0; j < ek_min(p->n, DOT_SIDE); j++) {
        b_columns[j] = j * p->b_column;
        c_columns[j] = j * p->c_column;
    }
    ek_block block;
    block.a_rows = a_rows;
    block.c_rows = c_rows;
    block.b_columns = b_columns;
    block.c_columns = c_columns;
    block.k = p->k;
    block.scaling = scaling ? *scaling : (ek_scaling){.alpha = ek_one(direct->dtype)};
    for (int64_t i = 0; i < p->m; i += DOT_SIDE)
        for (int64_t j = 0; j < p->n; j += DOT_SIDE) {
            block.m = ek_min(p->m - i, DOT_SIDE);
            block.n = ek_min(p->n - j, DOT_SIDE);
            block.a = a + i * p->a_row * size;
            block.b = b + j * p->b_column * size;
            block.c = c + (i * p->c_row + j * p->c_column) * size;
            direct->isa->kernels[direct->dtype]->dot(&block);
        }
}

__attribute__((flatten)) ek_status ek_multiply_by_dots(const ek_product *p, const void *a,
                                                       const void *b, void *c,
                                                       const ek_scaling *scaling) {
    multiply_by_dots((const ek_direct *)p, p, a, b, c, scaling);
    return EK_OK;
}

/* Cuts an extent down so that `lines` times it fit in `elements`: to a multiple of `granule`, a
 * power of two, and to no less than one granule. */
static int64_t fit(int64_t extent, int64_t lines, int64_t elements, int64_t granule) {
    return extent * lines <= elements ? extent
                                      : ek_max(elements / ek_max(lines, 1) & -granule, granule);
}

/* The largest chunk, as the kernel sees it. If B is copied, the chunk has the strides of the copy,
 * whose rows are padded to whole vectors. */
static ek_product cut_into_chunks(const ek_direct *direct, bool copies_b) {
    const ek_product *const p = &direct->product;
    const ek_kernels *const kernels = direct->isa->kernels[direct->dtype];
    const int64_t lanes = kernels->lane_count, strip = kernels->tile_vectors * lanes;
    const int64_t room = EK_STACK_BYTES >> __builtin_ctzll(ek_size_of(direct->dtype));
    ek_product chunk = *p;
    chunk.k = ek_min(p->k, direct->depth);
    if (copies_b && direct->is_dot) {
        chunk.b_column = fit((chunk.k + lanes - 1) & -lanes, ek_min(p->n, 4), room, lanes);
        chunk.k = ek_min(chunk.k, chunk.b_column);
        chunk.n = fit(p->n, chunk.b_column, room, 1);
        chunk.b_step = 1;
    } else if (copies_b) {
        const int64_t padded = (p->n + lanes - 1) & -lanes, least = ek_min(padded, strip);
        chunk.k = fit(chunk.k, least, room, 1);
        chunk.b_step = fit(padded, chunk.k, room, least == padded ? lanes : strip);
        chunk.n = ek_min(p->n, chunk.b_step);
        chunk.b_column = 1;
    }
    return chunk;
}

/* Multiplies one chunk's columns of C, through all of k. `copy` is the buffer for B, or NULL if B
 * is read in place. */
static void multiply_columns(const ek_direct *direct, ek_product chunk, const char *a,
                             const char *b, char *c, char *copy, const ek_scaling *scaling) {
    const ek_product *const p = &direct->product;
    const int64_t size = ek_size_of(direct->dtype), depth = chunk.k;
    ek_scaling own;
    for (int64_t t = 0; t < p->k;
         t += depth, a += depth * p->a_step * size, b += depth * p->b_step * size) {
        chunk.k = ek_min(depth, p->k - t);
        if (copy)
            direct->isa->move(
                copy, b,
                direct->is_dot
                    ? &(ek_plane){chunk.n, chunk.k, p->b_column, p->b_step, chunk.b_column, 1}
                    : &(ek_plane){chunk.k, chunk.n, p->b_step, p->b_column, chunk.b_step, 1},
                size);
        if (direct->is_dot) {
            multiply_by_dots(direct, &chunk, a, copy ? copy : b, c, scaling);
        } else {
            const ek_product_fn kernel = direct->isa->kernels[direct->dtype]->product_for(&chunk);
            kernel(&chunk, a, copy ? copy : b, c, scaling);
        }
        if (t == 0 && depth < p->k) {
            own = scaling ? *scaling : (ek_scaling){.alpha = ek_one(direct->dtype)};
            ek_continue_sum(&own, direct->dtype);
            scaling = &own;
        }
    }
}

__attribute__((flatten)) ek_status ek_multiply_in_chunks(const ek_product *p, const void *a,
                                                         const void *b, void *c,
                                                         const ek_scaling *scaling) {
    _Alignas(EK_CACHE_LINE) char stack[EK_STACK_BYTES];
    const ek_direct *const direct = (const ek_direct *)p;
    const bool copies_b = (direct->is_dot ? p->b_step : p->b_column) != 1;
    const int64_t size = ek_size_of(direct->dtype);
    ek_product chunk = cut_into_chunks(direct, copies_b);
    for (int64_t j = 0; j < p->n; j += chunk.n) {
        chunk.n = ek_min(chunk.n, p->n - j);
        multiply_columns(direct, chunk, a, (const char *)b + j * p->b_column * size,
                         (char *)c + j * p->c_column * size, copies_b ? stack : NULL, scaling);
    }
    return EK_OK;
}
