/* The BLAS on arrays and tensors. */
#ifndef EINKERN_PYTHON_BLAS_H
#define EINKERN_PYTHON_BLAS_H

#include "prelude.h"

PyObject *py_blas(PyObject *module, PyObject *args);

#endif
