/* Cutting a schedule's tasks until its threads finish together. */
#ifndef EK_BACKEND_CPU_PLAN_BALANCE_H
#define EK_BACKEND_CPU_PLAN_BALANCE_H

#include "backend/cpu/plan/schedule.h"

/* Shrinks the schedule's tasks, and its blocks with them. Sets `tasks` and `sharers`, and lowers
 * `threads` if there cannot be a task for each. With `is_uneven`, threads differ in speed. */
void ek_balance(const ek_planner *planner, ek_schedule *schedule, bool is_uneven);

#endif
