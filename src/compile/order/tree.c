/* From an order to its tree, and back. */
#include "compile/order/tree.h"

#include "compile/order/forest.h"

/* The most legs in all, which bounds the memory, and the most bits of one step. */
enum { MOST_LEGS = 1 << 23, MOST_BITS = 800 };

ek_status ek_reserve_legs(const ek_tree *tree, ek_node *node, int32_t rank) {
    if (rank > node->capacity || !node->legs) {
        node->capacity = rank + rank / 2 + 4;
        EK_TAKE(tree->trial->arena, node->legs, node->capacity);
    }
    return EK_OK;
}

ek_status ek_grow_tree(ek_trial *trial, const ek_order *order, ek_tree *tree) {
    const ek_hypergraph *const graph = trial->graph;
    const int32_t leaves = graph->tensor_count;
    *tree = (ek_tree){trial, leaves, 2 * leaves - 2, .nodes = NULL};
    if (order->largest > (ek_bits)MOST_BITS * EK_BIT)
        return EK_OK;
    ek_order copy;
    ek_forest forest;
    ek_node *nodes;
    EK_TAKE(trial->arena, copy.pairs, leaves);
    EK_TAKE(trial->arena, nodes, 2 * leaves);
    EK_TAKE(trial->arena, tree->marks, graph->index_count);
    EK_TRY(ek_plant_forest(trial, &copy, &forest));
    for (int32_t i = 0; i < leaves; i++) {
        const ek_vertex_info *const leaf = &graph->tensors[i];
        nodes[i] = (ek_node){.rank = leaf->rank,
                             .legs = graph->legs + leaf->first_leg,
                             .size = leaf->size,
                             .stored = leaf->is_stored ? ek_count_of(leaf->size) : 0};
    }
    for (int32_t number = leaves, legs = 0; number <= tree->root; number++) {
        const int32_t *const children = order->pairs[number - leaves].operands;
        const ek_forest_node *const joined =
            &forest.nodes[ek_join(&forest, children[0], children[1])];
        if ((legs += joined->rank) > MOST_LEGS)
            return EK_OK;
        ek_node *const node = &nodes[number];
        *node = (ek_node){{children[0], children[1]},
                          joined->rank,
                          .size = joined->size,
                          .products = forest.latest_products};
        node->stored = number < tree->root || graph->stores_result ? ek_count_of(node->size) : 0;
        node->cost = ek_cost_of_node(tree, node->products, node->stored, &nodes[children[0]],
                                     &nodes[children[1]]);
        EK_TRY(ek_reserve_legs(tree, node, node->rank));
        memcpy(node->legs, ek_root_legs(&forest, number), (size_t)node->rank * sizeof *node->legs);
        trial->ticks += 40;
        EK_TRY(ek_check_in(trial));
    }
    tree->nodes = nodes;
    return EK_OK;
}

double ek_tree_cost(const ek_tree *tree) {
    double cost = 0;
    for (int32_t node = tree->leaves; node <= tree->root; node++)
        cost += tree->nodes[node].cost;
    tree->trial->ticks += tree->leaves;
    return cost;
}

/* `peaks` has the most elements that are stored at one time while each node is computed. */
static int hungrier_child(const ek_tree *tree, const double *peaks, int32_t node) {
    const int32_t *const children = tree->nodes[node].children;
    return peaks[children[1]] - tree->nodes[children[1]].stored >
           peaks[children[0]] - tree->nodes[children[0]].stored;
}

/* Lists the inner nodes so that, read backwards, each follows its children, and the hungrier
 * child's whole subtree comes before the other's. `stack` has room for the leaves. */
static void walk(const ek_tree *tree, const double *peaks, int32_t *stack, int32_t *list) {
    int32_t depth = 0;
    stack[depth++] = tree->root;
    while (depth > 0) {
        const int32_t node = stack[--depth];
        if (node < tree->leaves)
            continue;
        *list++ = node;
        const int early = hungrier_child(tree, peaks, node);
        stack[depth++] = tree->nodes[node].children[early];
        stack[depth++] = tree->nodes[node].children[!early];
    }
}

ek_status ek_order_of_tree(const ek_tree *tree, ek_order *order) {
    const ek_node *const nodes = tree->nodes;
    const int32_t leaves = tree->leaves;
    double *peaks;
    int32_t *list, *stack, *numbers;
    EK_TAKE(tree->trial->arena, peaks, 2 * leaves);
    EK_TAKE(tree->trial->arena, numbers, 2 * leaves);
    EK_TAKE(tree->trial->arena, list, leaves);
    EK_TAKE(tree->trial->arena, stack, leaves);
    walk(tree, peaks, stack, list); /* only to learn the peaks, which direct the second walk */
    for (int32_t i = leaves - 2; i >= 0; i--) {
        const int early = hungrier_child(tree, peaks, list[i]);
        const int32_t first = nodes[list[i]].children[early],
                      second = nodes[list[i]].children[!early];
        const double joining = nodes[second].stored + nodes[list[i]].stored;
        peaks[list[i]] = fmax(peaks[first], nodes[first].stored + fmax(peaks[second], joining));
    }
    walk(tree, peaks, stack, list);
    order->largest = 0;
    for (int32_t i = leaves - 2, count = 0; i >= 0; i--, count++) {
        const ek_node *const node = &nodes[list[i]];
        for (int side = 0; side < 2; side++) {
            const int32_t child = node->children[side];
            order->pairs[count].operands[side] = child < leaves ? child : numbers[child];
        }
        numbers[list[i]] = leaves + count;
        order->largest = ek_max(order->largest, node->stored > 0 ? node->size : 0);
    }
    order->cost = ek_tree_cost(tree);
    tree->trial->ticks += 40 * (int64_t)leaves;
    return EK_OK;
}
