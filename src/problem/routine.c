/* Settling the problems that routine.h begins, whether they stay routines or are plain
 * contractions. */
#include "problem/routine.h"

ek_status ek_problem_settle(ek_problem *problem) {
    if (!ek_is_routine(problem)) {
        const int rank = problem->rank;
        problem->rank = 0;
        for (int d = 0; d < rank; d++)
            if (problem->dimensions[d].extent > 1)
                problem->dimensions[problem->rank++] = problem->dimensions[d];
    }
    return ek_problem_canonicalize(problem);
}

void ek_problem_drop_product(ek_problem *problem) {
    problem->work = EK_CONTRACT;
    problem->inputs = 0;
    problem->empty_sum = true;
    problem->conjugate[EK_A] = problem->conjugate[EK_B] = false;
    if (!ek_has_structure(problem, EK_C))
        problem->structure = (ek_structure){0};
    problem->extent[EK_K] = 1;
    for (ek_dimension *d = problem->dimensions; d < problem->dimensions + problem->rank; d++)
        *d = (ek_dimension){d->stride[EK_C] ? d->extent : 1, {0, 0, d->stride[EK_C]}};
}
