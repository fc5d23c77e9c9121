/* Building the nodes that reduce indices: products and reductions. */
#include "ops/contraction.h"
#include "ops/expr/maps.h"
#include "ops/network/network.h"
#include "problem/shape.h"

#include <stdlib.h>

/* Gives the type to compute in, and the result's in place of EK_DTYPE_AUTO. */
static ek_status choose_dtypes(ek_dtype promoted, ek_dtype *result, ek_dtype *computed) {
    *result = *result == EK_DTYPE_AUTO ? promoted : *result;
    if (!ek_is_dtype(*result))
        return EK_FAIL(EK_ERROR_DTYPE, "the result has the unknown type %d", (int)*result);
    if (ek_is_complex(promoted) && !ek_is_complex(*result))
        return EK_FAIL(EK_ERROR_DTYPE, "a %s product cannot have the real type %s",
                       ek_dtype_name(promoted), ek_dtype_name(*result));
    *computed = ek_dtype_promote(promoted, *result);
    return EK_OK;
}

static void map_axis(ek_expr *node, int input, int axis, int index) {
    if (node->inputs[input].expr->extents[axis] != 1)
        node->inputs[input].axis_maps[axis] = (ek_axis_map){index, 0, 1};
}

/* A dot_general, or without `axes` a matmul. */
static ek_status make_pair(const ek_dot_axes *axes, ek_expr *left, ek_expr *right, ek_dtype dtype,
                           ek_expr **expr) {
    EK_REQUIRE(left);
    EK_REQUIRE(right);
    EK_REQUIRE(expr);
    const ek_view a = ek_shape_of_node(left), b = ek_shape_of_node(right);
    ek_contraction contraction;
    EK_TRY(axes ? ek_analyse_dot_general(axes, &a, &b, &contraction)
                : ek_analyse_matmul(&a, &b, &contraction));
    int64_t extents[EK_MAX_INDICES];
    for (int index = 0; index < contraction.count; index++)
        extents[index] = contraction.indices[index].extent;
    ek_expr draft = {.kind = EK_NODE_PRODUCT,
                     .rank = contraction.result_rank,
                     .index_count = contraction.count,
                     .input_count = 2,
                     .extents = extents};
    EK_TRY(choose_dtypes(ek_dtype_promote(a.dtype, b.dtype), &dtype, &draft.dtype));
    ek_expr *node;
    EK_TRY(ek_node_create(&draft, (ek_expr *[]){left, right}, &node));
    for (int index = 0; index < contraction.count; index++)
        for (int input = EK_A; input <= EK_B; input++)
            if (contraction.indices[index].axes[input])
                map_axis(node, input, ek_first_axis(contraction.indices[index].axes[input]), index);
    return ek_finish_as(EK_OK, node, dtype, expr);
}

ek_status ek_expr_matmul(ek_expr *left, ek_expr *right, ek_dtype dtype, ek_expr **expr) {
    return make_pair(NULL, left, right, dtype, expr);
}

ek_status ek_expr_dot_general(const ek_dot_axes *axes, ek_expr *left, ek_expr *right,
                              ek_dtype dtype, ek_expr **expr) {
    EK_REQUIRE(axes);
    return make_pair(axes, left, right, dtype, expr);
}

/* `room` has two words for each index of the network. */
static ek_status from_network(const ek_network *network, ek_expr *const *inputs, ek_dtype dtype,
                              int64_t *room, ek_expr **expr) {
    const ek_network_tensor *const output = &network->tensors[network->inputs];
    int64_t *const places = room + network->index_count;
    ek_expr draft = {.kind = EK_NODE_PRODUCT,
                     .rank = output->rank,
                     .index_count = output->rank,
                     .input_count = network->inputs,
                     .extents = room};
    for (int axis = 0; axis < output->rank; axis++)
        places[output->indices[axis]] = axis;
    for (int i = 0; i < network->index_count; i++) {
        places[i] = network->indices[i].kept ? places[i] : draft.index_count++;
        draft.extents[places[i]] = network->indices[i].extent;
    }
    EK_TRY(choose_dtypes(ek_promote_all(network->inputs, network->views), &dtype, &draft.dtype));
    ek_expr *node;
    EK_TRY(ek_node_create(&draft, inputs, &node));
    for (int input = 0; input < network->inputs; input++)
        for (int axis = 0; axis < inputs[input]->rank; axis++)
            map_axis(node, input, axis, (int)places[network->tensors[input].indices[axis]]);
    return ek_finish_as(EK_OK, node, dtype, expr);
}

