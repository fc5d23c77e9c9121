/* The nodes of a contraction tree: their legs, sizes and costs. */
#include "compile/order/tree.h"

#include <stdlib.h>

static void make_leaf(const ek_network *network, int input, ek_node *leaf) {
    const ek_network_tensor *const tensor = &network->tensors[input];
    leaf->leaves = 1;
    leaf->size = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const int32_t index = tensor->indices[axis];
        if (!(tensor->held >> axis & 1) || network->indices[index].holders == 1)
            continue;
        int place = leaf->leg_count++;
        for (; place > 0 && leaf->legs[place - 1].index > index; place--)
            leaf->legs[place] = leaf->legs[place - 1];
        leaf->legs[place] = (ek_leg){index, 1};
        leaf->size *= (double)network->indices[index].extent;
    }
}

ek_status ek_tree_create(const ek_network *network, double room, ek_tree *tree) {
    *tree = (ek_tree){.network = network,
                      .room = room,
                      .settled = network->inputs,
                      .count = network->inputs,
                      .nodes = calloc(2 * (size_t)network->inputs, sizeof *tree->nodes),
                      .marks = calloc((size_t)network->index_count + 1, sizeof *tree->marks)};
    EK_REQUIRE_MEMORY(tree->nodes && tree->marks, "a contraction tree");
    for (int input = 0; input < network->inputs; input++)
        make_leaf(network, input, &tree->nodes[input]);
    return EK_OK;
}

void ek_tree_free(ek_tree *tree) {
    free(tree->nodes);
    free(tree->marks);
}

void ek_tree_join(const ek_tree *tree, int32_t left, int32_t right, ek_node *joined) {
    const ek_node *const x = &tree->nodes[left], *const y = &tree->nodes[right];
    const ek_leg *a = x->legs, *const a_end = a + x->leg_count;
    const ek_leg *b = y->legs, *const b_end = b + y->leg_count;
    double size = 1, products = 1;
    int count = 0;
    while (a < a_end || b < b_end) {
        ek_leg leg = b == b_end || (a < a_end && a->index <= b->index) ? *a++ : *b++;
        if (b < b_end && b->index == leg.index)
            leg.holders += b++->holders;
        const ek_network_index *const index = &tree->network->indices[leg.index];
        products *= (double)index->extent;
        if (leg.holders == index->holders)
            continue;
        size *= (double)index->extent;
        if (count < EK_MAX_LEGS)
            joined->legs[count++] = leg;
    }
    joined->children[0] = left;
    joined->children[1] = right;
    joined->leaves = x->leaves + y->leaves;
    joined->leg_count = count;
    joined->size = size;
    joined->products = products;
}

double ek_node_cost(const ek_tree *tree, int32_t node) {
    const int32_t *const children = tree->nodes[node].children;
    return ek_step_cost(tree, tree->nodes[node].products,
                        ek_tree_stored(tree, node) + ek_tree_stored(tree, children[0]) +
                            ek_tree_stored(tree, children[1]));
}

double ek_tree_cost(const ek_tree *tree) {
    double cost = 0;
    for (int32_t node = tree->settled; node < tree->count; node++)
        cost += ek_node_cost(tree, node);
    return cost;
}
