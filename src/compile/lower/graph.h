/* An expression as a list, in which each node comes after its inputs and the root is last. Nodes
 * that would compute the same are listed once. Nothing from here on recurses. */
#ifndef EK_COMPILE_LOWER_GRAPH_H
#define EK_COMPILE_LOWER_GRAPH_H

#include "base/arena.h"
#include "compile/lower/node.h"

typedef struct ek_vertex {
    const ek_expr *node;
    struct ek_vertex **inputs;
    struct ek_vertex *previous, *next;
    int64_t number;
    int64_t leaf;  /* of an array or a placeholder: its number among those */
    int32_t input; /* of a placeholder: its number among a function's inputs */
} ek_vertex;

typedef struct {
    ek_vertex *first, *root;
    int64_t count, leaf_count;
    ek_vertex **leaves;
    uint32_t dtypes; /* a bit for each that it uses */
} ek_graph;

ek_status ek_collect(ek_arena *arena, const ek_expr *root, ek_graph *graph);

#endif
