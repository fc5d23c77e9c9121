/* The best order of one slice is seldom that of the whole, so cuts and pairs are chosen together:
 * the tree is annealed after each cut, and then cuts are taken back and made again, for as long as
 * the budget lasts. A population does so in stages, each of which starts from the best so far. */
#include "compile/order/slices/slicing.h"

#include "compile/order/slices/cuts.h"
#include "compile/order/tree.h"

enum { MEMBERS = 8, STAGES = 3 };

/* An order that is more bits above its room is not even tried: see MOST_SLICE_BITS in cuts.c. */
enum { MOST_EXCESS_BITS = 56 };

static bool fits(const ek_slicer *slicer) {
    return slicer->costs.peak <= slicer->request->room;
}

/* Keeps the pairs' own memory, and the trial. */
static void copy_slicer(const ek_slicer *from, ek_slicer *to) {
    ek_pair *const pairs = to->order.pairs;
    memcpy(pairs, from->order.pairs, (size_t)(from->request->network->inputs - 1) * sizeof *pairs);
    to->order = from->order;
    to->order.pairs = pairs;
    to->costs = from->costs;
}

static ek_status clone_slicer(const ek_slicer *from, ek_trial *trial, ek_arena *arena,
                              ek_slicer *to) {
    *to = *from;
    to->trial = trial;
    EK_TAKE(arena, to->order.pairs, from->request->network->inputs);
    copy_slicer(from, to);
    return EK_OK;
}

static void keep_if_better(const ek_slicer *found, ek_slicer *best) {
    if (fits(found) && (!fits(best) || found->costs.cost < best->costs.cost))
        copy_slicer(found, best);
}

/* Replaces an order by the best of some dissections. A sweep may cost less, but its intermediates
 * are all large, and have few indices in common. */
static ek_status dissect(ek_trial *trial, int64_t ticks, ek_pair *pairs) {
    ek_order found;
    EK_TAKE(trial->arena, found.pairs, trial->graph->tensor_count);
    const ek_arena before = *trial->arena;
    trial->quota = INT64_MAX;
    for (const int64_t end = trial->ticks + ticks; trial->ticks < end;
         ek_arena_rewind(trial->arena, before)) {
        EK_TRY(ek_order_by_dissection(trial, false, &found));
        if (found.cost < trial->bound) {
            memcpy(pairs, found.pairs, (size_t)(trial->graph->tensor_count - 1) * sizeof *pairs);
            trial->bound = found.cost;
        }
    }
    trial->bound = INFINITY;
    return EK_OK;
}

/* Improves the pairs of one slice for so many ticks, with no step that touches more than `room`.
 * With no such limit, it begins afresh. */
static ek_status reorder(ek_slicer *slicer, double room, double temperature, int64_t ticks) {
    ek_trial *const trial = slicer->trial, own = *trial;
    const ek_arena before = *trial->arena;
    ek_hypergraph slice;
    EK_TRY(ek_narrow_graph(trial->graph, &slicer->order, trial->arena, &slice));
    own.graph = &slice;
    own.model = &(ek_cost_model){trial->model->element_cost, false, room * (1 + 0x1p-12)};
    EK_TRY(isinf(room) ? dissect(&own, ticks / 3, slicer->order.pairs) : EK_OK);
    own.quota = own.ticks + ticks;
    EK_TRY(ek_improve(&own, (ek_temperatures){temperature, EK_LAST_TEMPERATURE},
                      &(ek_order){.pairs = slicer->order.pairs}));
    own.graph = trial->graph, own.model = trial->model, own.quota = trial->quota;
    *trial = own;
    ek_arena_rewind(trial->arena, before);
    return ek_reassess(slicer);
}

/* Cuts until it fits or nothing is left to cut, and reorders for so many ticks after each cut. No
 * step may then grow beyond the largest, or beyond what the room leaves for one. */
static ek_status fit(ek_slicer *slicer, double temperature, int64_t ticks) {
    for (bool is_done = false; !fits(slicer) && !is_done;) {
        EK_TRY(ek_cut_once(slicer, slicer->request->room, &is_done));
        const double spare = fmax(slicer->request->room - slicer->costs.peak, 0);
        if (ticks > 0)
            EK_TRY(reorder(slicer, slicer->costs.touched + spare, temperature, ticks));
    }
    return fits(slicer) ? ek_prune_cuts(slicer) : EK_OK;
}

static double draw_temperature(ek_trial *trial) {
    return 0.12 * exp2(2 * ek_draw(trial));
}

typedef struct {
    const ek_slicer *unsliced;
    ek_slicer members[MEMBERS];
} population;

/* Half of the members start from the unsliced order, and the others afresh. The first looks for a
 * leaner order before it cuts, which in a small network may need no cut at all. */
static ek_status seed_member(ek_trial *trial, void *argument, int number) {
    population *const all = argument;
    ek_slicer own;
    EK_TRY(clone_slicer(all->unsliced, trial, trial->arena, &own));
    if (number >= MEMBERS / 2)
        EK_TRY(reorder(&own, INFINITY, draw_temperature(trial), trial->quota / 4));
    const double room = own.request->room, cuts = 1 + log2(fmax(own.costs.peak / fmax(room, 1), 1));
    own.noise = number > 1 ? ek_draw(trial) : 0;
    if (number == 0)
        EK_TRY(reorder(&own, room, 0, trial->quota / 2));
    EK_TRY(fit(&own, draw_temperature(trial), (int64_t)((double)trial->quota / (1.5 * cuts))));
    keep_if_better(&own, &all->members[number]);
    return EK_OK;
}

