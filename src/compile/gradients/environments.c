/* The order of the steps: up the tree and down again, with slices and checkpoints.
 *
 * If the network is sliced, the tree hangs from a tensor that has a sliced index. The nodes with
 * such a tensor below them are its core, and the subtrees that hang from the core are its twigs:
 *
 *     up each twig
 *     for each slice: up the core and down it, adding to what goes down into each twig
 *     down each twig
 *
 * The way down reads what went up. If there is too much of that to keep, a node near the middle is
 * made a checkpoint: only its own intermediate is kept while the part above it is done, and then
 * the part below goes up a second time. Each halving of the memory so costs half a forward pass. */
#include "compile/gradients/edges.h"
#include "compile/gradients/root.h"

#include <math.h>

/* An operand of the tree, with the edge above it. */
typedef struct {
    ek_message up, down;
    int32_t below[2], sibling;
    int32_t first;  /* the lowest number of a pair in its subtree */
    int32_t wanted; /* how many environments are in that */
    bool is_in_core;
    bool is_given; /* `up` exists: it is a tensor, a checkpoint or the top of a twig */
    /* For the part that is being scheduled: `up` is needed, and the bytes kept in the subtree. */
    bool goes_up;
    double kept;
} node;

typedef struct {
    ek_emitter out;
    node *nodes;
    int32_t inputs, root;
    /* The pairs from one node down to those that are given, each before those below it. */
    int32_t *part, part_size;
} reversal;

static bool is_wanted(const ek_message *environment) {
    return environment->operand.ref.buffer != NULL;
}

/* Lists the part below a node, with what its way down needs. Returns the bytes to be kept. */
static double list_part(reversal *all, int32_t top, bool top_goes_up) {
    node *const nodes = all->nodes;
    all->part_size = 0;
    for (int32_t number = top; number >= nodes[top].first; number--) {
        node *const at = &nodes[number];
        if (at->is_given) {
            at->kept = 0;
            number = at->first;
            continue;
        }
        all->part[all->part_size++] = number;
        at->goes_up = number == top ? top_goes_up : at->goes_up;
        for (int side = 0; side < 2; side++)
            nodes[at->below[side]].goes_up = at->goes_up || nodes[at->below[!side]].wanted > 0;
    }
    for (int32_t i = all->part_size - 1; i >= 0; i--) {
        node *const at = &nodes[all->part[i]];
        at->kept = nodes[at->below[0]].kept + nodes[at->below[1]].kept;
        if (i > 0 && nodes[at->sibling].wanted > 0)
            at->kept += (double)at->up.bytes;
    }
    return nodes[top].kept;
}

static ek_status go_up(const reversal *all) {
    for (int32_t i = all->part_size - 1; i >= 0; i--) {
        node *const at = &all->nodes[all->part[i]];
        if (at->goes_up)
            EK_TRY(ek_add_message(&all->out, &all->nodes[at->below[0]].up,
                                  &all->nodes[at->below[1]].up, &at->up));
    }
    return EK_OK;
}

static ek_status go_down(const reversal *all) {
    for (int32_t i = 0; i < all->part_size; i++) {
        node *const at = &all->nodes[all->part[i]];
        for (int side = 0; side < 2; side++)
            if (all->nodes[at->below[side]].wanted > 0)
                EK_TRY(ek_add_message(&all->out, &at->down, &all->nodes[at->below[!side]].up,
                                      &all->nodes[at->below[side]].down));
    }
    return EK_OK;
}

/* The node of the part that leaves the least to keep: itself, and the more of what is above it and
 * what is below. Returns -1 if none leaves less than the whole. */
static int32_t choose_checkpoint(const reversal *all) {
    const double whole = all->nodes[all->part[0]].kept;
    int32_t best = -1;
    double least = whole;
    for (int32_t i = 1; i < all->part_size; i++) {
        const node *const at = &all->nodes[all->part[i]];
        const double below = all->nodes[at->below[0]].kept + all->nodes[at->below[1]].kept;
        const double left = (double)at->up.bytes + fmax(below, whole - at->kept);
        if (left < least)
            least = left, best = all->part[i];
    }
    return best;
}

/* Makes all the environments below a node, whose `down` exists, and perhaps its `up`. */
static ek_status reverse(reversal *all, int32_t top, bool goes_up) {
    const bool fits = list_part(all, top, goes_up) <= all->out.request->most_kept;
    const int32_t number = fits ? -1 : choose_checkpoint(all);
    if (number < 0) {
        EK_TRY(go_up(all));
        return go_down(all);
    }
    node *const checkpoint = &all->nodes[number];
    all->out.cost->recomputes = true;
    if (checkpoint->goes_up) {
        list_part(all, number, true);
        EK_TRY(go_up(all));
    }
    checkpoint->is_given = true;
    EK_TRY(reverse(all, top, goes_up));
    checkpoint->is_given = false;
    return checkpoint->wanted > 0 ? reverse(all, number, false) : EK_OK;
}

