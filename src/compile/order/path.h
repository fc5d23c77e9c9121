/* Paths, in the convention of numpy.einsum_path. */
#ifndef EK_COMPILE_ORDER_PATH_H
#define EK_COMPILE_ORDER_PATH_H

#include "compile/order/crew.h"

#include <einkern/plan.h>

/* Gives the order of a path. A step of more than two operands is searched. */
ek_status ek_follow_path(ek_crew *crew, const ek_hypergraph *graph, const ek_path_step *path,
                         int32_t length, ek_order *order);

/* The reverse: sets the steps' operands and positions. */
ek_status ek_write_path(int32_t inputs, const ek_pair *pairs, ek_arena *arena, ek_plan_step *steps);

#endif
