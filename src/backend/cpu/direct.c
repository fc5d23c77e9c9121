/* The direct strategy. Its problems take nanoseconds, so it avoids divisions and calls. */
#include "backend/cpu/direct.h"

#include "backend/cpu/copy.h"
#include "backend/cpu/costs.h"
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

__attribute__((flatten, noinline)) static ek_status
multiply_in_pieces(const ek_product *p, const void *a, const void *b, void *c,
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

static int64_t depth_of(const ek_planner *planner, ek_dtype dtype, int size) {
    return ek_max(ek_planner_size(planner, size) >> __builtin_ctzll(ek_alignment_of(dtype)), 1);
}

/* Whether it can be multiplied as it lies, and so soon that looking for a better way would not pay.
 */
static bool is_plain(const ek_planner *planner, ek_dtype dtype, const ek_product *p) {
    const ek_cost_units units = ek_cost_units_of(dtype, planner->isa->kernels[dtype]->lane_count);
    return p->b_column == 1 && p->c_column == 1 &&
           p->k <= depth_of(planner, dtype, CPU_DEPTH_BYTES) &&
           !ek_planner_reaches(
               planner, CPU_COMPARE_MIN_CYCLES,
               p->k * (p->m * ek_shift_up(p->n, units.lane_shift) + EK_LATENCY_COST) / 2);
}

/* Vectors run along n, m or k, whichever costs least. Dot products leave the larger input in place.
 */
static void choose(const ek_planner *planner, ek_dtype dtype, const ek_product *given,
                   ek_direct *direct) {
    const ek_kernels *const kernels = planner->isa->kernels[dtype];
    const ek_cost_units units = ek_cost_units_of(dtype, kernels->lane_count);
    const ek_product turned = ek_turned_product(given);
    const int64_t along_n = ek_outer_cost(units, given), along_m = ek_outer_cost(units, &turned);
    const bool turns_for_dot = given->a_step != 1 || (given->b_step == 1 && given->n > given->m);
    direct->is_dot = (given->a_step == 1 || given->b_step == 1) && given->k > EK_FOLD_COST &&
                     ek_prefers_dot(planner, ek_min(along_n, along_m), ek_dot_cost(units, given));
    direct->is_turned = direct->is_dot ? turns_for_dot : along_m < along_n;
    direct->product = direct->is_turned ? turned : *given;
    direct->isa = planner->isa;
    direct->dtype = dtype;
    direct->depth =
        depth_of(planner, dtype, direct->is_dot ? CPU_DOT_DEPTH_BYTES : CPU_DEPTH_BYTES);
    const ek_product *const p = &direct->product;
    const bool is_in_place =
        !direct->is_dot && p->b_column == 1 && p->c_column == 1 && p->k <= direct->depth;
    direct->run = is_in_place ? kernels->product_for(p) : multiply_in_pieces;
}

static void plan_product(const ek_planner *planner, ek_dtype dtype, const ek_product *product,
                         ek_direct *direct) {
    if (is_plain(planner, dtype, product))
        *direct = (ek_direct){*product, planner->isa->kernels[dtype]->product_for(product),
                              .depth = product->k};
    else
        choose(planner, dtype, product, direct);
}

static void run(const ek_direct *direct, void *const operands[EK_OPERANDS],
                const ek_epilogue *epilogue) {
    ek_epilogue turned;
    if (epilogue && direct->is_turned) {
        turned = (ek_epilogue){epilogue->alpha, epilogue->beta, epilogue->reads_c,
                               epilogue->conjugate_b, epilogue->conjugate_a};
        epilogue = &turned;
    }
    direct->run(&direct->product, operands[direct->is_turned], operands[!direct->is_turned],
                operands[EK_C], epilogue);
}

__attribute__((flatten, noinline)) static bool choose_and_run(const ek_device *device,
                                                              ek_dtype dtype, const ek_product *p,
                                                              void *const operands[EK_OPERANDS],
                                                              const ek_epilogue *epilogue) {
    const ek_planner planner = {&device->sizes, ek_isa_of(device), NULL};
    const int64_t work =
        ek_work_of(planner.isa, dtype, p->m * p->n * p->k, p->m * p->k + p->k * p->n + p->m * p->n);
    if (ek_planner_reaches(&planner, CPU_PLANNED_MIN_WORK, work))
        return false;
    ek_direct direct;
    choose(&planner, dtype, p, &direct);
    run(&direct, operands, epilogue);
    return true;
}

__attribute__((hot, flatten)) bool ek_cpu_run_product(const ek_device *device, ek_dtype dtype,
                                                      const ek_product *product,
                                                      void *const operands[EK_OPERANDS],
                                                      const ek_epilogue *epilogue) {
    const ek_planner planner = {&device->sizes, ek_isa_of(device), NULL};
    if ((product->m | product->n | product->k) >> 18) /* so that no cost can overflow */
        return false;
    if (!is_plain(&planner, dtype, product))
        return choose_and_run(device, dtype, product, operands, epilogue);
    planner.isa->kernels[dtype]->product_for(product)(product, operands[EK_A], operands[EK_B],
                                                      operands[EK_C], epilogue);
    return true;
}

static const ek_dimension *only_dimension(const ek_problem *problem, ek_role role) {
    static const ek_dimension absent = {1, {1, 1, 1}};
    return problem->extent[role] > 1 ? &problem->dimensions[problem->role_end[role] - 1] : &absent;
}

static bool is_batch_of_products(const ek_problem *problem) {
    const uint8_t *const end = problem->role_end;
    const ek_dtype dtype = problem->accumulator;
    return problem->inputs == 2 &&
           !(problem->structure.kind | problem->has_epilogue | problem->is_prepacked) &&
           (end[EK_BATCH] | (end[EK_M] - end[EK_BATCH]) | (end[EK_N] - end[EK_M]) |
            (end[EK_K] - end[EK_N])) <= 1 &&
           ek_same_bits(problem->dtype[EK_A], dtype) && ek_same_bits(problem->dtype[EK_B], dtype) &&
           ek_same_bits(problem->dtype[EK_C], dtype);
}

bool ek_plan_direct(const ek_planner *planner, const ek_problem *problem, ek_direct *direct) {
    if (!is_batch_of_products(problem))
        return false;
    const ek_dimension *const m = only_dimension(problem, EK_M);
    const ek_dimension *const n = only_dimension(problem, EK_N);
    const ek_dimension *const k = only_dimension(problem, EK_K);
    const int64_t batch = problem->extent[EK_BATCH];
    /* A call of a kernel costs about 32 cycles, and a single sum a multiply-add's latency a step.
     */
    if ((batch > 1 || m->extent * n->extent == 1) &&
        ek_planner_reaches(planner, CPU_CHOOSE_MIN_CYCLES,
                           batch * (32 + k->extent * EK_LATENCY_COST / 2)) &&
        ek_prefers_whole_batch(planner, problem))
        return false;
    plan_product(planner, problem->accumulator,
                 &(ek_product){m->extent, n->extent, k->extent, m->stride[EK_A], k->stride[EK_A],
                               k->stride[EK_B], n->stride[EK_B], m->stride[EK_C], n->stride[EK_C]},
                 direct);
    return true;
}

__attribute__((hot, flatten)) void ek_run_direct(const ek_direct *direct, const ek_problem *problem,
                                                 const ek_call *call) {
    const ek_dimension *const batch = only_dimension(problem, EK_BATCH);
    const int64_t size = ek_size_of(problem->accumulator);
    const bool is_bare = ek_is_bare_sum(problem, call);
    ek_epilogue epilogue;
    if (!is_bare)
        epilogue = ek_first_epilogue(call, problem->conjugate);
    for (int64_t item = 0; item < batch->extent; item++) {
        void *operands[EK_OPERANDS];
        for (int i = 0; i < EK_OPERANDS; i++)
            operands[i] =
                (char *)call->data[i] + (problem->offset[i] + item * batch->stride[i]) * size;
        run(direct, operands, is_bare ? NULL : &epilogue);
    }
}

__attribute__((hot, flatten)) bool ek_try_direct(const ek_device *device, const ek_problem *problem,
                                                 const ek_call *call) {
    ek_direct direct;
    if (!ek_plan_direct(&(ek_planner){&device->sizes, ek_isa_of(device), NULL}, problem, &direct))
        return false;
    ek_run_direct(&direct, problem, call);
    return true;
}
