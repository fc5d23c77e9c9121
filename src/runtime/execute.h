/* Where front ends hand over a problem, to be run or to be planned. */
#ifndef EK_RUNTIME_EXECUTE_H
#define EK_RUNTIME_EXECUTE_H

#include "problem/problem.h"

#include <einkern/plan.h>

/* A front end fills in `problem`'s dimensions from views that passed ek_read_strides(). These take
 * the types and conjugation from the same views (views[EK_B] is NULL with one input), check the
 * options, and use `problem` up. */
ek_status ek_execute(ek_problem *problem, const ek_view *const views[EK_OPERANDS],
                     const ek_options *options);
ek_status ek_prepare(ek_problem *problem, const ek_view *const views[EK_OPERANDS],
                     const ek_options *options, ek_plan **plan);

/* The short way for C = A B, from views that nobody has checked. If they are ordinary matrices, it
 * runs the product and gives its status. If not, it returns false and has done nothing. */
bool ek_execute_matrices(const ek_view *a, const ek_view *b, const ek_view *c,
                         const ek_options *options, ek_status *status);

#endif
