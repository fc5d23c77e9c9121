/* What arranging a problem shares with choosing the access to its operands. */
#ifndef EK_BACKEND_CPU_ACCESS_H
#define EK_BACKEND_CPU_ACCESS_H

#include "backend/cpu/schedule.h"

static inline int64_t ek_operand_bytes(const ek_problem *problem, int operand) {
    return ek_saturating_multiply(ek_problem_elements(problem, operand),
                                  ek_size_of(problem->dtype[operand]));
}

/* A role's first dimension. One that has none is as good as contiguous. */
static inline ek_dimension ek_first_of(const ek_problem *problem, ek_role role) {
    return ek_role_rank(problem, role) ? problem->dimensions[ek_role_begin(problem, role)]
                                       : (ek_dimension){1, {1, 1, 1}};
}

/* The input that the thin kernels would widen. */
static inline int ek_weights_of(const ek_schedule *schedule) {
    return schedule->form == EK_FORM_OUTER ? EK_B : EK_A;
}

/* An input that is read in place confines blocks of K to a stretch of one stride. Whether that
 * stretch is long enough. */
bool ek_has_even_depth(const ek_planner *planner, const ek_problem *problem, int input);

/* Completes a schedule whose dimensions are in order and whose tile is chosen. */
void ek_choose_access(const ek_planner *planner, ek_schedule *schedule);

#endif