static bool is_twig(const reversal *all, int32_t number) {
    const int32_t above = all->out.request->tree->operands[number].consumer;
    return number >= all->inputs && !all->nodes[number].is_in_core && all->nodes[above].is_in_core;
}

static ek_status add_loops(reversal *all) {
    ek_emitter *const out = &all->out;
    ek_compiled_tree *const tree = out->request->tree;
    ek_builder *const outer = out->builder;
    ek_slice_loops loops = {.axis_count = out->request->order->cut_count};
    for (; loops.term_axes < loops.axis_count; loops.term_axes++) /* so turns run in order */
        loops.cuts[loops.term_axes] = loops.axis_count - 1 - loops.term_axes;
    for (unsigned number = 0;; number++) {
        EK_TRY(ek_begin_slice_loop(&out->slicing, number, 2 * (all->inputs + 1), &loops));
        if (!loops.nest)
            return EK_OK;
        ek_builder body = ek_begin_script(tree->arena, loops.nest->body);
        out->builder = &body;
        out->loops = &loops;
        const ek_status status = reverse(all, all->root, is_wanted(&all->nodes[all->root].up));
        out->builder = outer;
        out->loops = NULL;
        EK_TRY(status);
        EK_TRY(ek_place_intermediates(&body, out->request->poll));
        ek_step step = {.kind = EK_STEP_LOOP, .accumulator = tree->accumulator, .loop = loops.nest};
        EK_TRY(ek_new_slot(tree->arena, EK_OUTPUT_SLOT, &step.operands[EK_C].buffer));
        EK_TRY(ek_add_step(outer, &step));
    }
}

/* Sets *are_kept if all that went up can wait for the end of the loops. */
static ek_status go_up_twigs(reversal *all, bool *are_kept) {
    const node *const root = &all->nodes[all->root];
    double kept = 0;
    for (int32_t number = all->inputs; number < all->root; number++) {
        node *const twig = &all->nodes[number];
        if (!is_twig(all, number))
            continue;
        kept += list_part(all, number, twig->wanted < root->wanted + is_wanted(&root->up));
        EK_TRY(go_up(all));
        EK_TRY(twig->wanted > 0 ? ek_make_sum(all->out.request->tree, &twig->down) : EK_OK);
        twig->is_given = true;
    }
    *are_kept = kept <= all->out.request->most_kept;
    all->out.cost->recomputes |= !*are_kept;
    return EK_OK;
}

static ek_status reverse_in_slices(reversal *all) {
    bool are_kept;
    EK_TRY(go_up_twigs(all, &are_kept));
    for (int32_t number = 0; number <= all->root; number++) {
        node *const at = &all->nodes[number];
        EK_TRY(ek_begin_sum(&all->out, number == all->root ? &at->up : &at->down));
    }
    EK_TRY(add_loops(all));
    for (int32_t number = 0; number <= all->root; number++) {
        node *const at = &all->nodes[number];
        EK_TRY(ek_end_sum(&all->out, number == all->root ? &at->up : &at->down));
        if (at->wanted == 0 || !is_twig(all, number))
            continue;
        at->is_given = false;
        list_part(all, number, false);
        EK_TRY(are_kept ? go_down(all) : reverse(all, number, false));
    }
    return EK_OK;
}

static int count_cuts_in(const ek_environments_request *request, int32_t tensor) {
    int count = 0;
    for (int cut = 0; cut < request->order->cut_count; cut++)
        count += ek_has_index(&request->tensors[tensor].layout, request->order->cuts[cut].index);
    return count;
}

/* The cotangent, unless only others have a sliced index. */
static int32_t choose_top(const ek_environments_request *request, int32_t inputs) {
    int32_t top = inputs;
    while (request->order->cut_count > 0 && count_cuts_in(request, top) == 0)
        top--;
    return top;
}

