/* The backward sweep: which elements of each node are needed, and which nodes share a pass. A node
 * with several users is needed in the smallest strided box that holds what each of them needs. */
#include "compile/lower/lowering.h"
#include "problem/shape.h"

ek_status ek_resolve_extent(const ek_names *names, int64_t extent, int64_t *value) {
    const ek_monomial monomial = ek_monomial_of(extent);
    *value = monomial.factor;
    for (int i = 0; i < EK_EXTENT_NAMES && monomial.names[i]; i++) {
        int at = 0;
        while (at < names->count && names->names[at] != monomial.names[i])
            at++;
        if (at == names->count)
            return EK_FAIL(
                EK_ERROR_ARGUMENT,
                "the extent %s has no value: only the inputs of a function can give it one",
                ek_format_extent(ek_extent_of_name(monomial.names[i])).text);
        *value = ek_saturating_multiply(*value, names->values[at]);
    }
    return EK_OK;
}

static ek_status resolve_extents(ek_lowering *lowering, const ek_vertex *vertex) {
    const ek_expr *const node = vertex->node;
    bool has_names = false;
    for (int index = 0; index < node->index_count; index++)
        has_names |= ek_is_named(node->extents[index]);
    int64_t *extents = node->extents, elements;
    if (has_names) {
        EK_TAKE(lowering->arena, extents, node->index_count);
        for (int index = 0; index < node->index_count; index++)
            EK_TRY(
                ek_resolve_extent(lowering->setting->names, node->extents[index], &extents[index]));
        if (!ek_checked_product(node->rank, extents, &elements) || elements >> 58)
            return EK_FAIL(EK_ERROR_OVERFLOW, "the shape %s is larger than any memory",
                           ek_format_shape(node->rank, node->extents).text);
    }
    ek_state_of(lowering, vertex)->extents = extents;
    if (node->kind != EK_NODE_VIEW || lowering->setting->is_dry_run)
        return EK_OK;
    for (int axis = 0; axis < node->inputs[0].expr->rank; axis++) {
        const ek_axis_map axis_map = node->inputs[0].axis_maps[axis];
        EK_TRY(ek_check_positions(axis_map,
                                  axis_map.index == EK_NO_INDEX ? 1 : extents[axis_map.index], axis,
                                  ek_state_of(lowering, vertex->inputs[0])->extents[axis]));
    }
    return EK_OK;
}

ek_range ek_mapped_range(ek_axis_map axis_map, const ek_range *ranges, int64_t extent) {
    const ek_range along =
        axis_map.index == EK_NO_INDEX ? (ek_range){0, 1, 1} : ranges[axis_map.index];
    return (ek_range){axis_map.start + (axis_map.start < 0 ? extent : 0) +
                          axis_map.step * along.start,
                      along.count > 1 ? axis_map.step * along.step : 1, along.count};
}

