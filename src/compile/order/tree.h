/* Contraction trees, and the two ways to shape one. The leaves are a network's inputs, and every
 * other node is the contraction of its two children. Sizes are doubles, since a search meets orders
 * whose costs fit no integer. */
#ifndef EK_COMPILE_ORDER_TREE_H
#define EK_COMPILE_ORDER_TREE_H

#include "compile/network.h"

/* An index that leads out of a subtree, and how many of its holders are inside. When that would be
 * all of them, the index has been summed and is no leg. */
typedef struct {
    int32_t index, holders;
} ek_leg;

/* A node with more is far too large to exist. It keeps its size, but loses the surplus legs. */
#define EK_MAX_LEGS (2 * EK_MAX_RANK)

typedef struct {
    int32_t children[2];
    int32_t leaves;
    int32_t leg_count;
    double size;              /* its elements */
    double products;          /* the multiply-adds that make it from its children */
    ek_leg legs[EK_MAX_LEGS]; /* by ascending index */
} ek_node;

typedef struct {
    const ek_network *network;
    double room; /* see ek_network_order() */
    ek_poll *poll;
    /* The nodes in [0, settled) are no longer open to change; those in [settled, count) are. */
    int32_t settled, count;
    ek_node *nodes;
    uint32_t *marks; /* a word for each index, for anyone's use; all 0 between uses */
} ek_tree;

/* Makes the leaves, each with the indices that it alone holds already summed. Call ek_tree_free()
 * whatever the status. */
ek_status ek_tree_create(const ek_network *network, double room, ek_tree *tree);
void ek_tree_free(ek_tree *tree);

/* Makes `joined`, which is neither of them, the contraction of two nodes. */
void ek_tree_join(const ek_tree *tree, int32_t left, int32_t right, ek_node *joined);

/* The same into a new node, whose number it returns. */
static inline int32_t ek_tree_add(ek_tree *tree, int32_t left, int32_t right) {
    ek_tree_join(tree, left, right, &tree->nodes[tree->count]);
    return tree->count++;
}

/* The elements that a node takes in the workspace: none for an input or for the output. */
static inline double ek_tree_stored(const ek_tree *tree, int32_t node) {
    const int32_t leaves = tree->nodes[node].leaves;
    return leaves == 1 || leaves == tree->network->inputs ? 0 : tree->nodes[node].size;
}

/* What searches minimise for each step. One element too many outweighs any amount of arithmetic. */
static inline double ek_step_cost(const ek_tree *tree, double products, double stored) {
    return stored > tree->room ? products + (stored - tree->room) * 0x1p64 : products;
}

double ek_node_cost(const ek_tree *tree, int32_t node);

/* The cost of all the nodes that are not settled. */
double ek_tree_cost(const ek_tree *tree);

/* Joins `count` nodes into one, always taking the pair that looks best. Variant 0 is the plain
 * rule, and each other one is a different, repeatable perturbation of it. */
ek_status ek_join_greedily(ek_tree *tree, const int32_t *operands, int count, int variant);

/* The most operands whose best order can be found. The time grows as 3^n. */
#define EK_MAX_WINDOW 16

/* Improves the nodes that are not settled, whose root is the last. It visits each up to `sweeps`
 * times, and gives the `width` subtrees nearest below it their best order. So a width that takes in
 * all the operands makes the tree optimal. */
ek_status ek_refine(ek_tree *tree, int width, int sweeps);

#endif
