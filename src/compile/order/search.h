/* The search for the pairs of an order: all the methods, within a budget. */
#ifndef EK_COMPILE_ORDER_SEARCH_H
#define EK_COMPILE_ORDER_SEARCH_H

#include "compile/order/crew.h"

/* Gives an order of two or more tensors, with that share of the budget. `best` has room for its
 * pairs. */
ek_status ek_search(ek_crew *crew, const ek_hypergraph *graph, double share, ek_order *best);

#endif
