/* The greedy order: contract the two neighbours that shrink the network most, and repeat. */
#include "compile/order/forest.h"
#include "compile/order/heap.h"

/* A tensor offers only its best partners, so that the heap stays in proportion to the tensors. */
enum { PARTNERS = 4 };

typedef struct {
    ek_forest forest;
    ek_neighbours neighbours;
    ek_heap pairs;
    double appetite; /* the weight of the operands' sizes, against the result's */
    double noise;    /* each score is multiplied by up to 1 + noise */
} greedy;

static ek_status offer_partners(greedy *search, int32_t root) {
    ek_trial *const trial = search->forest.trial;
    const ek_forest_node *const nodes = search->forest.nodes;
    const int32_t count = ek_find_neighbours(&search->forest, root, &search->neighbours);
    const double own = ek_count_of(nodes[root].size);
    ek_candidate best[PARTNERS + 1];
    int kept = 0;
    for (const ek_neighbour *at = search->neighbours.list; at < search->neighbours.list + count;
         at++) {
        double score =
            ek_count_of(at->size) - search->appetite * (own + ek_count_of(nodes[at->root].size));
        score *= search->noise > 0 ? 1 + search->noise * ek_draw(trial) : 1;
        int place = kept;
        for (; place > 0 && score < best[place - 1].score; place--)
            best[place] = best[place - 1];
        best[place] = (ek_candidate){score, root, at->root};
        kept += kept < PARTNERS;
    }
    trial->ticks += 15 * (int64_t)count;
    for (int i = 0; i < kept; i++)
        EK_TRY(ek_heap_push(trial, &search->pairs, best[i]));
    return ek_check_in(trial);
}

/* Sets *joined to whether any two roots were neighbours. */
static ek_status contract_neighbours(greedy *search, bool *joined) {
    ek_forest *const forest = &search->forest;
    for (int32_t node = 0; node < forest->count; node++)
        if (ek_is_root(forest, node))
            EK_TRY(offer_partners(search, node));
    *joined = search->pairs.count > 0;
    while (search->pairs.count > 0 && !ek_is_over(forest)) {
        const ek_candidate best = ek_heap_pop(forest->trial, &search->pairs);
        if (ek_is_root(forest, best.first) && ek_is_root(forest, best.second))
            EK_TRY(offer_partners(search, ek_join(forest, (int32_t)ek_min(best.first, best.second),
                                                  (int32_t)ek_max(best.first, best.second))));
    }
    return EK_OK;
}

ek_status ek_order_greedily(ek_trial *trial, bool is_plain, ek_order *order) {
    greedy search = {.appetite = 1};
    if (!is_plain) {
        search.appetite = exp2(5 * ek_draw(trial) - 2);
        search.noise = ek_draw(trial);
    }
    EK_TRY(ek_plant_forest(trial, order, &search.forest));
    EK_TRY(ek_new_neighbours(&search.forest, &search.neighbours));
    for (bool joined = true; joined && !ek_is_over(&search.forest);)
        EK_TRY(contract_neighbours(&search, &joined));
    return ek_join_the_rest(&search.forest);
}
