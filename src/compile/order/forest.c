/* Joining the roots of a forest, and finding those that are neighbours. */
#include "compile/order/forest.h"

#include "compile/order/heap.h"

enum { JOIN_TICKS = 40, LEG_TICKS = 4, HOLDER_TICKS = 6 };

/* An index with more holders than this makes no neighbours. */
enum { MOST_HOLDERS = 48 };

ek_status ek_plant_forest(ek_trial *trial, ek_order *order, ek_forest *forest) {
    const ek_hypergraph *const graph = trial->graph;
    const int32_t tensors = graph->tensor_count;
    *forest = (ek_forest){trial,
                          graph,
                          order,
                          tensors,
                          .pool_used = graph->leg_count,
                          .pool_capacity = 3 * graph->leg_count + tensors};
    EK_TAKE(trial->arena, forest->nodes, 2 * tensors);
    EK_TAKE(trial->arena, forest->node_marks, 2 * tensors);
    EK_TAKE(trial->arena, forest->pool, forest->pool_capacity);
    EK_TAKE(trial->arena, forest->spare_pool, forest->pool_capacity);
    EK_TAKE(trial->arena, forest->holders, graph->leg_count);
    EK_TAKE(trial->arena, forest->holder_counts, graph->index_count);
    EK_TAKE(trial->arena, forest->listed, graph->index_count);
    EK_TAKE(trial->arena, forest->index_marks, graph->index_count);
    memcpy(forest->pool, graph->legs, (size_t)graph->leg_count * sizeof *graph->legs);
    memcpy(forest->holders, graph->holders, (size_t)graph->leg_count * sizeof *graph->legs);
    for (int32_t i = 0; i < tensors; i++) {
        const ek_vertex_info *const tensor = &graph->tensors[i];
        forest->nodes[i] = (ek_forest_node){tensor->first_leg, tensor->rank, i, tensor->size};
    }
    for (int32_t i = 0; i < graph->index_count; i++) {
        forest->listed[i] = graph->indices[i].degree;
        forest->holder_counts[i] = graph->indices[i].degree + graph->indices[i].is_open;
    }
    order->cost = 0;
    order->largest = 0;
    trial->ticks += 500 + 3 * (int64_t)forest->pool_capacity;
    return EK_OK;
}

/* Union-find, with path halving. */
static int32_t root_of(ek_forest_node *nodes, int32_t node) {
    while (nodes[node].ancestor != node)
        node = nodes[node].ancestor = nodes[nodes[node].ancestor].ancestor;
    return node;
}

const int32_t *ek_list_holders(ek_forest *forest, int32_t index) {
    int32_t *const list = forest->holders + forest->graph->indices[index].first_holder;
    const int32_t listed = forest->listed[index], stamp = ++forest->stamp;
    int32_t count = 0;
    for (int32_t i = 0; i < listed; i++) {
        const int32_t root = root_of(forest->nodes, list[i]);
        if (forest->node_marks[root] != stamp)
            list[count++] = root;
        forest->node_marks[root] = stamp;
    }
    forest->listed[index] = count;
    forest->trial->ticks += HOLDER_TICKS * (int64_t)listed;
    return list;
}

static void compact_pool(ek_forest *forest) {
    int32_t *const fresh = forest->spare_pool, used = 0;
    for (int32_t node = 0; node < forest->count; node++) {
        ek_forest_node *const at = &forest->nodes[node];
        if (!ek_is_root(forest, node))
            continue;
        memcpy(fresh + used, forest->pool + at->first_leg, (size_t)at->rank * sizeof *fresh);
        at->first_leg = used;
        used += at->rank;
    }
    forest->spare_pool = forest->pool;
    forest->pool = fresh;
    forest->pool_used = used;
}

static double stored_elements(const ek_forest *forest, int32_t node) {
    const ek_hypergraph *const graph = forest->graph;
    const bool is_stored = node < graph->tensor_count
                               ? graph->tensors[node].is_stored
                               : node < 2 * graph->tensor_count - 2 || graph->stores_result;
    return is_stored ? ek_count_of(forest->nodes[node].size) : 0;
}

