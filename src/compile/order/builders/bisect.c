/* Multilevel bisection, as in hMETIS: tensors are matched in pairs until few are left, those are
 * cut, and on the way back each level's cut is improved by the moves of Fiduccia and Mattheyses. */
#include "compile/order/builders/bisect.h"

#include "compile/order/heap.h"

enum {
    COARSEST = 24,       /* tensors */
    FIRST_CUTS = 3,      /* that are tried there */
    MOST_PASSES = 4,     /* of moves, on one level */
    MOST_BAD_MOVES = 40, /* in a row, after which a pass ends */
    MOST_HOLDERS = 32    /* an index with more is ignored in matching, since it tells little */
};

typedef struct {
    ek_trial *trial;
    const ek_hypergraph *graph;
    const int32_t *masses; /* how many of the original tensors each one stands for */
    int32_t least_mass;    /* of a side */
    uint8_t *sides;
    int32_t side_masses[2];
    int32_t (*pins)[2]; /* by index: its holders on each side */
    ek_bits *gains;     /* by tensor: by how much moving it would lessen the cut */
    ek_bits cut;
    int32_t *versions; /* by tensor: that of its candidate, or -1 once it has moved in this pass */
    int32_t *moved;
    ek_heap heap;
} level;

ek_status ek_group_tensors(ek_trial *trial, const ek_hypergraph *graph, const int32_t *groups,
                           int32_t group_count, ek_hypergraph *grouped) {
    int32_t *last_index; /* by group: 1 + the latest index that it was found to hold */
    EK_TRY(
        ek_begin_graph(trial->arena, group_count, graph->index_count, graph->leg_count, grouped));
    EK_TAKE(trial->arena, last_index, group_count);
    grouped->tensor_count = group_count;
    for (int32_t index = 0; index < graph->index_count; index++) {
        int32_t *const holders = grouped->holders + grouped->leg_count, degree = 0;
        for (int32_t h = 0; h < graph->indices[index].degree; h++) {
            const int32_t group = groups[ek_holders_of(graph, index)[h]];
            if (group >= 0 && last_index[group] != index + 1)
                last_index[holders[degree++] = group] = index + 1;
        }
        if (degree < 2)
            continue;
        grouped->indices[grouped->index_count++] =
            (ek_edge_info){.bits = graph->indices[index].bits,
                           .first_holder = grouped->leg_count,
                           .degree = degree};
        grouped->leg_count += degree;
        for (int32_t h = 0; h < degree; h++)
            grouped->tensors[holders[h]].rank++;
    }
    for (int32_t group = 0, first = 0; group < group_count; group++) {
        grouped->tensors[group].first_leg = first;
        first += grouped->tensors[group].rank;
        grouped->tensors[group].rank = 0;
    }
    for (int32_t index = 0; index < grouped->index_count; index++)
        for (int32_t h = 0; h < grouped->indices[index].degree; h++) {
            ek_vertex_info *const holder = &grouped->tensors[ek_holders_of(grouped, index)[h]];
            grouped->legs[holder->first_leg + holder->rank++] = index;
        }
    trial->ticks += 200 + 14 * (int64_t)graph->leg_count;
    return ek_check_in(trial);
}

/* What an index adds to the gain of a holder on one side. */
static ek_bits gain_from(const level *at, int32_t index, int side) {
    const int32_t *const pins = at->pins[index];
    return (ek_bits)at->graph->indices[index].bits * ((pins[side] == 1) - (pins[!side] == 0));
}

static ek_status offer(level *at, int32_t tensor) {
    const double score = ek_draw(at->trial) - (double)at->gains[tensor];
    return ek_heap_push(at->trial, &at->heap,
                        (ek_candidate){score, tensor, ++at->versions[tensor]});
}

