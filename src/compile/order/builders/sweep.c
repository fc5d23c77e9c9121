/* Orders that grow one tensor, by absorbing the others one at a time: as they were written, or
 * along a boundary that is kept short. The second goes through a lattice row by row. */
#include "compile/order/forest.h"
#include "compile/order/heap.h"

ek_status ek_order_as_written(ek_trial *trial, bool is_plain, ek_order *order) {
    const int32_t last = trial->graph->tensor_count - 1;
    ek_forest forest;
    EK_TRY(ek_plant_forest(trial, order, &forest));
    for (int32_t i = 1, grown = is_plain ? 0 : last; !ek_is_over(&forest); i++) {
        EK_TRY(ek_check_in(trial));
        grown = ek_join(&forest, grown, is_plain ? i : last - i);
    }
    return EK_OK;
}

typedef struct {
    ek_forest forest;
    ek_heap frontier;
    ek_bits *growths;  /* by tensor: what absorbing it would add to the boundary */
    int32_t *versions; /* by tensor: a candidate counts only if it has the latest */
    bool *is_reached;  /* by index */
    int64_t offers;
    /* Among equals, the bits by which the latest to be offered is preferred; negative for the
     * earliest. */
    double recency;
    double noise; /* in bits */
} sweep;

static ek_status offer(sweep *search, int32_t tensor) {
    ek_trial *const trial = search->forest.trial;
    const double lateness = (double)search->offers++ / (double)(2 * trial->graph->leg_count + 1);
    const double score = (double)search->growths[tensor] / EK_BIT - search->recency * lateness +
                         search->noise * ek_draw(trial);
    return ek_heap_push(trial, &search->frontier,
                        (ek_candidate){score, tensor, ++search->versions[tensor]});
}

/* An index adds nothing once the boundary has it, and leaves the boundary with its last holder. */
static ek_status note_absorbed(sweep *search, int32_t tensor) {
    const ek_forest *const forest = &search->forest;
    const ek_hypergraph *const graph = forest->graph;
    for (int32_t i = 0; i < graph->tensors[tensor].rank; i++) {
        const int32_t index = ek_legs_of(graph, tensor)[i];
        const ek_edge_info *const edge = &graph->indices[index];
        const int changes =
            !search->is_reached[index] + (forest->holder_counts[index] == 2 && !edge->is_open);
        search->is_reached[index] = true;
        for (int32_t h = 0; h < edge->degree && changes > 0; h++) {
            const int32_t holder = ek_holders_of(graph, index)[h];
            if (holder == tensor || !ek_is_root(forest, holder))
                continue;
            search->growths[holder] -= (ek_bits)changes * edge->bits;
            EK_TRY(offer(search, holder));
        }
    }
    return ek_check_in(forest->trial);
}

/* One of the smallest tensors, which in a lattice is a corner; or the smallest of a few at random.
 */
static int32_t choose_start(ek_trial *trial, bool is_plain) {
    const ek_hypergraph *const graph = trial->graph;
    const int32_t tries = is_plain || ek_draw(trial) < 0.6 ? graph->tensor_count : 3;
    const int32_t first = is_plain ? 0 : ek_draw_below(trial, graph->tensor_count);
    int32_t start = first;
    for (int32_t i = 1; i < tries; i++) {
        const int32_t other = (first + i) % graph->tensor_count;
        start = graph->tensors[other].size < graph->tensors[start].size ? other : start;
    }
    return start;
}

ek_status ek_order_by_sweep(ek_trial *trial, bool is_plain, ek_order *order) {
    const ek_hypergraph *const graph = trial->graph;
    sweep search = {.recency = 0.01};
    if (!is_plain) {
        search.recency = (ek_draw(trial) < 0.5 ? 1 : -1) * exp2(12 * ek_draw(trial) - 7);
        search.noise = ek_draw(trial) < 0.5 ? 0 : exp2(-12 * ek_draw(trial));
    }
    ek_forest *const forest = &search.forest;
    EK_TRY(ek_plant_forest(trial, order, forest));
    EK_TAKE(trial->arena, search.growths, graph->tensor_count);
    EK_TAKE(trial->arena, search.versions, graph->tensor_count);
    EK_TAKE(trial->arena, search.is_reached, graph->index_count);
    for (int32_t tensor = 0; tensor < graph->tensor_count; tensor++)
        search.growths[tensor] = graph->tensors[tensor].size;
    int32_t grown = choose_start(trial, is_plain), unreached = 0;
    EK_TRY(note_absorbed(&search, grown));
    while (!ek_is_over(forest)) {
        /* If the frontier is empty, the rest of the network is not connected to what has grown. */
        const bool is_connected = search.frontier.count > 0;
        const ek_candidate next = is_connected ? ek_heap_pop(trial, &search.frontier)
                                               : (ek_candidate){.first = unreached++};
        if (next.first == grown || !ek_is_root(forest, next.first) ||
            (is_connected && next.second != search.versions[next.first]))
            continue;
        grown = ek_join(forest, grown, next.first);
        EK_TRY(note_absorbed(&search, next.first));
    }
    return EK_OK;
}