static ek_status from_spec(const ek_einsum_spec *spec, const ek_view *views, ek_expr *const *inputs,
                           ek_dtype dtype, ek_expr **expr) {
    ek_network network;
    ek_status status = ek_network_bind(spec, views, &network);
    int64_t *const room =
        status == EK_OK ? calloc(2 * (size_t)network.index_count + 1, sizeof *room) : NULL;
    if (status == EK_OK)
        status = room ? from_network(&network, inputs, dtype, room, expr)
                      : EK_OUT_OF_MEMORY("an expression");
    free(room);
    ek_network_free(&network);
    return status;
}

/* The spec is `text`, or if that is NULL, `labels`. */
static ek_status make_einsum(const char *text, const ek_label_spec *labels, int32_t count,
                             ek_expr *const *inputs, ek_dtype dtype, ek_expr **expr) {
    EK_REQUIRE(inputs);
    EK_REQUIRE(expr);
    EK_TRY(ek_check_input_count(count));
    for (int input = 0; input < count; input++)
        EK_REQUIRE(inputs[input]);
    ek_term *const terms = malloc((size_t)count * (sizeof *terms + sizeof(ek_view)));
    EK_REQUIRE_MEMORY(terms, "the spec's terms");
    ek_view *const views = (ek_view *)(terms + count);
    for (int input = 0; input < count; input++)
        views[input] = ek_shape_of_node(inputs[input]);
    ek_einsum_spec spec;
    ek_status status = text ? ek_spec_from_text(text, count, terms, &spec)
                            : ek_spec_from_labels(labels, count, terms, &spec);
    if (status == EK_OK)
        status = from_spec(&spec, views, inputs, dtype, expr);
    free(terms);
    return status;
}

ek_status ek_expr_einsum(const char *spec, int32_t count, ek_expr *const *inputs, ek_dtype dtype,
                         ek_expr **expr) {
    EK_REQUIRE(spec);
    return make_einsum(spec, NULL, count, inputs, dtype, expr);
}

ek_status ek_expr_einsum_labels(const ek_label_spec *spec, int32_t count, ek_expr *const *inputs,
                                ek_dtype dtype, ek_expr **expr) {
    EK_REQUIRE(spec);
    return make_einsum(NULL, spec, count, inputs, dtype, expr);
}

static ek_status read_axes(const ek_expr *x, int32_t count, const int32_t *axes, ek_axis_set *set) {
    if (count < -1 || (count > 0 && !axes))
        return EK_FAIL(EK_ERROR_ARGUMENT, "the axes are NULL or their count, %d, is below -1",
                       count);
    *set = 0;
    for (int i = 0; i < (count < 0 ? x->rank : count); i++) {
        int axis;
        EK_TRY(ek_resolve_axis(count < 0 ? i : axes[i], x->rank, &axis));
        if (*set & ek_axis(axis))
            return EK_FAIL(EK_ERROR_SPEC, "axis %d is listed twice", axis);
        *set |= ek_axis(axis);
    }
    return EK_OK;
}

static ek_status make_reduction(int code, ek_dtype dtype, ek_expr *x, ek_axis_set reduced,
                                bool keeps_axes, ek_expr **node) {
    int64_t extents[2 * EK_MAX_RANK];
    int places[EK_MAX_RANK] = {0};
    ek_expr draft = {.kind = EK_NODE_REDUCTION,
                     .dtype = dtype,
                     .code = code,
                     .input_count = 1,
                     .extents = extents};
    for (int axis = 0; axis < x->rank; axis++)
        if (keeps_axes || !(reduced & ek_axis(axis)))
            extents[places[axis] = draft.rank++] = reduced & ek_axis(axis) ? 1 : x->extents[axis];
    draft.index_count = draft.rank;
    for (int axis = 0; axis < x->rank; axis++)
        if (reduced & ek_axis(axis)) {
            extents[places[axis] = draft.index_count++] = x->extents[axis];
            if (x->extents[axis] == 0 && code >= EK_OP_MINIMUM)
                return EK_FAIL(EK_ERROR_SHAPE,
                               "axis %d has extent 0, and so no least or greatest element", axis);
        }
    EK_TRY(ek_node_create(&draft, &x, node));
    for (int axis = 0; axis < x->rank; axis++)
        map_axis(*node, 0, axis, places[axis]);
    return EK_OK;
}

