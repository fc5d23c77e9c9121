/* Tensors that own their shape, and perhaps their elements. */
#ifndef CLI_TENSOR_H
#define CLI_TENSOR_H

#include "outcome.h"

#include <einkern/einkern.h>

/* Dense, with no elements until they are allocated. */
typedef struct tensor {
    ek_shape shape;
    bool strided; /* else row-major */
    int64_t strides[EK_MAX_RANK];
    void *data;
    size_t bytes;
    void *owned; /* from ek_allocate(), or NULL if the elements are a file's */
} tensor;

/* Allocates the elements that the shape calls for. `name` is for the error. */
outcome tensor_allocate(tensor *array, const char *name);

/* Takes the allocated elements to be in column-major order. */
void tensor_set_column_major(tensor *array);

ek_view tensor_view(const tensor *array);

/* The type of each of a complex type's two parts. Any other type is its own. */
ek_dtype part_type(ek_dtype dtype);

/* A shape as Python writes tuples: "()", "(184,)", "(2, 3)". */
typedef struct shape_text {
    char text[EK_MAX_RANK * sizeof "9223372036854775807, "];
} shape_text;

shape_text format_shape(const ek_shape *shape);

/* The tensors of one contraction. The zero value has none. */
typedef struct operands {
    int32_t count;
    tensor *inputs;
    ek_view *views; /* of the inputs */
    tensor result;
} operands;

/* Makes room for `count` inputs. Call operands_free() whatever the outcome. */
outcome operands_create(operands *all, int32_t count);

/* Brings the views up to date with the inputs, and returns them. */
const ek_view *operands_views(operands *all);

void operands_free(operands *all);

#endif
