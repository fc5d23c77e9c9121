/* The compiler of gradients.
 *
 * With its cotangent for one more tensor, an einsum is a closed network, whose value is a scalar. A
 * tensor's environment is that network without it. So the gradient for an input is the environment
 * of that input, and the einsum's own value is the environment of the cotangent.
 *
 * The order of a closed network is a tree that can hang from any of its tensors. Each edge carries
 * two intermediates with the same indices: the contraction of all that is below it, which goes up,
 * and that of all the rest, which goes down and is the first one's environment.
 *
 *              g             up(p)   = up(a) up(b)
 *              |             down(a) = down(p) up(b)
 *              p             down(b) = down(p) up(a)
 *             / \
 *            a   b           down(p) is g, and up(p) the environment of g
 *
 * The three steps of a node run over the same indices, so all the environments together cost three
 * times the value. Both intermediates of an edge have one layout, so the steps down are the
 * transposes of the step up, and fold as well as it does. */
#ifndef EK_COMPILE_GRADIENTS_ENVIRONMENTS_H
#define EK_COMPILE_GRADIENTS_ENVIRONMENTS_H

#include "compile/tree/tree.h"

typedef struct {
    ek_compiled_tree *tree; /* of the einsum, with no operands yet */
    const ek_sliced_order *order;
    /* The inputs and then the cotangent, and where their environments go. One that is not wanted
     * has no buffer, and one that is conjugated is stored so. Their layouts are cut in place. */
    ek_operand *tensors, *environments;
    /* The most bytes of intermediates to keep for the way down, besides checkpoints. The others are
     * computed again. */
    double most_kept;
    bool is_guarded; /* see ek_step */
    ek_poll *poll;
} ek_environments_request;

typedef struct {
    double work; /* of all the runs of all the steps: see ek_step */
    bool recomputes;
} ek_environments_cost;

/* Adds the steps, for a network that is not empty. The bodies of its loops are placed, but not
 * finished. The elements beside an environment's diagonal are left as they are. */
ek_status ek_add_environments(const ek_environments_request *request, ek_builder *builder,
                              ek_environments_cost *cost);

#endif
