/* Simulated annealing on a tree, after Kalachev, Panteleev and Yung's TreeSA. A move is a rotation,
 *
 *           parent                 parent
 *           /    \                 /    \
 *        child    c     to      child    b
 *        /   \                  /   \
 *       a     b                a     c
 *
 * which changes only the child and those two steps. It is judged by the ratio of their costs after
 * and before, rather than by the whole tree's, so that small subtrees are kept in order too. */
#include "compile/order/tree.h"

enum { MOVE_TICKS = 30, THRESHOLDS = 256 };

typedef struct {
    ek_tree *tree;
    /* By how much a move may raise the cost, for evenly spread values of a random number. */
    double allowances[THRESHOLDS];
    int32_t *shared; /* room for the legs that a and c have in common */
} walker;

static void set_temperature(walker *walk, double temperature) {
    for (int i = 0; i < THRESHOLDS; i++)
        walk->allowances[i] = exp2(-temperature * log((i + 0.5) / THRESHOLDS));
    walk->tree->trial->ticks += 20 * THRESHOLDS;
}

static void mark(const ek_tree *tree, const ek_node *node, uint32_t stamp) {
    for (const int32_t *leg = node->legs, *const end = leg + node->rank; leg < end; leg++)
        tree->marks[*leg] = stamp;
}

/* What a and c would share, and the part of it that they would sum. */
typedef struct {
    ek_bits shared, summed;
    int32_t count;
    /* The mark of a leg that something else holds too, if any of the shared ones might be such. */
    uint32_t needed;
} meeting;

static meeting meet(const walker *walk, const ek_node *parent, const ek_node *a, const ek_node *b,
                    const ek_node *c) {
    ek_tree *const tree = walk->tree;
    const ek_edge_info *const indices = tree->trial->graph->indices;
    const uint32_t stamp = ++tree->stamp;
    meeting found = {0};
    mark(tree, c, stamp);
    for (const int32_t *leg = a->legs, *const end = leg + a->rank; leg < end; leg++) {
        walk->shared[found.count] = *leg;
        found.count += tree->marks[*leg] == stamp;
    }
    bool has_third_holder = false;
    for (int32_t i = 0; i < found.count; i++) {
        const ek_edge_info *const index = &indices[walk->shared[i]];
        found.shared += index->bits;
        has_third_holder |= index->degree + index->is_open > 2;
    }
    tree->trial->ticks += MOVE_TICKS + a->rank + c->rank;
    found.summed = found.shared;
    if (!has_third_holder)
        return found;
    found.needed = ++tree->stamp;
    mark(tree, b, found.needed);
    mark(tree, parent, found.needed);
    for (int32_t i = 0; i < found.count; i++)
        found.summed -=
            tree->marks[walk->shared[i]] == found.needed ? indices[walk->shared[i]].bits : 0;
    tree->trial->ticks += 10 + b->rank + parent->rank;
    return found;
}

/* The shared legs that are still needed, and then the others of a and of c. */
static ek_status set_legs(const walker *walk, ek_node *child, const ek_node *a, const ek_node *c,
                          meeting found) {
    ek_tree *const tree = walk->tree;
    EK_TRY(ek_reserve_legs(tree, child, a->rank + c->rank + 1));
    int32_t *const legs = child->legs, rank = 0;
    const uint32_t is_shared = ++tree->stamp;
    for (const int32_t *leg = walk->shared; leg < walk->shared + found.count; leg++) {
        legs[rank] = *leg;
        rank += tree->marks[*leg] == found.needed;
        tree->marks[*leg] = is_shared;
    }
    for (const ek_node *from = a; from; from = from == a ? c : NULL)
        for (const int32_t *leg = from->legs, *const end = leg + from->rank; leg < end; leg++) {
            legs[rank] = *leg;
            rank += tree->marks[*leg] != is_shared;
        }
    child->rank = rank;
    tree->trial->ticks += 15 + a->rank + c->rank;
    return EK_OK;
}

