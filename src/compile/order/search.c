/* No one method finds the best order of every network, so a search tries them all.
 *
 * The quick methods go first, in their plain variants. Then come rounds, each a few times as long
 * as all before it, for as long as the budget lasts, which shrinks as the order improves. A round
 * simplifies the network, seeds a population with drawn variants of every method, anneals that in
 * stages, after each of which the worse half drops out, and at last refines the winner on the whole
 * network. */
#include "compile/order/search.h"

#include "compile/order/builders/simplify.h"
#include "compile/order/tree.h"

#include <stdlib.h>

enum { MOST_TENSORS_FOR_OPTIMAL = 10, LEAST_MEMBERS = 4, MOST_MEMBERS = 32 };

typedef struct {
    ek_crew *crew;
    const ek_hypergraph *graph;
    ek_order *best;
    ek_arena arena; /* for one round */
    /* The best order of the simplified network, which had so many tensors. */
    ek_order champion;
    int32_t champion_tensors;
} search;

static bool is_better(const ek_cost_model *model, const ek_order *a, const ek_order *b) {
    if (model->minimises_size && a->largest != b->largest && !isinf(a->cost) && !isinf(b->cost))
        return a->largest < b->largest;
    return a->cost < b->cost;
}

static void copy_order(int32_t tensors, const ek_order *from, ek_order *to) {
    memcpy(to->pairs, from->pairs, (size_t)(tensors - 1) * sizeof *to->pairs);
    to->cost = from->cost;
    to->largest = from->largest;
}

static void keep_if_better(const ek_cost_model *model, int32_t tensors, const ek_order *found,
                           ek_order *best) {
    if (is_better(model, found, best))
        copy_order(tensors, found, best);
}

static ek_status new_orders(ek_arena *arena, int count, int32_t tensors, ek_order **orders) {
    EK_TAKE(arena, *orders, count);
    for (int i = 0; i < count; i++) {
        EK_TAKE(arena, (*orders)[i].pairs, tensors);
        (*orders)[i].cost = INFINITY;
    }
    return EK_OK;
}

/* About what the best order costs in multiply-adds, whatever is minimised. */
static double work_of_best(const search *state) {
    enum { PRODUCTS_PER_ELEMENT = 64 };
    return state->crew->model.minimises_size
               ? PRODUCTS_PER_ELEMENT * ek_count_of(state->best->largest)
               : state->best->cost;
}

typedef struct {
    ek_order *members, *offspring;
    double bound; /* an order that costs more is given up */
    ek_temperatures temperatures[MOST_MEMBERS];
} population;

static const ek_method quick_methods[] = {ek_order_by_elimination, ek_order_by_sweep,
                                          ek_order_as_written};

static ek_status try_quick_method(ek_trial *trial, void *argument, int number) {
    const population *const all = argument;
    trial->bound = all->bound;
    return quick_methods[number](trial, true, &all->members[number]);
}

static ek_status try_quick_methods(search *state, int64_t quota) {
    const ek_hypergraph *const graph = state->graph;
    population all = {.bound = state->best->cost};
    EK_TRY(
        new_orders(&state->arena, EK_COUNT_OF(quick_methods), graph->tensor_count, &all.members));
    EK_TRY(ek_run_trials(state->crew, graph, EK_COUNT_OF(quick_methods), quota, try_quick_method,
                         &all));
    for (int i = 0; i < EK_COUNT_OF(quick_methods); i++)
        keep_if_better(&state->crew->model, graph->tensor_count, &all.members[i], state->best);
    return EK_OK;
}

static const ek_method drawn_methods[] = {ek_order_by_elimination, ek_order_by_dissection,
                                          ek_order_greedily, ek_order_by_sweep};

/* A member is the best of as many variants of one method as its quota allows. A variant that has
 * begun may run over, or the slower methods would never finish one. */
static ek_status seed_member(ek_trial *trial, void *argument, int number) {
    const population *const all = argument;
    ek_order *const member = &all->members[number], *found;
    const int32_t tensors = trial->graph->tensor_count;
    EK_TRY(new_orders(trial->arena, 1, tensors, &found));
    const ek_arena before = *trial->arena;
    const int64_t share = trial->quota;
    trial->quota *= 4;
    do {
        trial->bound = fmin(all->bound, member->cost);
        EK_TRY(drawn_methods[number % EK_COUNT_OF(drawn_methods)](trial, false, found));
        keep_if_better(trial->model, tensors, found, member);
        ek_arena_rewind(trial->arena, before);
    } while (trial->ticks < share);
    return EK_OK;
}

