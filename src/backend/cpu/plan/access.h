/* How a kernel could get at an operand: what the planner and the solvers both ask. */
#ifndef EK_BACKEND_CPU_PLAN_ACCESS_H
#define EK_BACKEND_CPU_PLAN_ACCESS_H

#include "backend/cpu/plan/schedule.h"

/* A role's first dimension. One that has none is as good as contiguous. */
static inline ek_dimension ek_first_of(const ek_problem *problem, ek_role role) {
    return ek_role_rank(problem, role) ? problem->dimensions[ek_role_begin(problem, role)]
                                       : (ek_dimension){1, {1, 1, 1}};
}

/* An input that is read in place confines blocks of K to a stretch of one stride. Whether that
 * stretch is long enough. */
bool ek_has_even_depth(const ek_planner *planner, const ek_problem *problem, int input);

/* Whether an operand's strides would let the kernel read or write it where it is. */
bool ek_has_usable_strides(const ek_planner *planner, const ek_schedule *schedule, int operand);

/* Whether an input is read once, and in rows long enough for each to be a stream. */
bool ek_is_streamed(const ek_planner *planner, const ek_schedule *schedule, int input);

/* Whether several tiles would come back to rows of B that those on their way have evicted. */
bool ek_is_too_crowded(const ek_planner *planner, const ek_problem *problem);

/* Whether B, if read in place, would be read once from beyond L2, strip by strip. */
bool ek_goes_by_strips(const ek_planner *planner, const ek_schedule *schedule);

/* If a large input is read in place under one tile, each of its long rows is a stream for the
 * hardware to prefetch. Gives how many rows to take at a time then, and otherwise 0. */
int64_t ek_streams_under_one_tile(const ek_planner *planner, const ek_schedule *schedule,
                                  int input);

/* Completes a schedule that has its order of dimensions, its tile and its solver. */
void ek_choose_access(const ek_planner *planner, ek_schedule *schedule);

#endif
