/* The kernel of einkern.torch. It knows a tensor by its Python attributes alone, so one build
 * serves every release of PyTorch. */
#ifndef EINKERN_PYTHON_TORCH_H
#define EINKERN_PYTHON_TORCH_H

#include "prelude.h"

PyObject *py_torch_environments(PyObject *module, PyObject *args);

#endif
