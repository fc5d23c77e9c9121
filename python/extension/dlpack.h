/* Other libraries' tensors as NumPy arrays over the same memory. */
#ifndef EINKERN_PYTHON_DLPACK_H
#define EINKERN_PYTHON_DLPACK_H

#include "prelude.h"

PyObject *py_from_dlpack(PyObject *module, PyObject *capsule);

#endif
