/* The greedy order: contract the two neighbours that shrink the network most, and repeat. */
#include "compile/order/tree.h"

#include <stdlib.h>
#include <string.h>

/* A tensor offers only its best partners, or an index that all hold would queue every pair. */
enum { PARTNERS = 8 };

typedef struct {
    double score; /* the lowest is the best */
    int32_t left, right;
} candidate;

typedef struct {
    ek_tree *tree;
    double appetite; /* the weight of the operands' sizes, against the result's */
    double noise;    /* each score is multiplied by up to 1 + noise */
    uint64_t random;
    int live_count;
    int32_t *live; /* the nodes that are still to be contracted, oldest first */
    bool *used;    /* for each node: it is no longer live */
    size_t queued;
    candidate *queue; /* a binary heap */
} greedy;

/* From 0 to 1, by Knuth's linear congruential generator. */
static double draw(greedy *search) {
    search->random = search->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(search->random >> 11) * 0x1p-53;
}

static void push(greedy *search, candidate offer) {
    size_t place = search->queued++;
    for (; place > 0 && offer.score < search->queue[(place - 1) / 2].score; place = (place - 1) / 2)
        search->queue[place] = search->queue[(place - 1) / 2];
    search->queue[place] = offer;
}

static candidate pop(greedy *search) {
    candidate *const queue = search->queue;
    const candidate best = queue[0], last = queue[--search->queued];
    size_t place = 0;
    for (size_t child = 1; child < search->queued; place = child, child = 2 * child + 1) {
        child += child + 1 < search->queued && queue[child + 1].score < queue[child].score;
        if (last.score <= queue[child].score)
            break;
        queue[place] = queue[child];
    }
    queue[place] = last;
    return best;
}

static candidate appraise(greedy *search, int32_t left, int32_t right) {
    const ek_node *const nodes = search->tree->nodes;
    ek_node joined;
    ek_tree_join(search->tree, left, right, &joined);
    const double growth = joined.size - search->appetite * (nodes[left].size + nodes[right].size);
    return (candidate){growth * (1 + search->noise * draw(search)), left, right};
}

static void mark_legs(const ek_tree *tree, int32_t node, uint32_t mark) {
    for (int i = 0; i < tree->nodes[node].leg_count; i++)
        tree->marks[tree->nodes[node].legs[i].index] = mark;
}

static bool has_marked_leg(const ek_tree *tree, int32_t node) {
    for (int i = 0; i < tree->nodes[node].leg_count; i++)
        if (tree->marks[tree->nodes[node].legs[i].index])
            return true;
    return false;
}

/* Queues the best pairs of a live node with the older ones that share an index with it. */
static void offer_partners(greedy *search, int position) {
    const int32_t node = search->live[position];
    candidate best[PARTNERS + 1];
    int count = 0;
    mark_legs(search->tree, node, 1);
    for (int older = 0; older < position; older++) {
        if (!has_marked_leg(search->tree, search->live[older]))
            continue;
        const candidate offer = appraise(search, search->live[older], node);
        int place = count;
        for (; place > 0 && offer.score < best[place - 1].score; place--)
            best[place] = best[place - 1];
        best[place] = offer;
        count += count < PARTNERS;
    }
    mark_legs(search->tree, node, 0);
    for (int i = 0; i < count; i++)
        push(search, best[i]);
}

static void contract(greedy *search, int32_t left, int32_t right) {
    search->used[left] = search->used[right] = true;
    int kept = 0;
    for (int i = 0; i < search->live_count; i++)
        if (!search->used[search->live[i]])
            search->live[kept++] = search->live[i];
    search->live[kept] = ek_tree_add(search->tree, left, right);
    search->live_count = kept + 1;
}

/* Sets *found to whether any two live nodes share an index. */
static ek_status contract_neighbours(greedy *search, bool *found) {
    for (int position = 1; position < search->live_count; position++) {
        EK_TRY(ek_poll_after(search->tree->poll, position));
        offer_partners(search, position);
    }
    *found = search->queued > 0;
    while (search->queued > 0) {
        const candidate best = pop(search);
        if (search->used[best.left] || search->used[best.right])
            continue;
        EK_TRY(ek_poll_after(search->tree->poll, search->live_count));
        contract(search, best.left, best.right);
        offer_partners(search, search->live_count - 1);
    }
    return EK_OK;
}

static int32_t take_smallest(greedy *search) {
    const ek_node *const nodes = search->tree->nodes;
    int32_t smallest = -1;
    for (int i = 0; i < search->live_count; i++) {
        const int32_t node = search->live[i];
        if (!search->used[node] && (smallest < 0 || nodes[node].size < nodes[smallest].size))
            smallest = node;
    }
    search->used[smallest] = true;
    return smallest;
}

static ek_status contract_all(greedy *search) {
    for (bool found = true; found;)
        EK_TRY(contract_neighbours(search, &found));
    while (search->live_count > 1) { /* only outer products are left */
        EK_TRY(ek_poll_after(search->tree->poll, search->live_count));
        const int32_t smallest = take_smallest(search);
        contract(search, smallest, take_smallest(search));
    }
    return EK_OK;
}

ek_status ek_join_greedily(ek_tree *tree, const int32_t *operands, int count, int variant) {
    greedy search = {.tree = tree,
                     .appetite = 1,
                     .random = (uint64_t)variant * UINT64_C(0x9e3779b97f4a7c15),
                     .live_count = count,
                     .live = calloc((size_t)count, sizeof *search.live),
                     .used = calloc((size_t)tree->count + (size_t)count, sizeof *search.used),
                     .queue = calloc(2 * (size_t)count * PARTNERS, sizeof *search.queue)};
    if (variant > 0) {
        search.appetite = 4 * draw(&search);
        search.noise = draw(&search);
    }
    if (search.live)
        memcpy(search.live, operands, (size_t)count * sizeof *operands);
    const ek_status status = search.live && search.used && search.queue
                                 ? contract_all(&search)
                                 : EK_OUT_OF_MEMORY("the search for an order");
    free(search.live);
    free(search.used);
    free(search.queue);
    return status;
}
