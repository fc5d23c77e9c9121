/* A trial: one attempt at an order, by one method on one thread. What it finds depends on its seed
 * and its quota alone, so that a search gives the same order on any number of threads. */
#ifndef EK_COMPILE_ORDER_TRIAL_H
#define EK_COMPILE_ORDER_TRIAL_H

#include "base/hash.h"
#include "compile/order/graph.h"

#include <stdatomic.h>

/* What is minimised: the sum over the steps of
 *
 *     multiply-adds + element_cost * (elements of the result)
 *
 * An element is written once and read once, in the time of so many multiply-adds. The inputs are
 * read in any order, so they do not count. */
typedef struct {
    double element_cost;
    bool minimises_size; /* the fourth power of the elements is added, so the largest dominates */
    /* The most elements of intermediates that a step should touch, or INFINITY. One too many
     * outweighs any amount of arithmetic. */
    double room;
} ek_cost_model;

static inline double ek_step_cost(const ek_cost_model *model, double products, double elements,
                                  double stored) {
    double cost = products + model->element_cost * elements;
    if (model->minimises_size) {
        const double square = elements < 0x1p240 ? elements * elements : 0x1p480;
        cost += 0x1p20 * square * square;
    }
    return stored > model->room ? cost + (stored - model->room) * 0x1p64 : cost;
}

/* An order of a graph's n tensors: n - 1 pairs, each after those that make its operands. */
typedef struct {
    ek_pair *pairs;
    double cost;     /* INFINITY if there is no order */
    ek_bits largest; /* of its intermediates */
} ek_order;

typedef struct {
    const ek_hypergraph *graph;
    const ek_cost_model *model;
    ek_arena *arena; /* for all that it needs while it runs */
    uint64_t random;
    /* Its work so far and the most that it should do, in ticks of about a nanosecond. */
    int64_t ticks, quota;
    double bound; /* an order that costs more is of no interest */

    ek_poll *poll; /* NULL but on the thread that calls the caller's callback */
    atomic_bool *is_cancelled;
    int64_t ticks_polled;
} ek_trial;

/* Fails if the search has been cancelled. It is cheap enough to call at every step. */
static inline ek_status ek_check_in(ek_trial *trial) {
    enum { TICKS_PER_STEP = 4 }; /* of ek_poll_after() */
    const int64_t ticks = trial->ticks - trial->ticks_polled;
    if (ticks < 1 << 16)
        return EK_OK;
    trial->ticks_polled = trial->ticks;
    if (ek_poll_after(trial->poll, ticks / TICKS_PER_STEP) != EK_OK)
        *trial->is_cancelled = true;
    return *trial->is_cancelled ? EK_CANCEL() : EK_OK;
}

static inline uint64_t ek_draw_bits(ek_trial *trial) {
    return ek_scramble(++trial->random);
}

/* From 0 up to 1. */
static inline double ek_draw(ek_trial *trial) {
    return (double)(ek_draw_bits(trial) >> 11) * 0x1p-53;
}

static inline int32_t ek_draw_below(ek_trial *trial, int32_t count) {
    return (int32_t)((ek_draw_bits(trial) >> 32) * (uint64_t)count >> 32);
}

/* The methods that build an order from nothing. Each has a plain variant, and others that are
 * drawn. `order` has room for its pairs. A method gives up at the trial's quota or bound. */
typedef ek_status (*ek_method)(ek_trial *trial, bool is_plain, ek_order *order);

ek_status ek_order_greedily(ek_trial *trial, bool is_plain, ek_order *order);
ek_status ek_order_by_elimination(ek_trial *trial, bool is_plain, ek_order *order);
ek_status ek_order_as_written(ek_trial *trial, bool is_plain, ek_order *order);
ek_status ek_order_by_sweep(ek_trial *trial, bool is_plain, ek_order *order);
ek_status ek_order_by_dissection(ek_trial *trial, bool is_plain, ek_order *order);

#endif
