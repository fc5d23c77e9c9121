/* An einsum of one operand that sums nothing is a view of it, as in NumPy. */
#ifndef EINKERN_PYTHON_EINSUM_VIEW_H
#define EINKERN_PYTHON_EINSUM_VIEW_H

#include "operation.h"

/* The view of an array of any layout and type, or None if the einsum sums an axis. */
PyObject *einsum_view(const operation *what, PyArrayObject *array);

PyObject *py_einsum_view(PyObject *module, PyObject *args);

#endif