static ek_status try_rotation(const walker *walk, ek_node *parent, uint64_t random) {
    const ek_tree *const tree = walk->tree;
    ek_node *const nodes = tree->nodes;
    int side = (int)(random & 1);
    side ^= parent->children[side] < tree->leaves;
    if (parent->children[side] < tree->leaves)
        return EK_OK;
    ek_node *const child = &nodes[parent->children[side]];
    int32_t *const b_link = &child->children[random >> 1 & 1], *const c_link =
                                                                   &parent->children[!side];
    const ek_node *const a = &nodes[child->children[~random >> 1 & 1]], *const b = &nodes[*b_link],
                         *const c = &nodes[*c_link];

    /* The two steps together sum the same indices, whichever of them sums which. */
    const meeting found = meet(walk, parent, a, b, c);
    const ek_bits child_products = a->size + c->size - found.shared;
    const ek_bits parent_products = parent->products + child->products - child->size - found.summed;
    const ek_bits size = child_products - found.summed;
    const ek_node made = {.stored = ek_count_of(size)};
    const double child_cost = ek_cost_of_node(tree, child_products, made.stored, a, c);
    const double parent_cost = ek_cost_of_node(tree, parent_products, parent->stored, &made, b);
    if (child_cost + parent_cost > (child->cost + parent->cost) * walk->allowances[random >> 56])
        return EK_OK;

    EK_TRY(set_legs(walk, child, a, c, found));
    const int32_t lifted = *b_link;
    *b_link = *c_link;
    *c_link = lifted;
    child->size = size;
    child->products = child_products;
    child->stored = made.stored;
    child->cost = child_cost;
    parent->products = parent_products;
    parent->cost = parent_cost;
    return EK_OK;
}

/* Tries a move at every node, from the root down, so that a subtree can sink far in one sweep. */
static ek_status sweep(const walker *walk, int32_t *stack) {
    ek_tree *const tree = walk->tree;
    int32_t depth = 0;
    stack[depth++] = tree->root;
    while (depth > 0) {
        ek_node *const node = &tree->nodes[stack[--depth]];
        EK_TRY(try_rotation(walk, node, ek_draw_bits(tree->trial)));
        for (int side = 0; side < 2; side++) {
            stack[depth] = node->children[side];
            depth += node->children[side] >= tree->leaves;
        }
    }
    tree->trial->ticks += 5 * (int64_t)tree->leaves;
    return ek_check_in(tree->trial);
}

static ek_status anneal(ek_tree *tree, ek_temperatures temperatures) {
    enum { LEAST_TICKS_PER_STAGE = 1 << 16, MOST_STAGES = 64 };
    ek_trial *const trial = tree->trial;
    walker walk = {.tree = tree};
    int32_t *stack;
    EK_TAKE(trial->arena, walk.shared, trial->graph->index_count + 1);
    EK_TAKE(trial->arena, stack, tree->leaves + 1);
    const int64_t start = trial->ticks, length = trial->quota - start;
    const int64_t stages = ek_max(ek_min(length / LEAST_TICKS_PER_STAGE, MOST_STAGES), 2);
    for (int64_t stage = 0; stage < stages && trial->ticks < trial->quota; stage++) {
        const double way = (double)stage / (double)(stages - 1);
        set_temperature(&walk,
                        temperatures.first * pow(temperatures.last / temperatures.first, way));
        while (trial->ticks < start + length / stages * (stage + 1))
            EK_TRY(sweep(&walk, stack));
    }
    return EK_OK;
}

ek_status ek_improve(ek_trial *trial, ek_temperatures temperatures, ek_order *order) {
    const ek_arena before = *trial->arena;
    const int64_t quota = trial->quota;
    ek_tree tree;
    EK_TRY(ek_grow_tree(trial, order, &tree));
    if (tree.nodes) {
        trial->quota -= (quota - trial->ticks) / 10;
        EK_TRY(temperatures.first > 0 ? anneal(&tree, temperatures) : EK_OK);
        trial->quota = quota;
        EK_TRY(ek_refine(&tree, EK_WINDOW_WIDTH));
        EK_TRY(ek_order_of_tree(&tree, order));
    }
    ek_arena_rewind(trial->arena, before);
    return EK_OK;
}
