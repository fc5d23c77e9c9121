/* A contraction in progress: a forest, whose leaves are a graph's tensors and whose roots are the
 * tensors that are left. Only the roots have their legs, which are never more than the graph's. */
#ifndef EK_COMPILE_ORDER_FOREST_H
#define EK_COMPILE_ORDER_FOREST_H

#include "compile/order/trial.h"

typedef struct {
    int32_t first_leg, rank;
    int32_t ancestor; /* itself for a root */
    ek_bits size;
} ek_forest_node;

typedef struct {
    ek_trial *trial;
    const ek_hypergraph *graph;
    ek_order *order; /* so far */
    int32_t count;   /* of the nodes: the tensors, and then the results of the pairs */
    ek_forest_node *nodes;
    int32_t *pool, *spare_pool; /* of legs; when the one is full, the roots' move to the other */
    int32_t pool_used, pool_capacity;

    /* For each index: how many roots hold it, and one more if it is open. 0 once it is summed. */
    int32_t *holder_counts;
    /* The graph's list of holders, of which so many of each index's are in use. They are brought up
     * to date only when they are asked for. */
    int32_t *holders, *listed;
    ek_bits latest_products; /* of the latest join */
    int32_t *index_marks, *node_marks, stamp;
} ek_forest;

ek_status ek_plant_forest(ek_trial *trial, ek_order *order, ek_forest *forest);

static inline bool ek_is_root(const ek_forest *forest, int32_t node) {
    return forest->nodes[node].ancestor == node;
}

/* They move at the next join. */
static inline const int32_t *ek_root_legs(const ek_forest *forest, int32_t root) {
    return forest->pool + forest->nodes[root].first_leg;
}

static inline int32_t ek_roots_holding(const ek_forest *forest, int32_t index) {
    return forest->holder_counts[index] - forest->graph->indices[index].is_open;
}

/* Lists those roots. */
const int32_t *ek_list_holders(ek_forest *forest, int32_t index);

/* Contracts two roots, and returns the new one. */
int32_t ek_join(ek_forest *forest, int32_t left, int32_t right);

static inline bool ek_is_complete(const ek_forest *forest) {
    return forest->count == 2 * forest->graph->tensor_count - 1;
}

/* Whether the order is complete, or else has passed the trial's quota or bound. Then it has none.
 */
static inline bool ek_is_over(const ek_forest *forest) {
    const ek_trial *const trial = forest->trial;
    if (ek_is_complete(forest))
        return true;
    if (trial->ticks > trial->quota || forest->order->cost > trial->bound)
        forest->order->cost = INFINITY;
    return isinf(forest->order->cost);
}

/* A root that shares indices with another. */
typedef struct {
    int32_t root;
    ek_bits products, size; /* of their contraction */
} ek_neighbour;

/* Room for listing neighbours. */
typedef struct {
    ek_neighbour *list;
    int32_t *places; /* in the list, by node */
} ek_neighbours;

ek_status ek_new_neighbours(const ek_forest *forest, ek_neighbours *neighbours);

/* Lists a root's neighbours, and returns how many there are. An index that very many roots hold,
 * such as a batch, makes no neighbours, lest every pair be one. */
int32_t ek_find_neighbours(ek_forest *forest, int32_t root, ek_neighbours *neighbours);

/* Joins all the roots that are left, the smallest two first. */
ek_status ek_join_the_rest(ek_forest *forest);

/* Gives the graph of some roots. What they share with other roots is open in it. */
ek_status ek_graph_of_roots(ek_forest *forest, const int32_t *roots, int32_t count, ek_arena *arena,
                            ek_hypergraph *graph);

/* Joins those roots by an order of their graph, and returns the new root. NULL stands for all the
 * tensors. */
int32_t ek_follow(ek_forest *forest, const int32_t *roots, int32_t count, const ek_pair *pairs);

#endif
