/* The library's front ends as one type, with one function each to shape, run and plan them. */
#ifndef EINKERN_PYTHON_OPERATION_H
#define EINKERN_PYTHON_OPERATION_H

#include "operands.h"

/* Axes, or the labels of a term: one for each axis, and an ellipsis. */
typedef struct integers {
    int32_t count;
    int32_t items[EK_MAX_RANK + 1];
} integers;

bool read_integer(PyObject *item, int32_t *number);

/* Reads a tuple or a list of ints. */
bool read_integers(PyObject *sequence, integers *list);

/* An ek_axis_pairs with its storage. */
typedef struct axis_pairs {
    integers left, right;
} axis_pairs;

/* Reads a tuple or a list of two lists of ints, which must be equally long. */
bool read_axis_pairs(PyObject *sequence, axis_pairs *pairs);

typedef struct operation {
    enum { EINSUM, EINSUM_LABELS, DOT_GENERAL, MATMUL } kind;
    union {
        const char *text;
        ek_label_spec labels;
        struct {
            axis_pairs contracting, batch;
        };
    };
} operation;

/* Makes an EINSUM of a str, which must outlast it. */
bool read_einsum_text(PyObject *text, operation *what);

/* Reads a DOT_GENERAL's ((left, right), (left, right)): contracting, then batch. */
bool read_dimension_numbers(PyObject *numbers, operation *what);

/* Reads a tuple (kind, spec) for `count` inputs: see Operation in _einkern.pyi. If it succeeds,
 * release_operation() must follow. */
bool read_operation(PyObject *tuple, Py_ssize_t count, operation *what);
void release_operation(operation *what);

/* The axes of a DOT_GENERAL. The result points into `what`. */
ek_dot_axes dot_axes(const operation *what);

bool shape_operation(const operation *what, const operands *tensors, ek_shape *shape);

ek_status make_plan(const operation *what, const operands *tensors, const ek_options *options,
                    ek_plan **plan);

/* These release the GIL. The first sets the progress callback in `options`. */
bool run_operation(const operation *what, const operands *tensors, ek_options *options);
bool plan_operation(const operation *what, const operands *tensors, const ek_options *options,
                    ek_plan **plan);
bool explain_einsum(const operation *what, const operands *tensors, bool has_output,
                    const ek_options *options, ek_plan **plan);

#endif
