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
    /* Where a structure's diagonal crosses its first line: that of C at which column, and that of
     * an input at which term. */
    int64_t diagonal;
} ek_box;

typedef struct {
    const ek_schedule *schedule;
    int64_t part, depth, first_depth, end_depth; /* the last three number blocks of K */
    int64_t slot;
    int64_t task_begin[EK_MAX_DIMENSIONS], block_begin[EK_MAX_DIMENSIONS];
} ek_walk;

/* Gives the first block of a task. They are numbered part by part. */
void ek_start_task(ek_walk *walk, const ek_schedule *schedule, int64_t task, ek_box *box);

/* Gives the task's next block, if it has one: all its blocks of the output for each block of K. */
bool ek_next_block(ek_walk *walk, ek_box *box);

#endif
