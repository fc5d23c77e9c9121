/* The direct strategy. Its problems take nanoseconds, so it avoids divisions and calls. */
#include "backend/cpu/direct.h"

#include "backend/cpu/copy.h"
#include "backend/cpu/sizes.h"
#include "base/memory.h"

enum { MAX_ROWS = 128 };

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
    const ek_dimension *const m = only_dimension(problem, EK_M), *const n =
                                                                     only_dimension(problem, EK_N);
    const bool swaps = n->stride[EK_C] != 1 || (n->extent == 1 && m->stride[EK_C] == 1);
    const ek_kernels *const kernels = planner->isa->kernels[problem->accumulator];
    const int part_shift = __builtin_ctz((unsigned)ek_alignment_of(problem->accumulator));
    *direct = (ek_direct){
        .isa = planner->isa,
        .problem = problem,
        .m = swaps ? n : m,
        .n = swaps ? m : n,
        .k = only_dimension(problem, EK_K),
        .a = swaps ? EK_B : EK_A,
        .b = swaps ? EK_A : EK_B,
        .vectors = (int)ek_min(kernels->tile_vectors, ek_planner_size(planner, CPU_TILE_VECTORS)),
        .depth = ek_max(ek_planner_size(planner, CPU_DEPTH_BYTES) >> part_shift, 1)};
    if (direct->n->stride[EK_C] != 1)
        return false;

    /* A call costs about 32 cycles, and a step of k at least the latency of a multiply-add. */
    const int64_t vectors = (direct->n->extent >> __builtin_ctz((unsigned)kernels->lane_count)) + 1;
    const int64_t cycles = ek_saturating_multiply(
        problem->extent[EK_BATCH],
        32 + direct->k->extent * (ek_max(direct->m->extent * vectors, 8) >> 1));
    return !ek_planner_reaches(planner, CPU_CHOOSE_MIN_CYCLES, cycles) ||
           ek_choose_form(planner, problem) == EK_FORM_OUTER;
}

/* B's rows are not contiguous: copy as much of it at a time as fits on the stack. */
__attribute__((noinline)) static void multiply_copying_b(const ek_isa *isa, ek_dtype dtype,
                                                         const ek_block *whole,
                                                         int64_t column_stride) {
    _Alignas(EK_CACHE_LINE) char buffer[EK_STACK_BYTES];
    const ek_kernels *const kernels = isa->kernels[dtype];
    const int64_t size = ek_size_of(dtype), lanes = kernels->lane_count,
                  strip = whole->vectors * lanes;
    int64_t width = (whole->n + lanes - 1) & -lanes, depth = whole->k;
    if (width * depth * size > EK_STACK_BYTES) {
        depth = ek_min(depth, EK_STACK_BYTES / (strip * size));
        width = EK_STACK_BYTES / (depth * size * strip) * strip;
    }
    ek_block block = *whole;
    block.b = buffer;
    block.b_step = width;
    for (int64_t t = 0; t < whole->k; t += depth) {
        block.k = ek_min(depth, whole->k - t);
        block.a = (const char *)whole->a + t * whole->a_step * size;
        for (int64_t column = 0; column < whole->n; column += width) {
            block.n = ek_min(width, whole->n - column);
            block.c = (char *)whole->c + column * size;
            isa->move(buffer,
                      (const char *)whole->b + (t * whole->b_step + column * column_stride) * size,
                      &(ek_plane){block.k, block.n, whole->b_step, column_stride, width, 1}, size);
            kernels->outer(&block);
        }
        ek_continue_sum(&block.epilogue, dtype);
    }
}

typedef struct {
    int64_t offsets[EK_OPERANDS];
    int64_t rows, depth;
    bool starts_sum;
    const ek_dimension *batch; /* to go along in one call of `tiny`, or NULL */
} piece_of_product;