/* A sum begins at +0, as NumPy's does, so it is never -0. One of a single term would be only a copy
 * of it, and so has that 0 added. */
static ek_status make_sum(ek_dtype dtype, ek_expr *x, ek_axis_set reduced, bool keeps_axes,
                          ek_expr **node) {
    bool is_a_copy = ek_kind_of(x->dtype) >= EK_KIND_FLOAT;
    for (int axis = 0; axis < x->rank; axis++)
        is_a_copy &= !(reduced & ek_axis(axis)) || x->extents[axis] == 1;
    if (!is_a_copy)
        return make_reduction(EK_OP_ADD, dtype, x, reduced, keeps_axes, node);
    ek_expr *term;
    EK_TRY(ek_apply_with(EK_OP_ADD, x->dtype, x, 0, x->dtype, &term));
    const ek_status status = make_reduction(EK_OP_ADD, dtype, term, reduced, keeps_axes, node);
    ek_expr_destroy(term);
    return status;
}

/* Takes over the hold on a sum, and divides it by the number of its terms. */
static ek_status divide_by_count(ek_expr *sum, ek_expr **mean) {
    int64_t count = 1;
    ek_status status = EK_OK;
    for (int index = sum->rank; index < sum->index_count && status == EK_OK; index++)
        status = ek_extent_multiply(count, sum->extents[index], &count);
    ek_expr *divisor = NULL;
    if (status == EK_OK)
        status = ek_make_constant(ek_integer(count), sum->dtype, &divisor);
    if (status == EK_OK) {
        divisor->constant.counted = ek_is_named(count) ? count : 0;
        status = ek_apply(EK_OP_DIVIDE, sum->dtype, (ek_expr *[3]){sum, divisor}, sum->dtype, mean);
    }
    ek_expr_destroy(divisor);
    ek_expr_destroy(sum);
    return status;
}

ek_status ek_expr_reduce(ek_reduction reduction, ek_expr *x, int32_t count, const int32_t *axes,
                         bool keeps_axes, ek_expr **expr) {
    EK_REQUIRE(x);
    EK_REQUIRE(expr);
    ek_axis_set reduced;
    EK_TRY(read_axes(x, count, axes, &reduced));
    const bool is_whole = ek_kind_of(x->dtype) <= EK_KIND_INTEGER;
    const ek_dtype wide = !is_whole ? x->dtype : x->dtype >= EK_U8 ? EK_U64 : EK_I64;
    switch (reduction) {
    case EK_REDUCE_SUM: return make_sum(wide, x, reduced, keeps_axes, expr);
    case EK_REDUCE_PRODUCT:
        return make_reduction(EK_OP_MULTIPLY, wide, x, reduced, keeps_axes, expr);
    case EK_REDUCE_MIN:
    case EK_REDUCE_MAX:
        if (ek_is_complex(x->dtype))
            return EK_FAIL(EK_ERROR_DTYPE, "values of type %s have no order",
                           ek_dtype_name(x->dtype));
        return make_reduction(reduction == EK_REDUCE_MIN ? EK_OP_MINIMUM : EK_OP_MAXIMUM, x->dtype,
                              x, reduced, keeps_axes, expr);
    case EK_REDUCE_MEAN: {
        ek_expr *sum, *mean = NULL;
        EK_TRY(make_sum(is_whole ? EK_F64 : ek_widened(x->dtype), x, reduced, keeps_axes, &sum));
        const ek_status status = divide_by_count(sum, &mean);
        return ek_finish_as(status, mean, is_whole ? EK_F64 : x->dtype, expr);
    }
    default: return EK_FAIL(EK_ERROR_ARGUMENT, "the reduction %d is unknown", (int)reduction);
    }
}
