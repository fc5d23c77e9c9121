/* The direct strategy. */
#include "backend/cpu/direct.h"

#include "backend/cpu/copy.h"
#include "backend/cpu/sizes.h"
#include "base/memory.h"

enum { ROWS_AT_ONCE = 128 };

static const ek_dimension *only_dimension(const ek_problem *problem, ek_role role) {
    static const ek_dimension absent = {1, {1, 1, 1}};
    return ek_role_rank(problem, role) ? &problem->dimensions[ek_role_begin(problem, role)]
                                       : &absent;
}

bool ek_plan_direct(const ek_planner *planner, const ek_problem *problem, ek_direct *direct) {
    const ek_dtype accumulator = problem->accumulator;
    if (problem->inputs != 2)
        return false;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (!ek_same_bits(problem->dtype[operand], accumulator))
            return false;
    for (ek_role role = 0; role < EK_ROLES; role++)
        if (ek_role_rank(problem, role) > 1)
            return false;

    const ek_dimension *const m = only_dimension(problem, EK_M), *const n =
                                                                     only_dimension(problem, EK_N);
    const bool swaps = n->stride[EK_C] != 1 || (n->extent == 1 && m->stride[EK_C] == 1);
    const ek_kernels *const kernels = planner->isa->kernels[accumulator];
    *direct = (ek_direct){
        .isa = planner->isa,
        .kernels = kernels,
        .problem = problem,
        .batch = only_dimension(problem, EK_BATCH),
        .m = swaps ? n : m,
        .n = swaps ? m : n,
        .k = only_dimension(problem, EK_K),
        .a = swaps ? EK_B : EK_A,
        .b = swaps ? EK_A : EK_B,
        .vectors = (int)ek_min(kernels->tile_vectors, ek_planner_size(planner, CPU_TILE_VECTORS)),
        .depth = ek_max(ek_planner_size(planner, CPU_DEPTH_BYTES) >>
                            (ek_alignment_of(accumulator) == 4 ? 2 : 3),
                        1)};
    if (direct->n->stride[EK_C] != 1)
        return false;

    /* A call costs about 32 cycles, and a step of k at least the latency of a multiply-add. */
    const int64_t vectors = (direct->n->extent >> __builtin_ctz((unsigned)kernels->lane_count)) + 1;
    const int64_t cycles = ek_saturating_multiply(
        direct->batch->extent,
        32 + direct->k->extent * (ek_max(direct->m->extent * vectors, 8) >> 1));
    return !ek_planner_reaches(planner, CPU_CHOOSE_MIN_CYCLES, cycles) ||
           ek_choose_form(planner, problem) == EK_FORM_OUTER;
}

/* B's rows are not contiguous: copy as many columns at a time as fit on the stack. */
__attribute__((noinline)) static void multiply_copying_b(const ek_direct *direct, ek_block block) {
    _Alignas(EK_CACHE_LINE) char buffer[EK_STACK_BYTES];
    const int64_t size = ek_size_of(direct->problem->accumulator), n = block.n;
    const int64_t lanes = direct->kernels->lane_count, strip = direct->vectors * lanes;
    const char *const b = block.b;
    char *const c = block.c;
    ek_plane plane = {.rows = block.k,
                      .from_row = block.b_step,
                      .from_column = direct->n->stride[direct->b],
                      .to_column = 1};
    int64_t width = (n + lanes - 1) & -lanes;
    if (width * block.k * size > EK_STACK_BYTES)
        width = EK_STACK_BYTES / (block.k * size * strip) * strip;
    block.b = buffer;
    block.b_step = plane.to_row = width;
    for (int64_t column = 0; column < n; column += width) {
        block.n = plane.columns = ek_min(width, n - column);
        block.c = c + column * size;
        direct->isa->move(buffer, b + column * plane.from_column * size, &plane, size);
        direct->kernels->outer(&block);
    }
}

void ek_run_direct(const ek_direct *direct, const ek_call *call) {
    const ek_problem *const problem = direct->problem;
    const ek_dimension *const batch = direct->batch, *const m = direct->m, *const k = direct->k;
    const int a = direct->a, b = direct->b;
    const int64_t size = ek_size_of(problem->accumulator);
    const bool copies_b = direct->n->stride[b] != 1;
    int64_t depth = direct->depth;
    if (copies_b && k->extent * direct->vectors * direct->isa->vector_bytes > EK_STACK_BYTES)
        depth = ek_min(depth, EK_STACK_BYTES / (direct->vectors * direct->isa->vector_bytes));

    int64_t a_rows[ROWS_AT_ONCE], c_rows[ROWS_AT_ONCE];
    for (int64_t i = 0; i < ek_min(m->extent, ROWS_AT_ONCE); i++) {
        a_rows[i] = i * m->stride[a];
        c_rows[i] = i * m->stride[EK_C];
    }
    ek_block block;
    block.a_rows = a_rows;
    block.c_rows = c_rows;
    block.a_step = k->stride[a];
    block.b_step = k->stride[b];
    block.n = direct->n->extent;
    block.b_strip = 0;
    block.vectors = direct->vectors;
    block.prefetch = false;

    for (int64_t item = 0; item < batch->extent; item++)
        for (int64_t row = 0; row < m->extent; row += ROWS_AT_ONCE) {
            block.m = ek_min(ROWS_AT_ONCE, m->extent - row);
            block.c =
                (char *)call->data[EK_C] +
                (problem->offset[EK_C] + item * batch->stride[EK_C] + row * m->stride[EK_C]) * size;
            block.epilogue =
                ek_first_epilogue(call, (bool[]){problem->conjugate[a], problem->conjugate[b]});
            for (int64_t t = 0; t < k->extent; t += depth) {
                block.k = ek_min(depth, k->extent - t);
                block.a =
                    (const char *)call->data[a] + (problem->offset[a] + item * batch->stride[a] +
                                                   row * m->stride[a] + t * block.a_step) *
                                                      size;
                block.b = (const char *)call->data[b] +
                          (problem->offset[b] + item * batch->stride[b] + t * block.b_step) * size;
                if (t > 0)
                    ek_continue_sum(&block.epilogue, problem->accumulator);
                if (copies_b)
                    multiply_copying_b(direct, block);
                else
                    direct->kernels->outer(&block);
            }
        }
}