static void multiply(const ek_direct *direct, const ek_call *call, const piece_of_product *piece) {
    const ek_problem *const problem = direct->problem;
    const int a = direct->a, b = direct->b;
    const int64_t size = ek_size_of(problem->accumulator);
    const int64_t a_row = direct->m->stride[a], c_row = direct->m->stride[EK_C];
    int64_t a_rows[MAX_ROWS], c_rows[MAX_ROWS];
    for (int64_t i = 0; i < piece->rows; i += 2) {
        a_rows[i] = i * a_row;
        c_rows[i] = i * c_row;
        a_rows[i + 1] = a_rows[i] + a_row;
        c_rows[i + 1] = c_rows[i] + c_row;
    }
    ek_block block;
    block.a = (const char *)call->data[a] + piece->offsets[a] * size;
    block.b = (const char *)call->data[b] + piece->offsets[b] * size;
    block.c = (char *)call->data[EK_C] + piece->offsets[EK_C] * size;
    block.a_rows = a_rows;
    block.c_rows = c_rows;
    block.a_step = direct->k->stride[a];
    block.b_step = direct->k->stride[b];
    block.m = piece->rows;
    block.n = direct->n->extent;
    block.k = piece->depth;
    block.b_strip = block.c_strip = 0;
    block.vectors = direct->vectors;
    block.prefetches_c = block.bypasses_cache = false;
    block.ahead = NULL;
    block.epilogue =
        ek_first_epilogue(call, (bool[]){problem->conjugate[a], problem->conjugate[b]});
    if (!piece->starts_sum)
        ek_continue_sum(&block.epilogue, problem->accumulator);
    if (piece->batch) {
        block.items = piece->batch->extent;
        block.item_steps[EK_A] = piece->batch->stride[a];
        block.item_steps[EK_B] = piece->batch->stride[b];
        block.item_steps[EK_C] = piece->batch->stride[EK_C];
        direct->isa->kernels[problem->accumulator]->tiny(&block);
    } else if (direct->n->stride[b] == 1)
        direct->isa->kernels[problem->accumulator]->outer(&block);
    else
        multiply_copying_b(direct->isa, problem->accumulator, &block, direct->n->stride[b]);
}

__attribute__((noinline)) static void multiply_in_pieces(ek_direct direct, const ek_call *call) {
    const ek_dimension *const batch = only_dimension(direct.problem, EK_BATCH), *const m = direct.m,
                              *const k = direct.k;
    const bool is_tiny =
        m->extent <= EK_MAX_TINY_ROWS && direct.n->stride[direct.b] == 1 &&
        direct.n->extent <= direct.isa->kernels[direct.problem->accumulator]->lane_count;
    for (int64_t item = 0; item < (is_tiny ? 1 : batch->extent); item++)
        for (int64_t row = 0; row < m->extent; row += MAX_ROWS)
            for (int64_t t = 0; t < k->extent; t += direct.depth) {
                piece_of_product piece = {.rows = ek_min(MAX_ROWS, m->extent - row),
                                          .depth = ek_min(direct.depth, k->extent - t),
                                          .starts_sum = t == 0,
                                          .batch = is_tiny ? batch : NULL};
                for (int operand = 0; operand < EK_OPERANDS; operand++)
                    piece.offsets[operand] = direct.problem->offset[operand] +
                                             item * batch->stride[operand] +
                                             row * m->stride[operand] + t * k->stride[operand];
                multiply(&direct, call, &piece);
            }
}

__attribute__((hot, flatten)) void ek_run_direct(const ek_direct *direct, const ek_call *call) {
    const int64_t *const offset = direct->problem->offset;
    if (direct->problem->extent[EK_BATCH] > 1 || direct->m->extent > MAX_ROWS ||
        direct->k->extent > direct->depth)
        multiply_in_pieces(*direct, call);
    else
        multiply(direct, call,
                 &(piece_of_product){{offset[EK_A], offset[EK_B], offset[EK_C]},
                                     direct->m->extent,
                                     direct->k->extent,
                                     true,
                                     NULL});
}

__attribute__((hot, flatten)) bool ek_try_direct(const ek_device *device, const ek_problem *problem,
                                                 const ek_call *call) {
    ek_direct direct;
    if (!ek_plan_direct(&(ek_planner){&device->sizes, ek_isa_of(device), NULL}, problem, &direct))
        return false;
    ek_run_direct(&direct, call);
    return true;
}
