/* The elements and bytes of a shape, and its text. */
#include "problem/shape.h"

#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/error.h"

#include <einkern/expr.h>

#include <inttypes.h>
#include <string.h>

bool ek_checked_product(int count, const int64_t *factors, int64_t *product) {
    bool fits = true;
    *product = 1;
    for (int i = 0; i < count; i++) {
        fits &= ek_checked_multiply(*product, factors[i], product);
        if (factors[i] == 0)
            return true;
    }
    return fits;
}

ek_shape_text ek_format_shape(int rank, const int64_t *extents) {
    ek_shape_text shape = {"("};
    const size_t room = sizeof shape.text - sizeof(ek_text) - sizeof ", , ...)";
    int axis = 0;
    for (; axis < rank && strlen(shape.text) <= room; axis++)
        ek_append(shape.text, sizeof shape.text, "%s%s", axis ? ", " : "",
                  ek_format_extent(extents[axis]).text);
    ek_append(shape.text, sizeof shape.text, "%s)", axis < rank ? ", ..." : rank == 1 ? "," : "");
    return shape;
}

ek_status ek_check_output_shape(const ek_shape *result, const ek_view *output) {
    int axis = 0;
    while (axis < output->rank && axis < result->rank &&
           output->shape[axis] == result->extents[axis])
        axis++;
    if (axis == output->rank && axis == result->rank)
        return EK_OK;
    ek_set_error("the output has shape %s, but the result has shape %s",
                 ek_format_shape(output->rank, output->shape).text,
                 ek_format_shape(result->rank, result->extents).text);
    if (output->rank != result->rank)
        return EK_FAIL(EK_ERROR_SHAPE, "%s: its rank is %d, not %d", ek_last_error(), output->rank,
                       result->rank);
    return EK_FAIL(EK_ERROR_SHAPE, "%s: its axis %d has extent %" PRId64 ", not %" PRId64,
                   ek_last_error(), axis, output->shape[axis], result->extents[axis]);
}

ek_status ek_shape_elements(const ek_shape *shape, int64_t *elements) {
    EK_REQUIRE(shape);
    EK_REQUIRE(elements);
    if (shape->rank < 0 || shape->rank > EK_MAX_RANK)
        return EK_FAIL(EK_ERROR_SHAPE, "the shape has rank %d, which is not between 0 and %d",
                       shape->rank, EK_MAX_RANK);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->extents[axis] < 0)
            return EK_FAIL(EK_ERROR_SHAPE, "axis %d of the shape has the negative extent %" PRId64,
                           axis, shape->extents[axis]);

    int64_t product;
    if (!ek_checked_product(shape->rank, shape->extents, &product))
        return EK_FAIL(EK_ERROR_OVERFLOW, "the elements of shape %s do not fit in 64 bits",
                       ek_format_shape(shape->rank, shape->extents).text);
    *elements = product;
    return EK_OK;
}

ek_status ek_shape_bytes(const ek_shape *shape, int64_t *bytes) {
    EK_REQUIRE(bytes);
    int64_t elements, product;
    EK_TRY(ek_shape_elements(shape, &elements));
    if (!ek_is_dtype(shape->dtype))
        return EK_FAIL(EK_ERROR_DTYPE, "the shape has the unknown type %d", (int)shape->dtype);
    if (!ek_checked_multiply(elements, ek_size_of(shape->dtype), &product))
        return EK_FAIL(EK_ERROR_OVERFLOW, "the bytes of shape %s in %s do not fit in 64 bits",
                       ek_format_shape(shape->rank, shape->extents).text,
                       ek_dtype_name(shape->dtype));
    *bytes = product;
    return EK_OK;
}
