/* A network as the searches see it: a hypergraph, whose vertices are tensors and whose edges are
 * indices. Any number of tensors may hold one index. Those that only one tensor holds are left out,
 * since they are summed before anything else. */
#ifndef EK_COMPILE_ORDER_GRAPH_H
#define EK_COMPILE_ORDER_GRAPH_H

#include "base/arena.h"
#include "compile/network.h"

#include <math.h>
#include <string.h>

/* The base-2 logarithm of a count, in fixed point. Sizes then add up exactly, and never overflow.
 */
typedef int64_t ek_bits;
enum { EK_BIT = 1 << 16 };

static inline int32_t ek_bits_of(double count) {
    return (int32_t)lround(log2(count) * EK_BIT);
}

/* 2^bits, to within a few parts in a million. Beyond 2^900 it goes on growing, but only linearly,
 * so that the costs of a hopeless order can still be added up and compared. */
static inline double ek_count_of(ek_bits bits) {
    enum { MOST = 900 };
    const int64_t whole = bits / EK_BIT;
    if (bits > (ek_bits)MOST * EK_BIT)
        return 0x1p900 * (double)(whole - MOST + 1);
    const double x = (double)(bits & (EK_BIT - 1)) / EK_BIT;
    const uint64_t exponent = (uint64_t)(1023 + whole) << 52;
    double power;
    memcpy(&power, &exponent, sizeof power);
    return power * (1 + x * (0.69304489 + x * (0.24127993 + x * (0.05224315 + x * 0.01343203))));
}

typedef struct {
    double extent;
    int32_t bits;
    int32_t first_holder, degree; /* its holders in the graph's list */
    bool is_open;                 /* something outside the graph needs it, so it is never summed */
} ek_edge_info;

typedef struct {
    int32_t first_leg, rank; /* its indices in the graph's list */
    ek_bits size;
    bool is_stored; /* it is an intermediate, rather than one of the caller's tensors */
} ek_vertex_info;

typedef struct {
    int32_t tensor_count, index_count, leg_count;
    ek_vertex_info *tensors;
    ek_edge_info *indices;
    int32_t *legs, *holders;
    bool stores_result; /* its result is an intermediate, rather than the caller's output */
} ek_hypergraph;

static inline const int32_t *ek_legs_of(const ek_hypergraph *graph, int32_t tensor) {
    return graph->legs + graph->tensors[tensor].first_leg;
}

static inline const int32_t *ek_holders_of(const ek_hypergraph *graph, int32_t index) {
    return graph->holders + graph->indices[index].first_holder;
}

/* Gives a graph room for so many of each, and none of them yet. */
ek_status ek_begin_graph(ek_arena *arena, int32_t tensors, int32_t indices, int32_t legs,
                         ek_hypergraph *graph);

/* Adds a tensor, whose indices the graph has already. */
void ek_add_tensor(ek_hypergraph *graph, const int32_t *legs, int32_t rank, bool is_stored);

/* Lists the holders of each index, once all the tensors are there. */
void ek_end_graph(ek_hypergraph *graph);

ek_status ek_graph_of_network(const ek_network *network, ek_arena *arena, ek_hypergraph *graph);

#endif
