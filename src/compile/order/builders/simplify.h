/* Simplifying a network before its order is sought. */
#ifndef EK_COMPILE_ORDER_BUILDERS_SIMPLIFY_H
#define EK_COMPILE_ORDER_BUILDERS_SIMPLIFY_H

#include "compile/order/forest.h"

/* Joins neighbours wherever that makes nothing larger than the larger of them, and takes at most
 * `most_products` multiply-adds. So a circuit's one-qubit gates go into their neighbours. */
ek_status ek_simplify(ek_forest *forest, double most_products);

#endif
