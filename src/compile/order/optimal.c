/* The best order for a few operands, by dynamic programming over their subsets. Applied to windows
 * of a larger tree, it is a local search that never makes the tree worse. */
#include "compile/order/tree.h"

#include <math.h>
#include <stdlib.h>

/* A gain below this share may be only rounding, and would keep the sweeps going. */
#define LEAST_GAIN 1e-9

/* Some of a window's members, a bit for each. */
typedef uint32_t member_set;

typedef struct {
    /* The products of the extents of the indices that no other member holds, and of those among
     * them that nothing outside the window holds either. */
    double exclusive, summed;
    double stored; /* as ek_tree_stored() */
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
            if (member >= tree->settled && ek_node_cost(tree, member) > highest) {
                highest = ek_node_cost(tree, member);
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

/* Counts each index in the one subset that is exactly its holders. */
static void place_indices(const window *view) {
    const member_set outside = 1u << EK_MAX_WINDOW;
    const ek_tree *const tree = view->tree;
    const ek_node *const root = &tree->nodes[view->inner[0]];
    for (int i = 0; i < root->leg_count; i++)
        tree->marks[root->legs[i].index] = outside;
    for (int member = 0; member < view->count; member++) {
        const ek_node *const node = &tree->nodes[view->members[member]];
        for (int i = 0; i < node->leg_count; i++)
            tree->marks[node->legs[i].index] |= 1u << member;
    }
    for (int member = 0; member < view->count; member++) {
        const ek_node *const node = &tree->nodes[view->members[member]];
        for (int i = 0; i < node->leg_count; i++) {
            const int32_t index = node->legs[i].index;
            const member_set holders = tree->marks[index];
            if (!holders)
                continue;
            const double extent = (double)tree->network->indices[index].extent;
            view->subsets[holders & ~outside].exclusive *= extent;
            view->subsets[holders & ~outside].summed *= holders & outside ? 1 : extent;
            tree->marks[index] = 0;
        }
    }
    for (int i = 0; i < root->leg_count; i++)
        tree->marks[root->legs[i].index] = 0;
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
        const double cost = a->cost + b->cost +
                            ek_step_cost(view->tree, touched / (a->summed * b->summed),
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
            subsets[set].stored = ek_tree_stored(view->tree, view->members[__builtin_ctz(set)]);
            continue;
        }
        const double touched = subsets[all].exclusive / subsets[all ^ set].exclusive;
        subsets[set].stored =
            set == all ? ek_tree_stored(view->tree, view->inner[0]) : touched / subsets[set].summed;
        choose_split(view, set, touched);
        EK_TRY(ek_poll_after(view->tree->poll, 1 << (__builtin_popcount(set) - 1)));
    }
    return EK_OK;
}

/* Joins a subset in its best order, in the inner nodes from *next on. Returns its node. */
static int32_t rebuild(const window *view, member_set set, int *next) {
    if (!(set & (set - 1)))
        return view->members[__builtin_ctz(set)];
    const int32_t node = view->inner[(*next)++];
    const int32_t first = rebuild(view, set ^ view->subsets[set].left, next);
    const int32_t second = rebuild(view, view->subsets[set].left, next);
    ek_tree_join(view->tree, first, second, &view->tree->nodes[node]);
    return node;
}

/* Sets *improved if it does, and otherwise leaves that alone. */
static ek_status improve(window *view, int32_t root, int width, bool *improved) {
    const double cost = open_window(view, root, width);
    if (view->count < 3)
        return EK_OK;
    EK_TRY(solve(view));
    const member_set all = (1u << view->count) - 1;
    if (view->subsets[all].cost < cost * (1 - LEAST_GAIN)) {
        rebuild(view, all, &(int){0});
        *improved = true;
    }
    return EK_OK;
}

static ek_status sweep(window *view, int width, int sweeps) {
    const ek_tree *const tree = view->tree;
    const int32_t root = tree->count - 1;
    if (tree->count - tree->settled < width) /* one window sees all */
        return improve(view, root, width, &(bool){false});
    for (bool improved = true; improved && sweeps > 0; sweeps--) {
        improved = false;
        for (int32_t node = root; node >= tree->settled; node--)
            EK_TRY(improve(view, node, width, &improved));
    }
    return EK_OK;
}

ek_status ek_refine(ek_tree *tree, int width, int sweeps) {
    window view = {.tree = tree, .subsets = calloc((size_t)1 << width, sizeof *view.subsets)};
    EK_REQUIRE_MEMORY(view.subsets, "the search for an order");
    const ek_status status = sweep(&view, width, sweeps);
    free(view.subsets);
    return status;
}
