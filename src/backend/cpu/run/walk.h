/* Walking through a schedule's blocks, task by task. */
#ifndef EK_BACKEND_CPU_RUN_WALK_H
#define EK_BACKEND_CPU_RUN_WALK_H

#include "backend/cpu/plan/schedule.h"

/* Where a block is, and its place in its task. */
typedef struct {
    int64_t extents[EK_MAX_DIMENSIONS];
    int64_t offsets[EK_OPERANDS]; /* of its first element */
    int64_t slot;                 /* which of its task's blocks of the output this is */
    bool starts_sum, ends_sum;
    /* Where the diagonal of the operand that has a structure crosses the block: for C, the column
     * in its first row; for A, the term in its first row; for B, the term in its first column. */
    int64_t diagonal;
} ek_box;

typedef struct {
    const ek_schedule *schedule;
    int64_t part, depth, first_depth, end_depth; /* the last three count in blocks of K */
    int64_t slot;
    int64_t task_begin[EK_MAX_DIMENSIONS], block_begin[EK_MAX_DIMENSIONS];
} ek_walk;

/* Gives the first block of a task. Tasks are numbered through one part of a split sum, then through
 * the next. */
void ek_start_task(ek_walk *walk, const ek_schedule *schedule, int64_t task, ek_box *box);

/* Gives the task's next block, or returns false. A task visits all its blocks of the output for one
 * block of K before it goes on to the next block of K. */
bool ek_next_block(ek_walk *walk, ek_box *box);

#endif
