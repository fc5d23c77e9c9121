/* The best order for a few operands, by dynamic programming over their subsets. Applied to windows
 * of a larger tree, it is a local search that never makes the tree worse. */
#include "compile/order/tree.h"

/* A node's cost is rounded by less than this share, so a smaller gain may be none. */
#define LEAST_GAIN 1e-4

/* The members' holders of an index have this bit too if something outside the window needs it. */
#define OUTSIDE (1u << EK_MAX_WINDOW)

/* Some of a window's members, a bit for each. */
typedef uint32_t member_set;

typedef struct {
    /* The products of the extents of the indices that no other member holds, and of those among
     * them that nothing outside the window holds either. */
    double exclusive, summed;
    double stored; /* as in an ek_node */
    double cost;   /* of the best way to contract these members */
    member_set left;
} subset;

/* A node, some of its descendants, and the subtrees that hang from them. */
typedef struct {
    ek_tree *tree;
    int count;
    int32_t members[EK_MAX_WINDOW];
    int32_t inner[EK_MAX_WINDOW]; /* the count - 1 nodes that join them, the root first */
    subset *subsets;
    member_set *holders; /* by index; all 0 between uses */
} window;

/* Grows a window downwards, dearest step first. Returns the cost of the steps in it. */
static double open_window(window *view, int32_t root, int width) {
    const ek_tree *const tree = view->tree;
    double cost = 0;
    view->members[0] = root;
    for (view->count = 1; view->count < width; view->count++) {
        int dearest = -1;
        double highest = -1;
        for (int i = 0; i < view->count; i++) {
            const int32_t member = view->members[i];
            if (member >= tree->leaves && tree->nodes[member].cost > highest) {
                highest = tree->nodes[member].cost;
                dearest = i;
            }
        }
        if (dearest < 0)
            break;
        const int32_t node = view->inner[view->count - 1] = view->members[dearest];
        view->members[dearest] = tree->nodes[node].children[0];
        view->members[view->count] = tree->nodes[node].children[1];
        cost += highest;
    }
    return cost;
}

/* Sets `holders` for the window's indices, or with `clears` gives them 0 again. */
static void mark_holders(const window *view, bool clears) {
    for (int member = 0; member <= view->count; member++) {
        const bool is_root = member == view->count;
        const ek_node *const node =
            &view->tree->nodes[is_root ? view->inner[0] : view->members[member]];
        const member_set bit = is_root ? OUTSIDE : 1u << member;
        for (const int32_t *leg = node->legs; leg < node->legs + node->rank; leg++)
            view->holders[*leg] = clears ? 0 : view->holders[*leg] | bit;
        view->tree->trial->ticks += 3 * (int64_t)node->rank;
    }
}

/* Counts each index in the one subset that is exactly its holders, when the first of them has it.
 */
static void place_indices(const window *view) {
    for (int member = 0; member < view->count; member++) {
        const ek_node *const node = &view->tree->nodes[view->members[member]];
        for (const int32_t *leg = node->legs; leg < node->legs + node->rank; leg++) {
            const member_set holders = view->holders[*leg];
            if (__builtin_ctz(holders) != member)
                continue;
            const double extent = view->tree->trial->graph->indices[*leg].extent;
            view->subsets[holders & ~OUTSIDE].exclusive *= extent;
            view->subsets[holders & ~OUTSIDE].summed *= holders & OUTSIDE ? 1 : extent;
        }
    }
}

/* Sets every subset's `exclusive` and `summed`: each takes in those of the subsets within it. */
static void weigh_subsets(const window *view) {
    subset *const subsets = view->subsets;
    const member_set all = (1u << view->count) - 1;
    for (member_set set = 0; set <= all; set++)
        subsets[set] = (subset){.exclusive = 1, .summed = 1};
    place_indices(view);
    for (member_set bit = 1; bit <= all; bit *= 2)
        for (member_set set = bit; set <= all; set = (set + 1) | bit) {
            subsets[set].exclusive *= subsets[set ^ bit].exclusive;
            subsets[set].summed *= subsets[set ^ bit].summed;
        }
}

/* The last step of a subset runs over the indices that it touches, less those summed before. */
static void choose_split(const window *view, member_set set, double touched) {
    subset *const whole = &view->subsets[set];
    const member_set rest = set & (set - 1); /* the first member stays on the right */
    double best = INFINITY;
    whole->left = rest;
    for (member_set left = rest; left; left = (left - 1) & rest) {
        const subset *const a = &view->subsets[left], *const b = &view->subsets[set ^ left];
        if (a->cost + b->cost >= best)
            continue;
        const double cost =
            a->cost + b->cost +
            ek_step_cost(view->tree->trial->model, touched / (a->summed * b->summed), whole->stored,
                         whole->stored + a->stored + b->stored);
        if (cost < best) {
            best = cost;
            whole->left = left;
        }
    }
    whole->cost = best;
}

