/* Choosing the cuts of an order whose pairs stay as they are. */
#ifndef EK_COMPILE_ORDER_SLICES_CUTS_H
#define EK_COMPILE_ORDER_SLICES_CUTS_H

#include "compile/order/slices/assess.h"

/* An order that is being sliced. Its assessment is always up to date. */
typedef struct {
    ek_trial *trial;
    const ek_order_request *request;
    ek_sliced_order order;
    ek_assessment costs;
    int given;    /* its first cuts, which are never widened */
    double noise; /* each choice's score is multiplied by up to 1 + noise */
} ek_slicer;

ek_status ek_reassess(ek_slicer *slicer);

/* Narrows one index, to about half, so that the intermediates come nearer to `room` elements at the
 * least cost. Sets *is_done if none can be narrowed. */
ek_status ek_cut_once(ek_slicer *slicer, double room, bool *is_done);

/* Widens the cuts that the request's room does not call for. */
ek_status ek_prune_cuts(ek_slicer *slicer);

/* Leaves the assessment to be brought up to date. */
void ek_remove_cut(ek_sliced_order *order, int place);

#endif