/* Counts the pins, the cut and the gains afresh, and offers the tensors on the cut. */
static ek_status begin_pass(level *at) {
    const ek_hypergraph *const graph = at->graph;
    at->cut = at->heap.count = at->side_masses[0] = at->side_masses[1] = 0;
    for (int32_t index = 0; index < graph->index_count; index++) {
        int32_t *const pins = at->pins[index];
        pins[0] = pins[1] = 0;
        for (int32_t h = 0; h < graph->indices[index].degree; h++)
            pins[at->sides[ek_holders_of(graph, index)[h]]]++;
        at->cut += pins[0] && pins[1] ? graph->indices[index].bits : 0;
    }
    for (int32_t tensor = 0; tensor < graph->tensor_count; tensor++) {
        const int side = at->sides[tensor];
        bool is_on_cut = false;
        at->side_masses[side] += at->masses[tensor];
        at->gains[tensor] = at->versions[tensor] = 0;
        for (int32_t i = 0; i < graph->tensors[tensor].rank; i++) {
            at->gains[tensor] += gain_from(at, ek_legs_of(graph, tensor)[i], side);
            is_on_cut |= at->pins[ek_legs_of(graph, tensor)[i]][!side] > 0;
        }
        if (is_on_cut)
            EK_TRY(offer(at, tensor));
    }
    at->trial->ticks += 7 * (int64_t)graph->leg_count;
    return ek_check_in(at->trial);
}

static ek_status move(level *at, int32_t tensor) {
    const ek_hypergraph *const graph = at->graph;
    const int from = at->sides[tensor];
    at->cut -= at->gains[tensor];
    at->sides[tensor] = (uint8_t)!from;
    at->side_masses[from] -= at->masses[tensor];
    at->side_masses[!from] += at->masses[tensor];
    at->versions[tensor] = -1;
    for (int32_t i = 0; i < graph->tensors[tensor].rank; i++) {
        const int32_t index = ek_legs_of(graph, tensor)[i];
        const ek_bits before[] = {gain_from(at, index, 0), gain_from(at, index, 1)};
        at->pins[index][from]--;
        at->pins[index][!from]++;
        const ek_bits changes[] = {gain_from(at, index, 0) - before[0],
                                   gain_from(at, index, 1) - before[1]};
        for (int32_t h = 0; h < graph->indices[index].degree && (changes[0] || changes[1]); h++) {
            const int32_t holder = ek_holders_of(graph, index)[h];
            if (at->versions[holder] < 0 || !changes[at->sides[holder]])
                continue;
            at->gains[holder] += changes[at->sides[holder]];
            EK_TRY(offer(at, holder));
        }
    }
    at->trial->ticks += 20 + 20 * (int64_t)graph->tensors[tensor].rank;
    return EK_OK;
}

/* The best tensor that may move, or -1. */
static int32_t next_move(level *at) {
    while (at->heap.count > 0) {
        const ek_candidate next = ek_heap_pop(at->trial, &at->heap);
        if (next.second == at->versions[next.first] &&
            at->side_masses[at->sides[next.first]] - at->masses[next.first] >= at->least_mass)
            return next.first;
    }
    return -1;
}

/* A pass moves each tensor at most once, even uphill, and then goes back to the best cut it saw. */
static ek_status improve(level *at) {
    for (int pass = 0, kept = 1; pass < MOST_PASSES && kept > 0; pass++) {
        EK_TRY(begin_pass(at));
        ek_bits least = at->cut;
        int32_t count = kept = 0;
        for (int32_t tensor; count - kept < MOST_BAD_MOVES && (tensor = next_move(at)) >= 0;) {
            EK_TRY(move(at, at->moved[count++] = tensor));
            if (at->cut < least)
                least = at->cut, kept = count;
        }
        while (count > kept)
            at->sides[at->moved[--count]] ^= 1;
        at->cut = least;
    }
    return EK_OK;
}

/* Grows side 1 from a tensor at random, by the best moves, until it is large enough. */
static ek_status grow_side(level *at) {
    const int32_t count = at->graph->tensor_count;
    memset(at->sides, 0, (size_t)count);
    EK_TRY(begin_pass(at));
    int32_t spare = ek_draw_below(at->trial, count);
    for (int32_t moves = 0; moves + 1 < count && at->side_masses[1] < at->least_mass; moves++) {
        int32_t tensor = next_move(at);
        for (; tensor < 0; spare = (spare + 1) % count)
            tensor = at->sides[spare] ? -1 : spare;
        EK_TRY(move(at, tensor));
    }
    return improve(at);
}

static ek_status cut_coarsest(level *at) {
    const size_t count = (size_t)at->graph->tensor_count;
    uint8_t *const best = at->sides;
    ek_bits least = INT64_MAX;
    EK_TAKE(at->trial->arena, at->sides, count);
    for (int i = 0; i < FIRST_CUTS; i++) {
        EK_TRY(grow_side(at));
        if (at->cut < least)
            memcpy(best, at->sides, count);
        least = ek_min(least, at->cut);
    }
    return EK_OK;
}

