/* Cutting a hypergraph in two. */
#ifndef EK_COMPILE_ORDER_BUILDERS_BISECT_H
#define EK_COMPILE_ORDER_BUILDERS_BISECT_H

#include "compile/order/trial.h"

/* Gives each of two or more tensors a side, 0 or 1, so that the indices with holders on both sides
 * have few bits. Each side gets at least about `least_share` of the tensors, and at least one. */
ek_status ek_bisect(ek_trial *trial, const ek_hypergraph *graph, double least_share,
                    uint8_t *sides);

/* Gives the graph whose tensors are groups of another's. `groups` has each tensor's, or -1 to leave
 * it out. An index that is left with one holder is dropped. */
ek_status ek_group_tensors(ek_trial *trial, const ek_hypergraph *graph, const int32_t *groups,
                           int32_t group_count, ek_hypergraph *grouped);

#endif
