/* A finer model of time than the search's, for choosing slices. It knows which steps are repeated,
 * and that slices read their inputs again. A run of a step costs, in multiply-adds,
 *
 *     its products + the fixed cost of a step + the sum over its three tensors of elements * c
 *
 * where c rises from the cost of moving an element in the cache to that in memory, as the tensor
 * grows from 256 KiB to 16 MiB. The sizes are fixed, so that an order is the same on any machine.
 */
#include "compile/order/slices/assess.h"

#include "compile/order/crew.h"
#include "compile/order/forest.h"
#include "compile/scopes.h"

/* Measured on Zen 3. */
#define BYTES_PER_TICK_IN_CACHE 24.0
#define BYTES_PER_TICK_IN_MEMORY 6.0
enum { CACHED_BITS = 18, UNCACHED_BITS = 24, RUN_BYTES = 256 };

ek_status ek_narrow_graph(const ek_hypergraph *whole, const ek_sliced_order *order, ek_arena *arena,
                          ek_hypergraph *slice) {
    *slice = *whole;
    EK_TAKE(arena, slice->tensors, whole->tensor_count);
    EK_TAKE(arena, slice->indices, whole->index_count);
    memcpy(slice->tensors, whole->tensors, (size_t)whole->tensor_count * sizeof *whole->tensors);
    memcpy(slice->indices, whole->indices, (size_t)whole->index_count * sizeof *whole->indices);
    for (const ek_cut *cut = order->cuts; cut < order->cuts + order->cut_count; cut++) {
        ek_edge_info *const index = &slice->indices[cut->index];
        index->extent = (double)cut->width;
        index->bits = ek_bits_of(index->extent);
        for (int32_t h = 0; h < index->degree; h++)
            slice->tensors[ek_holders_of(whole, cut->index)[h]].size -=
                whole->indices[cut->index].bits - index->bits;
    }
    return EK_OK;
}

typedef struct {
    const ek_order_request *request;
    const ek_hypergraph *whole;
    ek_assessment *found;
    ek_forest forest;
    uint8_t *scopes;
    int32_t sum;
    /* By scope: how often its steps run; its elements now and at most; and those of them that the
     * sum's loop is going to read. */
    double runs[EK_SCOPES], live[EK_SCOPES], peaks[EK_SCOPES], read_by_sum[EK_SCOPES];
} assessor;

static double bytes_of(const assessor *state, double elements) {
    return elements * (double)ek_size_of(state->request->dtype);
}

/* Of one element of a tensor of that size. */
static double ticks_to_move(const assessor *state, ek_bits size) {
    const double bits =
        (double)size / EK_BIT + __builtin_ctzll((uint64_t)ek_size_of(state->request->dtype));
    const double missed = fmin(fmax((bits - CACHED_BITS) / (UNCACHED_BITS - CACHED_BITS), 0), 1);
    return bytes_of(state,
                    (1 - missed) / BYTES_PER_TICK_IN_CACHE + missed / BYTES_PER_TICK_IN_MEMORY);
}

static bool is_stored(const assessor *state, int32_t node) {
    const int32_t inputs = state->whole->tensor_count;
    return node >= inputs &&
           (node < 2 * inputs - 2 || (node == state->sum && !state->request->output_adds));
}

static double stored_elements(const assessor *state, int32_t node) {
    return is_stored(state, node) ? ek_count_of(state->forest.nodes[node].size) : 0;
}

/* How many of an input's elements are summed early into each that the graph knows of. */
static double lone_terms(const assessor *state, int32_t node) {
    const ek_network *const network = state->request->network;
    double terms = 1;
    for (int axis = 0; node < network->inputs && axis < network->tensors[node].rank; axis++) {
        const ek_network_index *const index =
            &network->indices[network->tensors[node].indices[axis]];
        if (network->tensors[node].held >> axis & 1 && index->holders < 2)
            terms *= (double)index->extent;
    }
    return terms;
}

/* A slice of an input comes from wherever the whole of it is, and each run sums it early again. */
static double cost_of_run(const assessor *state, const int32_t nodes[3]) {
    double products = ek_count_of(state->forest.latest_products), ticks = EK_TICKS_PER_STEP;
    for (int i = 0; i < 3; i++) {
        const ek_bits size = state->forest.nodes[nodes[i]].size;
        const bool is_input = nodes[i] < state->whole->tensor_count;
        const double terms = lone_terms(state, nodes[i]), elements = ek_count_of(size) * terms;
        const ek_bits lone_bits = terms > 1 ? ek_bits_of(terms) : 0;
        products += terms > 1 ? elements : 0;
        ticks += elements *
                 ticks_to_move(state,
                               is_input ? state->whole->tensors[nodes[i]].size + lone_bits : size);
    }
    return products +
           (state->found->counts_flops ? 1 : ticks * ek_products_per_tick(state->request->dtype));
}

/* What reading or writing the caller's tensors in short runs adds. */
static double cost_of_short_runs(const assessor *state, const ek_sliced_order *order) {
    const ek_grain *const grains = state->request->grains;
    double ticks = 0;
    for (const ek_cut *cut = order->cuts; grains && cut < order->cuts + order->cut_count; cut++) {
        const ek_grain grain = grains[cut->index];
        const double passes =
            fmin(RUN_BYTES / bytes_of(state, fmax(grain.stride, 1) * (double)cut->width),
                 (double)ek_ranges_of(state->request->network, *cut));
        ticks += fmax(passes - 1, 0) * grain.elements *
                 ticks_to_move(state, ek_bits_of(grain.elements + 1));
    }
    return state->found->counts_flops ? 0 : ticks * ek_products_per_tick(state->request->dtype);
}

