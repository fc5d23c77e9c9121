/* Choosing the pairs: following the caller's path, and searching wherever it leaves a choice. With
 * no path, all the inputs are one step of it. */
#include "compile/order/tree.h"

#include <math.h>
#include <stdlib.h>

/* The search's bounds are counts and not times, so that an order never depends on the machine. */
enum {
    MOST_OPERANDS_FOR_OPTIMAL = 10,
    MOST_GREEDY_VARIANTS = 32,
    MOST_PAIRS_CONSIDERED = 1 << 19, /* by all the variants together; each looks at n^2 */
    PRODUCTS_PER_PAIR = 256,         /* the arithmetic that takes as long as looking at one pair */
    WINDOW_WIDTH = 8,
    MOST_SWEEPS = 4
};

/* Keeps the best of the greedy variants. It stops when it has taken as long as that one would. */
static ek_status join_by_best_variant(ek_tree *tree, const int32_t *operands, int count) {
    const double pairs = (double)count * count;
    double least = INFINITY;
    int best = 0, variant = 0;
    do {
        tree->count = tree->settled;
        EK_TRY(ek_join_greedily(tree, operands, count, variant));
        const double cost = ek_tree_cost(tree);
        if (cost < least) {
            least = cost;
            best = variant;
        }
        variant++;
    } while (variant < MOST_GREEDY_VARIANTS && variant * pairs < MOST_PAIRS_CONSIDERED &&
             variant * pairs * PRODUCTS_PER_PAIR < least);
    if (best == variant - 1)
        return EK_OK;
    tree->count = tree->settled;
    return ek_join_greedily(tree, operands, count, best);
}

/* Joins two or more operands in new nodes, whose root is the last. */
static ek_status search(ek_tree *tree, const int32_t *operands, int count, ek_ordering ordering) {
    if (count == 2 || ordering == EK_ORDER_WRITTEN) {
        for (int32_t i = 1, joined = operands[0]; i < count; i++)
            joined = ek_tree_add(tree, joined, operands[i]);
        return EK_OK;
    }
    if (ordering == EK_ORDER_OPTIMAL && count > EK_MAX_WINDOW)
        return EK_FAIL(EK_ERROR_UNSUPPORTED,
                       "the optimal order can be found for at most %d operands, not %d: leave the "
                       "ordering to the library",
                       EK_MAX_WINDOW, count);
    if (ordering == EK_ORDER_GREEDY && isinf(tree->room)) /* only refining can heed the room */
        return ek_join_greedily(tree, operands, count, 0);
    if (ordering == EK_ORDER_OPTIMAL || count <= MOST_OPERANDS_FOR_OPTIMAL) {
        EK_TRY(ek_join_greedily(tree, operands, count, 0));
        return ek_refine(tree, count, 1);
    }
    EK_TRY(join_by_best_variant(tree, operands, count));
    return ek_refine(tree, WINDOW_WIDTH, MOST_SWEEPS);
}

/* What is known of a node once its subtree is final. */
typedef struct {
    double peak;    /* the most elements stored at one time while it is computed */
    int32_t number; /* as an operand of the pairs */
} verdict;

typedef struct {
    ek_tree tree;
    ek_ordering ordering;
    int live_count, pair_count;
    int32_t *live;     /* the list that a path's positions are in */
    int32_t *operands; /* the nodes of one step; also a stack, for walking them */
    int32_t *walk;     /* that step's new nodes, parents first */
    verdict *verdicts;
    ek_pair *pairs;
} follower;

/* The child to compute first is the one that frees more when it is done (Sethi and Ullman). */
static int hungrier_child(const follower *path, const int32_t children[2]) {
    return path->verdicts[children[1]].peak - ek_tree_stored(&path->tree, children[1]) >
           path->verdicts[children[0]].peak - ek_tree_stored(&path->tree, children[0]);
}

/* Lists the new nodes so that, read backwards, each follows its children, and the hungrier
 * child's whole subtree comes before the other's. Returns how many there are. */
static int walk_new_nodes(follower *path) {
    const ek_tree *const tree = &path->tree;
    int count = 0, depth = 0;
    path->operands[depth++] = tree->count - 1;
    while (depth > 0) {
        const int32_t node = path->operands[--depth];
        if (node < tree->settled)
            continue;
        path->walk[count++] = node;
        const int32_t *const children = tree->nodes[node].children;
        const int early = hungrier_child(path, children);
        path->operands[depth++] = children[early];
        path->operands[depth++] = children[!early];
    }
    return count;
}

