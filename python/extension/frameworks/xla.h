/* The handlers that XLA calls for einkern.jax, on its own threads and without the GIL. */
#ifndef EINKERN_PYTHON_XLA_H
#define EINKERN_PYTHON_XLA_H

#include "prelude.h"

/* A dict of capsules, by platform. */
PyObject *py_xla_handlers(PyObject *module, PyObject *none);

#endif