static int64_t last_of(ek_range range) {
    return range.start + (range.count - 1) * range.step;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* A range of no positions is the first to be widened. */
static void widen(ek_range *range, ek_range more) {
    more = more.step > 0 ? more : (ek_range){last_of(more), -more.step, more.count};
    const ek_range have = range->count ? *range : more;
    const int64_t first = ek_min(have.start, more.start),
                  last = ek_max(last_of(have), last_of(more));
    const int64_t step = common_divisor(
        common_divisor(have.count > 1 ? have.step : 0, more.count > 1 ? more.step : 0),
        ek_abs(have.start - more.start));
    *range = (ek_range){first, ek_max(step, 1), step ? (last - first) / step + 1 : 1};
}

/* Where axes are split or merged, it needs all from its first element to its last, filled out to a
 * box. That is one stretch in row-major order. */
void ek_reshape_demand(const ek_lowering *lowering, const ek_vertex *reshape, ek_range *needed) {
    const ek_state *const own = ek_state_of(lowering, reshape);
    const int64_t *const from = ek_state_of(lowering, reshape->inputs[0])->extents;
    const ek_reshape shapes = ek_reshape_of(lowering, reshape);
    for (ek_regrouping axes = {0}; ek_next_regrouping(&shapes, &axes);) {
        if (axes.from_end - axes.from == 1 && axes.to_end - axes.to == 1) {
            needed[axes.from] = own->ranges[axes.to];
            continue;
        }
        int64_t first = 0, last = 0, weight = 1;
        for (int axis = axes.to_end - 1; axis >= axes.to; weight *= own->extents[axis--]) {
            first += weight * own->ranges[axis].start;
            last += weight * last_of(own->ranges[axis]);
        }
        bool has_spread = first < 0 || last >= weight; /* as only a dry run's slice can be */
        for (int axis = axes.from; axis < axes.from_end; axis++) {
            weight /= from[axis];
            const int64_t low = first / weight % from[axis], high = last / weight % from[axis];
            needed[axis] =
                has_spread ? (ek_range){0, 1, from[axis]} : (ek_range){low, 1, high - low + 1};
            has_spread |= low != high;
        }
    }
}

bool ek_is_void(const ek_lowering *lowering, const ek_vertex *vertex) {
    for (int index = vertex->node->rank; index < vertex->node->index_count; index++)
        if (ek_state_of(lowering, vertex)->extents[index] == 0)
            return true;
    return false;
}

/* Starts a vertex's ranges: none of its axes yet, and all of what it reduces. */
static ek_status begin_ranges(ek_lowering *lowering, const ek_vertex *vertex) {
    ek_state *const state = ek_state_of(lowering, vertex);
    if (state->ranges)
        return EK_OK;
    EK_TAKE(lowering->arena, state->ranges, vertex->node->index_count);
    for (int index = vertex->node->rank; index < vertex->node->index_count; index++)
        state->ranges[index] = (ek_range){0, 1, state->extents[index]};
    return EK_OK;
}

static ek_status ask_inputs(ek_lowering *lowering, const ek_vertex *vertex) {
    const ek_expr *const node = vertex->node;
    ek_range needed[EK_MAX_RANK] = {{0}};
    if (node->kind == EK_NODE_RESHAPE)
        ek_reshape_demand(lowering, vertex, needed);
    for (int input = 0; input < node->input_count; input++) {
        ek_state *const state = ek_state_of(lowering, vertex->inputs[input]);
        EK_TRY(begin_ranges(lowering, vertex->inputs[input]));
        for (int axis = 0; axis < node->inputs[input].expr->rank; axis++)
            widen(&state->ranges[axis], node->kind == EK_NODE_RESHAPE
                                            ? needed[axis]
                                            : ek_mapped_range(node->inputs[input].axis_maps[axis],
                                                              ek_state_of(lowering, vertex)->ranges,
                                                              state->extents[axis]));
    }
    return EK_OK;
}

/* Whether an elementwise node takes an input's elements one for one, or it is a constant. */
static bool is_aligned(const ek_expr *node, const ek_expr *input) {
    bool is_same = input->rank == node->rank;
    for (int axis = 0; axis < node->rank && is_same; axis++)
        is_same = input->extents[axis] == node->extents[axis];
    return is_same || input->kind == EK_NODE_CONSTANT;
}

/* Adds what a node brings to a group: itself, and the inputs that the group does not have yet. */
static void count_in(const ek_lowering *lowering, const ek_vertex *vertex,
                     const ek_fused_group *group, ek_fused_group *counts) {
    counts->operations++;
    for (int input = 0; input < vertex->node->input_count; input++) {
        const ek_vertex *const from = vertex->inputs[input];
        if (ek_state_of(lowering, from)->user != group || !is_aligned(vertex->node, from->node))
            *(from->node->kind == EK_NODE_CONSTANT ? &counts->constants : &counts->loads) += 1;
    }
}

/* An elementwise node joins the group that is its only user, if that has room. */
static ek_status find_group(ek_lowering *lowering, const ek_vertex *vertex) {
    ek_state *const state = ek_state_of(lowering, vertex);
    if (state->uses == 1 && state->user) {
        ek_fused_group joined = *state->user;
        joined.loads--;
        count_in(lowering, vertex, state->user, &joined);
        if (joined.operations <= EK_GROUP_OPERATIONS && joined.loads <= EK_MAP_LOADS &&
            joined.constants <= EK_MAP_CONSTANTS) {
            *(state->group = state->user) = joined;
            return EK_OK;
        }
    }
    EK_TAKE(lowering->arena, state->group, 1);
    state->group->root = vertex;
    count_in(lowering, vertex, state->group, state->group);
    return EK_OK;
}

static void count_uses(ek_lowering *lowering, const ek_vertex *vertex) {
    ek_fused_group *const group = ek_state_of(lowering, vertex)->group;
    for (int input = 0; input < vertex->node->input_count; input++) {
        ek_state *const state = ek_state_of(lowering, vertex->inputs[input]);
        ek_fused_group *const user =
            group && is_aligned(vertex->node, vertex->inputs[input]->node) ? group : NULL;
        state->uses += !user || user != state->user;
        state->user = user;
        state->needs_value |= !group;
    }
}

static ek_status resolve_graph(ek_lowering *lowering) {
    const ek_graph *const graph = lowering->setting->graph;
    EK_TAKE(lowering->arena, lowering->states, graph->count);
    for (const ek_vertex *vertex = graph->first; vertex; vertex = vertex->next)
        EK_TRY(resolve_extents(lowering, vertex));
    return EK_OK;
}

ek_status ek_check_bounds(const ek_setting *setting, ek_arena *arena) {
    return resolve_graph(&(ek_lowering){.setting = setting, .arena = arena});
}

ek_status ek_find_demand(ek_lowering *lowering) {
    const ek_graph *const graph = lowering->setting->graph;
    EK_TRY(resolve_graph(lowering));
    ek_state *const root = ek_state_of(lowering, graph->root);
    for (int axis = 0; axis < graph->root->node->rank; axis++)
        if (root->extents[axis] == 0)
            return EK_OK;
    EK_TRY(begin_ranges(lowering, graph->root));
    for (int axis = 0; axis < graph->root->node->rank; axis++)
        root->ranges[axis] = (ek_range){0, 1, root->extents[axis]};
    for (const ek_vertex *vertex = graph->root; vertex; vertex = vertex->previous) {
        if (!ek_state_of(lowering, vertex)->ranges || ek_is_void(lowering, vertex))
            continue;
        EK_TRY(ask_inputs(lowering, vertex));
        if (vertex->node->kind == EK_NODE_MAP)
            EK_TRY(find_group(lowering, vertex));
        count_uses(lowering, vertex);
    }
    return EK_OK;
}
