/* From a request to the graph, the cost model and the crew of a search. */
#include "compile/order/path.h"
#include "compile/order/search.h"
#include "compile/order/slices/assess.h"
#include "compile/order/slices/slicing.h"

/* Writing an element of an intermediate and reading it again take as long as this many real
 * multiply-adds. It lies between the figures for the cache and for memory in assess.c. */
#define REAL_ELEMENT_COST 24.0

static ek_cost_model model_of(const ek_order_request *request) {
    const ek_options *const options = request->options;
    const bool is_time =
        options->minimize == EK_MINIMIZE_TIME && options->ordering != EK_ORDER_OPTIMAL;
    return (ek_cost_model){is_time ? REAL_ELEMENT_COST / (ek_is_complex(request->dtype) ? 2 : 1)
                                   : 0,
                           options->minimize == EK_MINIMIZE_SIZE, INFINITY};
}

static ek_status choose(ek_crew *crew, ek_arena *arena, bool keeps_pairs, ek_sliced_order *order) {
    const ek_order_request *const request = crew->request;
    const ek_options *const options = request->options;
    ek_hypergraph graph;
    ek_order pairs = {.pairs = order->pairs};
    EK_TRY(ek_graph_of_network(request->network, arena, &graph));
    if (!keeps_pairs)
        EK_TRY(options->path_length > 0
                   ? ek_follow_path(crew, &graph, options->path, options->path_length, &pairs)
                   : ek_search(crew, &graph, 1, &pairs));
    const bool is_chosen =
        !keeps_pairs && options->path_length == 0 && options->ordering != EK_ORDER_WRITTEN;
    if (!request->network->empty && (!isinf(request->room) || request->grains))
        EK_TRY(
            ek_slice_order(crew, &graph, is_chosen && options->ordering != EK_ORDER_GREEDY, order));
    for (int32_t i = 0; is_chosen && i < graph.tensor_count - 1; i++) { /* as NumPy lists them */
        const int32_t *const two = order->pairs[i].operands;
        order->pairs[i] = (ek_pair){{two[two[0] > two[1]], two[two[0] < two[1]]}};
    }
    return EK_OK;
}

static ek_status choose_and_free(const ek_order_request *request, bool keeps_pairs,
                                 ek_sliced_order *order) {
    ek_crew crew = {request, model_of(request), .trials = 0};
    ek_arena arena = {0};
    const ek_status status = choose(&crew, &arena, keeps_pairs, order);
    ek_arena_free(&arena);
    ek_arena_free(&crew.arena);
    return status;
}

ek_status ek_find_order(const ek_order_request *request, ek_sliced_order *order) {
    return choose_and_free(request, false, order);
}

ek_status ek_slice_further(const ek_order_request *request, ek_sliced_order *order) {
    return choose_and_free(request, true, order);
}

/* The logarithm of the sum of the steps' products. */
static double total_products(const ek_pair_costs *steps, int32_t count) {
    double most = 0, sum = 0;
    for (int32_t i = 0; i < count; i++)
        most = fmax(most, steps[i].products);
    for (int32_t i = 0; i < count; i++)
        sum += exp2(steps[i].products - most);
    return most + log2(sum);
}

static ek_status cost(ek_crew *crew, const ek_sliced_order *order, ek_order_costs *costs,
                      ek_pair_costs *steps) {
    const ek_order_request *const request = crew->request;
    const int32_t count = request->network->inputs - 1;
    ek_hypergraph graph;
    EK_TRY(ek_graph_of_network(request->network, &crew->arena, &graph));
    ek_trial trial = ek_own_trial(crew, &graph, &crew->arena);
    ek_assessment found = {.steps = steps};
    EK_TRY(ek_assess(&trial, request, &(ek_sliced_order){.pairs = order->pairs}, &found));
    costs->unsliced_products = total_products(steps, count);
    if (order->cut_count > 0)
        EK_TRY(ek_assess(&trial, request, order, &found));
    costs->products = total_products(steps, count);
    costs->largest = (double)found.largest / EK_BIT;
    costs->peak = found.peak;
    costs->seconds = 1e-9 * found.cost / ek_products_per_tick(request->dtype);
    return EK_OK;
}

ek_status ek_cost_order(const ek_order_request *request, const ek_sliced_order *order,
                        ek_order_costs *costs, ek_pair_costs *steps) {
    ek_crew crew = {request, model_of(request), .trials = 0};
    const ek_status status = cost(&crew, order, costs, steps);
    ek_arena_free(&crew.arena);
    return status;
}