static void link_nodes(const reversal *all, int32_t top, const ek_pair *pairs) {
    const ek_environments_request *const request = all->out.request;
    node *const nodes = all->nodes;
    for (int32_t leaf = 0; leaf < all->inputs; leaf++) {
        const int32_t tensor = leaf == top ? all->inputs : leaf;
        request->tree->operands[leaf] = request->tensors[tensor];
        nodes[leaf] = (node){.down = {request->environments[tensor], .has_home = true},
                             .first = all->root,
                             .is_in_core = count_cuts_in(request, tensor) > 0,
                             .is_given = true};
        nodes[leaf].wanted = is_wanted(&nodes[leaf].down);
    }
    for (int32_t number = all->inputs; number <= all->root; number++) {
        node *const at = &nodes[number];
        at->first = number;
        for (int side = 0; side < 2; side++) {
            node *const below =
                &nodes[at->below[side] = pairs[number - all->inputs].operands[side]];
            below->sibling = pairs[number - all->inputs].operands[!side];
            at->first = (int32_t)ek_min(at->first, below->first);
            at->wanted += below->wanted;
            at->is_in_core |= below->is_in_core;
        }
    }
    request->tree->operands[all->root] = request->tensors[top];
    nodes[all->root].up = (ek_message){request->environments[top], .has_home = true};
}

/* An environment that the loops make is a sum over the slices, unless it has every sliced index. */
static ek_status find_sums(const reversal *all, int32_t top) {
    const ek_environments_request *const request = all->out.request;
    for (int32_t place = 0; place <= all->inputs; place++) {
        const bool is_top = place == all->inputs;
        node *const at = &all->nodes[is_top ? all->root : place];
        ek_message *const environment = is_top ? &at->up : &at->down;
        const int32_t tensor = is_top ? top : place == top ? all->inputs : place;
        if (is_wanted(environment) && (at->is_in_core || all->nodes[at->sibling].is_in_core) &&
            count_cuts_in(request, tensor) < request->order->cut_count)
            EK_TRY(ek_make_sum(request->tree, environment));
    }
    return EK_OK;
}

/* Gives the messages the layouts of one slice. */
static ek_status lay_out(reversal *all, const ek_pair *pairs) {
    ek_compiled_tree *const tree = all->out.request->tree;
    ek_slicing *const slicing = &all->out.slicing;
    EK_TRY(ek_begin_slicing(tree, all->out.request->order, slicing));
    EK_TRY(ek_compile_tree(tree, pairs));
    for (int32_t number = 0; number <= all->root; number++) {
        node *const at = &all->nodes[number];
        const ek_operand operand = tree->operands[number];
        if (number < all->inputs) {
            at->up.operand = operand;
            EK_TRY(ek_cut_operand(slicing, &at->down.operand));
        } else if (number < all->root) {
            at->up = at->down = (ek_message){operand, .bytes = operand.ref.buffer->bytes};
        } else {
            at->down.operand = operand;
            EK_TRY(ek_cut_operand(slicing, &at->up.operand));
        }
    }
    return EK_OK;
}

/* Of two tensors, each is the other's environment. */
static ek_status add_copies(const ek_emitter *out) {
    for (int tensor = 0; tensor < 2; tensor++) {
        ek_message other = {.operand = out->request->tensors[!tensor]},
                   environment = {out->request->environments[tensor], .has_home = true};
        EK_TRY(is_wanted(&environment) ? ek_add_message(out, &other, NULL, &environment) : EK_OK);
    }
    return EK_OK;
}

static ek_status add_steps(reversal *all, ek_arena *arena) {
    const ek_environments_request *const request = all->out.request;
    const int32_t top = choose_top(request, all->inputs);
    ek_pair *pairs;
    EK_TAKE(arena, request->tree->operands, all->root + 1);
    EK_TAKE(arena, all->nodes, all->root + 1);
    EK_TAKE(arena, all->part, all->inputs);
    EK_TRY(ek_hang_from(top, all->inputs, request->order->pairs, arena, &pairs));
    link_nodes(all, top, pairs);
    EK_TRY(find_sums(all, top));
    EK_TRY(lay_out(all, pairs));
    return request->order->cut_count > 0
               ? reverse_in_slices(all)
               : reverse(all, all->root, is_wanted(&all->nodes[all->root].up));
}

ek_status ek_add_environments(const ek_environments_request *request, ek_builder *builder,
                              ek_environments_cost *cost) {
    const int32_t inputs = request->tree->network->inputs;
    reversal all = {{request, .builder = builder, .cost = cost},
                    .inputs = inputs,
                    .root = ek_root_of(request->tree)};
    *cost = (ek_environments_cost){0};
    if (inputs == 1)
        return add_copies(&all.out);
    ek_arena arena = {0};
    const ek_status status = add_steps(&all, &arena);
    request->tree->operands = NULL;
    ek_arena_free(&arena);
    return status;
}
