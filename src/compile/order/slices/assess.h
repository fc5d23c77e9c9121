/* What a sliced order costs, in time and in memory. */
#ifndef EK_COMPILE_ORDER_SLICES_ASSESS_H
#define EK_COMPILE_ORDER_SLICES_ASSESS_H

#include "compile/order/order.h"
#include "compile/order/trial.h"

/* What a further cut of an index would touch. */
typedef struct {
    double cost;   /* of the steps that run along it, which the cut would not repeat */
    double excess; /* of the intermediates that have it, in bits above a cap */
} ek_tally;

typedef struct {
    /* What is asked for. Either list may be NULL. */
    bool counts_flops; /* rather than time */
    ek_tally *tallies; /* by index; all 0 */
    ek_bits cap;
    ek_pair_costs *steps;

    double cost;          /* of all the slices, in multiply-adds */
    double peak, touched; /* the most elements of intermediates at one time, and in one step */
    ek_bits largest;
} ek_assessment;

/* Gives the graph of one slice. It shares the legs of the whole. */
ek_status ek_narrow_graph(const ek_hypergraph *whole, const ek_sliced_order *order, ek_arena *arena,
                          ek_hypergraph *slice);

/* The trial's graph is the request's network. What it takes of the arena is given back. */
ek_status ek_assess(ek_trial *trial, const ek_order_request *request, const ek_sliced_order *order,
                    ek_assessment *found);

#endif
