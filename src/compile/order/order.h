/* Choosing how a network is contracted: its pairs, and its slices. */
#ifndef EK_COMPILE_ORDER_ORDER_H
#define EK_COMPILE_ORDER_ORDER_H

#include "backend/backend.h"
#include "compile/network.h"

/* The most operands whose best order can be found. The time grows as 3^n. */
#define EK_MAX_WINDOW 16

/* The largest of the caller's tensors that an index runs through, and its stride there. Slices that
 * are narrower than a few cache lines of that tensor read or write each line many times. */
typedef struct {
    double elements, stride;
} ek_grain;

typedef struct {
    const ek_network *network;
    const ek_options *options; /* its ordering, path, minimize and effort */
    ek_dtype dtype;            /* of the intermediates */
    double runs;               /* that the order is expected to serve */
    const ek_device *host;     /* for its threads */
    ek_poll *poll;

    /* The rest are for slicing. */
    double room;            /* the most elements of intermediates at one time, or INFINITY */
    const ek_grain *grains; /* by index; NULL where there is no cache to slice for */
    bool output_adds;       /* the slices of a sum can add up in the output itself */
    bool has_one_loop;      /* for open and summed indices alike, as gradients have */
} ek_order_request;

/* Sets the pairs: those of the options' path, or else the best that the search finds. Adds cuts to
 * those that the order has, until it fits the room. If it cannot be made to, it adds none. */
ek_status ek_find_order(const ek_order_request *request, ek_sliced_order *order);

/* Adds cuts in the same way, but keeps the pairs. */
ek_status ek_slice_further(const ek_order_request *request, ek_sliced_order *order);

/* Counts as base-2 logarithms. */
typedef struct {
    double products, elements; /* of all its runs; of one result */
    int64_t runs;
} ek_pair_costs;

typedef struct {
    double products, unsliced_products, largest; /* logarithms too */
    double peak;                                 /* elements at one time */
    double seconds;                              /* on one core, by the model */
} ek_order_costs;

/* `steps` has an entry for each pair. */
ek_status ek_cost_order(const ek_order_request *request, const ek_sliced_order *order,
                        ek_order_costs *costs, ek_pair_costs *steps);

#endif