/* The legs of the step's operands are still in the forest's pool. */
static void tally(assessor *state, const int32_t nodes[3], double cost) {
    ek_forest *const forest = &state->forest;
    ek_tally *const tallies = state->found->tallies;
    const int32_t stamp = ++forest->stamp;
    for (int side = 0; side < 2; side++)
        for (int32_t i = 0; i < forest->nodes[nodes[side]].rank; i++) {
            const int32_t index = ek_root_legs(forest, nodes[side])[i];
            tallies[index].cost += forest->index_marks[index] == stamp ? 0 : cost;
            forest->index_marks[index] = stamp;
        }
    const ek_forest_node *const result = &forest->nodes[nodes[2]];
    for (int32_t i = 0;
         i < result->rank && result->size > state->found->cap && is_stored(state, nodes[2]); i++)
        tallies[ek_root_legs(forest, nodes[2])[i]].excess +=
            (double)(result->size - state->found->cap) / EK_BIT;
}

/* What a loop reads from outside it stays until the loop ends. */
static void count_memory(assessor *state, const int32_t nodes[3]) {
    const int scope = state->scopes[nodes[2]],
              home = ek_home_of(state->scopes, state->sum, nodes[2]);
    const double result = stored_elements(state, nodes[2]);
    state->live[home] += result;
    state->peaks[scope] = fmax(state->peaks[scope], state->live[scope]);
    double touched = result;
    for (int side = 0; side < 2; side++) {
        const double elements = stored_elements(state, nodes[side]);
        const int from = ek_home_of(state->scopes, state->sum, nodes[side]);
        touched += elements;
        state->live[from] -= from == scope ? elements : 0;
        state->read_by_sum[from] +=
            from != scope && from == (scope & EK_IN_OPEN_LOOP) ? elements : 0;
    }
    if (nodes[2] == state->sum) {
        state->peaks[home] = fmax(state->peaks[home], state->live[home] + state->peaks[scope]);
        state->live[home] -= state->read_by_sum[home];
    }
    state->found->touched = fmax(state->found->touched, touched);
    state->found->largest =
        ek_max(state->found->largest, result > 0 ? state->forest.nodes[nodes[2]].size : 0);
}

static ek_status find_scopes(assessor *state, ek_arena *arena, const ek_sliced_order *order) {
    const ek_hypergraph *const whole = state->whole;
    EK_TAKE(arena, state->scopes, 2 * whole->tensor_count);
    for (int scope = 0; scope < EK_SCOPES; scope++)
        state->runs[scope] = 1;
    for (const ek_cut *cut = order->cuts; cut < order->cuts + order->cut_count; cut++) {
        const uint8_t loop = whole->indices[cut->index].is_open ? EK_IN_OPEN_LOOP : EK_IN_SUM_LOOP;
        for (int32_t h = 0; h < whole->indices[cut->index].degree; h++)
            state->scopes[ek_holders_of(whole, cut->index)[h]] |= loop;
        for (int scope = 0; scope < EK_SCOPES; scope++)
            state->runs[scope] *=
                scope & loop ? (double)ek_ranges_of(state->request->network, *cut) : 1;
    }
    if (state->request->has_one_loop)
        state->runs[EK_IN_OPEN_LOOP] = state->runs[EK_IN_SUM_LOOP] = state->runs[EK_SCOPES - 1];
    state->sum = ek_find_scopes(whole->tensor_count, order->pairs, state->scopes);
    return EK_OK;
}

static ek_status assess_steps(assessor *state, ek_trial *trial, const ek_sliced_order *order) {
    const int32_t inputs = state->whole->tensor_count;
    ek_assessment *const found = state->found;
    ek_order copy;
    EK_TAKE(trial->arena, copy.pairs, inputs);
    EK_TRY(ek_plant_forest(trial, &copy, &state->forest));
    EK_TRY(find_scopes(state, trial->arena, order));
    found->cost = cost_of_short_runs(state, order);
    found->touched = 0;
    found->largest = 0;
    for (int32_t i = 0; i < inputs - 1; i++) {
        const int32_t *const from = order->pairs[i].operands;
        const int32_t nodes[] = {from[0], from[1], ek_join(&state->forest, from[0], from[1])};
        const double runs = state->runs[state->scopes[nodes[2]]],
                     cost = runs * cost_of_run(state, nodes);
        found->cost += cost;
        count_memory(state, nodes);
        if (found->tallies)
            tally(state, nodes, cost);
        if (found->steps)
            found->steps[i] =
                (ek_pair_costs){(double)state->forest.latest_products / EK_BIT + log2(runs),
                                (double)state->forest.nodes[nodes[2]].size / EK_BIT, (int64_t)runs};
        trial->ticks += 60;
        EK_TRY(ek_check_in(trial));
    }
    found->peak = fmax(state->peaks[0], state->live[0] + state->peaks[EK_IN_OPEN_LOOP]);
    return EK_OK;
}

ek_status ek_assess(ek_trial *trial, const ek_order_request *request, const ek_sliced_order *order,
                    ek_assessment *found) {
    const ek_arena before = *trial->arena;
    assessor state = {request, trial->graph, found, .sum = -1};
    ek_hypergraph slice;
    EK_TRY(ek_narrow_graph(state.whole, order, trial->arena, &slice));
    trial->graph = &slice;
    const ek_status status = assess_steps(&state, trial, order);
    trial->graph = state.whole;
    ek_arena_rewind(trial->arena, before);
    return status;
}
