/* Evaluating lazy expressions: once, or as compiled functions. */
#ifndef EINKERN_PYTHON_FUNCTION_H
#define EINKERN_PYTHON_FUNCTION_H

#include "prelude.h"

extern PyTypeObject function_type;

/* Methods of nodes. */
PyObject *py_evaluate(PyObject *node, PyObject *args);
PyObject *py_expr_info(PyObject *node, PyObject *args);

#endif
