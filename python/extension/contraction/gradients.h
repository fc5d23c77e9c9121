/* Gradients of an einsum of arrays or tensors. */
#ifndef EINKERN_PYTHON_GRADIENTS_H
#define EINKERN_PYTHON_GRADIENTS_H

#include "prelude.h"

PyObject *py_gradients(PyObject *module, PyObject *args);
PyObject *py_explain_gradients(PyObject *module, PyObject *args);

#endif
