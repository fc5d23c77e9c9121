/* From a spec and its inputs' shapes to a network. */
#include "ops/contraction.h"
#include "ops/einsum_term.h"
#include "ops/network/network.h"
#include "problem/shape.h"

#include <stdlib.h>

static int by_label(const void *left, const void *right) {
    const ek_network_index *const a = left, *const b = right;
    return (a->label > b->label) - (a->label < b->label);
}

ek_network_index *ek_find_index(const ek_network *network, int64_t label) {
    const ek_network_index wanted = {.label = (int32_t)label};
    return bsearch(&wanted, network->indices, (size_t)network->index_count, sizeof wanted,
                   by_label);
}

/* Lists each label once. The ellipsis's come first, since they are negative. */
static ek_status list_indices(ek_network *network, const ek_einsum_spec *spec) {
    size_t axes = 0;
    int ellipsis_rank = 0;
    for (int input = 0; input < network->inputs; input++) {
        int rank;
        EK_TRY(ek_fit_term(spec, &network->views[input], input, &rank));
        ellipsis_rank = (int)ek_max(ellipsis_rank, rank);
        axes += (size_t)network->views[input].rank;
    }
    ek_network_index *const indices = network->indices = calloc(axes + 1, sizeof *indices);
    EK_REQUIRE_MEMORY(indices, "a network");

    size_t count = 0;
    for (int32_t label = -ellipsis_rank; label < 0; label++)
        indices[count++].label = label;
    for (const ek_term *term = spec->inputs; term < spec->inputs + spec->count; term++)
        for (int i = 0; i < term->count; i++)
            if (term->labels[i] != EK_ELLIPSIS)
                indices[count++].label = term->labels[i];
    qsort(indices, count, sizeof *indices, by_label);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || indices[i].label != indices[network->index_count - 1].label)
            indices[network->index_count++] =
                (ek_network_index){.extent = 1, .label = indices[i].label};
    return EK_OK;
}

/* The first axis of a tensor that has this index, or its rank if none has. */
static int find_axis(const ek_network_tensor *tensor, int32_t index) {
    int axis = 0;
    while (axis < tensor->rank && tensor->indices[axis] != index)
        axis++;
    return axis;
}

/* The axis that gave an index its extent, which is not 1. */
static ek_term_place origin_of_extent(const ek_network *network, int32_t index) {
    for (int input = 0;; input++) {
        const int axis = find_axis(&network->tensors[input], index);
        if (axis < network->tensors[input].rank && network->views[input].shape[axis] != 1)
            return (ek_term_place){input, axis};
    }
}

/* Gives an input its next axis. Extents broadcast from one input to another, but the axes of a
 * diagonal must be equal. */
static ek_status bind_axis(ek_network *network, const ek_einsum_spec *spec, int input,
                           ek_network_index *index) {
    ek_network_tensor *const tensor = &network->tensors[input];
    const int64_t *const shape = network->views[input].shape;
    const int32_t number = (int32_t)(index - network->indices);
    const int axis = tensor->rank, first = find_axis(tensor, number);
    const bool diagonal = first < axis;
    if (diagonal ? shape[axis] != shape[first]
                 : !ek_broadcast(index->extent, shape[axis], &index->extent)) {
        const ek_term_place earlier =
            diagonal ? (ek_term_place){input, first} : origin_of_extent(network, number);
        ek_explain_mismatch(spec, index->label, network->views, earlier,
                            (ek_term_place){input, axis});
        return EK_ERROR_SHAPE;
    }
    tensor->indices[tensor->rank++] = number;
    index->axes++;
    network->empty |= shape[axis] == 0;
    if (!diagonal && shape[axis] > 1) {
        tensor->held |= ek_axis(axis);
        index->holders++;
    }
    return EK_OK;
}