static ek_status anneal_member(ek_trial *trial, void *argument, int number) {
    const population *const all = argument;
    ek_order *const offspring = &all->offspring[number];
    copy_order(trial->graph->tensor_count, &all->members[number], offspring);
    return ek_improve(trial, all->temperatures[number], offspring);
}

/* Sorts the best first. */
static void rank_members(const ek_cost_model *model, ek_order *members, int count) {
    for (int i = 1; i < count; i++) {
        const ek_order moving = members[i];
        int place = i;
        for (; place > 0 && is_better(model, &moving, &members[place - 1]); place--)
            members[place] = members[place - 1];
        members[place] = moving;
    }
}

/* One stage. No one temperature suits all networks, so each member draws its own. */
static ek_status anneal_members(search *state, const ek_hypergraph *core, population *all,
                                int count, int64_t ticks) {
    const ek_cost_model *const model = &state->crew->model;
    ek_trial draws = ek_own_trial(state->crew, core, NULL);
    for (int i = 0; i < count; i++) {
        if (isinf(all->members[i].cost))
            copy_order(core->tensor_count, all->members, &all->members[i]);
        all->temperatures[i] =
            (ek_temperatures){0.15 * exp2(2 * ek_draw(&draws)), EK_LAST_TEMPERATURE};
    }
    EK_TRY(ek_run_trials(state->crew, core, count, ticks / count, anneal_member, all));
    for (int i = 0; i < count; i++)
        keep_if_better(model, core->tensor_count, &all->offspring[i], &all->members[i]);
    rank_members(model, all->members, count);
    return EK_OK;
}

/* Seeding takes a fifth of the ticks. The population grows as the square root of the sweeps over
 * the tree that they allow, and with few, only its best two are annealed. */
static ek_status evolve(search *state, const ek_hypergraph *core, int64_t ticks) {
    enum { TICKS_PER_MOVE = 100, FEW_SWEEPS = 300, STAGES = 3, SEED_SLACK = 4096 };
    const int32_t tensors = core->tensor_count;
    const int64_t sweeps = ticks / TICKS_PER_MOVE / tensors;
    const int count =
        (int)ek_max(ek_min(ek_power_below(1 + (int64_t)sqrt((double)sweeps) / 10), MOST_MEMBERS),
                    LEAST_MEMBERS);
    population all = {.bound = state->best->cost * SEED_SLACK};
    EK_TRY(new_orders(&state->arena, count + 1, tensors, &all.members));
    EK_TRY(new_orders(&state->arena, count, tensors, &all.offspring));
    EK_TRY(ek_run_trials(state->crew, core, count, ticks / 5 / count, seed_member, &all));
    if (state->champion_tensors == tensors)
        copy_order(tensors, &state->champion, &all.members[count]);
    rank_members(&state->crew->model, all.members, count + 1);

    const int stages = sweeps < FEW_SWEEPS ? 1 : STAGES;
    for (int stage = 0; stage < stages && !isinf(all.members->cost); stage++)
        EK_TRY(anneal_members(state, core, &all, stages == 1 ? 2 : (int)ek_max(count >> stage, 2),
                              (ticks - ticks / 5) / stages));
    copy_order(tensors, all.members, &state->champion);
    state->champion_tensors = tensors;
    return EK_OK;
}

/* Refines an order of the whole network, unless the width is 0, and puts its steps in the sequence
 * that stores least. */
static ek_status polish(search *state, ek_order *order, int width, int64_t quota) {
    ek_arena_empty(&state->crew->arena);
    ek_trial trial = ek_own_trial(state->crew, state->graph, &state->crew->arena);
    ek_tree tree;
    EK_TRY(ek_grow_tree(&trial, order, &tree));
    trial.quota = ek_saturating_add(trial.ticks, quota);
    if (tree.nodes) {
        EK_TRY(width > 0 ? ek_refine(&tree, width) : EK_OK);
        EK_TRY(ek_order_of_tree(&tree, order));
    }
    state->crew->ticks += trial.ticks;
    return EK_OK;
}

