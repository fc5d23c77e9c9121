/* Arranging the passes of BLAS routines (problem/routine.h). Their kernels find each dimension at a
 * fixed place in the list of axes, and need no walks. */
#include "problem/routine.h"

#include "backend/gpu/plan/plan.h"

#include <string.h>

static void begin(const ek_gpu_planner *planner, const ek_problem *problem, ek_gpu_family family,
                  int64_t threads, ek_gpu_pass *pass) {
    const ek_structure *const structure = &problem->structure;
    const ek_block_size size = ek_gpu_plain_block(planner);
    ek_gpu_begin_pass(planner, problem, pass);
    pass->variant.family = family;
    pass->variant.threads = size.threads_per_block;
    pass->variant.wide_index = true;
    pass->blocks = ek_blocks_for((ek_thread_count){threads}, size);

    ek_gpu_arguments *const arguments = &pass->arguments;
    for (int d = 0; d < problem->rank; d++) {
        arguments->axes[d].extent = problem->dimensions[d].extent;
        memcpy(arguments->axes[d].stride, problem->dimensions[d].stride,
               sizeof arguments->axes[d].stride);
    }
    arguments->above = structure->above;
    arguments->is_upper = structure->is_upper;
    arguments->is_hermitian = structure->kind == EK_HERMITIAN;
    arguments->is_transposed = structure->is_transposed;
    arguments->has_unit_diagonal = structure->has_unit_diagonal;
    arguments->solves = problem->work == EK_SOLVE;
}

void ek_gpu_arrange_routine(const ek_gpu_planner *planner, const ek_problem *problem,
                            ek_gpu_pass *pass) {
    if (problem->structure.kind == EK_BANDED)
        begin(planner, problem, EK_GPU_BAND, problem->extent[EK_M], pass);
    else if (problem->structure.kind == EK_TRIANGULAR)
        begin(planner, problem, EK_GPU_TRIANGLE, problem->extent[EK_N], pass);
    else
        begin(planner, problem, EK_GPU_VECTORS, problem->extent[EK_M], pass);
}

void ek_gpu_arrange_reduction(const ek_gpu_planner *planner, const ek_problem *problem,
                              int64_t tallies, ek_gpu_pass *pass) {
    begin(planner, problem, EK_GPU_REDUCE, 1, pass);
    ek_gpu_arguments *const arguments = &pass->arguments;
    const int32_t threads = ek_gpu_sharing_block(planner, EK_GPU_TALLY_BYTES).threads_per_block;
    const int64_t n = tallies ? tallies : problem->extent[EK_K];
    const int64_t turns = ek_divide_up(n, threads);
    pass->variant.threads = threads;
    pass->variant.inputs = tallies ? 0 : 1;
    pass->variant.c_type = pass->variant.sum_type;
    pass->variant.reduction = problem->work == EK_NORM      ? EK_GPU_NORM
                              : problem->work == EK_LARGEST ? EK_GPU_LARGEST
                                                            : EK_GPU_ABSOLUTE_SUM;
    arguments->run = (ek_gpu_axis){.extent = n, .stride = {arguments->axes[EK_AT_K].stride[EK_A]}};
    arguments->part_depth = tallies ? turns : ek_min(turns, ek_gpu_size(planner, GPU_SUM_RUN));
    pass->blocks = (ek_block_count){ek_divide_up(turns, arguments->part_depth)};
    if (tallies)
        arguments->offset[EK_A] = 0;
    else if (pass->blocks.blocks > 1)
        arguments->offset[EK_C] = 0;
}

void ek_gpu_arrange_structure(const ek_gpu_planner *planner, const ek_problem *problem,
                              const ek_problem *general, ek_gpu_pass *pass) {
    const int operand = problem->structure.operand;
    const bool mirrors = operand != EK_C;
    const ek_problem *const from = mirrors ? problem : general, *const to =
                                                                    mirrors ? general : problem;
    const int sides[] = {operand == EK_B ? EK_AT_K : EK_AT_M, operand == EK_A ? EK_AT_K : EK_AT_N};
    /* kernels/structure.cl gives neighbouring threads neighbouring columns. If the target is
     * column-major, rows and columns are exchanged, so that the stores coalesce. */
    const bool turns = ek_abs(to->dimensions[sides[0]].stride[operand]) <
                       ek_abs(to->dimensions[sides[1]].stride[operand]);
    ek_problem copy = *problem;
    for (int d = 0; d < 2; d++) {
        const int side = sides[d != turns];
        copy.dimensions[d] = (ek_dimension){
            problem->dimensions[side].extent,
            {from->dimensions[side].stride[operand], 0, to->dimensions[side].stride[operand]}};
    }
    copy.inputs = problem->inputs > 0;
    copy.offset[EK_A] = from->offset[operand];
    copy.offset[EK_C] = to->offset[operand];
    copy.conjugate[EK_A] = false;
    copy.structure.is_upper ^= turns;
    begin(planner, &copy, EK_GPU_STRUCTURE, copy.dimensions[0].extent * copy.dimensions[1].extent,
          pass);
    pass->arguments.mirrors = mirrors;
}
