/* The solver for a batch of products that are each one small tile. One call of the kernel does all
 * those of a block. */
#include "backend/cpu/run/sweep.h"

static bool suits(const ek_planner *planner, const ek_schedule *schedule) {
    (void)planner;
    const ek_problem *const problem = &schedule->problem;
    for (int d = ek_table_begin(schedule, EK_N); d < problem->role_end[EK_N]; d++)
        if (schedule->block[d] > 1)
            return false;
    return !problem->has_epilogue && ek_role_rank(problem, EK_BATCH) == 1 &&
           ek_role_product(problem, schedule->block, EK_M) <= EK_MAX_BATCHED_SMALL_ROWS &&
           ek_role_product(problem, schedule->block, EK_N) <= schedule->kernels->lane_count;
}

static void multiply(ek_worker *worker, ek_block *block) {
    block->items = worker->extents[0];
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        block->item_steps[operand] = worker->strides[operand][0];
    worker->schedule->kernels->batched_small(block);
}

const ek_solver ek_batched_small_solver = {.name = "batched_small",
                                           .form = EK_FORM_OUTER,
                                           .stage = EK_BY_BLOCKS,
                                           .suits = suits,
                                           .multiply = multiply};
