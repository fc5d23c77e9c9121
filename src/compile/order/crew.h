/* What all the parts of a search share: its threads, and its budget. */
#ifndef EK_COMPILE_ORDER_CREW_H
#define EK_COMPILE_ORDER_CREW_H

#include "compile/order/order.h"
#include "compile/order/trial.h"

/* The work of one trial. It leaves the arena to be emptied. */
typedef ek_status (*ek_trial_fn)(ek_trial *trial, void *argument, int number);

typedef struct {
    const ek_order_request *request;
    ek_cost_model model;
    uint64_t trials; /* so far; each has its number for a seed */
    int64_t ticks;   /* of them all */
    atomic_bool is_cancelled;
    ek_arena arena; /* the calling thread's */
} ek_crew;

/* How many multiply-adds of a type one core does in a tick: 16 in f64, which is about what a step
 * of a network gets with AVX2. */
static inline double ek_products_per_tick(ek_dtype dtype) {
    return (ek_is_complex(dtype) ? 64.0 : 128.0) / (double)ek_size_of(ek_widened(dtype));
}

/* The fixed cost of a step. */
enum { EK_TICKS_PER_STEP = 100 };

/* The ticks that the search may take in all, if its best order so far runs for so many. */
double ek_budget(const ek_crew *crew, double ticks_to_run);

/* A trial for the calling thread, in an arena of the caller's. Its ticks are for the caller to add.
 */
ek_trial ek_own_trial(ek_crew *crew, const ek_hypergraph *graph, ek_arena *arena);

/* Runs `count` trials of a graph, each with that quota. */
ek_status ek_run_trials(ek_crew *crew, const ek_hypergraph *graph, int count, int64_t quota,
                        ek_trial_fn work, void *argument);

#endif