static void find_peak(follower *path, int32_t node) {
    const ek_tree *const tree = &path->tree;
    const int32_t *const children = tree->nodes[node].children;
    const int early = hungrier_child(path, children);
    const double waiting = ek_tree_stored(tree, children[early]);
    const double joining = ek_tree_stored(tree, children[!early]) + ek_tree_stored(tree, node);
    path->verdicts[node].peak =
        fmax(path->verdicts[children[early]].peak,
             waiting + fmax(path->verdicts[children[!early]].peak, joining));
}

/* Adds the new nodes to the pairs, in the sequence that stores least. The first walk is only to
 * learn their peaks, which direct the second. */
static void settle(follower *path) {
    for (int i = walk_new_nodes(path) - 1; i >= 0; i--)
        find_peak(path, path->walk[i]);
    for (int i = walk_new_nodes(path) - 1; i >= 0; i--) {
        const int32_t *const children = path->tree.nodes[path->walk[i]].children;
        path->pairs[path->pair_count] =
            (ek_pair){{path->verdicts[children[0]].number, path->verdicts[children[1]].number}};
        path->verdicts[path->walk[i]].number = path->tree.network->inputs + path->pair_count++;
    }
    path->tree.settled = path->tree.count;
}

/* Contracts the first `count` of `operands`, and puts the result at the end of the list. */
static ek_status contract_operands(follower *path, int count) {
    int32_t result = path->operands[0];
    if (count > 1) {
        EK_TRY(search(&path->tree, path->operands, count, path->ordering));
        settle(path);
        result = path->tree.count - 1;
    }
    path->live[path->live_count++] = result;
    return EK_OK;
}

/* Moves a step's operands out of the list. */
static ek_status take_operands(follower *path, const ek_path_step *step, int number) {
    enum { TAKEN = -1 };
    for (int i = 0; i < step->count; i++) {
        const int32_t position = step->positions[i];
        if (position < 0 || position >= path->live_count)
            return EK_FAIL(EK_ERROR_ARGUMENT,
                           "step %d of the path names position %d, but the operands left are at 0 "
                           "to %d",
                           number, position, path->live_count - 1);
        if (path->live[position] == TAKEN)
            return EK_FAIL(EK_ERROR_ARGUMENT, "step %d of the path names position %d twice", number,
                           position);
        path->operands[i] = path->live[position];
        path->live[position] = TAKEN;
    }
    int kept = 0;
    for (int i = 0; i < path->live_count; i++)
        if (path->live[i] != TAKEN)
            path->live[kept++] = path->live[i];
    path->live_count = kept;
    return EK_OK;
}

static ek_status follow(follower *path, const ek_options *options) {
    const int inputs = path->tree.network->inputs;
    for (int input = 0; input < inputs; input++)
        path->live[input] = path->operands[input] = path->verdicts[input].number = input;
    if (options->path_length == 0)
        return contract_operands(path, inputs);

    path->live_count = inputs;
    for (int i = 0; i < options->path_length; i++) {
        EK_TRY(take_operands(path, &options->path[i], i));
        EK_TRY(contract_operands(path, options->path[i].count));
    }
    if (path->live_count > 1)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the path leaves %d operands, and must leave one",
                       path->live_count);
    return EK_OK;
}

ek_status ek_network_order(const ek_network *network, const ek_options *options, double room,
                           ek_poll *poll, ek_pair *pairs) {
    const size_t inputs = (size_t)network->inputs;
    follower path = {.ordering = options->ordering,
                     .live = calloc(inputs, sizeof *path.live),
                     .operands = calloc(inputs, sizeof *path.operands),
                     .walk = calloc(inputs, sizeof *path.walk),
                     .verdicts = calloc(2 * inputs, sizeof *path.verdicts),
                     .pairs = pairs};
    ek_status status = ek_tree_create(network, room, &path.tree);
    path.tree.poll = poll;
    if (status == EK_OK)
        status = path.live && path.operands && path.walk && path.verdicts
                     ? follow(&path, options)
                     : EK_OUT_OF_MEMORY("the search for an order");
    ek_tree_free(&path.tree);
    free(path.live);
    free(path.operands);
    free(path.walk);
    free(path.verdicts);
    return status;
}
