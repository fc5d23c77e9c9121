/* What compile.c, which writes the script of an einsum, shares with gradients.c. */
#ifndef EK_OPS_NETWORK_COMPILATION_H
#define EK_OPS_NETWORK_COMPILATION_H

#include "ops/network/network.h"

/* From here on, a limit is none. No machine has this much. */
#define EK_BEYOND_ANY_MEMORY 0x1p56

typedef struct {
    const ek_view *output; /* NULL if only the order is wanted, and for gradients */
    const ek_plan *plan;
    ek_cached *entry;
    ek_arena arena; /* for what the plan does not keep */
    ek_poll poll;
    int64_t limit;
    bool is_guarded; /* see ek_step */
    ek_order_request request;
    ek_sliced_order order;
    ek_order_costs costs;
    ek_pair_costs *pair_costs;
    ek_compiled_tree tree;
    ek_tree_request steps;
} ek_compilation;

/* Sets up a compilation whose intermediates have that type. Free its arena whatever the status. */
ek_status ek_begin_compilation(const ek_network *network, const ek_plan *plan, ek_dtype dtype,
                               double runs, ek_cached *entry, ek_compilation *work);

/* Makes an operand of a view with the axes of one of the network's tensors. `name` is for
 * ek_read_strides(), and `slot` is its number in the script. */
ek_status ek_read_operand(const ek_compiled_tree *tree, int tensor, const ek_view *view, int name,
                          int64_t slot, ek_operand *operand);

/* Starts the entry afresh, with a listing that has only the order. */
ek_status ek_list_afresh(ek_compilation *work);

/* Gives the listing a refusal if so many times the order's work would take too long. */
ek_status ek_refuse_if_too_long(const ek_compilation *work, double passes, ek_listing *listing);

#endif
