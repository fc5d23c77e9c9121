/* The inside of an expression. docs/expressions.md follows one from here to its steps.
 *
 * A node has indices: its axes, and then any that it reduces. Each axis of each input is mapped to
 * one of them, which is all that there is to a view, a broadcast or the structure of a product. */
#ifndef EK_COMPILE_LOWER_NODE_H
#define EK_COMPILE_LOWER_NODE_H

#include "backend/backend.h"
#include "base/error.h"
#include "problem/extent.h"
#include "problem/views.h"

typedef enum {
    EK_NODE_ARRAY,
    EK_NODE_PLACEHOLDER,
    EK_NODE_CONSTANT, /* of rank 0 */
    EK_NODE_VIEW,
    EK_NODE_RESHAPE, /* its input has no axis maps */
    EK_NODE_MAP,     /* one instruction of a program */
    EK_NODE_REDUCTION,
    EK_NODE_PRODUCT
} ek_node_kind;

typedef struct {
    ek_expr *expr; /* held */
    ek_axis_map *axis_maps;
} ek_edge;

typedef struct {
    ek_view view; /* of a managed tensor, it has a tensor of its own */
    void (*release)(void *user_data);
    void *user_data;
    /* If it has a width, the view is of the bare elements of packed weights. */
    ek_format format;
    int summed_axis;
} ek_array;

typedef struct {
    ek_value value;  /* in the widened type */
    int64_t counted; /* if not 0, the value is this named extent */
    ek_scalar weak;  /* if given, the number that has yet to meet a type */
} ek_constant;

struct ek_expr {
    _Atomic int64_t holders;
    ek_expr *next_to_free;
    ek_node_kind kind;
    ek_dtype dtype;
    int code;                       /* of a map's instruction, or of a reduction's */
    bool counts_negative_exponents; /* a sum of rank 0: evaluation fails unless it is 0 */
    int rank, index_count, input_count;
    int depth;        /* 0 for a leaf */
    int64_t *extents; /* of the indices; they may be named */
    ek_edge *inputs;
    union {
        ek_array array;
        ek_constant constant;
    };
};

/* Gives a node the kind, type, code, counts and extents of `draft`, and holds on `inputs`. Its
 * axis maps are to no index, and all else is 0. An array has room for strides after its extents. */
ek_status ek_node_create(const ek_expr *draft, ek_expr *const *inputs, ek_expr **node);

static inline ek_status ek_node_hold(ek_expr *node, ek_expr **held) {
    node->holders++;
    *held = node;
    return EK_OK;
}

#define EK_NEGATIVE_POWER "integers have no negative integer powers: cast the base to a float"

/* For the checks and messages that take a view. */
static inline ek_view ek_shape_of_node(const ek_expr *node) {
    return ek_dense(NULL, node->dtype, node->rank, node->extents);
}

/* Maps an input's axes to the node's last axes, but those of extent 1 to none. */
void ek_map_broadcasting(ek_expr *node, int input);

/* Checks a shape whose extents may be named. */
ek_status ek_check_extents(int32_t rank, const int64_t *shape);

/* A number in a type of its own kind or a higher one. */
ek_status ek_make_constant(ek_scalar number, ek_dtype dtype, ek_expr **node);

#endif