static ek_status run_round(search *state, int64_t ticks) {
    enum { NEGLIGIBLE = 256 }; /* all that is simplified costs at most this share of the work */
    const int32_t tensors = state->graph->tensor_count;
    ek_arena_empty(&state->arena);
    ek_trial trial = ek_own_trial(state->crew, state->graph, &state->arena);
    ek_order *whole;
    ek_forest forest;
    int32_t *roots, count = 0;
    EK_TRY(new_orders(&state->arena, 1, tensors, &whole));
    EK_TAKE(&state->arena, roots, tensors);
    EK_TRY(ek_plant_forest(&trial, whole, &forest));
    EK_TRY(ek_simplify(&forest, work_of_best(state) / NEGLIGIBLE / tensors));
    for (int32_t node = 0; node < forest.count; node++)
        if (ek_is_root(&forest, node))
            roots[count++] = node;
    if (count > 2) {
        ek_hypergraph core;
        EK_TRY(ek_graph_of_roots(&forest, roots, count, &state->arena, &core));
        EK_TRY(evolve(state, &core, ticks - ticks / 16));
        if (isinf(state->champion.cost))
            return EK_OK;
        ek_follow(&forest, roots, count, state->champion.pairs);
    }
    EK_TRY(ek_join_the_rest(&forest));
    state->crew->ticks += trial.ticks;
    if (count < tensors)
        EK_TRY(polish(state, whole, EK_WINDOW_WIDTH, ticks / 16));
    keep_if_better(trial.model, tensors, whole, state->best);
    return EK_OK;
}

/* If the order is going to be sliced, half of the budget is left for that. */
static double budget_of(const search *state) {
    const ek_order_request *const request = state->crew->request;
    const double ticks_to_run = work_of_best(state) / ek_products_per_tick(request->dtype) +
                                (double)EK_TICKS_PER_STEP * state->graph->tensor_count;
    return ek_budget(state->crew, ticks_to_run) /
           (ek_count_of(state->best->largest) > request->room ? 2 : 1);
}

/* The rounds are cut so that the last one ends with the budget. */
static ek_status run_rounds(search *state, double share, int64_t start) {
    ek_crew *const crew = state->crew;
    for (;;) {
        const double spent = (double)(crew->ticks - start);
        double ticks = share * budget_of(state) - spent;
        if (ticks < spent / 2)
            return polish(state, state->best, EK_WINDOW_WIDTH, (crew->ticks - start) / 8);
        while (ticks > 6 * spent)
            ticks /= 4;
        EK_TRY(run_round(state, (int64_t)ticks));
        crew->ticks = ek_max(crew->ticks, start + (int64_t)(spent + ticks / 2));
    }
}

static ek_status run_search(search *state, double share) {
    ek_crew *const crew = state->crew;
    const ek_ordering ordering = crew->request->options->ordering;
    const int32_t tensors = state->graph->tensor_count;
    const int64_t start = crew->ticks;
    if (ordering == EK_ORDER_OPTIMAL && tensors > EK_MAX_WINDOW)
        return EK_FAIL(EK_ERROR_UNSUPPORTED,
                       "the optimal order can be found for at most %d operands, not %d: leave the "
                       "ordering to the library",
                       EK_MAX_WINDOW, tensors);
    ek_arena_empty(&crew->arena);
    ek_trial trial = ek_own_trial(crew, state->graph, &crew->arena);
    if (ordering == EK_ORDER_WRITTEN || tensors == 2)
        return ek_order_as_written(&trial, true, state->best);
    EK_TRY(ek_order_greedily(&trial, true, state->best));
    crew->ticks += trial.ticks;
    if (ordering == EK_ORDER_GREEDY)
        return polish(state, state->best, 0, 0);
    if (ordering == EK_ORDER_OPTIMAL || tensors <= MOST_TENSORS_FOR_OPTIMAL)
        return polish(state, state->best, tensors, INT64_MAX);
    EK_TRY(try_quick_methods(state, 8 * trial.ticks));
    state->champion.pairs = malloc((size_t)tensors * sizeof(ek_pair));
    EK_REQUIRE_MEMORY(state->champion.pairs, "the search for an order");
    return run_rounds(state, share, start);
}

ek_status ek_search(ek_crew *crew, const ek_hypergraph *graph, double share, ek_order *best) {
    search state = {crew, graph, best, .champion.pairs = NULL};
    const ek_status status = run_search(&state, share);
    free(state.champion.pairs);
    ek_arena_free(&state.arena);
    return status;
}
