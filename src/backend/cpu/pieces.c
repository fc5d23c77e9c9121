/* A direct product that no kernel can take whole: its sum is long, its vectors run along k, or its
 * B or C must be copied to the stack. */
#include "backend/cpu/direct.h"
#include "base/memory.h"

enum { DOT_SIDE = 48 }; /* the most rows or columns in one call of the dot kernel */

static void multiply_by_dots(const ek_kernels *kernels, int64_t size, const ek_product *p,
                             const char *a, const char *b, char *c, const ek_epilogue *epilogue) {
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
    block.epilogue = *epilogue;
    for (int64_t i = 0; i < p->m; i += DOT_SIDE)
        for (int64_t j = 0; j < p->n; j += DOT_SIDE) {
            block.m = ek_min(p->m - i, DOT_SIDE);
            block.n = ek_min(p->n - j, DOT_SIDE);
            block.a = a + i * p->a_row * size;
            block.b = b + j * p->b_column * size;
            block.c = c + (i * p->c_row + j * p->c_column) * size;
            kernels->dot(&block);
        }
}

/* A product in pieces, with copies of a B or a C that is not laid out for the kernel. */
typedef struct {
    const ek_direct *direct;
    int64_t size;
    char *b_copy, *c_copy; /* NULL for an operand that is used in place */
    ek_product piece;      /* the largest, as the kernel sees it */
} piecework;

/* Cuts an extent down so that `lines` of it fit in so many elements. */
static int64_t fit(int64_t extent, int64_t lines, int64_t elements, int64_t granule) {
    return extent * lines <= elements ? extent
                                      : ek_max(elements / ek_max(lines, 1) & -granule, granule);
}

static piecework cut_into_pieces(const ek_direct *direct, char *stack) {
    const ek_product *const p = &direct->product;
    const ek_kernels *const kernels = direct->isa->kernels[direct->dtype];
    const bool copies_b = (direct->is_dot ? p->b_step : p->b_column) != 1;
    const bool copies_c = !direct->is_dot && p->c_column != 1;
    const int64_t size = ek_size_of(direct->dtype), lanes = kernels->lane_count;
    const int64_t bytes = EK_STACK_BYTES >> (copies_b && copies_c),
                  room = bytes >> __builtin_ctzll(size);
    const int64_t strip = kernels->tile_vectors * lanes;
    ek_product piece = *p;
    piece.k = ek_min(p->k, direct->depth);
    if (copies_b && direct->is_dot) {
        piece.b_column = fit((piece.k + lanes - 1) & -lanes, ek_min(p->n, 4), room, lanes);
        piece.k = ek_min(piece.k, piece.b_column);
        piece.n = fit(p->n, piece.b_column, room, 1);
        piece.b_step = 1;
    } else if (copies_b || copies_c) {
        const int64_t padded = (p->n + lanes - 1) & -lanes, least = ek_min(padded, strip);
        piece.k = copies_b ? fit(piece.k, least, room, 1) : piece.k;
        piece.m = copies_c ? fit(p->m, least, room, 1) : p->m;
        const int64_t width = fit(padded, ek_max(copies_b * piece.k, copies_c * piece.m), room,
                                  least == padded ? lanes : strip);
        piece.n = ek_min(p->n, width);
        piece.b_step = copies_b ? width : p->b_step;
        piece.c_row = copies_c ? width : p->c_row;
        piece.b_column = piece.c_column = 1;
    }
    return (piecework){direct, size, copies_b ? stack : NULL,
                       copies_c ? stack + EK_STACK_BYTES - bytes : NULL, piece};
}

/* One piece of C, through all of k. */
static void multiply_piece(const piecework *work, ek_product piece, const char *a, const char *b,
                           char *c, const ek_epilogue *epilogue) {
    const ek_direct *const direct = work->direct;
    const ek_product *const p = &direct->product;
    const ek_kernels *const kernels = direct->isa->kernels[direct->dtype];
    const int64_t size = work->size, depth = piece.k;
    ek_epilogue own;
    if (direct->is_dot && !epilogue) {
        own = (ek_epilogue){.alpha = ek_one(direct->dtype)};
        epilogue = &own;
    }
    if (work->c_copy && epilogue && epilogue->reads_c)
        direct->isa->move(work->c_copy, c,
                          &(ek_plane){piece.m, piece.n, p->c_row, p->c_column, piece.c_row, 1},
                          size);
    for (int64_t t = 0; t < p->k;
         t += depth, a += depth * p->a_step * size, b += depth * p->b_step * size) {
        piece.k = ek_min(depth, p->k - t);
        if (work->b_copy)
            direct->isa->move(
                work->b_copy, b,
                direct->is_dot
                    ? &(ek_plane){piece.n, piece.k, p->b_column, p->b_step, piece.b_column, 1}
                    : &(ek_plane){piece.k, piece.n, p->b_step, p->b_column, piece.b_step, 1},
                size);
        const char *const from = work->b_copy ? work->b_copy : b;
        if (direct->is_dot)
            multiply_by_dots(kernels, size, &piece, a, from, c, epilogue);
        else
            kernels->product_for (&piece)(&piece, a, from, work->c_copy ? work->c_copy : c,
                                          epilogue);
        if (t == 0 && depth < p->k) {
            own = epilogue ? *epilogue : (ek_epilogue){.alpha = ek_one(direct->dtype)};
            ek_continue_sum(&own, direct->dtype);
            epilogue = &own;
        }
    }
    if (work->c_copy)
        direct->isa->move(c, work->c_copy,
                          &(ek_plane){piece.n, piece.m, 1, piece.c_row, p->c_column, p->c_row},
                          size);
}

__attribute__((flatten)) ek_status ek_multiply_in_pieces(const ek_product *p, const void *a,
                                                         const void *b, void *c,
                                                         const ek_epilogue *epilogue) {
    _Alignas(EK_CACHE_LINE) char stack[EK_STACK_BYTES];
    const piecework work = cut_into_pieces((const ek_direct *)p, stack);
    ek_product piece = work.piece;
    for (int64_t j = 0; j < p->n; j += work.piece.n)
        for (int64_t i = 0; i < p->m; i += work.piece.m) {
            piece.m = ek_min(work.piece.m, p->m - i);
            piece.n = ek_min(work.piece.n, p->n - j);
            multiply_piece(&work, piece, (const char *)a + i * p->a_row * work.size,
                           (const char *)b + j * p->b_column * work.size,
                           (char *)c + (i * p->c_row + j * p->c_column) * work.size, epilogue);
        }
    return EK_OK;
}
