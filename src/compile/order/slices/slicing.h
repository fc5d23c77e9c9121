/* The search for slices. */
#ifndef EK_COMPILE_ORDER_SLICES_SLICING_H
#define EK_COMPILE_ORDER_SLICES_SLICING_H

#include "compile/order/crew.h"

/* Adds cuts until an order fits the request's room, and then more if they make it faster. If it is
 * free, its pairs may change too. One that cannot be made to fit stays as it is. */
ek_status ek_slice_order(ek_crew *crew, const ek_hypergraph *graph, bool is_free,
                         ek_sliced_order *order);

#endif
