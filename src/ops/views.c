/* Other views of a managed tensor's storage, and giving a tensor another shape. */
#include "problem/views.h"
#include "base/dtype.h"
#include "base/error.h"
#include "problem/shape.h"
#include "runtime/memory/tensor.h"

#include <inttypes.h>

ek_status ek_tensor_restride(const ek_tensor *tensor, int32_t rank, const int64_t *shape,
                             const int64_t *strides, int64_t offset, ek_tensor **view) {
    EK_REQUIRE(tensor);
    ek_view layout = ek_strided(NULL, tensor->dtype, rank, shape, strides);
    layout.offset = offset;
    ek_tensor draft;
    ek_footprint footprint;
    EK_TRY(ek_tensor_lay_out(&layout, &draft, &footprint));
    const ek_span span = footprint.span;
    draft.storage = tensor->storage;
    draft.origin = tensor->origin + (span.end ? offset * ek_size_of(tensor->dtype) : 0);
    if (draft.origin + span.begin < 0 || draft.origin + span.end > draft.storage->bytes)
        return EK_FAIL(EK_ERROR_SHAPE,
                       "the view reaches from byte %" PRId64 " to %" PRId64
                       ", but the storage has %" PRId64,
                       draft.origin + span.begin, draft.origin + span.end, draft.storage->bytes);
    return ek_tensor_publish(&draft, view);
}

ek_status ek_tensor_slice(const ek_tensor *tensor, int32_t axis, int64_t start, int64_t count,
                          int64_t step, ek_tensor **view) {
    EK_REQUIRE(tensor);
    int cut;
    EK_TRY(ek_resolve_axis(axis, tensor->rank, &cut));
    if (count < 0)
        return EK_FAIL(EK_ERROR_SHAPE, "a slice cannot have %" PRId64 " positions", count);
    EK_TRY(ek_check_positions((ek_axis_map){cut, start, step}, count, cut, tensor->shape[cut]));
    const int64_t first = count == 0 ? 0 : start < 0 ? start + tensor->shape[cut] : start;
    ek_tensor sliced = *tensor;
    int64_t offset;
    sliced.shape[cut] = count;
    /* Only an empty tensor can have strides that overflow, and they do not matter to it. */
    if (!ek_checked_multiply(tensor->strides[cut], count > 1 ? step : 1, &sliced.strides[cut]) ||
        !ek_checked_multiply(tensor->strides[cut], first, &offset))
        offset = 0;
    return ek_tensor_restride(tensor, sliced.rank, sliced.shape, sliced.strides, offset, view);
}

ek_status ek_tensor_transpose(const ek_tensor *tensor, const int32_t *axes, ek_tensor **view) {
    EK_REQUIRE(tensor);
    int order[EK_MAX_RANK];
    EK_TRY(ek_read_permutation(axes, tensor->rank, order));
    ek_tensor draft = *tensor;
    for (int i = 0; i < tensor->rank; i++) {
        draft.shape[i] = tensor->shape[order[i]];
        draft.strides[i] = tensor->strides[order[i]];
    }
    return ek_tensor_publish(&draft, view);
}

static int64_t count_elements(const ek_tensor *tensor) {
    int64_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements = ek_saturating_multiply(elements, tensor->shape[axis]);
    return elements;
}

/* Sets the strides of a new shape with as many elements. An axis of extent 1 gets the stride that
 * it would have outside the next. */
static bool find_strides(const ek_tensor *old, ek_tensor *reshaped) {
    const ek_reshape reshape = {old->rank, reshaped->rank, old->shape, reshaped->shape};
    for (ek_regrouping axes = {0}; ek_next_regrouping(&reshape, &axes);)
        if (!ek_regroup_strides(&reshape, axes, old->shape, old->strides, reshaped->strides))
            return false;
    int64_t next = 1;
    for (int axis = reshaped->rank - 1; axis >= 0; axis--) {
        reshaped->strides[axis] = reshaped->shape[axis] == 1 ? next : reshaped->strides[axis];
        next = reshaped->strides[axis] * reshaped->shape[axis];
    }
    return true;
}

ek_status ek_tensor_reshape(const ek_tensor *tensor, int32_t rank, const int64_t *shape,
                            ek_tensor **view) {
    EK_REQUIRE(tensor);
    const ek_view layout = ek_dense(NULL, tensor->dtype, rank, shape);
    ek_tensor draft;
    EK_TRY(ek_tensor_lay_out(&layout, &draft, &(ek_footprint){0}));
    const int64_t elements = count_elements(tensor);
    const char *const objection =
        count_elements(&draft) != elements              ? "the elements are not as many"
        : elements > 0 && !find_strides(tensor, &draft) ? "its strides would need a copy"
                                                        : NULL;
    if (objection)
        return EK_FAIL(EK_ERROR_SHAPE, "cannot reshape a tensor from %s to %s: %s",
                       ek_format_shape(tensor->rank, tensor->shape).text,
                       ek_format_shape(rank, shape).text, objection);
    draft.storage = tensor->storage;
    draft.origin = tensor->origin;
    return ek_tensor_publish(&draft, view);
}

static bool is_row_major(const ek_tensor *tensor) {
    ek_tensor flat = {.rank = 1, .shape = {count_elements(tensor)}};
    return flat.shape[0] == 0 || (find_strides(tensor, &flat) && flat.strides[0] == 1);
}

ek_status ek_tensor_resize(ek_context *context, ek_tensor *tensor, int32_t rank,
                           const int64_t *shape) {
    EK_REQUIRE(tensor);
    if (!is_row_major(tensor))
        return EK_FAIL(EK_ERROR_SHAPE, "only a dense row-major tensor can be resized");
    ek_tensor *resized;
    EK_TRY(ek_tensor_create(tensor->dtype, rank, shape, &resized));

    const int64_t kept = ek_min(count_elements(tensor), count_elements(resized));
    ek_view from = ek_dense(tensor, tensor->dtype, 1, &kept), to = from;
    from.flags = to.flags = EK_MANAGED;
    to.data = resized;
    const ek_status status =
        ek_storage_is_written(tensor->storage)
            ? ek_einsum("i->i", 1, &from, &to, &(ek_options){.context = context})
            : EK_OK;
    if (status == EK_OK) {
        const ek_tensor old = *tensor;
        *tensor = *resized;
        *resized = old;
    }
    ek_tensor_destroy(resized);
    return status;
}
