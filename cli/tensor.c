/* Allocating tensors, and showing them to the library. */
#include "tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

outcome tensor_allocate(tensor *array, const char *name) {
    int64_t bytes;
    if (ek_shape_bytes(&array->shape, &bytes) != EK_OK ||
        ek_allocate((size_t)bytes, &array->owned) != EK_OK)
        return FAIL(FAILED, "%s: %s %s: %s", name, ek_dtype_name(array->shape.dtype),
                    format_shape(&array->shape).text, ek_last_error());
    array->data = array->owned;
    array->bytes = (size_t)bytes;
    return DONE;
}

void tensor_set_column_major(tensor *array) {
    /* An empty tensor has no order, and the product of its other extents may overflow. */
    array->strided = array->bytes > 0;
    int64_t stride = 1;
    for (int32_t axis = 0; array->strided && axis < array->shape.rank; axis++) {
        array->strides[axis] = stride;
        stride *= array->shape.extents[axis];
    }
}

ek_view tensor_view(const tensor *array) {
    return ek_strided(array->data, array->shape.dtype, array->shape.rank, array->shape.extents,
                      array->strided ? array->strides : NULL);
}

ek_dtype part_type(ek_dtype dtype) {
    return dtype == EK_C64 ? EK_F32 : dtype == EK_C128 ? EK_F64 : dtype;
}

shape_text format_shape(const ek_shape *shape) {
    shape_text tuple = {"("};
    size_t length = 1;
    for (int32_t axis = 0; axis < shape->rank; axis++)
        length += (size_t)snprintf(tuple.text + length, sizeof tuple.text - length, "%s%" PRId64,
                                   axis ? ", " : "", shape->extents[axis]);
    snprintf(tuple.text + length, sizeof tuple.text - length, shape->rank == 1 ? ",)" : ")");
    return tuple;
}

outcome operands_create(operands *all, int32_t count) {
    all->inputs = calloc((size_t)count, sizeof *all->inputs);
    all->views = calloc((size_t)count, sizeof *all->views);
    if (!all->inputs || !all->views)
        return FAIL(FAILED, "out of memory");
    all->count = count;
    return DONE;
}

const ek_view *operands_views(operands *all) {
    for (int32_t i = 0; i < all->count; i++)
        all->views[i] = tensor_view(&all->inputs[i]);
    return all->views;
}

void operands_free(operands *all) {
    for (int32_t i = 0; i < all->count; i++)
        ek_free(all->inputs[i].owned);
    ek_free(all->result.owned);
    free(all->inputs);
    free(all->views);
}
