/* Whether and how a kernel can read an operand in place: questions that the planner and the solvers
 * both ask. */
#ifndef EK_BACKEND_CPU_PLAN_ACCESS_H
#define EK_BACKEND_CPU_PLAN_ACCESS_H

#include "backend/cpu/plan/schedule.h"

/* A role's first dimension. A role with no dimensions gives one of extent 1 and unit strides. */
static inline ek_dimension ek_first_of(const ek_problem *problem, ek_role role) {
    return ek_role_rank(problem, role) ? problem->dimensions[ek_role_begin(problem, role)]
                                       : (ek_dimension){1, {1, 1, 1}};
}

/* A kernel steps through K with one stride, so an input that is read in place confines a block of K
 * to a stretch that has one stride. Whether that stretch is all of K, or at least
 * cpu.pack.even_depth_bytes. */
bool ek_has_even_depth(const ek_planner *planner, const ek_problem *problem, int input);

/* Whether an operand's strides would let the kernel read or write it where it is. */
bool ek_has_usable_strides(const ek_planner *planner, const ek_schedule *schedule, int operand);

/* Whether an input is too large for L2, and has rows along the vectors that are long enough for
 * each to be a stream. */
bool ek_is_streamed(const ek_planner *planner, const ek_schedule *schedule, int input);

/* Whether B's rows, read in place, would evict each other from L2, and A has so many rows that
 * several tiles would come back for them. */
bool ek_is_too_crowded(const ek_planner *planner, const ek_problem *problem);

/* Whether B, if it is not packed, is best read once, strip by strip, with all the rows of A meeting
 * each strip. That suits a B that is wider than A is tall, is too large for L2, and has rows that
 * do not evict each other. */
bool ek_goes_by_strips(const ek_planner *planner, const ek_schedule *schedule);

/* If A's rows make a single tile, a large input in place is read only once, and each of its long
 * rows is a stream for the hardware to prefetch. Returns how many rows to take at a time in that
 * case, and otherwise 0. */
int64_t ek_streams_under_one_tile(const ek_planner *planner, const ek_schedule *schedule,
                                  int input);

/* Decides what is packed, streamed, prefetched and stored non-temporally, for a schedule that has
 * its order of dimensions, its tile and its solver. */
void ek_choose_access(const ek_planner *planner, ek_schedule *schedule);

#endif
