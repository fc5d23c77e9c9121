/* A tensor network: tensors, and the indices that join them. It is an einsum of three or more
 * inputs, or a chain of products in an expression. order/ chooses which pairs to contract, and
 * tree/ makes those pairs the problems of a script. */
#ifndef EK_COMPILE_NETWORK_H
#define EK_COMPILE_NETWORK_H

#include "base/arithmetic.h"
#include "base/poll.h"

typedef struct {
    int64_t extent;
    int32_t label;
    int32_t axes; /* how many of the inputs' axes it names */
    /* How many tensors run along it, the output too. One that broadcasts does not. */
    int32_t holders;
    bool kept; /* in the output */
} ek_network_index;

typedef struct {
    int rank;
    int32_t indices[EK_MAX_RANK]; /* one for each axis */
    uint64_t held;                /* a bit for the first axis of each index that it runs along */
} ek_network_tensor;

typedef struct {
    int inputs, index_count;
    bool lettered; /* the spec was a text */
    bool empty;    /* an extent is 0, so there is nothing to multiply */
    const ek_view *views;
    ek_network_tensor *tensors; /* the inputs, and for an einsum then the output */
    ek_network_index *indices;  /* by ascending label */
} ek_network;

/* Two operands to contract. With n inputs, i is input i and n + i is the result of pair i. */
typedef struct {
    int32_t operands[2];
} ek_pair;

/* An index that is sliced, into ranges of `width` positions. The last range may be shorter. */
typedef struct {
    int32_t index;
    int64_t width;
} ek_cut;

/* Each index with a short last range doubles the loops of a script, so few may have one. */
enum { EK_MAX_RAGGED_CUTS = 3 };

/* How a network is contracted. */
typedef struct {
    ek_pair *pairs; /* one fewer than the inputs */
    int cut_count;
    ek_cut cuts[EK_MAX_SLICED_LABELS];
} ek_sliced_order;

static inline int64_t ek_ranges_of(const ek_network *network, ek_cut cut) {
    return ek_divide_up(network->indices[cut.index].extent, cut.width);
}

#endif
