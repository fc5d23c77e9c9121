/* NumPy's arrays as the library's views. */
#ifndef EINKERN_PYTHON_OPERANDS_H
#define EINKERN_PYTHON_OPERANDS_H

#include "prelude.h"

/* EK_DTYPE_AUTO if the library has no such type. The byte order is not looked at. */
ek_dtype dtype_of(const PyArray_Descr *descr);

/* A converter for PyArg_ParseTuple(), to an ek_dtype. What is no dtype, such as None, gives
 * EK_DTYPE_AUTO. */
int read_dtype(PyObject *descr, void *address);

/* A new reference. For bfloat16 it imports ml_dtypes. */
PyArray_Descr *descr_of(ek_dtype dtype);

/* A shape, or strides. */
typedef struct extents {
    int32_t rank;
    int64_t values[EK_MAX_RANK];
} extents;

/* A converter for PyArg_ParseTuple(), to extents. */
int read_extents(PyObject *sequence, void *address);

PyObject *tuple_of(int count, const int64_t *values);

/* An array over a view of host memory, which keeps the memory's owner. */
PyObject *array_over(const ek_view *view, bool writeable, PyObject *owner);

/* What a view points to. It is a copy, since another thread may reshape the array during a call. */
typedef struct axes {
    int64_t shape[EK_MAX_RANK], strides[EK_MAX_RANK];
} axes;

enum { FEW_VIEWS = 5 };

/* The views of a call: `count` inputs and then the output. Few of them need no heap. */
typedef struct operands {
    int32_t count;
    ek_view *views;
    axes *axes;
    ek_view few_views[FEW_VIEWS];
    axes few_axes[FEW_VIEWS];
} operands;

static inline const ek_view *output_of(const operands *tensors) {
    return &tensors->views[tensors->count];
}

/* Makes room for the views. If it succeeds, release_operands() must follow. */
bool reserve_operands(operands *tensors, Py_ssize_t count);
void release_operands(operands *tensors);

/* Sets one view, if `object` is an array that the library can address where it lies: of a known
 * type, in the machine's byte order, aligned, and with strides of whole elements. Otherwise it
 * returns false and raises nothing, as it does for a subclass with a meaning of its own, such as a
 * masked array. */
bool view_in_place(operands *tensors, int32_t index, PyObject *object);

/* The same for the output, which must be writeable too. */
bool view_output_in_place(operands *tensors, PyObject *object);

/* Sets one view from such an array, from a handle or, without data, from a tuple (dtype, shape,
 * strides). */
bool read_operand(operands *tensors, int32_t index, PyObject *object);

/* Reserves the views, and reads a tuple of inputs and the output, unless that is NULL. If it
 * succeeds, release_operands() must follow. */
bool read_operands(operands *tensors, PyObject *inputs, PyObject *output);

/* Fails unless the output, which has been read, may be written. */
bool check_writeable(operands *tensors, PyObject *output);

/* Whether two views differ in nothing but their data. */
bool same_layout(const ek_view *a, const ek_view *b);

PyObject *py_set_judge(PyObject *module, PyObject *function);
PyObject *py_is_supported(PyObject *module, PyObject *dtype);
PyObject *py_is_addressable(PyObject *module, PyObject *array);

#endif
