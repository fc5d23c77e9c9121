/* Turning a task's number into its blocks, and each block into extents and offsets. */
#include "backend/cpu/run/walk.h"

#include "problem/routine.h"

/* `number` is in mixed radix, with a digit for each dimension. Goes to the chunk of dimension d
 * that the lowest digit names, and returns the other digits. */
static int64_t enter(ek_walk *walk, int d, int64_t number) {
    const ek_schedule *const schedule = walk->schedule;
    const int64_t chunks = ek_divide_up(schedule->problem.dimensions[d].extent, schedule->task[d]);
    walk->block_begin[d] = walk->task_begin[d] = number % chunks * schedule->task[d];
    return number / chunks;
}

static void enter_depth(ek_walk *walk, int64_t depth) {
    const ek_problem *const problem = &walk->schedule->problem;
    walk->depth = depth;
    walk->slot = 0;
    for (int d = ek_role_begin(problem, EK_K); d < problem->rank; d++)
        depth = enter(walk, d, depth);
}

static int64_t task_end(const ek_walk *walk, int d) {
    return ek_min(walk->task_begin[d] + walk->schedule->task[d],
                  walk->schedule->problem.dimensions[d].extent);
}

static void locate(const ek_walk *walk, ek_box *box) {
    const ek_schedule *const schedule = walk->schedule;
    const ek_problem *const problem = &schedule->problem;
    box->slot = walk->slot;
    box->starts_sum = walk->depth == walk->first_depth;
    box->ends_sum = walk->depth + 1 == walk->end_depth;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        box->offsets[operand] = problem->offset[operand];
    box->offsets[EK_C] += walk->part * schedule->part_stride;
    const int structured = problem->structure.operand;
    box->diagonal = problem->structure.kind == EK_GENERAL
                        ? 0
                        : walk->block_begin[structured == EK_B ? EK_AT_N : EK_AT_M] -
                              walk->block_begin[structured == EK_C ? EK_AT_N : EK_AT_K];
    for (int d = 0; d < problem->rank; d++) {
        box->extents[d] = ek_min(schedule->block[d], task_end(walk, d) - walk->block_begin[d]);
        for (int operand = 0; operand < EK_OPERANDS; operand++)
            box->offsets[operand] += walk->block_begin[d] * problem->dimensions[d].stride[operand];
    }
}

void ek_start_task(ek_walk *walk, const ek_schedule *schedule, int64_t task, ek_box *box) {
    const ek_problem *const problem = &schedule->problem;
    walk->schedule = schedule;
    if (ek_has_structure(problem, EK_C) && !problem->structure.is_upper) /* long rows first */
        task = schedule->tasks * schedule->parts - 1 - task;
    for (int i = 0; i < ek_role_begin(problem, EK_K); i++)
        task = enter(walk, schedule->task_order[i], task);
    walk->part = task;
    walk->first_depth = ek_share_begin(schedule->depth_blocks, schedule->parts, walk->part);
    walk->end_depth = ek_share_begin(schedule->depth_blocks, schedule->parts, walk->part + 1);
    enter_depth(walk, walk->first_depth);
    locate(walk, box);
}

/* Moves on to the task's next block of the output, or else back to its first. */
static bool next_output_block(ek_walk *walk) {
    for (int d = 0; d < ek_role_begin(&walk->schedule->problem, EK_K); d++) {
        walk->block_begin[d] += walk->schedule->block[d];
        if (walk->block_begin[d] < task_end(walk, d))
            return true;
        walk->block_begin[d] = walk->task_begin[d];
    }
    return false;
}

bool ek_next_block(ek_walk *walk, ek_box *box) {
    if (next_output_block(walk))
        walk->slot++;
    else if (walk->depth + 1 < walk->end_depth)
        enter_depth(walk, walk->depth + 1);
    else
        return false;
    locate(walk, box);
    return true;
}
