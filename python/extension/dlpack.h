/* DLPack, in both directions. */
#ifndef EINKERN_PYTHON_DLPACK_H
#define EINKERN_PYTHON_DLPACK_H

#include "prelude.h"

/* (capsule, backend): an array over a tensor in host memory, or for one on that back end's CUDA
 * device a handle and whether it is writeable. Either keeps the capsule. */
PyObject *py_from_dlpack(PyObject *module, PyObject *args);

/* A method of handles. (backend, cuda_device, versioned, copied, read_only): a capsule that shares
 * the tensor on that device, or for -1 on the host. */
PyObject *py_to_dlpack(PyObject *object, PyObject *args);

#endif
