/* Building hypergraphs. */
#include "compile/order/graph.h"

ek_status ek_begin_graph(ek_arena *arena, int32_t tensors, int32_t indices, int32_t legs,
                         ek_hypergraph *graph) {
    *graph = (ek_hypergraph){0};
    EK_TAKE(arena, graph->tensors, tensors);
    EK_TAKE(arena, graph->indices, indices);
    EK_TAKE(arena, graph->legs, legs);
    EK_TAKE(arena, graph->holders, legs);
    return EK_OK;
}

void ek_add_tensor(ek_hypergraph *graph, const int32_t *legs, int32_t rank, bool is_stored) {
    ek_vertex_info *const tensor = &graph->tensors[graph->tensor_count++];
    *tensor = (ek_vertex_info){graph->leg_count, rank, 0, is_stored};
    for (int32_t i = 0; i < rank; i++) {
        graph->legs[graph->leg_count++] = legs[i];
        graph->indices[legs[i]].degree++;
        tensor->size += graph->indices[legs[i]].bits;
    }
}

void ek_end_graph(ek_hypergraph *graph) {
    for (int32_t index = 0, first = 0; index < graph->index_count; index++) {
        graph->indices[index].first_holder = first;
        first += graph->indices[index].degree;
        graph->indices[index].degree = 0;
    }
    for (int32_t tensor = 0; tensor < graph->tensor_count; tensor++)
        for (int32_t i = 0; i < graph->tensors[tensor].rank; i++) {
            ek_edge_info *const index = &graph->indices[ek_legs_of(graph, tensor)[i]];
            graph->holders[index->first_holder + index->degree++] = tensor;
        }
}

ek_status ek_graph_of_network(const ek_network *network, ek_arena *arena, ek_hypergraph *graph) {
    int32_t legs = 0;
    for (int input = 0; input < network->inputs; input++)
        legs += network->tensors[input].rank;
    EK_TRY(ek_begin_graph(arena, network->inputs, network->index_count, legs, graph));
    for (const ek_network_index *at = network->indices; graph->index_count < network->index_count;
         at++) {
        const double extent = (double)ek_max(at->extent, 1);
        graph->indices[graph->index_count] =
            (ek_edge_info){.extent = extent, .bits = ek_bits_of(extent), .is_open = at->kept};
        graph->index_count++;
    }
    for (const ek_network_tensor *tensor = network->tensors;
         tensor < network->tensors + network->inputs; tensor++) {
        int32_t shared[EK_MAX_RANK], rank = 0;
        for (int axis = 0; axis < tensor->rank; axis++) {
            const int32_t index = tensor->indices[axis];
            if (!(tensor->held >> axis & 1) || network->indices[index].holders < 2)
                continue;
            int32_t place = rank++; /* ascending, so that a transposition changes no order */
            for (; place > 0 && shared[place - 1] > index; place--)
                shared[place] = shared[place - 1];
            shared[place] = index;
        }
        ek_add_tensor(graph, shared, rank, false);
    }
    ek_end_graph(graph);
    return EK_OK;
}
