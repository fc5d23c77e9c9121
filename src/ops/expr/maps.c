/* Every conversion becomes a node of its own, so that each node is one instruction whose arguments
 * have its type. */
#include "ops/expr/maps.h"

#include "ops/contraction.h"
#include "problem/shape.h"

static ek_status broadcast_shapes(int count, ek_expr *const *inputs, ek_expr *draft) {
    for (int input = 0; input < count; input++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there are as many as the arity */
        draft->rank = draft->index_count = (int)ek_max(draft->rank, inputs[input]->rank);
    for (int axis = 0; axis < draft->rank; axis++) {
        draft->extents[axis] = 1;
        const ek_expr *source = inputs[0];
        for (int input = 0; input < count; input++) {
            const ek_expr *const x = inputs[input];
            const int own = axis - (draft->rank - x->rank);
            const int64_t before = draft->extents[axis];
            if (own >= 0 && !ek_broadcast(before, x->extents[own], &draft->extents[axis]))
                return EK_FAIL(EK_ERROR_SHAPE,
                               "cannot broadcast shapes %s and %s: axis %d has extent %s in one "
                               "and %s in the other",
                               ek_format_shape(source->rank, source->extents).text,
                               ek_format_shape(x->rank, x->extents).text, axis - draft->rank,
                               ek_format_extent(before).text,
                               ek_format_extent(x->extents[own]).text);
            source = before == 1 ? x : source;
        }
    }
    return EK_OK;
}

ek_status ek_make_map(int code, ek_dtype dtype, ek_expr *const *inputs, ek_expr **node) {
    int64_t extents[EK_MAX_RANK];
    ek_expr draft = {.kind = EK_NODE_MAP,
                     .dtype = dtype,
                     .code = code,
                     .input_count = ek_arity(code),
                     .extents = extents};
    EK_TRY(broadcast_shapes(draft.input_count, inputs, &draft));
    EK_TRY(ek_node_create(&draft, inputs, node));
    for (int input = 0; input < draft.input_count; input++)
        ek_map_broadcasting(*node, input);
    return EK_OK;
}

ek_status ek_convert(ek_expr *x, ek_dtype dtype, ek_expr **node) {
    return x->dtype == dtype ? ek_node_hold(x, node) : ek_make_map(EK_OP_CAST, dtype, &x, node);
}

ek_status ek_finish_as(ek_status status, ek_expr *node, ek_dtype dtype, ek_expr **expr) {
    EK_TRY(status);
    status = ek_convert(node, dtype, expr);
    ek_expr_destroy(node);
    return status;
}

ek_status ek_apply(int code, ek_dtype dtype, ek_expr *const inputs[3], ek_dtype result,
                   ek_expr **expr) {
    dtype = ek_kind_of(dtype) <= EK_KIND_INTEGER ? ek_widened(dtype) : dtype;
    ek_expr *converted[3] = {NULL}, *node = NULL;
    ek_status status = EK_OK;
    for (int i = 0; i < 3 && inputs[i] && status == EK_OK; i++)
        status = ek_is_weak(inputs[i])
                     ? ek_make_constant(inputs[i]->constant.weak, dtype, &converted[i])
                     : ek_convert(inputs[i], dtype, &converted[i]);
    if (status == EK_OK)
        status = ek_make_map(code, dtype, converted, &node);
    for (int i = 0; i < EK_COUNT_OF(converted); i++)
        ek_expr_destroy(converted[i]);
    return ek_finish_as(status, node, result, expr);
}

ek_status ek_apply_with(int code, ek_dtype dtype, ek_expr *x, int64_t integer, ek_dtype result,
                        ek_expr **expr) {
    ek_expr *number;
    EK_TRY(ek_expr_number(ek_integer(integer), &number));
    const ek_status status = ek_apply(code, dtype, (ek_expr *[3]){x, number}, result, expr);
    ek_expr_destroy(number);
    return status;
}
