/* The context for each back end that has been asked for, and the thread count that they share. */
#ifndef EINKERN_PYTHON_CONTEXTS_H
#define EINKERN_PYTHON_CONTEXTS_H

#include "prelude.h"

/* The context for a back end's name, made on first use and kept until the process ends. A NULL name
 * gives NULL, the default context. */
bool context_for(const char *backend, ek_context **context);

PyObject *py_set_num_threads(PyObject *module, PyObject *args);
PyObject *py_get_num_threads(PyObject *module, PyObject *none);

#endif