/* The neighbour without a group that a tensor is bound to most tightly for its mass, or -1.
 * `ratings` are all 0 before and after. */
static int32_t find_match(const level *at, int32_t tensor, const int32_t *groups, double *ratings) {
    const ek_hypergraph *const graph = at->graph;
    int32_t best = -1;
    double highest = 0;
    for (int round = 0; round < 2; round++) /* to add the ratings up, and then to collect them */
        for (int32_t i = 0; i < graph->tensors[tensor].rank; i++) {
            const int32_t index = ek_legs_of(graph, tensor)[i],
                          degree = graph->indices[index].degree;
            for (int32_t h = 0; h < degree && degree <= MOST_HOLDERS; h++) {
                const int32_t other = ek_holders_of(graph, index)[h];
                if (other == tensor || groups[other] >= 0 ||
                    at->masses[other] + at->masses[tensor] > at->least_mass / 2 + 2)
                    continue;
                if (round == 1 && ratings[other] > highest)
                    highest = ratings[other], best = other;
                ratings[other] = round == 1 ? 0
                                            : ratings[other] + (double)graph->indices[index].bits /
                                                                   (degree - 1) / at->masses[other];
            }
            at->trial->ticks += 5 * ek_min(degree, MOST_HOLDERS);
        }
    return best;
}

/* Matches tensors in a random order. Gives each its group, and each group its mass. */
static ek_status match(const level *at, int32_t *groups, int32_t *masses, int32_t *group_count) {
    const int32_t count = at->graph->tensor_count;
    int32_t *const turns = at->moved;
    double *ratings;
    EK_TAKE(at->trial->arena, ratings, count);
    for (int32_t i = 0; i < count; i++) {
        const int32_t place = ek_draw_below(at->trial, i + 1);
        turns[i] = turns[place];
        turns[place] = i;
        groups[i] = -1;
    }
    *group_count = 0;
    for (const int32_t *tensor = turns; tensor < turns + count; tensor++) {
        if (groups[*tensor] >= 0)
            continue;
        const int32_t partner = find_match(at, *tensor, groups, ratings);
        masses[*group_count] = at->masses[*tensor] + (partner < 0 ? 0 : at->masses[partner]);
        groups[*tensor] = groups[partner < 0 ? *tensor : partner] = (*group_count)++;
    }
    return EK_OK;
}

/* `at` has its first five fields. Each level has at most 7/8 of the tensors, which bounds the
 * depth. */
static ek_status cut_level(level *at) {
    ek_arena *const arena = at->trial->arena;
    const int32_t count = at->graph->tensor_count;
    EK_TAKE(arena, at->pins, at->graph->index_count);
    EK_TAKE(arena, at->gains, count);
    EK_TAKE(arena, at->versions, count);
    EK_TAKE(arena, at->moved, count);
    if (count <= COARSEST)
        return cut_coarsest(at);
    int32_t *groups, *masses, group_count;
    EK_TAKE(arena, groups, count);
    EK_TAKE(arena, masses, count);
    EK_TRY(match(at, groups, masses, &group_count));
    if (group_count > count - count / 8)
        return cut_coarsest(at);

    ek_hypergraph *grouped;
    level *coarse;
    EK_TAKE(arena, grouped, 1);
    EK_TAKE(arena, coarse, 1);
    *coarse = (level){at->trial, grouped, masses, at->least_mass, .sides = NULL};
    EK_TAKE(arena, coarse->sides, group_count);
    const uint8_t *const coarse_sides = coarse->sides;
    EK_TRY(ek_group_tensors(at->trial, at->graph, groups, group_count, grouped));
    EK_TRY(cut_level(coarse));
    for (int32_t tensor = 0; tensor < count; tensor++)
        at->sides[tensor] = coarse_sides[groups[tensor]];
    return improve(at);
}

ek_status ek_bisect(ek_trial *trial, const ek_hypergraph *graph, double least_share,
                    uint8_t *sides) {
    int32_t *masses;
    EK_TAKE(trial->arena, masses, graph->tensor_count);
    for (int32_t tensor = 0; tensor < graph->tensor_count; tensor++)
        masses[tensor] = 1;
    const int32_t least_mass = (int32_t)ek_max((int64_t)(least_share * graph->tensor_count), 1);
    return cut_level(&(level){trial, graph, masses, least_mass, .sides = sides});
}
