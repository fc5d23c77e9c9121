/* What solvers share of multiplying a block. */
#ifndef EK_BACKEND_CPU_RUN_SWEEP_H
#define EK_BACKEND_CPU_RUN_SWEEP_H

#include "backend/cpu/run/block.h"

/* Whether the problem is a list of separate sums: with no M or N, the batch takes their place. */
static inline bool ek_is_list(const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    return schedule->form != EK_FORM_OUTER &&
           problem->role_end[EK_BATCH] == ek_role_begin(problem, EK_K);
}

/* The worker's block, as the kernels of its form take it. `data` is where they find each operand,
 * be it packed or in place. */
ek_block ek_describe_block(ek_worker *worker, char *const data[EK_OPERANDS], ek_scaling scaling);

/* Calls `multiply` for each product of a block's batch, with the block's pointers moved to it. */
void ek_for_each_product(ek_worker *worker, ek_block *block,
                         void (*multiply)(ek_worker *worker, const ek_block *product));

/* Takes one product through a kernel of the outer form, in the sweeps of rows and columns that the
 * schedule asks for, and runs the epilogue on finished rows: see `finishes_rows`. If N has several
 * dimensions, each line along the first is a call, unless the kernel `joins_lines`: it then steps
 * through lines of a single strip by ek_block's `strips`, since each is too little for a call. */
void ek_sweep(ek_worker *worker, const ek_block *product, ek_kernel kernel, bool joins_lines);

#endif