/* Takes up to two cuts back, reorders, now and then afresh, and fits the order again. */
static ek_status vary_member(ek_trial *trial, void *argument, int number) {
    enum { REORDERINGS = 16 };
    const int64_t ticks = trial->quota / REORDERINGS + 1;
    ek_slicer *const member = &((population *)argument)->members[number], own;
    EK_TRY(clone_slicer(member, trial, trial->arena, &own));
    own.noise = 1;
    while (trial->ticks < trial->quota) {
        copy_slicer(member, &own);
        for (int32_t back = ek_draw_below(trial, 3); back > 0 && own.order.cut_count > 0; back--)
            ek_remove_cut(&own.order, ek_draw_below(trial, own.order.cut_count));
        EK_TRY(ek_reassess(&own));
        const double temperature = draw_temperature(trial);
        const double room = own.costs.touched + fmax(own.request->room - own.costs.peak, 0);
        EK_TRY(reorder(&own, ek_draw_below(trial, 8) == 0 ? INFINITY : room, temperature, ticks));
        EK_TRY(fit(&own, temperature, ticks));
        keep_if_better(&own, member);
    }
    return EK_OK;
}

static ek_status evolve(ek_crew *crew, const ek_slicer *unsliced, ek_slicer *best) {
    const ek_hypergraph *const graph = best->trial->graph;
    population *all;
    EK_TAKE(best->trial->arena, all, 1);
    all->unsliced = unsliced;
    for (int i = 0; i < MEMBERS; i++)
        EK_TRY(clone_slicer(unsliced, NULL, best->trial->arena, &all->members[i]));
    for (int stage = 0, count = MEMBERS; stage < STAGES && count > 0; stage++, count /= 2) {
        const double budget =
            ek_budget(crew, best->costs.cost / ek_products_per_tick(best->request->dtype));
        /* A small network is done long before a large budget is. */
        const double ticks = fmin(budget / 2 / STAGES, 1e3 * pow(graph->tensor_count, 4));
        EK_TRY(ek_run_trials(crew, graph, count, (int64_t)ek_max((int64_t)ticks / count, 1 << 14),
                             stage == 0 ? seed_member : vary_member, all));
        for (int i = 0; i < count; i++)
            keep_if_better(&all->members[i], best);
        for (int i = 0; i < count; i++)
            copy_slicer(best, &all->members[i]);
        count *= fits(best);
    }
    return EK_OK;
}

/* Goes on cutting while the intermediates are too large for the cache, and keeps the fastest order
 * on the way. The model is rough, so that must be clearly faster. */
static ek_status cut_for_cache(ek_slicer *best) {
    enum { CACHED_BYTES = 512 << 10, LEAST_BYTES = 4 << 20 };
    const double element_bytes = (double)ek_size_of(best->request->dtype), uncut = best->costs.cost;
    if (best->costs.peak * element_bytes < LEAST_BYTES)
        return EK_OK;
    ek_slicer own = *best;
    for (bool is_done = false; !is_done && own.costs.touched * element_bytes > CACHED_BYTES &&
                               own.costs.cost < 1.5 * best->costs.cost;) {
        EK_TRY(ek_cut_once(&own, CACHED_BYTES / element_bytes, &is_done));
        if (fits(&own) && own.costs.cost < fmin(best->costs.cost, 0.85 * uncut))
            *best = own;
    }
    return EK_OK;
}

static ek_status slice(ek_crew *crew, ek_trial *trial, bool is_free, ek_sliced_order *order) {
    const ek_order_request *const request = crew->request;
    ek_slicer unsliced = {trial, request, *order, .given = order->cut_count}, best;
    EK_TRY(ek_reassess(&unsliced));
    if (ek_count_of(ek_max(unsliced.costs.largest - (ek_bits)MOST_EXCESS_BITS * EK_BIT, 0)) >
        fmax(request->room, 1))
        return EK_OK;
    EK_TRY(clone_slicer(&unsliced, trial, trial->arena, &best));
    if (!fits(&best)) {
        EK_TRY(fit(&best, 0, 0));
        EK_TRY(is_free ? evolve(crew, &unsliced, &best) : EK_OK);
    }
    if (!fits(&best))
        return EK_OK;
    if (request->grains && unsliced.given == 0 && request->options->minimize == EK_MINIMIZE_TIME)
        EK_TRY(cut_for_cache(&best));
    copy_slicer(&best, &unsliced);
    *order = unsliced.order;
    return EK_OK;
}

ek_status ek_slice_order(ek_crew *crew, const ek_hypergraph *graph, bool is_free,
                         ek_sliced_order *order) {
    ek_arena arena = {0};
    ek_trial trial = ek_own_trial(crew, graph, &arena);
    const ek_status status = slice(crew, &trial, is_free, order);
    ek_arena_free(&arena);
    return status;
}
