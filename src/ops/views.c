/* Other views of a managed tensor's storage, and giving a tensor another shape. */
#include "base/dtype.h"
#include "base/error.h"
#include "ops/shape.h"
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

/* A negative axis counts from the end. */
static ek_status find_axis(const ek_tensor *tensor, int32_t *axis) {
    if (*axis < -tensor->rank || *axis >= tensor->rank)
        return EK_FAIL(EK_ERROR_SPEC, "a tensor of rank %d has no axis %d", tensor->rank, *axis);
    *axis += *axis < 0 ? tensor->rank : 0;
    return EK_OK;
}

ek_status ek_tensor_slice(const ek_tensor *tensor, int32_t axis, int64_t start, int64_t count,
                          int64_t step, ek_tensor **view) {
    EK_REQUIRE(tensor);
    EK_TRY(find_axis(tensor, &axis));
    const int64_t extent = tensor->shape[axis];
    const int64_t first = start < 0 ? start + extent : start;
    int64_t length = 0;
    if (count < 0 || first < 0 || first > extent - (count > 0) ||
        (count > 0 && (!ek_checked_multiply(count - 1, step, &length) || length < -first ||
                       length >= extent - first)))
        return EK_FAIL(EK_ERROR_SHAPE,
                       "%" PRId64 " positions from %" PRId64 " in steps of %" PRId64
                       " do not fit axis %d, whose extent is %" PRId64,
                       count, start, step, axis, extent);
    ek_tensor sliced = *tensor;
    int64_t offset;
    sliced.shape[axis] = count;
    /* Only an empty tensor can have strides that overflow, and they do not matter to it. */
    if (!ek_checked_multiply(tensor->strides[axis], count > 1 ? step : 1, &sliced.strides[axis]) ||
        !ek_checked_multiply(tensor->strides[axis], count > 0 ? first : 0, &offset))
        offset = 0;
    return ek_tensor_restride(tensor, sliced.rank, sliced.shape, sliced.strides, offset, view);
}

ek_status ek_tensor_transpose(const ek_tensor *tensor, const int32_t *axes, ek_tensor **view) {
    EK_REQUIRE(tensor);
    ek_tensor draft = *tensor;
    uint64_t used = 0;
    for (int i = 0; i < tensor->rank; i++) {
        int32_t axis = axes ? axes[i] : tensor->rank - 1 - i;
        EK_TRY(find_axis(tensor, &axis));
        if (used >> axis & 1)
            return EK_FAIL(EK_ERROR_SPEC, "axis %d is listed twice", axis);
        used |= UINT64_C(1) << axis;
        draft.shape[i] = tensor->shape[axis];
        draft.strides[i] = tensor->strides[axis];
    }
    return ek_tensor_publish(&draft, view);
}

static int64_t count_elements(const ek_tensor *tensor) {
    int64_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements = ek_saturating_multiply(elements, tensor->shape[axis]);
    return elements;
}

/* Sets the strides of a new shape with as many elements. From the last axis on, each new one takes
 * its extent out of a run of old ones that have one stride between them. */
static bool find_strides(const ek_tensor *old, ek_tensor *reshaped) {
    int64_t left = 1, stride = 1; /* of the run */
    for (int axis = reshaped->rank - 1, next = old->rank - 1; axis >= 0; axis--) {
        const int64_t extent = reshaped->shape[axis];
        for (; left % extent != 0; left *= old->shape[next--]) {
            if (left == 1)
                stride = old->strides[next];
            else if (old->shape[next] != 1 && old->strides[next] != left * stride)
                return false;
        }
        reshaped->strides[axis] = stride;
        stride *= extent;
        left /= extent;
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
