/* Absorbing the tensors that make no difference to the order. */
#include "compile/order/builders/simplify.h"

/* A larger tensor does not look for partners, though smaller ones may find it. Otherwise one that
 * absorbs many would go through all its legs after each. */
enum { MOST_RANK = 16 };

ek_status ek_simplify(ek_forest *forest, double most_products) {
    ek_neighbours neighbours;
    EK_TRY(ek_new_neighbours(forest, &neighbours));
    for (int32_t node = 0; node < forest->count; node++) { /* the results come up in their turn */
        if (!ek_is_root(forest, node) || forest->nodes[node].rank > MOST_RANK)
            continue;
        EK_TRY(ek_check_in(forest->trial));
        const int32_t count = ek_find_neighbours(forest, node, &neighbours);
        const ek_neighbour *best = NULL;
        for (const ek_neighbour *at = neighbours.list; at < neighbours.list + count; at++)
            if (at->size <= ek_max(forest->nodes[node].size, forest->nodes[at->root].size) &&
                (!best || at->products < best->products))
                best = at;
        if (best && ek_count_of(best->products) <= most_products)
            ek_join(forest, node, best->root);
    }
    return EK_OK;
}