static ek_status bind_input(ek_network *network, const ek_einsum_spec *spec, int input) {
    const ek_term *const term = &spec->inputs[input];
    const int ellipsis_rank = ek_ellipsis_rank(term, &network->views[input]);
    for (int i = 0; i < term->count; i++) {
        const int32_t entry = term->labels[i];
        for (int64_t label = ek_first_label(entry, ellipsis_rank); label <= entry; label++)
            if (bind_axis(network, spec, input, ek_find_index(network, label)) != EK_OK) {
                ek_spec_point_at(spec, term, i);
                return EK_ERROR_SHAPE;
            }
    }
    return EK_OK;
}

/* Gives the output its next axis. Those beyond the most are only counted. */
static void keep(ek_network *network, ek_network_index *index) {
    ek_network_tensor *const output = &network->tensors[network->inputs];
    const int axis = output->rank++;
    index->kept = true;
    if (axis >= EK_MAX_RANK)
        return;
    output->indices[axis] = (int32_t)(index - network->indices);
    if (index->extent > 1) {
        output->held |= ek_axis(axis);
        index->holders++;
    }
}

static ek_status keep_listed_labels(ek_network *network, const ek_einsum_spec *spec) {
    const ek_term *const term = &spec->output;
    const int ellipsis_rank = (int)ek_max(-network->indices[0].label, 0);
    if (ellipsis_rank > 0 && !term->has_ellipsis)
        return ek_refuse_dropped_ellipsis(spec, ellipsis_rank);
    for (int i = 0; i < term->count; i++) {
        const int32_t entry = term->labels[i];
        for (int64_t label = ek_first_label(entry, ellipsis_rank); label <= entry; label++) {
            ek_network_index *const index = ek_find_index(network, label);
            if (!index || index->kept)
                return ek_refuse_output_label(spec, i, index != NULL);
            keep(network, index);
        }
    }
    return EK_OK;
}

/* The ellipsis and the labels that appear once, ascending. */
static void keep_implied_labels(ek_network *network) {
    for (int i = 0; i < network->index_count; i++)
        if (network->indices[i].label < 0 || network->indices[i].axes == 1)
            keep(network, &network->indices[i]);
}

ek_status ek_network_bind(const ek_einsum_spec *spec, const ek_view *inputs, ek_network *network) {
    *network = (ek_network){.inputs = spec->count, .lettered = spec->text != NULL, .views = inputs};
    network->tensors = calloc((size_t)spec->count + 1, sizeof *network->tensors);
    EK_REQUIRE_MEMORY(network->tensors, "a network");
    EK_TRY(list_indices(network, spec));
    for (int input = 0; input < spec->count; input++)
        EK_TRY(bind_input(network, spec, input));
    if (spec->has_output)
        EK_TRY(keep_listed_labels(network, spec));
    else
        keep_implied_labels(network);
    return ek_check_result_rank(network->tensors[network->inputs].rank);
}

void ek_network_free(ek_network *network) {
    free(network->tensors);
    free(network->indices);
}

/* Promotion is not associative: i8 with u8 needs f32 to meet f16, though each alone fits. Starting
 * from the highest kind gives NumPy's answer. */
ek_dtype ek_promote_all(int count, const ek_view *inputs) {
    ek_dtype promoted = inputs[0].dtype;
    for (int input = 1; input < count; input++)
        if (ek_kind_of(inputs[input].dtype) > ek_kind_of(promoted))
            promoted = inputs[input].dtype;
    for (int input = 0; input < count; input++)
        promoted = ek_dtype_promote(promoted, inputs[input].dtype);
    return promoted;
}

void ek_network_shape(const ek_network *network, ek_shape *result) {
    const ek_network_tensor *const output = &network->tensors[network->inputs];
    result->dtype = ek_promote_all(network->inputs, network->views);
    result->rank = output->rank;
    for (int axis = 0; axis < output->rank; axis++)
        result->extents[axis] = network->indices[output->indices[axis]].extent;
}