static void record(ek_forest *forest, int32_t left, int32_t right, ek_bits products) {
    const ek_cost_model *const model = forest->trial->model;
    ek_order *const order = forest->order;
    const int32_t joined = forest->count++;
    forest->latest_products = products;
    const double elements = stored_elements(forest, joined);
    const double stored = isinf(model->room) ? 0
                                             : elements + stored_elements(forest, left) +
                                                   stored_elements(forest, right);
    order->pairs[joined - forest->graph->tensor_count] = (ek_pair){{left, right}};
    order->cost += ek_step_cost(model, ek_count_of(products), elements, stored);
    order->largest = ek_max(order->largest, elements > 0 ? forest->nodes[joined].size : 0);
}

int32_t ek_join(ek_forest *forest, int32_t left, int32_t right) {
    ek_forest_node *const a = &forest->nodes[left], *const b = &forest->nodes[right];
    if (forest->pool_used + a->rank + b->rank > forest->pool_capacity)
        compact_pool(forest);
    const ek_edge_info *const indices = forest->graph->indices;
    const int32_t *const a_legs = forest->pool + a->first_leg, *const b_legs =
                                                                   forest->pool + b->first_leg;
    int32_t *const legs = forest->pool + forest->pool_used, *const marks = forest->index_marks;
    const int32_t stamp = ++forest->stamp, joined = forest->count;
    int32_t rank = 0;
    ek_bits shared = 0, summed = 0;
    for (int32_t i = 0; i < b->rank; i++)
        marks[b_legs[i]] = stamp;
    for (int32_t i = 0; i < a->rank; i++) {
        const int32_t index = a_legs[i];
        if (marks[index] != stamp) {
            legs[rank++] = index;
            continue;
        }
        shared += indices[index].bits;
        if (--forest->holder_counts[index] == 1) {
            forest->holder_counts[index] = 0;
            summed += indices[index].bits;
        }
    }
    for (int32_t i = 0; i < b->rank; i++)
        if (forest->holder_counts[b_legs[i]] > 0)
            legs[rank++] = b_legs[i];
    const ek_bits products = a->size + b->size - shared;
    forest->nodes[joined] = (ek_forest_node){forest->pool_used, rank, joined, products - summed};
    forest->pool_used += rank;
    a->ancestor = b->ancestor = joined;
    forest->trial->ticks += JOIN_TICKS + (int64_t)LEG_TICKS * (a->rank + b->rank) / 2;
    record(forest, left, right, products);
    return joined;
}

ek_status ek_new_neighbours(const ek_forest *forest, ek_neighbours *neighbours) {
    EK_TAKE(forest->trial->arena, neighbours->list, forest->graph->tensor_count);
    EK_TAKE(forest->trial->arena, neighbours->places, 2 * forest->graph->tensor_count);
    return EK_OK;
}

/* Takes the indices that are too crowded to make neighbours out of the pairs that share them. */
static void discount_crowded(ek_forest *forest, int32_t root, ek_neighbour *list, int32_t count) {
    const int32_t stamp = ++forest->stamp;
    for (int32_t i = 0; i < forest->nodes[root].rank; i++)
        if (ek_roots_holding(forest, ek_root_legs(forest, root)[i]) > MOST_HOLDERS)
            forest->index_marks[ek_root_legs(forest, root)[i]] = stamp;
    for (ek_neighbour *at = list; at < list + count; at++) {
        const int32_t *const legs = ek_root_legs(forest, at->root),
                             rank = forest->nodes[at->root].rank;
        for (int32_t i = 0; i < rank; i++)
            if (forest->index_marks[legs[i]] == stamp) {
                at->products -= forest->graph->indices[legs[i]].bits;
                at->size -= forest->graph->indices[legs[i]].bits;
            }
        forest->trial->ticks += rank;
    }
}

