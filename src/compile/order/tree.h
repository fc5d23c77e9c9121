/* A whole contraction tree, with the legs of every node, for the methods that improve an order. The
 * leaves are a graph's tensors, and every other node is the contraction of its two children. */
#ifndef EK_COMPILE_ORDER_TREE_H
#define EK_COMPILE_ORDER_TREE_H

#include "compile/order/order.h"
#include "compile/order/trial.h"

typedef struct {
    int32_t children[2];
    int32_t rank, capacity;
    int32_t *legs;
    ek_bits size, products;
    double stored; /* its elements; 0 for one of the caller's tensors */
    double cost;   /* of the step that makes it */
} ek_node;

typedef struct {
    ek_trial *trial;
    int32_t leaves, root;
    ek_node *nodes;
    uint32_t *marks, stamp; /* a word for each index, which holds a stamp or 0 between uses */
} ek_tree;

/* Leaves *tree without nodes if the order is too wide to be worth improving. */
ek_status ek_grow_tree(ek_trial *trial, const ek_order *order, ek_tree *tree);

/* Gives a node room for so many legs. Those that it has are lost. */
ek_status ek_reserve_legs(const ek_tree *tree, ek_node *node, int32_t rank);

static inline double ek_cost_of_node(const ek_tree *tree, ek_bits products, double stored,
                                     const ek_node *left, const ek_node *right) {
    return ek_step_cost(tree->trial->model, ek_count_of(products), stored,
                        stored + left->stored + right->stored);
}

double ek_tree_cost(const ek_tree *tree);

/* Gives the tree's order. Of two subtrees, the one that frees more memory when it is done comes
 * first, as Sethi and Ullman have it. */
ek_status ek_order_of_tree(const ek_tree *tree, ek_order *order);

/* How warm a walk is: a move that doubles the cost of its two steps is taken with the probability
 * exp(-1 / temperature). With a first one of 0 there is no walk. */
typedef struct {
    double first, last;
} ek_temperatures;

/* Below this, a walk only loses time. */
#define EK_LAST_TEMPERATURE 0.04

/* Anneals an order and then refines it, for as long as the trial's quota lasts. It may end up
 * worse. What it takes of the trial's arena is given back. */
ek_status ek_improve(ek_trial *trial, ek_temperatures temperatures, ek_order *order);

/* The width of window that gains most for its time. */
enum { EK_WINDOW_WIDTH = 8 };

/* Gives the `width` subtrees nearest below each costly node their best order, until that no longer
 * helps or the quota is used up. So a width that takes in all the leaves makes the tree optimal. */
ek_status ek_refine(ek_tree *tree, int width);

#endif
