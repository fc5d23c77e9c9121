/* The solver for a list of short dot products whose results are contiguous, such as the rows of a
 * batch of small matrix-vector products. Adding up a vector's lanes is much of their work, so the
 * kernel does that for several at once. */
#include "backend/cpu/plan/access.h"
#include "backend/cpu/run/sweep.h"

static bool suits(const ek_planner *planner, const ek_schedule *schedule) {
    (void)planner;
    const ek_problem *const problem = &schedule->problem;
    const ek_dimension rows = ek_first_of(problem, EK_BATCH);
    return problem->inputs == 2 && problem->extent[EK_M] * problem->extent[EK_N] == 1 &&
           rows.stride[EK_C] == 1 && rows.extent > 2 &&
           problem->extent[EK_K] <= EK_SHORT_SUM_VECTORS * schedule->kernels->lane_count;
}

static void prepare(const ek_planner *planner, ek_schedule *schedule) {
    (void)planner;
    schedule->needs.stepped_batch_rank = 2;
}

/* The batch's first two dimensions are the kernel's rows and items, and a table has the rest. */
static void multiply(ek_worker *worker, ek_block *whole) {
    const int rank = ek_role_begin(&worker->schedule->problem, EK_K);
    ek_block block = *whole;
    block.m = worker->extents[0];
    block.a_step = worker->strides[EK_A][0];
    block.b_step = worker->strides[EK_B][0];
    block.items = rank > 1 ? worker->extents[1] : 1;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        block.item_steps[operand] = rank > 1 ? worker->strides[operand][1] : 0;
    const int64_t size = ek_size_of(worker->schedule->problem.accumulator);
    for (int64_t i = 0; i < whole->m; i++) {
        block.a = (const char *)whole->a + whole->a_rows[i] * size;
        block.b = (const char *)whole->b + whole->b_columns[i] * size;
        block.c = (char *)whole->c + whole->c_rows[i] * size;
        worker->schedule->kernels->short_dots(&block);
    }
}

const ek_solver ek_short_dots_solver = {.name = "short_dots",
                                        .form = EK_FORM_DOT,
                                        .stage = EK_BY_LAYOUT,
                                        .suits = suits,
                                        .prepare = prepare,
                                        .multiply = multiply};
