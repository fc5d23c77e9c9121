/* The compiler of trees. From a network and its pairs, it gives each intermediate its indices, its
 * layout and a buffer, and each pair its problem. Networks and expressions both go through it. */
#ifndef EK_COMPILE_TREE_TREE_H
#define EK_COMPILE_TREE_TREE_H

#include "base/os/memory.h"
#include "compile/network.h"
#include "runtime/script/script.h"

typedef struct {
    int32_t index;
    int64_t stride;
} ek_layout_axis;

/* The indices that a tensor runs along, each once, and its strides along them. */
typedef struct {
    int rank;
    ek_layout_axis *axes;
} ek_layout;

/* An input, or the result of a pair. */
typedef struct {
    ek_layout layout; /* an intermediate's is dense, with its axes outermost first */
    ek_buffer_ref ref;
    ek_dtype dtype;
    bool is_conjugated;
    int32_t sources[2]; /* what it is made from */
    int32_t consumer;   /* what is made from it; 0 for an output */
    /* Of a tensor that is sliced: a bit for each cut that it runs along, and by cut how far it
     * moves from one range to the next, in bytes. */
    uint64_t cuts;
    int64_t *cut_strides;
} ek_operand;

typedef struct {
    const ek_network *network;
    ek_arena *arena;
    ek_dtype accumulator;
    ek_dtype dtype; /* of the intermediates */
    /* The n inputs, and then the results of the n - 1 pairs, of which the last is the output. */
    ek_operand *operands;
    bool is_for_host; /* rather than for a device, whose libraries want plain matrices */
} ek_compiled_tree;

static inline int32_t ek_root_of(const ek_compiled_tree *tree) {
    return 2 * tree->network->inputs - 2;
}

/* The place of an index in a layout, or the rank if it is not there. */
static inline int ek_layout_find(const ek_layout *layout, int32_t index) {
    int place = 0;
    while (place < layout->rank && layout->axes[place].index != index)
        place++;
    return place;
}

static inline bool ek_has_index(const ek_layout *layout, int32_t index) {
    return ek_layout_find(layout, index) < layout->rank;
}

/* A tensor's stride along an index, or 0 if it does not run along it. */
static inline int64_t ek_stride_along(const ek_layout *layout, int32_t index) {
    const int place = ek_layout_find(layout, index);
    return place < layout->rank ? layout->axes[place].stride : 0;
}

/* Only a large intermediate begins on a cache line, so that many small ones take no more than they
 * need. */
static inline int64_t ek_alignment_for(int64_t bytes, ek_dtype dtype) {
    return bytes < EK_PAGE ? ek_size_of(dtype) : EK_CACHE_LINE;
}

/* Sets up the intermediates. The front end has given the inputs and the output their layouts, and
 * the inputs their buffers and types. */
ek_status ek_compile_tree(ek_compiled_tree *tree, const ek_pair *pairs);

/* The part of that which orders the axes of each intermediate, and gives them strides. */
void ek_lay_out_intermediates(ek_compiled_tree *tree);

/* Gives a dense layout with the axes in the same order, and its elements. */
ek_status ek_lay_out_densely(const ek_compiled_tree *tree, const ek_layout *model, ek_layout *dense,
                             int64_t *elements);

/* Gives the canonical problem c = a b. Without `b` it copies or sums `a`, and without either it
 * clears `c`. */
ek_status ek_problem_of_operands(const ek_compiled_tree *tree, const ek_operand *a,
                                 const ek_operand *b, const ek_operand *c, ek_problem **made);

/* That which makes an operand from its sources. Its type is set. */
ek_status ek_problem_of_pair(const ek_compiled_tree *tree, int32_t result, ek_problem **made);

#endif
