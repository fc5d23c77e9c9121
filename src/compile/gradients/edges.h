/* The tensors on the edges of a closed network's tree, and the steps that make them. */
#ifndef EK_COMPILE_GRADIENTS_EDGES_H
#define EK_COMPILE_GRADIENTS_EDGES_H

#include "compile/gradients/environments.h"
#include "compile/tree/slices.h"

/* What goes one way along an edge: see environments.h. */
typedef struct {
    ek_operand operand;
    int64_t bytes; /* of an intermediate */
    /* A step that makes it writes to the buffer that it has, rather than to a new one. That is so
     * for an environment of the caller's, and for a sum over the slices. */
    bool has_home;
    const ek_problem *clear; /* if not NULL, it is such a sum, and this sets it to 0 */
    /* If not NULL, it stands in for a narrower environment, and this copies it there. */
    const ek_problem *copy;
    ek_buffer_ref copied_to;
    /* How the body of a loop refers to it. */
    const ek_loop_nest *known_in;
    ek_buffer *inner;
} ek_message;

typedef struct {
    const ek_environments_request *request;
    ek_slicing slicing;
    ek_builder *builder;
    const ek_slice_loops *loops; /* whose body the builder's script is, or NULL */
    ek_environments_cost *cost;
} ek_emitter;

/* Makes a message a sum over the slices. If it has sliced indices, it must not be cut yet. */
ek_status ek_make_sum(const ek_compiled_tree *tree, ek_message *message);

/* Add the steps that come before and after the loops, if a message is a sum. */
ek_status ek_begin_sum(const ek_emitter *out, ek_message *message);
ek_status ek_end_sum(const ek_emitter *out, const ek_message *message);

/* Adds c = a b, or without `b`, c = a. */
ek_status ek_add_message(const ek_emitter *out, ek_message *a, ek_message *b, ek_message *c);

#endif
