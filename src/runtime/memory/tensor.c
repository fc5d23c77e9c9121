/* Making managed tensors, and the caller's own access to their copies. */
#include "runtime/memory/tensor.h"

#include "problem/layout.h"
#include "runtime/run.h"

#include <stdlib.h>

ek_status ek_tensor_lay_out(const ek_view *view, ek_tensor *tensor, ek_footprint *footprint) {
    int64_t strides[EK_MAX_RANK];
    EK_TRY(ek_read_strides(view, EK_TENSOR, strides));
    *tensor = (ek_tensor){.dtype = view->dtype, .rank = view->rank};
    ek_problem walk;
    ek_problem_begin(&walk, 1);
    walk.dtype[EK_A] = (uint8_t)view->dtype;
    int64_t dense = 1;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        tensor->shape[axis] = view->shape[axis];
        tensor->strides[axis] = view->strides ? view->strides[axis] : dense;
        dense = ek_saturating_multiply(dense, ek_max(view->shape[axis], 1));
        ek_problem_add(&walk, view->shape[axis], strides[axis], 0, 0);
    }
    ek_span spans[EK_OPERANDS];
    ek_problem_spans(&walk, spans);
    *footprint = (ek_footprint){walk.empty_output ? (ek_span){0, 0} : spans[EK_A],
                                ek_problem_is_gapless(&walk, EK_A)};
    return EK_OK;
}

ek_status ek_tensor_publish(const ek_tensor *draft, ek_tensor **tensor) {
    EK_REQUIRE(tensor);
    ek_tensor *const made = malloc(sizeof *made);
    EK_REQUIRE_MEMORY(made, "a tensor");
    *made = *draft;
    made->storage->holders++;
    *tensor = made;
    return EK_OK;
}

ek_status ek_tensor_create(ek_dtype dtype, int32_t rank, const int64_t *shape, ek_tensor **tensor) {
    const ek_view view = ek_dense(NULL, dtype, rank, shape);
    ek_tensor draft;
    ek_footprint footprint;
    EK_TRY(ek_tensor_lay_out(&view, &draft, &footprint));
    EK_TRY(ek_storage_create(footprint.span.end, &draft.storage));
    const ek_status status = ek_tensor_publish(&draft, tensor);
    ek_storage_release(draft.storage);
    return status;
}

static ek_status space_of(ek_context *context, ek_space **space) {
    EK_TRY(ek_resolve_context(&context));
    *space = ek_main_engine(context)->device.space;
    return EK_OK;
}

ek_status ek_tensor_wrap(ek_context *context, const ek_view *view, void (*release)(void *user_data),
                         void *user_data, ek_tensor **tensor) {
    ek_tensor draft;
    ek_footprint footprint;
    EK_TRY(ek_tensor_lay_out(view, &draft, &footprint));
    if (view->flags & ~(uint64_t)EK_ON_DEVICE)
        return EK_FAIL(EK_ERROR_ARGUMENT, "a managed or conjugated view cannot be wrapped");
    ek_space *space = NULL;
    if (view->flags & EK_ON_DEVICE)
        EK_TRY(space_of(context, &space));
    const ek_span span = footprint.span;
    const ek_region region = {view->data, view->offset * ek_size_of(view->dtype) + span.begin,
                              span.end - span.begin};
    if (region.bytes > 0)
        EK_TRY(ek_check_region(space, EK_TENSOR, view->dtype, region, &(ek_region){0}));

    draft.origin = -span.begin;
    EK_TRY(ek_storage_create(region.bytes, &draft.storage));
    ek_status status = ek_storage_borrow(draft.storage, space, region);
    if (status == EK_OK)
        status = ek_tensor_publish(&draft, tensor);
    if (status == EK_OK) {
        draft.storage->release = release;
        draft.storage->user_data = user_data;
    }
    ek_storage_release(draft.storage);
    return status;
}

void ek_tensor_destroy(ek_tensor *tensor) {
    if (tensor)
        ek_storage_release(tensor->storage);
    free(tensor);
}

ek_view ek_tensor_view(const ek_tensor *tensor) {
    if (!tensor)
        return (ek_view){.flags = EK_MANAGED};
    ek_view view = ek_strided(tensor, tensor->dtype, tensor->rank, tensor->shape, tensor->strides);
    view.flags = EK_MANAGED;
    return view;
}

static ek_status access_in(ek_space *space, ek_tensor *tensor, ek_access access, ek_view *view) {
    EK_REQUIRE(tensor);
    EK_REQUIRE(view);
    if (access < EK_READ || access > EK_SHARE)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the access %d is unknown", (int)access);
    ek_view plain = ek_tensor_view(tensor);
    ek_footprint footprint;
    EK_TRY(ek_tensor_lay_out(&plain, &(ek_tensor){0}, &footprint));
    const ek_need need =
        access == EK_WRITE_ONLY ? ek_need_to_write(tensor->storage, footprint) : EK_NEEDS_VALUES;
    ek_region region;
    const ek_status status = access == EK_READ ? ek_storage_read(tensor->storage, space, &region)
                                               : ek_storage_lend(tensor->storage, space, need,
                                                                 access == EK_SHARE, &region);
    if (status != EK_OK)
        return EK_FAIL(status, "cannot access the tensor: %s", ek_last_error());

    const int64_t offset = region.offset + tensor->origin;
    plain.data = space ? region.buffer : ek_advance(region.buffer, offset);
    plain.offset = space ? offset / ek_size_of(tensor->dtype) : 0;
    plain.flags = space ? EK_ON_DEVICE : 0;
    *view = plain;
    return EK_OK;
}

ek_status ek_tensor_access(ek_tensor *tensor, ek_access access, ek_view *view) {
    return access_in(NULL, tensor, access, view);
}

ek_status ek_tensor_access_on(ek_context *context, ek_tensor *tensor, ek_access access,
                              ek_view *view) {
    ek_space *space;
    EK_TRY(space_of(context, &space));
    return access_in(space, tensor, access, view);
}

static ek_status state_in(const ek_space *space, const ek_tensor *tensor, ek_copy_state *state) {
    EK_REQUIRE(tensor);
    EK_REQUIRE(state);
    *state = ek_storage_state(tensor->storage, space);
    return EK_OK;
}

ek_status ek_tensor_get_state(const ek_tensor *tensor, ek_copy_state *state) {
    return state_in(NULL, tensor, state);
}

ek_status ek_tensor_get_state_on(ek_context *context, const ek_tensor *tensor,
                                 ek_copy_state *state) {
    ek_space *space;
    EK_TRY(space_of(context, &space));
    return state_in(space, tensor, state);
}

ek_status ek_tensor_drop(ek_tensor *tensor) {
    EK_REQUIRE(tensor);
    return ek_storage_drop(tensor->storage, NULL);
}

ek_status ek_tensor_drop_on(ek_context *context, ek_tensor *tensor) {
    EK_REQUIRE(tensor);
    ek_space *space;
    EK_TRY(space_of(context, &space));
    return ek_storage_drop(tensor->storage, space);
}