int32_t ek_find_neighbours(ek_forest *forest, int32_t root, ek_neighbours *neighbours) {
    const ek_forest_node *const nodes = forest->nodes;
    ek_neighbour *const list = neighbours->list;
    int32_t count = 0;
    bool has_crowded = false;
    for (int32_t i = 0; i < nodes[root].rank; i++) {
        const int32_t index = ek_root_legs(forest, root)[i], held = ek_roots_holding(forest, index);
        has_crowded |= held > MOST_HOLDERS;
        if (held > MOST_HOLDERS)
            continue;
        const int32_t *const holders = ek_list_holders(forest, index);
        const ek_bits bits = forest->graph->indices[index].bits;
        for (const int32_t *other = holders; other < holders + held; other++) {
            if (*other == root)
                continue;
            int32_t *const place = &neighbours->places[*other];
            if (*place >= count || list[*place].root != *other) {
                const ek_bits both = nodes[root].size + nodes[*other].size;
                list[ *place = count++] = (ek_neighbour){*other, both, both};
            }
            list[*place].products -= bits;
            list[*place].size -= forest->holder_counts[index] == 2 ? 2 * bits : bits;
        }
    }
    if (has_crowded)
        discount_crowded(forest, root, list, count);
    return count;
}

ek_status ek_join_the_rest(ek_forest *forest) {
    ek_trial *const trial = forest->trial;
    ek_heap roots = {0};
    for (int32_t node = 0; node < forest->count && !ek_is_over(forest); node++)
        if (ek_is_root(forest, node))
            EK_TRY(ek_heap_push(trial, &roots,
                                (ek_candidate){(double)forest->nodes[node].size, node, 0}));
    while (!ek_is_over(forest)) {
        EK_TRY(ek_check_in(trial));
        const int32_t smallest = ek_heap_pop(trial, &roots).first;
        const int32_t joined = ek_join(forest, smallest, ek_heap_pop(trial, &roots).first);
        EK_TRY(ek_heap_push(trial, &roots,
                            (ek_candidate){(double)forest->nodes[joined].size, joined, 0}));
    }
    return EK_OK;
}

ek_status ek_graph_of_roots(ek_forest *forest, const int32_t *roots, int32_t count, ek_arena *arena,
                            ek_hypergraph *graph) {
    const ek_hypergraph *const whole = forest->graph;
    int32_t legs = 0, *renamed, *old_numbers;
    for (int32_t i = 0; i < count; i++)
        legs += forest->nodes[roots[i]].rank;
    EK_TRY(ek_begin_graph(arena, count, legs, legs, graph));
    EK_TAKE(arena, renamed, legs);
    EK_TAKE(arena, old_numbers, legs);
    /* For the time being, an index's mark is its new number, as ~number so that it is no stamp. */
    int32_t *const marks = forest->index_marks;
    for (const int32_t *root = roots; root < roots + count; root++) {
        const int32_t rank = forest->nodes[*root].rank;
        for (int32_t i = 0; i < rank; i++) {
            const int32_t index = ek_root_legs(forest, *root)[i];
            if (marks[index] >= 0) {
                marks[index] = ~graph->index_count;
                old_numbers[graph->index_count] = index;
                graph->indices[graph->index_count] = whole->indices[index];
                graph->indices[graph->index_count++].degree = 0;
            }
            renamed[i] = ~marks[index];
        }
        ek_add_tensor(graph, renamed, rank,
                      *root >= whole->tensor_count || whole->tensors[*root].is_stored);
    }
    for (int32_t i = 0; i < graph->index_count; i++) {
        graph->indices[i].is_open =
            forest->holder_counts[old_numbers[i]] > graph->indices[i].degree;
        marks[old_numbers[i]] = 0;
    }
    graph->stores_result = whole->stores_result || forest->count + count < 2 * whole->tensor_count;
    ek_end_graph(graph);
    forest->trial->ticks += 4 * (int64_t)LEG_TICKS * legs;
    return EK_OK;
}

int32_t ek_follow(ek_forest *forest, const int32_t *roots, int32_t count, const ek_pair *pairs) {
    const int32_t first_result = forest->count;
    for (const ek_pair *pair = pairs; pair < pairs + count - 1; pair++) {
        int32_t nodes[2];
        for (int side = 0; side < 2; side++) {
            const int32_t operand = pair->operands[side];
            nodes[side] = operand >= count ? first_result + operand - count
                          : roots          ? roots[operand]
                                           : operand;
        }
        ek_join(forest, nodes[0], nodes[1]);
    }
    return count > 1 ? forest->count - 1 : roots ? roots[0] : 0;
}
