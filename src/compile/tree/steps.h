/* From a sliced order to the steps of a script. */
#ifndef EK_COMPILE_TREE_STEPS_H
#define EK_COMPILE_TREE_STEPS_H

#include "compile/tree/tree.h"

/* What became of a pair. */
typedef struct {
    const ek_step *step; /* that runs it, in slices of the full width */
    double share;        /* the work of all its runs, in runs of that step */
} ek_pair_step;

typedef struct {
    /* As ek_compile_tree() takes it, with the output's buffer and type set too. Its network is
     * replaced by that of a slice. */
    ek_compiled_tree *tree;
    const ek_sliced_order *order;
    ek_beta_class beta_class;
    bool is_guarded;             /* see ek_step */
    bool is_rescaled;            /* the steps go in a loop of their own: see ek_loop_nest */
    int64_t most_bytes_of_parts; /* of a sum that threads may share */
    ek_poll *poll;
    ek_pair_step *pairs; /* to be filled in, or NULL */
} ek_tree_request;

/* Adds the steps. The bodies of its loops are placed, but not finished. */
ek_status ek_add_tree(const ek_tree_request *request, ek_builder *builder);

#endif