/* Finds the best way to join each subset of the members. */
static ek_status solve(const window *view) {
    subset *const subsets = view->subsets;
    const member_set all = (1u << view->count) - 1;
    weigh_subsets(view);
    for (member_set set = 1; set <= all; set++) {
        if (!(set & (set - 1))) {
            subsets[set].stored = view->tree->nodes[view->members[__builtin_ctz(set)]].stored;
            continue;
        }
        const double touched = subsets[all].exclusive / subsets[all ^ set].exclusive;
        subsets[set].stored =
            set == all ? view->tree->nodes[view->inner[0]].stored : touched / subsets[set].summed;
        choose_split(view, set, touched);
        view->tree->trial->ticks += 20 + (3 << (__builtin_popcount(set) - 1));
        EK_TRY(ek_check_in(view->tree->trial));
    }
    return EK_OK;
}

/* Makes a node the contraction of its children, which are the members in `set`. */
static ek_status join(const window *view, member_set set, ek_node *node) {
    ek_tree *const tree = view->tree;
    const ek_node *const left = &tree->nodes[node->children[0]],
                         *const right = &tree->nodes[node->children[1]];
    const uint32_t stamp = ++tree->stamp;
    EK_TRY(ek_reserve_legs(tree, node, left->rank + right->rank));
    node->size = node->products = node->rank = 0;
    for (const ek_node *from = left; from; from = from == left ? right : NULL)
        for (const int32_t *leg = from->legs; leg < from->legs + from->rank; leg++) {
            if (tree->marks[*leg] == stamp)
                continue;
            tree->marks[*leg] = stamp;
            const ek_bits bits = tree->trial->graph->indices[*leg].bits;
            node->products += bits;
            if (view->holders[*leg] & ~set) {
                node->legs[node->rank++] = *leg;
                node->size += bits;
            }
        }
    node->stored = node == &tree->nodes[view->inner[0]] ? node->stored : ek_count_of(node->size);
    node->cost = ek_cost_of_node(tree, node->products, node->stored, left, right);
    return EK_OK;
}

/* Joins a subset in its best order, in the inner nodes from *next on, and gives its node. */
static ek_status rebuild(const window *view, member_set set, int *next, int32_t *number) {
    if (!(set & (set - 1))) {
        *number = view->members[__builtin_ctz(set)];
        return EK_OK;
    }
    ek_node *const node = &view->tree->nodes[ *number = view->inner[(*next)++]];
    EK_TRY(rebuild(view, set ^ view->subsets[set].left, next, &node->children[0]));
    EK_TRY(rebuild(view, view->subsets[set].left, next, &node->children[1]));
    return join(view, set, node);
}

/* Rebuilds a window if that gains more than a share of its cost, and then sets *improved. */
static ek_status improve(window *view, int32_t root, int width, double least_gain, bool *improved) {
    const double cost = open_window(view, root, width);
    if (view->count < 3)
        return EK_OK;
    mark_holders(view, false);
    EK_TRY(solve(view));
    const member_set all = (1u << view->count) - 1;
    if (view->subsets[all].cost < cost * (1 - least_gain)) {
        EK_TRY(rebuild(view, all, &(int){0}, &root));
        *improved = true;
    }
    mark_holders(view, true);
    return EK_OK;
}

/* The nodes that cost most come first: all those above a level, which then falls. */
ek_status ek_refine(ek_tree *tree, int width) {
    enum { LEVELS = 4, FALL = 8 };
    ek_trial *const trial = tree->trial;
    window view = {.tree = tree};
    EK_TAKE(trial->arena, view.subsets, 1 << ek_min(width, tree->leaves));
    EK_TAKE(trial->arena, view.holders, trial->graph->index_count);
    if (tree->leaves <= width)
        return improve(&view, tree->root, width, -LEAST_GAIN, &(bool){false});
    double share = 1.0 / FALL;
    for (int level = 0; level < LEVELS && trial->ticks < trial->quota;) {
        const double least = share * ek_tree_cost(tree);
        bool improved = false;
        for (int32_t node = tree->root; node >= tree->leaves && trial->ticks < trial->quota;
             node--) {
            const ek_node *const at = &tree->nodes[node];
            if (at->cost + tree->nodes[at->children[0]].cost + tree->nodes[at->children[1]].cost >=
                least)
                EK_TRY(improve(&view, node, width, LEAST_GAIN, &improved));
        }
        level += !improved;
        share /= improved ? 1 : FALL;
    }
    return EK_OK;
}
