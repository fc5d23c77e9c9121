/* Shapes, sizes and costs, for those who allocate results or schedule work. Nothing here looks at
 * a view's data or strides, and a count that does not fit in an int64_t is EK_ERROR_OVERFLOW. */
#ifndef EINKERN_SHAPE_H
#define EINKERN_SHAPE_H

#include <einkern/contract.h>

typedef struct ek_shape {
    ek_dtype dtype;
    int32_t rank;
    int64_t extents[EK_MAX_RANK];
} ek_shape;

/* The result of each call in contract.h: its shape, and as its type the inputs' types promoted. */
EK_API ek_status ek_einsum_shape(const char *spec, int32_t count, const ek_view *inputs,
                                 ek_shape *result);
EK_API ek_status ek_einsum_labels_shape(const ek_label_spec *spec, int32_t count,
                                        const ek_view *inputs, ek_shape *result);
EK_API ek_status ek_dot_general_shape(const ek_dot_axes *axes, const ek_view *left,
                                      const ek_view *right, ek_shape *result);
EK_API ek_status ek_matmul_shape(const ek_view *left, const ek_view *right, ek_shape *result);

/* For an einsum of one input: sets axes[i] to the axis of the result that the input's axis i runs
 * along, or to -1 if it is summed. If none is, the result can be a view of the input, in which the
 * stride of each axis is the sum of the strides of those that run along it. */
EK_API ek_status ek_einsum_axes(const char *spec, const ek_view *input, int32_t *axes);
EK_API ek_status ek_einsum_labels_axes(const ek_label_spec *spec, const ek_view *input,
                                       int32_t *axes);

/* The elements, and the bytes, of a dense array of this shape. */
EK_API ek_status ek_shape_elements(const ek_shape *shape, int64_t *elements);
EK_API ek_status ek_shape_bytes(const ek_shape *shape, int64_t *bytes);

/* A dot_general as a batch of matrix products. An operand's cross axes are those that are neither
 * batch nor contracting. */
typedef struct ek_dot_sizes {
    int64_t batch, left_cross, right_cross, contracting; /* products of extents */
    ek_shape left_cross_shape, right_cross_shape;
    int64_t flops; /* 2 * batch * left_cross * right_cross * contracting */
    int64_t bytes; /* both operands and the result, dense, once each */
    uint64_t reserved[8];
} ek_dot_sizes;

/* `output_dtype` is for the bytes; EK_DTYPE_AUTO means the operands' types promoted. */
EK_API ek_status ek_dot_general_sizes(const ek_dot_axes *axes, const ek_view *left,
                                      const ek_view *right, ek_dtype output_dtype,
                                      ek_dot_sizes *sizes);

/* The smallest 2^n or 1.5 * 2^n that is not below `length`: 0, 1, 2, 3, 4, 6, 6, 8, 8, 12 for 0 to
 * 9. Padding to it wastes less than a third, and leaves two shapes to an octave. A negative length
 * is EK_ERROR_ARGUMENT. */
EK_API ek_status ek_bucket_length(int64_t length, int64_t *bucket);

#endif
